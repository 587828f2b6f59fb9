//! Sessions on OpenGL and OpenGL ES: on llvmpipe, on radeonsi, and on a simulated driver.

#![cfg(unix)]
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each is an OpenGL call on the test's context"
)]

mod conformance;
mod guest;
mod monitors;
mod radeonsi;
mod simulated;
mod streams;

use std::time::Duration;

use gputally_conformance::opengl::OpenGlRig;
use gputally_core::{SampleId, Value};
use gputally_opengl::{Context, Flavour, Headless};

fn llvmpipe(flavour: Flavour) -> OpenGlRig {
    let rigs = (0..Headless::device_count().unwrap()).map(|device| OpenGlRig::new(device, flavour));
    let mut rigs = rigs.flatten();
    rigs.find(|rig| rig.context.info().name.contains("llvmpipe")).expect("install libegl-mesa0")
}

/// These counters' values for some work, which is repeated for each pass.
fn measure(context: &Context, counters: &[&str], work: impl Fn()) -> Vec<Value> {
    let session = context.session(&context.plan(counters).unwrap()).unwrap();
    for pass in session.passes() {
        let mut list = pass.command_list(()).unwrap();
        list.sample(SampleId(0), &work).unwrap();
        list.end().unwrap();
    }
    let results = session.end().unwrap().wait(Duration::from_secs(20)).unwrap();
    results.sample(SampleId(0)).unwrap().values()
}

fn exact<const N: usize>(numbers: [u64; N]) -> [Value; N] {
    numbers.map(|number| Value::exact(number as f64))
}
