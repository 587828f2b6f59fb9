//! Each device's counter tracks. A viewer draws a counter's last value on, and has no value for
//! "not known": a click on a NaN crashes Perfetto 52. So a track falls to 0 where its samples stop,
//! and a slice says why.

use std::collections::btree_map::{BTreeMap, Entry};
use std::io;

use gputally_profile::{Metric, Profile, Sample, Span, Summary};

use super::trace::{Lanes, Trace};

/// One device's tracks. Some viewers show counters outside their group, so each names the device.
struct Counters<'a> {
    metrics: &'a [Metric],
    name: String,
    group: u64,
    by_metric: BTreeMap<usize, Track>,
    gaps: Lanes,
    last: Span,
    /// When the samples last began again.
    burst_ns: u64,
}

struct Track {
    id: u64,
    /// Its latest sample.
    last: Span,
}

pub(super) fn write(profile: &Profile, trace: &mut Trace) -> io::Result<()> {
    let summary = profile.summary();
    let mut devices = BTreeMap::new();
    for sample in profile.samples() {
        let sample = sample?;
        if sample.span.duration_ns == 0 {
            continue;
        }
        let counters = match devices.entry(sample.device) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Counters::new(summary, &sample, trace)?),
        };
        counters.add(&sample, trace)?;
    }
    let end_ns = summary.gpu_span().map_or(0, Span::end_ns);
    devices.into_values().try_for_each(|counters| counters.finish(end_ns, trace))
}

/// A gap shorter than the sample before it is not worth a mark.
fn gap_after(last: Span, until_ns: u64) -> Option<Span> {
    Some(Span::between(last.end_ns(), until_ns)).filter(|gap| gap.duration_ns >= last.duration_ns)
}

impl<'a> Counters<'a> {
    fn new(summary: &'a Summary, first: &Sample, trace: &mut Trace) -> io::Result<Self> {
        let name = format!("{} GPU {}", summary.run.host, first.device).trim().to_owned();
        let model = &summary.devices[first.device].name;
        let group = trace.track(None, &format!("{name} counters: {model}"), None)?;
        let gaps = Lanes::new(group, format!("{name} gaps in the samples"));
        let (metrics, last, by_metric) = (&summary.metrics, first.span, BTreeMap::new());
        Ok(Self { metrics, name, group, by_metric, gaps, last, burst_ns: last.start_ns })
    }

    fn add(&mut self, sample: &Sample, trace: &mut Trace) -> io::Result<()> {
        let span = sample.span;
        if gap_after(self.last, span.start_ns).is_some() {
            self.end_burst(span.start_ns, trace)?;
        }
        self.last = span;
        for &(place, value) in &sample.values {
            let id = match self.by_metric.get_mut(&place) {
                Some(track) => {
                    let (id, last) = (track.id, std::mem::replace(&mut track.last, span));
                    if gap_after(last, span.start_ns).is_some() {
                        trace.counter(id, last.end_ns(), 0.0)?;
                        self.mark_left_out(place, last, span.start_ns, trace)?;
                    }
                    id
                }
                None => self.begin_track(place, span, trace)?,
            };
            // Samples differ in length, so a sum is shown as a rate.
            let is_sum = self.metrics[place].additive;
            let scale = if is_sum { 1e9 / span.duration_ns as f64 } else { 1.0 };
            trace.counter(id, span.start_ns, value * scale)?;
        }
        Ok(())
    }

    fn finish(mut self, end_ns: u64, trace: &mut Trace) -> io::Result<()> {
        self.end_burst(end_ns, trace)?;
        self.by_metric.values().try_for_each(|it| trace.counter(it.id, it.last.end_ns(), 0.0))
    }

    fn begin_track(&mut self, place: usize, last: Span, trace: &mut Trace) -> io::Result<u64> {
        let metric = &self.metrics[place];
        let per = if metric.additive { "/s" } else { "" };
        let name = format!("{}{per}, {}", metric.name, self.name);
        let id = trace.track(Some(self.group), &name, Some(&format!("{}{per}", metric.unit)))?;
        self.by_metric.insert(place, Track { id, last });
        Ok(id)
    }

    fn end_burst(&mut self, next_ns: u64, trace: &mut Trace) -> io::Result<()> {
        for (place, last) in Vec::from_iter(self.by_metric.iter().map(|(&at, it)| (at, it.last))) {
            self.mark_left_out(place, last, self.last.end_ns(), trace)?;
        }
        self.burst_ns = next_ns;
        let Some(gap) = gap_after(self.last, next_ns) else { return Ok(()) };
        let label = trace.label("not sampled");
        trace.slice(&mut self.gaps, gap, &label)
    }

    /// Marks the part of this burst that has sampled only other metrics since `last`.
    fn mark_left_out(
        &mut self,
        place: usize,
        last: Span,
        until_ns: u64,
        trace: &mut Trace,
    ) -> io::Result<()> {
        let span = Span::between(last.end_ns().max(self.burst_ns), until_ns);
        if span.duration_ns == 0 {
            return Ok(());
        }
        let label = trace.label(&format!("{} not sampled", self.metrics[place].name));
        trace.slice(&mut self.gaps, span, &label)
    }
}
