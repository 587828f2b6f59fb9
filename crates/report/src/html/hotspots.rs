//! Each kernel's hottest source lines and instructions.

use std::sync::Arc;

use gputally_profile::{Instruction, Summary};
use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

use super::{rounded, text};
use crate::hotspots;

const MOST_FOR_A_KERNEL: usize = 12;
const MOST_IN_ALL: usize = 1000;
const MOST_STALLS: usize = 3;

/// The lines, and then the instructions, of each symbol.
pub(super) fn by_symbol(summary: &Summary) -> FxHashMap<Arc<str>, (Vec<Json>, Vec<Json>)> {
    let mut totals: FxHashMap<&str, f64> = FxHashMap::default();
    for instruction in &summary.instructions {
        *totals.entry(&instruction.symbol).or_default() += instruction.samples() as f64;
    }
    let lines = hotspots::lines(summary);
    let lists = [(true, lines.iter().collect()), (false, hotspots::instructions(summary))];

    let mut spots: FxHashMap<_, (Vec<_>, Vec<_>)> = FxHashMap::default();
    for (are_lines, hottest) in lists {
        let mut room = MOST_IN_ALL;
        for it in hottest.into_iter().filter(|it| it.samples() > 0) {
            let both = spots.entry(it.symbol.clone()).or_default();
            let list = if are_lines { &mut both.0 } else { &mut both.1 };
            if list.len() < MOST_FOR_A_KERNEL && room > 0 {
                list.push(spot(it, are_lines, totals[&*it.symbol]));
                room -= 1;
            }
        }
    }
    spots
}

fn spot(instruction: &Instruction, is_line: bool, kernel_samples: f64) -> Json {
    let samples = instruction.samples() as f64;
    let source =
        instruction.source.as_ref().map(|(file, line)| format!("{}:{line}", text(file, 80)));
    let offset = (!is_line).then(|| format!("+{:#06x}", instruction.offset));
    let stalls = instruction.stalls.iter().take(MOST_STALLS).map(|(state, in_state)| {
        json!([text(state, 30), rounded(100.0 * *in_state as f64 / samples, 3)])
    });
    json!({
        "place": offset.into_iter().chain(source).collect::<Vec<_>>().join("  "),
        "samples": instruction.samples(),
        "percent": rounded(100.0 * samples / kernel_samples, 3),
        "stalls": Json::from_iter(stalls),
    })
}
