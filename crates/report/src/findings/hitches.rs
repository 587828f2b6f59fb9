//! Steps or frames that take far longer than their neighbours.

use gputally_profile::steps::FoundBy;
use gputally_profile::{Error, Mode, Quality};

use super::{Finding, LEAST_SHARE, Line};
use crate::Report;
use crate::steps::StepView;
use crate::text::counted;
use crate::units::{time, whole};

pub(super) fn find(report: &Report) -> Result<Option<Finding>, Error> {
    // The other modes make pauses of their own.
    let is_natural = report.profile.summary().run.mode == Mode::Sampled;
    let Some(view) = StepView::of(report)?.filter(|_| is_natural) else { return Ok(None) };
    let (steps, noun, slowest) = (view.steps, view.noun(), &view.steps.slowest[0]);
    let (usual_steps, saving_ns) = (steps.count - steps.warm_up, steps.hitches_ns as f64);
    // Those that were set aside are not in the mean, and no hitch is among them.
    let whole_ns = steps.mean_ns * (usual_steps - steps.set_aside) as f64
        + steps.usual_ns as f64 * steps.set_aside as f64;
    // A late frame is seen, however little it adds to the run.
    let matters = saving_ns >= LEAST_SHARE * whole_ns || steps.found_by == FoundBy::Frames;
    let gap = view.main_gap(slowest);
    let work =
        slowest.differences.first().filter(|it| view.is_much_of_extra(it.extra_ns(), slowest));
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
    evidence.extend(view.cause(slowest).map(|cause| format!(" {cause}")));
    evidence.extend(report.whose().map(|whose| format!(" That is in {whose}.")));
    let advice = format!(
        "See it by `gputally report --step {}`. A pause is the host's: garbage collection, loading, \
         compiling or saving. Move that out of the loop, or into the background.",
        slowest.index
    );
    let stack = gap.filter(|gap| !gap.is_before).and_then(|gap| gap.stack);
    let finding = Finding {
        line: stack.map(|it| Line::of(&report.profile.frames().stack(it))).unwrap_or_default(),
        quality: if steps.is_estimate { Quality::Sampled } else { Quality::Exact },
        ..Finding::new("hitches", "The loop has hitches", evidence, &advice)
    };
    Ok(Some(finding.of_elapsed(saving_ns, whole_ns)))
}
