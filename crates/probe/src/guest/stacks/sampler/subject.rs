//! One thread as the sampler sees it, and how its stack is put together.

use std::cell::OnceCell;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use gputally_spool::StackId;

use super::super::loader::Role;
use super::super::native::{NativeFrame, Unwinder};
use super::super::python::{self, Glance};
use super::super::tree::{self, CodeId};
use super::running::TaskClock;
use super::{Caller, Memory};

/// Samples may add so many frames to the tree. The rest of it is for launches.
const MOST_NEW_FRAMES: usize = 1 << 17;
/// A snapshot interrupts its thread for some microseconds, so the next waits this long.
const AFTER_SNAPSHOT_NS: u64 = 4_000_000;

/// What all looks share.
pub struct Looker {
    memory: Memory,
    unwinder: Unwinder,
    places: python::ForeignPlaces,
    new_frames: usize,
}

impl Looker {
    pub fn new() -> Option<Self> {
        let (unwinder, places) = Default::default();
        Some(Self { memory: Memory::open()?, unwinder, places, new_frames: 0 })
    }

    /// `codes` are outermost first.
    fn intern(&mut self, mut codes: impl Iterator<Item = Option<CodeId>>) -> Option<StackId> {
        let (mut tree, may_grow) = (tree::lock(), self.new_frames < MOST_NEW_FRAMES);
        let before = tree.frame_count();
        let stack = codes.try_fold(None, |caller, code| match may_grow {
            true => tree.frame(caller, code?).map(Some),
            false => tree.known_frame(caller, code?).map(Some),
        });
        self.new_frames += tree.frame_count() - before;
        stack?
    }
}

pub struct Subject {
    pub caller: Arc<Caller>,
    /// Where the kernel tells the system call that it is blocked in.
    system_call: Option<File>,
    clock: OnceCell<Option<TaskClock>>,
    looked_ns: u64,
    interrupted_ns: u64,
}

impl Subject {
    pub fn new(caller: Arc<Caller>) -> Self {
        let system_call = File::open(format!("/proc/self/task/{}/syscall", caller.thread)).ok();
        Self { caller, system_call, clock: OnceCell::new(), looked_ns: 0, interrupted_ns: 0 }
    }

    pub fn returned_ns(&self) -> u64 {
        self.caller.returned_ns.load(Relaxed)
    }

    /// The longer a thread stays away, the more seldom it is looked at.
    pub fn due_ns(&self) -> u64 {
        let later_ns = self.looked_ns + self.looked_ns.saturating_sub(self.returned_ns()) / 16;
        later_ns.max(self.interrupted_ns + AFTER_SNAPSHOT_NS)
    }

    pub fn stack(&mut self, looker: &mut Looker, now_ns: u64) -> Option<StackId> {
        self.looked_ns = now_ns;
        let (state, pthread) = (self.caller.python.load(Relaxed), self.caller.pthread);
        let Some(python) = python::interpreter().filter(|_| state != 0) else {
            let native = self.native(looker, true);
            return looker.intern(outside_drivers(&native).iter().rev().map(|frame| frame.code));
        };
        let Glance { codes, still_at } =
            python.glance(&mut looker.memory, state, pthread, &mut looker.places)?;
        // Python's frames say enough of a short absence, and cost the thread nothing.
        let may_interrupt = now_ns.saturating_sub(self.returned_ns()) >= AFTER_SNAPSHOT_NS;
        let mut native = match still_at.is_some() && !codes.is_empty() {
            true => self.native(looker, may_interrupt),
            false => Vec::new(),
        };
        if !native.is_empty() && python.chain_of(&mut looker.memory, state) != still_at {
            native.clear();
        }
        native.truncate(native.iter().position(|it| python.runs_frames(it)).unwrap_or(usize::MAX));
        let called = outside_drivers(&native).iter().rev().filter(|it| it.role != Role::Runtime);
        looker.intern(codes.into_iter().chain(called.map(|frame| frame.code)))
    }

    /// Innermost first; none if they cannot be had.
    fn native(&mut self, looker: &mut Looker, may_interrupt: bool) -> Vec<NativeFrame> {
        let Looker { memory, unwinder, .. } = looker;
        memory.forget();
        if let Some(blocked) = self.blocked() {
            let frames = unwinder.blocked(memory, blocked.sp, blocked.pc);
            return if self.blocked() == Some(blocked) { frames } else { Vec::new() };
        }
        if !may_interrupt {
            return Vec::new();
        }
        self.clock.get_or_init(|| TaskClock::of(self.caller.thread));
        let Some(Some(clock)) = self.clock.get_mut() else { return Vec::new() };
        self.interrupted_ns = self.looked_ns;
        let Some(it) = clock.snapshot() else { return Vec::new() };
        unwinder.copied(it.fp, it.sp, it.pc, &it.stack)
    }

    /// The line is `running`, or else numbers that end with the two pointers.
    fn blocked(&self) -> Option<Blocked> {
        let mut line = [0; 256];
        let length = self.system_call.as_ref()?.read_at(&mut line, 0).ok()?;
        let mut fields = str::from_utf8(&line[..length]).ok()?.split_whitespace().rev();
        let mut pointer = || usize::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok();
        let (pc, sp) = (pointer()?, pointer()?);
        // Blocked in a fault, it has not yet run the instruction that it points at.
        Some(Blocked { pc: pc + usize::from(line.starts_with(b"-1")), sp, line })
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Blocked {
    pc: usize,
    sp: usize,
    line: [u8; 256],
}

/// The frames of the program's own, without the driver that it is in.
fn outside_drivers(frames: &[NativeFrame]) -> &[NativeFrame] {
    &frames[frames.iter().rposition(|frame| frame.role == Role::Driver).map_or(0, |it| it + 1)..]
}
