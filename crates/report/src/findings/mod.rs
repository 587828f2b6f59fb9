//! What is slow, why, and what to try. A rule whose data is missing stays silent.

mod access;
pub(crate) mod activity;
mod finding;
mod hitches;
mod host;
mod libraries;
mod needless;
mod resources;
mod roofs;
pub(crate) mod subject;
pub mod terminal;
mod waits;

use std::cmp::Reverse;

use gputally_profile::{Error, Quality, Row, Summary, WorkKind};
use rustc_hash::FxHashMap;

pub use self::finding::{Finding, Line, ShareOf};
use self::subject::{Lean, Subject};
use crate::idle::IdleView;
use crate::sites::MainLine;
use crate::text::{printable, shell_words};
use crate::units::time;
use crate::{Report, names};

/// Work that takes less of the GPU's time than this gets no finding.
const LEAST_SHARE: f64 = 0.02;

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
    let idle = IdleView::of(report)?;
    let mut findings = needless::find(report, idle.as_ref())?;
    findings.extend(about_rows(report, &findings));
    // What is lost in the mean over all ranks may yet hold them all up.
    let (shown, busy) = (IdleView::of_shown(report)?, activity::busy_devices(&report.profile)?);
    for view in idle.iter().filter(|it| it.is_sum()).map(Some).chain([shown.as_ref()]) {
        let mut found = view.map(|view| waits::find(report, view)).unwrap_or_default();
        found.extend(host::idle(report, &busy, view));
        found.retain(|new| findings.iter().all(|known| known.rule != new.rule));
        findings.extend(found);
    }
    findings.extend(hitches::find(report)?);
    findings.extend(host::tiny_launches(report));
    findings.iter_mut().for_each(|finding| finding.place = finding.line.place.clone());
    for finding in findings.iter_mut().filter(|_| !report.summary.coverage.is_whole()) {
        finding.quality = finding.quality.max(Quality::Sampled);
        finding.evidence += " This leaves out the launches that the profile lacks.";
    }
    findings.sort_by(|a, b| b.saving_ns.total_cmp(&a.saving_ns).then(a.rows.cmp(&b.rows)));
    Ok(findings)
}

/// The rows of one short name that break one rule make one finding. Rows that are `needless` for
/// the most part are not worth tuning.
fn about_rows(report: &Report, needless: &[Finding]) -> Vec<Finding> {
    let summary = &report.summary;
    let needless = needless.iter().flat_map(|it| it.rows.iter().zip(&it.row_savings_ns));
    let needless: FxHashMap<_, _> = needless.collect();
    let total_ns = summary.total_time_ns();
    let mut groups: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for (place, row) in summary.rows.iter().enumerate() {
        let Some(subject) = Subject::new(summary, row) else { continue };
        if needless.get(&place).is_some_and(|&&ns| Some(2.0 * ns) > row.total_time_ns()) {
            continue;
        }
        for mut verdict in supported_verdicts(&subject) {
            if libraries::is_a_librarys(report, row) {
                verdict = libraries::for_its_caller(verdict);
            }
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
        .map(|parts| join(parts, report, &names, total_ns))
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
    report: &Report,
    names: &names::ShortNames,
    total_ns: f64,
) -> Finding {
    parts.sort_by_key(|part| Reverse(part.time_ns() as u64));
    let savings_ns: Vec<_> = parts.iter().map(|part| (part.place, part.saving_ns())).collect();
    let quality = parts.iter().map(|part| part.quality).fold(Quality::Exact, Quality::max);
    let (count, time_ns, own_ns) =
        (parts.len(), parts.iter().map(Part::time_ns).sum::<f64>(), parts[0].time_ns());
    let Part { row, verdict, .. } = parts.swap_remove(0);

    let mut evidence = verdict.evidence;
    if count > 1 {
        evidence += &format!(
            " That is the largest of {count} such rows of this name: it takes {}, and all of them {}.",
            time(own_ns),
            time(time_ns)
        );
    }
    if quality == Quality::Shared {
        evidence += " Other work overlapped it, and may be part of these figures.";
    }
    let finding = Finding {
        name: Some(names.of(row)),
        line: MainLine::of(report, row).map(|main| Line::of(main.stack)).unwrap_or_default(),
        quality,
        command: verdict.settle.map(|flags| command(&report.summary, flags)),
        ..Finding::new(verdict.rule, verdict.title, evidence, &verdict.advice)
    };
    finding.in_rows(savings_ns, total_ns)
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
