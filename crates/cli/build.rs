//! Builds the libraries that the command carries. Stable Cargo cannot depend on a `cdylib`, so
//! this runs Cargo again, with a target folder of its own.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// Each is the package `gputally-NAME`, and is left in `OUT_DIR/NAME`.
const LIBRARIES: [&str; 2] = ["probe", "gpa"];

fn main() -> io::Result<()> {
    let out = PathBuf::from(variable("OUT_DIR"));
    println!("cargo::rerun-if-changed=build.rs");

    // Clippy links nothing, so it is spared the build.
    let built = if cfg!(clippy) { None } else { Some(build_libraries(&out)?) };
    for name in LIBRARIES {
        let bytes = match &built {
            Some(folder) => read_library(&folder.join(file_name(name)))?,
            None => Vec::new(),
        };
        let mut hasher = DefaultHasher::new();
        hasher.write(&bytes);
        println!("cargo::rustc-env=GPUTALLY_{}_HASH={:016x}", name.to_uppercase(), hasher.finish());
        fs::write(out.join(name), bytes)?;
    }
    Ok(())
}

/// Returns the folder that holds them.
fn build_libraries(out: &Path) -> io::Result<PathBuf> {
    let workspace = Path::new(&variable("CARGO_MANIFEST_DIR")).join("../..");
    watch_manifests(&workspace)?;

    // Not under `OUT_DIR`, which moves whenever the command's dependencies change.
    let target_dir = out.ancestors().nth(2).unwrap_or(out).join("gputally-carried");
    let (target, profile) = (variable("TARGET"), variable("PROFILE"));
    let mut cargo = Command::new(variable("CARGO"));
    cargo.current_dir(&workspace).args(["build", "--locked", "--target", &target]);
    cargo.args(LIBRARIES.map(|name| format!("--package=gputally-{name}")));
    if profile == "release" {
        // As one unit, a launch's path through the probe touches far less code.
        cargo.args(["--release", "--config=profile.release.lto=true"]);
        cargo.arg("--config=profile.release.codegen-units=1");
    }
    // The outer Cargo holds the locks on the folders that the user has set.
    cargo.arg("--target-dir").arg(&target_dir).env("CARGO_BUILD_BUILD_DIR", &target_dir);
    if !cargo.stdout(io::stderr()).status()?.success() {
        return Err(io::Error::other("the probe or the GPUPerfAPI library failed to build"));
    }
    Ok(target_dir.join(target).join(profile))
}

fn watch_manifests(workspace: &Path) -> io::Result<()> {
    let mut manifests = vec![workspace.join("Cargo.toml"), workspace.join("Cargo.lock")];
    for entry in fs::read_dir(workspace.join("crates"))? {
        manifests.push(entry?.path().join("Cargo.toml"));
    }
    for manifest in manifests.iter().filter(|manifest| manifest.exists()) {
        println!("cargo::rerun-if-changed={}", manifest.display());
    }
    Ok(())
}

/// Reads a library, and watches the sources that Cargo lists for it as a rule of Make.
fn read_library(library: &Path) -> io::Result<Vec<u8>> {
    let rule = fs::read_to_string(library.with_extension("d"))?.replace("\\ ", "\0");
    for source in rule.split_ascii_whitespace().skip(1) {
        println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
    }
    fs::read(library)
}

fn file_name(name: &str) -> String {
    match variable("CARGO_CFG_TARGET_OS").as_str() {
        "windows" => format!("gputally_{name}.dll"),
        _ => format!("libgputally_{name}.so"),
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("Cargo sets {name}: {error}"))
}
