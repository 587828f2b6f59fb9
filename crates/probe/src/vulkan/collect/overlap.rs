//! Tells which work of one queue may have run together, so that its time is a shared one.

use crate::vulkan::record::{Event, Stages};

const SORTS: [Stages; 3] = [Stages::GRAPHICS, Stages::COMPUTE, Stages::OTHER];

/// For each of a queue's events in turn: whether it is work that no barrier parts from its
/// neighbours, or the edge of a region that such work may run across.
pub fn unparted<'a>(events: impl Iterator<Item = &'a Event>) -> Vec<bool> {
    let mut flags = Vec::new();
    // For each sort of work: its latest event, and the sorts that need not wait for that.
    let mut latest = [(0, Stages::default()); SORTS.len()];
    let mut edges = Vec::new();
    for (index, event) in events.enumerate() {
        flags.push(false);
        let sort = match event {
            Event::Call(call) => call.command.form.stages(),
            Event::Barrier(source, destination) => {
                let awaited = latest.iter_mut().zip(SORTS).filter(|(_, sort)| source.has(*sort));
                awaited.for_each(|((_, free), _)| free.0 &= !destination.0);
                continue;
            }
            Event::BeginLabel(..)
            | Event::EndLabel(_)
            | Event::BeginPass(..)
            | Event::EndPass(_) => {
                edges.push(index);
                continue;
            }
            Event::Bind(..) | Event::Execute | Event::Wait => continue,
        };
        for &(earlier, _) in latest.iter().filter(|(_, free)| free.has(sort)) {
            let crossed = edges.split_off(edges.partition_point(|&edge| edge < earlier));
            crossed.into_iter().chain([earlier, index]).for_each(|index| flags[index] = true);
        }
        latest[sort.0.ilog2() as usize] = (index, Stages::ALL);
    }
    flags
}

#[cfg(test)]
mod tests {
    use ash::vk::PipelineStageFlags2 as Stage;

    use super::*;
    use crate::vulkan::record::{Call, Form, Missing};

    const NONE: Result<u32, Missing> = Err(Missing::NotApplicable);

    fn call(form: Form) -> Event {
        Event::Call(Call {
            command: form.into(),
            stack: None,
            views: 1,
            time: NONE,
            statistics: NONE,
            samples: NONE,
            gauged: NONE,
        })
    }

    fn barrier(source: Stage, destination: Stage) -> Event {
        Event::Barrier(Stages::source(source), Stages::destination(destination))
    }

    fn flagged(events: &[Event]) -> Vec<usize> {
        (0..)
            .zip(unparted(events.iter()))
            .filter_map(|(index, flag)| flag.then_some(index))
            .collect()
    }

    #[test]
    fn only_a_barrier_between_their_own_stages_parts_two_dispatches() {
        let around = |barrier| flagged(&[call(Form::Dispatch), barrier, call(Form::Dispatch)]);
        assert!(around(barrier(Stage::COMPUTE_SHADER, Stage::COMPUTE_SHADER)).is_empty());
        assert!(around(barrier(Stage::BOTTOM_OF_PIPE, Stage::TOP_OF_PIPE)).is_empty());
        assert_eq!(around(barrier(Stage::TOP_OF_PIPE, Stage::COMPUTE_SHADER)), [0, 2]);
        assert_eq!(around(barrier(Stage::COPY, Stage::COMPUTE_SHADER)), [0, 2]);
        assert_eq!(around(barrier(Stage::COMPUTE_SHADER, Stage::FRAGMENT_SHADER)), [0, 2]);
    }

    #[test]
    fn a_region_is_shared_only_when_work_runs_across_its_edge() {
        let region = |last| {
            let begin = Event::BeginLabel("scene".into(), NONE);
            flagged(&[begin, call(Form::Draw), call(Form::Draw), Event::EndLabel(NONE), last])
        };
        assert_eq!(region(Event::Execute), [1, 2]);
        assert_eq!(region(call(Form::Copy)), [1, 2, 3, 4]);
    }
}
