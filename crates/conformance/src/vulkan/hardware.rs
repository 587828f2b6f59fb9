//! The scenarios that only hardware counters can pass: memory traffic, streams and thread traces.

use gputally_core::{
    ClockMode, Error, ListKind, Plan, Result, Results, SampleId, SampleType, Value,
};
use gputally_vulkan::ash::vk;

use super::objects::Objects;
use super::{VulkanRig, failed};
use crate::scenarios::TIMEOUT;
use crate::{Check, Expected, Report, Rig, Workload};

/// Far more than any GPU's second-level cache.
const COPY_BYTES: u64 = 512 << 20;
const TRAFFIC: [&str; 2] = ["dram_read_bytes", "dram_write_bytes"];
const SAMPLE: SampleId = SampleId(0);

impl VulkanRig {
    /// The common scenarios and then the hardware's, at steady clocks where those can be set.
    pub fn run_all(&self) -> Report {
        let clocks = self.context.set_clock_mode(ClockMode::Profiling);
        let mut report = crate::run(self);
        report.add("steady clocks", clocks.err().as_ref().map(Error::to_string), || Ok(vec![]));
        for (name, sample_type) in [
            ("a copy's bytes", SampleType::Discrete),
            ("a copy's bytes, streamed", SampleType::Streaming),
        ] {
            let plan = self.traffic_plan(sample_type);
            report.add(name, plan.as_ref().err().map(Error::to_string), || self.copy(&plan?));
        }
        let plan = self.context.plan_instructions();
        report.add("a thread trace", plan.as_ref().err().map(Error::to_string), || {
            self.trace(&plan?)
        });
        report
    }

    fn traffic_plan(&self, sample_type: SampleType) -> Result<Plan> {
        let catalog = self.context.catalog_for(sample_type)?;
        let mut names: Vec<_> =
            TRAFFIC.into_iter().filter(|name| catalog.find(name).is_ok()).collect();
        if names.is_empty() {
            return Err(Error::Unsupported("this driver has no memory counters".into()));
        }
        // A stream has one pass, which may not hold both directions.
        if self.context.plan_for(sample_type, &names).is_err() {
            names.truncate(1);
        }
        self.context.plan_for(sample_type, names)
    }

    fn copy(&self, plan: &Plan) -> Result<Vec<Check>> {
        let objects = Objects::of(&self.gpu);
        let source = objects.device_buffer(COPY_BYTES).map_err(failed)?;
        let target = objects.device_buffer(COPY_BYTES).map_err(failed)?;
        let region = [vk::BufferCopy::default().size(COPY_BYTES)];
        // SAFETY: the list is being recorded, and both buffers hold the region.
        let results = self.one_sample(plan, |commands| unsafe {
            self.device().cmd_copy_buffer(commands, source, target, &region)
        });
        if results.is_err() {
            // The copy may still be running.
            std::mem::forget(objects);
        }
        let results = results?;
        // The last writes may stay in a cache, and the display reads memory meanwhile.
        let expected = Expected { least: COPY_BYTES / 100 * 85, most: COPY_BYTES / 100 * 115 };
        let values = plan.counters().iter().zip(results.sample(SAMPLE)?.values());
        Ok(values
            .map(|(counter, measured)| Check { counter: counter.name().into(), expected, measured })
            .collect())
    }

    fn trace(&self, plan: &Plan) -> Result<Vec<Check>> {
        let work = Workload::Dispatch { groups: [256, 1, 1] };
        let results = self.one_sample(plan, |commands| self.record(commands, &work))?;
        let traces = results.sample(SAMPLE)?.instructions()?;
        let measured = Value::exact(traces.iter().map(|it| it.thread_trace.len() as f64).sum());
        Ok(vec![Check {
            counter: "bytes".into(),
            expected: Expected { least: 1, most: u64::MAX },
            measured,
        }])
    }

    fn one_sample(&self, plan: &Plan, work: impl Fn(vk::CommandBuffer)) -> Result<Results> {
        let session = self.context.session(plan)?;
        for pass in session.passes() {
            let commands = self.begin(ListKind::Primary)?;
            let mut list = pass.command_list(commands)?;
            list.sample(SAMPLE, || work(commands))?;
            list.end()?;
            self.end(commands)?;
            self.submit(commands)?;
        }
        session.end()?.wait(TIMEOUT)
    }
}
