//! The architectures that the calculator knows.

mod lookup;
pub(crate) mod tables;

use std::fmt;

use crate::{Error, Kernel, Occupancy};

/// A GPU architecture, such as `gfx942` or `sm_90`.
#[derive(Clone, Copy)]
pub struct Target {
    name: &'static str,
    pub(crate) limits: Limits,
}

#[derive(Clone, Copy)]
pub(crate) enum Limits {
    Amd(&'static tables::Amd),
    Nvidia(&'static tables::Nvidia),
}

/// Who makes a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Vendor {
    /// GCN, CDNA and RDNA.
    Amd,
    /// The `sm_` architectures.
    Nvidia,
}

impl Target {
    /// Finds an architecture (`gfx90a:xnack+`, `sm_90a`, `9.0`), a product (`MI300X`,
    /// `RX 7900 XTX`) or a driver's device name (`NVIDIA H100 80GB HBM3`), in any letter case.
    pub fn find(name: &str) -> Result<Self, Error> {
        lookup::find(name)
    }

    /// Every known target: AMD's, then NVIDIA's, the oldest first.
    pub fn all() -> impl Iterator<Item = Self> {
        let amd = tables::AMD.iter().map(|row| (&row.names, Limits::Amd(row)));
        let nvidia = tables::NVIDIA.iter().map(|row| (&row.names, Limits::Nvidia(row)));
        amd.chain(nvidia)
            .flat_map(|(names, limits)| names.iter().map(move |name| Self { name, limits }))
    }

    /// What fits of this kernel. Fails only if an input has no meaning here, as wave32 on GCN.
    pub fn occupancy(self, kernel: &Kernel) -> Result<Occupancy, Error> {
        Occupancy::new(self, kernel)
    }

    /// The compiler's name for it, without feature suffixes.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Who makes it.
    pub fn vendor(self) -> Vendor {
        match self.limits {
            Limits::Amd(_) => Vendor::Amd,
            Limits::Nvidia(_) => Vendor::Nvidia,
        }
    }

    /// Its generation, such as `CDNA 3` or `Hopper`.
    pub fn family(self) -> &'static str {
        match self.limits {
            Limits::Amd(limits) => &limits.family,
            Limits::Nvidia(limits) => &limits.family,
        }
    }

    /// The products and code names that stand for it.
    pub fn products(self) -> impl Iterator<Item = &'static str> {
        let rows = tables::PRODUCTS.iter().filter(move |row| row.target == self.name);
        rows.flat_map(|row| row.products.split('|'))
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Target {}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name)
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_product_names_its_own_target() {
        for row in tables::PRODUCTS.iter() {
            for product in row.products.split('|') {
                assert_eq!(Target::find(product).unwrap().name(), row.target, "{product}");
            }
        }
    }
}
