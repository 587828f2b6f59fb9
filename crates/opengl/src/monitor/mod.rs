//! The hardware counters of `GL_AMD_performance_monitor`, as a catalog.
//!
//! A group whose counters are only numbered, as radeonsi's are, is a block of the hardware, and is
//! planned under a block's rules. Any other group's counters are listed under the driver's names.

mod amd;
mod spans;

use std::sync::Arc;

use gputally_amd::Gpu;
use gputally_core::{
    Block, Catalog, Counter, DataType, Driver, DriverEvent, Event, Hardware, Query, Result, Stage,
    Unit,
};
use rustc_hash::FxHashMap;

pub use spans::{MonitorSpans, Selection};

use crate::gl::monitor::{Address, Group, Monitors, Storage};

/// A context's monitor counters.
#[derive(Default)]
pub struct MonitorCounters {
    catalog: Catalog,
    /// The group of each block.
    block_groups: Vec<Option<Group>>,
    /// On AMD's own driver: the chip, and its device id.
    pub chip: Option<(Gpu, u32)>,
}

impl MonitorCounters {
    /// Asks the driver for its groups. With them comes why there is no derived counter, if so.
    pub fn read(gl: Monitors) -> (Self, Option<String>) {
        let groups = gl.groups();
        let reason = match gl.has_instances().then(|| amd::counters(gl, &groups)) {
            Some(Ok(counters)) => return (counters, None),
            Some(Err(error)) => error.to_string(),
            None => "the driver has raw events only; derived counters need AMD's own".into(),
        };
        (Self::of_groups(gl, groups), Some(reason))
    }

    fn of_groups(gl: Monitors, groups: Vec<Group>) -> Self {
        let usable = groups.into_iter().filter(|it| it.max_active > 0 && it.instances > 0);
        let (numbered, named): (Vec<_>, Vec<_>) = usable.partition(|it| is_numbered(gl, it));
        let mut catalog = Catalog::new();
        let blocks: Vec<_> = numbered.iter().map(block).collect();
        let shader_blocks = blocks.iter().filter(|block| block.stage.is_some());
        let max_shader_events = shader_blocks.map(|it| it.counters.into()).max().unwrap_or(0);
        catalog.set_hardware(Hardware { blocks, max_shader_events, limits_whole_blocks: true });
        catalog.set_driver(Arc::new(NamedCounters {
            counters: named.iter().flat_map(|group| named_counters(gl, group)).collect(),
            limits: named.iter().map(|group| (group.id, group.max_active as usize)).collect(),
        }));
        Self { catalog, block_groups: numbered.into_iter().map(Some).collect(), chip: None }
    }

    /// A catalog of these counters.
    pub fn catalog(&self) -> Catalog {
        self.catalog.clone()
    }

    /// The query that gives an event, if one does. Timestamps are all at the bottom of the pipe.
    pub fn query(&self, event: &Event) -> Option<Query> {
        match event {
            Event::Query(query) => Some(*query),
            Event::Hardware(event) if self.catalog.hardware().block(*event).timing => {
                (event.number == 0).then_some(Query::TimeNs)
            }
            _ => None,
        }
    }

    /// Where the driver has an event, if it is a monitor's.
    pub fn address(&self, event: &Event) -> Option<Address> {
        match event {
            Event::Query(_) => None,
            Event::Driver(event) => Some(named_address(event)),
            Event::Hardware(event) => {
                let group = self.block_groups.get(usize::from(event.block))?.as_ref()?;
                let counter = *group.counters.get(usize::from(event.number))?;
                let instance = Some(event.instance.into()).filter(|it| *it < group.instances)?;
                Some(Address { group: group.id, instance, counter })
            }
        }
    }
}

/// Whether the group's counters are counts with names such as `TA3_0015`.
fn is_numbered(gl: Monitors, group: &Group) -> bool {
    let Some(&last) = group.counters.last() else { return false };
    let name = gl.counter_name(group.id, last);
    let number = name.strip_prefix(&group.name).and_then(|rest| rest.strip_prefix('_'));
    number.and_then(|digits| digits.parse::<u16>().ok()).map(usize::from)
        == Some(group.counters.len() - 1)
        && matches!(gl.storage(group.id, last), Some(Storage::U32 | Storage::U64))
}

/// A monitor has one stage mask, which filters the texture blocks as well as the shader blocks.
fn block(group: &Group) -> Block {
    let stage = match group.name.rsplit('_').next() {
        Some("ES") => Stage::Es,
        Some("GS") => Stage::Gs,
        Some("VS") => Stage::Vs,
        Some("PS") => Stage::Ps,
        Some("LS") => Stage::Ls,
        Some("HS") => Stage::Hs,
        Some("CS") => Stage::Cs,
        _ => Stage::All,
    };
    let unit = group.name.split(|c: char| c.is_ascii_digit()).next();
    let narrow = |count: usize| count.try_into().unwrap_or(u16::MAX);
    Block {
        name: group.name.as_str().into(),
        instances: narrow(group.instances as usize),
        counters: narrow(group.max_active as usize),
        events: narrow(group.counters.len()),
        stage: group.name.starts_with("SQ").then_some(stage),
        isolated: matches!(unit, Some("TA" | "TD" | "TCP")),
        ..Block::default()
    }
}

/// A group's counters, each named `GROUP.COUNTER` since only the two together are unique.
fn named_counters(gl: Monitors, group: &Group) -> Vec<Counter> {
    let counter = |&id: &u32| {
        let (unit, data_type) = match gl.storage(group.id, id)? {
            Storage::U32 | Storage::U64 => (Unit::Items, DataType::Uint64),
            Storage::Float => (Unit::Ratio, DataType::Float64),
            Storage::Percent => (Unit::Percent, DataType::Float64),
        };
        let event = DriverEvent {
            id: u64::from(group.id) << 32 | u64::from(id),
            name: format!("{}.{}", group.name, gl.counter_name(group.id, id)).into(),
            additive: data_type == DataType::Uint64,
        };
        let counter = Counter::from_driver(event).with_unit(unit).with_data_type(data_type);
        let description = format!("A counter of the driver's {} group.", group.name);
        Some(counter.with_group(group.name.as_str()).with_description(description))
    };
    group.counters.iter().filter_map(counter).collect()
}

fn named_address(event: &DriverEvent) -> Address {
    Address { group: (event.id >> 32) as u32, instance: 0, counter: event.id as u32 }
}

struct NamedCounters {
    counters: Vec<Counter>,
    /// How many of each group's counters fit a pass.
    limits: FxHashMap<u32, usize>,
}

impl Driver for NamedCounters {
    fn passes(&self, events: &[Event]) -> Result<usize> {
        let mut wanted = FxHashMap::<u32, usize>::default();
        for event in events {
            if let Event::Driver(event) = event {
                *wanted.entry(named_address(event).group).or_default() += 1;
            }
        }
        let limit = |group| self.limits.get(&group).copied().unwrap_or(1);
        Ok(wanted.into_iter().map(|(group, count)| count.div_ceil(limit(group))).max().unwrap_or(0))
    }

    fn list(&self) -> Vec<Counter> {
        self.counters.clone()
    }
}
