//! What each workload is made of, in the terms that both versions share.

use std::ffi::CStr;

use gputally_conformance::TARGET_SIZE;
use gputally_conformance::Workload::{self, *};
use windows::Win32::Graphics::Direct3D::*;

use crate::dxbc::{Element, container};

/// The triangle. The target is at the top of the viewport, where y is 1.
const CORNERS: [[f32; 4]; 3] =
    [[-1.0, 1.0, 0.5, 1.0], [1.0, 1.0, 0.5, 1.0], [-1.0, -1.0, 0.5, 1.0]];
/// The vertex buffer has this many vertices of the triangle, then as many of one outside.
const VERTICES: u32 = 192;
pub const VERTEX_BYTES: u32 = 16;

pub fn vertices() -> Vec<u8> {
    let shifted = |shift| (0..VERTICES as usize).map(move |it| (CORNERS[it % 3], shift));
    let all =
        shifted(0.0).chain(shifted(4.0)).flat_map(|([x, y, z, w], shift)| [x + shift, y, z, w]);
    all.flat_map(f32::to_le_bytes).collect()
}

pub fn indices() -> Vec<u8> {
    (0..VERTICES as u16).flat_map(|index| (index % 3).to_le_bytes()).collect()
}

/// A draw.
pub struct Draw {
    pub topology: D3D_PRIMITIVE_TOPOLOGY,
    pub first: u32,
    pub vertices: u32,
    pub indexed: bool,
    pub scissor: [i32; 2],
    pub vertex: Vec<u8>,
    pub tessellation: Option<[Vec<u8>; 2]>,
    pub geometry: Option<Vec<u8>>,
    /// None where nothing is rasterized.
    pub pixel: Option<Vec<u8>>,
    /// For each stream: the output that it captures, and the bytes of room for it.
    pub captured: Vec<(&'static CStr, u32, u32)>,
}

/// The draw of a workload that is not a dispatch.
pub fn draw(workload: &Workload) -> Draw {
    let triangles = |count: u32, scissor: [u32; 2]| Draw {
        topology: D3D_PRIMITIVE_TOPOLOGY_TRIANGLELIST,
        first: 0,
        vertices: 3 * count,
        indexed: false,
        scissor: scissor.map(|side| side as i32),
        vertex: vertex_shader(),
        tessellation: None,
        geometry: None,
        pixel: Some(pixel_shader(&[])),
        captured: Vec::new(),
    };
    let points = |vertices, scissor| Draw {
        topology: D3D_PRIMITIVE_TOPOLOGY_POINTLIST,
        vertices,
        ..triangles(0, scissor)
    };
    let capture = |count, captured| Draw { pixel: None, captured, ..points(count, [0, 0]) };
    match *workload {
        Triangles { count, scissor } => triangles(count, scissor),
        Indexed { count, scissor } => Draw { indexed: true, ..triangles(count, scissor) },
        Discarded { count, scissor } => {
            Draw { pixel: Some(pixel_shader(&DISCARD)), ..triangles(count, scissor) }
        }
        Outside { count } => Draw { first: VERTICES, ..triangles(count, [TARGET_SIZE; 2]) },
        Patches { count, scissor } => Draw {
            topology: D3D_PRIMITIVE_TOPOLOGY_3_CONTROL_POINT_PATCHLIST,
            tessellation: Some([hull_shader(), domain_shader()]),
            ..triangles(count, scissor)
        },
        Amplified { count, scissor } => {
            Draw { geometry: Some(twice_shader()), ..points(count, scissor) }
        }
        Captured { count, room } => capture(count, vec![(c"SV_Position", 0, room * VERTEX_BYTES)]),
        Streams { count, room } => {
            let captured =
                (0..).zip(room).map(|(stream, room)| (c"VALUE", stream, room * VERTEX_BYTES));
            Draw { geometry: Some(streams_shader()), ..capture(count, captured.collect()) }
        }
        Dispatch { .. } => unreachable!("a dispatch is no draw"),
    }
}

const IN: Element = Element {
    name: "SV_Position",
    index: 0,
    system_value: 1,
    register: 0,
    masks: 0x0f0f,
    stream: 0,
};
const UNREAD: Element = Element { masks: 0x000f, ..IN };
const OUT: Element = UNREAD;

/// `dcl_globalFlags refactoringAllowed`
const FLAGS: [u32; 1] = [0x0100086a];
/// `dcl_output_siv o0.xyzw, position`
const OUTPUT_POSITION: [u32; 4] = [0x04000067, 0x001020f2, 0, 1];
/// `dcl_input_siv v[1][0].xyzw, position`, `dcl_inputprimitive point`
const INPUT_POINT: [u32; 6] = [0x05000061, 0x002010f2, 1, 0, 1, 0x0100085d];
/// `dcl_input_control_point_count 3`, `dcl_tessellator_domain domain_quad`
const QUAD_PATCH: [u32; 2] = [0x01001893, 0x01001895];
/// `discard_nz l(-1)`
const DISCARD: [u32; 3] = [0x0304000d, 0x00004001, u32::MAX];
const RETURN: [u32; 1] = [0x0100003e];

/// `dcl_output oN.xyzw`
fn output(register: u32) -> [u32; 3] {
    [0x03000065, 0x001020f2, register]
}

/// `mov oN.xyzw, l(x, y, z, w)`
fn set(register: u32, value: [f32; 4]) -> Vec<u32> {
    [[0x08000036, 0x001020f2, register, 0x00004002], value.map(f32::to_bits)].concat()
}

/// `dcl_stream mN`, `emit_stream mN` and `cut_stream mN`
fn stream(index: u32) -> [[u32; 3]; 3] {
    [0x0300008f, 0x03000075, 0x03000076].map(|opcode| [opcode, 0x00110000, index])
}

/// `dcl_input v0.xyzw`, `mov o0.xyzw, v0.xyzw`
fn vertex_shader() -> Vec<u8> {
    let (input, copy) = ([0x0300005f, 0x001010f2, 0], [0x05000036, 0x001020f2, 0, 0x00101e46, 0]);
    let code = [&FLAGS[..], &input, &OUTPUT_POSITION, &copy, &RETURN].concat();
    let position = Element { name: "POSITION", system_value: 0, ..IN };
    container(1, &[(b"ISGN", &[position]), (b"OSGN", &[OUT])], &code)
}

fn pixel_shader(first: &[u32]) -> Vec<u8> {
    let code = [&FLAGS[..], &output(0), first, &set(0, [1.0; 4]), &RETURN].concat();
    let target = Element { name: "SV_Target", system_value: 0, ..OUT };
    container(0, &[(b"ISGN", &[UNREAD]), (b"OSGN", &[target])], &code)
}

/// `dcl_thread_group 8, 4, 2`
pub fn compute_shader() -> Vec<u8> {
    container(
        5,
        &[(b"ISGN", &[]), (b"OSGN", &[])],
        &[&FLAGS[..], &[0x0400009b, 8, 4, 2], &RETURN].concat(),
    )
}

/// `dcl_outputtopology trianglestrip`, `dcl_maxout 6`
fn twice_shader() -> Vec<u8> {
    let [declare, emit, cut] = stream(0);
    let corners = CORNERS.iter().flat_map(|corner| [&set(0, *corner)[..], &emit].concat());
    let triangle: Vec<_> = corners.chain(cut).collect();
    let head =
        [&FLAGS[..], &INPUT_POINT, &declare, &[0x0100285c], &OUTPUT_POSITION, &[0x0200005e, 6]];
    let code = [&head.concat()[..], &triangle, &triangle, &RETURN].concat();
    container(2, &[(b"ISGN", &[UNREAD]), (b"OSG5", &[OUT])], &code)
}

/// For each stream, `dcl_outputtopology pointlist`; then `dcl_maxout 10`
fn streams_shader() -> Vec<u8> {
    let mut code = [&FLAGS[..], &INPUT_POINT].concat();
    (0..4).for_each(|n| code.extend([&stream(n)[0][..], &[0x0100085c], &output(n)].concat()));
    code.extend([0x0200005e, 10]);
    (0..4).for_each(|n| {
        code.extend([&set(n, [1.0; 4])[..], &stream(n)[1]].concat().repeat(n as usize + 1))
    });
    code.extend(RETURN);
    let value =
        |n| Element { name: "VALUE", index: n, system_value: 0, register: n, stream: n, ..OUT };
    container(2, &[(b"ISGN", &[UNREAD]), (b"OSG5", &[0, 1, 2, 3].map(value))], &code)
}

/// A quad's four edge factors and two inner ones.
fn factors(masks: u32) -> [Element; 6] {
    [0, 1, 2, 3, 4, 5].map(|register| match register {
        0..4 => Element {
            name: "SV_TessFactor",
            index: register,
            system_value: 11,
            register,
            masks,
            stream: 0,
        },
        _ => Element {
            name: "SV_InsideTessFactor",
            index: register - 4,
            system_value: 12,
            register,
            masks,
            stream: 0,
        },
    })
}

/// `hs_decls`; 3 points out, integer partitioning, clockwise triangles; then in `hs_fork_phase`,
/// `dcl_output_siv oN.x` and `mov oN.x, l(1)` for each factor
fn hull_shader() -> Vec<u8> {
    let outputs = [0x01001894, 0x01000896, 0x01001897];
    let mut code = [&[0x01000071][..], &QUAD_PATCH, &outputs, &FLAGS, &[0x01000073]].concat();
    code.extend((0..6).flat_map(|n| [0x04000067, 0x00102012, n, 11 + n]));
    code.extend((0..6).flat_map(|n| [0x05000036, 0x00102012, n, 0x00004001, 1f32.to_bits()]));
    code.extend(RETURN);
    container(3, &[(b"ISGN", &[IN]), (b"OSGN", &[OUT]), (b"PCSG", &factors(0x0e01))], &code)
}

/// `dcl_input vDomain.xy`, `mad o0.xyzw, vDomain.xyxx, l(2, 2, 0, 0), l(-1, -1, 0.5, 1)`
fn domain_shader() -> Vec<u8> {
    let literal = |value: [f32; 4]| [&[0x00004002][..], &value.map(f32::to_bits)].concat();
    let (scale, shift) = (literal([2.0, 2.0, 0.0, 0.0]), literal([-1.0, -1.0, 0.5, 1.0]));
    let (input, place) = ([0x0200005f, 0x0001c032], [0x0e000032, 0x001020f2, 0, 0x0001c046]);
    let code = [&QUAD_PATCH[..], &FLAGS, &input, &OUTPUT_POSITION, &place, &scale, &shift, &RETURN];
    container(
        4,
        &[(b"ISGN", &[UNREAD]), (b"PCSG", &factors(0x0001)), (b"OSGN", &[OUT])],
        &code.concat(),
    )
}
