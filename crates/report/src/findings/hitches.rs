//! Steps or frames that take far longer than their neighbours.

use gputally_profile::steps::FoundBy;
use gputally_profile::{Error, Quality};

use super::{Finding, LEAST_SHARE};
use crate::Report;
use crate::steps::StepView;
use crate::text::counted;
use crate::units::{time, whole};

pub(super) fn find(report: &Report) -> Result<Option<Finding>, Error> {
    let Some(view) = StepView::of(report)? else { return Ok(None) };
    let (steps, noun, slowest) = (view.steps, view.noun(), &view.steps.slowest[0]);
    let usual_steps = steps.count - steps.warm_up - steps.set_aside;
    let (saving_ns, whole_ns) = (steps.hitches_ns as f64, steps.mean_ns * usual_steps as f64);
    // A late frame is seen, however little it adds to the run.
    let matters = saving_ns >= LEAST_SHARE * whole_ns || steps.found_by == FoundBy::Frames;
    if steps.hitches == 0 || !matters {
        return Ok(None);
    }
    let evidence = format!(
        "{} of {} took over twice as long as those around. The median is {}, and {noun} {} took {}{}.",
        counted(steps.hitches as u64, noun, &format!("{noun}s")),
        whole(usual_steps as u64),
        time(steps.quantile_ns(0.5) as f64),
        slowest.index,
        time(slowest.span.duration_ns as f64),
        view.why(slowest),
    );
    let advice = format!(
        "See it by `gputally report --step {}`. A pause is the host's: garbage collection, loading, \
         compiling or saving. Move that out of the loop, or into the background.",
        slowest.index
    );
    Ok(Some(Finding {
        rule: "hitches",
        title: "The loop has hitches",
        name: None,
        rows: Vec::new(),
        saving_ns,
        saving_percent: 100.0 * saving_ns / whole_ns,
        quality: if steps.is_estimate { Quality::Sampled } else { Quality::Exact },
        evidence,
        advice,
        command: None,
    }))
}
