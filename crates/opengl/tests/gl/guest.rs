//! A session shares its context with a program, and must leave that as it found it.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use gputally_conformance::opengl::OpenGlRig;
use gputally_conformance::{Rig, Workload};
use gputally_core::{ListKind, Quality, SampleId, SampleType};
use gputally_opengl::{Context, Flavour, WindowSystem, devices};

use crate::{exact, llvmpipe, measure};

const SAMPLES_PASSED: u32 = 0x8914;
const ANY_SAMPLES_PASSED: u32 = 0x8C2F;
const TIME_ELAPSED: u32 = 0x88BF;

/// Two triangles of 32 pixels each.
fn draw(rig: &OpenGlRig) {
    rig.record((), &Workload::Triangles { count: 2, scissor: [8, 4] });
}

/// Calls an OpenGL function as the program would.
macro_rules! gl {
    ($rig:expr, $name:literal($($argument:expr => $type:ty),*)) => {
        unsafe { $rig.window_system().function::<extern "system" fn($($type),*)>($name) }.unwrap()($($argument),*)
    };
}

/// The result of a query of the program's own around some work.
fn own_query(rig: &OpenGlRig, target: u32, work: impl FnOnce()) -> u32 {
    let (mut name, mut result) = (0, 0);
    gl!(rig, c"glGenQueries"(1 => i32, &mut name => *mut u32));
    gl!(rig, c"glBeginQuery"(target => u32, name => u32));
    work();
    gl!(rig, c"glEndQuery"(target => u32));
    gl!(rig, c"glGetQueryObjectuiv"(name => u32, 0x8866 => u32, &mut result => *mut u32));
    result
}

#[test]
fn the_programs_own_query_wins_and_ours_is_unavailable() {
    let rig = llvmpipe(Flavour::Desktop);
    for (target, expected) in [(SAMPLES_PASSED, 64), (ANY_SAMPLES_PASSED, 1)] {
        let counted = own_query(&rig, target, || {
            let values =
                measure(&rig.context, &["samples_passed", "input_vertices"], || draw(&rig));
            assert!(values[0].reason().unwrap().contains("another query"));
            assert_eq!(values[1..], exact([6]));
        });
        assert_eq!(counted, expected);
    }
    rig.check_errors().unwrap();
}

#[test]
fn a_query_that_the_program_cuts_short_is_unavailable() {
    let rig = llvmpipe(Flavour::Desktop);
    let values = measure(&rig.context, &["samples_passed"], || {
        gl!(rig, c"glEndQuery"(SAMPLES_PASSED => u32));
        draw(&rig);
    });
    assert_eq!(values[0].number(), None);
    rig.check_errors().unwrap();
}

#[test]
fn a_time_is_measured_inside_the_programs_own_timer() {
    let rig = llvmpipe(Flavour::Desktop);
    own_query(&rig, TIME_ELAPSED, || {
        assert!(measure(&rig.context, &["time_ns"], || draw(&rig))[0].number().is_some());
    });
    rig.check_errors().unwrap();
}

#[test]
fn results_are_read_past_a_bound_query_buffer_which_stays_bound() {
    let rig = llvmpipe(Flavour::Desktop);
    let (mut buffer, mut bound) = (0, 0);
    gl!(rig, c"glGenBuffers"(1 => i32, &mut buffer => *mut u32));
    gl!(rig, c"glBindBuffer"(0x9192 => u32, buffer => u32));
    assert_eq!(measure(&rig.context, &["samples_passed"], || draw(&rig)), exact([64]));
    gl!(rig, c"glGetIntegerv"(0x9193 => u32, &mut bound => *mut u32));
    assert_eq!(bound, buffer);
    rig.check_errors().unwrap();
}

#[test]
fn a_call_on_another_thread_is_refused_and_the_session_goes_on() {
    let rig = llvmpipe(Flavour::Desktop);
    let session = rig.context.create_session(SampleType::Discrete).unwrap();
    session.enable("samples_passed").unwrap();
    session.begin().unwrap();
    let list = session.begin_list(0, 0, ListKind::Primary).unwrap();
    let elsewhere = std::thread::scope(|it| it.spawn(|| list.begin_sample(SampleId(1))).join());
    assert!(elsewhere.unwrap().unwrap_err().to_string().contains("not current"));

    list.begin_sample(SampleId(1)).unwrap();
    draw(&rig);
    list.end_sample().and(list.end()).and(session.end()).unwrap();
    let results = session.wait(Duration::from_secs(20)).unwrap();
    assert_eq!(results.sample(SampleId(1)).unwrap().values(), exact([64]));
}

#[test]
fn a_session_is_refused_while_another_context_is_current() {
    let first = llvmpipe(Flavour::Desktop);
    let plan = first.context.plan(["samples_passed"]).unwrap();
    let _second = llvmpipe(Flavour::Desktop);
    assert!(first.context.session(&plan).err().unwrap().to_string().contains("not current"));
}

#[test]
fn a_sample_dropped_on_another_thread_is_ended_once_the_context_is_back() {
    let rig = llvmpipe(Flavour::Desktop);
    let session = rig.context.create_session(SampleType::Discrete).unwrap();
    session.enable("samples_passed").and(session.begin()).unwrap();
    let list = session.begin_list(0, 0, ListKind::Primary).unwrap();
    list.begin_sample(SampleId(1)).unwrap();
    std::thread::spawn(|| drop(session)).join().unwrap();
    assert_eq!(measure(&rig.context, &["samples_passed"], || draw(&rig)), exact([64]));
    rig.check_errors().unwrap();
}

#[test]
fn with_no_current_context_opening_says_so() {
    assert!(Context::open().err().unwrap().to_string().contains("make one current"));
}

#[test]
fn listing_devices_leaves_the_callers_context_current() {
    let rig = llvmpipe(Flavour::Desktop);
    let listed: Vec<_> = devices().unwrap().into_iter().flatten().collect();
    let cpu = listed.iter().filter(|it| it.info.name.contains("llvmpipe"));
    let sizes: Vec<_> = cpu
        .map(|it| (it.info.embedded, it.device.catalog(SampleType::Discrete).unwrap().len()))
        .collect();
    assert_eq!(sizes, [(false, 29), (true, 4)]);
    assert_eq!(measure(&rig.context, &["samples_passed"], || draw(&rig)), exact([64]));
}

#[test]
fn a_time_across_a_jump_of_the_timer_is_unavailable() {
    static REAL: OnceLock<WindowSystem> = OnceLock::new();
    static JUMPED: AtomicBool = AtomicBool::new(false);
    unsafe extern "system" fn integer(name: u32, value: *mut i32) {
        type Get = unsafe extern "system" fn(u32, *mut i32);
        match name {
            0x8FBB => unsafe { value.write(JUMPED.swap(false, Relaxed).into()) },
            _ => unsafe { REAL.wait().function::<Get>(c"glGetIntegerv").unwrap()(name, value) },
        }
    }
    unsafe extern "system" fn proc_address(name: *const c_char) -> *mut c_void {
        match unsafe { CStr::from_ptr(name) } == c"glGetIntegerv" {
            true => integer as *mut c_void,
            false => unsafe { (REAL.wait().proc_address)(name) },
        }
    }

    let rig = llvmpipe(Flavour::Embedded);
    let system = WindowSystem { proc_address, ..*REAL.get_or_init(|| rig.window_system()) };
    let context = unsafe { Context::open_through(system) }.unwrap();
    let across = measure(&context, &["time_ns"], || JUMPED.store(true, Relaxed));
    assert!(across[0].reason().unwrap().contains("jumped"));
    JUMPED.store(true, Relaxed);
    assert!(measure(&context, &["time_ns"], || draw(&rig))[0].number().is_some());
}

#[test]
fn draws_without_transform_feedback_are_never_counted_as_needing_room() {
    const POINTS: u32 = 0;
    let rig = llvmpipe(Flavour::Desktop);
    let counters = ["PRIMSWRITTEN_S0", "PRIMSSTORAGENEED_S0"];
    let capture = |room| rig.record((), &Workload::Captured { count: 9, room });
    for (room, draws_first) in [(4, true), (4, false), (20, true), (20, false)] {
        let values = measure(&rig.context, &counters, || {
            draws_first.then(|| draw(&rig));
            capture(room);
            (!draws_first).then(|| draw(&rig));
        });
        assert_eq!(values[0].number(), Some(room.min(9).into()));
        let is_refused = values[1].reason().is_some_and(|it| it.contains("transform feedback"));
        assert!(is_refused || values[1].number() == Some(9.0), "{values:?}");
    }

    // Within a capture, a pause would go unseen, so the number is only a bound.
    capture(4);
    gl!(rig, c"glBeginTransformFeedback"(POINTS => u32));
    let points = || gl!(rig, c"glDrawArrays"(POINTS => u32, 0 => i32, 7 => i32));
    let values = measure(&rig.context, &counters, points);
    gl!(rig, c"glEndTransformFeedback"());
    assert_eq!((values[1].number(), values[1].quality()), (Some(7.0), Some(Quality::Shared)));

    // Here only the paused draw is rasterized, which gives it away.
    const RASTERIZER_DISCARD: u32 = 0x8C89;
    gl!(rig, c"glBeginTransformFeedback"(POINTS => u32));
    let values = measure(&rig.context, &counters, || {
        gl!(rig, c"glEnable"(RASTERIZER_DISCARD => u32));
        points();
        gl!(rig, c"glDisable"(RASTERIZER_DISCARD => u32));
        gl!(rig, c"glPauseTransformFeedback"());
        points();
        gl!(rig, c"glResumeTransformFeedback"());
    });
    gl!(rig, c"glEndTransformFeedback"());
    assert_eq!((values[0].number(), values[1].number()), (Some(4.0), None));
    rig.check_errors().unwrap();
}
