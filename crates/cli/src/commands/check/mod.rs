//! `gputally check`: runs workloads with known answers on the user's devices.

mod rocm;

use std::io::{self, Write};
use std::process::ExitCode;

use gputally_conformance::opengl::OpenGlRig;
use gputally_conformance::vulkan::VulkanRig;
use gputally_conformance::{Check, Outcome};
use gputally_report::text::counted;

use super::devices::{self, Api, Opened, Origin, write_line};
use super::format::Format;
use crate::messages::say;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 if every value is right, 1 if any is not, 2 on an error.")]
pub struct Args {
    /// A device's id or a part of its name, as `gputally devices` shows them [default: every GPU]
    #[arg(long, short)]
    device: Option<String>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Be the HIP program that is checked
    #[arg(long, hide = true)]
    workload: bool,
}

#[derive(serde::Serialize)]
struct Checked {
    version: &'static str,
    passed: bool,
    rows: Vec<DeviceCheck>,
}

#[derive(serde::Serialize)]
struct DeviceCheck {
    id: String,
    name: String,
    driver: String,
    scenarios: Vec<Scenario>,
}

#[derive(serde::Serialize)]
struct Scenario {
    name: &'static str,
    /// `ok`, `wrong`, `failed` or `skipped`.
    outcome: &'static str,
    /// How many values were compared.
    values: usize,
    /// The wrong values, the error, or why it was skipped.
    details: Vec<String>,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    if args.workload {
        return rocm::be_the_workload().map(|()| ExitCode::SUCCESS);
    }
    let apis = [Api::Hip, Api::Vulkan, Api::OpenGl];
    let mut chosen = devices::matching(args.device.as_deref(), &apis)?;
    if args.device.is_none() && chosen.iter().any(Opened::is_gpu) {
        chosen.retain(Opened::is_gpu);
    }
    let rows: Vec<_> = chosen.into_iter().map(check).collect();
    let passed = rows.iter().flat_map(|row| &row.scenarios).all(Scenario::passed);
    let checked = Checked { version: env!("CARGO_PKG_VERSION"), passed, rows };
    devices::print(args.format, &checked, |out| write_table(&checked, out))?;
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn check(device: Opened) -> DeviceCheck {
    say(format_args!("checking {}", device.id));
    let outcomes = match run(&device) {
        Ok(outcomes) => outcomes,
        Err(error) => vec![("setting up", Outcome::Failed(error.to_string()))],
    };
    let scenarios =
        outcomes.into_iter().map(|(name, outcome)| Scenario::new(name, outcome)).collect();
    DeviceCheck { id: device.id, name: device.name, driver: device.driver, scenarios }
}

fn run(device: &Opened) -> anyhow::Result<Vec<(&'static str, Outcome)>> {
    match &device.origin {
        Origin::Hip(gpu) => Ok(rocm::scenarios(gpu, device.hardware.as_ref().err())),
        Origin::Vulkan(adapter) => {
            Ok(VulkanRig::new(adapter.open()?, &Default::default())?.run_all().scenarios)
        }
        Origin::OpenGl(index, flavour) => {
            Ok(gputally_conformance::run(&OpenGlRig::new(*index, *flavour)?).scenarios)
        }
        Origin::Other => anyhow::bail!("this API has no workloads"),
    }
}

impl Scenario {
    fn new(name: &'static str, outcome: Outcome) -> Self {
        let (outcome, values, details) = match outcome {
            Outcome::Skipped(reason) => ("skipped", 0, vec![reason]),
            Outcome::Failed(error) => ("failed", 0, vec![error]),
            Outcome::Checked(checks) => {
                let wrong: Vec<_> =
                    checks.iter().filter(|it| !it.passed()).map(Check::to_string).collect();
                (if wrong.is_empty() { "ok" } else { "wrong" }, checks.len(), wrong)
            }
        };
        Self { name, outcome, values, details }
    }

    fn passed(&self) -> bool {
        matches!(self.outcome, "ok" | "skipped")
    }
}

fn write_table(checked: &Checked, out: &mut dyn Write) -> io::Result<()> {
    const WIDTH: usize = 39;
    const MOST_DETAILS: usize = 8;
    for row in &checked.rows {
        write_line(out, &row.id, 11, &format!("{}, on {}", row.name, row.driver))?;
        for scenario in &row.scenarios {
            let mut lines: Vec<_> = scenario.details.iter().take(MOST_DETAILS).cloned().collect();
            if scenario.details.len() > MOST_DETAILS {
                lines.push(format!(
                    "and {} more: see --format json",
                    scenario.details.len() - MOST_DETAILS
                ));
            } else if lines.is_empty() {
                lines.push(counted(scenario.values as u64, "value", "values"));
            }
            let mut label = format!("  {:9}{}", scenario.outcome, scenario.name);
            for line in lines {
                write_line(out, &std::mem::take(&mut label), WIDTH, &line)?;
            }
        }
        writeln!(out)?;
    }
    let verdict = match checked.passed {
        true => "every value is as arithmetic says",
        false => "some values are not as arithmetic says: do not rely on those counters",
    };
    writeln!(out, "gputally {}: {verdict}", checked.version)
}
