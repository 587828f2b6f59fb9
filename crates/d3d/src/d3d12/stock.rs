//! The chunks that no list is using.
//!
//! None is released before the context closes, because the rest of the list that used it may still
//! be running.

use std::collections::VecDeque;

use super::chunk::Chunk;

/// A context's spare chunks.
#[derive(Default)]
pub struct Stock {
    /// Those whose results are in, and so can serve again.
    pub idle: Vec<Chunk>,
    /// Those that the GPU may yet write to, each with its number of spans.
    pub unread: VecDeque<(Chunk, usize)>,
}

impl Stock {
    /// An idle chunk that `fits`.
    pub fn take(&mut self, fits: impl Fn(&Chunk) -> bool) -> Option<Chunk> {
        // Only a few at a time, since a list that is never executed leaves one here for good.
        for _ in 0..self.unread.len().min(2) {
            let (chunk, spans) = self.unread.pop_front()?;
            match chunk.results(spans) {
                Ok(Some(_)) => self.idle.push(chunk),
                _ => self.unread.push_back((chunk, spans)),
            }
        }
        self.idle.iter().rposition(fits).map(|place| self.idle.swap_remove(place))
    }
}
