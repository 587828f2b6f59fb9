//! The registers and the top of the stack of a thread that is running, from one tick of the
//! kernel's task clock. The layouts are those of `linux/perf_event.h`.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{ptr, thread};

/// The frame pointer, the stack pointer and the instruction pointer.
const REGISTERS: u64 =
    if cfg!(target_arch = "aarch64") { 1 << 29 | 1 << 31 | 1 << 32 } else { 0b111 << 6 };
const STACK_BYTES: u64 = 24 << 10;
const RING_BYTES: usize = 64 << 10;
const TICK: Duration = Duration::from_micros(20);

const ENABLE: u32 = 0x2400;
const DISABLE: u32 = 0x2401;
const REFRESH: u32 = 0x2402;
/// Where the first page says how far the ring is written, and how far read.
const HEAD: usize = 1024;
const TAIL: usize = 1032;
const SAMPLE: u32 = 9;

pub struct Snapshot {
    pub fp: usize,
    pub sp: usize,
    pub pc: usize,
    /// From `sp` up.
    pub stack: Vec<u64>,
}

pub struct TaskClock {
    event: File,
    /// A page of cursors, and then the ring.
    mapping: *mut u8,
    page: usize,
    /// Whether the kernel still owes the one sample that was asked for.
    is_owed: bool,
}

impl TaskClock {
    /// `None` where the system forbids it. Under a filter of system calls, which might answer by
    /// killing the program, it is not even tried.
    pub fn of(thread: u32) -> Option<Self> {
        let mut attributes = [0_u64; 12];
        // A software event, the task clock; with the user's registers and stack.
        attributes[..4].copy_from_slice(&[1 | 96 << 32, 1, TICK.as_nanos() as u64, 0b11 << 12]);
        // Disabled, and blind to the kernel and the hypervisor.
        attributes[5] = 1 | 1 << 5 | 1 << 6;
        attributes[10..].copy_from_slice(&[REGISTERS, STACK_BYTES]);
        // SAFETY: the attributes are as long as they say, and a new descriptor is ours alone.
        let (event, page) = unsafe {
            (libc::prctl(libc::PR_GET_SECCOMP) == 0).then_some(())?;
            let event =
                libc::syscall(libc::SYS_perf_event_open, &attributes, thread, -1, -1, 0_u64);
            let event = (event >= 0).then(|| File::from_raw_fd(event as i32))?;
            (event, libc::sysconf(libc::_SC_PAGESIZE) as usize)
        };
        let (access, file) = (libc::PROT_READ | libc::PROT_WRITE, event.as_raw_fd());
        // SAFETY: a new mapping, wherever the system puts it.
        let mapping = unsafe {
            libc::mmap(ptr::null_mut(), page + RING_BYTES, access, libc::MAP_SHARED, file, 0)
        };
        (mapping != libc::MAP_FAILED).then(|| Self {
            event,
            mapping: mapping.cast(),
            page,
            is_owed: false,
        })
    }

    /// `None` if the thread ran no code of its own for the next moment.
    pub fn snapshot(&mut self) -> Option<Snapshot> {
        self.control(if self.is_owed { ENABLE } else { REFRESH });
        thread::sleep(2 * TICK);
        self.control(DISABLE);
        let (mut at, head) = (self.cursor(TAIL).load(Ordering::Relaxed), self.written());
        let mut snapshot = None;
        while at < head {
            let header = self.word(at);
            if header as u32 == SAMPLE {
                snapshot = self.decode(at);
            }
            at += (header >> 48).max(8);
        }
        self.cursor(TAIL).store(head, Ordering::Release);
        self.is_owed = snapshot.is_none();
        snapshot
    }

    /// The header, the ABI, the registers, the room for the stack, that room, and how much is used.
    fn decode(&self, at: u64) -> Option<Snapshot> {
        const ABI_64: u64 = 2;
        let field = |place: u64| self.word(at + 8 * place);
        (field(1) == ABI_64 && field(5) == STACK_BYTES).then_some(())?;
        let used = field(6 + STACK_BYTES / 8).min(STACK_BYTES);
        let [fp, sp, pc] = [2, 3, 4].map(|place| field(place) as usize);
        Some(Snapshot { fp, sp, pc, stack: (6..6 + used / 8).map(field).collect() })
    }

    fn control(&self, request: u32) {
        // SAFETY: these requests take a number, and no pointer.
        unsafe { libc::ioctl(self.event.as_raw_fd(), request as _, u64::from(request == REFRESH)) };
    }

    fn written(&self) -> u64 {
        self.cursor(HEAD).load(Ordering::Acquire)
    }

    fn cursor(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: an aligned word of the first page, which lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.mapping.add(offset).cast()) }
    }

    fn word(&self, at: u64) -> u64 {
        let offset = self.page + ((at as usize % RING_BYTES) & !7);
        // SAFETY: an aligned word of the ring.
        unsafe { ptr::read_volatile(self.mapping.add(offset).cast()) }
    }
}

impl Drop for TaskClock {
    fn drop(&mut self) {
        // SAFETY: our own mapping, which nothing borrows any more.
        unsafe { libc::munmap(self.mapping.cast(), self.page + RING_BYTES) };
    }
}
