//! Runs a test's program in a process of its own, under the layer.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Output};
use std::{env, fs, thread};

use ash::prelude::VkResult;
use gputally_spool::{FOLDER_VARIABLE, Settings};
use gputally_test_layer::TestLayer;
use tempfile::TempDir;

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

/// Makes `folder` a spool, and returns the variables that load the layer as `gputally run` does.
pub fn install(folder: &Path, settings: &Settings) -> [(&'static str, OsString); 3] {
    let manifest = include_str!("../../../cli/src/launch/layer.json");
    let mut manifest: serde_json::Value = serde_json::from_str(manifest).unwrap();
    let library =
        env::current_exe().unwrap().with_file_name(libloading::library_filename("gputally_probe"));
    manifest["layer"]["library_path"] = library.to_str().into();
    let layers = folder.join("vulkan/implicit_layer.d");
    fs::create_dir_all(&layers).unwrap();
    fs::write(layers.join("gputally.json"), manifest.to_string()).unwrap();
    settings.store(folder).unwrap();
    [
        ("GPUTALLY_VULKAN", "1".into()),
        ("XDG_CONFIG_DIRS", folder.into()),
        (FOLDER_VARIABLE, folder.into()),
    ]
}
