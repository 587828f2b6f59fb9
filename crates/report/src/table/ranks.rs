//! The ranks of a distributed job, and which of them is slow.

use std::io::{self, Write};

use gputally_profile::Summary;

use super::Options;
use super::grid::{self, Column};
use crate::ranks::{host, slow_one};
use crate::text::wrap;
use crate::units;

pub(super) fn write(summary: &Summary, options: Options, out: &mut dyn Write) -> io::Result<()> {
    let mut ranks = summary.ranks();
    let count = ranks.len();
    if count < 2 {
        return Ok(());
    }
    let slow = summary.straggler().map(|it| it.rank.number);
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
    let verdict = slow_one(summary)
        .unwrap_or_else(|| format!("None of the {count} ranks stands out in its GPU time."));
    writeln!(out, "{}", wrap(&verdict, options.width, 0))
}
