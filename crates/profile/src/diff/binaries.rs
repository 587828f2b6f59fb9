//! The occupancy and resources of each kernel and target in two binaries. Nothing here is noisy.

use gputally_occupancy::{Row, Vendor};

use super::{Amount, Comparison, Known, Side, pair_up};
use crate::Metric;

/// A metric's name in `gputally occupancy`, its unit, the vendor that has it, and its value.
type Entry = (&'static str, &'static str, Option<Vendor>, fn(&Row) -> Option<f64>);

const AMD: Option<Vendor> = Some(Vendor::Amd);
const NVIDIA: Option<Vendor> = Some(Vendor::Nvidia);

const METRICS: [Entry; 11] = [
    ("occupancy", "fraction", None, |row| Some(row.occupancy.as_ref().ok()?.fraction())),
    ("resident_waves", "count", None, |row| {
        Some(row.occupancy.as_ref().ok()?.resident_waves().into())
    }),
    ("registers", "count", NVIDIA, |row| Some(row.kernel.registers.into())),
    ("shared_bytes", "bytes", NVIDIA, |row| Some(row.kernel.shared_bytes.into())),
    ("vgprs", "count", AMD, |row| Some(row.kernel.registers.into())),
    ("agprs", "count", AMD, |row| Some(row.kernel.agprs.into())),
    ("sgprs", "count", AMD, |row| Some(row.kernel.sgprs.into())),
    ("lds_bytes", "bytes", AMD, |row| Some(row.kernel.shared_bytes.into())),
    ("scratch_bytes", "bytes", None, |row| row.scratch_bytes.map(f64::from)),
    ("vgpr_spills", "count", AMD, |row| row.vgpr_spills.map(f64::from)),
    ("sgpr_spills", "count", AMD, |row| row.sgpr_spills.map(f64::from)),
];

impl Comparison {
    /// Compares the kernels of two binaries, on each target that both have.
    pub fn of_binaries(before: &[Row], after: &[Row]) -> Self {
        let metrics = METRICS.map(|(name, unit, ..)| Metric {
            follows_time: false,
            formula: None,
            name: name.into(),
            unit: unit.into(),
            description: String::new(),
            additive: false,
        });
        let targets = [before, after].map(|rows| {
            Vec::from_iter(std::collections::BTreeSet::from_iter(rows.iter().map(|it| &*it.arch)))
        });
        let warning = (targets[0] != targets[1]).then(|| {
            let [before, after] = targets.map(|names| names.join(", "));
            format!("the binaries are for different targets: {before} and {after}")
        });
        let pairs = pair_up(side(before), side(after));
        Self {
            of_binaries: true,
            metrics: metrics.into(),
            pairs,
            warnings: Vec::from_iter(warning),
            ..Self::default()
        }
    }
}

/// Where a library holds a name twice, the copy with the lower occupancy stands for both.
fn side(rows: &[Row]) -> Side {
    let mut rows: Vec<_> = rows.iter().collect();
    rows.sort_by_key(|row| {
        std::cmp::Reverse(row.occupancy.as_ref().map_or(0, |it| it.resident_waves()))
    });
    let values = |row: &Row| METRICS.iter().map(|entry| known(row, entry)).collect();
    let mut side = Side::new();
    side.extend(rows.into_iter().map(|row| ((row.name.clone(), row.arch.clone()), values(row))));
    side
}

fn known(row: &Row, &(_, _, vendor, value): &Entry) -> Known {
    match (value(row), &row.occupancy) {
        _ if vendor.is_some_and(|vendor| vendor != row.vendor) => Known::Inapplicable,
        (Some(value), _) => Known::Amount(Amount::exact(value)),
        (None, Err(error)) => Known::Unavailable(error.to_string().into()),
        (None, Ok(_)) => Known::Unavailable("the binary does not say".into()),
    }
}
