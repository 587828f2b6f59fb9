//! A client of the counter library, declared from GPUPerfAPI's layouts and not from ours.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};

use gputally_gpa::stamp::{Library, Release, Stamp};

pub type Handle = *mut c_void;
pub const VULKAN: u32 = 3;
pub const WITH_HARDWARE: u32 = 0x80;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Chip {
    pub ids: [u32; 3],
    pub attributes: *const [u32; 2],
    pub attribute_count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct HwCounter {
    pub is_timer: bool,
    /// The block, instance, event and shader mask.
    pub place: [u32; 4],
}

#[repr(C)]
pub struct DerivedInfo {
    pub events: *const HwCounter,
    pub count: u32,
    pub usage: u32,
}

#[repr(C)]
pub struct Tagged<T> {
    pub is_derived: bool,
    pub aligned: [usize; 0],
    pub rest: T,
}

#[repr(C)]
pub struct PassCounters(pub u32, pub u32, pub *mut u32);

#[repr(C)]
pub struct SpmData {
    pub counts: [u32; 4],
    pub timestamps: *const u64,
    pub events: *const [u32; 4],
    pub values: *const u16,
}

pub fn chip(device: u32, revision: u32) -> Chip {
    Chip { ids: [0x1002, device, revision], attributes: null(), attribute_count: 0 }
}

/// Calls the entry at a place in the table, with the arguments' own types.
macro_rules! call {
    ($library:expr, $entry:ident($($argument:expr),*)) => {{
        let entry = $library.table[1 + $crate::client::Entry::$entry as usize];
        // SAFETY: the tests pass what the entry takes in the release that they stand for.
        unsafe { std::mem::transmute::<usize, extern "C" fn($(call!(@any $argument)),*) -> i32>(entry)($($argument),*) }
    }};
    (@any $argument:expr) => { _ };
}
pub(crate) use call;

#[derive(Clone, Copy)]
#[allow(dead_code)]
pub enum Entry {
    GetVersion,
    GetFuncTable,
    OpenCounterContext,
    CloseCounterContext,
    GetNumCounters,
    GetCounterName,
    GetCounterIndex,
    GetCounterGroup,
    GetCounterDescription,
    GetCounterDataType,
    GetCounterUsageType,
    GetCounterUuid,
    GetCounterSampleType,
    GetCounterInfo,
    ComputeDerivedCounterResult,
    GetPassCount,
    GetCountersByPass,
    GetSupportedSampleTypes,
    ComputeDerivedSpmCounterResults,
}

pub struct Client {
    /// The header, and then the entries. What the library did not write is 0.
    pub table: [usize; 21],
    library: libloading::Library,
}

impl Client {
    /// Loads a copy of the library as `gputally gpa` writes it, and asks for a table of `bytes`.
    pub fn new(release: Option<Release>, bytes: u32) -> Self {
        let name = libloading::library_filename("gputally_gpa");
        let mut image =
            std::fs::read(std::env::current_exe().unwrap().with_file_name(name)).unwrap();
        let place = Stamp::locate(&image).unwrap();
        Stamp { library: Library::Counters, release }.write(&mut image, place);
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let path = folder.path().join(Library::Counters.file_name());
        std::fs::write(&path, image).unwrap();
        // SAFETY: it is this crate's library, which does nothing when it is loaded.
        let library = unsafe { libloading::Library::new(path) }.unwrap();
        let mut client = Self { table: [0; 21], library };
        let mut table = [0; 21];
        table[0] = 3 | (bytes as usize) << 32;
        assert_eq!(client.get_table(table.as_mut_ptr()), 0);
        client.table = table;
        client
    }

    pub fn get_table(&self, table: *mut usize) -> i32 {
        // SAFETY: this is the entry's type.
        let get = unsafe {
            self.library.get::<extern "C" fn(*mut usize) -> i32>(b"GpaCounterLibGetFuncTable")
        };
        get.unwrap()(table)
    }

    pub fn exports(&self, name: &str) -> bool {
        // SAFETY: the symbol is not used.
        unsafe { self.library.get::<usize>(name.as_bytes()) }.is_ok()
    }

    pub fn try_open(&self, sample_type: u32, chip: Chip, flags: u32) -> Result<Context<'_>, i32> {
        let mut id: Handle = null_mut();
        match call!(self, OpenCounterContext(VULKAN, sample_type, chip, flags, &raw mut id)) {
            0 => Ok(Context { client: self, id }),
            status => Err(status),
        }
    }
}

pub struct Context<'c> {
    pub client: &'c Client,
    pub id: Handle,
}

impl Context<'_> {
    pub fn count(&self) -> u32 {
        let mut count = 0;
        assert_eq!(call!(self.client, GetNumCounters(self.id, &raw mut count)), 0);
        count
    }

    pub fn name(&self, index: u32) -> String {
        let mut name: *const c_char = null();
        assert_eq!(call!(self.client, GetCounterName(self.id, index, &raw mut name)), 0);
        // SAFETY: the library gave a string that lives as long as the context.
        unsafe { CStr::from_ptr(name) }.to_str().unwrap().into()
    }

    pub fn index(&self, name: &str) -> Result<u32, i32> {
        let name = CString::new(name).unwrap();
        self.find(Tagged { is_derived: true, aligned: [], rest: [name.as_ptr(); 3] })
    }

    pub fn index_of_event(&self, event: HwCounter) -> Result<u32, i32> {
        self.find(Tagged { is_derived: false, aligned: [], rest: event })
    }

    fn find<T>(&self, wanted: Tagged<T>) -> Result<u32, i32> {
        let mut index = 0;
        match call!(self.client, GetCounterIndex(self.id, &raw const wanted, &raw mut index)) {
            0 => Ok(index),
            status => Err(status),
        }
    }

    pub fn inputs(&self, index: u32) -> Vec<HwCounter> {
        let mut info: *const Tagged<*const DerivedInfo> = null();
        assert_eq!(call!(self.client, GetCounterInfo(self.id, index, &raw mut info)), 0);
        // SAFETY: the library gave structures that live as long as the context.
        unsafe {
            match &*info {
                Tagged { is_derived: false, rest, .. } => vec![*rest.cast()],
                Tagged { rest, .. } => {
                    std::slice::from_raw_parts((**rest).events, (**rest).count as usize).to_vec()
                }
            }
        }
    }

    pub fn compute(&self, index: u32, counts: &[u64]) -> Result<f64, i32> {
        let (mut value, count) = (0.0, counts.len() as u32);
        match call!(
            self.client,
            ComputeDerivedCounterResult(self.id, index, counts.as_ptr(), count, &raw mut value)
        ) {
            0 => Ok(value),
            status => Err(status),
        }
    }

    pub fn pass_count(&self, indices: &[u32]) -> Result<u32, i32> {
        let mut passes = 0;
        match call!(
            self.client,
            GetPassCount(self.id, indices.as_ptr(), indices.len() as u32, &raw mut passes)
        ) {
            0 => Ok(passes),
            status => Err(status),
        }
    }

    /// The three calls that give each pass's raw events.
    pub fn passes(&self, indices: &[u32]) -> Vec<Vec<u32>> {
        let ask = |count: &mut u32, sizes: *mut u32, lists: *mut PassCounters| {
            let (len, count) = (indices.len() as u32, &raw mut *count);
            assert_eq!(
                call!(
                    self.client,
                    GetCountersByPass(self.id, len, indices.as_ptr(), count, sizes, lists)
                ),
                0
            );
        };
        let mut count = 0;
        ask(&mut count, null_mut(), null_mut());
        let mut sizes = vec![0; count as usize];
        ask(&mut count, sizes.as_mut_ptr(), null_mut());
        let mut passes: Vec<_> = sizes.iter().map(|size| vec![0; *size as usize]).collect();
        let lists = (0..)
            .zip(&mut passes)
            .map(|(pass, list)| PassCounters(pass, list.len() as u32, list.as_mut_ptr()));
        ask(&mut count, sizes.as_mut_ptr(), lists.collect::<Vec<_>>().as_mut_ptr());
        passes
    }
}
