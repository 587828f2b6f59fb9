//! The stacks of all the files of a spool, each held once.

use gputally_spool::{Frame, Module, StackId};
use rustc_hash::FxHashMap;

/// Gives each file's stacks a place that holds for the whole run.
#[derive(Default)]
pub(crate) struct Stacks {
    places: FxHashMap<(usize, StackId), usize>,
}

impl Stacks {
    pub fn add_module(&mut self, _file: usize, _module: Module) {}

    pub fn add_frame(&mut self, file: usize, frame: Frame) {
        let next = self.places.len();
        self.places.entry((file, frame.id)).or_insert(next);
    }

    /// The place of a stack that the file has declared.
    pub fn place(&self, file: usize, id: StackId) -> Option<usize> {
        self.places.get(&(file, id)).copied()
    }
}
