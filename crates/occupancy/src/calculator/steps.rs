//! The smallest changes to a kernel that make more of its waves resident.

use std::fmt;

use serde::Serialize;

use super::{Occupancy, Resource, percent};

/// One input of a kernel, changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// What the change frees. For wave or warp slots, the input is the workgroup size.
    pub resource: Resource,
    /// The input as it is.
    pub from: u32,
    /// The input as it would have to be.
    pub to: u32,
}

/// Changes that together raise occupancy. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The changes, all of which are needed.
    pub changes: Vec<Change>,
    /// The answer after them.
    pub result: Occupancy,
}

impl Occupancy {
    /// Ways to the next step, each complete in itself: the least cut in resources that fits
    /// another workgroup, and the nearest workgroup size that fits more waves. Empty if there is
    /// no such step.
    pub fn steps(&self) -> Vec<Step> {
        if self.resident_waves() == self.wave_slots() {
            return Vec::new();
        }
        let now = self.baseline();
        now.by_cutting_resources().into_iter().chain(now.by_resizing_workgroup()).collect()
    }

    fn by_cutting_resources(&self) -> Option<Step> {
        let mut step = Step { changes: Vec::new(), result: *self };
        for resource in self.limited_by() {
            let (input, to) = step.result.least_cut(resource, self.groups + 1)?;
            step.changes.push(Change { resource: input, from: input.input(&self.kernel), to });
            step.result = step.result.with_input(input, to);
        }
        (step.result.groups > self.groups).then_some(step)
    }

    /// The input to cut, and its largest value at which `resource` allows that many workgroups.
    fn least_cut(&self, resource: Resource, groups: u32) -> Option<(Resource, u32)> {
        let (input, least) = match resource {
            Resource::Waves | Resource::Warps | Resource::Blocks => return None,
            Resource::Barriers if self.mode().is_some() => return None,
            Resource::Lds | Resource::Shared => (resource, 0),
            // Where the two share a file, the larger has more to give.
            Resource::Vgprs
                if self.kernel.agprs > self.kernel.registers
                    && self.limit(Resource::Agprs).is_none() =>
            {
                (Resource::Agprs, 0)
            }
            _ => (resource, 1),
        };
        let is_enough = |value| {
            let allowed = self.with_input(input, value).limit(resource).and_then(|it| it.groups);
            allowed.is_none_or(|allowed| allowed >= groups)
        };
        let (mut enough, mut too_much) = (least, input.input(&self.kernel));
        if too_much <= enough || !is_enough(enough) {
            return None;
        }
        while too_much - enough > 1 {
            let middle = enough.midpoint(too_much);
            *(if is_enough(middle) { &mut enough } else { &mut too_much }) = middle;
        }
        Some((input, enough))
    }

    fn by_resizing_workgroup(&self) -> Option<Step> {
        let resource = self.limits().next()?.resource;
        let (from, wave_size) = (self.kernel.workgroup, self.wave_size());
        let (to, result) = (wave_size..=self.largest_workgroup())
            .step_by(wave_size as usize)
            .map(|size| (size, self.with_input(resource, size)))
            .filter(|(_, result)| result.resident_waves() > self.resident_waves())
            .min_by_key(|(size, _)| size.abs_diff(from))?;
        Some(Step { changes: vec![Change { resource, from, to }], result })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cut, label) = (self.from.saturating_sub(self.to), self.resource.label());
        match self.resource {
            Resource::Waves => write!(out, "a workgroup of {}", self.to),
            Resource::Warps | Resource::Blocks => write!(out, "a block of {}", self.to),
            Resource::Lds | Resource::Shared => write!(out, "{cut} B less {label}"),
            _ if cut == 1 => write!(out, "1 fewer {}", label.trim_end_matches('s')),
            _ => write!(out, "{cut} fewer {label}"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changes: Vec<String> = self.changes.iter().map(Change::to_string).collect();
        let verb = if changes.len() == 1 { "gives" } else { "give" };
        let result = &self.result;
        let (waves, place) = (result.resident_waves(), result.unit_name());
        let name = result.waves_name();
        let name = if waves == 1 { name.trim_end_matches('s') } else { name };
        let share = percent(result.fraction());
        write!(out, "{} {verb} {waves} {name} per {place} ({share})", changes.join(" and "))
    }
}
