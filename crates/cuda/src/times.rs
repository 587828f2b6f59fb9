//! When each span began and ended, by which a stream is cut into samples.

use std::time::{SystemTime, UNIX_EPOCH};

use gputally_core::backend::{Collector, Readings, Recorder};
use gputally_core::{ListKind, Raw, Result};

use crate::backend::Target;

pub struct Times(pub Target);

struct List {
    target: Target,
    times: Vec<Raw>,
}

impl Collector for Times {
    fn begin_list(
        &self,
        _pass: usize,
        _commands: u64,
        _kind: ListKind,
    ) -> Result<Box<dyn Recorder>> {
        Ok(Box::new(List { target: self.0, times: Vec::new() }))
    }
}

impl List {
    fn note_time(&mut self) -> Result<()> {
        self.target.synchronize()?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        self.times.push(Raw::Count(now.as_nanos() as u64));
        Ok(())
    }
}

impl Recorder for List {
    fn begin_span(&mut self) -> Result<()> {
        self.note_time()
    }

    fn end_span(&mut self) -> Result<()> {
        self.note_time()
    }

    fn read(&mut self) -> Result<Option<Readings>> {
        Ok(Some(Readings::exact(self.times.clone())))
    }
}
