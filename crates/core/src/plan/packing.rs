//! Packs parts into the fewest passes. Parts overlap, and what two share is counted once in a pass.
//!
//! This is bin packing, so it is solved by greedy tries: each takes first the parts that the try
//! before found hardest to place. The search stops at a lower bound, which it nearly always meets.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::Stage;

/// How many times a part may be tried against a pass, after the first try. It bounds the time.
const SEARCH_BUDGET: usize = 150_000;
const MAX_TRIES: usize = 100;

pub(super) struct Problem {
    pub atoms: Vec<Atom>,
    /// For each resource, how many atoms it holds in a pass.
    pub capacities: Vec<u16>,
    pub max_shader_events: usize,
    pub max_weight: usize,
}

/// One event on one resource.
pub(super) struct Atom {
    pub resource: usize,
    pub weight: usize,
    pub shader_event: Option<usize>,
    pub mode: Mode,
}

/// Atoms that stay in one pass, sorted by resource.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Part {
    pub atoms: Vec<usize>,
    pub mode: Mode,
}

/// What events demand of their whole pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Mode {
    pub timing: Option<u16>,
    pub stage: Option<Stage>,
    pub isolated: bool,
}

/// Why a part does not go in a pass, from the least to the most telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Conflict {
    Timing,
    TimingKind,
    Isolated,
    StageMask,
    Weight,
    ShaderEvents,
    Capacity { needed: usize, resource: usize },
}

pub(super) struct Solution {
    pub pass_of_part: Vec<usize>,
    /// Each pass's mode, and what keeps it apart from the earlier ones.
    pub passes: Vec<(Mode, Option<Conflict>)>,
}

impl Mode {
    fn one_stage(self) -> Option<Stage> {
        self.stage.filter(|stage| *stage != Stage::All)
    }

    pub fn join(self, other: Self) -> Result<Self, Conflict> {
        let (stage, isolated) = (self.stage.or(other.stage), self.isolated || other.isolated);
        let joined = Self { timing: self.timing, stage, isolated };
        match (self.timing, other.timing) {
            (Some(a), Some(b)) if a != b => Err(Conflict::TimingKind),
            (Some(_), None) | (None, Some(_)) => Err(Conflict::Timing),
            _ if other.stage.is_some_and(|own| Some(own) != stage) => Err(Conflict::StageMask),
            _ if isolated && joined.one_stage().is_some() => Err(Conflict::Isolated),
            _ => Ok(joined),
        }
    }

    /// Modes of different families never share a pass. `None` goes with any but the timers'.
    fn family(self) -> Option<(Option<u16>, Option<Stage>)> {
        (self != Self::default()).then_some((self.timing, self.one_stage()))
    }
}

struct Pass {
    mode: Mode,
    /// Sorted.
    atoms: Vec<usize>,
    loads: Vec<u16>,
    shader_events: Vec<usize>,
    weight: usize,
    parts: Vec<usize>,
}

impl Problem {
    pub fn fits_alone(&self, part: &Part) -> bool {
        self.cost(&self.empty_pass(part.mode), part).is_ok()
    }

    pub fn solve(&self, parts: &[Part]) -> Solution {
        let mut distinct = FxHashMap::default();
        let twins: Vec<usize> =
            (0..).zip(parts).map(|(index, part)| *distinct.entry(part).or_insert(index)).collect();
        let order = (0..parts.len()).filter(|index| twins[*index] == *index).collect();
        let mut passes = self.search(parts, order);
        passes.sort_by_key(|pass| (pass.mode.timing, pass.mode.one_stage()));
        let mut pass_of_part = vec![0; parts.len()];
        for (index, pass) in passes.iter().enumerate() {
            pass.parts.iter().for_each(|part| pass_of_part[*part] = index);
        }
        let needed = self.atoms_of_each_resource();
        let explained = |index: usize| {
            let conflict = self.forcing_conflict(&passes[..index], &passes[index], parts, &needed);
            (passes[index].mode, conflict)
        };
        Solution {
            pass_of_part: twins.iter().map(|twin| pass_of_part[*twin]).collect(),
            passes: (0..passes.len()).map(explained).collect(),
        }
    }

    fn search(&self, parts: &[Part], mut order: Vec<usize>) -> Vec<Pass> {
        let needed = self.atoms_of_each_resource();
        let bound = self.lower_bound(&needed);
        order.sort_by_cached_key(|part| Reverse(self.difficulty(&parts[*part], &needed)));
        let mut best = self.pack(parts, &order);
        let tries = (SEARCH_BUDGET / (order.len() * best.len()).max(1)).min(MAX_TRIES);
        let mut hardest = last_opened(&best);
        for _ in 0..tries {
            if best.len() <= bound {
                break;
            }
            order.sort_by_key(|part| !hardest.contains(part));
            let passes = self.pack(parts, &order);
            hardest = last_opened(&passes);
            if passes.len() < best.len() {
                best = passes;
            }
        }
        best
    }

    fn atoms_of_each_resource(&self) -> Vec<usize> {
        let mut needed = vec![0; self.capacities.len()];
        self.atoms.iter().for_each(|atom| needed[atom.resource] += 1);
        needed
    }

    fn passes_for(&self, resource: usize, needed: &[usize]) -> usize {
        needed[resource].div_ceil(self.capacities[resource].into())
    }

    /// No solution has fewer passes than each family needs for its busiest resource, added up.
    fn lower_bound(&self, needed: &[usize]) -> usize {
        let mut families: FxHashMap<_, (FxHashMap<usize, usize>, Vec<usize>)> =
            FxHashMap::default();
        for atom in &self.atoms {
            let (resources, shader_events) = families.entry(atom.mode.family()).or_default();
            *resources.entry(atom.resource).or_default() += 1;
            shader_events.extend(atom.shader_event);
        }
        let (mut timing, mut bound, mut free) = (0, 0, 0);
        for (family, (resources, mut shader_events)) in families {
            shader_events.sort_unstable();
            shader_events.dedup();
            let passes = (resources.iter())
                .map(|(resource, atoms)| atoms.div_ceil(self.capacities[*resource].into()))
                .fold(shader_events.len().div_ceil(self.max_shader_events), usize::max);
            match family {
                Some((Some(_), _)) => timing += passes,
                Some(_) => bound += passes,
                None => free = passes,
            }
        }
        debug_assert!(
            (0..needed.len()).all(|r| self.passes_for(r, needed) <= timing + bound.max(free))
        );
        timing + bound.max(free)
    }

    /// Parts that fix their pass's mode go first, then those on the busiest resources, larger first.
    fn difficulty(&self, part: &Part, needed: &[usize]) -> (bool, usize, usize) {
        let atoms = part.atoms.iter().map(|atom| &self.atoms[*atom]);
        let pressure = atoms.clone().map(|atom| self.passes_for(atom.resource, needed)).sum();
        (part.mode.family().is_some(), pressure, atoms.map(|atom| atom.weight).sum())
    }

    /// Puts each part in turn in the pass to which it adds least.
    fn pack(&self, parts: &[Part], order: &[usize]) -> Vec<Pass> {
        let mut passes: Vec<Pass> = Vec::new();
        let mut placed = vec![false; self.atoms.len()];
        // Passes before this one have no room on the resource.
        let mut first_with_room = vec![0; self.capacities.len()];
        for &index in order {
            let part = &parts[index];
            let resource = self.atoms[part.atoms[0]].resource;
            let is_full = |pass: &Pass| pass.loads[resource] >= self.capacities[resource];
            first_with_room[resource] +=
                passes[first_with_room[resource]..].iter().take_while(|pass| is_full(pass)).count();
            let shares = part.atoms.iter().any(|atom| placed[*atom]);
            let start = if shares { 0 } else { first_with_room[resource] };
            let mut fitting = (start..passes.len())
                .filter_map(|pass| Some((self.cost(&passes[pass], part).ok()?, pass)));
            let chosen = if shares { fitting.min() } else { fitting.next() };
            let chosen = chosen.map(|(_, pass)| pass).unwrap_or_else(|| {
                passes.push(self.empty_pass(part.mode));
                passes.len() - 1
            });
            self.add(&mut passes[chosen], index, part);
            part.atoms.iter().for_each(|atom| placed[*atom] = true);
        }
        passes
    }

    fn empty_pass(&self, mode: Mode) -> Pass {
        let loads = vec![0; self.capacities.len()];
        Pass { mode, atoms: vec![], loads, shader_events: vec![], weight: 0, parts: vec![] }
    }

    /// How many atoms `part` would add to `pass`.
    fn cost(&self, pass: &Pass, part: &Part) -> Result<usize, Conflict> {
        pass.mode.join(part.mode)?;
        let (mut added, mut weight) = (0, pass.weight);
        let (mut resource, mut load) = (usize::MAX, 0);
        let mut shader_events = Vec::new();
        for atom in part.atoms.iter().filter(|atom| pass.atoms.binary_search(atom).is_err()) {
            let atom = &self.atoms[*atom];
            load = if atom.resource == resource { load } else { pass.loads[atom.resource] } + 1;
            resource = atom.resource;
            if load > self.capacities[resource] {
                return Err(Conflict::Capacity { needed: 0, resource });
            }
            let is_new = |event: &usize| {
                !pass.shader_events.contains(event) && !shader_events.contains(event)
            };
            shader_events.extend(atom.shader_event.filter(is_new));
            if pass.shader_events.len() + shader_events.len() > self.max_shader_events {
                return Err(Conflict::ShaderEvents);
            }
            (added, weight) = (added + 1, weight + atom.weight);
        }
        if added > 0 && weight > self.max_weight { Err(Conflict::Weight) } else { Ok(added) }
    }

    fn add(&self, pass: &mut Pass, index: usize, part: &Part) {
        pass.mode = pass.mode.join(part.mode).unwrap_or(pass.mode);
        pass.parts.push(index);
        for id in &part.atoms {
            if let Err(at) = pass.atoms.binary_search(id) {
                let atom = &self.atoms[*id];
                pass.atoms.insert(at, *id);
                pass.loads[atom.resource] += 1;
                pass.weight += atom.weight;
                let new_event =
                    atom.shader_event.filter(|event| !pass.shader_events.contains(event));
                pass.shader_events.extend(new_event);
            }
        }
    }

    /// What keeps `pass` apart from `earlier`: its mode if that alone does, or else what stops the
    /// first of its parts that fits none of them.
    fn forcing_conflict(
        &self,
        earlier: &[Pass],
        pass: &Pass,
        parts: &[Part],
        needed: &[usize],
    ) -> Option<Conflict> {
        let telling = |conflict| match conflict {
            Conflict::Capacity { resource, .. } => {
                Conflict::Capacity { needed: needed[resource], resource }
            }
            other => other,
        };
        let stops = |part: &Part| {
            let mut conflicts =
                earlier.iter().map(|other| self.cost(other, part).err().map(telling));
            conflicts.try_fold(None, |most, conflict| Some(most.max(Some(conflict?))))?
        };
        pass.parts.iter().find_map(|part| stops(&parts[*part])).or_else(|| {
            let mut atoms = pass.atoms.clone();
            atoms.sort_unstable_by_key(|atom| self.atoms[*atom].resource);
            let whole = Part { atoms, mode: pass.mode };
            earlier.iter().filter_map(|other| self.cost(other, &whole).err().map(telling)).max()
        })
    }
}

/// The part that opened the last pass, which found no room in any other.
fn last_opened(passes: &[Pass]) -> Vec<usize> {
    passes.last().map(|pass| pass.parts.clone()).unwrap_or_default()
}
