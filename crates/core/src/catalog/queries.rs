//! The 29 counters that graphics APIs give through their own queries.

use super::{
    Catalog, Counter, DataType, Event, EventRun, MissingCounter, Query, Source, Unit, Uuid,
};
use crate::formula::{self, Expr};

/// GPUPerfAPI's id for its hardware `GPUTime`, which is one counter with the query's.
const TIME_UUID: Uuid = Uuid(0xcbd338f2_de6c_7b14_92ad_ba724ca2e501);

const STREAMS: [u8; 4] = [0, 1, 2, 3];

/// The query, the portable name, GPUPerfAPI's name and the description.
#[rustfmt::skip]
const STATISTICS: [(Query, &str, &str, &str); 11] = [
    (Query::InputVertices, "input_vertices", "IAVERTICES",
     "Vertices read by the input assembler. With an index buffer, each index counts."),
    (Query::InputPrimitives, "input_primitives", "IAPRIMITIVES",
     "Points, lines, triangles or patches put together by the input assembler."),
    (Query::VertexInvocations, "vertex_invocations", "VSINVOCATIONS",
     "Runs of the vertex shader. Close to input_vertices on an indexed mesh means that few \
      vertices are reused: reorder the indices."),
    (Query::TessControlInvocations, "tess_control_invocations", "HSINVOCATIONS",
     "Patches processed by the tessellation control (hull) shader."),
    (Query::TessEvaluationInvocations, "tess_evaluation_invocations", "DSINVOCATIONS",
     "Runs of the tessellation evaluation (domain) shader. If it nears fragment_invocations, \
      lower the tessellation levels."),
    (Query::GeometryInvocations, "geometry_invocations", "GSINVOCATIONS",
     "Runs of the geometry shader."),
    (Query::GeometryPrimitives, "geometry_primitives", "GSPRIMITIVES",
     "Primitives that the geometry shader put out."),
    (Query::ClipperInputPrimitives, "clipper_input_primitives", "CINVOCATIONS",
     "Primitives that reached the clipper."),
    (Query::ClipperOutputPrimitives, "clipper_output_primitives", "CPRIMITIVES",
     "Primitives that left the clipper. Far fewer than went in means geometry that is shaded and \
      never seen: cull it earlier."),
    (Query::FragmentInvocations, "fragment_invocations", "PSINVOCATIONS",
     "Runs of the fragment (pixel) shader. Several times the pixels covered means overdraw: draw \
      from front to back, or lay down depth first."),
    (Query::ComputeInvocations, "compute_invocations", "CSINVOCATIONS",
     "Compute shader invocations, threads or work-items."),
];

/// A formula over queries that the driver has, or why there is none.
type Formula = Result<String, String>;

struct Entry {
    name: String,
    gpa_name: String,
    group: &'static str,
    description: String,
    formula: Formula,
}

impl Catalog {
    /// Adds the query counters that the driver can serve, and notes why it cannot serve the others.
    /// `has` gives the reason for a query that it lacks. A name that is taken already is left so.
    #[doc(hidden)]
    pub fn add_queries(&mut self, has: impl Fn(Query) -> Result<(), String>) {
        let used = std::cell::RefCell::new(Vec::new());
        let raw = |query: Query| {
            has(query)?;
            used.borrow_mut().push((query.to_string(), query));
            Ok(query.to_string())
        };
        let entries = entries(&raw);
        for entry in entries {
            if self.listed(&entry.name).is_some() {
                continue;
            }
            match entry.counter(&used.borrow()) {
                Ok(counter) => self.add(counter),
                Err(reason) => self.missing.push(MissingCounter {
                    name: entry.name,
                    gpa_name: Some(entry.gpa_name),
                    reason,
                }),
            }
        }
    }
}

impl Entry {
    fn counter(&self, queries: &[(String, Query)]) -> Result<Counter, String> {
        let text = self.formula.clone()?;
        let mut resolve = |name: &str, _| match queries.iter().find(|(own, _)| own == name) {
            Some((_, query)) => Ok(Expr::events(EventRun::single(Event::Query(*query)))),
            None => Err(format!("there is no {name}").into()),
        };
        let expr = formula::parse(&text, 0, &mut resolve).map_err(|fault| fault.cause)?;
        let mut counter = Counter::new(&self.name, Source::Software, &text, expr)
            .with_group(self.group)
            .with_description(self.description.as_str());
        counter.gpa_name = Some(self.gpa_name.as_str().into());
        Ok(match self.name.as_str() {
            "time_ns" => counter.with_unit(Unit::Nanoseconds).with_uuid(TIME_UUID),
            _ => counter.with_data_type(DataType::Uint64),
        })
    }
}

fn entry(group: &'static str, names: [&str; 2], description: &str, formula: Formula) -> Entry {
    let [name, gpa_name] = names.map(String::from);
    Entry { name, gpa_name, group, description: description.into(), formula }
}

fn entries(raw: &dyn Fn(Query) -> Formula) -> Vec<Entry> {
    let any_passed = raw(Query::SamplesPassed)
        .or_else(|reason| raw(Query::AnySamplesPassed).map_err(|_| reason))
        .map(|passed| format!("{passed} > 0"));
    let mut entries = vec![
        entry(
            "Timing",
            ["time_ns", "GPUTIME"],
            "Time on the GPU. Work that overlaps its neighbours shares some of it with them.",
            raw(Query::TimeNs),
        ),
        entry(
            "Occlusion",
            ["samples_passed", "OCCLUSION"],
            "Samples that passed the depth and stencil tests.",
            raw(Query::SamplesPassed),
        ),
        entry(
            "Occlusion",
            ["any_samples_passed", "OCCLUSIONPREDICATE"],
            "1 if any sample passed the depth and stencil tests. 0 means that the work drew \
             nothing, and could have been culled.",
            any_passed,
        ),
    ];
    entries.extend(STATISTICS.map(|(query, name, gpa_name, description)| {
        entry("Pipeline", [name, gpa_name], description, raw(query))
    }));
    let totals = ["SOPRIMSWRITTEN", "SOPRIMSSTORAGENEED", "SOOVERFLOWPRED"].map(String::from);
    entries.extend(stream_entries(raw, &STREAMS, "stream", "any stream", totals));
    for stream in STREAMS {
        let names = ["PRIMSWRITTEN", "PRIMSSTORAGENEED", "OVERFLOWPRED"];
        let names = names.map(|name| format!("{name}_S{stream}"));
        let (prefix, which) = (format!("stream{stream}"), format!("stream {stream}"));
        entries.extend(stream_entries(raw, &[stream], &prefix, &which, names));
    }
    entries
}

/// The three counters of stream output, over those of `streams` that the driver has.
fn stream_entries(
    raw: &dyn Fn(Query) -> Formula,
    streams: &[u8],
    prefix: &str,
    which: &str,
    gpa_names: [String; 3],
) -> [Entry; 3] {
    let overflow = |stream| match raw(Query::StreamOverflow(stream)) {
        Ok(overflow) => Ok(format!("{overflow} > 0")),
        Err(_) => Ok(format!(
            "{} > {}",
            raw(Query::StreamNeeded(stream))?,
            raw(Query::StreamWritten(stream))?
        )),
    };
    // A stream that has no query at all does not exist. One that exists must be in every total.
    let exists = |stream: &u8| raw(Query::StreamWritten(*stream)).is_ok() || *stream == streams[0];
    let terms = |term: &dyn Fn(u8) -> Formula| -> Result<Vec<String>, String> {
        streams.iter().copied().filter(exists).map(term).collect()
    };
    let sum = |query: fn(u8) -> Query| Ok(terms(&|stream| raw(query(stream)))?.join(" + "));
    let entry = |suffix: &str, gpa_name: &str, description: String, formula| {
        entry("StreamOutput", [&format!("{prefix}_{suffix}"), gpa_name], &description, formula)
    };
    [
        entry(
            "written_primitives",
            &gpa_names[0],
            format!("Primitives that transform feedback wrote to the buffers of {which}."),
            sum(Query::StreamWritten),
        ),
        entry(
            "needed_primitives",
            &gpa_names[1],
            format!("Primitives sent to {which}, whether or not its buffers had room for them."),
            sum(Query::StreamNeeded),
        ),
        entry(
            "overflow",
            &gpa_names[2],
            format!("1 if the buffers of {which} were too small, so that primitives were lost."),
            terms(&overflow).map(|terms| match terms.as_slice() {
                [only] => only.clone(),
                _ => format!("max({})", terms.join(", ")),
            }),
        ),
    ]
}
