//! Each launch's occupancy, as the `.occupancy` file of AMD's Radeon Compute Profiler has it.

use std::io::{self, Write};

use gputally_occupancy::rcp::{Dispatch, File};
use gputally_profile::{Profile, Row, Summary, WorkKind};

use crate::occupancy;

/// Writes a line for each launch whose occupancy is known.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let summary = profile.summary();
    let lines: Vec<_> = summary.rows.iter().map(|row| line(summary, row)).collect();
    let mut file = File::default();
    if let Some((program, arguments)) = summary.run.command.split_first() {
        (file.application, file.arguments) = (program.clone(), arguments.join(" "));
    }
    let launches = profile.launches().filter_map(|launch| match launch {
        Ok(launch) => {
            let mut line = lines[launch.row].clone()?;
            // A process's id is its main thread's.
            line.thread = launch.thread.unwrap_or(summary.processes[launch.process].pid).into();
            Some(Ok(line))
        }
        Err(error) => Some(Err(error.into())),
    });
    file.write_lines(count(summary), launches, out)
}

/// How many lines the file has.
pub fn count(summary: &Summary) -> u64 {
    let known = summary.rows.iter().filter(|row| line(summary, row).is_some());
    known.fold(0, |sum, row| sum.saturating_add(row.calls))
}

fn line(summary: &Summary, row: &Row) -> Option<Dispatch> {
    let answer = occupancy::of(summary, row).filter(|_| row.kind != WorkKind::Region)?;
    let device = &summary.devices[row.device];
    let threads = row.workgroups().map(|groups| groups * f64::from(answer.kernel().workgroup));
    let threads = summary.number(row, gputally_profile::portable::COMPUTE_INVOCATIONS).or(threads);
    let mut line = Dispatch::new(&answer, &row.name, &device.name);
    // The format has no way to say "not known".
    line.compute_units = device.units.unwrap_or(0);
    line.global_size = threads.unwrap_or(0.0) as u64;
    Some(line)
}
