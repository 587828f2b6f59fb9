//! The variables by which CUDA and NVTX load the probe.

use std::ffi::OsString;
use std::path::Path;

use gputally_spool::{Notice, Settings};

const CUDA: &str = "CUDA_INJECTION64_PATH";
const NVTX: &str = "NVTX_INJECTION64_PATH";

pub fn environment(settings: &Settings, probe: &Path) -> Vec<(OsString, OsString)> {
    let is_free = other_tool().is_none();
    let names = [is_free.then_some(CUDA), settings.nvtx.then_some(NVTX)].into_iter().flatten();
    names.map(|name| (name.into(), probe.into())).collect()
}

/// Why CUDA work will not be traced, if so.
pub fn warning() -> Option<Notice> {
    Some(Notice::new(
        format!("CUDA work is not traced: {} is injected already", other_tool()?.display()),
        format!("run gputally outside that tool, or unset {CUDA}"),
    ))
}

/// The driver loads one injection, and taking another's place would change the program.
fn other_tool() -> Option<OsString> {
    let is_ours = std::env::var_os(gputally_spool::FOLDER_VARIABLE).is_some();
    std::env::var_os(CUDA).filter(|path| !path.is_empty() && !is_ours)
}
