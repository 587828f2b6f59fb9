//! One kernel in full: each resource, what it allows, and the next steps.

use std::io::{self, Write};

use gputally_occupancy::{Limit, Occupancy, Row, Target, WorkgroupSource, percent};
use gputally_report::table::grid::{self, Column};
use gputally_report::text::{counted, fit, printable, wrap};

const WIDTH: usize = 100;
const LONGEST_NAME: usize = 1000;

pub fn write(row: &Row, out: &mut dyn Write) -> io::Result<()> {
    if !row.name.is_empty() {
        writeln!(out, "{}\n", fit(&printable(&row.name), LONGEST_NAME))?;
    }
    let answer = match &row.occupancy {
        Ok(answer) => answer,
        Err(error) => return writeln!(out, "No occupancy: {}", printable(&error.to_string())),
    };
    writeln!(out, "{answer}")?;
    facts(row, answer).iter().try_for_each(|fact| writeln!(out, "  {fact}"))?;
    write_limits(answer, out)?;
    for (index, step) in answer.steps().iter().enumerate() {
        writeln!(out, "{} {step}", if index == 0 { "\nNext step:" } else { "       or:" })?;
    }
    Ok(())
}

fn facts(row: &Row, answer: &Occupancy) -> Vec<String> {
    let (one, many) =
        if answer.mode().is_some() { ("workgroup", "workgroups") } else { ("block", "blocks") };
    let source = match row.workgroup_source {
        WorkgroupSource::Required => " (the size that it requires)",
        WorkgroupSource::LaunchBound => " (assumed: its launch bound; see --workgroup)",
        WorkgroupSource::Default => " (assumed; see --workgroup)",
        _ => "",
    };
    let groups = counted(answer.resident_groups().into(), one, many);
    let mut facts = vec![format!("{groups} of {} threads{source}", row.kernel.workgroup)];
    facts.extend(answer.compiler_waves_per_simd().filter(|_| row.compiler.is_none()).map(
        |waves| {
            let waves = counted(waves.into(), "wave", "waves");
            format!("wave{}; the compiler's figure is {waves} per SIMD", answer.wave_size())
        },
    ));
    let nonzero = |count: Option<u32>| count.filter(|&count| count > 0);
    facts.extend(
        nonzero(row.scratch_bytes).map(|bytes| format!("{bytes} B of scratch for each thread")),
    );
    facts.extend(nonzero(row.vgpr_spills).map(|count| format!("{count} VGPRs spilled")));
    facts.extend(nonzero(row.sgpr_spills).map(|count| format!("{count} SGPRs spilled")));
    let allotted = [(row.kernel.allotted_vgprs, "VGPRs"), (row.kernel.allotted_sgprs, "SGPRs")];
    facts.extend(allotted.iter().filter(|(count, _)| *count > 0).map(|(count, registers)| {
        format!(
            "its descriptor allots {count} {registers}, more than it uses; see amdgpu_waves_per_eu"
        )
    }));
    facts.extend(
        row.built_for.as_ref().map(|it| format!("its code was built for {}", printable(it))),
    );
    facts.extend(
        row.compiler
            .as_ref()
            .map(|it| format!("wave{}; compiled by {}", answer.wave_size(), printable(it))),
    );
    facts.extend(row.recorded.map(|it| format!("the file records {}", percent(it.occupancy))));
    facts
}

fn write_limits(answer: &Occupancy, out: &mut dyn Write) -> io::Result<()> {
    let limits: Vec<Limit> = answer.limits().collect();
    let cells = |cell: &dyn Fn(&Limit) -> String| limits.iter().map(cell).collect::<Vec<_>>();
    let allowed = |each: u32| {
        cells(&|it| {
            it.groups.map_or("any".into(), |groups| groups.saturating_mul(each).to_string())
        })
    };
    let binds = |it: &Limit| it.groups == Some(answer.resident_groups()) && answer.fraction() < 1.0;
    let groups = if answer.mode().is_some() { "workgroups" } else { "blocks" };
    let columns = [
        Column::numbers("used", cells(&|it| it.used.to_string())),
        Column::numbers("allocated", cells(&|it| it.allocated.to_string())),
        Column::numbers(format!("allows\n{groups}"), allowed(1)),
        Column::numbers(
            format!("allows\n{}", answer.waves_name()),
            allowed(answer.waves_per_group()),
        ),
        Column::text("", cells(&|it| if binds(it) { "<- limits" } else { "" }.into())),
    ];
    grid::write(
        out,
        &Column::text("resource", cells(&|it| it.resource.label().into())),
        &columns,
        WIDTH,
    )
}

pub fn write_targets(out: &mut dyn Write) -> io::Result<()> {
    const INDENT: usize = 28;
    Target::all().try_for_each(|target| {
        let products = wrap(&target.products().collect::<Vec<_>>().join(", "), WIDTH - INDENT, 0);
        let products = products.replace('\n', &format!("\n{:INDENT$}", ""));
        writeln!(out, "{}", format!("{target:16}{:12}{products}", target.family()).trim_end())
    })
}
