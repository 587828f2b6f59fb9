//! What passes between the command and the process in which it has RADV compile.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One entry point to compile.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub words: Vec<u32>,
    pub entry: String,
    pub stage: Stage,
    /// Specialization constants, by id.
    pub constants: BTreeMap<u32, u32>,
}

/// The stages that can be compiled without their neighbours.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Compute,
    Vertex,
    Fragment,
}

impl Stage {
    /// From SPIR-V's execution model.
    pub fn of_model(model: u32) -> Option<Self> {
        match model {
            0 => Some(Self::Vertex),
            4 => Some(Self::Fragment),
            5 => Some(Self::Compute),
            _ => None,
        }
    }
}

/// One line of the process's output. How far these come tells why a process died.
#[derive(Serialize, Deserialize)]
pub enum Progress {
    /// No RADV device is the chip.
    NoDevice,
    Opened {
        compiler: String,
    },
    Compiled(Statistics),
    Failed {
        cause: String,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Statistics {
    pub wave_size: u32,
    pub vgprs: u32,
    pub sgprs: u32,
    pub vgpr_spills: u32,
    pub sgpr_spills: u32,
    pub lds_bytes: u32,
    pub scratch_bytes_per_wave: u32,
}
