//! A chip's catalog: the portable metrics, and every metric that CUPTI lists for it.

use std::sync::Arc;

use gputally_core::{self as core, Catalog, Counter, DriverEvent, Event, Raw, SampleType, Unit};

use crate::cupti::{Chip, Collection, Cupti, MetricInfo, candidates};
use crate::portable::{PORTABLE, Portable, default_counters, portable_twin, sets, spelt_out};
use crate::{Error, Result};

/// A chip of each CUDA architecture.
const CHIPS: [(&str, &str); 13] = [
    ("sm_70", "GV100"),
    ("sm_72", "GV11B"),
    ("sm_75", "TU104"),
    ("sm_80", "GA100"),
    ("sm_86", "GA102"),
    ("sm_87", "GA10B"),
    ("sm_89", "AD102"),
    ("sm_90", "GH100"),
    ("sm_100", "GB100"),
    ("sm_103", "GB110"),
    ("sm_110", "GB10B"),
    ("sm_120", "GB202"),
    ("sm_121", "GB20B"),
];

/// The catalog of a chip. `peak_dram_bytes_per_s` serves CUPTI 12.6, which samples no bytes.
pub fn catalog(chip: &Arc<Chip>, peak_dram_bytes_per_s: Option<f64>) -> Catalog {
    let mut catalog = Catalog::new();
    catalog.add_tag("nvidia");
    catalog.add_tag(chip.name());
    architecture_of(chip.name()).into_iter().for_each(|arch| catalog.add_tag(arch));
    if let Some(peak) = peak_dram_bytes_per_s {
        catalog.add_constant("peak_bytes_per_ns", peak / 1e9);
    }
    catalog.set_driver(Arc::new(Metrics(Arc::clone(chip))));
    PORTABLE.iter().for_each(|portable| add_portable(&mut catalog, portable, chip));
    sets().into_iter().for_each(|(name, members)| catalog.add_set(name, members));
    catalog.add_set(core::DEFAULT_GROUP, default_counters().map(String::from).collect());
    catalog.into_own(match chip.collection() {
        Collection::Ranges => SampleType::Discrete,
        Collection::Samples => SampleType::Streaming,
    })
}

/// The catalog of an architecture (`sm_90`) or a chip (`gh100`), which needs CUPTI but no GPU.
/// `None` if the name is not of NVIDIA's forms.
pub fn arch_catalog(arch: &str, sample_type: SampleType) -> Option<Result<Catalog>> {
    let arch = arch.to_ascii_uppercase();
    let is_chip = |family: &str| arch.strip_prefix(family).is_some_and(|rest| rest.len() == 3);
    let ours =
        arch.starts_with("SM_") || ["GV", "TU", "GA", "GH", "AD", "GB"].into_iter().any(is_chip);
    ours.then(|| {
        let cupti = Cupti::find(&candidates(&[], None))?;
        let plain = arch.trim_end_matches(['A', 'F']);
        let known = CHIPS.iter().find(|(name, _)| name.eq_ignore_ascii_case(plain));
        let name = known.map_or(arch.as_str(), |(_, chip)| chip);
        let chips = cupti.chips()?;
        if !chips.iter().any(|chip| chip == name) {
            let archs = CHIPS.iter().filter(|(_, chip)| chips.iter().any(|known| known == chip));
            let names: Vec<_> =
                archs.map(|(arch, _)| *arch).chain(chips.iter().map(|c| &**c)).collect();
            let cause = format!("{} has no counters for {arch}", cupti.path().display());
            return Err(Error::new(cause).with_fix(format!("choose from {}", names.join(", "))));
        }
        let collection =
            if sample_type.streams() { Collection::Samples } else { Collection::Ranges };
        // Any peak will do for listing and planning, so that both agree with a run.
        Ok(catalog(&Arc::new(Chip::named(cupti, name, collection)?), Some(f64::NAN)))
    })
}

/// Whether the values of two pieces of work add up, going by the metric's suffix.
pub fn is_additive(metric: &str) -> bool {
    [".sum", ".avg", ".min", ".max"].iter().any(|rollup| metric.ends_with(rollup))
}

/// The CUDA architecture of a chip: its own, or else that of its family's first.
fn architecture_of(chip: &str) -> Option<&'static str> {
    let is_of_family =
        |(_, first): &&(_, &str)| chip.get(..4) == first.get(..4) && *first != "GA100";
    let own = CHIPS.iter().find(|(_, name)| *name == chip);
    let turing =
        || CHIPS.iter().find(|(_, first)| chip.starts_with("TU") && first.starts_with("TU"));
    own.or_else(|| CHIPS.iter().find(is_of_family)).or_else(turing).map(|(arch, _)| *arch)
}

/// A stream also gives it under the names that it has when it is counted exactly.
fn add_portable(catalog: &mut Catalog, portable: &Portable, chip: &Chip) {
    let Portable { name, unit, about, .. } = portable;
    let streams = chip.collection() == Collection::Samples;
    let formulas = if streams { portable.for_samples } else { portable.for_ranges };
    let formula = formulas.iter().map(|formula| spelt_out(formula)).find(|formula| {
        formula.split(' ').all(|word| match word.contains('.') {
            true => chip.describe(word).is_some(),
            false => catalog.missing().iter().all(|missing| missing.name != word),
        })
    });
    let twins = portable.for_ranges.iter().filter(|it| streams && !it.contains(' '));
    let twins = twins.map(|twin| spelt_out(twin)).take(1).filter(|it| Some(it) != formula.as_ref());
    for (name, group) in [(name.to_string(), "Portable")].into_iter().chain(twins.zip(["Twins"])) {
        let text = |formula| {
            format!("group {group}\ncounter {name} = {formula}\nunit {unit}\nabout {about}")
        };
        if formula.as_ref().is_none_or(|it| catalog.define("portable", &text(it)).is_err()) {
            catalog.add_missing(&name, &why_missing(portable, chip));
        }
    }
}

fn why_missing(portable: &Portable, chip: &Chip) -> String {
    let name = chip.name();
    if portable.name.starts_with("dram_") && chip.describe_any("dram__cycles_elapsed").is_none() {
        return format!(
            "{name} shares the system's memory, and has no DRAM counters; with --exact, \
             lts__d_sectors_fill_sysmem counts the 32-byte sectors that it reads"
        );
    }
    match chip.collection() {
        Collection::Samples => format!("it cannot be sampled on {name}; use --exact"),
        Collection::Ranges => format!("CUPTI cannot count it on {name}"),
    }
}

/// What only CUPTI knows.
struct Metrics(Arc<Chip>);

impl core::Driver for Metrics {
    fn passes(&self, events: &[Event]) -> core::Result<usize> {
        Ok(self.0.configure(&event_names(events))?.passes())
    }

    fn spreads_passes(&self) -> bool {
        true
    }

    fn list(&self) -> Vec<Counter> {
        let described = |name: String| Some(counter(&name, self.0.describe_any(&name)?));
        self.0.metrics().into_iter().filter_map(described).collect()
    }

    /// Takes any suffix, or none for the usual one.
    fn find(&self, name: &str) -> Option<Counter> {
        let suffixes = ["", ".sum", ".pct", ".avg.pct_of_peak_sustained_elapsed"];
        let spellings = [name.to_owned(), name.to_ascii_lowercase()];
        let mut names =
            spellings.iter().flat_map(|name| suffixes.map(|suffix| name.clone() + suffix));
        let found = names.find_map(|name| Some(counter(&name, self.0.describe(&name)?)))?;
        let streams_wrongly = self.0.collection() == Collection::Samples
            && portable_twin(found.name()).is_some_and(|twin| twin.for_samples.is_empty());
        (!streams_wrongly).then_some(found)
    }
}

/// CUPTI's names for the events of one of our catalogs.
pub fn event_names(events: &[Event]) -> Vec<String> {
    let name = |event: &Event| match event {
        Event::Driver(event) => Some(event.name.to_string()),
        _ => None,
    };
    events.iter().filter_map(name).collect()
}

fn counter(name: &str, info: MetricInfo) -> Counter {
    let additive = is_additive(name);
    let unit = match info.dimension.as_str() {
        "percent" => Unit::Percent,
        "byte" => Unit::Bytes,
        "byte/second" => Unit::BytesPerSecond,
        "nanosecond" => Unit::Nanoseconds,
        _ if !additive => Unit::Ratio,
        cycles if cycles.ends_with("cycle") => Unit::Cycles,
        _ => Unit::Items,
    };
    Counter::from_driver(DriverEvent { id: 0, name: name.into(), additive })
        .with_group(info.hardware_unit)
        .with_description(info.description)
        .with_unit(unit)
}

/// A value from CUPTI, which gives NaN for what it did not count.
pub fn raw(value: f64) -> Raw {
    if value.is_finite() { Raw::Real(value) } else { Raw::Missing("CUPTI gave no value".into()) }
}

#[cfg(test)]
mod tests {
    use super::architecture_of;

    #[test]
    fn every_chip_of_a_family_has_its_architecture() {
        let chips = ["TU117", "GA100", "GA107", "GA10B", "AD104", "GB102", "GB205", "GB20B"];
        let numbers = [75, 80, 86, 87, 89, 100, 120, 121];
        assert_eq!(
            chips.map(|chip| architecture_of(chip).unwrap()),
            numbers.map(|n| format!("sm_{n}"))
        );
    }
}
