//! What is slow, why, and what to try. A rule whose data is missing stays silent.

mod access;
pub(crate) mod activity;
mod hitches;
mod host;
mod resources;
mod roofs;
pub(crate) mod subject;
pub mod terminal;

use std::cmp::Reverse;

use gputally_profile::{Error, Quality, Row, Summary, WorkKind};
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use self::subject::{Lean, Subject};
use crate::text::{counted, printable, shell_words};
use crate::{Report, names};

/// Work that takes less of the GPU's time than this gets no finding.
const LEAST_SHARE: f64 = 0.02;

/// One thing to improve. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The rule that found it, such as `memory-bound`. Scripts may rely on these.
    pub rule: &'static str,
    /// What is wrong, in a few words.
    pub title: &'static str,
    /// The short name of the work that it is about; none if it is about the whole program.
    pub name: Option<String>,
    /// That work's places in the summary's rows, the most affected first.
    #[serde(skip)]
    pub rows: Vec<usize>,
    /// The most time that mending it could save, over the whole run.
    pub saving_ns: f64,
    /// That time as a share of the GPU's time.
    pub saving_percent: f64,
    /// How the least certain of its figures is known.
    #[serde(serialize_with = "as_text")]
    pub quality: Quality,
    /// The figures that show it.
    pub evidence: String,
    /// What to try.
    pub advice: String,
    /// The command that collects the counters which would settle it.
    pub command: Option<String>,
}

/// What a rule has to say.
struct Verdict {
    rule: &'static str,
    title: &'static str,
    /// The most that could be saved, as a share of the subject's time.
    saving: f64,
    evidence: String,
    advice: String,
    /// The flags of `run` that would settle it.
    settle: Option<&'static str>,
}

/// The findings, by falling time that could be saved.
pub fn find(report: &Report) -> Result<Vec<Finding>, Error> {
    let mut findings =
        Vec::from_iter(host::idle(report, &activity::busy_devices(&report.profile)?));
    findings.extend(about_rows(&report.summary));
    findings.extend(hitches::find(report)?);
    findings.extend(host::tiny_launches(&report.summary));
    for finding in findings.iter_mut().filter(|_| !report.summary.coverage.is_whole()) {
        finding.quality = finding.quality.max(Quality::Sampled);
        finding.evidence += " This leaves out the launches that the profile lacks.";
    }
    findings.sort_by(|a, b| b.saving_ns.total_cmp(&a.saving_ns).then(a.rows.cmp(&b.rows)));
    Ok(findings)
}

/// The rows of one short name that break one rule make one finding.
fn about_rows(summary: &Summary) -> Vec<Finding> {
    let total_ns = summary.total_time_ns();
    let mut groups: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for (place, row) in summary.rows.iter().enumerate() {
        let Some(subject) = Subject::new(summary, row) else { continue };
        for verdict in supported_verdicts(&subject) {
            let part = Part { place, row, quality: subject.quality(), verdict };
            groups.entry((part.verdict.rule, names::of(row))).or_default().push(part);
        }
    }
    let matters = |parts: &Vec<Part>| {
        parts.iter().map(Part::time_ns).sum::<f64>() >= LEAST_SHARE * total_ns && total_ns > 0.0
    };
    let names = names::ShortNames::new(&summary.rows);
    groups
        .into_values()
        .filter(matters)
        .map(|parts| join(parts, summary, &names, total_ns))
        .collect()
}

/// Those that hold at both ends of the figures' intervals.
fn supported_verdicts(subject: &Subject) -> Vec<Verdict> {
    let mut supported = verdicts(subject);
    for lean in [Lean::Low, Lean::High] {
        let there =
            if supported.is_empty() { Vec::new() } else { verdicts(&subject.leaning(lean)) };
        supported.retain(|verdict| there.iter().any(|other| other.rule == verdict.rule));
    }
    supported
}

fn verdicts(subject: &Subject) -> Vec<Verdict> {
    if subject.row.kind == WorkKind::Region {
        return access::overdraw(subject).into_iter().collect();
    }
    // A copy has no code to tune, and a collective's time is a wait for other ranks.
    if subject.row.kind == WorkKind::Copy || subject.row.is_collective() {
        return Vec::new();
    }
    let causes = [
        resources::small_grid(subject).or_else(|| resources::low_occupancy(subject)),
        resources::tensor_cores_unused(subject),
        access::bank_conflicts(subject),
        access::uncoalesced(subject),
    ];
    let mut verdicts: Vec<_> = causes.into_iter().flatten().collect();
    let unexplained = verdicts.is_empty();
    verdicts
        .extend(roofs::bound(subject).or_else(|| roofs::latency(subject).filter(|_| unexplained)));
    verdicts
}

/// One row's part in a finding.
struct Part<'a> {
    place: usize,
    row: &'a Row,
    quality: Quality,
    verdict: Verdict,
}

impl Part<'_> {
    fn time_ns(&self) -> f64 {
        self.row.total_time_ns().unwrap_or(0.0)
    }

    fn saving_ns(&self) -> f64 {
        self.verdict.saving.clamp(0.0, 1.0) * self.time_ns()
    }
}

fn join(
    mut parts: Vec<Part>,
    summary: &Summary,
    names: &names::ShortNames,
    total_ns: f64,
) -> Finding {
    parts.sort_by_key(|part| Reverse(part.time_ns() as u64));
    let saving_ns = parts.iter().map(Part::saving_ns).sum::<f64>().round();
    let quality = parts.iter().map(|part| part.quality).fold(Quality::Exact, Quality::max);
    let rows: Vec<_> = parts.iter().map(|part| part.place).collect();
    let Part { row, verdict, .. } = parts.swap_remove(0);

    let mut evidence = verdict.evidence;
    if rows.len() > 1 {
        let others = counted(rows.len() as u64 - 1, "other row is", "other rows are");
        evidence += &format!(" {others} alike.");
    }
    if quality == Quality::Shared {
        evidence += " Other work overlapped it, and may be part of these figures.";
    }
    Finding {
        rule: verdict.rule,
        title: verdict.title,
        name: Some(names.of(row)),
        rows,
        saving_ns,
        saving_percent: (100.0 * saving_ns / total_ns).min(100.0),
        quality,
        evidence,
        advice: verdict.advice,
        command: verdict.settle.map(|flags| command(summary, flags)),
    }
}

fn command(summary: &Summary, flags: &str) -> String {
    const LONGEST: usize = 400;
    let words = &summary.run.command;
    // With its line breaks spelled out, a script would no longer run.
    let can_be_pasted = words.iter().all(|word| printable(word) == *word);
    let program =
        Some(shell_words(words)).filter(|it| can_be_pasted && (1..LONGEST).contains(&it.len()));
    format!("gputally run {flags} -- {}", program.as_deref().unwrap_or("PROGRAM"))
}

fn as_text<S: Serializer>(quality: &Quality, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(quality)
}
