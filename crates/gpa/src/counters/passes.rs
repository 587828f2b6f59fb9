//! Planning counters that are given by index.

use gputally_core::{Plan, PlanOptions};

use super::context::{Context, OPEN, hardware_events};
use super::not_null;
use crate::boundary::{In, Out};
use crate::handles::Handle;
use crate::status::{Outcome, Status};

/// `GpaPassCounter`: the client names a pass, and has room for `room` indices.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PassCounters {
    pass: u32,
    room: u32,
    indices: *mut u32,
}

fn plan(context: &Context, indices: In<u32>, count: u32) -> Outcome<Plan> {
    not_null(indices)?;
    if count == 0 {
        return Err(Status::InvalidParameter.because("no counters were given"));
    }
    let counters = indices.all(count as usize)?.into_iter().map(|index| context.counter(index));
    Ok(Plan::new(&context.catalog, counters.collect::<Outcome<_>>()?, &PlanOptions::default())?)
}

/// `GpaCounterLibGetPassCount`.
pub fn count(id: Handle, indices: In<u32>, count: u32, out: Out<u32>) -> Outcome {
    out.check()?;
    out.set(plan(&*OPEN.get(id)?, indices, count)?.passes().len() as u32)
}

/// `GpaCounterLibGetCountersByPass`, which a client calls three times: for the number of passes,
/// with `sizes` for how many raw events each has, and with `lists` for their indices.
pub fn list(
    id: Handle,
    (indices, count): (In<u32>, u32),
    passes: Out<u32>,
    sizes: Out<u32>,
    lists: In<PassCounters>,
) -> Outcome {
    passes.check()?;
    let context = OPEN.get(id)?;
    let plan = plan(&context, indices, count)?;
    let (with_sizes, with_lists) = (sizes.check().is_ok(), !lists.pointer().is_null());
    if !with_sizes && !with_lists {
        return passes.set(plan.passes().len() as u32);
    }
    let wanted = passes.get()? as usize;
    plan.pass(wanted.saturating_sub(1))?;
    if !with_lists {
        let all = plan.passes()[..wanted].iter().map(|pass| pass.events().len() as u32);
        return sizes.set_all(&all.collect::<Vec<_>>());
    }
    for list in lists.all(wanted)?.into_iter().filter(|list| !list.indices.is_null()) {
        let events = hardware_events(plan.pass(list.pass as usize)?.events());
        for (place, event) in events.take(list.room as usize).enumerate() {
            // SAFETY: the client promises room for `room` indices, until the call returns.
            unsafe { list.indices.add(place).write_unaligned(context.index_of_event(event)) };
        }
    }
    Ok(())
}
