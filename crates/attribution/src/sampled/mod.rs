//! Lays one device's samples over the trace of its launches.

mod aim;
mod split;
mod stream;
mod tally;
mod tracks;

use rustc_hash::{FxHashMap, FxHashSet};

pub use stream::Nature;
pub use tracks::Tracks;

use crate::kinds::{Kinds, MAX_ROWS, Tolerance};
use crate::{Outcome, RowKey};
use stream::Stream;
use tally::Tally;

/// Launches are kept this long after they are settled, as neighbours of those that come late.
const KEEP_NS: u64 = 1_000_000_000;
/// Past this backlog, launches are counted and not read.
const MAX_WAITING: usize = 1_000_000;
/// A longer pause may hold work that was not traced on purpose.
const MAX_AUDITED_GAP_NS: u64 = 50_000_000;

/// One execution on the device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Launch {
    /// What ran.
    pub row: RowKey,
    /// Where the program launched it.
    pub stack: StackKey,
    /// When it began.
    pub start_ns: u64,
    /// When it ended.
    pub end_ns: u64,
    /// How much of a sample it may take.
    pub claim: Claim,
    /// Whether other work is known to have run beside it.
    pub overlapped: bool,
    /// What tracing added to it.
    pub tracer: TracerCost,
}

/// Names a launch's stack, the same in every process. The default stands for an unknown one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackKey(pub u64);

/// The warp instructions that tracing adds to a launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TracerCost {
    /// This many.
    Known(f64),
    /// A few for each warp. How many has not been measured on this architecture.
    Unknown {
        /// The launch's warps.
        warps: f64,
    },
}

impl TracerCost {
    /// On sm_90 it is 8, and the same check cannot take much fewer or twice as many elsewhere.
    const FOR_A_WARP: f64 = 8.0;

    fn instructions(self) -> f64 {
        match self {
            Self::Known(instructions) => instructions,
            Self::Unknown { warps } => Self::FOR_A_WARP * warps,
        }
    }
}

/// How much of a sample a launch may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// All that no other launch takes: the trace holds all of the device's work.
    Whole,
    /// Only its share of the sample's time: it contains other launches, or work goes untraced.
    InProportion,
}

impl Launch {
    fn duration_ns(&self) -> f64 {
        self.end_ns.saturating_sub(self.start_ns) as f64
    }
}

struct Waiting {
    launch: Launch,
    kind: usize,
    settled: bool,
}

/// One device's samples and launches, and what they have shown.
pub struct Attribution {
    stream: Stream,
    rows: FxHashMap<RowKey, Kinds<Tally>>,
    previous: RowKey,
    waiting: Vec<Waiting>,
    changed: FxHashSet<RowKey>,
    /// Warp instructions within launches, and in the pauses between them.
    instructions: (f64, f64),
}

impl Attribution {
    /// For samples of metrics with these natures.
    pub fn new(natures: Vec<Nature>) -> Self {
        Self {
            stream: Stream::new(natures),
            rows: FxHashMap::default(),
            previous: RowKey::default(),
            waiting: Vec::new(),
            changed: FxHashSet::default(),
            instructions: (0.0, 0.0),
        }
    }

    /// Adds samples that follow the earlier ones: their spans, and for each a value of each metric.
    pub fn add_samples(&mut self, spans: &[(u64, u64)], values: &[f64]) {
        self.stream.extend(spans, values);
    }

    /// Adds a launch. They should come roughly in order.
    pub fn add_launch(&mut self, launch: Launch) {
        let after = std::mem::replace(&mut self.previous, launch.row);
        if self.rows.len() >= MAX_ROWS && !self.rows.contains_key(&launch.row) {
            return;
        }
        let kinds = self.rows.entry(launch.row).or_default();
        let kind = kinds.classify(after, launch.duration_ns(), Tolerance::TIGHT);
        kinds.0[kind].count(launch.duration_ns());
        kinds.0[kind].known.rhythm.note(launch.start_ns);
        if self.waiting.len() < MAX_WAITING {
            self.waiting.push(Waiting { launch, kind, settled: false });
        }
    }

    /// Adds a launch that was counted and not timed, in its order among the others.
    pub fn add_untimed(&mut self, row: RowKey, _stack: StackKey, estimated_start_ns: u64) {
        let after = std::mem::replace(&mut self.previous, row);
        let Some(kinds) = self.rows.get_mut(&row) else { return };
        let after = kinds.site(after);
        if let Some(kind) = kinds.0.iter_mut().find(|kind| kind.after == after) {
            kind.calls += 1;
            kind.known.rhythm.note(estimated_start_ns);
        }
    }

    /// Reads the launches that ended before a time, up to which all samples and launches are in.
    pub fn settle(&mut self, until_ns: u64) {
        let due = |waiting: &Waiting| !waiting.settled && waiting.launch.end_ns <= until_ns;
        let Some(from_ns) = self.waiting.iter().filter(|w| due(w)).map(|w| w.launch.start_ns).min()
        else {
            return;
        };
        self.waiting.sort_by_key(|waiting| waiting.launch.start_ns);
        // Neighbours matter as far as a sample reaches, or a pause that is audited.
        let near = |waiting: &&mut Waiting| {
            let Launch { start_ns, end_ns, .. } = waiting.launch;
            end_ns + MAX_AUDITED_GAP_NS >= from_ns && start_ns <= until_ns.saturating_add(2_000_000)
        };
        let mut near: Vec<_> = self.waiting.iter_mut().filter(near).collect();
        let mut launches: Vec<_> = near.iter().map(|waiting| waiting.launch).collect();
        let likeness: Vec<_> = near.iter().map(|w| w.launch.row.0 ^ w.kind as u64).collect();
        let pauses = mark_overlaps(&mut launches);
        let readings = split::split(&self.stream, &launches, &likeness);

        for (index, waiting) in near.iter_mut().enumerate().filter(|(_, waiting)| due(waiting)) {
            let launch = &launches[index];
            waiting.settled = true;
            let Some(kinds) = self.rows.get_mut(&launch.row) else { continue };
            if kinds.0[waiting.kind].known.add(
                &readings[index],
                launch.duration_ns(),
                launch.overlapped,
            ) {
                self.changed.insert(launch.row);
            }
            self.instructions.0 += self.stream.instructions_within(launch.start_ns, launch.end_ns);
            if let Some((start, end)) = pauses[index] {
                self.instructions.1 += self.stream.instructions_within(start, end);
            }
        }
        let keep_from = until_ns.saturating_sub(KEEP_NS);
        self.waiting.retain(|waiting| !waiting.settled || waiting.launch.end_ns >= keep_from);
    }

    /// When a launch that lacks fine samples should next run, among the rows that `matter`.
    pub fn next_wanted(&self, now_ns: u64, matter: impl Fn(RowKey) -> bool) -> Option<u64> {
        let rows = self.rows.iter().filter(|(row, _)| matter(**row));
        rows.flat_map(|(_, kinds)| {
            let row_ns = kinds.total_ns();
            kinds.0.iter().filter_map(move |kind| aim::wanted_at(kind, row_ns, now_ns))
        })
        .min()
    }

    /// Notes a burst, so that launches that it should have caught and did not are given up in time.
    pub fn note_burst(&mut self, start_ns: u64, end_ns: u64) {
        for kinds in self.rows.values_mut() {
            let row_ns = kinds.total_ns();
            for kind in &mut kinds.0 {
                let aimed_at =
                    aim::wanted_at(kind, row_ns, start_ns).is_some_and(|at| at <= end_ns);
                kind.known.tries += u32::from(aimed_at);
            }
        }
    }

    /// The rows that have new readings since this was last asked, or else every row.
    pub fn outcomes(&mut self, every_row: bool) -> Vec<Outcome> {
        let changed = std::mem::take(&mut self.changed);
        let (own, foreign) = self.instructions;
        let crowded = foreign > 0.05 * own + 1e6;
        let rows = self.rows.iter().filter(|(row, _)| every_row || changed.contains(row));
        rows.map(|(row, kinds)| tally::outcome(*row, kinds, &self.stream.natures, crowded))
            .collect()
    }
}

/// Marks launches that ran side by side, and gives the pause before each, without its edges.
/// The launches are in order of their start.
fn mark_overlaps(launches: &mut [Launch]) -> Vec<Option<(u64, u64)>> {
    const EDGE_NS: u64 = 20_000;
    let mut pauses = vec![None; launches.len()];
    let mut beside_ns = vec![0; launches.len()];
    let mut last_to_end: Option<usize> = None;
    for (index, launch) in launches.iter().enumerate().filter(|(_, it)| it.claim == Claim::Whole) {
        let (other, busy_until) = last_to_end.map_or((index, 0), |it| (it, launches[it].end_ns));
        let overlap_ns = busy_until.min(launch.end_ns).saturating_sub(launch.start_ns);
        beside_ns[index] += overlap_ns;
        beside_ns[other] += overlap_ns;
        if (2 * EDGE_NS..MAX_AUDITED_GAP_NS).contains(&launch.start_ns.saturating_sub(busy_until)) {
            pauses[index] = Some((busy_until + EDGE_NS, launch.start_ns - EDGE_NS));
        }
        last_to_end = Some(if launch.end_ns > busy_until { index } else { other });
    }
    for (launch, beside_ns) in launches.iter_mut().zip(beside_ns) {
        launch.overlapped |= beside_ns as f64 > 0.2 * launch.duration_ns() + 1000.0;
    }
    pauses
}
