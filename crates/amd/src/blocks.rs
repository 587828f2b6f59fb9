//! A device's counting blocks: its generation's table, sized for the chip or as its driver says.

use gputally_core::{Block, Hardware, Stage};

use crate::{DriverBlock, Generation, Gpu, number, rows};

/// More instances than any block has, so that a wrong report cannot exhaust memory.
pub(crate) const MAX_INSTANCES: u32 = 1024;

impl Gpu {
    /// Every block of the generation. One that cannot be counted has no counters.
    pub(crate) fn hardware(&self, streaming: bool) -> Hardware {
        let (table, max_shader_events) = match self.generation {
            Generation::Gfx10 => (include_str!("../catalogs/gfx10.blocks"), 16),
            Generation::Gfx103 => (include_str!("../catalogs/gfx103.blocks"), 16),
            Generation::Gfx11 => (include_str!("../catalogs/gfx11.blocks"), 8),
            Generation::Gfx12 => (include_str!("../catalogs/gfx12.blocks"), 8),
        };
        let blocks = rows(table).map(|row| self.block(&row, streaming)).collect();
        // PAL's `GpaSession` checks this of discrete samples.
        Hardware { blocks, max_shader_events, limits_whole_blocks: !streaming }
    }

    fn block(&self, row: &[&str], streaming: bool) -> Block {
        let kind = row.get(6).copied().unwrap_or_default();
        let mut block = Block {
            name: row[0].into(),
            instances: self.instances(row[1]).clamp(1, MAX_INSTANCES) as u16,
            events: number(row[2]),
            counters: number(row[if streaming { 4 } else { 3 }]),
            driver_id: row[5].parse().ok(),
            stage: stage(kind),
            isolated: kind == "isolated",
            timing: kind == "timing",
            ..Block::default()
        };
        if let (Some(reported), Some(id)) = (&self.driver_blocks, block.driver_id) {
            match reported.iter().find(|reported| reported.id == id && reported.instances > 0) {
                Some(reported) => follow_driver(&mut block, reported, streaming),
                None => block.counters = 0,
            }
        }
        block
    }

    fn instances(&self, cell: &str) -> u32 {
        let (count, unit) = cell.split_once('/').unwrap_or((cell, ""));
        // Units that are turned off keep their numbers, so count whole arrays of whole WGPs.
        let arrays = self.shader_arrays.max(1);
        let wgps = self.compute_units.div_ceil(arrays).div_ceil(2).saturating_mul(arrays);
        number::<u32>(count).saturating_mul(match unit {
            "engine" => self.shader_engines,
            "array" => arrays,
            "wgp" => wgps,
            "cu" => wgps.saturating_mul(2),
            _ => 1,
        })
    }
}

fn follow_driver(block: &mut Block, reported: &DriverBlock, streaming: bool) {
    let narrow = |count: u32| u16::try_from(count).unwrap_or(u16::MAX);
    block.instances = narrow(reported.instances.min(MAX_INSTANCES));
    block.last_countable = Some(narrow(reported.max_event));
    if let Some(counters) = if streaming { reported.streaming_counters } else { reported.counters }
    {
        block.counters = block.counters.min(narrow(counters));
    }
}

fn stage(kind: &str) -> Option<Stage> {
    Some(match kind {
        "all" => Stage::All,
        "es" => Stage::Es,
        "gs" => Stage::Gs,
        "vs" => Stage::Vs,
        "ps" => Stage::Ps,
        "ls" => Stage::Ls,
        "hs" => Stage::Hs,
        "cs" => Stage::Cs,
        _ => return None,
    })
}
