//! Plans the counters whose limits only the driver knows, by asking it.

use std::sync::Arc;

use super::{DriverJob, Homes, Limit, PassPlan};
use crate::catalog::EventRun;
use crate::{Driver, Event, Result};

/// Events that are set up as one.
#[derive(Clone)]
struct Job {
    /// Sorted.
    events: Vec<Event>,
    passes: usize,
}

/// Appends the passes of the driver's events. With no driver to ask, they all fit one.
pub(super) fn schedule(
    driver: Option<&dyn Driver>,
    demands: &[Vec<EventRun>],
    passes: &mut Vec<PassPlan>,
    homes: &mut Homes,
) -> Result<()> {
    let of_driver = |demand: &Vec<EventRun>| -> Vec<Event> {
        let events = demand.iter().map(|run| run.first.clone());
        events.filter(|event| matches!(event, Event::Driver(_))).collect()
    };
    let demands: Vec<_> = demands.iter().map(of_driver).collect();
    let asker = Asker(driver);
    let whole = asker.job(demands.concat())?;
    let jobs = match whole.passes {
        0 => return Ok(()),
        1 => vec![whole],
        _ if driver.is_some_and(Driver::spreads_passes) => vec![whole],
        _ => asker.divide(&demands)?,
    };
    let mut last_passes = Vec::new();
    for job in &jobs {
        let events: Arc<[Event]> = job.events.as_slice().into();
        for pass in 0..job.passes {
            let job = Some(DriverJob { events: Arc::clone(&events), pass, passes: job.passes });
            let limit = (!passes.is_empty()).then_some(Limit::Driver);
            passes.push(PassPlan { job, limit, ..PassPlan::default() });
        }
        last_passes.push(passes.len() - 1);
    }
    for (demand, homes) in demands.iter().zip(homes).filter(|(demand, _)| !demand.is_empty()) {
        let with_all = |events: &[Event]| jobs.iter().position(|job| job.has_all(events));
        let together = with_all(demand);
        for event in demand {
            let job = together.or_else(|| with_all(std::slice::from_ref(event)));
            homes.extend(job.map(|job| (EventRun::single(event.clone()), last_passes[job])));
        }
    }
    Ok(())
}

impl Job {
    fn has_all(&self, events: &[Event]) -> bool {
        events.iter().all(|event| self.events.binary_search(event).is_ok())
    }
}

struct Asker<'d>(Option<&'d dyn Driver>);

impl Asker<'_> {
    fn job(&self, mut events: Vec<Event>) -> Result<Job> {
        events.sort();
        events.dedup();
        let passes = match self.0 {
            _ if events.is_empty() => 0,
            Some(driver) => driver.passes(&events)?.max(1),
            None => 1,
        };
        Ok(Job { events, passes })
    }

    /// Places each counter's events, together if they fit one pass, in the first job with room.
    fn divide(&self, demands: &[Vec<Event>]) -> Result<Vec<Job>> {
        let mut parts = Vec::new();
        for demand in demands.iter().filter(|demand| !demand.is_empty()) {
            match self.job(demand.clone())? {
                part if part.passes == 1 || demand.len() == 1 => parts.push(part),
                _ => {
                    for event in demand {
                        parts.push(self.job(vec![event.clone()])?);
                    }
                }
            }
        }
        parts.sort_by_key(|part| std::cmp::Reverse((part.passes, part.events.len())));
        let mut jobs = Vec::new();
        parts.into_iter().try_for_each(|part| self.place(part, &mut jobs))?;
        Ok(jobs)
    }

    fn place(&self, part: Job, jobs: &mut Vec<Job>) -> Result<()> {
        if jobs.iter().any(|job| job.has_all(&part.events)) {
            return Ok(());
        }
        for job in jobs.iter_mut().filter(|job| job.passes == part.passes) {
            let joined = self.job([job.events.as_slice(), &part.events].concat())?;
            if joined.passes <= job.passes {
                *job = joined;
                return Ok(());
            }
        }
        jobs.push(part);
        Ok(())
    }
}
