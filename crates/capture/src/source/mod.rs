//! One file of a spool: how far it has been read, how far it has reported, and how it ended.

mod ids;
mod join;
mod records;

use std::path::Path;

use gputally_profile::{Lack, LackCause, MemoryInUse, Notice};
use gputally_spool::{self as spool, DeviceId, Reader, Record, WriterState};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::ids::Ids;
use self::join::Join;
pub(crate) use self::join::{Execution, Joined, LONGEST_HOLD_NS, TimedCall};
use crate::flow::Flow;
use crate::timeline::Unfinished;
use crate::window::Event;

/// The names of the files that keep observers' records begin so.
pub(crate) const OBSERVERS_STEM: &str = "observed";

/// A probe that promises nothing is taken to report its work within this time.
const GRACE_NS: u64 = 300_000_000;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Source {
    /// The name of its head in the spool.
    pub name: String,
    number: usize,
    /// Open until the file is removed, so that its segments can be.
    #[serde(skip)]
    pub reader: Option<Reader>,
    /// Where its next record starts, as of the last checkpoint.
    pub position: u64,
    /// Its records come from an observer, and the file only keeps them safe.
    #[serde(skip)]
    pub is_fed: bool,
    is_done: bool,
    failure: Option<String>,
    records: u64,
    senseless: u64,
    /// The launches that its gaps say are missing, which need not be told again.
    dropped: u64,
    has_calls: bool,
    has_launches: bool,
    timed_by: spool::TraceSource,
    is_gate_closed: bool,
    identity: spool::Process,
    process: Option<usize>,
    ids: Ids,
    join: Join,
    /// The bytes that it last said were held on each of its devices.
    memory: FxHashMap<DeviceId, u64>,
}

impl Source {
    pub fn new(name: String, number: usize) -> Self {
        Self { name, number, ..Self::default() }
    }

    /// Opens its file where it was left. The one reader that keeps up with a run `follows` it.
    pub fn open(&mut self, spool: &Path, follows: bool, flow: &mut Flow) {
        let path = spool.join(&self.name);
        let opened = if follows { Reader::follow(&path) } else { Reader::open(&path) };
        let opened = opened.and_then(|mut reader| {
            (self.position > 0).then(|| reader.skip_to(self.position)).transpose()?;
            Ok(reader)
        });
        match opened {
            Ok(reader) => self.reader = Some(reader),
            Err(error) => self.fail(spool, error.to_string(), flow),
        }
    }

    pub fn number(&self) -> usize {
        self.number
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    pub fn has_records(&self) -> bool {
        self.records > 0
    }

    /// The latest time that its records have reached; 0 before the first.
    pub fn latest_ns(&self) -> u64 {
        self.join.latest_ns
    }

    /// Takes in one record. Returns whether there was one.
    #[inline]
    pub fn read(&mut self, spool: &Path, flow: &mut Flow) -> bool {
        let Some(reader) = self.reader.as_mut().filter(|_| !self.is_done) else { return false };
        match reader.next_record() {
            Ok(Some(record)) => self.take(record, flow),
            Ok(None) => return false,
            Err(error) => self.fail(spool, error.to_string(), flow),
        }
        true
    }

    #[inline]
    pub fn take(&mut self, record: Record, flow: &mut Flow) {
        self.records += 1;
        self.senseless += u64::from(self.translate(record, flow).is_err());
        while let Some(joined) = self.join.next(false) {
            flow.add(self.number, joined);
        }
    }

    /// Ends it if its writer has left. Call it when [`Self::read`] has found nothing.
    pub fn end_if_gone(&mut self, flow: &mut Flow) {
        let state = self.reader.as_ref().filter(|_| !self.is_done).map(Reader::state);
        let is_unhooked = self.timed_by == spool::TraceSource::Unhooked;
        let may_have_worked = self.has_launches || (is_unhooked && !self.is_gate_closed);
        match state {
            Some(WriterState::Starved) => self.lose(LackCause::NoRoom, flow),
            // Only calls can tell that nothing was under way.
            Some(WriterState::Gone) if may_have_worked && !self.has_calls => {
                self.lose(LackCause::CutOff, flow);
            }
            Some(WriterState::Gone) => {}
            Some(WriterState::Live | WriterState::Ended) | None => return,
        }
        self.end(true, flow);
    }

    /// Gives out what it holds, though its writer goes on.
    pub fn abandon(&mut self, flow: &mut Flow) {
        if !self.is_done {
            if self.is_probes() {
                self.lose(LackCause::StillRunning, flow);
            }
            self.end_reading(flow);
        }
    }

    /// No launch that it has yet to give starts before this, if the run has reached `clock_ns`.
    pub fn horizon_ns(&self, clock_ns: u64) -> u64 {
        if self.is_done || !self.is_probes() {
            return u64::MAX;
        }
        let promised_ns = match self.join.settled_ns {
            _ if self.is_gate_closed && self.join.is_empty() => clock_ns.saturating_sub(GRACE_NS),
            Some(ns) => ns,
            None if self.has_launches => 0,
            None => clock_ns.saturating_sub(GRACE_NS),
        };
        self.join.oldest_ns().map_or(promised_ns, |ns| ns.min(promised_ns))
    }

    /// Its timed work that may be running, and has not been reported.
    pub fn unfinished(&self) -> Option<Unfinished> {
        let overtaken_ns = self.join.overtaken_ns().filter(|_| !self.is_done);
        Some(Unfinished {
            since_ns: overtaken_ns.or(self.join.awaited_ns())?,
            ordered_after_it: overtaken_ns.is_none().then_some(self.number),
            devices: self.devices().collect(),
        })
    }

    /// The devices that it may have given work, if it has ever reported any.
    pub fn busy_devices(&self) -> impl Iterator<Item = usize> {
        self.devices().filter(|_| self.has_launches)
    }

    /// What is wrong with the file, beginning with its name.
    pub fn fault(&self) -> Option<String> {
        let senseless = || format!("{} of its records make no sense", self.senseless);
        let fault = self.failure.clone().or_else(|| (self.senseless > 0).then(senseless))?;
        Some(format!("{}: {fault}", self.name))
    }

    /// The launches that its calls promised, and that it has not reported.
    pub fn unreported(&self, has_left_suddenly: bool) -> Option<Lack> {
        let unreported = self.join.unreported();
        let is_open_ended = has_left_suddenly && unreported.open_calls > 0;
        let launches = unreported.launches.saturating_sub(self.dropped);
        let (from_ns, to_ns) = unreported.between_ns?;
        (launches > 0 || is_open_ended).then_some(Lack {
            cause: LackCause::Unfinished,
            process: self.process,
            from_ns: Some(from_ns),
            to_ns: self.join.settled_ns.filter(|&ns| ns > to_ns),
            missing: (!is_open_ended).then_some(launches),
        })
    }

    fn devices(&self) -> impl Iterator<Item = usize> {
        self.ids.devices.all()
    }

    fn is_observers(&self) -> bool {
        self.name.starts_with(OBSERVERS_STEM)
    }

    pub fn has_writer(&self) -> bool {
        self.reader.as_ref().is_some_and(Reader::has_writer)
    }

    pub fn is_probes(&self) -> bool {
        !self.is_observers() && self.devices().next().is_some()
    }

    fn process(&mut self, flow: &mut Flow) -> usize {
        *self.process.get_or_insert_with(|| {
            let process = flow.registry.process(&self.identity);
            flow.registry.lacks.name_process(self.number, process);
            process
        })
    }

    /// All that follows what it has settled may be missing.
    fn lose(&mut self, cause: LackCause, flow: &mut Flow) {
        let process = if self.identity.pid == 0 { self.process } else { Some(self.process(flow)) };
        let lack = Lack { process, from_ns: self.join.settled_ns, ..Lack::of(cause) };
        flow.registry.lacks.add(self.number, lack);
    }

    fn fail(&mut self, spool: &Path, error: String, flow: &mut Flow) {
        if spool.join(&self.name).exists() {
            self.failure = Some(error);
            self.lose(LackCause::Damaged, flow);
        } else {
            self.lose(LackCause::SpoolRemoved, flow);
        }
        self.end_reading(flow);
    }

    fn end(&mut self, has_left_suddenly: bool, flow: &mut Flow) {
        self.give_all(flow);
        if let Some(lack) = self.unreported(has_left_suddenly) {
            flow.registry.lacks.add(self.number, lack);
        }
        self.end_reading(flow);
    }

    /// Waits no longer for the work of the calls that began before this time.
    pub fn give_before(&mut self, ns: u64, flow: &mut Flow) {
        while self.join.oldest_ns().is_some_and(|oldest_ns| oldest_ns < ns)
            && let Some(joined) = self.join.next(true)
        {
            flow.add(self.number, joined);
        }
    }

    fn give_all(&mut self, flow: &mut Flow) {
        while let Some(joined) = self.join.next(true) {
            flow.add(self.number, joined);
        }
    }

    fn end_reading(&mut self, flow: &mut Flow) {
        self.give_all(flow);
        if self.senseless > 0 && self.failure.is_none() {
            let lack = Lack { process: self.process, ..Lack::of(LackCause::Damaged) };
            flow.registry.lacks.add(self.number, lack);
        }
        if let Some(fault) = self.fault() {
            let cause = format!("part of the spool is lost, and the rest is kept: {fault}");
            flow.registry.notice(Notice::without_fix(cause));
        }
        for (id, bytes) in std::mem::take(&mut self.memory).into_iter().filter(|it| it.1 > 0) {
            if let (Some(process), Ok(device)) = (self.process, self.ids.devices.find(id)) {
                let bytes = flow.registry.hold_memory(process, device, bytes, 0);
                let at_ns = self.join.latest_ns;
                flow.show(&Event::Memory(MemoryInUse { device, process, at_ns, bytes }));
            }
        }
        flow.timeline.forget(self.number);
        flow.registry.stacks.forget(self.number);
        (self.is_done, self.ids, self.join) = (true, Ids::default(), Join::default());
    }
}
