//! Cutting samples out of a device-wide stream, as on NVIDIA.

use std::time::Duration;

use gputally_conformance::{Rig, Workload};
use gputally_core::backend::{RawStream, RunningStream, StreamSource, WithStream};
use gputally_core::{
    Catalog, Context, ListKind, Plan, Raw, Result, SampleId, SampleType, Settings,
};
use gputally_test_layer::TestLayer;

use crate::harness::*;

/// A stream with one interval, whose timestamp and value are the ends that it was asked for.
struct Echo;
impl StreamSource for Echo {
    fn catalog(&self) -> Result<Catalog> {
        let mut catalog = Catalog::new();
        let event = gputally_core::DriverEvent { id: 0, name: "end".into(), additive: true };
        catalog.add(gputally_core::Counter::from_driver(event));
        Ok(catalog)
    }
    fn start(&self, _: &Plan, _: &Settings) -> Result<Box<dyn RunningStream>> {
        Ok(Box::new(Echo))
    }
}
impl RunningStream for Echo {
    fn between(&mut self, start: u64, end: u64) -> Result<Option<RawStream>> {
        Ok(Some(RawStream {
            timestamps: vec![start],
            values: vec![Raw::Count(end)],
            ..Default::default()
        }))
    }
}

#[test]
fn a_samples_place_in_time_lies_between_the_hosts_readings() {
    on_lavapipe(|rig| {
        let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
        let context = Context::<gputally_vulkan::Vulkan>::new(WithStream {
            backend: rig.vulkan().backend(),
            source: Echo,
        });
        let session =
            context.session(&context.plan_for(SampleType::Streaming, ["end"]).unwrap()).unwrap();
        let commands = rig.begin(ListKind::Primary).unwrap();
        let mut list = session.passes().next().unwrap().command_list(commands).unwrap();
        list.sample(SampleId(0), || {
            rig.record(commands, &Workload::Dispatch { groups: [64, 1, 1] })
        })
        .unwrap();
        list.end().unwrap();
        rig.end(commands).unwrap();
        // The pauses part the work from the two moments at which the clocks are compared.
        let pause = || std::thread::sleep(Duration::from_millis(30));
        pause();
        let before = now();
        rig.submit(commands).unwrap();
        let after = now();
        pause();

        let results = session.end().unwrap().wait(TIMEOUT).unwrap();
        let stream = results.sample(SampleId(0)).unwrap().stream().unwrap();
        let (start, Raw::Count(end)) = (stream.timestamps()[0], stream.raw().values[0].clone())
        else {
            panic!()
        };
        let slack = 1_000_000;
        assert!(
            before - slack < start && start < end && end < after + slack,
            "{before} {start} {end} {after}"
        );
    });
}

#[test]
fn an_nvidia_device_whose_sampler_is_out_of_reach_keeps_its_queries() {
    under(
        || TestLayer::plain().with("VENDOR", 0x10de),
        |rig| {
            let refusal = rig.context().catalog_for(SampleType::Streaming).unwrap_err().to_string();
            assert!(refusal.contains("no NVIDIA driver") || refusal.contains("CUDA"), "{refusal}");
            let plan = rig.context().plan(["input_vertices"]).unwrap();
            assert_eq!(numbers(&measure(rig, &plan, &[triangles(2)]), 0), [6.0]);
        },
    );
}
