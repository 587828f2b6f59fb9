//! Names that stand for several counters: a vendor's sets, groups, `default` and `all`.

use std::sync::Arc;

use super::{Catalog, Counter, Event, NameKind, PORTABLE_HARDWARE, Source};

/// The name of the counters that a run collects unasked.
pub const DEFAULT_GROUP: &str = "default";

impl Catalog {
    /// Names a set of counters, of which the device may lack some.
    #[doc(hidden)]
    pub fn add_set(&mut self, name: &str, members: Vec<String>) {
        self.sets.push((name.into(), members));
    }

    /// The counters that a name stands for, in any letter case, if it is that of a set or a group,
    /// or `default` or `all`. A counter of the same name goes first.
    pub fn group(&self, name: &str) -> Option<Vec<Arc<Counter>>> {
        let name = name.trim();
        let is = |own: &str| own.eq_ignore_ascii_case(name);
        if self.listed(name).is_some() {
            return None;
        }
        let members: Vec<_> = if let Some((_, members)) = self.sets.iter().find(|set| is(&set.0)) {
            members.iter().filter_map(|member| self.lookup(member)).collect()
        } else if is(DEFAULT_GROUP) {
            self.own.counters.iter().filter(|counter| is_default(counter)).cloned().collect()
        } else if self.lookup(name).is_some() {
            return None;
        } else {
            let is_in = |counter: &&Arc<Counter>| is("all") || is(counter.group());
            self.counters().iter().filter(is_in).cloned().collect()
        };
        (!members.is_empty()).then_some(members)
    }

    /// What a name stands for here, if anything.
    #[doc(hidden)]
    pub fn kind_of(&self, name: &str) -> Option<NameKind> {
        if self.group(name).is_some() {
            return Some(NameKind::Group);
        }
        let counter = self.lookup(name)?;
        Some(match counter.inputs() {
            inputs if inputs.is_empty() && counter.source() == Source::Software => NameKind::Fact,
            inputs if inputs.iter().all(|it| matches!(it, Event::Query(_))) => NameKind::Query,
            _ => NameKind::Hardware,
        })
    }
}

fn is_default(counter: &Counter) -> bool {
    let is_cheap_query = counter.source() == Source::Software
        && (["Timing", "Pipeline"].contains(&counter.group())
            || counter.name() == "samples_passed");
    is_cheap_query || PORTABLE_HARDWARE.contains(&counter.name())
}
