//! AMD's compute stack: the catalogs of its Instinct GPUs.

use gputally_amd::Instinct;
use gputally_capture::Vendor;
use gputally_core::{Catalog, SampleType};
use gputally_spool::Notice;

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

    fn catalogs(&self) -> Box<dyn Iterator<Item = Catalog> + '_> {
        let catalog = |target| Instinct::from_name(target)?.catalog(SampleType::Discrete).ok();
        Box::new(Instinct::TARGETS.into_iter().filter_map(catalog))
    }
}

/// As in `1002:74a1` or `0x74a1`.
fn by_pci_id(arch: &str) -> Option<Instinct> {
    let id = arch.strip_prefix("1002:").or(arch.strip_prefix("0x"))?.split(':').next()?;
    Instinct::from_device_id(u32::from_str_radix(id, 16).ok()?)
}
