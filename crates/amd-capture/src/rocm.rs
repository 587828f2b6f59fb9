//! AMD's compute stack: the catalogs of its Instinct GPUs, and the way into its runtime.

use std::ffi::OsString;
use std::path::Path;

use gputally_amd::Instinct;
use gputally_capture::Vendor;
use gputally_core::{Catalog, SampleType};
use gputally_spool::{Notice, Settings};

const TOOLS: &str = "HSA_TOOLS_LIB";
/// Without this, ROCr loads no such tool into a process that has rocprofiler-sdk, as PyTorch's does.
const BESIDE_THE_SDK: &str = "HSA_TOOLS_ROCPROFILER_V1_TOOLS";

/// AMD's compute stack.
pub struct Rocm;

impl Vendor for Rocm {
    fn architecture(
        &self,
        arch: &str,
        sample_type: SampleType,
    ) -> Option<Result<(String, Catalog), Notice>> {
        let gpu = Instinct::from_name(arch).or_else(|| by_pci_id(arch))?;
        let Instinct { target, product, compute_units, .. } = gpu;
        let name = format!("AMD {target} ({product}, {compute_units} compute units)");
        let refusal =
            |error: gputally_core::Error| Notice::new(error.to_string(), "leave out --streaming");
        Some(gpu.catalog(sample_type).map(|catalog| (name, catalog)).map_err(refusal))
    }

    fn architectures(&self) -> String {
        format!("an Instinct's ({})", Instinct::TARGETS.join(", "))
    }

    fn catalogs(&self) -> Box<dyn Iterator<Item = Catalog> + '_> {
        let catalog = |target| Instinct::from_name(target)?.catalog(SampleType::Discrete).ok();
        Box::new(Instinct::TARGETS.into_iter().filter_map(catalog))
    }

    fn environment(&self, _: &Settings, probe: &Path) -> Vec<(OsString, OsString)> {
        let users = std::env::var(TOOLS).unwrap_or_default();
        let tools = with_probe(&users, &probe.to_string_lossy());
        let variables = [(TOOLS.into(), tools.into()), (BESIDE_THE_SDK.into(), "1".into())];
        variables.into_iter().filter(|_| cfg!(target_os = "linux")).collect()
    }
}

/// A list of tools that ends with the probe, which so sees the program's packets first. An outer
/// run's probe makes way. ROCr splits the list at spaces, unless they are quoted or escaped.
fn with_probe(tools: &str, probe: &str) -> String {
    let mut tools = tools.trim();
    if Path::new(tools).file_name() == Path::new(probe).file_name() {
        let mut spaces = tools.rmatch_indices(' ').map(|(at, _)| at);
        tools = &tools[..spaces.find(|&at| !tools[..at].ends_with('\\')).unwrap_or(0)];
    }
    let probe = probe.replace('\\', "\\\\").replace(' ', "\\ ").replace('"', "\\\"");
    format!("{tools} {probe}").trim_start().into()
}

/// As in `1002:74a1` or `0x74a1`.
fn by_pci_id(arch: &str) -> Option<Instinct> {
    let id = arch.strip_prefix("1002:").or(arch.strip_prefix("0x"))?.split(':').next()?;
    Instinct::from_device_id(u32::from_str_radix(id, 16).ok()?)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn the_probe_follows_the_users_tools_and_replaces_an_outer_runs() {
        let outer = super::with_probe("tool.so", "/my cache/libgputally_probe.so");
        assert_eq!(outer, r"tool.so /my\ cache/libgputally_probe.so");
        let inner = "/inner/libgputally_probe.so";
        assert_eq!(super::with_probe(&outer, inner), format!("tool.so {inner}"));
        assert_eq!(super::with_probe("/outer/libgputally_probe.so", inner), inner);
    }
}
