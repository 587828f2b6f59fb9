//! What the scenarios found.

use std::fmt;

use gputally_core::{Error, Result, Value};

use crate::Expected;

/// One counter of one sample.
#[derive(Clone, Debug)]
pub struct Check {
    /// The counter's name in GPUPerfAPI, or else its own.
    pub counter: String,
    /// What arithmetic says.
    pub expected: Expected,
    /// What the back end said.
    pub measured: Value,
}

impl Check {
    /// Whether the value is right.
    pub fn passed(&self) -> bool {
        self.measured.number().is_some_and(|number| self.expected.admits(number))
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { counter, expected, measured } = self;
        match measured.number() {
            Some(number) => write!(f, "{counter} is {number}, expected {expected}"),
            None => {
                write!(f, "{counter} is unavailable: {}", measured.reason().unwrap_or_default())
            }
        }
    }
}

/// How one scenario went.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// It ran, with these values.
    Checked(Vec<Check>),
    /// The device cannot do it, for this reason.
    Skipped(String),
    /// A call failed.
    Failed(String),
}

/// A value that a driver is known to get wrong.
#[derive(Clone, Copy, Debug)]
pub struct KnownFailure {
    /// The scenario's name.
    pub scenario: &'static str,
    /// The counters' names in GPUPerfAPI.
    pub counters: &'static [&'static str],
    /// What the driver does.
    pub cause: &'static str,
}

/// Each scenario's name and outcome.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// In the order run.
    pub scenarios: Vec<(&'static str, Outcome)>,
    /// Whether results have timed out, so that later ones would too.
    stalled: bool,
}

impl Report {
    /// Runs a scenario, unless the device is `lacking` something for it.
    pub(crate) fn add(
        &mut self,
        name: &'static str,
        lacking: Option<String>,
        scenario: impl FnOnce() -> Result<Vec<Check>>,
    ) {
        let lacking = lacking.or(self.stalled.then(|| "earlier results never came".into()));
        let outcome = lacking.map(Outcome::Skipped).unwrap_or_else(|| match scenario() {
            Ok(checks) => Outcome::Checked(checks),
            Err(error) => {
                self.stalled = matches!(error, Error::Timeout(_));
                Outcome::Failed(error.to_string())
            }
        });
        self.scenarios.push((name, outcome));
    }

    /// Every check, with its scenario's name.
    pub fn checks(&self) -> impl Iterator<Item = (&'static str, &Check)> {
        self.scenarios.iter().flat_map(|(name, outcome)| {
            let checks = if let Outcome::Checked(checks) = outcome { &checks[..] } else { &[] };
            checks.iter().map(|check| (*name, check))
        })
    }

    /// The counters that were right about a value other than 0.
    pub fn proven_counters(&self) -> std::collections::BTreeSet<&str> {
        let proofs = self.checks().filter(|(_, check)| check.passed() && check.expected.least > 0);
        proofs.map(|(_, check)| check.counter.as_str()).collect()
    }

    /// A line for each failure that is not declared, and for each declared one that did not happen.
    pub fn surprises(&self, known: &[KnownFailure]) -> Vec<String> {
        let wrong: Vec<_> = self.checks().filter(|(_, check)| !check.passed()).collect();
        let declared: Vec<_> = known
            .iter()
            .flat_map(|it| it.counters.iter().map(|name| (it.scenario, *name)))
            .collect();
        let errors = self.scenarios.iter().filter_map(|(name, outcome)| match outcome {
            Outcome::Failed(error) => Some(format!("{name}: {error}")),
            _ => None,
        });
        let undeclared =
            wrong.iter().filter(|(name, check)| !declared.contains(&(name, &check.counter)));
        let mended = declared.iter().filter(|(scenario, counter)| {
            !wrong.iter().any(|(name, check)| name == scenario && check.counter == *counter)
        });
        errors
            .chain(undeclared.map(|(name, check)| format!("{name}: {check}")))
            .chain(
                mended.map(|(name, counter)| format!("{name}: {counter} was to fail, and did not")),
            )
            .collect()
    }

    /// # Panics
    /// If there are [`Report::surprises`].
    #[track_caller]
    pub fn assert_conforms(&self, known: &[KnownFailure]) {
        let surprises = self.surprises(known);
        assert!(surprises.is_empty(), "{}", surprises.join("\n"));
    }
}
