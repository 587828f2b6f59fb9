//! Our own thin bindings to CUPTI 12.6 and later, loaded at run time.

mod abi;
#[cfg(test)]
mod abi_tests;
pub mod activity;
mod breakdown;
pub mod callbacks;
mod chip;
mod images;
mod lines;
mod locate;
mod pc_sampler;
mod ranges;
mod sampler;

use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::Library;
use parking_lot::Mutex;

pub use chip::{Chip, Collection, Config, MetricInfo};
pub use lines::LineTables;
pub use locate::candidates;
pub use pc_sampler::{Hits, PcSampler, PcWatch, Place};
pub use ranges::{Counts, RangeProfiler, Ranges};
pub use sampler::{Period, Sampler, Samples};

use crate::{Driver, Error, Result, platform};

/// `CUPTI_API_VERSION` of 12.6, which brought the sampler.
const OLDEST_VERSION: u32 = 24;

/// With no driver, any call into 13.2 overflows the stack, and later releases answer none. So they
/// are told by a function that they export.
const NEW_IN_13_2: &[u8] = b"cuptiActivityEnable_v2\0";

/// CUPTI sets its tables up on first use, and fails if two threads get there at once.
static SETTING_UP: Mutex<()> = Mutex::new(());

/// One copy of CUPTI. It stays loaded, since it cannot be unloaded safely.
pub struct Cupti {
    path: PathBuf,
    library: Library,
    /// Loaded when counters are first used, since they take 200 MB that a trace does not need.
    perf_host: OnceLock<Option<Library>>,
}

impl Cupti {
    /// The copy that this process has loaded, since it must hold only one; or else the first of
    /// `candidates` that loads.
    pub fn find(candidates: &[PathBuf]) -> Result<&'static Self> {
        static FOUND: Mutex<Option<&'static Cupti>> = Mutex::new(None);
        let mut found = FOUND.lock();
        if let Some(found) = *found {
            return Ok(found);
        }
        let cupti = match platform::loaded_library("libcupti") {
            Some(loaded) => Self::load(&loaded)?,
            None => Self::first_usable(candidates)?,
        };
        Ok(found.insert(cupti))
    }

    /// If none will do, the fault is that of the first one that is there.
    fn first_usable(candidates: &[PathBuf]) -> Result<&'static Self> {
        let mut fault = None;
        for path in candidates {
            match open(path).map(|library| Self::check(path, library)) {
                Ok(Ok(cupti)) => return Ok(cupti),
                Ok(Err(error)) => fault = fault.or(Some(error)),
                // A bare name is only a guess that the loader knows it.
                Err(error) if path.components().count() > 1 && path.is_file() => {
                    fault = fault.or(Some(unloadable(&error)));
                }
                Err(_) => {}
            }
        }
        Err(fault.unwrap_or_else(not_found))
    }

    /// The copy at this path.
    pub fn load(path: &Path) -> Result<&'static Self> {
        Self::check(path, open(path).map_err(|error| unloadable(&error))?)
    }

    fn check(path: &Path, library: Library) -> Result<&'static Self> {
        // SAFETY: the symbol is only looked for.
        let needs_driver = unsafe { library.get::<*const ()>(NEW_IN_13_2) }.is_ok();
        if needs_driver && Driver::load().is_err() {
            let cause = format!(
                "{} is CUPTI 13.2 or later, which works only where NVIDIA's driver is installed",
                path.display()
            );
            return Err(Error::new(cause).with_fix(
                "to list and plan counters with no driver, pip install 'nvidia-cuda-cupti<13.2'",
            ));
        }
        let cupti = Self { path: path.into(), library, perf_host: OnceLock::new() };
        let version = cupti.version().map_err(|error| {
            Error::new(format!("{} does not start: {}", path.display(), error.cause))
                .with_fix("use a CUPTI that is no newer than the driver: give its path to --cupti")
        })?;
        if version < OLDEST_VERSION {
            return Err(Error::new(format!("{} is older than CUPTI 12.6", path.display()))
                .with_fix("use a build of the program, or of PyTorch, for CUDA 12.6 or later"));
        }

        Ok(Box::leak(Box::new(cupti)))
    }

    /// Where it was loaded from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn version(&self) -> Result<u32> {
        let mut version = 0;
        // SAFETY: as in cupti_version.h.
        unsafe { call!(self, "cuptiGetVersion", &mut version => *mut u32) }?;
        Ok(version)
    }

    /// Readies the counters, and names the chip of the GPU with this ordinal.
    pub fn chip_name(&self, gpu: u32) -> Result<String> {
        // SAFETY: the blocks hold no pointers of ours, and the name is CUPTI's own.
        unsafe {
            match self.call(abi::Initialize::default()) {
                // The sampler is no part of the older profiler.
                Err(error) if !error.lacks_older_profiler() => return Err(error),
                _ => {}
            }
            let asked = self.call(abi::ChipName { deviceIndex: gpu as usize, ..<_>::default() })?;
            Ok(text(asked.pChipName))
        }
    }

    /// The chips whose metrics it knows. This needs no GPU.
    pub fn chips(&self) -> Result<Vec<String>> {
        // SAFETY: the names are CUPTI's own.
        unsafe {
            let chips = self.call(abi::Chips::default())?;
            Ok(texts(chips.ppChipNames, chips.numChips))
        }
    }

    /// Calls the block's function, and returns the block as that left it.
    ///
    /// # Safety
    /// The block's pointers and handles are as the function requires.
    unsafe fn call<B: abi::Block>(&self, mut block: B) -> Result<B> {
        let name = B::FUNCTION.trim_end_matches('\0');
        let is_cupti = name.starts_with("cupti");
        // CUPTI asks for these by name alone, and a wheel's folder is on no search path.
        let perf_host = self.perf_host.get_or_init(|| {
            std::mem::forget(open(&self.path.with_file_name(platform::PERF_TARGET)));
            open(&self.path.with_file_name(platform::PERF_HOST)).ok()
        });
        let library = if is_cupti { Some(&self.library) } else { perf_host.as_ref() };
        let library = library.ok_or_else(|| {
            Error::new(format!("{} is not beside {}", platform::PERF_HOST, self.path.display()))
        })?;
        let _alone = (name.contains("ProfilerHost") && !name.contains("Evaluate")
            || name == "cuptiProfilerInitialize")
            .then(|| SETTING_UP.lock());
        // SAFETY: `Block` ties the name to this type, and the caller vouches for the contents.
        let code = unsafe {
            let function =
                library.get::<unsafe extern "C" fn(*mut B) -> u32>(B::FUNCTION.as_bytes());
            function.map_err(|error| Error::new(error.to_string()))?(&mut block)
        };
        match code {
            0 => Ok(block),
            _ if is_cupti => Err(self.error(name, code)),
            _ => Err(Error::new(format!("{name} failed with status {code}"))),
        }
    }

    fn error(&self, function: &str, code: u32) -> Error {
        let mut name = std::ptr::null();
        // SAFETY: as in cupti_result.h; the name is static, or left null.
        let name = unsafe {
            type Describe = unsafe extern "C" fn(u32, *mut *const c_char) -> u32;
            if let Ok(describe) = self.library.get::<Describe>(b"cuptiGetResultString\0") {
                describe(code, &mut name);
            }
            text(name)
        };
        Error::from_cupti(function, code, &name)
    }
}

fn not_found() -> Error {
    if platform::CUPTI.is_empty() {
        return Error::new("NVIDIA's counters do not work on Windows yet");
    }
    Error::new("NVIDIA's CUPTI library, 12.6 or later, was not found").with_fix(
        "pip install nvidia-cuda-cupti (for a CUDA 12 driver, nvidia-cuda-cupti-cu12), \
         or give its path to --cupti or in GPUTALLY_CUPTI",
    )
}

fn unloadable(error: &libloading::Error) -> Error {
    Error::new(format!("CUPTI cannot be loaded: {error}"))
}

fn open(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: NVIDIA's libraries may be loaded at any time.
    unsafe { Library::new(path) }
}

/// Calls a CUPTI function that takes plain arguments. The caller vouches for them and their types.
macro_rules! call {
    ($cupti:expr, $name:literal $(, $value:expr => $type:ty)*) => {
        $cupti.library.get::<unsafe extern "C" fn($($type),*) -> u32>(concat!($name, "\0").as_bytes())
            .map_err(|error| $crate::Error::new(error.to_string()))
            .and_then(|function| match function($($value),*) {
                0 => Ok(()),
                code => Err($cupti.error($name, code)),
            })
    };
}
use call;

/// # Safety
/// `pointer` is null, or a C string that outlives `'a`.
unsafe fn c_text<'a>(pointer: *const c_char) -> &'a CStr {
    // SAFETY: by the contract.
    if pointer.is_null() { c"" } else { unsafe { CStr::from_ptr(pointer) } }
}

/// # Safety
/// `pointer` is null or a C string.
unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: by the contract.
    unsafe { c_text(pointer) }.to_string_lossy().into_owned()
}

/// # Safety
/// `pointers` holds `count` C strings.
unsafe fn texts(pointers: *const *const c_char, count: usize) -> Vec<String> {
    // SAFETY: by the contract.
    (0..count).map(|index| unsafe { text(*pointers.add(index)) }).collect()
}

/// Bytes that CUPTI reads and writes, aligned as it needs.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
struct Blob {
    words: Vec<u64>,
    len: usize,
}

impl Blob {
    fn zeroed(len: usize) -> Self {
        Self { words: vec![0; len.div_ceil(8)], len }
    }

    fn as_ptr(&self) -> *const u8 {
        self.words.as_ptr().cast()
    }

    fn as_mut_ptr(&mut self) -> *mut u8 {
        self.words.as_mut_ptr().cast()
    }
}
