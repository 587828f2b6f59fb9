//! Where program counter samples fell: by instruction, and by source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gputally_profile::{Instruction, Summary};

/// The sampled instructions, hottest first.
pub fn instructions(summary: &Summary) -> Vec<&Instruction> {
    let mut instructions: Vec<_> = summary.instructions.iter().collect();
    instructions.sort_by_cached_key(|instruction| Reverse(instruction.samples()));
    instructions
}

/// The instructions of each function and source line added up, hottest first. Each has the offset
/// of the line's first instruction.
pub fn lines(summary: &Summary) -> Vec<Instruction> {
    let mut lines: BTreeMap<_, Instruction> = BTreeMap::new();
    for instruction in summary.instructions.iter().filter(|it| it.source.is_some()) {
        (lines.entry((&instruction.symbol, &instruction.source)))
            .and_modify(|line| line.add_stalls(instruction.stalls.iter().cloned()))
            .or_insert_with(|| instruction.clone());
    }
    let mut lines: Vec<_> = lines.into_values().collect();
    lines.sort_by_cached_key(|line| Reverse(line.samples()));
    lines
}

/// All the samples of the profile.
pub fn total(summary: &Summary) -> f64 {
    summary.instructions.iter().map(|instruction| instruction.samples() as f64).sum()
}
