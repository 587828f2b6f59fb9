//! The ranks of a distributed job, and which of them is slow.

use std::io::{self, Write};

use gputally_profile::{Straggler, Summary};

use super::Options;
use super::grid::{self, Column};
use crate::text::{fit, printable, wrap};
use crate::units;

const HOST_COLUMNS: usize = 40;

pub(super) fn write(summary: &Summary, options: Options, out: &mut dyn Write) -> io::Result<()> {
    let mut ranks = summary.ranks();
    let count = ranks.len();
    if count < 2 {
        return Ok(());
    }
    let straggler = summary.straggler();
    let slow = straggler.as_ref().map(|it| it.rank.number);
    ranks.sort_by(|a, b| b.work_ns.total_cmp(&a.work_ns));
    ranks.sort_by_key(|rank| Some(rank.number) != slow);
    ranks.truncate(options.top.div_ceil(2));
    let columns = [
        Column::text("Host", ranks.iter().map(|rank| host(&rank.host))),
        Column::numbers("Launches", ranks.iter().map(|rank| units::whole(rank.calls))),
        Column::numbers("Own work", ranks.iter().map(|rank| units::time(rank.work_ns))),
        Column::numbers("Collectives", ranks.iter().map(|rank| units::time(rank.collective_ns))),
    ];
    let numbers = Column::text("Rank", ranks.iter().map(|rank| rank.number.to_string()));
    grid::write(out, &numbers, &columns, options.width)?;
    let verdict = match &straggler {
        Some(straggler) => verdict(straggler, count),
        None => format!("None of the {count} ranks stands out."),
    };
    writeln!(out, "{}", wrap(&verdict, options.width, 0))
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

fn host(name: &str) -> String {
    fit(&printable(name), HOST_COLUMNS).into()
}
