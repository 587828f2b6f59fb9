//! Checks a plan against the hardware's rules, one event at a time, with nothing of the planner's.

use std::collections::{BTreeMap, BTreeSet};

use gputally_core::{Event, Hardware, HardwareEvent, Plan};

use crate::reference::Reference;

pub struct Rules {
    blocks: Vec<Block>,
    max_shader_events: usize,
    limits_whole_blocks: bool,
}

struct Block {
    counters: usize,
    stage: Option<String>,
    isolated: bool,
    timing: bool,
}

fn numbers_by_block(events: impl Iterator<Item = Event>) -> BTreeMap<u16, BTreeSet<u16>> {
    let mut numbers = BTreeMap::<_, BTreeSet<_>>::new();
    for event in events {
        if let Event::Hardware(event) = event {
            numbers.entry(event.block).or_default().insert(event.number);
        }
    }
    numbers
}

impl Rules {
    pub fn of_reference(reference: &Reference) -> Self {
        let blocks = reference.blocks.iter().map(|block| Block {
            counters: block.max_counters.into(),
            stage: block.sq_stage.clone(),
            isolated: block.isolated,
            timing: block.timing,
        });
        Self {
            blocks: blocks.collect(),
            max_shader_events: reference.limits.sq_max_events,
            limits_whole_blocks: true,
        }
    }

    /// Those of discrete samples in AMD's graphics driver.
    pub fn of_hardware(hardware: &Hardware) -> Self {
        let blocks = hardware.blocks.iter().map(|block| Block {
            counters: block.counters.into(),
            stage: block.stage.map(|stage| stage.to_string()),
            isolated: block.isolated,
            timing: block.timing,
        });
        Self {
            blocks: blocks.collect(),
            max_shader_events: hardware.max_shader_events,
            limits_whole_blocks: true,
        }
    }

    /// aqlprofile's, which has no other limit than that of each instance.
    pub fn of_aqlprofile(hardware: &Hardware) -> Self {
        let block = |block: &gputally_core::Block| {
            let counters = match &*block.name {
                "SQ" => 8,
                "SPI" => 6,
                "TCC" | "TCP" => 4,
                _ => 2,
            };
            Block { counters, stage: None, isolated: false, timing: false }
        };
        Self {
            blocks: hardware.blocks.iter().map(block).collect(),
            max_shader_events: 0,
            limits_whole_blocks: false,
        }
    }

    /// No plan of these events has fewer passes than its busiest block needs.
    pub fn fewest_passes(&self, events: impl Iterator<Item = Event>) -> usize {
        let most = |(index, numbers): (u16, BTreeSet<u16>)| {
            numbers.len().div_ceil(self.blocks[usize::from(index)].counters)
        };
        numbers_by_block(events).into_iter().map(most).max().unwrap_or(1)
    }

    /// The number of the first rule that one pass of these events would break.
    pub fn broken_by(&self, events: &[Event]) -> Option<u32> {
        let mut loads = BTreeMap::new();
        let (mut timers, mut stages, mut shader_events) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let (mut isolated, mut overloaded) = (false, false);
        for event in events {
            let Event::Hardware(HardwareEvent { block: index, number, instance }) = *event else {
                timers.insert(None);
                continue;
            };
            let block = &self.blocks[usize::from(index)];
            let load = loads.entry((index, instance)).or_insert(0);
            *load += 1;
            overloaded |= *load > block.counters;
            timers.insert(block.timing.then_some(number <= 2));
            stages.extend(block.stage.as_deref());
            shader_events.extend(block.stage.as_ref().map(|_| (index, number)));
            isolated |= block.isolated;
        }
        let broken = [
            overloaded,
            timers.len() > 1,
            stages.len() > 1,
            isolated && stages.iter().any(|stage| *stage != "all"),
            shader_events.len() > self.max_shader_events,
            self.limits_whole_blocks && self.fewest_passes(events.iter().cloned()) > 1,
        ];
        (1..).zip(broken).find(|(_, broken)| *broken).map(|(rule, _)| rule)
    }

    /// Every pass keeps the rules, every input is collected, and inputs that fit one pass are in one.
    pub fn check(&self, plan: &Plan) {
        for (index, pass) in plan.passes().iter().enumerate() {
            assert_eq!(self.broken_by(pass.events()), None, "pass {index} of {plan:?}");
            assert_eq!(pass.forced_by().is_some(), index > 0, "pass {index} of {plan:?}");
        }
        for (position, counter) in plan.counters().iter().enumerate() {
            let locations = plan.locations(position);
            let found =
                locations.iter().map(|(pass, at)| plan.passes()[*pass].events()[*at].clone());
            assert_eq!(found.collect::<Vec<_>>(), counter.inputs(), "{}", counter.name());
            let together = locations.iter().all(|(pass, _)| *pass == locations[0].0);
            assert!(
                together || self.broken_by(&counter.inputs()).is_some(),
                "{} is parted",
                counter.name()
            );
        }
    }
}
