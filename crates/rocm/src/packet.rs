//! AQL packets, as the HSA specification and `hsa_ext_amd.h` lay them out.

use crate::Signal;

const VENDOR: u8 = 0;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;

/// AMD's own kinds, which the byte after the header tells apart.
const PM4_COMMANDS: u8 = 1;
const BARRIER_VALUE: u8 = 2;
const MARKER: u8 = 0xfe;

/// The packet starts only when all before it have ended.
const ORDERED: u64 = 1 << 8;
const SYSTEM_FENCES: u64 = 2 << 9 | 2 << 11;

/// One entry of a queue.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Packet {
    words: [u64; 7],
    /// What is decremented when it has run.
    pub signal: Signal,
}

/// What a packet does.
pub enum PacketKind {
    /// It launches a kernel.
    Dispatch(Dispatch),
    /// It waits, or sets the GPU up.
    Control,
    /// It is another tool's note to itself, and has no signal.
    Marker,
    /// Its type and AMD's format for it, neither of which is known here.
    Unknown(u8, u8),
}

/// A kernel's launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dispatch {
    /// The address of its descriptor.
    pub kernel: u64,
    /// Its work-items, which need not fill the last workgroup.
    pub items: [u32; 3],
    /// Those of a workgroup.
    pub workgroup: [u32; 3],
    /// Static and dynamic LDS.
    pub shared_bytes: u32,
    /// Scratch memory for each work-item.
    pub scratch_bytes: u32,
}

/// Is called with a marker, the hardware's queue, and the index there of the packet that follows.
pub type MarkerCallback = unsafe extern "C" fn(&Packet, usize, u64);

impl Packet {
    /// What it does.
    pub fn kind(&self) -> PacketKind {
        let [kind, _, format, ..] = self.words[0].to_le_bytes();
        let short = |index: usize| u32::from((self.words[index / 4] >> (index % 4 * 16)) as u16);
        let long = |index: usize| (self.words[index / 2] >> (index % 2 * 32)) as u32;
        match (kind, format) {
            (DISPATCH, _) => PacketKind::Dispatch(Dispatch {
                kernel: self.words[4],
                items: [3, 4, 5].map(long),
                workgroup: [2, 3, 4].map(short),
                shared_bytes: long(7),
                scratch_bytes: long(6),
            }),
            (BARRIER_AND | BARRIER_OR, _) | (VENDOR, PM4_COMMANDS | BARRIER_VALUE) => {
                PacketKind::Control
            }
            (VENDOR, MARKER) => PacketKind::Marker,
            _ => PacketKind::Unknown(kind, format),
        }
    }

    /// Whether it starts only when all before it have ended.
    pub fn is_ordered(&self) -> bool {
        self.words[0] & ORDERED != 0
    }

    /// The same packet, which does so.
    pub fn ordered(mut self) -> Self {
        self.words[0] |= ORDERED;
        self
    }

    /// Decrements a signal when all before it have ended, and the host can see what they wrote.
    pub fn fence(signal: Signal) -> Self {
        let mut words = [0; 7];
        words[0] = u64::from(BARRIER_AND) | ORDERED | SYSTEM_FENCES;
        Self { words, signal }
    }

    /// Never reaches the GPU: the runtime calls back as it would put it in the hardware's queue.
    pub fn marker(callback: MarkerCallback, notes: [u64; 2]) -> Self {
        let (header, callback) = (u64::from(MARKER) << 16, callback as usize as u64);
        Self { words: [header, callback, notes[0], notes[1], 0, 0, 0], signal: Signal::NONE }
    }

    /// What a marker was given.
    pub fn notes(&self) -> [u64; 2] {
        [self.words[2], self.words[3]]
    }
}

impl Dispatch {
    /// Its workgroups.
    pub fn grid(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.items[axis].div_ceil(self.workgroup[axis].max(1)))
    }

    /// Its work-items in all.
    pub fn invocations(&self) -> u64 {
        self.items.iter().fold(1, |all, &it| all.saturating_mul(it.into()))
    }
}
