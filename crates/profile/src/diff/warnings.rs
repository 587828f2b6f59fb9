//! Why two profiles may not be comparable.

use std::collections::BTreeSet;

use super::{SIDES, noise};
use crate::{Keyword, LackCause, Summary};

/// Why launches may be missing from a profile, against the user's wish.
pub(super) fn loss(summary: &Summary) -> Option<&'static str> {
    summary.coverage.losses().next().map(|lack| match lack.cause {
        LackCause::UntracedWork => "some of its work could not be traced",
        LackCause::Unrecorded | LackCause::Unprobed => {
            "some of its processes could not be recorded"
        }
        LackCause::StillRunning => "a process was still running when it was made",
        LackCause::Unfinished | LackCause::CutOff => "a process was cut off",
        _ => "records were lost",
    })
}

pub(super) fn about(summaries: [&Summary; 2]) -> Vec<String> {
    let mut warnings = Vec::new();
    let used = |summary: &Summary| BTreeSet::from_iter(summary.rows.iter().map(|row| row.device));
    let describe = |summary: &Summary, what: fn(&crate::Device) -> &str| {
        let texts = used(summary).into_iter().map(|device| what(&summary.devices[device]));
        Vec::from_iter(BTreeSet::from_iter(texts)).join(", ")
    };
    let aspects = [
        ("devices", summaries.map(|summary| describe(summary, |device| &device.name))),
        ("drivers", summaries.map(|summary| describe(summary, |device| &device.driver))),
        ("modes", summaries.map(|summary| summary.run.mode.keyword().into())),
    ];
    for (aspect, [before, after]) in aspects {
        if before != after && !before.is_empty() && !after.is_empty() {
            warnings
                .push(format!("the profiles are from different {aspect}: {before} and {after}"));
        }
    }
    for (summary, which) in summaries.into_iter().zip(SIDES) {
        if summary.rows.is_empty() {
            warnings.push(format!("the {which} profile holds no GPU work"));
        }
        if let Some(loss) = loss(summary) {
            warnings.push(format!("the {which} profile is incomplete: {loss}"));
        }
        if let Some(status) = summary.run.exit_status.filter(|&status| status != 0) {
            warnings.push(format!("the {which} profile's program ended with status {status}"));
        }
    }
    if summaries.iter().any(|it| used(it).iter().any(|&at| noise::is_software(&it.devices[at]))) {
        warnings.push("on a CPU driver only large changes of time show; gate on counts".into());
    }
    warnings
}
