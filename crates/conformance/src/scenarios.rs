//! The scenarios: each workload alone, and then each way of arranging samples.

use std::time::{Duration, Instant};

use gputally_core::{CommandList, Counter, ListKind, Pass, Plan, Result, SampleId, Session};

use crate::Workload::{self, *};
use crate::workload::expected;
use crate::{Check, Commands, Expected, Report, Rig};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(20);

/// The sizes all differ, so that no counter passes by being mistaken for another.
const ALONE: [(&str, Workload); 11] = [
    ("triangles", Triangles { count: 5, scissor: [32, 16] }),
    ("indexed triangles", Indexed { count: 7, scissor: [16, 8] }),
    ("discarded fragments", Discarded { count: 3, scissor: [8, 24] }),
    ("triangles outside", Outside { count: 9 }),
    ("tessellation", Patches { count: 6, scissor: [24, 16] }),
    ("geometry shader", Amplified { count: 4, scissor: [16, 16] }),
    ("stream output", Captured { count: 13, room: 20 }),
    ("stream overflow", Captured { count: 17, room: 10 }),
    ("four streams", Streams { count: 5, room: [30, 7, 30, 11] }),
    ("the other streams overflow", Streams { count: 3, room: [2, 6, 8, 12] }),
    ("dispatch", Dispatch { groups: [5, 3, 2] }),
];

/// What each sample held. Those that are not listed are not checked.
type Held = Vec<(SampleId, Vec<Workload>)>;
type Arrangement<R> = fn(&Stage<'_, R>) -> Result<Held>;

/// Runs every scenario, with every counter of the device that has a known answer.
pub fn run<R: Rig>(rig: &R) -> Report {
    let mut report = Report::default();
    let plan = match plan(rig) {
        Ok(plan) => plan,
        Err(error) => {
            report.add("plan", None, || Err(error));
            return report;
        }
    };
    for (name, workload) in ALONE {
        let sample = |stage: &Stage<'_, R>| stage.samples(vec![(SampleId(0), vec![workload])]);
        report.add(name, rig.lacks(&workload), || measure(rig, &plan, sample));
    }
    let arrangements: [(_, bool, Arrangement<R>); 7] = [
        ("an empty sample", false, empty),
        ("ids in any order", false, any_order),
        ("work between samples", false, between),
        ("many samples", false, many),
        ("a continued sample", true, continued),
        ("lists side by side", true, side_by_side),
        ("copies of a secondary list", true, copies),
    ];
    for (name, needs_lists, arrange) in arrangements {
        let implicit = needs_lists && !rig.has_command_lists();
        let lacking = implicit.then(|| "this API has one implicit command list".into());
        report.add(name, lacking, || measure(rig, &plan, arrange));
    }
    report
}

fn name(counter: &Counter) -> &str {
    counter.gpa_name().unwrap_or(counter.name())
}

fn is_time(counter: &Counter) -> bool {
    counter.name() == "time_ns"
}

fn plan(rig: &impl Rig) -> Result<Plan> {
    let catalog = rig.context().catalog()?;
    let known = |counter| ALONE.iter().any(|(_, work)| expected(name(counter), &[*work]).is_some());
    let counters = catalog.counters().iter().filter(|counter| is_time(counter) || known(counter));
    rig.context().plan(counters.map(|counter| counter.name()))
}

fn measure<R: Rig>(
    rig: &R,
    plan: &Plan,
    arrange: impl Fn(&Stage<'_, R>) -> Result<Held>,
) -> Result<Vec<Check>> {
    let start = Instant::now();
    let session: Session<R::Api> = rig.context().session(plan)?;
    let mut held = Held::new();
    for pass in session.passes() {
        held = arrange(&Stage { rig, pass })?;
    }
    let results = session.end()?.wait(TIMEOUT)?;
    let elapsed = start.elapsed().as_nanos() as u64;

    let mut checks = Vec::new();
    for (id, work) in held {
        // Work takes some time, and no more than went by on the host.
        let time = Expected { least: (!work.is_empty()).into(), most: elapsed };
        for (counter, measured) in plan.counters().iter().zip(results.sample(id)?.values()) {
            let expected =
                if is_time(counter) { Some(time) } else { expected(name(counter), &work) };
            let counter = if is_time(counter) { "GPUTIME" } else { name(counter) }.to_owned();
            checks.extend(expected.map(|expected| Check { counter, expected, measured }));
        }
    }
    Ok(checks)
}

/// One pass of a scenario.
struct Stage<'s, R: Rig> {
    rig: &'s R,
    pass: Pass<'s, R::Api>,
}

type List<'s, R> = (Commands<R>, CommandList<'s, <R as Rig>::Api>);

impl<'s, R: Rig> Stage<'s, R> {
    fn open(&self) -> Result<List<'s, R>> {
        let commands = self.rig.begin(ListKind::Primary)?;
        Ok((commands, self.pass.command_list(commands)?))
    }

    fn submit(&self, (commands, list): List<'s, R>) -> Result<()> {
        list.end()?;
        self.rig.end(commands)?;
        self.rig.submit(commands)
    }

    fn sample(
        &self,
        (commands, list): &mut List<'s, R>,
        id: SampleId,
        work: &[Workload],
    ) -> Result<()> {
        list.sample(id, || work.iter().for_each(|workload| self.rig.record(*commands, workload)))
    }

    fn samples(&self, held: Held) -> Result<Held> {
        let mut list = self.open()?;
        held.iter().try_for_each(|(id, work)| self.sample(&mut list, *id, work))?;
        self.submit(list).map(|()| held)
    }

    /// Work that grows with `size`: triangles, or a dispatch on a device without graphics.
    fn work(&self, size: u32) -> Workload {
        let triangles = Triangles { count: size, scissor: [8, 8] };
        if self.rig.lacks(&triangles).is_none() {
            triangles
        } else {
            Dispatch { groups: [size, 1, 1] }
        }
    }
}

fn empty<R: Rig>(stage: &Stage<'_, R>) -> Result<Held> {
    stage.samples(vec![(SampleId(0), vec![stage.work(2)]), (SampleId(1), vec![])])
}

fn any_order<R: Rig>(stage: &Stage<'_, R>) -> Result<Held> {
    let ids = [900, 0, u32::MAX, 7].map(SampleId);
    stage.samples(
        (1..).zip(ids).map(|(size, id)| (id, vec![stage.work(size), stage.work(1)])).collect(),
    )
}

fn between<R: Rig>(stage: &Stage<'_, R>) -> Result<Held> {
    let held = vec![(SampleId(1), vec![stage.work(2)]), (SampleId(2), vec![stage.work(3)])];
    let mut list = stage.open()?;
    for (id, work) in &held {
        stage.rig.record(list.0, &stage.work(11));
        stage.sample(&mut list, *id, work)?;
    }
    stage.rig.record(list.0, &stage.work(11));
    stage.submit(list).map(|()| held)
}

fn many<R: Rig>(stage: &Stage<'_, R>) -> Result<Held> {
    stage.samples((0..100).map(|id| (SampleId(id), vec![stage.work(1 + id % 7)])).collect())
}

fn continued<R: Rig>(stage: &Stage<'_, R>) -> Result<Held> {
    let (id, parts) = (SampleId(4), [2, 3, 5].map(|size| stage.work(size)));
    stage.samples(vec![(id, vec![parts[0]])])?;
    for part in &parts[1..] {
        let (commands, mut list) = stage.open()?;
        list.continue_sample(id, || stage.rig.record(commands, part))?;
        stage.submit((commands, list))?;
    }
    Ok(vec![(id, parts.to_vec())])
}

/// Two lists are recorded in turns, and submitted in the other order.
fn side_by_side<R: Rig>(stage: &Stage<'_, R>) -> Result<Held> {
    let held: Held = (0..10).map(|id| (SampleId(id), vec![stage.work(1 + id)])).collect();
    let mut lists = [stage.open()?, stage.open()?];
    for (id, work) in &held {
        stage.sample(&mut lists[id.0 as usize % 2], *id, work)?;
    }
    lists.into_iter().rev().try_for_each(|list| stage.submit(list)).map(|()| held)
}

/// A secondary list runs twice, around a sample of the primary list's own.
fn copies<R: Rig>(stage: &Stage<'_, R>) -> Result<Held> {
    let (rig, work) = (stage.rig, [2, 3, 4].map(|size| stage.work(size)));
    let inner = rig.begin(ListKind::Secondary)?;
    let mut secondary = stage.pass.secondary_list(inner)?;
    for (id, workload) in (0..).zip(&work) {
        secondary.sample(SampleId(id), || rig.record(inner, workload))?;
    }
    secondary.end()?;
    rig.end(inner)?;

    let mut held = Held::new();
    let mut list = stage.open()?;
    for first in [10, 20] {
        let ids = [first, first + 1, first + 2].map(SampleId);
        rig.execute(list.0, inner);
        list.1.copy_samples(&secondary, &ids)?;
        held.extend(ids.into_iter().zip(work.map(|workload| vec![workload])));
        stage.sample(&mut list, SampleId(first + 3), &[stage.work(first)])?;
        held.push((SampleId(first + 3), vec![stage.work(first)]));
    }
    stage.submit(list).map(|()| held)
}
