//! The Instinct GPUs, whose counters ROCm's aqlprofile collects. The blocks' sizes and limits are
//! aqlprofile's.

use std::fmt::Write;

use gputally_core::{Block, Catalog, Counter, Error, Hardware, Result, SampleType};

use crate::{number, rows};

const CHIPS: &str = include_str!("../catalogs/instinct.chips");
const EVENTS: &str = include_str!("../catalogs/instinct.events");
const COUNTERS: &str = include_str!("../catalogs/instinct.counters");

const SIMDS_PER_CU: u32 = 4;
const WAVES_PER_SIMD: u32 = 8;
/// aqlprofile numbers this many CUs in each engine, of which some are not there and count 0.
const CU_PLACES_PER_ENGINE: u32 = 16;
/// Blocks whose events rocprofiler also has with `_sum` after their names.
const WITH_SUMS: [&str; 4] = ["TA", "TD", "TCP", "TCC"];

const SETS: [(&str, &str); 4] = [
    (
        "memory",
        "dram_read_bytes dram_write_bytes L2CacheHit vector_cache_hit_percent MemUnitBusy \
         vL1dBufCoalesceRate LDSBankConflict SQ_INSTS_VMEM_RD SQ_INSTS_VMEM_WR SQ_INSTS_LDS",
    ),
    (
        "compute",
        "instructions tensor_active_percent sm_active_percent achieved_occupancy_percent VALUBusy \
         SALUBusy VALUUtilization Wavefronts",
    ),
    (
        "stalls",
        "WaveExec WaveDepWait WaveIssueWait LDSBankConflict MemUnitStalled WriteUnitStalled \
         vL1dDataPendRate L2CacheTagRamStallRate",
    ),
    (
        "roofline",
        "dram_read_bytes dram_write_bytes instructions tensor_active_percent VALUBusy TOTAL_16_OPS \
         TOTAL_32_OPS TOTAL_64_OPS",
    ),
];

/// rocprofiler makes these with one counter that adds up another.
const ACCUMULATED: [&str; 6] = [
    "MeanOccupancyPerCU",
    "MeanOccupancyPerActiveCU",
    "InstrFetchLatency",
    "LdsLatency",
    "SmemLatency",
    "VmemLatency",
];

/// One Instinct device. Set what the runtime reports before asking for a catalog, since a
/// partition has only some of its product's dies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instinct {
    /// Such as `MI300X`.
    pub product: &'static str,
    /// Its compiler target, such as `gfx942`.
    pub target: &'static str,
    /// Such as `cdna3`.
    pub family: &'static str,
    /// Accelerator dies (XCDs).
    pub dies: u32,
    /// Shader engines, over all dies.
    pub shader_engines: u32,
    /// Compute units that are in use.
    pub compute_units: u32,
}

impl Instinct {
    /// The targets that have catalogs, in the order of the columns of their events.
    pub const TARGETS: [&str; 3] = ["gfx90a", "gfx942", "gfx950"];

    /// A product (`MI300A`, `AMD Instinct MI210`), or the largest of a target (`gfx942:xnack-`)
    /// or family (`cdna3`), in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        let is_in_name = |own: &&str| {
            name.split(|it: char| !it.is_ascii_alphanumeric())
                .any(|it| it.eq_ignore_ascii_case(own))
        };
        rows(CHIPS).find(|row| row[..3].iter().any(is_in_name)).map(|row| Self::from_row(&row))
    }

    /// The product with this PCI device id.
    pub fn from_device_id(id: u32) -> Option<Self> {
        let id = format!("{id:04x}");
        rows(CHIPS).find(|row| row[6..].contains(&&*id)).map(|row| Self::from_row(&row))
    }

    fn from_row(row: &[&'static str]) -> Self {
        let [dies, shader_engines, compute_units] = [3, 4, 5].map(|at| number(row[at]));
        Self {
            product: row[0],
            target: row[1],
            family: row[2],
            dies,
            shader_engines,
            compute_units,
        }
    }

    /// Its counters for samples of this type. A block's instances are numbered by die, then by
    /// shader engine, and then by aqlprofile's `block_index`.
    pub fn catalog(&self, sample_type: SampleType) -> Result<Catalog> {
        let unsupported = |what| Error::Unsupported(format!("{} {what}", self.target));
        if sample_type != SampleType::Discrete {
            return Err(unsupported("has only discrete samples, one for each dispatch"));
        }
        let chip = Self::TARGETS.iter().position(|target| *target == self.target);
        let chip = chip.ok_or_else(|| unsupported("has no catalog of hardware counters"))?;

        let mut catalog = Self::launch_facts()?;
        catalog.set_hardware(self.hardware(chip));
        self.describe_device(&mut catalog);
        catalog.define("instinct.counters", &[COUNTERS, &event_counters(chip)].concat())?;
        for (name, members) in SETS {
            catalog.add_set(name, members.split_whitespace().map(String::from).collect());
        }
        for name in ACCUMULATED {
            catalog.add_missing(
                name,
                "it needs an accumulating counter, which only rocprofiler sets up",
            );
        }
        Ok(catalog)
    }

    /// What ROCm gives of a dispatch on any GPU, and with any pass: its time and its size.
    pub fn launch_facts() -> Result<Catalog> {
        let (mut queries, mut catalog) = (Catalog::new(), Catalog::new());
        queries.add_queries(|_| Ok(()));
        for counter in queries.find_all(["time_ns", "compute_invocations"])? {
            catalog.add(Counter::clone(&counter));
        }
        Ok(catalog)
    }

    /// How many values aqlprofile's `block_index` has for a block.
    pub fn indices(&self, block: &str) -> u32 {
        match block {
            "TA" | "TD" | "TCP" => CU_PLACES_PER_ENGINE,
            "TCC" if self.target == "gfx90a" => 32,
            "TCC" => 16,
            _ => 1,
        }
    }

    fn hardware(&self, chip: usize) -> Hardware {
        let (dies, engines) = (self.dies, self.shader_engines);
        let cus = engines.saturating_mul(CU_PLACES_PER_ENGINE);
        // The name, the instances, the counters of each, and the last event on each chip.
        let blocks = [
            ("GRBM", dies, 2, [37; 3]),
            ("CPC", dies, 2, [34; 3]),
            ("CPF", dies, 2, [31; 3]),
            ("SPI", engines, 6, [195; 3]),
            ("SQ", engines, 8, [303, 373, 373]),
            ("TA", cus, 2, [118; 3]),
            ("TD", cus, 2, [56; 3]),
            ("TCP", cus, 4, [87, 84, 84]),
            ("TCC", dies.saturating_mul(self.indices("TCC")), 4, [295, 199, 199]),
        ];
        let blocks = blocks.map(|(name, instances, counters, last_event)| Block {
            name: name.into(),
            instances: instances.clamp(1, crate::blocks::MAX_INSTANCES) as u16,
            counters,
            events: last_event[chip] + 1,
            ..Block::default()
        });
        Hardware { blocks: blocks.into(), ..Hardware::default() }
    }

    fn describe_device(&self, catalog: &mut Catalog) {
        for tag in ["amd", "cdna", "gfx9", self.family, self.target] {
            catalog.add_tag(tag);
        }
        let simds = f64::from(self.compute_units) * f64::from(SIMDS_PER_CU);
        catalog.add_constant("NUM_SHADER_ENGINES", self.shader_engines.into());
        catalog.add_constant("NUM_SHADER_ARRAYS", self.shader_engines.into());
        catalog.add_constant("NUM_CUS", self.compute_units.into());
        catalog.add_constant("NUM_SIMDS", simds);
        catalog.add_constant("MAX_WAVES", simds * f64::from(WAVES_PER_SIMD));
    }
}

/// In the notation of catalog files: a name for each of the chip's events, and rocprofiler's
/// counters for its sum over the instances.
fn event_counters(chip: usize) -> String {
    let mut text = String::from("when all\n");
    for row in rows(EVENTS).filter(|row| row[1 + chip] != "-") {
        let (name, number, unit, about) = (row[0], row[1 + chip], row[4], row[5..].join(" "));
        let (block, event) = match name.split_once('_') {
            Some(("SQC", _)) | None => ("SQ", name),
            Some(parts) => parts,
        };
        let name = if chip == 0 { name.into() } else { name.replace("TCC_EA_", "TCC_EA0_") };
        _ = writeln!(text, "event {block}.{event} = {number} PERF_SEL_{event}\ngroup {block}");
        let suffixes = if WITH_SUMS.contains(&block) { &["", "_sum"][..] } else { &[""] };
        for suffix in suffixes {
            _ = writeln!(text, "counter {name}{suffix} = sum({block}.{event})");
            _ = writeln!(text, "unit {unit}\ntype uint64\nabout {about}");
        }
    }
    text
}
