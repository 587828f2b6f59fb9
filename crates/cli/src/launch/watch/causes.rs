//! Why a process's GPU work is not in the profile, as far as what was seen of it shows.

use std::collections::BTreeMap;

use gputally_spool::{Gap, GapCause, Notice, Record};

use super::evidence::{Driver, Evidence, Wiring};

/// Programs that have a service or another machine start their command.
const DELEGATES: [&str; 10] = [
    "ssh",
    "docker",
    "podman",
    "nerdctl",
    "kubectl",
    "sbatch",
    "srun",
    "qsub",
    "systemd-run",
    "flatpak-spawn",
];

/// They load OpenGL for their own ends.
const DISPLAY_SERVERS: [&str; 4] = ["Xvfb", "Xorg", "Xwayland", "Xvnc"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    OtherUser(u32),
    ClearedEnvironment,
    InnerRun,
    Delegated,
    LeftRunning,
    Replaced(String),
    LayerOff(&'static str),
    NoHooks(Driver),
    RocmNotStarted,
    Untraced(Driver),
}

/// A process that a cause holds for.
struct Example {
    process: String,
    /// It was seen to use a GPU, so the cause is worth telling beside other processes' work.
    is_loss: bool,
}

/// Each cause that has been met, with its best example.
#[derive(Default)]
pub struct Causes(BTreeMap<Cause, Example>);

impl Causes {
    /// Takes in all that will be known of a process.
    pub fn consider(&mut self, seen: &Evidence) {
        if DELEGATES.contains(&seen.name.as_str()) {
            self.add(Cause::Delegated, seen, false);
        }
        let is_server = DISPLAY_SERVERS.contains(&seen.name.as_str());
        let is_used =
            |it: &&Driver| **it != Driver::RocmLibrary && !(is_server && **it == Driver::OpenGl);
        let started = seen.drivers.iter().filter(is_used);
        let (traced, untraced): (Vec<Driver>, _) = started.partition(|it| it.is_traced());
        untraced.into_iter().for_each(|driver| self.add(Cause::Untraced(driver), seen, false));
        if seen.is_recorded {
            return;
        }
        let is_loss = !traced.is_empty();
        match (seen.other_user, &seen.wiring, traced.last()) {
            (Some(user), ..) => self.add(Cause::OtherUser(user), seen, is_loss),
            // With the probe in it, it may only have written its title over its variables.
            (_, Wiring::Cleared, _) => {
                self.add(Cause::ClearedEnvironment, seen, is_loss && !seen.has_probe)
            }
            (_, Wiring::InnerRun, _) => self.add(Cause::InnerRun, seen, is_loss),
            (_, Wiring::Replaced(name), Some(_)) => {
                self.add(Cause::Replaced(name.clone()), seen, !seen.has_probe)
            }
            (_, Wiring::LayerOff(name), Some(Driver::Vulkan)) => {
                self.add(Cause::LayerOff(name), seen, !seen.has_probe)
            }
            (.., Some(&driver)) if !seen.has_probe => self.add(Cause::NoHooks(driver), seen, false),
            (.., None) if seen.drivers.contains(&Driver::RocmLibrary) => {
                self.add(Cause::RocmNotStarted, seen, false)
            }
            _ => {}
        }
    }

    /// Takes in a process that outlives the run.
    pub fn left_running(&mut self, seen: &Evidence) {
        self.add(Cause::LeftRunning, seen, seen.is_recorded);
    }

    /// The notices, and a gap from `start_ns` on if work may have gone past the probe. Notices that
    /// show no loss only explain a profile that is empty.
    pub fn into_records(self, start_ns: u64) -> Vec<Record> {
        // A process that is left running has a file of its own to tell what it lacks.
        let is_unprobed =
            self.0.iter().any(|(cause, it)| it.is_loss && *cause != Cause::LeftRunning);
        let gap = Gap { cause: GapCause::Unprobed, from_ns: start_ns, to_ns: None, missing: None };
        let record = |(cause, example): (Cause, Example)| match example.is_loss {
            true => Record::Notice(cause.notice(&example.process)),
            false => Record::IfEmpty(cause.notice(&example.process)),
        };
        self.0.into_iter().map(record).chain(is_unprobed.then_some(Record::Gap(gap))).collect()
    }

    fn add(&mut self, cause: Cause, seen: &Evidence, is_loss: bool) {
        if self.0.get(&cause).is_none_or(|earlier| is_loss && !earlier.is_loss) {
            let process = format!("process {} ({})", seen.pid, seen.name);
            self.0.insert(cause, Example { process, is_loss });
        }
    }
}

impl Cause {
    fn notice(&self, process: &str) -> Notice {
        const MISSED: &str = "so any GPU work of its is not in this profile";
        match self {
            Self::OtherUser(user) => Notice::new(
                format!(
                    "{process} ran as another user ({user}), to whom the probe is closed, {MISSED}"
                ),
                "run gputally as that user, as in `sudo -u USER gputally run -- PROGRAM`",
            ),
            Self::ClearedEnvironment => Notice::new(
                format!(
                    "{process} ran with a cleared environment, without the variables that load the probe, {MISSED}"
                ),
                "put `gputally run` inside whatever clears it, as in `env -i gputally run -- PROGRAM`",
            ),
            Self::InnerRun => Notice::new(
                format!("{process} ran under another `gputally run`, {MISSED}"),
                "read the inner run's profile, or drop one of the two runs",
            ),
            Self::Delegated => Notice::new(
                format!(
                    "{process} has its command started elsewhere, where gputally cannot follow"
                ),
                "put `gputally run` inside that command",
            ),
            Self::LeftRunning => Notice::new(
                format!(
                    "the program left {process} running in the background, and what that does after the run is not in this profile"
                ),
                "keep it in the foreground and do not let it daemonise, or end the script with `wait`",
            ),
            Self::Replaced(name) => Notice::new(
                format!(
                    "{process} loaded a GPU driver but was not recorded, and its environment had lost gputally's part of {name}"
                ),
                format!(
                    "add to {name} instead of replacing it, or put `gputally run` after what sets it"
                ),
            ),
            Self::LayerOff(name) => Notice::new(
                format!(
                    "{process} loaded a Vulkan driver but not gputally's layer, since {name} was set"
                ),
                format!("unset {name}"),
            ),
            Self::NoHooks(driver) => Notice::new(
                format!(
                    "{process} loaded a driver for {}, but cleared its own environment first, or no loader put the probe in front of it",
                    driver.name()
                ),
                match driver {
                    Driver::OpenCl => {
                        "link it to an OpenCL loader that has layers, such as ocl-icd 2.3 or later"
                    }
                    Driver::Vulkan => {
                        "have it use the system's Vulkan loader; with VK_LOADER_DEBUG=layer, that says why it leaves a layer out"
                    }
                    Driver::OpenGl => {
                        "have it use the system's libEGL or libGL; OSMesa is not traced"
                    }
                    Driver::Hip => {
                        "see that nothing changes HSA_TOOLS_LIB or HSA_TOOLS_ROCPROFILER_V1_TOOLS; a ROCm that ignores them beside rocprofiler-sdk needs AMD's rocprofv3"
                    }
                    _ => {
                        "see that nothing changes CUDA_INJECTION64_PATH, and that the program is not setuid"
                    }
                },
            ),
            Self::RocmNotStarted => {
                let cause = format!("{process} loaded ROCm's runtime, which did not start");
                match gputally_rocm::driver_fault() {
                    Some(it) => Notice { cause: format!("{cause}: {}", it.cause), fix: it.fix },
                    None => Notice::new(cause, "see that the program uses the GPU"),
                }
            }
            Self::Untraced(driver) => Notice::new(
                format!("{process} loaded {}, which `gputally run` does not trace", driver.name()),
                "use the program's OpenCL back end, as with ONEAPI_DEVICE_SELECTOR=opencl:gpu",
            ),
        }
    }
}

impl Driver {
    fn is_traced(self) -> bool {
        matches!(self, Self::Cuda | Self::Vulkan | Self::OpenCl | Self::OpenGl | Self::Hip)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Cuda => "CUDA",
            Self::Vulkan => "Vulkan",
            Self::OpenCl => "OpenCL",
            Self::OpenGl => "OpenGL",
            Self::Hip | Self::RocmLibrary => "HIP or ROCm",
            Self::LevelZero => "Level Zero",
        }
    }
}
