//! The environment that loads the probe as a Vulkan layer and an OpenCL layer.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::embedded::{self, Probe};
use crate::messages::say;

const MANIFEST: &str = include_str!("layer.json");
const LAYER_NAME: &str = "VK_LAYER_GPUTALLY_probe";

/// What the Vulkan loader, like every reader of `XDG_CONFIG_DIRS`, assumes when it is unset.
const DEFAULT_CONFIG_FOLDERS: &str = "/etc/xdg";

/// Variables to set in the program. Each keeps what the user has put there.
///
/// The Vulkan layer is an implicit one: those stand above the layers that the program or the user
/// enables, and are found whatever `VK_LAYER_PATH` and `VK_INSTANCE_LAYERS` say.
pub fn environment(probe: &Probe) -> anyhow::Result<Vec<(OsString, OsString)>> {
    if cfg!(windows) {
        return explicit_vulkan_layer(probe);
    }
    let manifests = probe.folder.join("vulkan/implicit_layer.d");
    write_manifest(&manifests.join("gputally.json"), &probe.library)?;

    let config_folders = users("XDG_CONFIG_DIRS").unwrap_or(DEFAULT_CONFIG_FOLDERS.into());
    let mut variables = vec![
        ("GPUTALLY_VULKAN", "1".into()),
        ("XDG_CONFIG_DIRS", appended(Some(config_folders), &probe.folder)?),
        ("OPENCL_LAYERS", appended(users("OPENCL_LAYERS"), &probe.library)?),
        // The loader of CUDA's toolkits has no layers, so there the probe enters as a driver.
        ("OCL_ICD_FILENAMES", appended(users("OCL_ICD_FILENAMES"), &probe.library)?),
    ];
    // This one replaces the loader's search, so it must not be set unless it already is.
    if let Some(folders) = users("VK_IMPLICIT_LAYER_PATH") {
        variables.push(("VK_IMPLICIT_LAYER_PATH", appended(Some(folders), &manifests)?));
    }
    if users("VK_LOADER_LAYERS_DISABLE").is_some() {
        let mut allowed = OsString::from(LAYER_NAME);
        allowed
            .extend(users("VK_LOADER_LAYERS_ALLOW").into_iter().flat_map(|own| [",".into(), own]));
        variables.push(("VK_LOADER_LAYERS_ALLOW", allowed));
    }
    Ok(variables.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

/// On Windows only the registry names implicit layers, so the layer is an explicit one there.
fn explicit_vulkan_layer(probe: &Probe) -> anyhow::Result<Vec<(OsString, OsString)>> {
    say("on Windows only Vulkan work is profiled, and not in a program run as administrator");
    write_manifest(&probe.folder.join("gputally.json"), &probe.library)?;
    // The first of these makes the loader pass over the second.
    let search =
        if users("VK_LAYER_PATH").is_some() { "VK_LAYER_PATH" } else { "VK_ADD_LAYER_PATH" };
    let mut layers = OsString::from(LAYER_NAME);
    layers.extend(users("VK_INSTANCE_LAYERS").into_iter().flat_map(|own| [";".into(), own]));
    Ok(vec![
        (search.into(), appended(users(search), &probe.folder)?),
        ("VK_INSTANCE_LAYERS".into(), layers),
    ])
}

fn write_manifest(path: &Path, library: &Path) -> anyhow::Result<()> {
    let mut manifest: serde_json::Value = serde_json::from_str(MANIFEST)?;
    manifest["layer"]["library_path"] = serde_json::to_value(library)?;
    embedded::install(path, format!("{manifest:#}\n").as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))
}

fn users(variable: &str) -> Option<OsString> {
    env::var_os(variable).filter(|value| !value.is_empty())
}

fn appended(list: Option<OsString>, path: &Path) -> anyhow::Result<OsString> {
    let mut paths: Vec<PathBuf> = list.iter().flat_map(env::split_paths).collect();
    paths.retain(|present| present != path);
    paths.push(path.to_owned());
    Ok(env::join_paths(paths)?)
}
