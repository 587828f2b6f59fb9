//! The rank that holds a job up, in words.

use gputally_profile::{Straggler, Summary};

use crate::text::{fit, printable};
use crate::units;

const HOST_COLUMNS: usize = 40;

/// `None` if no rank stands out.
pub(crate) fn slow_one(summary: &Summary) -> Option<String> {
    Some(verdict(&summary.straggler()?, summary.ranks().len()))
}

fn verdict(slow: &Straggler, ranks: usize) -> String {
    let (what, own_ns, usual_ns, advice) = if slow.works_longer {
        let advice = "Compare its profile with another's by `gputally diff`.";
        ("its own GPU work takes", slow.rank.work_ns, slow.usual_work_ns, advice)
    } else {
        let advice =
            "They wait for it, though its GPU work is no longer: look at its host and input.";
        ("its collectives take", slow.rank.collective_ns, slow.usual_collective_ns, advice)
    };
    format!(
        "The slow rank of the {ranks} is rank {} on {}: {what} {}, and the others' {}. {advice}",
        slow.rank.number,
        host(&slow.rank.host),
        units::time(own_ns),
        units::time(usual_ns),
    )
}

pub(crate) fn host(name: &str) -> String {
    fit(&printable(name), HOST_COLUMNS).into()
}
