//! A HIP program whose launches have known answers. Its kernel is compiled where it runs.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{self, null_mut};

use crate::library::Loaded;
use crate::{Error, Result};

/// The kernel's name.
pub const KERNEL: &CStr = c"move_quads";
/// How often it is launched.
pub const LAUNCHES: u32 = 40;
/// The threads of its workgroups.
pub const WORKGROUP: u32 = 256;
/// Its workgroups.
pub const WORKGROUPS: u32 = 1 << 17;
/// What a launch reads, and writes: 16 bytes for each thread, and far more than an L2 cache holds.
pub const BYTES: usize = 16 * WORKGROUP as usize * WORKGROUPS as usize;

const SOURCE: &CStr = c"
extern \"C\" __global__ void move_quads(const uint4* from, uint4* to) {
    size_t at = size_t(blockIdx.x) * 256 + threadIdx.x;
    to[at] = from[at];
}";

type Handle = *mut c_void;

functions! {
    struct Hip {
        hipGetErrorString; (c_int) -> *const c_char,
        hipMalloc; (*mut Handle, usize) -> c_int,
        hipModuleLoadData; (*mut Handle, *const u8) -> c_int,
        hipModuleGetFunction; (*mut Handle, Handle, *const c_char) -> c_int,
        hipModuleLaunchKernel;
            (Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut *mut Handle, Handle) -> c_int,
        hipEventCreate; (*mut Handle) -> c_int,
        hipEventRecord; (Handle, Handle) -> c_int,
        hipEventSynchronize; (Handle) -> c_int,
        hipEventElapsedTime; (*mut f32, Handle, Handle) -> c_int,
    }
}

functions! {
    struct Compiler {
        hiprtcCreateProgram; (*mut Handle, *const c_char, *const c_char, c_int, Handle, Handle) -> c_int,
        hiprtcCompileProgram; (Handle, c_int, Handle) -> c_int,
        hiprtcGetCodeSize; (Handle, *mut usize) -> c_int,
        hiprtcGetCode; (Handle, *mut u8) -> c_int,
    }
}

/// Runs it on HIP's first device. Returns the shortest launch's nanoseconds, by HIP's own events.
pub fn run() -> Result<f64> {
    let hip = open("libamdhip64")?;
    // SAFETY: it is HIP's library.
    let hip = unsafe { Hip::resolve(|name, _| hip.find(name)) }?;
    let [mut from, mut to, mut module, mut kernel, mut before, mut after] = [null_mut(); 6];
    let (mut milliseconds, mut shortest) = (0.0, f32::INFINITY);
    // SAFETY: each handle is one that HIP has just given, and the kernel stays within its buffers.
    unsafe {
        hip.check((hip.hipMalloc)(&mut from, BYTES))?;
        hip.check((hip.hipMalloc)(&mut to, BYTES))?;
        let code = compile()?;
        hip.check((hip.hipModuleLoadData)(&mut module, code.as_ptr()))?;
        hip.check((hip.hipModuleGetFunction)(&mut kernel, module, KERNEL.as_ptr()))?;
        hip.check((hip.hipEventCreate)(&mut before))?;
        hip.check((hip.hipEventCreate)(&mut after))?;
        let mut arguments = [&raw mut from, &raw mut to];
        let (launch, arguments, none) =
            (hip.hipModuleLaunchKernel, arguments.as_mut_ptr(), null_mut());
        for _ in 0..LAUNCHES {
            hip.check((hip.hipEventRecord)(before, none))?;
            hip.check(launch(kernel, WORKGROUPS, 1, 1, WORKGROUP, 1, 1, 0, none, arguments, none))?;
            hip.check((hip.hipEventRecord)(after, none))?;
            hip.check((hip.hipEventSynchronize)(after))?;
            hip.check((hip.hipEventElapsedTime)(&mut milliseconds, before, after))?;
            shortest = shortest.min(milliseconds);
        }
    }
    Ok(f64::from(shortest) * 1e6)
}

fn open(stem: &str) -> Result<Loaded> {
    let names = ["", ".7", ".6"].map(|version| format!("{stem}.so{version}"));
    Loaded::open(&names.each_ref().map(String::as_str)).ok_or_else(|| {
        Error::new(format!("{stem}.so was not found"), "install HIP, or set ROCM_PATH")
    })
}

/// With no options, hiprtc compiles for the current device.
fn compile() -> Result<Vec<u8>> {
    let library = open("libhiprtc")?;
    let check = |status| match status {
        0 => Ok(()),
        _ => Err(Error::from(format!("hiprtc did not compile the kernel (status {status})"))),
    };
    let (mut program, mut bytes, none) = (null_mut(), 0, null_mut());
    // SAFETY: it is hiprtc's library, and the code is as long as it says.
    unsafe {
        let compiler = Compiler::resolve(|name, _| library.find(name))?;
        let source = SOURCE.as_ptr();
        check((compiler.hiprtcCreateProgram)(&mut program, source, ptr::null(), 0, none, none))?;
        check((compiler.hiprtcCompileProgram)(program, 0, none))?;
        check((compiler.hiprtcGetCodeSize)(program, &mut bytes))?;
        let mut code = vec![0; bytes];
        check((compiler.hiprtcGetCode)(program, code.as_mut_ptr())).map(|()| code)
    }
}

impl Hip {
    fn check(&self, status: c_int) -> Result<()> {
        // SAFETY: it gives a static string for any number.
        let words = || unsafe { CStr::from_ptr((self.hipGetErrorString)(status)) };
        if status == 0 { Ok(()) } else { Err(format!("HIP: {}", words().to_string_lossy()).into()) }
    }
}
