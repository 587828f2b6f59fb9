//! Sessions on the first OpenCL device, against the times of the kernels' own events.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use gputally_core::{Error, Quality, SampleId, SampleType};
use gputally_opencl::Context;

type Handle = *mut c_void;

const OUT_OF_ORDER: u64 = 1;
const PROFILING: u64 = 2;
const PATIENCE: Duration = Duration::from_secs(60);
const SOURCE: &std::ffi::CStr = c"kernel void spin(global uint *out, uint turns) {
    uint x = out[0];
    for (uint i = 0; i < turns; i++) x = x * x + i;
    out[0] = x;
}";

#[link(name = "OpenCL")]
unsafe extern "system" {
    fn clGetPlatformIDs(count: u32, out: *mut Handle, found: *mut u32) -> i32;
    fn clGetDeviceIDs(
        platform: Handle,
        kind: u64,
        count: u32,
        out: *mut Handle,
        found: *mut u32,
    ) -> i32;
    fn clCreateContext(
        list: Handle,
        count: u32,
        devices: &Handle,
        notify: Handle,
        data: Handle,
        status: *mut i32,
    ) -> Handle;
    fn clCreateCommandQueue(context: Handle, device: Handle, bits: u64, status: *mut i32)
    -> Handle;
    fn clGetCommandQueueInfo(
        queue: Handle,
        name: u32,
        size: usize,
        out: &mut u32,
        found: *mut usize,
    ) -> i32;
    fn clCreateBuffer(
        context: Handle,
        flags: u64,
        size: usize,
        host: Handle,
        status: *mut i32,
    ) -> Handle;
    fn clCreateProgramWithSource(
        context: Handle,
        count: u32,
        text: &*const u8,
        sizes: *const usize,
        status: *mut i32,
    ) -> Handle;
    fn clBuildProgram(
        program: Handle,
        count: u32,
        devices: &Handle,
        options: *const u8,
        notify: Handle,
        data: Handle,
    ) -> i32;
    fn clCreateKernel(program: Handle, name: *const u8, status: *mut i32) -> Handle;
    fn clSetKernelArg(kernel: Handle, index: u32, size: usize, value: *const c_void) -> i32;
    fn clEnqueueTask(
        queue: Handle,
        kernel: Handle,
        count: u32,
        awaited: *const Handle,
        event: &mut Handle,
    ) -> i32;
    fn clGetEventProfilingInfo(
        event: Handle,
        name: u32,
        size: usize,
        out: &mut u64,
        found: *mut usize,
    ) -> i32;
    fn clCreateUserEvent(context: Handle, status: *mut i32) -> Handle;
    fn clSetUserEventStatus(event: Handle, status: i32) -> i32;
    fn clFinish(queue: Handle) -> i32;
}

struct Rig {
    context: Handle,
    queue: Handle,
    kernel: Handle,
}

impl Rig {
    fn new(properties: u64) -> Self {
        // PoCL's first listing of devices is not safe from several threads.
        static SETUP: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _alone = SETUP.lock();
        let (mut platform, mut device, none) = (null_mut(), null_mut(), null_mut());
        // SAFETY: the calls are as in cl.h, and a null handle fails the next of them.
        let rig = unsafe {
            assert_eq!(clGetPlatformIDs(1, &mut platform, null_mut()), 0, "no OpenCL driver");
            assert_eq!(clGetDeviceIDs(platform, u32::MAX.into(), 1, &mut device, null_mut()), 0);
            let context = clCreateContext(none, 1, &device, none, none, null_mut());
            let program =
                clCreateProgramWithSource(context, 1, &SOURCE.as_ptr().cast(), null(), null_mut());
            assert_eq!(clBuildProgram(program, 1, &device, null(), none, none), 0);
            let kernel = clCreateKernel(program, c"spin".as_ptr().cast(), null_mut());
            let buffer = clCreateBuffer(context, 1, 4, none, null_mut());
            assert_eq!(
                clSetKernelArg(kernel, 0, size_of::<Handle>(), (&raw const buffer).cast()),
                0
            );
            Self {
                context,
                queue: clCreateCommandQueue(context, device, properties, null_mut()),
                kernel,
            }
        };
        rig.spin(1, None);
        // SAFETY: as above.
        assert_eq!(unsafe { clFinish(rig.queue) }, 0);
        rig
    }

    fn open(&self) -> Context {
        // SAFETY: the queue is never released.
        unsafe { Context::open(self.queue) }.unwrap()
    }

    fn spin(&self, turns: u32, after: Option<&Handle>) -> Handle {
        let (mut event, awaited) = (null_mut(), after.map_or(null(), std::ptr::from_ref));
        // SAFETY: as above.
        unsafe {
            assert_eq!(clSetKernelArg(self.kernel, 1, 4, (&raw const turns).cast()), 0);
            assert_eq!(
                clEnqueueTask(self.queue, self.kernel, after.is_some().into(), awaited, &mut event),
                0
            );
        }
        event
    }

    /// Samples each number of turns, and gives each sample's time and its kernel's event.
    fn measure(&self, turns: [u32; 2]) -> [(u64, Handle); 2] {
        let context = self.open();
        let session = context.session(&context.plan(["time_ns"]).unwrap()).unwrap();
        let mut list = session.passes().next().unwrap().command_list(()).unwrap();
        let events = [0, 1]
            .map(|id| list.sample(SampleId(id), || self.spin(turns[id as usize], None)).unwrap());
        list.end().unwrap();
        let results = session.end().unwrap().wait(PATIENCE).unwrap();
        [0, 1].map(|id| {
            let time = results.sample(SampleId(id)).unwrap().value("time_ns").unwrap();
            assert_eq!(time.quality(), Some(Quality::Exact));
            (time.number().unwrap() as u64, events[id as usize])
        })
    }
}

fn duration(event: Handle) -> u64 {
    let [start, end] = [0x1282, 0x1283].map(|name| {
        let mut time = 0;
        // SAFETY: the event is never released.
        assert_eq!(unsafe { clGetEventProfilingInfo(event, name, 8, &mut time, null_mut()) }, 0);
        time
    });
    end - start
}

#[test]
fn a_sample_covers_its_kernel_and_no_other_even_out_of_order() {
    for properties in [PROFILING, PROFILING | OUT_OF_ORDER] {
        let (rig, start) = (Rig::new(properties), Instant::now());
        let samples = rig.measure([20_000_000, 10_000_000]);
        let whole = start.elapsed().as_nanos() as u64;
        samples.iter().for_each(|&(time, event)| assert!(time >= duration(event), "{samples:?}"));
        assert!(samples[0].0 + samples[1].0 <= whole, "{samples:?} in {whole}");
    }
}

#[test]
fn a_queue_without_profiling_is_timed_too() {
    let (rig, start) = (Rig::new(0), Instant::now());
    let [(long, _), (short, _)] = rig.measure([40_000_000, 1]);
    // No processor makes ten dependent multiplications in a nanosecond.
    assert!(long > 4_000_000, "{long}");
    assert!(u128::from(long + short) <= start.elapsed().as_nanos());
}

#[test]
fn results_wait_for_the_work_without_blocking() {
    let rig = Rig::new(PROFILING);
    let context = rig.open();
    // SAFETY: the context is never released.
    let gate = unsafe { clCreateUserEvent(rig.context, null_mut()) };
    let session = context.session(&context.plan(["time_ns"]).unwrap()).unwrap();
    let mut list = session.passes().next().unwrap().command_list(()).unwrap();
    list.sample(SampleId(1), || rig.spin(1, Some(&gate))).unwrap();
    list.end().unwrap();
    let pending = session.end().unwrap();
    assert!(pending.poll().unwrap().is_none());
    // SAFETY: it is a user event that has not been set.
    assert_eq!(unsafe { clSetUserEventStatus(gate, 0) }, 0);
    assert_eq!(pending.wait(PATIENCE).unwrap().samples().count(), 1);
}

#[test]
fn a_context_holds_its_queue_only_until_it_is_dropped() {
    let rig = Rig::new(0);
    let references = || {
        let mut count = 0;
        // SAFETY: the queue is never released.
        let status = unsafe { clGetCommandQueueInfo(rig.queue, 0x1092, 4, &mut count, null_mut()) };
        assert_eq!(status, 0);
        count
    };
    let (before, context) = (references(), rig.open());
    assert_eq!(references(), before + 1);
    drop(context);
    assert_eq!(references(), before);
}

#[test]
fn what_opencl_cannot_do_is_refused_with_the_reason() {
    let context = Rig::new(0).open();
    assert!(matches!(
        context.plan(["fragment_invocations"]),
        Err(Error::CounterUnavailable { .. })
    ));
    assert!(matches!(context.catalog_for(SampleType::Instructions), Err(Error::Unsupported(_))));
    // SAFETY: null is allowed.
    assert!(matches!(unsafe { Context::open(null_mut()) }, Err(Error::BadSetting(_))));
}

#[test]
fn the_open_device_is_among_those_listed() {
    let context = Rig::new(0).open();
    let devices = gputally_opencl::devices().unwrap();
    let listed = devices.iter().find(|listed| listed.info == *context.info()).unwrap();
    assert!(listed.catalog.find("time_ns").is_ok());
    assert!(!listed.info.name.is_empty() && listed.info.compute_units > Some(0));
}

#[test]
#[ignore = "needs an NVIDIA GPU as the first OpenCL device, and CUPTI"]
fn a_stream_counts_a_kernels_instructions_on_gpu() {
    const TURNS: u32 = 20_000_000;
    let rig = Rig::new(0);
    let context = rig.open();
    let plan = context.plan_for(SampleType::Streaming, ["instructions"]).unwrap();
    let session = context.session(&plan).unwrap();
    let mut list = session.passes().next().unwrap().command_list(()).unwrap();
    list.sample(SampleId(1), || rig.spin(TURNS, None)).unwrap();
    list.end().unwrap();
    let results = session.end().unwrap().wait(PATIENCE).unwrap();
    let stream = results.sample(SampleId(1)).unwrap().stream().unwrap();
    let instructions: f64 = stream.intervals().filter_map(|values| values[0].number()).sum();
    // One warp, with a multiply-add in each turn, and a few instructions around it.
    assert!((1.0..6.0).contains(&(instructions / f64::from(TURNS))), "{instructions}");
}
