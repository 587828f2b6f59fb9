//! Which passes one row's kinds have, and which they need.

use gputally_spool::Reason;
use serde::{Deserialize, Serialize};

use super::Traced;
use super::join::Joined;
use crate::RowKey;
use crate::kinds::{Kind, Kinds, Tolerance};

/// A site is given up after so many measured launches in a row that were not the kind it lacked.
const MAX_MISSES: u32 = 40;

#[derive(Serialize, Deserialize)]
pub(super) struct ExactRow<C> {
    pub kinds: Kinds<State<C>>,
    pub excluded: Option<Reason>,
    pub graph_calls: u64,
    /// The row's metrics from its complete kinds' summed counts.
    pub pooled: Vec<f64>,
    /// Its raw counts have been dropped.
    pub frozen: bool,
    visits: Vec<Visits>,
}

impl<C> Default for ExactRow<C> {
    fn default() -> Self {
        let (kinds, pooled, visits) = Default::default();
        Self { kinds, excluded: None, graph_calls: 0, pooled, frozen: false, visits }
    }
}

/// What is known of one kind.
#[derive(Serialize, Deserialize)]
pub(super) struct State<C> {
    /// Its launches outside graphs.
    eager_calls: u64,
    /// For each pass, the launches measured; empty until the first.
    claimed: Vec<u8>,
    pub joined: Joined<C>,
}

impl<C> Default for State<C> {
    fn default() -> Self {
        Self { eager_calls: 0, claimed: Vec::new(), joined: Joined::default() }
    }
}

/// The program's recent launches at one site.
#[derive(Default, Serialize, Deserialize)]
struct Visits {
    after: RowKey,
    /// When the latest were, oldest first.
    times_ns: Vec<u64>,
    misses: u32,
}

/// What decides whether a pass is needed, besides the row.
#[derive(Clone, Copy)]
pub(super) struct Needs {
    pub rerun: bool,
    /// Whether measuring slows a launch so much that its time cannot tell its kind.
    pub slowed: bool,
    /// The pass that counts the check, once that is known.
    pub check_pass: Option<usize>,
    /// Whether there is memory for a kind that has no counts yet.
    pub has_room: bool,
}

impl<C> ExactRow<C> {
    pub fn forget_visits(&mut self) {
        self.visits.clear();
    }

    pub fn visit(&mut self, after: RowKey, now_ns: u64) {
        let times = &mut self.visits_mut(after).times_ns;
        times.drain(..times.len().saturating_sub(super::PATIENCE_VISITS as usize));
        times.push(now_ns);
    }

    /// Notes a measured launch, and says whether the site's recent ones were of use.
    pub fn note_measuring(&mut self, after: RowKey) -> bool {
        let misses = &mut self.visits_mut(after).misses;
        *misses += 1;
        *misses <= 2
    }

    pub fn visits_since(&self, after: RowKey, since_ns: u64) -> u32 {
        let times = self.visits(after).into_iter().flat_map(|visits| &visits.times_ns);
        times.filter(|time| **time > since_ns).count() as u32
    }

    /// Files a launch under its kind. A later run's launches are not counted again.
    pub fn observe(&mut self, traced: Traced, measured: bool, rerun: bool) -> usize {
        let tolerance = if measured || rerun { Tolerance::LOOSE } else { Tolerance::TIGHT };
        let duration_ns = traced.duration_ns as f64;
        // Or kinds that differ by less than measuring adds would each get some of the passes.
        let begun = self.begun_like(traced.site.after, duration_ns).filter(|_| measured);
        let index =
            begun.unwrap_or_else(|| self.kinds.classify(traced.site.after, duration_ns, tolerance));
        if !rerun {
            let kind = &mut self.kinds.0[index];
            kind.count(duration_ns);
            kind.known.eager_calls += u64::from(!traced.in_graph);
            self.graph_calls += u64::from(traced.in_graph);
        }
        index
    }

    /// Gives a launch that measuring has slowed the time that is usual at its site.
    pub fn as_usual(&self, traced: Traced) -> Traced {
        let usual = self.commonest(traced.site.after).map(|kind| kind.time_ns as u64);
        Traced { duration_ns: usual.unwrap_or(traced.duration_ns), ..traced }
    }

    /// Whether some site's launches differ in time by more than a cold start explains.
    pub fn varies_at_a_site(&self) -> bool {
        self.kinds.0.iter().any(|kind| {
            self.commonest(kind.after).is_some_and(|usual| {
                let is_common = kind.calls >= 3 || 10 * kind.calls > usual.calls;
                is_common && !Tolerance::LOOSE.allows(kind.time_ns, usual.time_ns)
            })
        })
    }

    /// Notes that a kind was measured in a pass, and says whether that was its first time.
    pub fn claim(&mut self, kind: usize, pass: usize, passes: usize) -> bool {
        let Kind { after, known, calls, .. } = &mut self.kinds.0[kind];
        let first = known.claimed.is_empty();
        known.claimed.resize(passes, 0);
        known.claimed[pass] = known.claimed[pass].saturating_add(1);
        if known.claimed[pass] == 1 && *calls > 0 {
            let after = *after;
            self.visits_mut(after).misses = 0;
        }
        first
    }

    /// Whether a launch at this site is worth measuring in this pass.
    pub fn needs(&self, after: RowKey, pass: usize, needs: Needs) -> bool {
        let given_up = self.visits(after).is_some_and(|visits| visits.misses >= MAX_MISSES);
        if self.excluded.is_some() || self.frozen || given_up {
            return false;
        }
        let after = self.kinds.site(after);
        let here = || self.kinds.0.iter().filter(|kind| kind.after == after && kind.calls > 0);
        let site_ns: f64 = here().map(Kind::total_ns).sum();
        if here().next().is_none() {
            // A new site may be a one-off, so it is measured only while the row has nothing.
            let claimed = |kind: &Kind<State<C>>| !kind.known.claimed.is_empty();
            return pass == 0
                && needs.has_room
                && !needs.rerun
                && !needs.slowed
                && !self.kinds.0.iter().any(claimed);
        }
        // The check is taken twice running, to see whether launches that look alike are alike.
        let quota =
            if needs.check_pass.is_none_or(|check| check == pass) && !needs.rerun { 2 } else { 1 };
        let lacks = |kind: &&Kind<State<C>>| match kind.known.claimed.get(pass) {
            Some(claimed) => *claimed < quota,
            None => needs.has_room && self.begun_like(after, kind.time_ns).is_none(),
        };
        if needs.slowed {
            return self.commonest(after).filter(lacks).is_some();
        }
        let repeats = |kind: &Kind<_>| kind.calls >= 2 || needs.rerun || here().count() == 1;
        here().filter(lacks).any(|kind| repeats(kind) && kind.total_ns() >= 0.02 * site_ns)
    }

    /// Whether a site that lacks this pass has been launched again and again, lately too.
    pub fn is_expected(&self, pass: usize, since_ns: u64, needs: Needs) -> bool {
        self.visits.iter().any(|visits| {
            let lately = visits.times_ns.last().is_some_and(|last| *last >= since_ns);
            lately && visits.misses < 2 && self.needs(visits.after, pass, needs)
        })
    }

    /// Whether launches that could be measured, and that matter, still lack a pass.
    pub fn lacks_passes(&self, passes: usize) -> bool {
        let eager = self.kinds.0.iter().any(|kind| kind.known.eager_calls > 0);
        eager && self.excluded.is_none() && !self.frozen && !self.is_covered(passes)
    }

    pub fn left_to_sampler(&self, passes: usize) -> Option<Reason> {
        match &self.excluded {
            Some(Reason::HasPeers) => Some(Reason::HasPeers),
            None if self.graph_calls >= 2 && !self.is_covered(passes) => Some(Reason::InAGraph),
            _ => None,
        }
    }

    /// Whether the kinds that have every pass stand well for the whole row.
    pub fn is_covered(&self, passes: usize) -> bool {
        let blend = self.kinds.blend(|kind| kind.known.joined.is_complete(passes));
        blend.is_some_and(|blend| !blend.is_stretched())
    }

    /// The kind at a site that has been measured and takes about this long, if there is one.
    fn begun_like(&self, after: RowKey, duration_ns: f64) -> Option<usize> {
        let after = self.kinds.site(after);
        let distance = |kind: &Kind<State<C>>| (kind.time_ns - duration_ns).abs();
        let like = self.kinds.0.iter().enumerate().filter(|(_, kind)| {
            let begun = kind.after == after && !kind.known.claimed.is_empty();
            begun && Tolerance::LOOSE.allows(kind.time_ns, duration_ns)
        });
        like.min_by(|a, b| distance(a.1).total_cmp(&distance(b.1))).map(|(index, _)| index)
    }

    fn commonest(&self, after: RowKey) -> Option<&Kind<State<C>>> {
        let after = self.kinds.site(after);
        self.kinds.0.iter().filter(|kind| kind.after == after).max_by_key(|kind| kind.calls)
    }

    fn visits(&self, after: RowKey) -> Option<&Visits> {
        let after = self.kinds.site(after);
        self.visits.iter().find(|visits| visits.after == after)
    }

    fn visits_mut(&mut self, after: RowKey) -> &mut Visits {
        let after = self.kinds.site(after);
        let index =
            self.visits.iter().position(|visits| visits.after == after).unwrap_or_else(|| {
                self.visits.push(Visits { after, ..Visits::default() });
                self.visits.len() - 1
            });
        &mut self.visits[index]
    }
}
