//! aqlprofile, which writes the commands that start, read and stop a pass's counters.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use gputally_amd::Instinct;
use gputally_core::{Event, Hardware};

use crate::{Agent, Error, Gpu, Hsa, Packet, Result, SUCCESS, Status};

const EXTENSION: u16 = 0x202;
/// The functions of `hsa_ven_amd_aqlprofile_1_00_pfn_t`, by the ends of their names.
const TABLE: [&str; 10] = [
    "version_major",
    "version_minor",
    "error_string",
    "validate_event",
    "start",
    "stop",
    "read",
    "legacy_get_pm4",
    "get_info",
    "iterate_data",
];
/// `hsa_ven_amd_aqlprofile_block_name_t`.
const BLOCKS: [(&str, u32); 9] = [
    ("CPC", 0),
    ("CPF", 1),
    ("GRBM", 3),
    ("SPI", 5),
    ("SQ", 6),
    ("TA", 10),
    ("TCC", 12),
    ("TCP", 13),
    ("TD", 14),
];
const COUNTERS: u32 = 0;
/// Older versions do not tell their sizes in advance, and need no more than this.
const SPARE_BYTES: u32 = 64 << 10;
const EXECUTABLE: u32 = 1 << 2;

/// `hsa_ven_amd_aqlprofile_event_t`: it is counted on every die, and in every engine there.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(C)]
struct Select {
    block: u32,
    index: u32,
    event: u32,
}

#[repr(C)]
struct Buffer {
    start: *mut u8,
    bytes: u32,
}

#[repr(C)]
struct Profile {
    agent: Agent,
    kind: u32,
    selects: *const Select,
    select_count: u32,
    parameters: usize,
    parameter_count: u32,
    output: Buffer,
    commands: Buffer,
}

#[repr(C)]
struct Sample {
    id: u32,
    padding: u32,
    select: Select,
    count: u64,
}

type Samples = HashMap<Select, Vec<u64>>;
type Visitor = unsafe extern "C" fn(u32, *const Sample, *mut Samples) -> Status;

functions! {
    struct Functions {
        hsa_ven_amd_aqlprofile_error_string; (*mut *const c_char) -> Status,
        hsa_ven_amd_aqlprofile_validate_event; (Agent, *const Select, *mut bool) -> Status,
        hsa_ven_amd_aqlprofile_start; (*mut Profile, *mut Packet) -> Status,
        hsa_ven_amd_aqlprofile_read; (*const Profile, *mut Packet) -> Status,
        hsa_ven_amd_aqlprofile_stop; (*const Profile, *mut Packet) -> Status,
        hsa_ven_amd_aqlprofile_iterate_data; (*const Profile, Visitor, *mut Samples) -> Status,
    }
}

/// The library.
#[derive(Clone, Copy)]
pub struct Aqlprofile(Functions);

/// Where an event's count is among the samples.
struct Source {
    select: Select,
    /// Its die or engine, and how many of those there must be.
    sample: usize,
    samples: usize,
}

/// One pass, ready to go around one dispatch at a time. Its memory lasts as long as the runtime.
pub struct CounterPass {
    library: Aqlprofile,
    profile: Profile,
    /// What `profile` points to.
    _selects: Vec<Select>,
    /// For each of the pass's events; `None` if no counter stands behind it.
    sources: Vec<Option<Source>>,
    start: Packet,
    finish: Vec<Packet>,
}

// SAFETY: its pointers are to memory that it alone uses.
unsafe impl Send for CounterPass {}

impl Aqlprofile {
    /// Has the runtime load it. One that the runtime does not find would abort the process.
    pub fn load(hsa: &Hsa) -> Result<Self> {
        let mut table = [ptr::null_mut::<c_void>(); TABLE.len()];
        let (start, bytes) = (table.as_mut_ptr().cast(), size_of_val(&table));
        // SAFETY: the table is as long as is said.
        if unsafe { (hsa.hsa_system_get_major_extension_table)(EXTENSION, 1, bytes, start) }
            != SUCCESS
        {
            return Err(Error::new(
                "ROCm's runtime does not find libhsa-amd-aqlprofile64.so",
                "install ROCm's package hsa-amd-aqlprofile, or Debian's \
                 libhsa-amd-aqlprofile64-1-dev, or put its folder in LD_LIBRARY_PATH",
            ));
        }
        let find = |name: &str, _| {
            Some(table[TABLE.iter().position(|end| name.ends_with(end))?])
                .filter(|it| !it.is_null())
        };
        // SAFETY: those are the functions' places, and the runtime never unloads the library.
        unsafe { Functions::resolve(find) }.map(Self)
    }

    /// Writes the commands for a pass's events.
    pub fn pass(
        self,
        hsa: &Hsa,
        gpu: &Gpu,
        hardware: &Hardware,
        events: &[Event],
    ) -> Result<CounterPass> {
        let mut validity = BTreeMap::new();
        let mut source = |event: &Event| match event {
            Event::Hardware(event) => {
                let source = Source::of(gpu.instinct()?, hardware, *event)?;
                let is_valid =
                    validity.entry(source.select).or_insert_with(|| self.has(gpu, source.select));
                // A block has as many indices as the largest chip needs, or as this one has.
                match (*is_valid, source.select.index) {
                    (false, 0) => Err(self.refusal(&hardware.block(*event).name)),
                    (is_valid, _) => Ok(is_valid.then_some(source)),
                }
            }
            _ => Ok(None),
        };
        let sources = events.iter().map(&mut source).collect::<Result<_>>()?;
        let selects: Vec<_> = validity.into_iter().filter(|it| it.1).map(|it| it.0).collect();
        let none = || Buffer { start: ptr::null_mut(), bytes: 0 };
        let mut profile = Profile {
            agent: gpu.agent,
            kind: COUNTERS,
            selects: selects.as_ptr(),
            select_count: selects.len() as u32,
            parameters: 0,
            parameter_count: 0,
            output: none(),
            commands: none(),
        };
        let [mut start, mut read, mut stop] = [Packet::default(); 3];
        // SAFETY: with no buffers it only fills in their sizes, and then they are that long.
        let finish = unsafe {
            self.check((self.0.hsa_ven_amd_aqlprofile_start)(&mut profile, &mut start))?;
            profile.output = Buffer::new(hsa, gpu, profile.output.bytes, 0)?;
            profile.commands = Buffer::new(hsa, gpu, profile.commands.bytes, EXECUTABLE)?;
            self.check((self.0.hsa_ven_amd_aqlprofile_start)(&mut profile, &mut start))?;
            self.check((self.0.hsa_ven_amd_aqlprofile_stop)(&profile, &mut stop))?;
            // Under AQLPROFILE_READ_API=0 this fails, and stopping reads.
            match (self.0.hsa_ven_amd_aqlprofile_read)(&profile, &mut read) {
                SUCCESS => vec![read.ordered(), stop.ordered()],
                _ => vec![stop.ordered()],
            }
        };
        let start = start.ordered();
        Ok(CounterPass { library: self, profile, _selects: selects, sources, start, finish })
    }

    fn has(self, gpu: &Gpu, select: Select) -> bool {
        let mut is_valid = false;
        // SAFETY: the agent is alive.
        unsafe {
            (self.0.hsa_ven_amd_aqlprofile_validate_event)(gpu.agent, &select, &mut is_valid)
        };
        is_valid
    }

    fn check(self, status: Status) -> Result<()> {
        if status == SUCCESS { Ok(()) } else { Err(self.refusal("a pass")) }
    }

    fn refusal(self, what: &str) -> Error {
        let mut text = ptr::null();
        // SAFETY: the text lasts until this thread's next call.
        let words = unsafe {
            (self.0.hsa_ven_amd_aqlprofile_error_string)(&mut text);
            if text.is_null() { c"" } else { CStr::from_ptr(text) }
        };
        Error::new(
            format!("aqlprofile refuses {what} on this GPU ({})", words.to_string_lossy().trim()),
            "install the aqlprofile of a ROCm that supports the GPU",
        )
    }
}

impl Source {
    fn of(
        chip: &Instinct,
        hardware: &Hardware,
        event: gputally_core::HardwareEvent,
    ) -> Result<Self> {
        let block = hardware.block(event);
        let id = BLOCKS.iter().find(|(name, _)| *name == &*block.name);
        let (_, id) = id.ok_or_else(|| format!("aqlprofile has no block {}", block.name))?;
        let (indices, instance) = (chip.indices(&block.name), u32::from(event.instance));
        Ok(Self {
            select: Select { block: *id, index: instance % indices, event: event.number.into() },
            sample: (instance / indices) as usize,
            samples: (u32::from(block.instances) / indices) as usize,
        })
    }
}

impl Buffer {
    fn new(hsa: &Hsa, gpu: &Gpu, least_bytes: u32, flags: u32) -> Result<Self> {
        let pool = hsa.uncached_pool().ok_or("the runtime has no memory for counters")?;
        let bytes = least_bytes.next_multiple_of(4096) + SPARE_BYTES;
        let mut start = ptr::null_mut();
        // SAFETY: the handles are alive, and the memory is written only if it was given.
        unsafe {
            let is_ready =
                (hsa.hsa_amd_memory_pool_allocate)(pool, bytes as usize, flags, &mut start)
                    == SUCCESS
                    && (hsa.hsa_amd_agents_allow_access)(1, &gpu.agent, ptr::null(), start)
                        == SUCCESS;
            is_ready.then(|| start.write_bytes(0, bytes as usize))
        }
        .ok_or("the runtime gave no memory for counters")?;
        Ok(Self { start, bytes })
    }
}

impl CounterPass {
    /// The packets that count a dispatch. The last that were made must have run.
    pub fn around(&mut self, dispatch: Packet) -> impl Iterator<Item = Packet> {
        let Buffer { start, bytes } = self.profile.output;
        // SAFETY: the buffer is this long, and the GPU is not writing to it.
        unsafe { start.write_bytes(0, bytes as usize) };
        [self.start, dispatch.ordered()].into_iter().chain(self.finish.iter().copied())
    }

    /// Each event's count, once those packets have run. It is 0 for what is not the hardware's.
    pub fn counts(&self) -> Result<Vec<f64>> {
        unsafe extern "C" fn gather(_: u32, sample: *const Sample, all: *mut Samples) -> Status {
            // SAFETY: a profile of counters has such samples, and the table was given below.
            unsafe { (*all).entry((*sample).select).or_default().push((*sample).count) };
            SUCCESS
        }
        let (library, mut samples) = (self.library, Samples::new());
        // SAFETY: the profile and all that it points to are alive.
        library.check(unsafe {
            (library.0.hsa_ven_amd_aqlprofile_iterate_data)(&self.profile, gather, &mut samples)
        })?;
        let count = |source: &Option<Source>| {
            let Some(source) = source else { return Ok(0.0) };
            match samples.get(&source.select).map_or(&[][..], Vec::as_slice) {
                found if found.len() == source.samples => Ok(found[source.sample] as f64),
                found => Err(Error::new(
                    format!(
                        "aqlprofile gave {} counts of an event for which this GPU has {} counters",
                        found.len(),
                        source.samples
                    ),
                    "report this, with the output of `gputally devices`",
                )),
            }
        };
        self.sources.iter().map(count).collect()
    }
}
