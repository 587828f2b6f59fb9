//! A context's query objects of ours.

use gputally_opengl::raw::Queries;
use rustc_hash::FxHashSet;

use super::device::COLUMNS;

/// The shelf of timestamps, after those of the columns.
pub const TIMESTAMPS: usize = COLUMNS.len();
const BATCH: usize = 32;

/// A query keeps the target that it was first used with, so each has a shelf.
#[derive(Default)]
pub struct Pool {
    shelves: [Vec<u32>; TIMESTAMPS + 1],
    ours: FxHashSet<u32>,
}

impl Pool {
    /// `None` if the context is lost.
    #[inline]
    pub fn take(&mut self, shelf: usize, gl: Queries) -> Option<u32> {
        if self.shelves[shelf].is_empty() {
            let mut names = [0; BATCH];
            gl.generate(&mut names);
            self.shelves[shelf].extend(names.into_iter().filter(|&name| name != 0));
            self.ours.extend(&self.shelves[shelf]);
        }
        self.shelves[shelf].pop()
    }

    #[inline]
    pub fn put_back(&mut self, shelf: usize, name: u32) {
        self.shelves[shelf].push(name);
    }

    pub fn has(&self, name: u32) -> bool {
        self.ours.contains(&name)
    }

    /// Frees a name. Its query must not be pending.
    pub fn give_up(&mut self, name: u32, gl: Queries) {
        if self.ours.remove(&name) {
            self.shelves.iter_mut().for_each(|shelf| shelf.retain(|&other| other != name));
            gl.delete(&[name]);
        }
    }
}
