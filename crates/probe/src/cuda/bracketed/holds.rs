//! Holds a stream back for the few microseconds in which a launch and its events are issued. An idle
//! GPU would otherwise pass the first event long before the launch reached it.
//!
//! A launch may itself wait for the GPU, as when the driver must enlarge the kernels' stacks. So a
//! thread of its own, which never calls the driver, lets go of any hold that lasts.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use gputally_nvidia::Result;
use gputally_nvidia::cuda::{Cuda, HostWords, Stream};
use parking_lot::Mutex;

use crate::guest;

/// The most holds at one time. Each has the word of this index, among its context's.
pub const WORDS: usize = 64;
const PATIENCE: Duration = Duration::from_millis(10);

static HELD: Mutex<[Option<Held>; WORDS]> = Mutex::new([None; WORDS]);

#[derive(Clone, Copy)]
struct Held {
    words: HostWords,
    /// The word's value that lets the stream go on.
    value: u64,
    since: Instant,
}

/// Lets go when it is dropped.
pub struct Hold {
    index: usize,
    held: Held,
}

impl Hold {
    pub fn take(words: HostWords) -> Option<Self> {
        static IS_WATCHED: OnceLock<bool> = OnceLock::new();
        IS_WATCHED.get_or_init(|| guest::repeat(let_go_of_old_ones).is_ok()).then_some(())?;
        let mut all = HELD.lock();
        let index = all.iter().position(Option::is_none)?;
        let held = Held { words, value: words.get(index) + 1, since: Instant::now() };
        all[index] = Some(held);
        Some(Self { index, held })
    }

    /// Has the stream's further work wait for it.
    pub fn put_on(&self, cuda: &Cuda, stream: Stream) -> Result<()> {
        cuda.wait_for_word(stream, self.held.words, self.index, self.held.value as u32)
    }

    /// Lets go, and says whether it had held until now.
    pub fn release(self) -> bool {
        self.held.words.get(self.index) != self.held.value
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.held.words.set(self.index, self.held.value);
        HELD.lock()[self.index] = None;
    }
}

fn let_go_of_old_ones() {
    std::thread::sleep(PATIENCE);
    for (index, held) in HELD.lock().iter().enumerate() {
        if let Some(held) = held.filter(|held| held.since.elapsed() > PATIENCE) {
            held.words.set(index, held.value);
        }
    }
}
