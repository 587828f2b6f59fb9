//! What only Direct3D 12 has: lists of several types, recorded at once and executed later.

use gputally_conformance::{Rig, Workload};
use gputally_core::{ListKind, SampleId};
use windows::Win32::Graphics::Direct3D12::*;

use crate::TIMEOUT;
use crate::rig12::Rig12;

/// Direct3D 12's objects may be used on any thread.
struct Shared<T>(T);
unsafe impl<T> Sync for Shared<T> {}

#[test]
fn lists_recorded_on_many_threads_have_no_results_until_they_are_executed() {
    const THREADS: u32 = 4;
    /// More than one query heap holds.
    const SAMPLES: u32 = 300;
    let rig = &Shared(Rig12::new());
    let context = rig.0.context();
    let session = context.session(&context.plan(["input_vertices"]).unwrap()).unwrap();
    let record = |thread: u32| {
        let Shared(rig) = &*rig;
        let commands = rig.begin(ListKind::Primary).unwrap();
        let mut list = session.passes().next().unwrap().command_list(commands).unwrap();
        for id in thread * SAMPLES..(thread + 1) * SAMPLES {
            let work = Workload::Triangles { count: 1 + id % 7, scissor: [1, 1] };
            list.sample(SampleId(id), || rig.record(commands, &work)).unwrap();
        }
        list.end().and(rig.end(commands)).unwrap();
        commands as usize
    };
    let lists: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|it| scope.spawn(move || record(it))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });

    let pending = session.end().unwrap();
    for commands in lists {
        assert!(pending.poll().unwrap().is_none());
        rig.0.submit(commands as _).unwrap();
    }
    let results = pending.wait(TIMEOUT).unwrap();
    assert_eq!(results.samples().count() as u32, THREADS * SAMPLES);
    for sample in results.samples() {
        assert_eq!(sample.values()[0].number(), Some(f64::from(3 * (1 + sample.id().0 % 7))));
    }
}

#[test]
fn a_compute_list_has_a_time_and_says_why_it_has_no_statistics() {
    let rig = Rig12::new();
    let compute =
        D3D12_COMMAND_QUEUE_DESC { Type: D3D12_COMMAND_LIST_TYPE_COMPUTE, ..Default::default() };
    let queue: ID3D12CommandQueue = unsafe { rig.device.CreateCommandQueue(&compute) }.unwrap();
    let plan = rig.context.plan(["time_ns", "compute_invocations"]).unwrap();
    let session = rig.context.session(&plan).unwrap();
    let commands = rig.list(compute.Type).unwrap();
    let mut list = session.passes().next().unwrap().command_list(commands).unwrap();
    list.sample(SampleId(0), || rig.record(commands, &Workload::Dispatch { groups: [9, 1, 1] }))
        .unwrap();
    list.end().and(rig.end(commands)).unwrap();
    rig.run_on(&queue, commands).unwrap();

    let results = session.end().unwrap().wait(TIMEOUT).unwrap();
    let values = results.sample(SampleId(0)).unwrap().values();
    assert!(values[0].number().unwrap() > 0.0);
    assert!(values[1].reason().unwrap().contains("direct command list"));
}
