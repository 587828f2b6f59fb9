//! The records that wait for the writer's thread, in bounded memory.

use gputally_spool::{Batch, Record};

/// Past this backlog, records that nothing refers to are dropped and counted.
const DROP_FROM_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Queue {
    batch: Batch,
    dropped: u64,
}

/// A declaration found no room, so later records could not be understood.
pub struct Full;

impl Queue {
    pub fn push(&mut self, record: &Record) -> Result<(), Full> {
        let droppable = matches!(record, Record::Ran(_) | Record::Range(_) | Record::Sample(_));
        if droppable && self.batch.len() >= DROP_FROM_BYTES {
            self.dropped += 1;
            return Ok(());
        }
        if self.batch.push(record) { Ok(()) } else { Err(Full) }
    }

    /// Whether the writer should not wait for its next tick.
    pub fn is_urgent(&self) -> bool {
        self.batch.len() >= DROP_FROM_BYTES / 8
    }

    /// Exchanges the backlog for an empty batch.
    pub fn swap(&mut self, empty: &mut Batch) {
        if self.dropped > 0 && self.batch.push(&Record::Dropped(self.dropped)) {
            self.dropped = 0;
        }
        std::mem::swap(&mut self.batch, empty);
    }
}

#[cfg(test)]
mod tests {
    use gputally_spool::{Notice, Ran, Reader, WorkId, Writer, files};

    use super::*;

    #[test]
    fn a_stalled_writer_costs_launches_but_never_a_notice() {
        let launch = Record::Ran(Ran {
            work: WorkId(0),
            queue: 0,
            call: None,
            stack: None,
            scope: None,
            span: None,
            overlapped: false,
            counts: vec![(gputally_spool::MetricId(0), u64::MAX); 100],
        });
        let notice = Record::Notice(Notice::without_fix("late"));
        let mut queue = Queue::default();
        for record in std::iter::repeat_n(&launch, 10_000).chain([&notice]) {
            assert!(queue.push(record).is_ok());
        }

        let folder = tempfile::tempdir().unwrap();
        let mut batch = Batch::default();
        queue.swap(&mut batch);
        assert!(batch.len() < DROP_FROM_BYTES + 2000);
        Writer::create(folder.path(), "test").unwrap().write_batch(&mut batch).unwrap();
        let mut reader = Reader::open(&files(folder.path()).unwrap()[0]).unwrap();
        let records: Vec<_> = std::iter::from_fn(|| reader.next_record().unwrap()).collect();
        let kept = records.iter().filter(|record| **record == launch).count();
        assert_eq!(records[kept..], [notice, Record::Dropped(10_000 - kept as u64)]);
    }
}
