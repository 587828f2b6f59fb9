//! Many kernels: all of them if they are few; otherwise each target in a line, then the worst.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;

use gputally_occupancy::{Error, Occupancy, Resource, Row, Vendor, WorkgroupSource, percent};
use gputally_report::names::{self, ShortNames};
use gputally_report::table::grid::{self, Column};
use gputally_report::text::{counted, fit, printable, wrap};
use gputally_report::units::whole;
use rustc_hash::{FxHashMap, FxHashSet};

const LONGEST_LABEL: usize = 32;

#[derive(Clone, Copy)]
pub struct Options {
    pub width: usize,
    /// `None` lists every row.
    pub top: Option<usize>,
}

pub fn write(title: &str, rows: &[Row], options: Options, out: &mut dyn Write) -> io::Result<()> {
    let kernels = rows.iter().map(kernel).collect::<FxHashSet<_>>().len();
    let targets = by_target(rows);
    let kernel_count = counted(kernels as u64, "kernel", "kernels");
    let target_count = counted(targets.len() as u64, "target", "targets");
    writeln!(out, "{}: {kernel_count} on {target_count}", printable(title))?;

    let mut remarks = Vec::new();
    let shown = match options.top.filter(|&top| rows.len() > top) {
        None => rows.iter().map(|row| (row, 0)).collect(),
        Some(top) => {
            write_targets(&targets, options.width, out)?;
            let each = if targets.len() > 1 { ", each on its worst target" } else { "" };
            write!(out, "\nThe worst kernels{each}:")?;
            let all = whole(rows.len() as u64);
            remarks.push(format!(
                "--all lists all {all} rows; --kernel and --arch choose among them."
            ));
            worst_kernels(rows, top)
        }
    };
    if shown.iter().any(|&(_, others)| others > 0) {
        remarks.insert(0, "+N: the worst instance of a template that has N more.".into());
    }
    let short_names = ShortNames::new(shown.iter().map(|&(row, _)| row));
    let named = shown.iter().map(|&(row, others)| match others {
        0 => (short_names.of(row), row),
        _ => (format!("{} +{others}", short_names.of(row)), row),
    });
    let (names, shown): (Vec<String>, Vec<&Row>) = named.unzip();
    write_rows(names, &shown, options.width, out)?;

    writeln!(out)?;
    let mut remarks = assumptions(&shown).into_iter().chain(remarks);
    remarks.try_for_each(|remark| writeln!(out, "{}", wrap(&remark, options.width, 0)))
}

/// The kernels of one symbol in several files, such as a tuner's builds, are different ones.
fn kernel(row: &Row) -> (&str, Option<&str>) {
    (&row.symbol, row.file.as_deref())
}

/// Each kernel's worst row. Where the instances of templates would crowd out other kernels, the
/// worst one of each template stands for the rest, whose number it has.
fn worst_kernels(rows: &[Row], top: usize) -> Vec<(&Row, usize)> {
    let mut seen = FxHashSet::default();
    let template = |row: &Row| names::short(&row.name).split('<').next().unwrap_or_default().into();
    let kernels = rows.iter().filter(|row| seen.insert(kernel(row)));
    let kernels: Vec<(String, _)> = kernels.map(|row| (template(row), row)).collect();
    let mut instances = FxHashMap::<&str, usize>::default();
    kernels.iter().for_each(|(template, _)| *instances.entry(template).or_default() += 1);
    if kernels.len() <= top || instances.len() == 1 {
        return kernels.iter().take(top).map(|&(_, row)| (row, 0)).collect();
    }
    let firsts = kernels.iter().filter_map(|(it, row)| Some((*row, instances.remove(&**it)? - 1)));
    firsts.take(top).collect()
}

/// Each target's rows, still the worst first.
fn by_target(rows: &[Row]) -> Vec<Vec<&Row>> {
    let mut targets = BTreeMap::<_, Vec<&Row>>::new();
    for row in rows {
        // By length first, so that gfx90a comes before gfx1030.
        let length = row.arch.split(':').next().unwrap_or_default().len();
        let length =
            length - usize::from(row.vendor == Vendor::Nvidia && row.arch.ends_with(['a', 'f']));
        targets.entry((row.vendor == Vendor::Nvidia, length, &row.arch)).or_default().push(row);
    }
    targets.into_values().collect()
}

fn write_targets(targets: &[Vec<&Row>], width: usize, out: &mut dyn Write) -> io::Result<()> {
    let cells = |cell: &dyn Fn(&[&Row]) -> String| {
        targets.iter().map(|rows| cell(rows)).collect::<Vec<_>>()
    };
    let count = |is_counted: &dyn Fn(&Row) -> bool| {
        cells(&|rows| whole(rows.iter().filter(|row| is_counted(row)).count() as u64))
    };
    let below_half = |rows: &[&Row]| match rows[0].occupancy {
        Ok(_) => whole(answers(rows).filter(|it| it.fraction() < 0.5).count() as u64),
        Err(_) => "-".into(),
    };
    let columns = [
        Column::numbers("kernels", count(&|_| true)),
        Column::numbers("worst", cells(&|rows| share(rows[0]))),
        Column::numbers("median", cells(&|rows| share(rows[rows.len() / 2]))),
        Column::numbers("under 50%", cells(&below_half)),
        Column::numbers("with scratch", count(&|row| row.scratch_bytes > Some(0))),
        Column::text("mostly limited by", cells(&usual_limiter)),
    ];
    grid::write(out, &Column::text("target", cells(&|rows| target(rows[0]))), &columns, width)
}

fn answers<'a>(rows: &'a [&'a Row]) -> impl Iterator<Item = &'a Occupancy> {
    rows.iter().flat_map(|row| &row.occupancy)
}

fn usual_limiter(rows: &[&Row]) -> String {
    let mut counts = FxHashMap::<Resource, usize>::default();
    for resource in answers(rows).filter(|it| it.fraction() < 1.0).flat_map(Occupancy::limited_by) {
        *counts.entry(resource).or_default() += 1;
    }
    let usual = counts.into_iter().max_by_key(|&(resource, count)| (count, resource.name()));
    usual.map_or(String::new(), |(resource, _)| resource.label().into())
}

/// A column appears only if some row has something in it.
fn write_rows(
    names: Vec<String>,
    rows: &[&Row],
    width: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let cells =
        |cell: &dyn Fn(&Row) -> String| rows.iter().map(|row| cell(row)).collect::<Vec<_>>();
    let if_any = |heading: &str, number: &dyn Fn(&Row) -> Option<u32>| {
        let cell = |row: &Row| number(row).map_or("-".into(), |number| number.to_string());
        rows.iter().any(|row| number(row) > Some(0)).then(|| Column::numbers(heading, cells(&cell)))
    };
    let is_amd = rows.iter().all(|row| row.vendor == Vendor::Amd);
    let spills = |row: &Row| Some(row.vgpr_spills?.saturating_add(row.sgpr_spills.unwrap_or(0)));
    let recorded = |row: &Row| row.recorded.map_or("-".into(), |it| percent(it.occupancy));
    let differs = |row: &&Row| row.recorded.is_some() && recorded(row) != share(row);
    let columns = [
        Some(Column::text("target", cells(&target))),
        rows.iter()
            .any(|row| row.built_for.is_some())
            .then(|| Column::text("built for", cells(&built_for))),
        rows.iter().any(|row| row.file.is_some()).then(|| Column::text("file", files(rows))),
        Some(Column::numbers("occupancy", cells(&share))),
        rows.iter().any(differs).then(|| Column::numbers("recorded", cells(&recorded))),
        if_any("calls", &|row| row.recorded?.dispatches.try_into().ok()),
        Some(Column::numbers("threads", cells(&threads))),
        if_any(if is_amd { "VGPRs" } else { "registers" }, &|row| Some(row.kernel.registers)),
        if_any("AGPRs", &|row| Some(row.kernel.agprs)),
        if_any("SGPRs", &|row| Some(row.kernel.sgprs).filter(|_| row.vendor == Vendor::Amd)),
        if_any(if is_amd { "LDS" } else { "shared" }, &|row| Some(row.kernel.total_shared_bytes())),
        if_any("scratch", &|row| row.scratch_bytes),
        if_any("spills", &spills),
        Some(Column::text("limited by", cells(&verdict))),
    ];
    let columns: Vec<Column> = columns.into_iter().flatten().collect();
    if names.iter().all(String::is_empty) {
        return grid::write(out, &columns[0], &columns[1..], width);
    }
    grid::write(out, &Column::text("kernel", names), &columns, width)
}

fn built_for(row: &Row) -> String {
    fit(&printable(row.built_for.as_ref().unwrap_or(&row.arch)), LONGEST_LABEL).into()
}

fn target(row: &Row) -> String {
    fit(&printable(&row.arch), LONGEST_LABEL).into()
}

/// Each row's file, without the folders that all of them share.
fn files(rows: &[&Row]) -> Vec<String> {
    let paths = || rows.iter().map(|row| Path::new(row.file.as_deref().unwrap_or_default()));
    let mut folders = paths().take(1).flat_map(|first| first.ancestors().skip(1));
    let shared = folders.find(|folder| paths().all(|path| path.starts_with(folder)));
    let own = paths().map(|path| shared.and_then(|it| path.strip_prefix(it).ok()).unwrap_or(path));
    let own: Vec<String> = own.map(|path| printable(&path.to_string_lossy()).into()).collect();
    names::fitted_apart(&own, LONGEST_LABEL).into_iter().map(String::from).collect()
}

fn share(row: &Row) -> String {
    row.occupancy.as_ref().map_or("-".into(), |answer| percent(answer.fraction()))
}

fn threads(row: &Row) -> String {
    let mark = match row.workgroup_source {
        WorkgroupSource::LaunchBound => '*',
        WorkgroupSource::Default => '?',
        _ => ' ',
    };
    format!("{}{mark}", row.kernel.workgroup)
}

/// The limiters and the next step, such as `VGPRs (96 gives 62.5%)`.
fn verdict(row: &Row) -> String {
    let answer = match row.occupancy.as_ref().map_err(|error| &**error) {
        Ok(answer) => answer,
        Err(Error::Unlinked(_)) => return "not known before linking".into(),
        Err(_) => return "unknown".into(),
    };
    if let Some(reason) = answer.cannot_launch() {
        return format!("cannot launch: {reason}");
    } else if answer.fraction() == 1.0 {
        return String::new();
    }
    let limiters = answer.limited_by().map(Resource::label).collect::<Vec<_>>().join(", ");
    if row.kernel.allotted_vgprs > 0 && answer.limited_by().any(|it| it == Resource::Vgprs) {
        return format!("{limiters} (its descriptor allots {})", row.kernel.allotted_vgprs);
    }
    let Some(step) = answer.steps().into_iter().next() else { return limiters };
    let values = step.changes.iter().map(|change| match change.resource {
        Resource::Waves | Resource::Warps => format!("{} threads", change.to),
        Resource::Agprs => format!("{} AGPRs", change.to),
        _ => change.to.to_string(),
    });
    let values = values.collect::<Vec<_>>().join(", ");
    format!("{limiters} ({values} gives {})", percent(step.result.fraction()))
}

fn assumptions(rows: &[&Row]) -> Vec<String> {
    let has = |source| rows.iter().any(|row| row.workgroup_source == source);
    let is_from_binary =
        |row: &&Row| row.recorded.is_none() && row.compiler.is_none() && !row.symbol.is_empty();
    let remarks = [
        (
            has(WorkgroupSource::LaunchBound),
            "* Assumed: the kernel's launch bound. --workgroup sets a smaller size.",
        ),
        (
            has(WorkgroupSource::Default),
            "? Assumed: the kernel has no launch bound. --workgroup sets another size.",
        ),
        (
            rows.iter().any(|row| is_from_binary(row) && row.kernel.dynamic_shared_bytes == 0),
            "Sizes are in bytes. A binary does not state dynamic shared memory; --dynamic-shared adds it.",
        ),
    ];
    let remarks =
        remarks.into_iter().filter(|(applies, _)| *applies).map(|(_, remark)| remark.into());
    let compilers: BTreeSet<_> = rows.iter().filter_map(|row| row.compiler.as_deref()).collect();
    remarks
        .chain(compilers.iter().map(|it| format!("Shaders were compiled by {}.", printable(it))))
        .collect()
}
