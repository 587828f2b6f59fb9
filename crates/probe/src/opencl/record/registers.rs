//! A kernel's register counts, which OpenCL itself has no question for.
//!
//! AMD's driver has an extension. NVIDIA's tells only in the log of a verbose build, so each
//! program's PTX is built once more, as a program of our own.

use std::sync::{Arc, OnceLock};

use gputally_core::vendor::{AMD, NVIDIA};
use gputally_opencl::cl::{self, Handle, Kernel, Object, Program};
use gputally_spool::{DeviceId, Notice, Resources, now_ns};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::devices::Device;
use crate::guest::Recorder;

const AMD_WAVE_SIZE: u32 = 3;
const AMD_SGPRS: u32 = 11;
const AMD_VGPRS: u32 = 13;
/// Building more would hold up the program's first launch for many seconds.
const MOST_PTX_BYTES: usize = 1 << 20;

/// Registers by kernel name.
type Counts = FxHashMap<String, u32>;
type ByDevice = FxHashMap<DeviceId, Arc<OnceLock<Counts>>>;

#[derive(Default)]
pub struct Registers {
    programs: Mutex<FxHashMap<Handle, ByDevice>>,
}

impl Registers {
    pub fn of(
        &self,
        recorder: &Recorder,
        device: &Device,
        on: Object<cl::Device>,
        kernel: Object<Kernel>,
        name: &str,
    ) -> Resources {
        match (device.vendor_id, kernel.program()) {
            (AMD, _) => {
                let count =
                    |question| kernel.amd_count(on, question)?.try_into().ok().filter(|&it| it > 0);
                Resources {
                    registers: count(AMD_VGPRS),
                    scalar_registers: count(AMD_SGPRS),
                    wave_size: count(AMD_WAVE_SIZE),
                    ..Resources::default()
                }
            }
            (NVIDIA, Ok(program)) => {
                let mut programs = self.programs.lock();
                let counts = Arc::clone(
                    programs.entry(program.handle()).or_default().entry(device.id).or_default(),
                );
                drop(programs);
                let counts = counts.get_or_init(|| {
                    rebuild(program, on).unwrap_or_else(|cause| {
                        let cause = format!(
                            "an OpenCL program has no register counts or occupancy: {cause}"
                        );
                        recorder.notice(Notice::without_fix(cause));
                        Counts::default()
                    })
                });
                Resources { registers: counts.get(name).copied(), ..Resources::default() }
            }
            _ => Resources::default(),
        }
    }

    pub fn forget_program(&self, program: Handle) {
        self.programs.lock().remove(&program);
    }
}

fn rebuild(
    program: Object<Program>,
    on: Object<cl::Device>,
) -> Result<Counts, Box<dyn std::error::Error>> {
    let ptx = program.binary(on, MOST_PTX_BYTES)?.ok_or("its PTX is larger than 1 MiB")?;
    let ptx = str::from_utf8(&ptx).map_err(|_| "its binary is not PTX")?.trim_end_matches('\0');
    // A build that the driver finds in its cache has no log, so this one must be like no other.
    let unique = format!("{ptx}\n// {}\n\0", now_ns());
    let options = format!("{} -cl-nv-verbose", program.options(on)?);
    let counts = counts_in(&program.log_of_building(on, unique.as_bytes(), options.trim())?);
    if counts.is_empty() {
        Err("the driver's build log does not give them".into())
    } else {
        Ok(counts)
    }
}

/// Reads `Compiling entry function 'NAME' for 'sm_90'`, and then `Used 32 registers`.
fn counts_in(log: &str) -> Counts {
    let entry = |text: &str| {
        let (name, rest) = text.split_once('\'')?;
        let (count, _) = rest.split_once(": Used ")?.1.split_once(" registers")?;
        Some((name.to_owned(), count.parse().ok()?))
    };
    log.split("Compiling entry function '").skip(1).filter_map(entry).collect()
}
