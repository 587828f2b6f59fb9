//! Plans hardware events: states them as a packing problem, and reads passes from its solution.

use rustc_hash::FxHashMap;

use super::packing::{Atom, Conflict, Mode, Part, Problem};
use super::{Homes, Limit, PassPlan, PlanOptions};
use crate::catalog::EventRun;
use crate::{Event, Hardware, HardwareEvent, Stage};

/// The passes of the hardware events among `demands`.
pub(super) fn schedule(
    hardware: &Hardware,
    demands: &[Vec<EventRun>],
    options: &PlanOptions,
    homes: &mut Homes,
) -> Vec<PassPlan> {
    let mut builder = Builder::new(hardware, demands, options);
    let mut parts = Vec::new();
    let mut owners = Vec::new();
    for (counter, demand) in demands.iter().enumerate() {
        let runs = demand.iter().filter_map(Instances::of).collect();
        for (runs, part) in builder.split(runs, 0) {
            parts.push(part);
            owners.push((counter, runs));
        }
    }
    let solution = builder.problem.solve(&parts);
    for ((counter, runs), pass) in owners.into_iter().zip(solution.pass_of_part) {
        homes[counter].extend(runs.into_iter().map(|run| (run.into_run(), pass)));
    }
    let pass = |(mode, conflict): (Mode, Option<Conflict>)| PassPlan {
        stage: mode.stage,
        timing: mode.timing.is_some(),
        limit: conflict.map(|conflict| builder.limit(conflict)),
        ..PassPlan::default()
    };
    solution.passes.into_iter().map(pass).collect()
}

/// A hardware event on successive instances.
#[derive(Clone, Copy)]
struct Instances {
    first: HardwareEvent,
    count: u16,
}

impl Instances {
    fn of(run: &EventRun) -> Option<Self> {
        let Event::Hardware(first) = run.first else { return None };
        Some(Self { first, count: run.count })
    }

    fn into_run(self) -> EventRun {
        EventRun { first: Event::Hardware(self.first), count: self.count }
    }
}

/// Instances that every formula treats alike make one resource, so the problem does not grow with
/// the size of the chip. A block's last resource is the block as a whole.
struct Builder<'h> {
    hardware: &'h Hardware,
    problem: Problem,
    /// For each block, the instances at which its resources begin, and then the end of the last.
    borders: Vec<Vec<u16>>,
    first_resource: Vec<usize>,
    /// By resource and event number.
    atoms: FxHashMap<(usize, u16), usize>,
    /// By block and event number.
    shader_events: FxHashMap<(u16, u16), usize>,
}

impl<'h> Builder<'h> {
    fn new(hardware: &'h Hardware, demands: &[Vec<EventRun>], options: &PlanOptions) -> Self {
        let mut borders = vec![Vec::new(); hardware.blocks.len()];
        for Instances { first, count } in demands.iter().flatten().filter_map(Instances::of) {
            borders[usize::from(first.block)].extend([first.instance, first.instance + count]);
        }
        let (mut capacities, mut first_resource) = (Vec::new(), Vec::new());
        for (borders, block) in borders.iter_mut().zip(&hardware.blocks) {
            borders.sort_unstable();
            borders.dedup();
            first_resource.push(capacities.len());
            capacities.extend(borders.iter().map(|_| block.counters));
        }
        let problem = Problem {
            atoms: Vec::new(),
            capacities,
            max_shader_events: hardware.max_shader_events.max(1),
            max_weight: options.max_events_per_pass.unwrap_or(usize::MAX),
        };
        let (atoms, shader_events) = Default::default();
        Self { hardware, problem, borders, first_resource, atoms, shader_events }
    }

    /// A counter's inputs in as few parts as fit a pass: whole, or apart from the timers, or by block,
    /// or one by one.
    fn split(&mut self, mut runs: Vec<Instances>, level: usize) -> Vec<(Vec<Instances>, Part)> {
        if runs.is_empty() {
            return Vec::new();
        }
        if let Some(part) =
            self.part(&runs).filter(|part| runs.len() == 1 || self.problem.fits_alone(part))
        {
            return vec![(runs, part)];
        }
        let hardware = self.hardware;
        let key = |run: &Instances| match level {
            0 => (u16::from(hardware.block(run.first).timing), 0, 0, 0),
            1 => (run.first.block, 0, 0, 0),
            _ => (run.first.block, run.first.number, run.first.instance, run.count),
        };
        runs.sort_by_key(key);
        let groups = runs.chunk_by(|a, b| key(a) == key(b));
        groups.flat_map(|group| self.split(group.to_vec(), level + 1)).collect()
    }

    /// These events as one part, unless they need different modes.
    fn part(&mut self, runs: &[Instances]) -> Option<Part> {
        let mut modes = runs.iter().map(|run| self.mode(run.first));
        let mode = modes.next().and_then(|first| modes.try_fold(first, |a, b| a.join(b).ok()))?;
        let mut atoms = Vec::new();
        runs.iter().for_each(|run| self.add_atoms(*run, &mut atoms));
        atoms.sort_unstable_by_key(|atom| (self.problem.atoms[*atom].resource, *atom));
        atoms.dedup();
        Some(Part { atoms, mode })
    }

    fn mode(&self, event: HardwareEvent) -> Mode {
        let block = self.hardware.block(event);
        Mode {
            timing: block.timing.then_some(event.number / 3),
            stage: block.stage,
            isolated: block.isolated,
        }
    }

    fn add_atoms(&mut self, Instances { first, count }: Instances, atoms: &mut Vec<usize>) {
        let block = usize::from(first.block);
        let borders = &self.borders[block];
        let segment_at = |instance| borders.partition_point(|border| *border < instance);
        let mode = self.mode(first);
        let shader_event = mode.stage.map(|_: Stage| {
            let next = self.shader_events.len();
            *self.shader_events.entry((first.block, first.number)).or_insert(next)
        });
        let whole = self.hardware.limits_whole_blocks.then_some(borders.len() - 1);
        for segment in (segment_at(first.instance)..segment_at(first.instance + count)).chain(whole)
        {
            let resource = self.first_resource[block] + segment;
            let weight =
                borders.get(segment + 1).map_or(0, |end| usize::from(end - borders[segment]));
            atoms.push(*self.atoms.entry((resource, first.number)).or_insert_with(|| {
                self.problem.atoms.push(Atom { resource, weight, shader_event, mode });
                self.problem.atoms.len() - 1
            }));
        }
    }

    fn limit(&self, conflict: Conflict) -> Limit {
        match conflict {
            Conflict::Timing => Limit::Timing,
            Conflict::TimingKind => Limit::TimingKind,
            Conflict::StageMask => Limit::StageMask,
            Conflict::Isolated => Limit::Isolated,
            Conflict::Weight => Limit::Cap(self.problem.max_weight),
            Conflict::ShaderEvents => Limit::ShaderEvents(self.problem.max_shader_events),
            Conflict::Capacity { needed, resource } => {
                let block = self.first_resource.partition_point(|first| *first <= resource) - 1;
                let block = self.hardware.blocks[block].name.clone();
                Limit::Block { block, counters: self.problem.capacities[resource].into(), needed }
            }
        }
    }
}
