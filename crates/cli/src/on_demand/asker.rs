//! The side of `gputally capture`.

use std::io::{self, BufReader, ErrorKind, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;

use anyhow::{Context, anyhow, bail, ensure};
use gputally_profile::{Replacement, check_destination, remove_stale_logs};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::{Answer, Request, SocketPlace, finding, receive, send};
use crate::messages::say;

/// Takes a capture of the run that has this process, into `output`.
pub fn ask(pid: u32, duration_ns: Option<u64>, output: &Path) -> anyhow::Result<()> {
    let unwritable = || format!("cannot write {}", output.display());
    check_destination(output)?;
    drop(Replacement::begin(output).with_context(unwritable)?);
    let spool = finding::spool_of(pid)?;
    let stream = connect(pid, &spool.reachable)?;
    end_early_on_signal(stream.try_clone()?)?;
    send(&stream, &Request { duration_ns })?;

    let mut answers = BufReader::new(&stream);
    let gone = || {
        let spool = spool.named.display();
        format!(
            "the run's gputally stopped in mid-capture; `gputally report {spool}` reads what it had"
        )
    };
    let (bytes, program_ended) = loop {
        match receive(&mut answers).ok().with_context(gone)? {
            Answer::Begun if duration_ns.is_none() => say("capturing, until Ctrl-C"),
            Answer::Begun => say("capturing; Ctrl-C ends it early"),
            Answer::Refused(why) => bail!(why),
            Answer::Profile { bytes, program_ended } => break (bytes, program_ended),
        }
    };
    let mut file = Replacement::begin(output).with_context(unwritable)?;
    let copied = io::copy(&mut answers.take(bytes), file.file()).with_context(unwritable)?;
    ensure!(copied == bytes, gone());
    check_destination(output)?;
    file.commit().with_context(unwritable)?;
    remove_stale_logs(output);
    if program_ended && duration_ns.is_some() {
        say("the program ended in mid-capture, so the profile is shorter than was asked");
    }
    Ok(())
}

fn connect(pid: u32, spool: &Path) -> anyhow::Result<UnixStream> {
    let connected = SocketPlace::open(spool).and_then(|place| UnixStream::connect(place.path()));
    connected.map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            anyhow!("the run of process {pid} takes no captures; start it with --armed")
        }
        ErrorKind::PermissionDenied => finding::not_ours(pid),
        ErrorKind::ConnectionRefused => {
            anyhow!("the gputally that started process {pid} has ended")
        }
        _ => anyhow!("cannot reach the run of process {pid}: {error}"),
    })
}

/// The first signal asks for the profile so far, and the second ends this process.
fn end_early_on_signal(stream: UnixStream) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::spawn(move || {
        let mut signals = signals.forever();
        signals.next();
        let _ = stream.shutdown(Shutdown::Write);
        signals.for_each(|signal| _ = emulate_default_handler(signal));
    });
    Ok(())
}
