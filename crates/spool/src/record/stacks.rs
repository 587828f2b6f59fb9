//! Where in the program a call was made. Nothing is symbolised inside the program.

use serde::{Deserialize, Serialize};

use super::{ModuleId, StackId};

/// A stack: its innermost frame, on top of its caller's stack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// The stack's id in this file.
    pub id: StackId,
    /// The stack of the caller.
    pub caller: Option<StackId>,
    /// The code that runs.
    pub code: Code,
}

/// A place in a program's code.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Code {
    /// A line that an interpreter runs.
    Source {
        /// The file's path.
        file: String,
        /// The function's name.
        function: String,
        /// The line, from 1.
        line: Option<u32>,
        /// The line at which the function begins.
        first_line: Option<u32>,
    },
    /// A return address.
    Native {
        /// The executable or library that holds it.
        module: ModuleId,
        /// The address, as the module's file gives it.
        address: u64,
    },
    /// Where a backward pass begins. Its callers are those of `backward()`, and after it come the
    /// frames of the forward operation, if they are known.
    Backward,
}

/// An executable or a library of the program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Module {
    /// Its id in this file.
    pub id: ModuleId,
    /// Its file.
    pub path: String,
    /// What tells it from another build at that path; empty if it has none.
    pub build_id: Vec<u8>,
    /// When its file was last changed, which serves where there is no build id.
    pub modified_ns: Option<u64>,
}
