//! Query objects. A [`Target`] must be one that the context has: `crate::support` decides that.

use super::{Current, Gl};

pub const TIME_ELAPSED: u32 = 0x88BF;
pub const TIMESTAMP: u32 = 0x8E28;
pub const SAMPLES_PASSED: u32 = 0x8914;
pub const ANY_SAMPLES_PASSED: u32 = 0x8C2F;
pub const ANY_SAMPLES_PASSED_CONSERVATIVE: u32 = 0x8D6A;
pub const VERTICES_SUBMITTED: u32 = 0x82EE;
pub const PRIMITIVES_SUBMITTED: u32 = 0x82EF;
pub const VERTEX_SHADER_INVOCATIONS: u32 = 0x82F0;
pub const TESS_CONTROL_SHADER_PATCHES: u32 = 0x82F1;
pub const TESS_EVALUATION_SHADER_INVOCATIONS: u32 = 0x82F2;
pub const GEOMETRY_SHADER_INVOCATIONS: u32 = 0x887F;
pub const GEOMETRY_SHADER_PRIMITIVES_EMITTED: u32 = 0x82F3;
pub const FRAGMENT_SHADER_INVOCATIONS: u32 = 0x82F4;
pub const COMPUTE_SHADER_INVOCATIONS: u32 = 0x82F5;
pub const CLIPPING_INPUT_PRIMITIVES: u32 = 0x82F6;
pub const CLIPPING_OUTPUT_PRIMITIVES: u32 = 0x82F7;
pub const PRIMITIVES_GENERATED: u32 = 0x8C87;
pub const TRANSFORM_FEEDBACK_PRIMITIVES_WRITTEN: u32 = 0x8C88;
pub const TRANSFORM_FEEDBACK_STREAM_OVERFLOW: u32 = 0x82ED;

const COUNTER_BITS: u32 = 0x8864;
const CURRENT_QUERY: u32 = 0x8865;
const RESULT: u32 = 0x8866;
const RESULT_AVAILABLE: u32 = 0x8867;
const QUERY_BUFFER: u32 = 0x9192;
const QUERY_BUFFER_BINDING: u32 = 0x9193;
const GPU_DISJOINT: u32 = 0x8FBB;
const TRANSFORM_FEEDBACK_PAUSED: u32 = 0x8E23;
const TRANSFORM_FEEDBACK_ACTIVE: u32 = 0x8E24;
const MAX_VERTEX_STREAMS: u32 = 0x8E71;

/// What a query counts, and on which vertex stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target(pub u32, pub u32);

pub(super) struct Functions {
    generate: unsafe extern "system" fn(i32, *mut u32),
    delete: unsafe extern "system" fn(i32, *const u32),
    begin: unsafe extern "system" fn(u32, u32),
    end: unsafe extern "system" fn(u32),
    get: unsafe extern "system" fn(u32, u32, *mut i32),
    get_object: unsafe extern "system" fn(u32, u32, *mut u32),
    get_object_64: Option<unsafe extern "system" fn(u32, u32, *mut u64)>,
    counter: Option<unsafe extern "system" fn(u32, u32)>,
    get_integer_64: Option<unsafe extern "system" fn(u32, *mut i64)>,
    begin_indexed: Option<unsafe extern "system" fn(u32, u32, u32)>,
    end_indexed: Option<unsafe extern "system" fn(u32, u32)>,
    get_indexed: Option<unsafe extern "system" fn(u32, u32, u32, *mut i32)>,
    bind_query_buffer: Option<unsafe extern "system" fn(u32, u32)>,
}

impl Functions {
    pub(super) fn load(gl: &Gl) -> Option<Self> {
        let has = &gl.features;
        let disjoint = has.has("EXT_disjoint_timer_query");
        let in_core = has.desktop(1, 5) || has.embedded(3, 0);
        let basic = in_core || disjoint || has.has("EXT_occlusion_query_boolean");
        let timers = disjoint || has.since(3, 3, "ARB_timer_query");
        let clock = timers && (has.since(3, 2, "ARB_sync") || has.embedded(3, 0));
        let streams = has.since(4, 0, "ARB_transform_feedback3");
        let buffers =
            has.since(4, 4, "ARB_query_buffer_object") || has.has("AMD_query_buffer_object");
        let basic_suffix = if in_core { "" } else { "EXT" };
        let timer_suffix = if has.is_embedded() { "EXT" } else { "" };
        // SAFETY: each field has the type that OpenGL specifies for its function.
        unsafe {
            Some(Self {
                generate: gl.function(basic, "glGenQueries", basic_suffix)?,
                delete: gl.function(basic, "glDeleteQueries", basic_suffix)?,
                begin: gl.function(basic, "glBeginQuery", basic_suffix)?,
                end: gl.function(basic, "glEndQuery", basic_suffix)?,
                get: gl.function(basic, "glGetQueryiv", basic_suffix)?,
                get_object: gl.function(basic, "glGetQueryObjectuiv", basic_suffix)?,
                get_object_64: gl.function(timers, "glGetQueryObjectui64v", timer_suffix),
                counter: gl.function(timers, "glQueryCounter", timer_suffix),
                get_integer_64: gl.function(clock, "glGetInteger64v", ""),
                begin_indexed: gl.function(streams, "glBeginQueryIndexed", ""),
                end_indexed: gl.function(streams, "glEndQueryIndexed", ""),
                get_indexed: gl.function(streams, "glGetQueryIndexediv", ""),
                bind_query_buffer: gl.function(buffers, "glBindBuffer", ""),
            })
        }
    }
}

/// The query functions of a context that is current.
#[derive(Clone, Copy)]
pub struct Queries<'g> {
    gl: Current<'g>,
    functions: &'g Functions,
}

impl<'g> Current<'g> {
    /// The query functions, if the context has any.
    pub fn queries(self) -> Option<Queries<'g>> {
        Some(Queries { gl: self, functions: self.gl.queries.as_ref()? })
    }
}

impl Queries<'_> {
    /// Fills `names` with new query names.
    pub fn generate(self, names: &mut [u32]) {
        // SAFETY: the context is current, and there is room for as many as are asked for.
        unsafe { (self.functions.generate)(names.len() as i32, names.as_mut_ptr()) }
    }

    /// Deletes queries. OpenGL passes over the name 0.
    pub fn delete(self, names: &[u32]) {
        // SAFETY: the context is current, and the count is the slice's.
        unsafe { (self.functions.delete)(names.len() as i32, names.as_ptr()) }
    }

    /// Begins a query. None may be active on the target.
    pub fn begin(self, Target(target, stream): Target, name: u32) {
        // SAFETY: the context is current.
        unsafe {
            match self.functions.begin_indexed {
                Some(begin) if stream > 0 => begin(target, stream, name),
                _ => (self.functions.begin)(target, name),
            }
        }
    }

    /// Ends the query that is active on the target.
    pub fn end(self, Target(target, stream): Target) {
        // SAFETY: the context is current.
        unsafe {
            match self.functions.end_indexed {
                Some(end) if stream > 0 => end(target, stream),
                _ => (self.functions.end)(target),
            }
        }
    }

    /// Makes `name` take the GPU's time once the commands so far are done.
    pub fn timestamp(self, name: u32) {
        if let Some(counter) = self.functions.counter {
            // SAFETY: the context is current.
            unsafe { counter(name, TIMESTAMP) }
        }
    }

    /// Sends the commands so far to the GPU.
    pub fn flush(self) {
        self.gl.flush();
    }

    /// The query that is active on the target, or 0.
    pub fn active(self, target: Target) -> u32 {
        self.state(target, CURRENT_QUERY)
    }

    /// How many bits the target counts in. 0 means that it does not count.
    pub fn bits(self, target: Target) -> u32 {
        self.state(target, COUNTER_BITS)
    }

    fn state(self, Target(target, stream): Target, name: u32) -> u32 {
        let mut value = 0;
        // SAFETY: the context is current, and one integer is written.
        unsafe {
            match self.functions.get_indexed {
                Some(get) if stream > 0 => get(target, stream, name, &mut value),
                _ => (self.functions.get)(target, name, &mut value),
            }
        }
        value as u32
    }

    /// Appends to `results` those of the queries in `names`, up to the first that is not ready.
    /// The name 0 has no result.
    pub fn read(self, names: &[u32], results: &mut Vec<Option<u64>>) {
        self.reading(|reader| {
            results.extend(names.iter().map_while(|&name| match name {
                0 => Some(None),
                _ => reader.is_ready(name).then(|| reader.result(name)),
            }));
        });
    }

    /// Lets `read` have results. It must not bind buffers.
    pub fn reading<T>(self, read: impl FnOnce(&Reader) -> T) -> T {
        // While a query buffer is bound, OpenGL takes a result's address for an offset into it.
        let bind = self.functions.bind_query_buffer;
        let bound = bind.map(|bind| (bind, self.gl.integer(QUERY_BUFFER_BINDING) as u32));
        let bound = bound.filter(|(_, buffer)| *buffer != 0);
        // SAFETY: the context is current, and the buffer is the program's own live one.
        unsafe {
            bound.inspect(|(bind, _)| bind(QUERY_BUFFER, 0));
            let results = read(&Reader(self.functions));
            bound.inspect(|(bind, buffer)| bind(QUERY_BUFFER, *buffer));
            results
        }
    }

    /// Whether the context has timer queries.
    pub fn has_timers(self) -> bool {
        self.functions.counter.is_some()
    }

    /// The GPU's time now, in the nanoseconds of its timestamps.
    pub fn now(self) -> Option<u64> {
        let mut time = 0;
        // SAFETY: the context is current, and one integer is written.
        unsafe { self.functions.get_integer_64?(TIMESTAMP, &mut time) };
        Some(time as u64)
    }

    /// Whether the timer has jumped since this was last asked.
    pub fn take_disjoint(self) -> bool {
        self.gl.features().has("EXT_disjoint_timer_query") && self.gl.integer(GPU_DISJOINT) != 0
    }

    /// Whether transform feedback is on and not paused. The context must have its objects.
    pub fn is_capturing(self) -> bool {
        self.gl.integer(TRANSFORM_FEEDBACK_ACTIVE) != 0
            && self.gl.integer(TRANSFORM_FEEDBACK_PAUSED) == 0
    }

    /// How many vertex streams can be counted.
    pub fn streams(self) -> u32 {
        self.functions.begin_indexed.map_or(1, |_| self.gl.integer(MAX_VERTEX_STREAMS) as u32)
    }
}

/// The queries of a context that is current, and has no query buffer bound.
pub struct Reader<'g>(&'g Functions);

impl Reader<'_> {
    /// Whether a query that has ended has its result. A lost context says that all have.
    pub fn is_ready(&self, name: u32) -> bool {
        let mut ready = 0;
        // SAFETY: one integer is written.
        unsafe { (self.0.get_object)(name, RESULT_AVAILABLE, &mut ready) };
        ready != 0
    }

    /// Waits for a result. A lost context writes none.
    pub fn result(&self, name: u32) -> Option<u64> {
        let (mut narrow, mut wide) = (u32::MAX, u64::MAX);
        // SAFETY: each call writes one value of its pointer's type.
        unsafe {
            match self.0.get_object_64 {
                Some(get) => get(name, RESULT, &mut wide),
                None => (self.0.get_object)(name, RESULT, &mut narrow),
            }
        }
        (wide != u64::MAX).then_some(wide).or((narrow != u32::MAX).then_some(narrow.into()))
    }
}
