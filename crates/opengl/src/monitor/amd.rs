//! On AMD's own driver, which selects events by instance, the monitor serves AMD's whole catalog.
//! The names and numbers here are those that GPUPerfAPI expects of that driver.

use gputally_amd::{DriverBlock, Gpu};
use gputally_core::{Block, Error, Hardware, Raw, Result, SampleType};

use super::{MonitorCounters, Selection};
use crate::gl::monitor::{Address, Group, Monitors};

/// The driver's names for blocks that the catalogs call otherwise.
const ALIASES: [(&str, &str); 13] = [
    ("PA_SU", "PA"),
    ("PA_SC", "SC"),
    ("PA_PH", "PH"),
    ("GRBMSE", "GRBM_SE"),
    ("SDMA", "DMA"),
    ("GCEA", "EA"),
    ("UMC", "UMCCH"),
    ("GE1", "GE"),
    ("GE2_DIST", "GE_DIST"),
    ("GE2_SE", "GE_SE"),
    ("GCVML2", "MCVML2"),
    ("GC_EA_CPWD", "EACPWD"),
    ("GC_EA_SE", "EASE"),
];

/// The catalog of the chip, over the driver's groups.
pub fn counters(gl: Monitors, groups: &[Group]) -> Result<MonitorCounters> {
    let (mut gpu, device_id) = identify(gl, groups)?;
    let blocks = gpu.catalog(SampleType::Discrete)?.hardware().blocks.clone();
    let block_groups: Vec<_> =
        blocks.iter().map(|block| group_of(block, groups).cloned()).collect();
    let reported = blocks.iter().zip(&block_groups).filter_map(|(block, group)| {
        let (id, group) = block.driver_id.zip(group.as_ref())?;
        Some(DriverBlock {
            id,
            instances: group.instances,
            max_event: (group.counters.len() as u32).checked_sub(1)?,
            counters: Some(group.max_active),
            streaming_counters: None,
        })
    });
    gpu.driver_blocks = Some(reported.collect());

    let mut catalog = gpu.catalog(SampleType::Discrete)?;
    let mut hardware = Hardware::clone(catalog.hardware());
    for (block, group) in hardware.blocks.iter_mut().zip(&block_groups) {
        match group {
            // Of the timers, OpenGL has only the first: the duration at the bottom of the pipe.
            None if block.timing => block.last_countable = Some(0),
            None => block.counters = 0,
            Some(_) => {}
        }
    }
    catalog.set_hardware(hardware);
    catalog.remove_uncountable();
    Ok(MonitorCounters { catalog, block_groups, chip: Some((gpu, device_id)) })
}

fn group_of<'g>(block: &Block, groups: &'g [Group]) -> Option<&'g Group> {
    let named = |name: &str| groups.iter().find(|group| group.name == name);
    let alias = ALIASES.iter().find(|(own, _)| **own == *block.name).map(|(_, alias)| *alias);
    named(&block.name).or_else(|| named(alias.unwrap_or(&block.name.replacen("SQG", "SQ", 1))))
}

/// The chip, with its device id. The driver tells its ids and sizes as the counters of a group.
fn identify(gl: Monitors, groups: &[Group]) -> Result<(Gpu, u32)> {
    let facts = groups.iter().find(|group| group.name == "GPIN").and_then(|it| read_once(gl, it));
    let Some(&[_, simds, _, _, engines, arrays_per_engine, units, device, revision, ..]) =
        facts.as_deref()
    else {
        return Err(Error::Unsupported("the driver does not say which chip it has".into()));
    };
    let mut gpu = Gpu::from_ids(device, Some(revision))?;
    if [simds, engines, arrays_per_engine, units].iter().all(|count| (1..=4096).contains(count)) {
        (gpu.simds, gpu.compute_units) = (simds, units);
        (gpu.shader_engines, gpu.shader_arrays) = (engines, engines * arrays_per_engine);
    }
    gpu.timestamp_hz = 1e9;
    Ok((gpu, device))
}

fn read_once(gl: Monitors, group: &Group) -> Option<Vec<u32>> {
    let address = |&counter| Address { group: group.id, instance: 0, counter };
    let addresses: Vec<_> = group.counters.iter().map(address).collect();
    let monitor = gl.begin(addresses.iter().copied());
    gl.end(monitor);
    gl.finish();
    let words = gl.result(monitor);
    gl.delete(&[monitor]);
    let number = |value| if let Raw::Count(count) = value { count.try_into().ok() } else { None };
    Selection::new(gl, addresses).decode(&words?).into_iter().map(number).collect()
}
