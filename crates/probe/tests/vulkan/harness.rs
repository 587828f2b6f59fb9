//! Runs a test's program in a process of its own, under the layer.

use std::ffi::OsString;
use std::process::{Command, Output};
use std::{env, thread};

use ash::prelude::VkResult;
use gputally_spool::Settings;
use gputally_test_layer::TestLayer;
use tempfile::TempDir;

use crate::install::install;
use crate::profile::Profile;

const CHILD: &str = "GPUTALLY_TEST_PROGRAM";

pub struct Setup {
    pub settings: Settings,
    /// The layer below ours, which can make the driver play another device.
    pub below: TestLayer,
    /// Set last, so that they replace others.
    pub variables: Vec<(String, OsString)>,
}

impl Default for Setup {
    fn default() -> Self {
        Self { settings: Settings::default(), below: TestLayer::plain(), variables: Vec::new() }
    }
}

/// Profiles a program that must end well, and break no rule.
pub fn profile(program: impl FnOnce() -> VkResult<()>) -> Profile {
    Setup::default().profile(program)
}

impl Setup {
    /// On a CPU driver that has mesh shaders and ray tracing.
    pub fn on_newer_mesa() -> Self {
        let driver = gputally_testkit::tool("mesa-backports/usr/share/vulkan/icd.d/lvp_icd.json");
        let mut variables = gputally_test_layer::radv_environment();
        variables.retain(|(name, _)| name == "LD_LIBRARY_PATH");
        variables.push(("VK_ICD_FILENAMES".into(), driver.into()));
        Self { variables, ..Self::default() }
    }

    pub fn profile(&self, program: impl FnOnce() -> VkResult<()>) -> Profile {
        let (profile, output) = self.attempt(program);
        let text =
            String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "the program ended with {}:\n{text}", output.status);
        assert!(
            !text.contains("Validation Error") && !text.contains("Validation Warning"),
            "{text}"
        );
        self.below.log();
        profile
    }

    /// Starts this test again, in which process the call runs `program` and exits.
    pub fn attempt(&self, program: impl FnOnce() -> VkResult<()>) -> (Profile, Output) {
        if env::var_os(CHILD).is_some() {
            program().unwrap();
            std::process::exit(0);
        }
        let folder = TempDir::new().unwrap();
        let output = Command::new(env::current_exe().unwrap())
            .args([
                thread::current().name().unwrap(),
                "--exact",
                "--nocapture",
                "--include-ignored",
            ])
            .env(CHILD, "1")
            .envs(install(folder.path(), &self.settings))
            .envs(self.below.environment())
            .env("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT")
            .envs(self.variables.clone())
            .output()
            .unwrap();
        (Profile::read(folder.path()), output)
    }
}
