//! What was seen of one process: whose it is, how it is wired to the probe, and what it has loaded.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use gputally_spool::FOLDER_VARIABLE;

use super::procfs::{self, Environment};
use crate::launch::layers::DISABLE_LAYERS;

/// An API whose driver a process may load.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Driver {
    OpenGl,
    Cuda,
    Vulkan,
    OpenCl,
    Hip,
    /// ROCm's runtime, whether or not it has started. `import torch` alone loads it.
    RocmLibrary,
    LevelZero,
}

/// Parts of the names of files which, all mapped together, show that a driver has been started. An
/// API's loader alone shows nothing, since many programs link it and never call it.
const DRIVERS: [(Driver, &[&str]); 23] = [
    (Driver::Cuda, &["libcuda.so", "nvidia-uvm"]),
    (Driver::Vulkan, &["libvulkan_"]),
    (Driver::Vulkan, &["amdvlk"]),
    (Driver::Vulkan, &["libvk_swiftshader"]),
    (Driver::Vulkan, &["libGLX_nvidia", "libvulkan.so"]),
    (Driver::OpenCl, &["libpocl.so"]),
    (Driver::OpenCl, &["libnvidia-opencl"]),
    (Driver::OpenCl, &["libamdocl"]),
    (Driver::OpenCl, &["libigdrcl"]),
    (Driver::OpenCl, &["libintelocl"]),
    (Driver::OpenCl, &["libRusticlOpenCL"]),
    (Driver::OpenCl, &["libMesaOpenCL"]),
    (Driver::OpenGl, &["_dri.so"]),
    (Driver::OpenGl, &["libgallium-"]),
    (Driver::OpenGl, &["libGLX_mesa"]),
    (Driver::OpenGl, &["libEGL_mesa"]),
    (Driver::OpenGl, &["libOSMesa"]),
    (Driver::OpenGl, &["libEGL_nvidia"]),
    (Driver::OpenGl, &["libGLX_nvidia", "libGLX.so"]),
    (Driver::Hip, &["libhsa-runtime64", "kfd"]),
    (Driver::RocmLibrary, &["libhsa-runtime64"]),
    (Driver::LevelZero, &["libze_intel_gpu"]),
    (Driver::LevelZero, &["libze_loader"]),
];

/// The variables that a run has set in its program.
pub struct RunVariables {
    values: Vec<(String, String)>,
    /// The spool, as a process's maps name it.
    spool: Option<PathBuf>,
}

/// What has become of a run's variables in a process.
#[derive(Clone, Default, PartialEq)]
pub enum Wiring {
    #[default]
    Unknown,
    Intact,
    Cleared,
    /// Another `gputally run` has set its own.
    InnerRun,
    /// These no longer lead to the probe.
    Replaced(String),
    /// This one keeps the Vulkan layer out.
    LayerOff(&'static str),
}

impl RunVariables {
    pub fn new(mut values: Vec<(String, String)>) -> Self {
        values.retain(|(name, _)| name != "ASAN_OPTIONS");
        let spool = values.iter().find(|(name, _)| name == FOLDER_VARIABLE);
        Self { spool: spool.and_then(|(_, folder)| fs::canonicalize(folder).ok()), values }
    }

    pub fn wiring(&self, variables: &HashMap<String, String>) -> Wiring {
        let is_kept = |(name, ours): &&(String, String)| {
            let last = ours.rsplit(':').next().unwrap_or_default();
            variables.get(name).is_some_and(|value| value.contains(last))
        };
        let lost: Vec<_> =
            self.values.iter().filter(|it| !is_kept(it)).map(|(name, _)| name.as_str()).collect();
        let layer_off = ["GPUTALLY_NO_VULKAN", DISABLE_LAYERS]
            .into_iter()
            .find(|name| variables.contains_key(*name));
        if !variables.contains_key(FOLDER_VARIABLE) {
            Wiring::Cleared
        } else if lost.contains(&FOLDER_VARIABLE) {
            Wiring::InnerRun
        } else if !lost.is_empty() {
            Wiring::Replaced(lost.join(" and "))
        } else {
            layer_off.map_or(Wiring::Intact, Wiring::LayerOff)
        }
    }
}

/// One program in one process, up to its `exec` or its end.
#[derive(Default)]
pub struct Evidence {
    pub pid: u32,
    pub name: String,
    /// Its user, if that is not ours.
    pub other_user: Option<u32>,
    pub wiring: Wiring,
    pub drivers: BTreeSet<Driver>,
    /// Whether an API has called the probe in it, which then maps the run's switches.
    pub has_probe: bool,
    /// Whether it writes to this run's spool.
    pub is_recorded: bool,
}

impl Evidence {
    /// Adds what can be seen now. A driver that has been unloaded again is remembered.
    pub fn update(&mut self, variables: &RunVariables) {
        if let Some(user) = procfs::user(self.pid) {
            self.other_user = Some(user).filter(|&it| Some(it) != procfs::user(std::process::id()));
        }
        if let Environment::Read(found) = procfs::environment(self.pid) {
            self.wiring = variables.wiring(&found);
        }
        let files = procfs::mapped_files(self.pid);
        let names: Vec<_> = files.iter().filter_map(|path| path.rsplit('/').next()).collect();
        let is_mapped = |part: &&str| names.iter().any(|name| name.contains(part));
        let drivers = DRIVERS.into_iter().filter(|(_, parts)| parts.iter().all(is_mapped));
        self.drivers.extend(drivers.map(|(driver, _)| driver));
        for path in files.iter().filter(|it| Path::new(it).parent() == variables.spool.as_deref()) {
            self.has_probe = true;
            self.is_recorded |= path.ends_with(".records");
        }
    }
}
