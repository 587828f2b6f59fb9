//! Writes the profile when the program has ended, and shows it.

use std::time::Duration;

use gputally_capture::{Capture, Follower};
use gputally_profile::Profile;
use gputally_report::text::shell_words;
use gputally_spool::Notice;
use gputally_vulkan::System;
use indicatif::ProgressBar;

use super::output::{self, Output};
use crate::commands::report::print_summary;
use crate::messages::{notify, say};

/// Writes the profile, unless it `is_written`, and prints its summary. On a fault, it keeps the spool and says so.
pub fn conclude(output: Output, capture: Capture, is_written: bool) {
    if is_written {
        drop(capture.stop());
        // It may have been taken away since.
        Profile::open(output.profile()).into_iter().for_each(print_summary);
        return output.remove_spool();
    }
    let progress = ProgressBar::new_spinner().with_message("gputally: writing the profile");
    progress.enable_steady_tick(Duration::from_millis(120));
    let made = make_profile(&output, capture);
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

fn make_profile(output: &Output, capture: Capture) -> anyhow::Result<Profile> {
    let mut whole = output.spool().join("profile");
    match capture.stop().map(Follower::finish) {
        Some(Ok(path)) => whole = path,
        // The fault may have passed, as when a full disk has room again. If not, it is told now.
        _ => drop(gputally_capture::build(output.spool(), &whole)?),
    }
    output::install(&whole, output.profile())?;
    Ok(Profile::open(output.profile())?)
}
