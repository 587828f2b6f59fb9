//! Discrete sessions, through the typed API and through handles.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use gputally_core::{
    Error, Interval, ListKind, Results, SampleId, SampleType, Session, SessionState, Settings,
    Value,
};

use crate::simulated::{Gpu, Simulated, open};

const SOON: Duration = Duration::from_secs(5);

/// One list for each pass, with a sample for each id and amount of work.
fn record(session: &Session<Simulated>, gpu: &Gpu, samples: &[(u32, u64)]) {
    for pass in session.passes() {
        let mut list = pass.command_list(1).unwrap();
        for (id, amount) in samples {
            list.sample(SampleId(*id), || gpu.work(1, *amount)).unwrap();
        }
        list.end().unwrap();
    }
}

fn numbers(results: &Results, id: u32) -> Vec<f64> {
    results
        .sample(SampleId(id))
        .unwrap()
        .values()
        .iter()
        .map(|value| value.number().unwrap())
        .collect()
}

#[test]
fn values_come_in_the_order_asked_for_over_several_passes() {
    let (context, gpu) = open();
    let plan = context.plan(["X3", "x1", "x4"]).unwrap();
    let session = context.session(&plan).unwrap();
    assert_eq!(session.passes().len(), 2);
    record(&session, &gpu, &[(u32::MAX, 10), (0, 7)]);
    let results = session.end().unwrap().wait(SOON).unwrap();
    assert_eq!(
        (numbers(&results, u32::MAX), numbers(&results, 0)),
        (vec![30.0, 10.0, 40.0], vec![21.0, 7.0, 28.0])
    );
    assert_eq!(results.samples().map(|sample| sample.id().0).collect::<Vec<_>>(), [u32::MAX, 0]);
    assert_eq!(results.sample(SampleId(0)).unwrap().value("x4"), Ok(Value::exact(28.0)));
    assert_eq!(gpu.live_recorders.load(SeqCst), 0);
}

#[test]
fn a_count_is_exact_over_all_64_bits() {
    let (context, gpu) = open();
    context.define("mine", "counter difference = x2 - x1\n unit items\n type uint64").unwrap();
    let session = context.session(&context.plan(["x1", "difference"]).unwrap()).unwrap();
    let large = (1 << 62) + 1;
    record(&session, &gpu, &[(1, large)]);
    let results = session.end().unwrap().wait(SOON).unwrap();
    let sample = results.sample(SampleId(1)).unwrap();
    assert_eq!(
        [sample.count("x1"), sample.count("difference")],
        [Ok(Some(large)), Ok(Some(large))]
    );
}

#[test]
fn passes_may_differ_in_order_unless_the_driver_joins_them_by_it() {
    let end = |counters: &[&str], second_pass: [u32; 3]| {
        let (context, _) = open();
        let session = context.session(&context.plan(counters).unwrap()).unwrap();
        assert_eq!(session.passes().len(), 2);
        for (pass, ids) in session.passes().zip([[1, 2, 3], second_pass]) {
            let mut list = pass.command_list(1).unwrap();
            ids.into_iter().try_for_each(|id| list.sample(SampleId(id), || ())).unwrap();
            list.end().unwrap();
        }
        session.end().err()
    };
    assert_eq!(end(&["x1", "x2", "x3"], [1, 3, 2]), None);
    assert_eq!(end(&["slow"], [1, 2, 3]), None);
    assert_eq!(
        end(&["slow"], [1, 3, 2]),
        Some(Error::PassOrderDiffers { sample: SampleId(3), pass: 1 })
    );
}

#[test]
fn a_continued_samples_counts_add_up_and_its_drivers_ratios_do_not() {
    let (context, gpu) = open();
    let session = context.session(&context.plan(["x2", "ratio"]).unwrap()).unwrap();
    let pass = session.passes().next().unwrap();
    let (mut first, mut second) = (pass.command_list(1).unwrap(), pass.command_list(2).unwrap());
    first.sample(SampleId(1), || gpu.work(1, 3)).unwrap();
    second.continue_sample(SampleId(1), || gpu.work(2, 4)).unwrap();
    first.end().and(second.end()).unwrap();
    let values = session.end().unwrap().wait(SOON).unwrap().sample(SampleId(1)).unwrap().values();
    assert_eq!(
        values,
        [Value::exact(14.0), Value::unavailable("ratio does not add up over parts of the work")]
    );
}

#[test]
fn a_secondary_lists_samples_are_read_only_through_copies() {
    let (context, gpu) = open();
    let session = context.session(&context.plan(["x1"]).unwrap()).unwrap();
    let pass = session.passes().next().unwrap();
    let mut secondary = pass.secondary_list(2).unwrap();
    secondary.sample(SampleId(1), || gpu.work(2, 5)).unwrap();
    secondary.end().unwrap();
    let mut primary = pass.command_list(1).unwrap();
    primary.copy_samples(&secondary, &[SampleId(10)]).unwrap();
    primary.sample(SampleId(2), || gpu.work(1, 6)).unwrap();
    primary.copy_samples(&secondary, &[SampleId(11)]).unwrap();
    primary.end().unwrap();
    let results = session.end().unwrap().wait(SOON).unwrap();
    assert_eq!([10, 2, 11].map(|id| numbers(&results, id)[0]), [5.0, 6.0, 5.0]);
    assert_eq!(results.sample(SampleId(1)).err(), Some(Error::SampleInSecondaryList(SampleId(1))));
}

#[test]
fn lists_of_every_pass_record_on_many_threads_at_once() {
    let (context, gpu) = open();
    let session = context.session(&context.plan(["x1", "x2", "x3"]).unwrap()).unwrap();
    std::thread::scope(|scope| {
        for thread in 0..8_u32 {
            let (session, gpu) = (&session, &gpu);
            scope.spawn(move || {
                let mut list = session
                    .passes()
                    .nth(thread as usize % 2)
                    .unwrap()
                    .command_list(thread.into())
                    .unwrap();
                for id in (thread / 2..2000).step_by(4) {
                    list.sample(SampleId(id), || gpu.work(thread.into(), id.into())).unwrap();
                }
                list.end().unwrap();
            });
        }
    });
    let results = session.end().unwrap().wait(SOON).unwrap();
    for id in 0..2000 {
        assert_eq!(numbers(&results, id), [1.0, 2.0, 3.0].map(|times| times * f64::from(id)));
    }
}

#[test]
fn sessions_of_one_plan_run_at_once_and_refuse_another_devices_plan() {
    let (context, gpu) = open();
    let plan = context.plan(["x1"]).unwrap();
    let sessions = [1, 2].map(|_| context.session(&plan).unwrap());
    record(&sessions[1], &gpu, &[(1, 20)]);
    record(&sessions[0], &gpu, &[(1, 10)]);
    assert_eq!(
        sessions.map(|session| numbers(&session.end().unwrap().wait(SOON).unwrap(), 1)[0]),
        [10.0, 20.0]
    );
    assert_eq!(open().0.session(&plan).err(), Some(Error::ForeignPlan));
}

#[test]
fn a_wait_times_out_and_can_be_tried_again() {
    let (context, gpu) = open();
    let session = context.session(&context.plan(["x1"]).unwrap()).unwrap();
    record(&session, &gpu, &[(1, 1)]);
    gpu.stalled.store(true, SeqCst);
    let pending = session.end().unwrap();
    assert!(pending.poll().unwrap().is_none() && !pending.is_pass_complete(0).unwrap());
    let brief = Duration::from_millis(2);
    assert_eq!(pending.wait(brief).err(), Some(Error::Timeout(brief)));
    gpu.stalled.store(false, SeqCst);
    assert_eq!(numbers(&pending.wait(Duration::ZERO).unwrap(), 1), [1.0]);
    assert!(pending.wait(Duration::MAX).is_ok());
}

#[test]
fn a_sample_left_open_fails_the_session_until_it_is_continued() {
    let (context, gpu) = open();
    let session = context.create_session(SampleType::Discrete).unwrap();
    session.enable("x1").and_then(|()| session.begin()).unwrap();
    let first = session.begin_list(0, 1, ListKind::Primary).unwrap();
    first.begin_sample(SampleId(4)).unwrap();
    gpu.work(1, 1);
    first.end().unwrap();
    assert_eq!(session.end(), Err(Error::SampleNotEnded(SampleId(4))));
    let second = session.begin_list(0, 1, ListKind::Primary).unwrap();
    second.continue_sample(SampleId(4)).unwrap();
    gpu.work(1, 2);
    second.end_sample().and_then(|()| second.end()).and_then(|()| session.end()).unwrap();
    assert_eq!(numbers(&session.wait(SOON).unwrap(), 4), [3.0]);
    assert_eq!(session.state(), SessionState::Collected);
}

#[test]
fn a_sample_that_the_driver_refuses_leaves_no_trace() {
    let (context, gpu) = open();
    let session = context.session(&context.plan(["x1"]).unwrap()).unwrap();
    let mut list = session.passes().next().unwrap().command_list(1).unwrap();
    gpu.out_of_queries.store(true, SeqCst);
    assert!(matches!(list.sample(SampleId(1), || ()), Err(Error::Driver(_))));
    list.sample(SampleId(1), || gpu.work(1, 9)).unwrap();
    list.end().unwrap();
    let results = session.end().unwrap().wait(SOON).unwrap();
    assert_eq!((results.samples().count(), numbers(&results, 1)), (1, vec![9.0]));
}

#[test]
fn a_pass_that_the_driver_refuses_is_planned_again_in_smaller_ones() {
    let (context, gpu) = open();
    let passes = || context.plan(["B.0", "B.1", "B.2"]).map(|plan| plan.passes().len());
    assert_eq!(passes(), Ok(1));
    gpu.largest_pass.store(150, SeqCst);
    assert_eq!(passes(), Ok(3));
    gpu.largest_pass.store(50, SeqCst);
    assert!(matches!(passes(), Err(Error::Driver(_))));
}

#[test]
fn an_instruction_level_session_has_no_counters_and_hands_over_its_trace() {
    let (context, gpu) = open();
    assert!(matches!(
        context.create_session(SampleType::Instructions).unwrap().enable("x1"),
        Err(Error::WrongSampleType { .. })
    ));
    let (plan, mut settings) = (context.plan_instructions().unwrap(), Settings::default());
    settings.interval = Some(Interval::Clocks(0));
    assert!(matches!(context.session_with(&plan, &settings), Err(Error::BadSetting(_))));
    (settings.interval, settings.compute_unit, settings.trace_memory) = (None, 3, Some(1 << 20));
    let session = context.session_with(&plan, &settings).unwrap();
    assert_eq!(*gpu.settings.lock().unwrap(), settings);
    record(&session, &gpu, &[(1, 42)]);
    let results = session.end().unwrap().wait(SOON).unwrap();
    let sample = results.sample(SampleId(1)).unwrap();
    assert_eq!(sample.instructions().unwrap()[0].thread_trace, [42]);
    assert!(sample.values().is_empty() && sample.stream().is_err());
}
