//! Counts a kernel that copies 1 GiB, with each of the three sample types. It needs an NVIDIA GPU.
//!
//!     cargo run --release -p gputally --example cuda_copy

use std::error::Error;
use std::ffi::{CStr, c_char, c_void};
use std::time::Duration;

use gputally::cuda::Context;
use gputally::{Interval, Plan, Results, SampleId, SampleType, Settings, Value};

const BYTES: usize = 1 << 30;
const COPY: SampleId = SampleId(1);

fn main() -> Result<(), Box<dyn Error>> {
    let context = Context::open_device(0)?;
    let kernel = Kernel::load()?;
    let measure = |plan: &Plan, settings: &Settings, launches| -> gputally::Result<Results> {
        let session = context.session_with(plan, settings)?;
        for pass in session.passes() {
            let mut list = pass.command_list(())?;
            list.sample(COPY, || (0..launches).for_each(|_| kernel.launch()))?;
            list.end()?;
        }
        session.end()?.wait(Duration::from_secs(5))
    };

    let plan = context.plan(["dram_read_bytes", "instructions", "sm__throughput"])?;
    let values = measure(&plan, &Settings::default(), 1)?.sample(COPY)?.values();
    println!("discrete: {} bytes", values[0].number().ok_or(format!("{values:?}"))?);
    println!("  in {} passes, with {:?}", plan.passes().len(), &values[1..]);

    let plan = context.plan_for(SampleType::Streaming, ["dram_read_bytes"])?;
    let mut settings = Settings::default();
    settings.interval = Some(Interval::Time(Duration::from_micros(20)));
    let results = measure(&plan, &settings, 1)?;
    let stream = results.sample(COPY)?.stream()?;
    let bytes: f64 = stream.intervals().flatten().filter_map(|it: Value| it.number()).sum();
    println!("streaming: {bytes} bytes\n  in {} intervals", stream.timestamps().len());

    settings.stream_memory = Some(1 << 20);
    let overflowed = measure(&plan, &settings, 200)?.sample(COPY)?.stream()?.overflowed();
    println!("streaming into 1 MiB: overflowed is {overflowed}");

    let results = measure(&context.plan_instructions()?, &Settings::default(), 20)?;
    let sampled = results.sample(COPY)?.instructions()?;
    let top = sampled[0].hits.first().ok_or("no instruction was sampled")?;
    println!(
        "instructions: most wait on {} at {}+{:#x}",
        top.stall_reason, top.function, top.offset
    );
    Ok(())
}

const PTX: &CStr = c".version 7.0
.target sm_70
.address_size 64
.visible .entry copy(.param .u64 from, .param .u64 to) {
    .reg .u32 block, thread, index;
    .reg .u64 source, target, offset, low, high;
    mov.u32 block, %ctaid.x;
    mov.u32 thread, %tid.x;
    mad.lo.u32 index, block, 256, thread;
    mul.wide.u32 offset, index, 16;
    ld.param.u64 source, [from];
    ld.param.u64 target, [to];
    add.u64 source, source, offset;
    add.u64 target, target, offset;
    ld.global.v2.u64 {low, high}, [source];
    st.global.v2.u64 [target], {low, high};
    ret;
}";

/// The program's own CUDA code, for which any binding would do.
struct Kernel {
    _driver: libloading::Library,
    launch: Launch,
    function: usize,
    buffers: [u64; 2],
}

type Launch = unsafe extern "C" fn(
    usize,
    u32,
    u32,
    u32,
    u32,
    u32,
    u32,
    u32,
    usize,
    *const *const c_void,
    usize,
) -> u32;

impl Kernel {
    fn load() -> Result<Self, Box<dyn Error>> {
        type Load = unsafe extern "C" fn(*mut usize, *const c_char) -> u32;
        type Find = unsafe extern "C" fn(*mut usize, usize, *const c_char) -> u32;
        type Allocate = unsafe extern "C" fn(*mut u64, usize) -> u32;
        let (mut module, mut function, mut buffers) = (0, 0, [0; 2]);
        // SAFETY: the types are those of cuda.h, and a context is current.
        unsafe {
            let driver = libloading::Library::new("libcuda.so.1")?;
            let allocate = *driver.get::<Allocate>(b"cuMemAlloc_v2")?;
            let codes = [
                driver.get::<Load>(b"cuModuleLoadData")?(&mut module, PTX.as_ptr()),
                driver.get::<Find>(b"cuModuleGetFunction")?(
                    &mut function,
                    module,
                    c"copy".as_ptr(),
                ),
                allocate(&mut buffers[0], BYTES),
                allocate(&mut buffers[1], BYTES),
            ];
            if codes != [0; 4] {
                return Err(format!("CUDA gave the errors {codes:?}").into());
            }
            Ok(Self { launch: *driver.get(b"cuLaunchKernel")?, _driver: driver, function, buffers })
        }
    }

    fn launch(&self) {
        let arguments = self.buffers.each_ref().map(|buffer| std::ptr::from_ref(buffer).cast());
        let blocks = (BYTES / 16 / 256) as u32;
        // SAFETY: the kernel takes these two buffers, and stays within them.
        let code = unsafe {
            (self.launch)(self.function, blocks, 1, 1, 256, 1, 1, 0, 0, arguments.as_ptr(), 0)
        };
        assert_eq!(code, 0, "the launch failed");
    }
}
