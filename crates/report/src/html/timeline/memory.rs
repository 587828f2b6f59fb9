//! The timeline's tracks of the GPUs' memory in use.

use std::collections::BTreeMap;

use gputally_profile::{Error, Profile, Span};
use serde_json::{Value as Json, json};

use super::BUCKETS;
use super::owner::whose;
use super::packed::Packed;

const MOST_TRACKS: usize = 16;

/// The changes within one bucket of time.
#[derive(Clone, Copy)]
struct Changes {
    /// When the most was held, and that amount.
    highest: (u64, u64),
    last: (u64, u64),
}

/// A track for each device and process. However they are thinned, the peaks remain.
pub(super) fn tracks(profile: &Profile, whole: Span) -> Result<Vec<Json>, Error> {
    let bucket_ns = whole.duration_ns.div_ceil(BUCKETS / 2);
    let mut tracks: BTreeMap<_, BTreeMap<u64, Changes>> = BTreeMap::new();
    for change in profile.memory() {
        let change = change?;
        let ns = change.at_ns.clamp(whole.start_ns, whole.end_ns()) - whole.start_ns;
        let (owner, now) = ((change.device, change.process), (ns, change.bytes));
        if tracks.len() < MOST_TRACKS || tracks.contains_key(&owner) {
            let bucket = tracks.entry(owner).or_default().entry(ns / bucket_ns);
            let bucket = bucket.or_insert(Changes { highest: now, last: now });
            bucket.last = now;
            if change.bytes > bucket.highest.1 {
                bucket.highest = now;
            }
        }
    }
    let track = |((device, process), buckets): ((usize, usize), BTreeMap<u64, Changes>)| {
        let mut points = Vec::from_iter(buckets.values().flat_map(|it| [it.highest, it.last]));
        points.dedup();
        let mut packed = Packed::default();
        packed.push(points.into_iter().flat_map(|(ns, bytes)| [ns as i64, bytes as i64]));
        json!({"note": whose(profile.summary(), Some(process), Some(device)), "points": packed})
    };
    Ok(tracks.into_iter().map(track).collect())
}
