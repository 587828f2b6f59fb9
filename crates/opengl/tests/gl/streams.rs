//! Streaming samples, cut from a device-wide source by the GPU's own timestamps.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use gputally_conformance::opengl::OpenGlRig;
use gputally_conformance::{Rig, Workload};
use gputally_core::backend::{RawStream, RunningStream, StreamSource};
use gputally_core::{
    Catalog, Counter, DriverEvent, Plan, Raw, Result, Results, SampleId, SampleType, Settings,
    vendor,
};
use gputally_opengl::{Context, Flavour, Headless};

use crate::llvmpipe;

/// A source whose stream is the two times that it was asked about.
struct Echo;

impl StreamSource for Echo {
    fn catalog(&self) -> Result<Catalog> {
        let mut catalog = Catalog::new();
        catalog.add(Counter::from_driver(DriverEvent {
            id: 0,
            name: "echo".into(),
            additive: true,
        }));
        Ok(catalog)
    }

    fn start(&self, _: &Plan, _: &Settings) -> Result<Box<dyn RunningStream>> {
        Ok(Box::new(Self))
    }
}

impl RunningStream for Echo {
    fn between(&mut self, start: u64, end: u64) -> Result<Option<RawStream>> {
        let values = vec![Raw::Count(0); 2];
        Ok(Some(RawStream { timestamps: vec![start, end], values, ..RawStream::default() }))
    }
}

fn stream(context: &Context, counter: &str, work: impl FnOnce()) -> Results {
    let plan = context.plan_for(SampleType::Streaming, [counter]).unwrap();
    let session = context.session(&plan).unwrap();
    let mut list = session.passes().next().unwrap().command_list(()).unwrap();
    list.sample(SampleId(0), work).and(list.end()).unwrap();
    session.end().unwrap().wait(Duration::from_secs(20)).unwrap()
}

#[test]
fn a_sample_is_placed_on_the_systems_clock() {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos() as u64;
    let rig = llvmpipe(Flavour::Desktop);
    let context = Context::open_with_stream(Echo).unwrap();
    let before = now();
    let draw = || rig.record((), &Workload::Triangles { count: 2, scissor: [8, 8] });
    let results = stream(&context, "echo", draw);
    let stream = results.sample(SampleId(0)).unwrap().stream().unwrap();
    let times = [&[before], stream.timestamps(), &[now()]].concat();
    assert!(times.len() == 4 && times.is_sorted(), "{times:?}");
}

#[test]
#[ignore = "needs an NVIDIA GPU with its EGL driver"]
fn nvidias_sampler_sees_a_dispatch_on_gpu() {
    let rigs =
        (0..Headless::device_count().unwrap()).map(|it| OpenGlRig::new(it, Flavour::Desktop));
    let rig = rigs.flatten().find(|rig| rig.context.info().vendor_id == vendor::NVIDIA).unwrap();
    let groups = [4096, 1024, 1];
    let results =
        stream(&rig.context, "instructions", || rig.record((), &Workload::Dispatch { groups }));
    // Each workgroup is two warps, and each of those runs at least one instruction.
    let instructions = results.sample(SampleId(0)).unwrap().values()[0].number().unwrap();
    assert!(instructions >= f64::from(2 * groups[0] * groups[1]), "{instructions}");
}
