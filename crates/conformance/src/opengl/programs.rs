//! The shaders of each workload.

use std::ffi::CStr;

use super::calls::*;
use crate::Workload::{self, *};

const TRIANGLE: &str = "void main() {
    int corner = gl_VertexID % 3;
    gl_Position = vec4(corner == 1 ? 1 : -1, corner == 2 ? 1 : -1, 0, 1);
}";
const TRIANGLE_OUTSIDE: &str = "void main() {
    int corner = gl_VertexID % 3;
    gl_Position = vec4(corner == 1 ? 5 : 3, corner == 2 ? 1 : -1, 0, 1);
}";
const POINT: &str = "out float index;
void main() { index = float(gl_VertexID); gl_Position = vec4(0, 0, 0, 1); }";
const COLOUR: &str = "out vec4 colour; void main() { colour = vec4(1); }";
const DISCARD: &str = "out vec4 colour;
void main() { if (gl_FragCoord.x >= 0.0) discard; colour = vec4(1); }";
const QUAD_CONTROL: &str = "layout(vertices = 3) out;
void main() {
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
    for (int edge = 0; edge < 4; edge++) gl_TessLevelOuter[edge] = 1.0;
    gl_TessLevelInner[0] = gl_TessLevelInner[1] = 1.0;
}";
const QUAD_EVALUATION: &str = "layout(quads) in;
void main() { gl_Position = vec4(2.0 * gl_TessCoord.xy - 1.0, gl_in[0].gl_Position.zw); }";
const TWICE: &str = "layout(points) in;
layout(triangle_strip, max_vertices = 6) out;
void main() {
    for (int vertex = 0; vertex < 6; vertex++) {
        int corner = vertex % 3;
        gl_Position = vec4(corner == 1 ? 1 : -1, corner == 2 ? 1 : -1, gl_in[0].gl_Position.zw);
        EmitVertex();
        if (corner == 2) EndPrimitive();
    }
}";
const STREAMS: &str = "layout(points) in;
layout(points, max_vertices = 10) out;
in float index[];
layout(stream = 0) out float first;
layout(stream = 1) out float second;
layout(stream = 2) out float third;
layout(stream = 3) out float fourth;
#define EMIT(n, to) for (int i = 0; i <= n; i++) { to = index[0]; EmitStreamVertex(n); EndStreamPrimitive(n); }
void main() { EMIT(0, first) EMIT(1, second) EMIT(2, third) EMIT(3, fourth) }";
const COUNT: &str = "layout(local_size_x = 8, local_size_y = 4, local_size_z = 2) in;
layout(binding = 0) buffer Total { uint invocations; };
void main() { atomicAdd(invocations, 1u); }";

/// What a workload's program is made of.
#[derive(PartialEq, Eq, Hash)]
pub struct Recipe {
    /// The first versions of GLSL and GLSL ES that have all that it needs.
    versions: (u32, Option<u32>),
    shaders: Vec<(u32, &'static str)>,
    captured: &'static [&'static CStr],
}

impl Recipe {
    pub fn of(workload: &Workload) -> Self {
        let draw = |versions, vertex, between: &[_], fragment| {
            let ends = [(VERTEX_SHADER, vertex), (FRAGMENT_SHADER, fragment)];
            Self { versions, shaders: [&ends, between].concat(), captured: &[] }
        };
        let basic = (330, Some(300));
        let quad = [(TESS_CONTROL_SHADER, QUAD_CONTROL), (TESS_EVALUATION_SHADER, QUAD_EVALUATION)];
        match workload {
            Triangles { .. } | Indexed { .. } => draw(basic, TRIANGLE, &[], COLOUR),
            Discarded { .. } => draw(basic, TRIANGLE, &[], DISCARD),
            Outside { .. } => draw(basic, TRIANGLE_OUTSIDE, &[], COLOUR),
            Patches { .. } => draw((400, Some(320)), TRIANGLE, &quad, COLOUR),
            Amplified { .. } => draw((330, Some(320)), POINT, &[(GEOMETRY_SHADER, TWICE)], COLOUR),
            // Before 3.2, OpenGL ES refuses a draw that would overflow.
            Captured { .. } => {
                Self { captured: &[c"index"], ..draw((330, Some(320)), POINT, &[], COLOUR) }
            }
            Streams { .. } => Self {
                captured: &[c"first", c"second", c"third", c"fourth"],
                ..draw((400, None), POINT, &[(GEOMETRY_SHADER, STREAMS)], COLOUR)
            },
            Dispatch { .. } => Self {
                versions: (430, Some(310)),
                shaders: vec![(COMPUTE_SHADER, COUNT)],
                captured: &[],
            },
        }
    }

    /// The program, or why the context cannot have it.
    ///
    /// # Safety
    /// The context of `gl` must be current.
    pub unsafe fn build(&self, gl: &Calls, embedded: bool) -> Result<u32, String> {
        let preamble = match (embedded, self.versions) {
            (false, (version, _)) => format!("#version {version}\n"),
            (true, (_, Some(version))) => {
                format!("#version {version} es\nprecision highp float;\n")
            }
            (true, (_, None)) => return Err("OpenGL ES has one vertex stream".into()),
        };
        let names: Vec<_> = self.captured.iter().map(|name| name.as_ptr()).collect();
        let (mut linked, mut log, mut length) = (0, [0; 512], 0);
        // SAFETY: the context is current, and every length is that of its buffer.
        unsafe {
            let program = (gl.CreateProgram)();
            for (stage, body) in &self.shaders {
                let (shader, text) = ((gl.CreateShader)(*stage), [&preamble, *body].concat());
                (gl.ShaderSource)(shader, 1, &text.as_ptr(), &(text.len() as i32));
                (gl.CompileShader)(shader);
                (gl.AttachShader)(program, shader);
            }
            (gl.TransformFeedbackVaryings)(
                program,
                names.len() as i32,
                names.as_ptr(),
                SEPARATE_ATTRIBS,
            );
            (gl.LinkProgram)(program);
            (gl.GetProgramiv)(program, LINK_STATUS, &mut linked);
            (gl.GetProgramInfoLog)(program, log.len() as i32, &mut length, log.as_mut_ptr());
            // An unknown stage is an error too.
            if (gl.GetError)() == 0 && linked != 0 {
                return Ok(program);
            }
        }
        let log = String::from_utf8_lossy(&log[..length as usize]);
        Err(format!("the context cannot build its shaders: {}", log.trim()))
    }
}
