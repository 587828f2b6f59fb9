//! The signals that hold work's times.
//!
//! Where the program gave a signal, that one is read, and the packet goes on as it is. Its events
//! and waits then see what they would without us. The times are taken before it uses the signal again.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;

use gputally_rocm::{Agent, Hsa, Signal, Ticks};
use gputally_spool::CallId;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// What times one launch or copy.
#[derive(Clone, Copy)]
pub struct Timer {
    pub signal: Signal,
    /// The GPU of a dispatch; `None` for a copy.
    gpu: Option<Agent>,
    call: CallId,
    is_ours: bool,
}

pub struct Timers {
    hsa: Hsa,
    spare: Mutex<Vec<Signal>>,
    loans: Mutex<Loans>,
    /// How many are borrowed, so that a store to any other signal seldom takes the lock.
    borrowed: AtomicUsize,
}

#[derive(Default)]
struct Loans {
    borrowed: FxHashMap<Signal, Timer>,
    /// What signals held when the program took them back.
    returned: FxHashMap<CallId, Option<Ticks>>,
}

impl Timers {
    pub fn new(hsa: Hsa) -> Self {
        Self { hsa, spare: Mutex::default(), loans: Mutex::default(), borrowed: 0.into() }
    }

    /// A timer for work that has this signal, or none. A signal that counts several pieces of work
    /// keeps only the last one's times, and gives no timer.
    pub fn start(&self, given: Signal, gpu: Option<Agent>, call: CallId) -> Option<Timer> {
        if given == Signal::NONE {
            let signal = self.spare.lock().pop().or_else(|| self.hsa.new_signal())?;
            return Some(Timer { signal, gpu, call, is_ours: true });
        }
        (self.hsa.value(given) == 1).then(|| {
            let timer = Timer { signal: given, gpu, call, is_ours: false };
            let mut loans = self.loans.lock();
            loans.borrowed.insert(given, timer);
            self.borrowed.store(loans.borrowed.len(), Relaxed);
            timer
        })
    }

    /// The program is about to change a signal, or to give it to other work.
    #[inline]
    pub fn give_back(&self, signal: Signal) {
        if signal == Signal::NONE || self.borrowed.load(Relaxed) == 0 {
            return;
        }
        let mut loans = self.loans.lock();
        if let Some(timer) = loans.borrowed.remove(&signal) {
            self.borrowed.store(loans.borrowed.len(), Relaxed);
            let ticks = match self.read(timer) {
                Poll::Ready(ticks) => ticks,
                Poll::Pending => None,
            };
            loans.returned.insert(timer.call, ticks);
        }
    }

    /// The work's times, once it has ended. The timer is then used up.
    pub fn poll(&self, timer: Timer) -> Poll<Option<Ticks>> {
        if timer.is_ours {
            let ticks = std::task::ready!(self.read(timer));
            self.hsa.rearm(timer.signal);
            self.spare.lock().push(timer.signal);
            return Poll::Ready(ticks);
        }
        let mut loans = self.loans.lock();
        if let Some(ticks) = loans.returned.remove(&timer.call) {
            return Poll::Ready(ticks);
        }
        let ticks = std::task::ready!(self.read(timer));
        loans.borrowed.remove(&timer.signal);
        self.borrowed.store(loans.borrowed.len(), Relaxed);
        Poll::Ready(ticks)
    }

    /// For work that will never end.
    pub fn cancel(&self, timer: Timer) {
        let mut loans = self.loans.lock();
        if !timer.is_ours && loans.returned.remove(&timer.call).is_none() {
            loans.borrowed.remove(&timer.signal);
            self.borrowed.store(loans.borrowed.len(), Relaxed);
        }
    }

    /// Some builds of the runtime complain, as they shut down, of signals that are left.
    pub fn destroy_spare(&self) {
        self.spare.lock().drain(..).for_each(|signal| self.hsa.destroy(signal));
    }

    fn read(&self, timer: Timer) -> Poll<Option<Ticks>> {
        match self.hsa.value(timer.signal) {
            1.. => Poll::Pending,
            _ => Poll::Ready(self.hsa.times(timer.signal, timer.gpu)),
        }
    }
}
