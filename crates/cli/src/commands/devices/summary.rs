//! What one device can count, and why it cannot count the rest.

use std::fmt;

use gputally_core::{Catalog, SampleType, Source};
use gputally_report::text::counted;

use super::{Api, Opened};

/// More names than this, with one reason, are cut short in the table.
const MOST_NAMES: usize = 6;

#[derive(serde::Serialize)]
pub struct Summary {
    pub id: String,
    api: &'static str,
    pub name: String,
    pub driver: String,
    /// What gives discrete samples their hardware counters.
    hardware_source: Option<&'static str>,
    pub can: Vec<Ability>,
    pub cannot: Vec<Gap>,
    pub note: Option<String>,
}

#[derive(serde::Serialize)]
pub struct Ability {
    samples: String,
    software: usize,
    derived: usize,
    hardware: usize,
}

#[derive(serde::Serialize)]
pub struct Gap {
    what: Vec<String>,
    /// The cause, and the fix if there is one.
    reason: String,
}

impl Summary {
    pub fn of(opened: &Opened) -> Self {
        let mut summary = Self {
            id: opened.id.clone(),
            api: opened.api.name(),
            name: opened.name.clone(),
            driver: opened.driver.clone(),
            hardware_source: opened.hardware.as_ref().ok().copied(),
            can: Vec::new(),
            cannot: Vec::new(),
            note: untried(opened),
        };
        if let Err(reason) = &opened.hardware {
            summary.lacks("hardware counters in discrete samples".into(), reason);
        }
        for sample_type in [SampleType::Discrete, SampleType::Streaming, SampleType::Instructions] {
            match opened.device.catalog(sample_type) {
                Ok(catalog) => summary.add(&catalog),
                Err(error) => summary.lacks(format!("{sample_type} samples"), &error.to_string()),
            }
        }
        summary
    }

    fn add(&mut self, catalog: &Catalog) {
        let count = |source| catalog.counters().iter().filter(|it| it.source() == source).count();
        self.can.push(Ability {
            samples: catalog.sample_type().to_string(),
            software: count(Source::Software),
            derived: count(Source::Derived),
            hardware: count(Source::Hardware) + catalog.len() - catalog.counters().len(),
        });
        let suffix = if catalog.sample_type().streams() { " in a stream" } else { "" };
        for missing in catalog.missing() {
            self.lacks(format!("{}{suffix}", missing.name), &missing.reason);
        }
    }

    fn lacks(&mut self, what: String, reason: &str) {
        match self.cannot.iter_mut().find(|gap| gap.reason == reason) {
            Some(gap) => gap.what.push(what),
            None => self.cannot.push(Gap { what: vec![what], reason: reason.into() }),
        }
    }
}

fn untried(opened: &Opened) -> Option<String> {
    let (source, hardware) = match opened.api {
        Api::Cuda => return None,
        Api::Hip => ("ROCm", "AMD"),
        _ => (*opened.hardware.as_ref().ok()?, "real"),
    };
    Some(format!(
        "gputally's use of {source} has not run on {hardware} hardware: \
         `gputally check --device {}` checks it against known answers",
        opened.id
    ))
}

impl fmt::Display for Ability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds =
            [(self.software, "software"), (self.derived, "derived"), (self.hardware, "hardware")];
        let phrase = |(count, kind): (usize, &str)| {
            counted(count as u64, &format!("{kind} counter"), &format!("{kind} counters"))
        };
        let phrases: Vec<_> =
            kinds.into_iter().filter(|(count, _)| *count > 0).map(phrase).collect();
        let colon = if phrases.is_empty() { "" } else { ": " };
        write!(f, "{} samples{colon}{}", self.samples, phrases.join(", "))
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shown, rest) = self.what.split_at(self.what.len().min(MOST_NAMES));
        let more =
            if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        write!(f, "{}{more}: {}", shown.join(", "), self.reason)
    }
}
