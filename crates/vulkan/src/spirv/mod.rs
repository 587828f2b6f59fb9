//! Reads from a SPIR-V module what no driver reports.

mod interface;
mod names;
mod workgroups;

pub use interface::{Binding, EntryPoint, Interface};
pub use names::Names;
pub use workgroups::Workgroups;

/// A module's first word.
pub const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;

const OP_ENTRY_POINT: u32 = 15;
const OP_CONSTANT: u32 = 43;
const OP_SPEC_CONSTANT: u32 = 50;
const OP_FUNCTION: u32 = 54;
const OP_DECORATE: u32 = 71;
const DECORATION_SPEC_ID: u32 = 1;

/// Each instruction's opcode and operands, as far as the module is well formed.
fn instructions(words: &[u32]) -> impl Iterator<Item = (u32, &[u32])> {
    let body = words.get(HEADER_WORDS..).filter(|_| words[0] == MAGIC);
    let mut rest = body.unwrap_or_default();
    std::iter::from_fn(move || {
        let (instruction, after) = rest.split_at_checked((rest.first()? >> 16) as usize)?;
        rest = after;
        let (first, operands) = instruction.split_first()?;
        Some((first & 0xffff, operands))
    })
}

/// The string that these words begin with.
fn text(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect()
}
