//! Finds the workgroup sizes in a SPIR-V module, which no driver reports.

use std::collections::HashMap;

use super::{
    DECORATION_SPEC_ID, OP_CONSTANT, OP_DECORATE, OP_ENTRY_POINT, OP_FUNCTION, OP_SPEC_CONSTANT,
    instructions, text,
};

const OP_EXECUTION_MODE: u32 = 16;
const OP_CONSTANT_COMPOSITE: u32 = 44;
const OP_SPEC_CONSTANT_COMPOSITE: u32 = 51;
const OP_EXECUTION_MODE_ID: u32 = 331;

const MODEL_COMPUTE: u32 = 5;
const MODE_LOCAL_SIZE: u32 = 17;
const MODE_LOCAL_SIZE_ID: u32 = 38;
const DECORATION_BUILT_IN: u32 = 11;
const BUILT_IN_WORKGROUP_SIZE: u32 = 25;

/// One side of a workgroup.
#[derive(Clone, Copy)]
struct Side {
    default: u32,
    /// The specialisation constant that may replace it.
    constant: Option<u32>,
}

/// The workgroup of each compute entry point whose size is plain to see.
#[derive(Default)]
pub struct Workgroups(Vec<(Vec<u8>, [Side; 3])>);

impl Workgroups {
    pub fn read(words: &[u32]) -> Self {
        let mut found = Declarations::default();
        for (opcode, operands) in instructions(words).take_while(|(op, _)| *op != OP_FUNCTION) {
            found.add(opcode, operands);
        }
        let sized = |(id, name): &(u32, Vec<u8>)| Some((name.clone(), found.workgroup(*id)?));
        Self(found.entry_points.iter().filter_map(sized).collect())
    }

    /// The threads in an entry point's workgroup. `value` gives specialisation constants by id.
    pub fn threads(&self, entry: &[u8], value: impl Fn(u32) -> Option<u32>) -> Option<u32> {
        let (_, sides) = self.0.iter().find(|(name, _)| name == entry)?;
        let length = |side: &Side| side.constant.and_then(&value).unwrap_or(side.default);
        sides.iter().map(length).try_fold(1, u32::checked_mul)
    }

    /// The specialisation constant that sets the width of an entry point's workgroup.
    pub fn width_constant(&self, entry: &[u8]) -> Option<u32> {
        self.0.iter().find(|(name, _)| name == entry)?.1[0].constant
    }
}

#[derive(Default)]
struct Declarations {
    entry_points: Vec<(u32, Vec<u8>)>,
    literal_sizes: HashMap<u32, [u32; 3]>,
    size_ids: HashMap<u32, [u32; 3]>,
    built_in: Option<u32>,
    built_in_ids: Option<[u32; 3]>,
    constants: HashMap<u32, u32>,
    specialization_ids: HashMap<u32, u32>,
}

impl Declarations {
    fn add(&mut self, opcode: u32, operands: &[u32]) {
        match (opcode, operands) {
            (OP_ENTRY_POINT, &[MODEL_COMPUTE, id, ref rest @ ..]) => {
                self.entry_points.push((id, text(rest)));
            }
            (OP_EXECUTION_MODE, &[id, MODE_LOCAL_SIZE, x, y, z]) => {
                self.literal_sizes.insert(id, [x, y, z]);
            }
            (OP_EXECUTION_MODE_ID, &[id, MODE_LOCAL_SIZE_ID, x, y, z]) => {
                self.size_ids.insert(id, [x, y, z]);
            }
            (OP_DECORATE, &[id, DECORATION_SPEC_ID, number]) => {
                self.specialization_ids.insert(id, number);
            }
            (OP_DECORATE, &[id, DECORATION_BUILT_IN, BUILT_IN_WORKGROUP_SIZE]) => {
                self.built_in = Some(id);
            }
            (OP_CONSTANT | OP_SPEC_CONSTANT, &[_, id, value]) => {
                self.constants.insert(id, value);
            }
            (OP_CONSTANT_COMPOSITE | OP_SPEC_CONSTANT_COMPOSITE, &[_, id, x, y, z])
                if self.built_in == Some(id) =>
            {
                self.built_in_ids = Some([x, y, z]);
            }
            _ => {}
        }
    }

    /// The `WorkgroupSize` built-in overrides an entry point's own size.
    fn workgroup(&self, entry: u32) -> Option<[Side; 3]> {
        let ids = match (self.built_in, self.size_ids.get(&entry)) {
            (Some(_), _) => self.built_in_ids?,
            (None, Some(ids)) => *ids,
            (None, None) => {
                let literal = |default| Side { default, constant: None };
                return Some(self.literal_sizes.get(&entry)?.map(literal));
            }
        };
        let [x, y, z] = ids.map(|id| {
            let constant = self.specialization_ids.get(&id).copied();
            Some(Side { default: *self.constants.get(&id)?, constant })
        });
        Some([x?, y?, z?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spirv::MAGIC;

    fn module(instructions: &[(u32, &[u32])]) -> Vec<u32> {
        let mut words = vec![MAGIC, 0, 0, 0, 0];
        for (opcode, operands) in instructions {
            words.push((operands.len() as u32 + 1) << 16 | opcode);
            words.extend(*operands);
        }
        words
    }

    #[test]
    fn each_entry_point_has_its_own_size_from_literals_or_constants() {
        let words = module(&[
            (OP_ENTRY_POINT, &[MODEL_COMPUTE, 1, b'a'.into()]),
            (OP_ENTRY_POINT, &[MODEL_COMPUTE, 2, b'b'.into()]),
            (OP_EXECUTION_MODE, &[1, MODE_LOCAL_SIZE, 8, 4, 2]),
            (OP_EXECUTION_MODE_ID, &[2, MODE_LOCAL_SIZE_ID, 10, 11, 11]),
            (OP_DECORATE, &[10, DECORATION_SPEC_ID, 7]),
            (OP_SPEC_CONSTANT, &[0, 10, 16]),
            (OP_CONSTANT, &[0, 11, 3]),
        ]);
        let sizes = Workgroups::read(&words);
        assert_eq!(sizes.threads(b"a", |_| None), Some(64));
        assert_eq!(sizes.threads(b"b", |_| None), Some(16 * 9));
        assert_eq!(sizes.threads(b"b", |id| (id == 7).then_some(5)), Some(5 * 9));
        // A module that is cut short has no size, and never a wrong one.
        for end in 0..words.len() {
            assert_eq!(Workgroups::read(&words[..end]).threads(b"b", |_| None), None);
        }
    }
}
