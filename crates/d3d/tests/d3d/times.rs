//! Times against arithmetic: no less than the work must take, and no more than went by on the host.

use std::time::{Duration, Instant};

use gputally_conformance::{Rig, Workload};
use gputally_core::{ListKind, SampleId};
use windows::Win32::Graphics::Direct3D11::*;

use crate::conformance::{direct_query_on_11, is_wine};
use crate::rig11::Rig11;
use crate::rig12::Rig12;
use crate::{TIMEOUT, TRIANGLES, measure};

#[test]
fn on_11_a_sample_around_a_pause_lasts_that_pause() {
    const PAUSE: Duration = Duration::from_millis(300);
    let rig = Rig11::new();
    let finished_draw = || direct_query_on_11(&rig, D3D11_QUERY_OCCLUSION, TRIANGLES);
    finished_draw();
    let session = rig.context.session(&rig.context.plan(["time_ns"]).unwrap()).unwrap();
    let mut list = session.passes().next().unwrap().command_list(()).unwrap();
    let began = Instant::now();
    let work = || {
        finished_draw();
        std::thread::sleep(PAUSE);
        finished_draw();
    };
    list.sample(SampleId(0), work).unwrap();
    list.end().unwrap();
    let results = session.end().unwrap().wait(TIMEOUT).unwrap();
    let time_ns = results.sample(SampleId(0)).unwrap().values()[0].number().unwrap();
    let (time, elapsed) = (Duration::from_nanos(time_ns as u64), began.elapsed());
    assert!((PAUSE..=elapsed).contains(&time), "{time:?} of {elapsed:?}");
}

/// A processor's thread takes over a nanosecond for a workgroup, and for a row of 64 pixels.
fn assert_work_has_its_time<R: Rig>(rig: &R) {
    let threads = std::thread::available_parallelism().unwrap().get() as f64;
    let fill = Workload::Triangles { count: 64, scissor: [64, 64] };
    let dispatch = Workload::Dispatch { groups: [512, 512, 1] };
    for (work, units) in [(fill, 64.0 * 64.0), (dispatch, 512.0 * 512.0), (dispatch, 512.0 * 512.0)]
    {
        // After a draw, as in a frame.
        let commands = rig.begin(ListKind::Primary).unwrap();
        rig.record(commands, &TRIANGLES);
        rig.end(commands).and(rig.submit(commands)).unwrap();

        let began = Instant::now();
        let time_ns = measure(rig, rig.context(), &["time_ns"], work)[0].number().unwrap();
        let elapsed_ns = began.elapsed().as_nanos() as f64;
        let least_ns = if is_wine() { units / threads } else { 1.0 };
        assert!((least_ns..=elapsed_ns).contains(&time_ns), "{work:?}: {time_ns} of {elapsed_ns}");
    }
}

#[test]
fn on_11_a_fill_and_a_dispatch_have_their_time() {
    assert_work_has_its_time(&Rig11::new());
}

#[test]
fn on_12_a_fill_and_a_dispatch_have_their_time() {
    assert_work_has_its_time(&Rig12::new());
}
