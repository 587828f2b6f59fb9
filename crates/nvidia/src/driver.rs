//! The few calls that we make to the CUDA driver, loaded at run time.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

use libloading::Library;

use crate::{Error, Result, platform};

/// A `CUcontext`, as a number so that it can be a key and cross threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Context(pub usize);

/// The CUDA driver. It stays loaded.
pub struct Driver(Library);

/// One GPU, as CUDA sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct Gpu {
    /// Its CUDA ordinal in this process.
    pub index: u32,
    /// The product's name.
    pub name: String,
    /// The same in every process and API.
    pub uuid: [u8; 16],
    /// Such as `sm_90`.
    pub arch: String,
    /// The number of SMs.
    pub sms: u32,
    /// Their highest clock.
    pub clock_hz: Option<u64>,
    /// The memory's highest bandwidth.
    pub peak_dram_bytes_per_s: Option<f64>,
}

/// Calls a driver function. The caller vouches for the types and the arguments.
macro_rules! call {
    ($driver:expr, $name:literal $(, $value:expr => $type:ty)*) => {
        $driver.0.get::<unsafe extern "C" fn($($type),*) -> u32>($name.as_bytes())
            .map_err(|error| Error::new(error.to_string()))
            .and_then(|function| check($name, function($($value),*)))
    };
}

#[inline]
pub(crate) fn check(function: &str, code: u32) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(failure(function, code)) }
}

#[cold]
fn failure(function: &str, code: u32) -> Error {
    match code {
        100 => Error::new("the CUDA driver sees no GPU")
            .with_fix("check nvidia-smi and CUDA_VISIBLE_DEVICES"),
        _ => Error::new(format!("{function} failed with CUDA error {code}")),
    }
}

impl Driver {
    /// Loads the driver, without initialising it.
    pub fn load() -> Result<&'static Self> {
        static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
        let loaded = DRIVER.get_or_init(|| {
            // SAFETY: NVIDIA's driver may be loaded at any time.
            unsafe { Library::new(platform::DRIVER) }.map(Self).map_err(|_| {
                Error::new(format!("there is no NVIDIA driver ({})", platform::DRIVER))
                    .with_fix("install it; in Docker, pass --gpus all")
            })
        });
        loaded.as_ref().map_err(Clone::clone)
    }

    /// One of its functions.
    ///
    /// # Safety
    /// `F` is that function's type.
    pub(crate) unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: by the contract; the library stays loaded.
        let found = unsafe { self.0.get::<F>(name.as_bytes()) };
        found.map(|it| *it).map_err(|_| Error::new(format!("the CUDA driver has no {name}")))
    }

    /// Loads and initialises the driver. Not for use inside `cuInit`.
    pub fn start() -> Result<&'static Self> {
        let driver = Self::load()?;
        // SAFETY: as in cuda.h.
        unsafe { call!(driver, "cuInit", 0 => u32) }.map(|()| driver)
    }

    /// The newest CUDA version that it runs, as major and minor.
    pub fn version(&self) -> Result<(u32, u32)> {
        let mut version = 0;
        // SAFETY: as in cuda.h.
        unsafe { call!(self, "cuDriverGetVersion", &mut version => *mut u32) }?;
        Ok((version / 1000, version % 1000 / 10))
    }

    /// The GPUs that this process sees. It fails until the driver is initialised.
    pub fn gpus(&self) -> Result<Vec<Gpu>> {
        let mut count = 0;
        // SAFETY: as in cuda.h.
        unsafe { call!(self, "cuDeviceGetCount", &mut count => *mut u32) }?;
        (0..count).map(|index| self.gpu(index)).collect()
    }

    /// The GPU with this ordinal.
    pub fn gpu(&self, index: u32) -> Result<Gpu> {
        let (mut name, mut uuid) = ([0_u8; 256], [0_u8; 16]);
        // SAFETY: as in cuda.h; the buffers are as long as they are said to be.
        unsafe {
            call!(self, "cuDeviceGetName",
                name.as_mut_ptr().cast() => *mut c_char, 255 => c_int, index => u32)?;
            call!(self, "cuDeviceGetUuid_v2", &mut uuid => *mut [u8; 16], index => u32)?;
        }
        let attribute = |number| self.attribute(index, number).map(i32::cast_unsigned);
        let known = |number| attribute(number).ok().filter(|value| *value > 0);
        let (sms, major, minor) = (attribute(16)?, attribute(75)?, attribute(76)?);
        let (clock_khz, memory_khz, bus_bits) = (known(13), known(36), known(37));
        Ok(Gpu {
            index,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            uuid,
            arch: format!("sm_{major}{minor}"),
            sms,
            clock_hz: clock_khz.map(|khz| u64::from(khz) * 1000),
            // Two transfers in each clock.
            peak_dram_bytes_per_s: (memory_khz.zip(bus_bits))
                .map(|(khz, bits)| 2e3 * f64::from(khz) * f64::from(bits) / 8.0),
        })
    }

    /// A `CUdevice_attribute` of the GPU with this ordinal.
    pub fn attribute(&self, index: u32, number: u32) -> Result<i32> {
        let mut value = 0;
        // SAFETY: as in cuda.h.
        unsafe {
            call!(self, "cuDeviceGetAttribute", &mut value => *mut i32, number => u32, index => u32)
        }?;
        Ok(value)
    }

    /// Whether this process has made the GPU's primary context.
    pub fn is_in_use(&self, index: u32) -> bool {
        let (mut flags, mut active) = (0, 0);
        // SAFETY: as in cuda.h.
        let asked = unsafe {
            call!(self, "cuDevicePrimaryCtxGetState",
                index => u32, &mut flags => *mut u32, &mut active => *mut u32)
        };
        asked.is_ok() && active != 0
    }

    /// This thread's context, and its GPU's ordinal.
    pub fn current(&self) -> Result<(Context, u32)> {
        let (mut context, mut index) = (Context::default(), 0);
        // SAFETY: as in cuda.h.
        unsafe { call!(self, "cuCtxGetCurrent", &mut context => *mut Context) }?;
        if context == Context::default() {
            return Err(Error::new("no CUDA context is current on this thread")
                .with_fix("call cudaSetDevice or cuCtxSetCurrent first"));
        }
        // SAFETY: as in cuda.h.
        unsafe { call!(self, "cuCtxGetDevice", &mut index => *mut u32) }?;
        Ok((context, index))
    }

    /// Makes a GPU's primary context current on this thread, as `cudaSetDevice` does.
    pub fn use_primary_context(&self, index: u32) -> Result<()> {
        let mut context = Context::default();
        // SAFETY: as in cuda.h.
        unsafe {
            call!(self, "cuDevicePrimaryCtxRetain", &mut context => *mut Context, index => u32)?;
            call!(self, "cuCtxSetCurrent", context => Context)
        }
    }

    /// Waits for all work in this thread's context.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: as in cuda.h.
        unsafe { call!(self, "cuCtxSynchronize") }
    }
}
