//! Makes the profile while the program runs, and shows it when the program has ended.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use gputally_capture::Builder;
use gputally_profile::Profile;
use gputally_report::text::shell_words;
use gputally_spool::Notice;
use gputally_vulkan::System;
use indicatif::ProgressBar;

use super::output::Output;
use crate::commands::report::print_summary;
use crate::messages::{notify, say};

/// The profile grows inside the spool, so that a killed run leaves nothing else behind.
const DRAFT: &str = "profile";

/// Takes in the spool as it grows, so that however long the run, little is left for its end.
pub struct Follower {
    stop: Sender<()>,
    thread: JoinHandle<Option<Builder>>,
}

impl Follower {
    /// Starts to follow a spool folder.
    pub fn start(spool: &Path) -> Self {
        const INTERVAL: Duration = Duration::from_secs(1);
        let (stop, stopped) = mpsc::channel();
        let spool = spool.to_owned();
        // A fault here is met again, and told, when the profile is made afresh at the end.
        let thread = thread::spawn(move || {
            let mut builder = Builder::create(&spool, &spool.join(DRAFT)).ok()?;
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                builder.catch_up().ok()?;
            }
            Some(builder)
        });
        Self { stop, thread }
    }

    /// Stops, and returns what has been built.
    pub fn stop(self) -> Option<Builder> {
        drop(self.stop);
        self.thread.join().ok()?
    }
}

/// Writes the profile and prints its summary. On a fault, it keeps the spool and says so.
pub fn conclude(output: Output, follower: Follower) {
    let progress = ProgressBar::new_spinner().with_message("gputally: writing the profile");
    progress.enable_steady_tick(Duration::from_millis(120));
    let made = make_profile(&output, follower);
    progress.finish_and_clear();

    let [name, spool] =
        [output.profile(), output.spool()].map(|path| shell_words(&[path.display().to_string()]));
    let profile = match made {
        Ok(profile) => profile,
        Err(_) if output.spool_is_gone() => return notify(&output.spool_removed_notice()),
        Err(error) => {
            let cause = format!("the program has run, but {name} was not written: {error:#}");
            let fix = format!("its records are kept; run `gputally report {spool} --save FILE`");
            return notify(&Notice::new(cause, fix));
        }
    };
    output.remove_spool();
    let (did_work, opened_device) = {
        let summary = profile.summary();
        (!summary.rows.is_empty(), !summary.devices.is_empty())
    };
    print_summary(profile);
    if did_work {
        return say(format_args!(
            "wrote {name}; for a page, `gputally report {name} -o page.html`"
        ));
    }
    if !opened_device && let Err(why) = System::adapters() {
        say(format_args!("if the program uses Vulkan: {why}"));
    }
    say(format_args!("the program did no GPU work that gputally could see, so {name} has no rows"));
}

fn make_profile(output: &Output, follower: Follower) -> anyhow::Result<Profile> {
    let draft = output.spool().join(DRAFT);
    let builder = follower.stop().map_or_else(|| Builder::create(output.spool(), &draft), Ok)?;
    drop(builder.finish()?);
    output.install(&draft)?;
    Ok(Profile::open(output.profile())?)
}
