//! Steps or frames that take far longer than their neighbours.

use gputally_profile::idle::{Cause, Gap};
use gputally_profile::steps::{FoundBy, SlowStep};
use gputally_profile::{Error, Quality};

use super::{Finding, LEAST_SHARE, Line};
use crate::Report;
use crate::idle::{self, IdleView};
use crate::steps::StepView;
use crate::text::counted;
use crate::units::{time, whole};

pub(super) fn find(report: &Report, idle: Option<&IdleView>) -> Result<Option<Finding>, Error> {
    let Some(view) = StepView::of(report)? else { return Ok(None) };
    let (steps, noun, slowest) = (view.steps, view.noun(), &view.steps.slowest[0]);
    let (usual_steps, saving_ns) = (steps.count - steps.warm_up, steps.hitches_ns as f64);
    // Those that were set aside are not in the mean, and no hitch is among them.
    let whole_ns = steps.mean_ns * (usual_steps - steps.set_aside) as f64
        + steps.usual_ns as f64 * steps.set_aside as f64;
    // A late frame is seen, however little it adds to the run.
    let matters = saving_ns >= LEAST_SHARE * whole_ns || steps.found_by == FoundBy::Frames;
    let gap = idle.and_then(|idle| main_gap(idle, slowest, steps.usual_ns));
    let work =
        slowest.differences.first().filter(|it| is_much(it.extra_ns(), slowest, steps.usual_ns));
    // Where the host runs ahead, the errors of many steps' estimates can end up in one.
    let is_seen = !steps.is_estimate || slowest.is_timed || gap.is_some() || work.is_some();
    if steps.hitches == 0 || !matters || !is_seen {
        return Ok(None);
    }
    let mut evidence = format!(
        "{} of {} took over twice as long as those around. The median is {}, and {noun} {} took {}{}.",
        counted(steps.hitches as u64, noun, &format!("{noun}s")),
        whole(usual_steps as u64),
        time(steps.quantile_ns(0.5) as f64),
        slowest.index,
        time(slowest.span.duration_ns as f64),
        view.why(slowest),
    );
    let stack = gap.and_then(|gap| gap.stack).map(|it| report.profile.frames().stack(it));
    if let Some(gap) = gap {
        let place =
            stack.as_ref().map(|it| idle::place(it, gap.is_before)).filter(|it| !it.is_empty());
        let place = place.map(|it| format!(" ({it})")).unwrap_or_default();
        evidence += &format!(" The cause: {}{place}.", gap.cause.label());
    }
    evidence.extend(report.whose().map(|whose| format!(" That is in {whose}.")));
    let advice = format!(
        "See it by `gputally report --step {}`. A pause is the host's: garbage collection, loading, \
         compiling or saving. Move that out of the loop, or into the background.",
        slowest.index
    );
    let stack = stack.filter(|_| gap.is_some_and(|gap| !gap.is_before));
    let finding = Finding {
        line: stack.map(|it| Line::of(&it)).unwrap_or_default(),
        quality: if steps.is_estimate { Quality::Sampled } else { Quality::Exact },
        ..Finding::new("hitches", "The loop has hitches", evidence, &advice)
    };
    Ok(Some(finding.of_elapsed(saving_ns, whole_ns)))
}

/// The longest gap that ends in a step, if it is a good part of that step's extra time.
fn main_gap<'a>(idle: &'a IdleView, step: &SlowStep, usual_ns: u64) -> Option<&'a Gap> {
    let ends_within =
        |gap: &&Gap| (step.span.start_ns + 1..=step.span.end_ns()).contains(&gap.span.end_ns());
    let gap = idle.idle.longest.iter().find(ends_within)?;
    (is_much(gap.span.duration_ns as f64, step, usual_ns) && gap.cause != Cause::Unknown)
        .then_some(gap)
}

fn is_much(time_ns: f64, step: &SlowStep, usual_ns: u64) -> bool {
    3.0 * time_ns >= step.span.duration_ns.saturating_sub(usual_ns) as f64
}
