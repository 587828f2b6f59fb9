//! `gputally counters`: searches and describes counters.

mod json;
mod known;
mod table;
mod target;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::bail;
use gputally_core::{Catalog, Counter, Source};

pub use known::check_names;
pub(super) use target::{Target, TargetArgs, parse_request};

use super::format::Format;
use super::report::deliver;

#[derive(clap::Args)]
pub struct Args {
    /// A counter's name, or words to look for in names, groups and descriptions; * matches anything
    pattern: Vec<String>,
    #[command(flatten)]
    target: TargetArgs,
    /// Only the counters of one source
    #[arg(long, value_enum, ignore_case = true)]
    source: Option<SourceArg>,
    /// Describe each counter in full, with its formula and inputs
    #[arg(short, long)]
    verbose: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SourceArg {
    /// Formulas over events
    Derived,
    /// Raw events, and the counters that a driver lists
    Hardware,
    /// Queries of the graphics API
    Software,
}

/// What is shown.
struct Found<'t> {
    target: &'t Target,
    /// The counter whose name is the pattern comes first.
    counters: Vec<Arc<Counter>>,
    is_named: bool,
    /// Whether the hardware's blocks were asked for.
    with_blocks: bool,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let target = args.target.open(&args.target.request(&[])?)?;
    let found = args.search(&target)?;
    deliver(None, |out| match args.target.format {
        Format::Table => table::write(&found, args.verbose, out),
        Format::Json => json::write(&found, out),
    })?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn search<'t>(&self, target: &'t Target) -> anyhow::Result<Found<'t>> {
        let source = self.source.map(|source| match source {
            SourceArg::Derived => Source::Derived,
            SourceArg::Hardware => Source::Hardware,
            SourceArg::Software => Source::Software,
        });
        let is_wanted = |counter: &Arc<Counter>| source.is_none_or(|own| own == counter.source());
        let pattern = (!self.pattern.is_empty()).then(|| self.pattern.join(" "));
        let with_blocks = source == Some(Source::Hardware) && pattern.is_none();
        let mut counters = candidates(&target.catalog, with_blocks || pattern.is_some());
        counters.retain(is_wanted);
        let Some(pattern) = &pattern else {
            return Ok(Found { target, counters, is_named: false, with_blocks });
        };
        let words: Vec<_> = pattern.split_whitespace().map(str::to_lowercase).collect();
        counters.retain(|counter| words.iter().all(|word| matches(counter, word)));
        let named = match target.catalog.find(pattern) {
            Ok(named) if counters.is_empty() && !is_wanted(&named) => {
                bail!("{} is a {} counter: leave out --source", named.name(), named.source())
            }
            Ok(named) => Some(named).filter(is_wanted),
            Err(miss) if counters.is_empty() => return Err(target.explain(miss)),
            Err(_) => None,
        };
        if let Some(named) = &named {
            counters.retain(|counter| counter.name() != named.name());
            counters.insert(0, Arc::clone(named));
        }
        Ok(Found { target, counters, is_named: named.is_some(), with_blocks })
    }
}

fn candidates(catalog: &Catalog, with_events: bool) -> Vec<Arc<Counter>> {
    let events = if with_events { catalog.named_events() } else { Vec::new() };
    catalog.counters().iter().cloned().chain(events).collect()
}

/// A word with a `*` must match a whole name. Any other may be anywhere.
fn matches(counter: &Counter, word: &str) -> bool {
    let names = [counter.name(), counter.gpa_name().unwrap_or_default()];
    if word.contains('*') {
        return names.iter().any(|name| matches_wildcards(&name.to_lowercase(), word));
    }
    let mut texts = names.into_iter().chain([counter.group(), counter.description()]);
    texts.any(|text| text.to_lowercase().contains(word))
}

fn matches_wildcards(name: &str, pattern: &str) -> bool {
    let mut pieces = pattern.split('*');
    let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back().unwrap_or_default());
    let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle
        .and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}
