//! Loads the layer that cargo built beside this executable.

use std::ffi::OsString;
use std::path::Path;
use std::{env, fs};

use gputally_spool::{FOLDER_VARIABLE, Settings};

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
