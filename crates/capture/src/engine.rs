//! The one reader of a spool. It reads the files side by side, in the order of their times.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::{Path, PathBuf};

use gputally_profile::{Error, Fault, Lack, LackCause};
use gputally_spool::{self as spool, Control};
use rustc_hash::FxHashSet;

use crate::flow::Flow;
use crate::registry::Registry;
use crate::source::{LONGEST_HOLD_NS, Source};
use crate::timeline::{Blind, Outlook};

/// A file is read for at least so many records before another has its turn.
const TURN_RECORDS: usize = 512;
/// So many turns go to files that are past the time to read to, in case a clock is ahead.
const SPARE_TURNS: usize = 128;
/// The timeline is settled after so many records, and at the end of each round.
const SETTLE_RECORDS: usize = 2048;
/// The GPU's clock may be this far behind the host's, and a new process this slow to show.
const CLOCK_MARGIN_NS: u64 = 1_000_000;
const ARRIVAL_NS: u64 = 20_000_000;

pub(crate) struct Engine {
    pub spool: PathBuf,
    pub flow: Flow,
    pub sources: Vec<Source>,
    /// How many files there have been.
    pub files: usize,
    names: FxHashSet<String>,
    /// Whether it keeps up with a run, and tells the writers how far it has read.
    follows: bool,
}

impl Engine {
    /// Goes on reading these files, of which there have been so many.
    pub fn new(
        spool: &Path,
        mut flow: Flow,
        mut sources: Vec<Source>,
        files: usize,
        follows: bool,
    ) -> Self {
        let unread = sources.iter_mut().filter(|source| !source.is_done());
        unread.for_each(|source| source.open(spool, follows, &mut flow));
        let names = sources.iter().map(|source| source.name.clone()).collect();
        Self { spool: spool.to_owned(), flow, sources, files, names, follows }
    }

    pub fn open_new_files(&mut self) -> Result<(), Error> {
        let paths =
            spool::files(&self.spool).map_err(|it| Fault::unreadable(it).at(&self.spool))?;
        paths.iter().for_each(|path| _ = self.open_file(path));
        Ok(())
    }

    /// Returns its source, unless it is known already.
    pub fn open_file(&mut self, path: &Path) -> Option<&mut Source> {
        let name = path.file_name()?.to_string_lossy().into_owned();
        let mut source = self.names.insert(name.clone()).then(|| Source::new(name, self.files))?;
        source.open(&self.spool, self.follows, &mut self.flow);
        self.files += 1;
        self.sources.push(source);
        self.sources.last_mut()
    }

    /// Deletes the files that have been read to their end. Returns whether there were any.
    pub fn remove_finished_files(&mut self) -> bool {
        let mut has_removed = false;
        self.sources.retain_mut(|source| {
            // A file that stays must stay known, or it would be read again.
            let is_finished = source.is_done() && source.fault().is_none();
            let reader = source.reader.take_if(|_| is_finished);
            let is_removed = reader.is_some_and(|reader| reader.remove().is_ok());
            has_removed |= is_removed && self.names.remove(&source.name);
            !is_removed
        });
        has_removed
    }

    /// Reads what has been written, or of a file that goes past `until_ns` that much. `now_ns` is a
    /// time before the call. `between` runs whenever the timeline has been settled on the way.
    pub fn read(&mut self, now_ns: u64, until_ns: u64, mut between: impl FnMut(&mut Self)) {
        let turn = |(place, source): (usize, &Source)| Reverse((source.latest_ns(), place));
        let to_read = |it: &(usize, &Source)| !it.1.is_done() && !it.1.is_fed;
        let mut turns: BinaryHeap<_> =
            self.sources.iter().enumerate().filter(to_read).map(turn).collect();
        let (mut unsettled, mut spare_turns) = (0, SPARE_TURNS);
        while let Some(Reverse((latest_ns, place))) = turns.pop() {
            let source = &mut self.sources[place];
            let mut has_more = true;
            for _ in 0..TURN_RECORDS {
                has_more = source.read(&self.spool, &mut self.flow);
                unsettled += 1;
                // A file's first time may be far later than the others' are.
                if !has_more || (latest_ns == 0 && source.latest_ns() > 0) {
                    break;
                }
            }
            spare_turns = spare_turns.saturating_sub(usize::from(source.latest_ns() > until_ns));
            if has_more && (source.latest_ns() <= until_ns || spare_turns > 0) {
                turns.push(turn((place, source)));
            } else if !self.follows {
                source.end_if_gone(&mut self.flow);
                source.reader.take_if(|_| !has_more);
            }
            let is_due = unsettled >= SETTLE_RECORDS.max(self.sources.len());
            if let Some(&Reverse((clock_ns, _))) = turns.peek().filter(|_| is_due) {
                self.settle(clock_ns);
                between(self);
                unsettled = 0;
            }
        }
        if self.follows {
            self.settle(now_ns);
        }
    }

    /// Ends the files whose writers have left. It costs a few system calls for each.
    pub fn notice_departures(&mut self) {
        let read = self.sources.iter_mut().filter(|source| !source.is_fed);
        read.for_each(|source| source.end_if_gone(&mut self.flow));
    }

    /// No call that has yet to reach the timeline began before this time.
    pub fn horizon_ns(&self, clock_ns: u64) -> u64 {
        let horizons = self.sources.iter().map(|source| source.horizon_ns(clock_ns));
        horizons.fold(clock_ns.saturating_sub(ARRIVAL_NS), u64::min)
    }

    /// What the run lacks that no file has said.
    pub fn further_lacks(&self) -> Vec<Lack> {
        let unrecorded = Control::open(&self.spool).ok().and_then(|control| control.unrecorded());
        let unrecorded = unrecorded.map(|it| Lack {
            from_ns: it.from_ns,
            missing: Some(it.processes),
            ..Lack::of(LackCause::Unrecorded)
        });
        let unreported = self.sources.iter().filter_map(|source| source.unreported(false));
        unrecorded.into_iter().chain(unreported).collect()
    }

    /// Gives the windows all that is left, whatever the writers may yet add.
    pub fn drain(&mut self) {
        self.notice_departures();
        self.sources.iter_mut().for_each(|source| source.abandon(&mut self.flow));
        self.flush();
    }

    /// Gives the windows all that is known of the calls that began before this time.
    pub fn hurry(&mut self, before_ns: u64) {
        self.sources.iter_mut().for_each(|source| source.give_before(before_ns, &mut self.flow));
        self.flow.settle(&Outlook {
            horizon_ns: self.flow.timeline.last_end_ns().saturating_add(1).min(spool::now_ns()),
            unfinished: self.sources.iter().filter_map(Source::unfinished).collect(),
            blind: self.blind(),
        });
    }

    /// Gives the windows all that the timeline holds.
    pub fn flush(&mut self) {
        self.flow.settle(&Outlook { horizon_ns: u64::MAX, blind: self.blind(), ..<_>::default() });
    }

    /// Fails if no file has given a record.
    pub fn check_has_records(&self) -> Result<(), Error> {
        if self.files > self.sources.len() || self.sources.iter().any(Source::has_records) {
            return Ok(());
        }
        let why = self.sources.iter().find_map(Source::fault);
        Err(Fault::NoSpool(why.unwrap_or_else(|| "it holds no records".into())).at(&self.spool))
    }

    /// Frees all that a window does not need to be closed.
    pub fn into_registry(self) -> Registry {
        self.flow.registry
    }

    fn settle(&mut self, clock_ns: u64) {
        let horizon_ns = self.horizon_ns(clock_ns).max(clock_ns.saturating_sub(LONGEST_HOLD_NS));
        self.flow.settle(&Outlook {
            horizon_ns: horizon_ns.saturating_sub(CLOCK_MARGIN_NS),
            unfinished: self.sources.iter().filter_map(Source::unfinished).collect(),
            blind: self.blind(),
        });
    }

    fn blind(&self) -> Vec<Blind> {
        let (lacks, after_ns) = (&self.flow.registry.lacks, self.flow.timeline.settled_ns());
        let mut blind = Vec::new();
        for source in self.sources.iter().filter(|_| self.flow.news.is_some()) {
            for device in source.busy_devices() {
                let stretches = lacks.blind_stretches(source.number(), after_ns);
                blind.extend(stretches.map(|(from_ns, to_ns)| Blind { device, from_ns, to_ns }));
            }
        }
        blind.sort_unstable_by_key(|stretch| stretch.from_ns);
        blind
    }
}
