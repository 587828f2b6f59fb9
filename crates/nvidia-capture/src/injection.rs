//! The variables by which CUDA, NVTX and the loader load the probe.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use gputally_spool::{Notice, Settings};

const CUDA: &str = "CUDA_INJECTION64_PATH";
const NVTX: &str = "NVTX_INJECTION64_PATH";

pub fn environment(settings: &Settings, probe: &Path) -> Vec<(OsString, OsString)> {
    let is_free = other_tool().is_none();
    let names = [is_free.then_some(CUDA), settings.nvtx.then_some(NVTX)].into_iter().flatten();
    let mut variables: Vec<_> = names.map(|name| (name.into(), probe.into())).collect();
    // The loader splits its list at either sign. Without this the probe traces through CUPTI.
    let can_be_listed = !probe.to_string_lossy().contains([' ', ':']);
    if is_free && can_be_listed && cfg!(unix) && crate::has_driver() {
        variables.push(appended("LD_PRELOAD", probe.as_os_str()));
        // Otherwise AddressSanitizer ends a program in which any library comes before its own.
        variables.push(appended("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref()));
    }
    variables
}

fn appended(name: &str, item: &OsStr) -> (OsString, OsString) {
    let mut list = std::env::var_os(name).unwrap_or_default();
    list.push(if list.is_empty() { "" } else { ":" });
    list.push(item);
    (name.into(), list)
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
