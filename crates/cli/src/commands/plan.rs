//! `gputally plan`: the passes that counters need, and what forces each.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Arc;

use gputally_core::{Catalog, Counter, CounterRequest, Event, Limit, PassPlan, Plan, PlanOptions};
use gputally_report::table::width_of;
use gputally_report::text::{counted, printable, wrap};
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::counters::{Target, TargetArgs};
use super::format::Format;
use super::report::deliver;

#[derive(clap::Args)]
pub struct Args {
    /// Counters, groups or sets of them, with commas between, or `all`
    #[arg(long, required = true, value_delimiter = ',', value_name = "NAMES")]
    counters: Vec<String>,
    #[command(flatten)]
    target: TargetArgs,
    /// Put at most this many hardware events in a pass; GPUPerfAPI stops at 120
    #[arg(long, value_name = "N")]
    max_events: Option<NonZeroUsize>,
    /// List each pass's events too
    #[arg(short, long)]
    verbose: bool,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let request = args.target.request(&args.counters)?;
    let target = args.target.open(&request)?;
    let mut options = PlanOptions::default();
    options.max_events_per_pass = args.max_events.map(usize::from);
    let plan = choose(&target.catalog, &request)
        .and_then(|counters| Plan::new(&target.catalog, counters, &options))
        .map_err(|error| target.explain(error))?;
    deliver(None, |out| match args.target.format {
        Format::Table => write_table(&target, &plan, args.verbose, out),
        Format::Json => write_json(&target, &plan, out),
    })?;
    Ok(ExitCode::SUCCESS)
}

/// The counters that the names stand for, each once.
fn choose(catalog: &Catalog, request: &CounterRequest) -> gputally_core::Result<Vec<Arc<Counter>>> {
    let mut counters = catalog.find_all(request.names.iter().map(|asked| &asked.name))?;
    let mut seen = FxHashSet::default();
    counters.retain(|counter| seen.insert(counter.name().to_owned()));
    Ok(counters)
}

fn counter_names<'p>(plan: &'p Plan, pass: &PassPlan) -> Vec<&'p str> {
    pass.counters().iter().map(|position| plan.counters()[*position].name()).collect()
}

/// What the pass counts, with the instances of one event as one name.
fn event_names(catalog: &Catalog, pass: &PassPlan) -> Vec<String> {
    let active = pass.driver_job().map(|job| &job.events[..]).unwrap_or_default();
    let others = pass.events().iter().filter(|event| !matches!(event, Event::Driver(_)));
    catalog.event_names(&others.chain(active).cloned().collect::<Vec<_>>())
}

/// The counters whose inputs come from different repetitions of the work.
fn split_counters(plan: &Plan) -> Vec<&str> {
    let mut passes = vec![0; plan.counters().len()];
    plan.passes().iter().flat_map(PassPlan::counters).for_each(|position| passes[*position] += 1);
    let counters = plan.counters().iter().zip(passes);
    counters.filter(|(_, passes)| *passes > 1).map(|(counter, _)| counter.name()).collect()
}

fn write_table(target: &Target, plan: &Plan, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let columns = width_of(&io::stdout());
    let field =
        |label: &str, text: &str| wrap(&format!("  {label:<11}{}", printable(text)), columns, 13);
    let counters = counted(plan.counters().len() as u64, "counter", "counters");
    let passes = counted(plan.passes().len() as u64, "pass", "passes");
    writeln!(out, "{}: {counters} in {passes}", printable(&target.name))?;
    for (number, pass) in (1..).zip(plan.passes()) {
        let stage = pass.stage().map(|stage| format!(" (shader stages: {stage})"));
        writeln!(out, "\nPass {number}{}", stage.unwrap_or_default())?;
        if let Some(limit) = pass.forced_by() {
            writeln!(out, "{}", field("forced by", &limit.to_string()))?;
        }
        writeln!(out, "{}", field("counters", &counter_names(plan, pass).join(", ")))?;
        if verbose {
            writeln!(out, "{}", field("events", &event_names(&target.catalog, pass).join(", ")))?;
        }
    }
    let split = split_counters(plan).join(", ");
    if !split.is_empty() {
        let note =
            format!("These fit no one pass, so they need the work to repeat exactly: {split}");
        writeln!(out, "\n{}", wrap(&printable(&note), columns, 2))?;
    }
    Ok(())
}

fn write_json(target: &Target, plan: &Plan, out: &mut dyn Write) -> io::Result<()> {
    let pass = |pass: &PassPlan| {
        json!({
            "counters": counter_names(plan, pass),
            "events": event_names(&target.catalog, pass),
            "stage": pass.stage().map(|stage| stage.to_string()),
            "limit": pass.forced_by().map(Limit::code),
            "forced_by": pass.forced_by().map(Limit::to_string),
        })
    };
    let document = json!({
        "target": target.name,
        "counters": plan.counters().iter().map(|counter| counter.name()).collect::<Value>(),
        "pass_count": plan.passes().len(),
        "passes": plan.passes().iter().map(pass).collect::<Value>(),
        "split_counters": split_counters(plan),
    });
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}
