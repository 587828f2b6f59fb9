//! Where CUPTI may be: the user's choice, the wheels of the program's Python, then the toolkit.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::{Driver, platform};

/// Files that may be CUPTI, best first. `chosen` are files or folders that the user named, and
/// `program` is what will be run.
pub fn candidates(chosen: &[PathBuf], program: Option<&OsStr>) -> Vec<PathBuf> {
    let newest = Driver::load().and_then(Driver::version).map_or(u32::MAX, |(major, _)| major);
    let names = platform::CUPTI.iter().filter(|(_, major)| *major <= newest);
    let names: Vec<&str> = names.map(|(name, _)| *name).collect();

    let chosen = chosen.iter().cloned().chain(variable("GPUTALLY_CUPTI"));
    let (mut files, mut folders): (Vec<_>, Vec<_>) = chosen.partition(|path| path.is_file());
    folders.extend(python_prefixes(program).flat_map(|prefix| wheel_folders(&prefix)));
    folders.extend(toolkit_folders());
    let inside = |folder: PathBuf| names.iter().map(move |name| folder.join(name));
    files.extend(folders.into_iter().flat_map(inside).filter(|path| path.is_file()));
    // Last, wherever the system's loader looks.
    files.extend(names.iter().map(PathBuf::from));
    files
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Links are not followed: a virtual environment's `python` is one.
fn python_prefixes(program: Option<&OsStr>) -> impl Iterator<Item = PathBuf> {
    let prefix_of = |program: &OsStr| Some(on_path(program)?.parent()?.parent()?.to_owned());
    let gputally = env::current_exe().ok();
    [
        program.and_then(prefix_of),
        variable("VIRTUAL_ENV"),
        variable("CONDA_PREFIX"),
        prefix_of("python3".as_ref()),
        gputally.and_then(|path| prefix_of(path.as_os_str())),
        variable("HOME").map(|home| home.join(".local")),
        Some("/usr/local".into()),
    ]
    .into_iter()
    .flatten()
}

fn on_path(program: &OsStr) -> Option<PathBuf> {
    if Path::new(program).components().count() > 1 {
        return std::path::absolute(program).ok();
    }
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(program)).find(|path| path.is_file())
}

fn wheel_folders(prefix: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for entry in fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with("python3") {
            for packages in ["site-packages", "dist-packages"] {
                let nvidia = entry.path().join(packages).join("nvidia");
                folders.extend([nvidia.join("cu13/lib"), nvidia.join("cuda_cupti/lib")]);
            }
        }
    }
    folders
}

fn toolkit_folders() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(variable);
    let roots = named.chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    roots.flat_map(|root| ["extras/CUPTI/lib64", "lib64", "lib"].map(|folder| root.join(folder)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_choice_comes_before_the_wheel_of_the_programs_python() {
        let root = tempfile::tempdir().unwrap();
        let make = |path: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, "").unwrap();
            path
        };
        let python = make("env/bin/python");
        let wheel = make("env/lib/python3.12/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12");
        let own = make("own/libcupti.so.12");

        let found = candidates(&[root.path().join("own")], Some(python.as_os_str()));
        let ours: Vec<_> = found.into_iter().filter(|path| path.starts_with(root.path())).collect();
        assert_eq!(ours, [own, wheel]);
    }
}
