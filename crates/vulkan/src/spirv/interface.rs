//! What a pipeline must declare in order to hold a module: its entry points and its descriptors.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use ash::vk::DescriptorType;

use super::{
    DECORATION_SPEC_ID, HEADER_WORDS, OP_CONSTANT, OP_DECORATE, OP_ENTRY_POINT, OP_FUNCTION,
    OP_SPEC_CONSTANT, instructions, text,
};

const OP_TYPE_INT: u32 = 21;
const OP_TYPE_IMAGE: u32 = 25;
const OP_TYPE_SAMPLER: u32 = 26;
const OP_TYPE_SAMPLED_IMAGE: u32 = 27;
const OP_TYPE_ARRAY: u32 = 28;
const OP_TYPE_RUNTIME_ARRAY: u32 = 29;
const OP_TYPE_STRUCT: u32 = 30;
const OP_TYPE_POINTER: u32 = 32;
const OP_SPEC_CONSTANT_TRUE: u32 = 48;
const OP_SPEC_CONSTANT_FALSE: u32 = 49;
const OP_FUNCTION_END: u32 = 56;
const OP_FUNCTION_CALL: u32 = 57;
const OP_VARIABLE: u32 = 59;
const OP_TYPE_ACCELERATION_STRUCTURE: u32 = 5341;

const DECORATION_BUFFER_BLOCK: u32 = 3;
const DECORATION_BINDING: u32 = 33;
const DECORATION_DESCRIPTOR_SET: u32 = 34;
const STORAGE_BUFFER: u32 = 12;
const DIMENSION_BUFFER: u32 = 5;
const DIMENSION_SUBPASS: u32 = 6;
const IMAGE_IS_STORAGE: u32 = 2;
/// Stands for the length of an array that the module leaves open.
const OPEN_ARRAY: u32 = 1024;

/// A function that a pipeline can begin with.
pub struct EntryPoint {
    /// Its name.
    pub name: Vec<u8>,
    /// SPIR-V's number for its stage.
    pub model: u32,
}

/// Descriptors of one type.
#[derive(Clone, Copy)]
pub struct Binding {
    /// Their type.
    pub kind: DescriptorType,
    /// How many there are.
    pub count: u32,
}

/// What a module shows to a pipeline.
pub struct Interface {
    /// Its entry points.
    pub entry_points: Vec<EntryPoint>,
    /// By set and binding.
    pub bindings: BTreeMap<(u32, u32), Binding>,
    /// The ids of its specialisation constants that are booleans or 32-bit integers.
    pub integer_constants: BTreeSet<u32>,
}

impl Interface {
    /// `None` if the module is cut short, or its instructions' lengths do not add up.
    pub fn read(words: &[u32]) -> Option<Self> {
        let mut found = Declarations::default();
        let (mut length, mut last) = (HEADER_WORDS, 0);
        for (opcode, operands) in instructions(words) {
            found.add(opcode, operands);
            (length, last) = (length + 1 + operands.len(), opcode);
        }
        let has_functions = found.called.is_subset(&found.functions);
        if length != words.len() || last != OP_FUNCTION_END || !has_functions {
            return None;
        }

        let mut bindings = BTreeMap::<_, Binding>::new();
        for (place, new) in found.variables.iter().filter_map(|&it| found.binding(it)) {
            let old = bindings.entry(place).or_insert(new);
            // A texture and its sampler may share a binding.
            let kinds = [old.kind, new.kind];
            if old.kind != new.kind && kinds.contains(&DescriptorType::SAMPLER) {
                old.kind = DescriptorType::COMBINED_IMAGE_SAMPLER;
            }
            old.count = old.count.max(new.count);
        }
        let id_of = |id: &u32| found.decorations.get(&(*id, DECORATION_SPEC_ID)).copied();
        let integer_constants = found.integer_constants.iter().filter_map(id_of).collect();
        Some(Self { entry_points: found.entry_points, bindings, integer_constants })
    }
}

#[derive(Default)]
struct Declarations<'a> {
    entry_points: Vec<EntryPoint>,
    functions: HashSet<u32>,
    called: HashSet<u32>,
    /// By id and decoration: its first operand, or 0.
    decorations: HashMap<(u32, u32), u32>,
    types: HashMap<u32, (u32, &'a [u32])>,
    constants: HashMap<u32, u32>,
    integer_constants: Vec<u32>,
    /// Each one's id and type.
    variables: Vec<(u32, u32)>,
}

impl<'a> Declarations<'a> {
    fn add(&mut self, opcode: u32, operands: &'a [u32]) {
        match (opcode, operands) {
            (OP_ENTRY_POINT, &[model, id, ref rest @ ..]) => {
                self.entry_points.push(EntryPoint { name: text(rest), model });
                self.called.insert(id);
            }
            (OP_FUNCTION_CALL, &[_, _, id, ..]) => _ = self.called.insert(id),
            (OP_FUNCTION, &[_, id, ..]) => _ = self.functions.insert(id),
            (OP_DECORATE, &[id, decoration, ref rest @ ..]) => {
                self.decorations.insert((id, decoration), rest.first().copied().unwrap_or(0));
            }
            (OP_TYPE_INT..=OP_TYPE_POINTER | OP_TYPE_ACCELERATION_STRUCTURE, [id, rest @ ..]) => {
                self.types.insert(*id, (opcode, rest));
            }
            (OP_CONSTANT | OP_SPEC_CONSTANT, &[kind, id, value]) => {
                self.constants.insert(id, value);
                let is_integer = matches!(self.types.get(&kind), Some((OP_TYPE_INT, [32, ..])));
                self.integer_constants
                    .extend((opcode == OP_SPEC_CONSTANT && is_integer).then_some(id));
            }
            (OP_SPEC_CONSTANT_TRUE | OP_SPEC_CONSTANT_FALSE, &[_, id]) => {
                self.integer_constants.push(id)
            }
            (OP_VARIABLE, &[kind, id, ..]) => self.variables.push((id, kind)),
            _ => {}
        }
    }

    fn binding(&self, (id, pointer): (u32, u32)) -> Option<((u32, u32), Binding)> {
        let number = *self.decorations.get(&(id, DECORATION_BINDING))?;
        let set = self.decorations.get(&(id, DECORATION_DESCRIPTOR_SET)).copied().unwrap_or(0);
        let &(OP_TYPE_POINTER, &[class, pointee]) = self.types.get(&pointer)? else { return None };
        let (element, count) = match *self.types.get(&pointee)? {
            (OP_TYPE_ARRAY, &[element, length]) => (element, self.constants.get(&length).copied()),
            (OP_TYPE_RUNTIME_ARRAY, &[element]) => (element, None),
            _ => (pointee, Some(1)),
        };
        let binding =
            Binding { kind: self.kind(element, class)?, count: count.unwrap_or(OPEN_ARRAY) };
        Some(((set, number), binding))
    }

    fn kind(&self, id: u32, class: u32) -> Option<DescriptorType> {
        let is_buffer =
            |image| matches!(self.types.get(image), Some((_, [_, DIMENSION_BUFFER, ..])));
        let is_storage = class == STORAGE_BUFFER
            || self.decorations.contains_key(&(id, DECORATION_BUFFER_BLOCK));
        Some(match *self.types.get(&id)? {
            (OP_TYPE_STRUCT, _) if is_storage => DescriptorType::STORAGE_BUFFER,
            (OP_TYPE_STRUCT, _) => DescriptorType::UNIFORM_BUFFER,
            (OP_TYPE_SAMPLER, _) => DescriptorType::SAMPLER,
            (OP_TYPE_SAMPLED_IMAGE, [image]) if is_buffer(image) => {
                DescriptorType::UNIFORM_TEXEL_BUFFER
            }
            (OP_TYPE_SAMPLED_IMAGE, _) => DescriptorType::COMBINED_IMAGE_SAMPLER,
            (OP_TYPE_IMAGE, &[_, dimension, _, _, _, usage, ..]) => match (dimension, usage) {
                (DIMENSION_SUBPASS, _) => DescriptorType::INPUT_ATTACHMENT,
                (DIMENSION_BUFFER, IMAGE_IS_STORAGE) => DescriptorType::STORAGE_TEXEL_BUFFER,
                (DIMENSION_BUFFER, _) => DescriptorType::UNIFORM_TEXEL_BUFFER,
                (_, IMAGE_IS_STORAGE) => DescriptorType::STORAGE_IMAGE,
                _ => DescriptorType::SAMPLED_IMAGE,
            },
            (OP_TYPE_ACCELERATION_STRUCTURE, _) => DescriptorType::ACCELERATION_STRUCTURE_KHR,
            _ => return None,
        })
    }
}
