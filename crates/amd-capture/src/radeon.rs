//! The catalogs of AMD's graphics chips.

use gputally_amd::{Generation, Gpu};
use gputally_capture::Vendor;
use gputally_core::{Catalog, Result, SampleType, vendor};
use gputally_spool::Notice;

/// AMD's Radeons, which are counted through the graphics APIs.
pub struct Radeon;

impl Vendor for Radeon {
    fn architecture(
        &self,
        arch: &str,
        sample_type: SampleType,
    ) -> Option<Result<(String, Catalog), Notice>> {
        let described = |gpu: Gpu| {
            let Gpu { target, generation, compute_units, .. } = gpu;
            let name = format!("AMD {target} ({generation}, {compute_units} compute units)");
            Ok((name, gpu.catalog(sample_type)?))
        };
        Some(find(arch)?.and_then(described).map_err(|it| Notice::without_fix(it.to_string())))
    }

    fn architectures(&self) -> String {
        let generations = Generation::ALL.map(|generation| generation.to_string()).join(", ");
        let targets = Gpu::targets().join(", ");
        format!("AMD's {generations}, a target ({targets}) or a PCI id such as 1002:744c")
    }

    fn catalogs(&self) -> Box<dyn Iterator<Item = Catalog> + '_> {
        let with_queries = |target| {
            let mut catalog = Gpu::from_name(target)?.catalog(SampleType::Discrete).ok()?;
            catalog.add_queries(|_| Ok(()));
            Some(catalog)
        };
        Box::new(Gpu::targets().into_iter().filter_map(with_queries))
    }
}

/// A chip by name, or as `1002:DEVICE[:REVISION]` or `0xDEVICE`, in hexadecimal.
fn find(arch: &str) -> Option<Result<Gpu>> {
    let arch = arch.to_ascii_lowercase();
    let hexadecimal = |id: &str| u32::from_str_radix(id.trim_start_matches("0x"), 16).ok();
    let ids: Option<Vec<_>> = arch.split(':').map(hexadecimal).collect();
    match ids.as_deref() {
        Some(&[vendor::AMD, device]) => Some(Gpu::from_ids(device, None)),
        Some(&[vendor::AMD, device, revision]) => Some(Gpu::from_ids(device, Some(revision))),
        Some(&[device]) if arch.starts_with("0x") => Some(Gpu::from_ids(device, None)),
        // Features, as in gfx1030:xnack-, do not change the counters.
        _ => arch.split(':').next().and_then(Gpu::from_name).map(Ok),
    }
}
