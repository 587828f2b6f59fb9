//! The timeline's counter tracks. Samples that start within one bucket of time become one point.

use std::collections::BTreeMap;

use gputally_profile::portable::{DRAM_READ, DRAM_WRITE};
use gputally_profile::{Error, Span};
use serde_json::{Value as Json, json};

use super::owner::whose;
use crate::Report;
use crate::html::rounded;

const MOST_TRACKS: usize = 16;
const MOST_POINTS: usize = 40_000;

/// Samples being added up. Times count from the timeline's start.
#[derive(Clone, Copy)]
struct Point {
    start_ns: u64,
    end_ns: u64,
    sampled_ns: f64,
    /// The integral of the rate, or of the level, over the sampled time.
    area: f64,
}

/// A track for each device and metric that was sampled within `whole`.
pub(super) fn tracks(report: &Report, whole: Span, thinning: usize) -> Result<Vec<Json>, Error> {
    let (profile, summary) = (&report.profile, report.profile.summary());
    let bucket_ns = whole.duration_ns.div_ceil(MOST_POINTS as u64).max(1);
    let mut tracks: BTreeMap<(usize, usize), BTreeMap<u64, Point>> = BTreeMap::new();
    for sample in profile.samples() {
        let sample = sample?;
        let start_ns = sample.span.start_ns.max(whole.start_ns) - whole.start_ns;
        let end_ns = sample.span.end_ns().min(whole.end_ns()).saturating_sub(whole.start_ns);
        for &(metric, value) in
            sample.values.iter().filter(|it| end_ns > start_ns && it.1.is_finite())
        {
            if tracks.len() == MOST_TRACKS && !tracks.contains_key(&(sample.device, metric)) {
                continue;
            }
            let per_second = 1e9 / sample.span.duration_ns as f64;
            let level = if summary.metrics[metric].additive { value * per_second } else { value };
            let sampled_ns = (end_ns - start_ns) as f64;
            let point = Point { start_ns, end_ns, sampled_ns, area: level * sampled_ns };
            add(tracks.entry((sample.device, metric)).or_default(), start_ns / bucket_ns, point);
        }
    }

    let budget = MOST_POINTS / thinning / tracks.len().max(1);
    let track = |((device, metric), points): ((usize, usize), BTreeMap<u64, Point>)| {
        let is_dram = [DRAM_READ, DRAM_WRITE].contains(&summary.metrics[metric].name.as_str());
        let peak = summary.devices[device].peak_dram_bytes_per_s.filter(|_| is_dram);
        let metric = report.summary.metric(&summary.metrics[metric].name);
        json!({"note": whose(summary, None, Some(device)), "metric": metric, "peak": peak, "points": flat(thinned(points, budget))})
    };
    Ok(tracks.into_iter().map(track).collect())
}

fn add(points: &mut BTreeMap<u64, Point>, bucket: u64, new: Point) {
    let sum = points.entry(bucket).or_insert(Point { sampled_ns: 0.0, area: 0.0, ..new });
    sum.start_ns = sum.start_ns.min(new.start_ns);
    sum.end_ns = sum.end_ns.max(new.end_ns);
    sum.sampled_ns += new.sampled_ns;
    sum.area += new.area;
}

/// Doubles the buckets until the points are few enough.
fn thinned(mut points: BTreeMap<u64, Point>, budget: usize) -> BTreeMap<u64, Point> {
    while points.len() > budget {
        for (bucket, point) in std::mem::take(&mut points) {
            add(&mut points, bucket / 2, point);
        }
    }
    points
}

/// For each point: the time since the last one's start, its length, and its mean.
fn flat(points: BTreeMap<u64, Point>) -> Vec<Json> {
    let mut last_ns = 0;
    let triple = |point: Point| {
        let step = point.start_ns - std::mem::replace(&mut last_ns, point.start_ns);
        [
            json!(step),
            json!(point.end_ns - point.start_ns),
            rounded(point.area / point.sampled_ns, 3),
        ]
    };
    points.into_values().flat_map(triple).collect()
}
