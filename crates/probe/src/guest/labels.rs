//! Learns which of a program's labels hold a counter, so that those share a scope.

use gputally_spool::{Record, label_patterns, without_counters};
use rustc_hash::{FxHashMap, FxHashSet};

/// Up to so many labels of a pattern stay apart, as a scene's cascades or a model's layers should.
const MOST_ALIKE: u32 = 32;
/// The same for a pattern that leaves out several numbers.
const MOST_LOOSELY_ALIKE: u32 = 256;
/// Past so many different labels, no more patterns are learnt.
const MOST_SEEN: usize = 50_000;

#[derive(Default)]
pub struct Counters {
    seen: FxHashSet<Box<str>>,
    members: FxHashMap<String, u32>,
    found: FxHashSet<String>,
}

impl Counters {
    /// The label, with `#` for any counter.
    pub fn remove_from(&mut self, label: &str, send: impl Fn(Record)) -> String {
        label.split('/').for_each(|part| self.learn(part, &send));
        without_counters(label, |pattern| self.found.contains(pattern))
    }

    fn learn(&mut self, part: &str, send: impl Fn(Record)) {
        if self.seen.len() >= MOST_SEEN || self.seen.contains(part) {
            return;
        }
        let patterns = label_patterns(part);
        if patterns.iter().any(|pattern| self.found.contains(&pattern.text)) {
            return;
        }
        self.seen.insert(part.into());
        for pattern in patterns {
            let members = self.members.entry(pattern.text.clone()).or_default();
            *members += 1;
            if *members > if pattern.is_loose { MOST_LOOSELY_ALIKE } else { MOST_ALIKE } {
                self.found.insert(pattern.text.clone());
                return send(Record::LabelPattern(pattern.text));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_goes_and_a_few_numbered_labels_stay() {
        let mut counters = Counters::default();
        let mut last = Vec::new();
        for frame in 0..300 {
            let labels = [
                format!("1080p frame {frame}"),
                format!("cascade {}", frame % 4),
                format!("tick {frame} at {}", 16 * frame),
            ];
            last = labels.map(|label| counters.remove_from(&label, drop)).to_vec();
        }
        assert_eq!(last, ["1080p frame #", "cascade 3", "tick # at #"]);
    }
}
