//! A run of a batch's command buffers whose queries are reset together and copied together.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ash::vk;
use gputally_core::Raw;
use rustc_hash::FxHashSet;

use super::on_host::Fetched;
use super::readback::Space;
use crate::vulkan::device::Meter;
use crate::vulkan::exact::{Gauge, Ticket};
use crate::vulkan::record::{Kind, Lease, Missing, Recording, Slot, TIMESTAMP_STAGE, full_barrier};

/// Cuts a batch wherever a buffer's queries come again, or a secondary's. No render pass is
/// suspended there: a buffer that resumes one has no queries that may repeat.
pub fn split(recordings: &[Option<Arc<Recording>>]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 0;
    let mut seen = FxHashSet::default();
    for (index, primary) in recordings.iter().enumerate() {
        let all = primary.iter().flat_map(|it| it.secondaries.iter().chain([it]));
        let with_queries = all.filter(|one| one.has_own_queries()).map(Arc::as_ptr);
        if with_queries.clone().any(|one| seen.contains(&one)) {
            ranges.push(start..index);
            start = index;
            seen.clear();
        }
        seen.extend(with_queries);
    }
    ranges.push(start..recordings.len());
    ranges
}

/// One execution of a command buffer.
pub struct Execution {
    pub recording: Arc<Recording>,
    /// The first word of its results in the segment's.
    offset: usize,
    /// Which of its gauge's executions it is.
    ticket: Ticket,
    readings: OnceLock<Result<Vec<Raw>, Missing>>,
    /// Its results, if the host is to read them.
    fetched: Option<Fetched>,
}

impl Execution {
    fn new(recording: &Arc<Recording>, is_read: bool) -> Self {
        let fetched = (is_read && !recording.family.has_queries()).then(Fetched::default);
        let ticket = recording.gauge.as_ref().map(Gauge::submit).unwrap_or_default();
        Self { recording: recording.clone(), offset: 0, ticket, readings: OnceLock::new(), fetched }
    }

    /// The pass and the hardware's values of one of its calls. It must have completed.
    pub fn gauged(&self, span: Slot) -> Result<(usize, &[Raw]), Missing> {
        let span = span? as usize;
        let gauge = self.recording.gauge.as_ref().ok_or(Missing::NoResult)?;
        let values =
            self.readings.get_or_init(|| gauge.read(self.ticket)).as_ref().map_err(|why| *why)?;
        Ok((gauge.pass, values.chunks_exact(gauge.width).nth(span).ok_or(Missing::NoResult)?))
    }
}

pub struct Segment {
    /// Each primary buffer, followed by the secondaries that it runs, and those by theirs.
    pub executions: Vec<Execution>,
    /// The timestamps before and after it, for labels that it lies within and for unknown work.
    /// Their results come first.
    stamps: Option<(Lease, vk::QueryPool, u32)>,
    words: usize,
    results: Result<Space, Missing>,
}

impl Segment {
    /// Unless it `is_read`, its queries are only reset.
    pub fn new(
        meter: &Meter,
        primaries: &[Option<Arc<Recording>>],
        is_read: bool,
        stamped: bool,
    ) -> Self {
        let mut executions = Vec::new();
        let mut unvisited: Vec<_> = primaries.iter().flatten().rev().collect();
        while let Some(recording) = unvisited.pop() {
            executions.push(Execution::new(recording, is_read));
            unvisited.extend(recording.secondaries.iter().rev());
        }

        let first = executions.first().filter(|_| is_read && stamped);
        let stamps = first.and_then(|first| take_stamps(meter, &first.recording));
        let mut words = stamps.as_ref().map_or(0, |(lease, ..)| lease.words());
        for Execution { recording, offset, .. } in &mut executions {
            *offset = words;
            words += recording.lease.words();
        }
        let results = match is_read && words > 0 && executions[0].fetched.is_none() {
            true => meter.readback.reserve(meter, words).ok_or(Missing::NoRoom),
            false => Err(Missing::Untimed),
        };
        Self { executions, stamps, words, results }
    }

    pub fn has_queries(&self) -> bool {
        self.words > 0 || self.is_gauged()
    }

    /// Whether it has results to copy.
    pub fn is_copied(&self) -> bool {
        self.results.is_ok() || self.stamps.is_some()
    }

    /// Whether its results are still to come, as far as the host can see without the driver.
    pub fn is_awaited(&self) -> bool {
        self.results.as_ref().is_ok_and(|results| !results.is_marked())
    }

    /// Whether its queue can neither reset nor copy its queries.
    pub fn is_on_host(&self) -> bool {
        self.words > 0 && !self.executions[0].recording.family.has_queries()
    }

    /// None of its buffers may be pending.
    pub unsafe fn reset_on_host(&self, device: &ash::Device, reset: vk::PFN_vkResetQueryPool) {
        for Execution { recording, fetched, .. } in &self.executions {
            // SAFETY: the caller's contract.
            unsafe { recording.latest.reset(device, reset, &recording.lease, fetched.clone()) };
        }
    }

    /// Reads the results that its queue did not copy. It must have completed.
    pub fn fetch(&self, device: &ash::Device) {
        for Execution { recording, fetched, .. } in &self.executions {
            fetched.iter().for_each(|into| recording.latest.fetch(device, &recording.lease, into));
        }
    }

    pub fn is_gauged(&self) -> bool {
        self.gauges().next().is_some()
    }

    fn gauges(&self) -> impl Iterator<Item = (&Gauge, Ticket)> {
        self.executions.iter().filter_map(|one| Some((one.recording.gauge.as_ref()?, one.ticket)))
    }

    /// Records what goes before the segment.
    pub fn reset(&self, meter: &Meter, commands: vk::CommandBuffer) {
        let leases = self.executions.iter().map(|one| &one.recording.lease);
        let leases = leases.chain(self.stamps.iter().map(|(lease, ..)| lease));
        for (_, pool, run) in leases.flat_map(Lease::runs) {
            // SAFETY: the buffer is the layer's own. A queue runs a query's commands in order, so
            // this follows the copy of any earlier execution.
            unsafe { meter.vk.cmd_reset_query_pool(commands, pool, run.start, run.len() as u32) };
        }
        self.gauges().for_each(|(gauge, ticket)| gauge.reset(ticket, commands));
        self.stamp(meter, commands, 0);
    }

    /// Records what goes after it.
    pub fn copy(&self, meter: &Meter, commands: vk::CommandBuffer) {
        self.stamp(meter, commands, 1);
        let Ok(results) = &self.results else { return };
        let placed = self.executions.iter().map(|one| (&one.recording.lease, one.offset));
        for (lease, word) in placed.chain(self.stamps.iter().map(|(lease, ..)| (lease, 0))) {
            copy_lease(&meter.vk, commands, lease, results, word);
        }
        results.publish(&meter.vk, commands);
    }

    /// An execution's results, laid out as its lease says. The segment must have completed.
    pub unsafe fn results<'a>(&'a self, execution: &'a Execution) -> Result<&'a [u64], Missing> {
        if let Some(fetched) = &execution.fetched {
            return fetched.get().map(Vec::as_slice).ok_or(Missing::NoResult);
        }
        // SAFETY: the caller's contract.
        let words = unsafe { self.results.as_ref().map_err(|why| *why)?.words() };
        Ok(&words[execution.offset..][..execution.recording.lease.words()])
    }

    /// The timestamps before and after it, if it has them. The segment must have completed.
    pub unsafe fn stamps(&self) -> Option<[u64; 2]> {
        self.stamps.as_ref()?;
        // SAFETY: the caller's contract.
        match unsafe { self.results.as_ref().ok()?.words() } {
            &[before, written, after, also, ..] if written != 0 && also != 0 => {
                Some([before, after])
            }
            _ => None,
        }
    }

    fn stamp(&self, meter: &Meter, commands: vk::CommandBuffer, which: u32) {
        if let Some((_, pool, first)) = self.stamps {
            // SAFETY: the slot was reset, and the queue has timestamps.
            unsafe { meter.vk.cmd_write_timestamp(commands, TIMESTAMP_STAGE, pool, first + which) };
            if meter.abilities.serial {
                // SAFETY: the buffer is the layer's own, and outside a render pass.
                unsafe { full_barrier(&meter.vk, commands) };
            }
        }
    }
}

fn take_stamps(meter: &Meter, beside: &Recording) -> Option<(Lease, vk::QueryPool, u32)> {
    let timed = beside.family.has_queries() && beside.family.timestamp_bits > 0;
    if !timed || beside.protected || meter.abilities.group {
        return None;
    }
    let mut lease = Lease::new(meter.slots.clone());
    let taken = lease.take(&meter.vk, Kind::Time, 2)?;
    Some((lease, taken.pool, taken.first))
}

/// Some drivers never make the slots of further views available, so waiting for those could hang.
/// A recording with multiview waits for its latest timestamp and a barrier instead.
fn copy_lease(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    lease: &Lease,
    results: &Space,
    mut word: usize,
) {
    if lease.multiview {
        if let Some(latest) = lease.latest {
            let slot = (Kind::Time, latest.pool, latest.first..latest.first + 1);
            results.copy(
                device,
                commands,
                word + lease.position(Kind::Time, latest.index),
                slot,
                true,
            );
        }
        results.settle(device, commands);
    }
    for run in lease.runs() {
        let words = run.2.len() * run.0.words();
        results.copy(device, commands, word, run, !lease.multiview);
        word += words;
    }
}
