//! Which of OpenGL's queries give each event on a context, or why none does.

use gputally_core::Query;

use crate::gl::Current;
use crate::gl::query::{self, Queries, Target};

/// How an event is had from OpenGL's queries.
#[derive(Clone, Copy, Debug)]
pub enum Method {
    /// The result of one query.
    Count(Target),
    /// The result of an elapsed-time query, where there are no timestamps.
    Elapsed,
    /// The difference of two timestamps with this many bits. Unlike `Elapsed`, they nest in the
    /// program's own timer queries.
    Duration(u32),
    /// The first timestamp, on the system's clock.
    Start(u32),
    /// The second timestamp, on the system's clock.
    End(u32),
    /// The primitives that a stream needed room for. OpenGL has no query for them.
    Needed(u32),
    /// Whether a stream overflowed, on a driver whose own query cannot be trusted alone.
    DoubtedOverflow(u32),
}

/// The method for `event`, or why the context has none.
pub fn method(gl: Current, event: Query) -> Result<Method, String> {
    let queries = gl.queries().ok_or("this context has no query objects")?;
    let has = gl.features();
    let counting = |target| match queries.bits(target) {
        0 => Err("the driver has the query, but does not count it".to_string()),
        _ => Ok(Method::Count(target)),
    };
    let statistic = |target, stage: Result<(), String>| {
        has.require(4, 6, "ARB_pipeline_statistics_query").and(stage)?;
        counting(Target(target, 0))
    };
    let tessellation = || has.require(4, 0, "ARB_tessellation_shader");
    let geometry = || has.require(3, 2, "ARB_geometry_shader4");
    match event {
        Query::TimeNs => timestamp_bits(queries).map(Method::Duration).or_else(|lacking| {
            let counts = queries.has_timers() && queries.bits(ELAPSED) > 0;
            counts.then_some(Method::Elapsed).ok_or(lacking)
        }),
        Query::StartNs => timestamp_bits(queries).map(Method::Start),
        Query::EndNs => timestamp_bits(queries).map(Method::End),
        Query::SamplesPassed => {
            has.require(1, 5, "ARB_occlusion_query")?;
            counting(Target(query::SAMPLES_PASSED, 0))
        }
        Query::AnySamplesPassed if occlusion_targets(gl).contains(&ANY_SAMPLES) => {
            Ok(Method::Count(ANY_SAMPLES))
        }
        Query::AnySamplesPassed => Err("it needs OpenGL ES 3.0 or OpenGL 3.3".into()),
        Query::InputVertices => statistic(query::VERTICES_SUBMITTED, Ok(())),
        Query::InputPrimitives => statistic(query::PRIMITIVES_SUBMITTED, Ok(())),
        Query::VertexInvocations => statistic(query::VERTEX_SHADER_INVOCATIONS, Ok(())),
        Query::TessControlInvocations => {
            statistic(query::TESS_CONTROL_SHADER_PATCHES, tessellation())
        }
        Query::TessEvaluationInvocations => {
            statistic(query::TESS_EVALUATION_SHADER_INVOCATIONS, tessellation())
        }
        Query::GeometryInvocations => statistic(query::GEOMETRY_SHADER_INVOCATIONS, geometry()),
        Query::GeometryPrimitives => {
            statistic(query::GEOMETRY_SHADER_PRIMITIVES_EMITTED, geometry())
        }
        Query::ClipperInputPrimitives => statistic(query::CLIPPING_INPUT_PRIMITIVES, Ok(())),
        Query::ClipperOutputPrimitives => statistic(query::CLIPPING_OUTPUT_PRIMITIVES, Ok(())),
        Query::FragmentInvocations => statistic(query::FRAGMENT_SHADER_INVOCATIONS, Ok(())),
        Query::ComputeInvocations => {
            statistic(query::COMPUTE_SHADER_INVOCATIONS, has.require(4, 3, "ARB_compute_shader"))
        }
        Query::StreamWritten(index) => Ok(Method::Count(written(stream(gl, queries, index)?))),
        Query::StreamNeeded(index) => overflow_stream(gl, queries, index).map(Method::Needed),
        Query::StreamOverflow(index) if overflows_idly(gl) => {
            overflow_stream(gl, queries, index).map(Method::DoubtedOverflow)
        }
        Query::StreamOverflow(index) => counting(overflow(overflow_stream(gl, queries, index)?)),
    }
}

/// The elapsed-time query.
pub const ELAPSED: Target = Target(query::TIME_ELAPSED, 0);
const ANY_SAMPLES: Target = Target(query::ANY_SAMPLES_PASSED, 0);

/// The query of the primitives written to a stream.
pub fn written(stream: u32) -> Target {
    Target(query::TRANSFORM_FEEDBACK_PRIMITIVES_WRITTEN, stream)
}

/// The query of the primitives that reached a stream.
pub fn generated(stream: u32) -> Target {
    Target(query::PRIMITIVES_GENERATED, stream)
}

/// The query of whether a stream overflowed.
pub fn overflow(stream: u32) -> Target {
    Target(query::TRANSFORM_FEEDBACK_STREAM_OVERFLOW, stream)
}

/// The queries that show whether any primitive went on towards the rasterizer, if there are any.
pub fn clipper_targets(gl: Current) -> Option<[Target; 2]> {
    match [Query::ClipperInputPrimitives, Query::ClipperOutputPrimitives].map(|it| method(gl, it)) {
        [Ok(Method::Count(input)), Ok(Method::Count(output))] => Some([input, output]),
        _ => None,
    }
}

/// Whether the context can say if transform feedback is on.
pub fn tells_capture(gl: Current) -> bool {
    gl.features().since(4, 0, "ARB_transform_feedback2")
}

/// The context's occlusion queries, of which only one may be active at a time.
pub fn occlusion_targets(gl: Current) -> Vec<Target> {
    let has = gl.features();
    let boolean = has.embedded(3, 0) || has.has("EXT_occlusion_query_boolean");
    let targets = [
        (query::SAMPLES_PASSED, has.desktop(1, 5)),
        (query::ANY_SAMPLES_PASSED, boolean || has.since(3, 3, "ARB_occlusion_query2")),
        (
            query::ANY_SAMPLES_PASSED_CONSERVATIVE,
            boolean || has.since(4, 3, "ARB_ES3_compatibility"),
        ),
    ];
    targets.into_iter().filter(|(_, there)| *there).map(|(target, _)| Target(target, 0)).collect()
}

/// Whether the driver reports an overflow for draws with no transform feedback, as Mesa's CPU
/// drivers do.
pub fn overflows_idly(gl: Current) -> bool {
    let [_, renderer, _] = gl.names();
    tells_capture(gl) && ["llvmpipe", "softpipe"].iter().any(|name| renderer.starts_with(name))
}

/// Whether the driver takes a timestamp only when it next rasterizes, as llvmpipe does. A dispatch
/// or the vertex stages, which it runs at once, would then fall before both ends of their span.
pub fn defers_timestamps(gl: Current) -> bool {
    let [_, renderer, _] = gl.names();
    renderer.starts_with("llvmpipe")
}

fn timestamp_bits(queries: Queries) -> Result<u32, String> {
    if !queries.has_timers() {
        return Err("it needs OpenGL 3.3, GL_ARB_timer_query or GL_EXT_disjoint_timer_query".into());
    }
    match queries.bits(Target(query::TIMESTAMP, 0)) {
        0 => Err("the driver has no timestamps".into()),
        bits => Ok(bits.min(64)),
    }
}

fn stream(gl: Current, queries: Queries, index: u8) -> Result<u32, String> {
    if !gl.features().embedded(3, 0) {
        gl.features().require(3, 0, "EXT_transform_feedback")?;
    }
    match queries.streams() {
        streams if u32::from(index) < streams => Ok(index.into()),
        1 => Err("this context has only one vertex stream".into()),
        streams => Err(format!("this context has only {streams} vertex streams")),
    }
}

fn overflow_stream(gl: Current, queries: Queries, index: u8) -> Result<u32, String> {
    gl.features().require(4, 6, "ARB_transform_feedback_overflow_query")?;
    stream(gl, queries, index)
}
