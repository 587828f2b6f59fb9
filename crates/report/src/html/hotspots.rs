//! Each kernel's hottest source lines and instructions.

use std::sync::Arc;

use gputally_profile::{Instruction, Summary};
use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

use super::{figure, text};
use crate::hotspots;

const MOST_FOR_A_KERNEL: usize = 12;
const MOST_IN_ALL: usize = 1000;
const MOST_STALLS: usize = 3;

/// Where one kernel's samples fell.
#[derive(Default)]
pub(super) struct Spots {
    pub lines: Vec<Json>,
    pub instructions: Vec<Json>,
    /// The commonest states of its warps, each with its percentage.
    pub stalls: Vec<Json>,
}

pub(super) fn by_symbol(summary: &Summary) -> FxHashMap<Arc<str>, Spots> {
    let mut totals: FxHashMap<&str, Instruction> = FxHashMap::default();
    for it in &summary.instructions {
        (totals.entry(&it.symbol))
            .and_modify(|sum| sum.add_stalls(it.stalls.iter().cloned()))
            .or_insert_with(|| it.clone());
    }
    let lines = hotspots::lines(summary);
    let lists = [(true, lines.iter().collect()), (false, hotspots::instructions(summary))];

    let mut spots: FxHashMap<_, Spots> = FxHashMap::default();
    for (are_lines, hottest) in lists {
        let mut room = MOST_IN_ALL;
        for it in hottest.into_iter().filter(|it| it.samples() > 0) {
            let total = &totals[&*it.symbol];
            let first = || Spots { stalls: stalls(total), ..Spots::default() };
            let own = spots.entry(it.symbol.clone()).or_insert_with(first);
            let list = if are_lines { &mut own.lines } else { &mut own.instructions };
            if list.len() < MOST_FOR_A_KERNEL && room > 0 {
                list.push(spot(it, are_lines, total.samples() as f64));
                room -= 1;
            }
        }
    }
    spots
}

fn spot(instruction: &Instruction, is_line: bool, kernel_samples: f64) -> Json {
    let samples = instruction.samples() as f64;
    let source = instruction.source.as_ref().map(|(path, line)| {
        format!("{}:{line}", text(path.rsplit(['/', '\\']).next().unwrap_or(path), 60))
    });
    let offset = (!is_line).then(|| format!("+{:#06x}", instruction.offset));
    json!({
        "place": offset.into_iter().chain(source).collect::<Vec<_>>().join("  "),
        "path": instruction.source.as_ref().filter(|_| is_line).map(|it| text(&it.0, 120)),
        "samples": instruction.samples(),
        "percent": figure(100.0 * samples / kernel_samples),
        "stalls": stalls(instruction),
    })
}

fn stalls(instruction: &Instruction) -> Vec<Json> {
    let share = |samples: u64| figure(100.0 * samples as f64 / instruction.samples() as f64);
    let commonest = instruction.stalls.iter().take(MOST_STALLS);
    commonest.map(|(state, samples)| json!([text(state, 30), share(*samples)])).collect()
}
