//! The main causes of idle time, each with its line.

use std::io::{self, Write};

use gputally_profile::idle::Cause;

use super::grid::{self, Column};
use super::legend::MISSING;
use crate::idle::{IdleLine, IdleView};
use crate::text::wrap;
use crate::units::{percent, time, whole};

/// A GPU that waits less than this gets no list, and nor does a cause that is less.
const LEAST_PERCENT: f64 = 5.0;
const LEAST_CAUSE_PERCENT: f64 = 1.0;
/// A program that waits less in all has nothing to mend.
const LEAST_NS: f64 = 1e6;
const USUAL_COUNT: usize = 5;

pub(super) fn write(
    view: &IdleView,
    options: super::Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    if view.idle_percent() < LEAST_PERCENT || view.elapsed().idle_ns < LEAST_NS {
        return Ok(());
    }
    let mut lines = view.lines();
    if options.top != usize::MAX {
        let matter = lines.iter().take_while(|line| line.percent >= LEAST_CAUSE_PERCENT).count();
        lines.truncate(matter.clamp(1, USUAL_COUNT));
    }
    if lines.iter().all(|line| line.cause == Cause::Unknown) {
        return Ok(());
    }
    writeln!(out, "\n{}", wrap(&(view.heading() + "."), options.width, 0))?;
    let each = |cell: fn(&IdleLine) -> String| lines.iter().map(cell);
    let columns = [
        Column::numbers(
            "Idle",
            each(|it| format!("{}{}", if it.is_estimate { "~" } else { "" }, time(it.time_ns))),
        ),
        Column::numbers("Share", each(|it| percent(it.percent))),
        Column::numbers("Gaps", each(|it| whole(it.gaps))),
        Column::text(
            "Line",
            each(|it| if it.place.is_empty() { MISSING.into() } else { it.place.clone() }),
        ),
    ];
    let causes = Column::text("Why the GPU waits", each(|it| it.cause.label().into()));
    grid::write(out, &causes, &columns, options.width)?;
    let why = "\"Before\" gives the next launch: the thread was away too briefly to be sampled, or \
               this system does not let it be.";
    match lines.iter().any(|line| line.is_before && !line.place.is_empty()) {
        true => writeln!(out, "{}", wrap(why, options.width, 0)),
        false => Ok(()),
    }
}
