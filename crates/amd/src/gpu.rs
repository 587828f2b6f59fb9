//! Which chip a device is, and how large.

use std::fmt;

use gputally_core::{Error, Result};

use crate::{number, rows};

const CHIPS: &str = include_str!("../catalogs/chips");

/// A family of chips with the same events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    /// RDNA.
    Gfx10,
    /// RDNA 2.
    Gfx103,
    /// RDNA 3 and 3.5.
    Gfx11,
    /// RDNA 4.
    Gfx12,
}

impl Generation {
    /// Every generation that has a catalog, oldest first.
    pub const ALL: [Self; 4] = [Self::Gfx10, Self::Gfx103, Self::Gfx11, Self::Gfx12];

    /// Its name in catalogs, and then the others that it goes by.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Gfx10 => &["gfx10", "gfx10.1", "gfx101", "rdna", "rdna1"],
            Self::Gfx103 => &["gfx103", "gfx10.3", "gfx10_3", "rdna2"],
            Self::Gfx11 => &["gfx11", "rdna3"],
            Self::Gfx12 => &["gfx12", "rdna4"],
        }
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|generation| generation.names().contains(&name))
    }
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.names()[0])
    }
}

/// One device. Set what the driver reports before asking for a catalog.
#[derive(Clone, Debug, PartialEq)]
pub struct Gpu {
    /// Whose events it has.
    pub generation: Generation,
    /// Its compiler target, such as `gfx1100`.
    pub target: &'static str,
    /// Its PCI revision, if that was given.
    pub revision: Option<u32>,
    /// Shader engines.
    pub shader_engines: u32,
    /// Shader arrays, over all engines.
    pub shader_arrays: u32,
    /// Compute units that are in use.
    pub compute_units: u32,
    /// SIMDs, over all compute units.
    pub simds: u32,
    /// Wave slots of each SIMD.
    pub waves_per_simd: u32,
    /// Vector registers of each SIMD.
    pub vgprs_per_simd: u32,
    /// Shared memory of each compute unit, in bytes.
    pub lds_bytes_per_cu: u32,
    /// Ticks of the timers in a second.
    pub timestamp_hz: f64,
    /// The blocks as the driver reports them, which then count instead of the tables. A block that
    /// is not among them cannot be counted.
    pub driver_blocks: Option<Vec<DriverBlock>>,
}

/// A block as `VK_AMD_gpa_interface` reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DriverBlock {
    /// `blockType`.
    pub id: u32,
    /// `instanceCount`.
    pub instances: u32,
    /// `maxEventID`: the highest event that it takes.
    pub max_event: u32,
    /// How many events an instance counts at once in a discrete sample, if that is known.
    pub counters: Option<u32>,
    /// The same in a stream.
    pub streaming_counters: Option<u32>,
}

impl Gpu {
    /// The chip with this PCI device id. Without a known revision, it is the largest with the id.
    pub fn from_ids(device_id: u32, revision: Option<u32>) -> Result<Self> {
        let id = format!("{device_id:04x}");
        let exact = |row: &Vec<&str>| {
            let listed =
                row[7..].iter().filter_map(|cell| cell.strip_prefix(&id)?.strip_prefix(':'));
            listed
                .flat_map(|list| list.split(','))
                .any(|own| u32::from_str_radix(own, 16).ok() == revision)
        };
        let has_id =
            |row: &Vec<&str>| row[7..].iter().any(|cell| cell.split(':').next() == Some(&id));
        let lines = CHIPS.lines().filter(|line| line.contains(&id));
        let rows: Vec<_> = lines.flat_map(rows).filter(has_id).collect();
        let row = rows.iter().find(|row| exact(row)).or(rows.first());
        row.map(|row| Self { revision, ..Self::from_row(row) }).ok_or_else(|| {
            Error::Unsupported(format!(
                "AMD device 0x{id} has no catalog of hardware counters: there are catalogs for the \
                 known chips of gfx10, gfx10.3, gfx11 and gfx12"
            ))
        })
    }

    /// The largest chip of a generation (`gfx11`, `rdna3`) or target (`gfx1102`), in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let generation = Generation::named(&name);
        let chips = rows(CHIPS).map(|row| Self::from_row(&row));
        let named = chips.filter(|chip| chip.target == name || Some(chip.generation) == generation);
        named.min_by_key(|chip| std::cmp::Reverse(chip.compute_units))
    }

    /// Every compiler target that [`Self::from_name`] takes.
    pub fn targets() -> Vec<&'static str> {
        let mut targets: Vec<_> = rows(CHIPS).map(|row| row[0]).collect();
        targets.dedup();
        targets
    }

    fn from_row(row: &[&'static str]) -> Self {
        let [engines, arrays, compute_units, waves, vgprs] =
            [2, 3, 4, 5, 6].map(|at| number(row[at]));
        Self {
            generation: Generation::named(row[1]).expect("the table of chips names a generation"),
            target: row[0],
            revision: None,
            shader_engines: engines,
            shader_arrays: engines * arrays,
            compute_units,
            simds: 2 * compute_units,
            waves_per_simd: waves,
            vgprs_per_simd: vgprs,
            lds_bytes_per_cu: 64 << 10,
            timestamp_hz: 1e8,
            driver_blocks: None,
        }
    }

    /// Wave slots of the whole device.
    pub fn max_waves(&self) -> u32 {
        self.simds.saturating_mul(self.waves_per_simd)
    }

    /// Why this chip must not stream counters, if so. These are the chips that GPUPerfAPI refuses.
    pub fn cannot_stream(&self) -> Option<&'static str> {
        match self.target {
            "gfx1031" | "gfx1034" => {
                Some("its firmware uses the same hardware, and the GPU may hang")
            }
            "gfx1033" | "gfx1035" | "gfx1036" | "gfx1103" => Some("its streams give wrong values"),
            _ => None,
        }
    }
}
