//! Finds the names that a compiler left in a SPIR-V module: its source file's, and its functions'.

use std::collections::HashMap;

use super::{OP_ENTRY_POINT, OP_FUNCTION, instructions, text};

const OP_SOURCE: u32 = 3;
const OP_NAME: u32 = 5;
const OP_STRING: u32 = 7;
const OP_LINE: u32 = 8;
const OP_EXT_INST_IMPORT: u32 = 11;
const OP_EXT_INST: u32 = 12;
const OP_FUNCTION_CALL: u32 = 57;

/// The instruction sets in which this instruction names a source file.
const DEBUG_SETS: [&[u8]; 2] = [b"NonSemantic.Shader.DebugInfo.100", b"OpenCL.DebugInfo.100"];
const DEBUG_SOURCE: u32 = 35;

const MOST_FUNCTIONS: usize = 2;
const MOST_CHARACTERS: usize = 64;

/// What a module says of where it came from. A stripped one says nothing.
#[derive(Default)]
pub struct Names {
    file: Option<String>,
    /// Each entry point, and the first named functions that it calls.
    entry_points: HashMap<Vec<u8>, Vec<String>>,
}

impl Names {
    pub fn read(words: &[u32]) -> Self {
        let (mut strings, mut names, mut entries) =
            (HashMap::new(), HashMap::new(), HashMap::new());
        let (mut found, mut debug_set, mut entry) = (Self::default(), None, None);
        for (opcode, operands) in instructions(words) {
            let mut file = None;
            match (opcode, operands) {
                (OP_EXT_INST_IMPORT, [id, name @ ..]) if DEBUG_SETS.contains(&&text(name)[..]) => {
                    debug_set = Some(id);
                }
                (OP_ENTRY_POINT, [_, id, name @ ..]) => _ = entries.insert(id, name),
                (OP_STRING, [id, string @ ..]) => _ = strings.insert(id, string),
                (OP_NAME, [id, name @ ..]) => _ = names.insert(id, name),
                (OP_SOURCE, [_, _, id, ..]) | (OP_LINE, [id, ..]) => file = Some(id),
                (OP_EXT_INST, [_, _, set, DEBUG_SOURCE, id, ..]) if debug_set == Some(set) => {
                    file = Some(id);
                }
                (OP_FUNCTION, [_, id, ..]) => {
                    entry = entries.remove(id).map(|name| (text(name), Vec::new()));
                }
                (OP_FUNCTION_CALL, [_, _, id, ..]) => {
                    if let Some((entry, called)) =
                        entry.as_mut().filter(|it| it.1.len() < MOST_FUNCTIONS)
                    {
                        called.extend(names.remove(id).and_then(function_name));
                        found.entry_points.insert(entry.clone(), called.clone());
                    }
                }
                _ => {}
            }
            if found.file.is_none() {
                found.file = file.and_then(|id| file_name(strings.remove(id)?));
            }
        }
        found
    }

    /// The first source file's name, without its folder.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The first named functions that an entry point calls.
    pub fn functions(&self, entry: &[u8]) -> &[String] {
        self.entry_points.get(entry).map_or(&[], Vec::as_slice)
    }
}

fn file_name(path: &[u32]) -> Option<String> {
    let path = text(path);
    shortened(path.rsplit(|byte| b"/\\".contains(byte)).next()?).filter(|name| name != "stdin")
}

/// glslang writes the parameters' types after a bracket.
fn function_name(name: &[u32]) -> Option<String> {
    shortened(text(name).split(|&byte| byte == b'(').next()?)
}

fn shortened(name: &[u8]) -> Option<String> {
    (!name.is_empty())
        .then(|| String::from_utf8_lossy(name).chars().take(MOST_CHARACTERS).collect())
}
