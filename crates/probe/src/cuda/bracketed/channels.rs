//! Keeps brackets out of programs whose streams share the driver's channels.
//!
//! An event behind a kernel blocks its channel until the kernel ends. The driver gives further streams
//! a channel that is not blocked, for as long as there is one. If there is none, their kernels cannot
//! start, and if the first ones wait for those, the program hangs. So brackets leave one free.
//! The driver chooses wrongly after brackets whose calls were interleaved, so threads take turns.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use gputally_nvidia::cuda::Stream;
use gputally_nvidia::{Error, Result};

use super::queues::Turn;
use crate::image::{Image, each_loaded};

/// The driver's own number of channels for a context's streams, and the most that it gives them.
const USUAL: u32 = 8;
const MOST: u32 = 31;
/// These make dozens of streams ahead of need, so only those that get work tell anything.
const POOLING_LIBRARIES: [&str; 4] = ["libc10_cuda.", "libcudnn.", "libnccl.", "libtensorflow_"];

pub struct Channels {
    count: u32,
    /// The streams that the program has made, and not destroyed.
    streams: AtomicU32,
    was_overrun: AtomicBool,
    has_objected: AtomicBool,
}

impl Channels {
    /// Fails if the process has asked for fewer than usual.
    pub fn new(asked_for: Option<u32>) -> Result<Self> {
        let count = asked_for.unwrap_or(USUAL).min(MOST);
        if count < USUAL {
            return Err("CUDA_DEVICE_MAX_CONNECTIONS makes streams share a channel".into());
        }
        let (streams, was_overrun, has_objected) = Default::default();
        Ok(Self { count, streams, was_overrun, has_objected })
    }

    /// Counts a new stream. Objects if, with the default one, it is one too many.
    pub fn add_stream(&self) -> Option<Error> {
        let is_one_too_many = self.streams.fetch_add(1, Relaxed) + 1 == self.most_queues();
        (is_one_too_many && !has_pooling_library()).then(|| self.objection())
    }

    pub fn remove_stream(&self) {
        _ = self.streams.fetch_update(Relaxed, Relaxed, |streams| streams.checked_sub(1));
    }

    /// Among many streams, one's first kernel may be the first of many that wait for each other.
    #[inline]
    pub fn allow_bracket(&self, turn: &Turn, stream: Stream, queues_with_kernels: u32) -> bool {
        if queues_with_kernels > self.most_queues() {
            self.was_overrun.store(true, Relaxed);
            return false;
        }
        let has_many = self.streams.load(Relaxed) >= self.most_queues();
        !(has_many && turn.is_first_kernel && !stream.is_default())
    }

    /// Objects, once, if kernels have come on too many streams.
    pub fn take_objection(&self) -> Option<Error> {
        let is_news = self.was_overrun.load(Relaxed) && !self.has_objected.swap(true, Relaxed);
        is_news.then(|| self.objection())
    }

    fn most_queues(&self) -> u32 {
        self.count - 1
    }

    fn objection(&self) -> Error {
        let error =
            Error::new(format!("it has streams for all of the driver's {} channels", self.count));
        if self.count < MOST { error.with_fix("set CUDA_DEVICE_MAX_CONNECTIONS=32") } else { error }
    }
}

fn has_pooling_library() -> bool {
    let mut is_found = false;
    each_loaded(|library| {
        // SAFETY: it is the record that is being shown.
        let name = unsafe { Image::of(library) }.soname().unwrap_or_default().to_bytes();
        is_found = POOLING_LIBRARIES.iter().any(|start| name.starts_with(start.as_bytes()));
        is_found
    });
    is_found
}
