//! The environment that loads the probe as a Vulkan layer and an OpenCL layer, and preloads it
//! for its hooks on OpenGL and CUDA.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::embedded::{self, Probe};
use crate::messages::say;

const MANIFEST: &str = include_str!("layer.json");
const LAYER_NAME: &str = "VK_LAYER_GPUTALLY_probe";

/// Where in a configuration folder the Vulkan loader looks.
const MANIFESTS: &str = "vulkan/implicit_layer.d";

/// The variables in which a run may name the probe or its folder.
const PATHS_TO_THE_PROBE: [&str; 9] = [
    "XDG_CONFIG_DIRS",
    "VK_IMPLICIT_LAYER_PATH",
    "VK_LAYER_PATH",
    "VK_ADD_LAYER_PATH",
    "OPENCL_LAYERS",
    "OCL_ICD_FILENAMES",
    "CUDA_INJECTION64_PATH",
    "NVTX_INJECTION64_PATH",
    "LD_PRELOAD",
];

/// Has the Vulkan loader leave layers out.
pub const DISABLE_LAYERS: &str = "VK_LOADER_LAYERS_DISABLE";

/// What the Vulkan loader, like every reader of `XDG_CONFIG_DIRS`, assumes when it is unset.
const DEFAULT_CONFIG_FOLDERS: &str = "/etc/xdg";

/// Variables to set in the program. Each keeps what the user has put there.
///
/// The Vulkan layer is an implicit one: those stand above the layers that the program or the user
/// enables, and are found whatever `VK_LAYER_PATH` and `VK_INSTANCE_LAYERS` say.
pub fn environment(
    probe: &Probe,
    command: &[OsString],
) -> anyhow::Result<Vec<(OsString, OsString)>> {
    if cfg!(windows) {
        return explicit_vulkan_layer(probe);
    }
    let manifests = probe.folder.join(MANIFESTS);
    write_manifest(&manifests.join("gputally.json"), &probe.library)?;

    let config_folders = users("XDG_CONFIG_DIRS").unwrap_or(DEFAULT_CONFIG_FOLDERS.into());
    let mut variables = vec![
        ("GPUTALLY_VULKAN", "1".into()),
        ("XDG_CONFIG_DIRS", appended(Some(config_folders), &probe.folder)?),
        ("OPENCL_LAYERS", appended(users("OPENCL_LAYERS"), &probe.library)?),
        // The loader of CUDA's toolkits has no layers, so there the probe enters as a driver.
        ("OCL_ICD_FILENAMES", appended(users("OCL_ICD_FILENAMES"), &probe.library)?),
    ];
    // The loader splits its list at either sign. Without this the probe traces CUDA through CUPTI.
    if probe.library.to_string_lossy().contains([' ', ':']) {
        say(
            "OpenGL is not traced, since the cache's path has a space: set GPUTALLY_CACHE to another",
        );
    } else {
        variables.push(("LD_PRELOAD", appended(users("LD_PRELOAD"), &for_glibc(&probe.library))?));
        // Otherwise AddressSanitizer ends a program in which any library comes before its own.
        let any_order = Path::new("verify_asan_link_order=0");
        variables.push(("ASAN_OPTIONS", appended(users("ASAN_OPTIONS"), any_order)?));
    }
    // This one replaces the loader's search, so it must not be set unless it already is.
    if let Some(folders) = users("VK_IMPLICIT_LAYER_PATH") {
        variables.push(("VK_IMPLICIT_LAYER_PATH", appended(Some(folders), &manifests)?));
    }
    variables.push(("VK_LOADER_LAYERS_ALLOW", with_layer("VK_LOADER_LAYERS_ALLOW", ",")));
    // Loaders before 1.3.262 know only this way past it, of which they warn the program.
    let is_in_command = command.iter().any(|word| word.to_string_lossy().contains(DISABLE_LAYERS));
    if is_in_command || users(DISABLE_LAYERS).is_some() {
        variables.push(("VK_LOADER_LAYERS_ENABLE", with_layer("VK_LOADER_LAYERS_ENABLE", ",")));
    }
    Ok(variables.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

/// The same file, by a path that only glibc's loader can follow. musl's passes over a library that
/// it cannot find, and ends the program for one that it cannot link.
fn for_glibc(library: &Path) -> PathBuf {
    const DEEPEST_FOLDER: usize = 48;
    format!("$ORIGIN{}{}", "/..".repeat(DEEPEST_FOLDER), library.display()).into()
}

/// Takes an outer run's probe out of this process's environment, since two probes in one program
/// would each record its work.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn leave_outer_run() {
    if env::var_os(gputally_spool::FOLDER_VARIABLE).is_none() {
        return;
    }
    let is_of_a_probe = |path: &PathBuf| {
        let library = embedded::probe_file_name();
        let folder =
            if path.ends_with(MANIFESTS) { path.ancestors().nth(2) } else { Some(&**path) };
        path.ends_with(&library) || folder.is_some_and(|folder| folder.join(&library).exists())
    };
    for variable in PATHS_TO_THE_PROBE {
        let Some(list) = users(variable) else { continue };
        let others = env::join_paths(env::split_paths(&list).filter(|path| !is_of_a_probe(path)));
        // SAFETY: by the contract.
        unsafe {
            match others {
                Ok(others) if !others.is_empty() => env::set_var(variable, others),
                _ => env::remove_var(variable),
            }
        }
    }
    // SAFETY: by the contract.
    unsafe { env::remove_var(gputally_spool::FOLDER_VARIABLE) };
}

/// On Windows only the registry names implicit layers, so the layer is an explicit one there.
fn explicit_vulkan_layer(probe: &Probe) -> anyhow::Result<Vec<(OsString, OsString)>> {
    say("on Windows only Vulkan work is profiled, and not in a program run as administrator");
    write_manifest(&probe.folder.join("gputally.json"), &probe.library)?;
    // The first of these makes the loader pass over the second.
    let search =
        if users("VK_LAYER_PATH").is_some() { "VK_LAYER_PATH" } else { "VK_ADD_LAYER_PATH" };
    Ok(vec![
        (search.into(), appended(users(search), &probe.folder)?),
        ("VK_INSTANCE_LAYERS".into(), with_layer("VK_INSTANCE_LAYERS", ";")),
    ])
}

/// A list of layers that holds ours, once, and the user's.
fn with_layer(variable: &str, separator: &str) -> OsString {
    let own = users(variable).unwrap_or_default().to_string_lossy().into_owned();
    let own = own.split(separator).filter(|name| !name.is_empty() && *name != LAYER_NAME);
    Vec::from_iter([LAYER_NAME].into_iter().chain(own)).join(separator).into()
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
