//! Declares what a context runs on, and the counters that the run asks of it.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use gputally_core::{Catalog, Counter, Error, Query, QueryFormula, vendor};
use gputally_opengl::DeviceInfo;
use gputally_opengl::raw::{self, Current, Method, Target};
use gputally_spool::{
    Api, DeviceId, Metric, MetricId, Mode, Notice, Portable, Reason, Record, Unavailable,
};

use crate::guest::Recorder;

/// All that is counted for a call.
pub const COLUMNS: [Query; 12] = [
    Query::SamplesPassed,
    Query::InputVertices,
    Query::InputPrimitives,
    Query::VertexInvocations,
    Query::TessControlInvocations,
    Query::TessEvaluationInvocations,
    Query::GeometryInvocations,
    Query::GeometryPrimitives,
    Query::ClipperInputPrimitives,
    Query::ClipperOutputPrimitives,
    Query::FragmentInvocations,
    Query::ComputeInvocations,
];
/// Where there is no query for these, they follow from a call's arguments.
const IN_ARGUMENTS: [Query; 3] =
    [Query::InputVertices, Query::InputPrimitives, Query::ComputeInvocations];
const PORTABLE_HARDWARE: [Portable; 3] =
    [Portable::DramReadBytes, Portable::DramWriteBytes, Portable::Instructions];
const NO_HARDWARE: &str = "on OpenGL, only the library's sessions have this driver's counters";

/// A GPU as one version of OpenGL or OpenGL ES shows it.
pub struct Device {
    pub id: DeviceId,
    /// Whether it is a CPU, where a timestamp means little until the work before it is done.
    pub is_software: bool,
    /// The bits of its timestamps, if it has any.
    pub timestamp_bits: Option<u32>,
    /// Those of [`COLUMNS`] that are wanted and can be had.
    pub columns: Vec<Column>,
    /// Only one of these may be active.
    pub occlusion_targets: Vec<Target>,
}

#[derive(Clone, Copy)]
pub struct Column {
    pub place: usize,
    pub query: Query,
    pub metric: MetricId,
    /// Without one, it is taken from the arguments.
    pub target: Option<Target>,
}

impl Device {
    pub fn declare(recorder: &Recorder, id: DeviceId, info: DeviceInfo, gl: Current) -> Self {
        let (is_software, is_nvidia) = (info.is_software(), info.vendor_id == vendor::NVIDIA);
        let has_sampler = is_nvidia && info.uuid.is_some();
        recorder.send(Record::Device(Box::new(gputally_spool::Device {
            id,
            api: Api::OpenGl,
            name: info.name,
            uuid: info.uuid,
            vendor_id: info.vendor_id,
            arch: None,
            driver: if info.embedded { info.version } else { format!("OpenGL {}", info.version) },
            units: None,
            clock_hz: None,
            peak_dram_bytes_per_s: None,
        })));
        let mut declarer = Declarer::new(recorder, id, gl);
        declarer.add_all(has_sampler);
        let timestamp_bits = match raw::method(gl, Query::StartNs) {
            Ok(Method::Start(bits)) => Some(bits),
            other => {
                let why = other.err().unwrap_or_default();
                declarer
                    .lacks(Portable::TimeNs.name(), format!("this context has no timer: {why}"));
                None
            }
        };
        let (columns, occlusion_targets) = (declarer.columns, raw::occlusion_targets(gl));
        Self { id, is_software, timestamp_bits, columns, occlusion_targets }
    }
}

struct Declarer<'a> {
    recorder: &'a Recorder,
    device: DeviceId,
    gl: Current<'a>,
    catalog: Catalog,
    columns: Vec<Column>,
}

impl<'a> Declarer<'a> {
    fn new(recorder: &'a Recorder, device: DeviceId, gl: Current<'a>) -> Self {
        let mut catalog = Catalog::new();
        catalog.add_queries(|query| match query {
            _ if query == Query::TimeNs || IN_ARGUMENTS.contains(&query) => Ok(()),
            _ if COLUMNS.contains(&query) => raw::method(gl, query).map(drop),
            _ => Err("only the library's sessions count it".into()),
        });
        Self { recorder, device, gl, catalog, columns: Default::default() }
    }

    fn add_all(&mut self, has_sampler: bool) {
        let settings = self.recorder.settings();
        let users = settings.counters.define_in(&mut self.catalog);
        for fault in users.faults {
            let cause = format!("OpenGL work has none of a catalog's counters: {fault}");
            self.recorder.notice(Notice::without_fix(cause));
        }
        let (all, _) = settings.counters.query_catalog();
        let own = all.counters().iter().filter(|counter| column_of(counter).is_some());
        // Light mode counts nothing unasked.
        let has_defaults = settings.mode != Mode::Light || !settings.counters.names.is_empty();
        let defaults = own.map(|counter| counter.name().to_owned()).chain(users.names);
        let asked = settings.counters.spell_out(&all, defaults.filter(|_| has_defaults));
        for name in asked.iter().map(String::as_str).chain(PORTABLE_HARDWARE.map(Portable::name)) {
            match self.add(name) {
                Ok(()) => {}
                Err(Error::CounterUnavailable { reason, .. }) => self.lacks(name, reason),
                // The launcher's sampler answers for these.
                Err(_) if has_sampler => {}
                Err(_) => self.lacks(name, NO_HARDWARE),
            }
        }
    }

    fn add(&mut self, name: &str) -> Result<(), Error> {
        let counter = self.catalog.find(name)?;
        if column_of(&counter).is_some() || counter.name() == Portable::TimeNs.name() {
            self.count(name, &counter);
            return Ok(());
        }
        let text = QueryFormula::text_of(&counter).unwrap_or_default();
        let Some(formula) = QueryFormula::parse(&text) else {
            self.lacks(name, NO_HARDWARE);
            return Ok(());
        };
        // The profile computes it from its inputs.
        for input in formula.inputs() {
            self.count(input, &*self.catalog.find(input)?);
        }
        self.recorder.send(Record::Formula(self.metric(name, &counter), text));
        Ok(())
    }

    /// Has each call report a counter, unless it does so under another name.
    fn count(&mut self, name: &str, counter: &Counter) {
        let is_new = |&place: &usize| self.columns.iter().all(|it| it.place != place);
        let Some(place) = column_of(counter).filter(is_new) else { return };
        let query = COLUMNS[place];
        let target = match raw::method(self.gl, query) {
            Ok(Method::Count(target)) => Some(target),
            _ => None,
        };
        self.columns.push(Column { place, query, metric: self.metric(name, counter), target });
        let computes = query == Query::ComputeInvocations;
        self.lacks(name, if computes { Reason::OnlyDispatches } else { Reason::OnlyDraws });
    }

    fn metric(&self, name: &str, counter: &Counter) -> MetricId {
        static DECLARED: AtomicU32 = AtomicU32::new(0);
        let id = MetricId(DECLARED.fetch_add(1, Relaxed));
        self.recorder.send(Record::Metric(Box::new(Metric::of(id, name, counter))));
        id
    }

    fn lacks(&self, name: &str, reason: impl Into<Reason>) {
        let lack = Unavailable { device: self.device, metric: name.into(), reason: reason.into() };
        self.recorder.send(Record::Unavailable(lack));
    }
}

/// The column of a counter that is one query and no more.
fn column_of(counter: &Counter) -> Option<usize> {
    COLUMNS.iter().position(|query| query.to_string() == counter.formula())
}
