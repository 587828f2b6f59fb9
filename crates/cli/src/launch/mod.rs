//! Starts a program with the probe in it, and turns what it leaves into a profile.

mod conclusion;
mod counters;
mod layers;
mod names;
mod output;
mod plan;
mod title;
mod watch;

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::Arc;

use anyhow::Context;
use gputally_capture::prometheus::Board;
use gputally_capture::{Capture, Follower};
use gputally_spool::{
    self as spool, Control, Exit, Notice, Record, Settings, Start, Writer, handover,
};

use crate::embedded::{self, Probe};
use crate::messages::say;
use crate::platform::{self, Supervisor};
use crate::vendors::Vendors;
use output::Output;
pub use plan::Plan;
use plan::Underway;
use watch::Watch;
#[cfg(unix)]
pub use watch::parent_of;

/// Profiles `command`, and returns its exit status. An error means that it was not started.
pub fn profile(
    command: &[OsString],
    output: Option<&Path>,
    settings: &Settings,
    plan: &Plan,
) -> anyhow::Result<ExitCode> {
    // SAFETY: no thread has been started yet.
    unsafe { layers::leave_outer_run() };
    let supervisor = Supervisor::new().context("cannot catch signals")?;
    let settings = &mut settings.clone();
    let vendors = Vendors::for_run(settings, &command[0])?;
    let probe = embedded::unpack_probe()?;
    let mut environment = layers::environment(&probe, command)?;
    environment.extend(vendors.environment(settings, &probe.library));
    let board = plan.listen.as_deref().map(crate::listen::listen).transpose()?;
    let output = match output {
        Some(pattern) => Output::claim(&names::fill_in(pattern))?,
        None => Output::claim_unused(&names::default_stem(command))?,
    };
    let (capture, underway) = match begin(settings, plan, &vendors, &output, board) {
        Ok(begun) => begun,
        Err(error) => {
            output.remove_spool();
            return Err(error);
        }
    };
    let mut job =
        Job { command, _probe: probe, environment, output: &output, supervisor, log: None };

    let first = job.attempt(settings.clone());
    capture.remote().ask(Follower::end_program);
    let (notice, is_written) = underway.end();
    job.log(notice);
    let first = match first {
        Ok(first) => first,
        Err(error) => {
            let Job { supervisor, log, .. } = job;
            drop((log, capture.stop()));
            output.remove_spool();
            supervisor.obey_stop();
            return refuse(error);
        }
    };
    let status = job.rerun_while_wanted(first, settings);
    job.log([Record::End]);
    job.log = None;
    let Job { supervisor, .. } = job;
    supervisor.allow_interrupt();
    conclusion::conclude(output, capture, is_written);
    Ok(supervisor.end_like_program(status))
}

/// Starts all that runs beside the program.
fn begin(
    settings: &Settings,
    plan: &Plan,
    vendors: &Vendors,
    output: &Output,
    board: Option<Board>,
) -> anyhow::Result<(Capture, Underway)> {
    let spool = output.spool();
    let observers = match Control::create(spool, plan.begins_open(settings)) {
        Ok(control) => vendors.observers(settings, spool, &Arc::new(control)),
        Err(_) if !plan.needs_control() => Vec::new(),
        Err(error) => anyhow::bail!(
            "cannot map a file in {}: {error}; name a local disk with -o",
            spool.display()
        ),
    };
    let capture = Capture::start(spool, settings, observers)?;
    match plan.begin(settings, output, board, capture.remote()) {
        Ok(underway) => Ok((capture, underway)),
        Err(error) => {
            drop(capture.stop());
            Err(error)
        }
    }
}

/// The command as it may be stored and shown.
fn masked(command: &[OsString]) -> Vec<String> {
    let text = |word: &OsString| word.display().to_string();
    let variables = std::env::vars_os().map(|(name, value)| (text(&name), text(&value)));
    let words: Vec<_> = command.iter().map(text).collect();
    gputally_profile::mask_secrets_of(&words, &Vec::from_iter(variables))
}

/// The system could not start the program.
#[derive(Debug, thiserror::Error)]
#[error("cannot start {program}: {cause}")]
struct NotStarted {
    program: String,
    cause: io::Error,
}

/// A program that cannot start gets the status that a shell would give it.
fn refuse(error: anyhow::Error) -> anyhow::Result<ExitCode> {
    let error: NotStarted = error.downcast()?;
    let (status, fix) = match error.cause.kind() {
        io::ErrorKind::NotFound => (127, "check its spelling and PATH, or put ./ before its name"),
        _ => (126, "check that it is an executable file"),
    };
    say(format_args!("{error}; {fix}"));
    Ok(ExitCode::from(status))
}

/// One use of `run`, which may run the program several times.
struct Job<'a> {
    command: &'a [OsString],
    _probe: Probe,
    /// The variables that load the probe.
    environment: Vec<(OsString, OsString)>,
    output: &'a Output,
    supervisor: Supervisor,
    /// The launcher's own file in the spool.
    log: Option<Writer>,
}

/// How one run of the program ended.
struct Attempt {
    status: i32,
    wants_rerun: bool,
}

impl Job<'_> {
    fn attempt(&mut self, settings: Settings) -> anyhow::Result<Attempt> {
        let status = self.run_program(&settings)?;
        let wanted = self.output.spool().join(handover::RERUN_WANTED);
        Ok(Attempt { status, wants_rerun: std::fs::remove_file(wanted).is_ok() })
    }

    fn run_program(&mut self, settings: &Settings) -> anyhow::Result<i32> {
        let (spool, first) = (self.output.spool(), settings.attempt == 0);
        let unwritable = || format!("cannot write to {}", spool.display());
        settings.store(spool).with_context(unwritable)?;
        if first {
            self.begin_log(settings).with_context(unwritable)?;
        }
        anyhow::ensure!(!self.supervisor.asked_to_stop(), "stopped before the program started");

        let mut program = Command::new(&self.command[0]);
        program
            .args(&self.command[1..])
            .env(spool::FOLDER_VARIABLE, self.output.spool_for_program());
        program.envs(self.environment.iter().cloned());
        let mut watch = Watch::new(&program);
        let status = self
            .supervisor
            .run(&mut program, |pid| watch.follow(pid))
            .map_err(|cause| NotStarted { program: masked(self.command).swap_remove(0), cause })?;
        let causes = watch.finish(|| status != 0 || self.supervisor.asked_to_stop());
        if first {
            self.log(causes);
            self.log([Record::Exit(Exit { status, end_ns: spool::now_ns() })]);
        }
        Ok(status)
    }

    /// Returns the status of the last run.
    fn rerun_while_wanted(&mut self, mut last: Attempt, settings: &Settings) -> i32 {
        for attempt in 1.. {
            let wanted = settings.rerun && last.wants_rerun && last.status == 0;
            if !wanted || self.supervisor.asked_to_stop() {
                break;
            }
            let ordinal = attempt + 1;
            say(format_args!("passes are missing; starting run {ordinal} of the program"));
            let fault = match self.attempt(Settings { attempt, ..settings.clone() }) {
                Ok(next) => {
                    last = next;
                    (last.status != 0).then(|| format!("it ended with status {}", last.status))
                }
                Err(error) => Some(format!("{error:#}")),
            };
            if let Some(fault) = fault {
                let cause = format!("run {ordinal} of the program failed ({fault})");
                let fix = "with --rerun, the program must be able to do the same work again";
                self.log([Record::Notice(Notice::new(cause, fix))]);
                break;
            }
        }
        last.status
    }

    fn begin_log(&mut self, settings: &Settings) -> io::Result<()> {
        let run = Start {
            command: masked(self.command),
            mode: settings.run_mode(),
            counters: counters::names(&settings.counters),
            host: platform::host_name(),
            rank: spool::rank(),
            ranks: spool::ranks(),
            job: spool::job(),
            start_ns: spool::now_ns(),
        };
        let log = self.log.insert(Writer::create(self.output.spool(), "run")?);
        log.write([Record::Start(Box::new(run))].into_iter().chain(counters::listed(settings)))
    }

    /// Once the program has run, a fault of ours must not hide its status.
    fn log(&mut self, records: impl IntoIterator<Item = Record>) {
        if let Some(Err(error)) = self.log.as_mut().map(|log| log.write(records)) {
            say(format_args!("cannot write to {}: {error}", self.output.spool().display()));
            self.log = None;
        }
    }
}
