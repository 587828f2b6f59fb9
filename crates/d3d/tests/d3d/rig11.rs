//! The workloads on Direct3D 11.

use gputally_conformance::{Rig, TARGET_SIZE, VIEWPORT_SIZE, Workload};
use gputally_d3d::d3d11::{Context, D3d11};
use windows::Win32::Foundation::RECT;
use windows::Win32::Graphics::Direct3D::*;
use windows::Win32::Graphics::Direct3D11::*;
use windows::Win32::Graphics::Dxgi::Common::*;
use windows::core::{self, Interface, PCSTR, s};

use crate::made;
use crate::scene::{self, Draw, VERTEX_BYTES};

pub struct Rig11 {
    pub context: Context,
    pub device: ID3D11Device,
    pub immediate: ID3D11DeviceContext,
}

impl Rig11 {
    pub fn new() -> Self {
        let (mut device, mut immediate) = (None, None);
        unsafe {
            let (driver, levels) = (D3D_DRIVER_TYPE_HARDWARE, [D3D_FEATURE_LEVEL_11_0]);
            let (module, flags) = Default::default();
            D3D11CreateDevice(
                None,
                driver,
                module,
                flags,
                Some(&levels),
                D3D11_SDK_VERSION,
                Some(&mut device),
                None,
                Some(&mut immediate),
            )
            .unwrap();
            let device: ID3D11Device = device.unwrap();
            let context = Context::open(device.as_raw()).unwrap();
            let rig = Self { context, device, immediate: immediate.unwrap() };
            rig.bind_target();
            rig.bind_input();
            rig
        }
    }

    fn buffer(&self, use_as: D3D11_BIND_FLAG, bytes: &[u8]) -> Option<ID3D11Buffer> {
        let description = D3D11_BUFFER_DESC {
            ByteWidth: bytes.len() as u32,
            BindFlags: use_as.0 as u32,
            ..Default::default()
        };
        let data = D3D11_SUBRESOURCE_DATA { pSysMem: bytes.as_ptr().cast(), ..Default::default() };
        Some(made(|out| unsafe { self.device.CreateBuffer(&description, Some(&data), Some(out)) }))
    }

    fn bind_target(&self) {
        let texture = D3D11_TEXTURE2D_DESC {
            Width: TARGET_SIZE,
            Height: TARGET_SIZE,
            MipLevels: 1,
            ArraySize: 1,
            Format: DXGI_FORMAT_R8G8B8A8_UNORM,
            SampleDesc: DXGI_SAMPLE_DESC { Count: 1, Quality: 0 },
            BindFlags: D3D11_BIND_RENDER_TARGET.0 as u32,
            ..Default::default()
        };
        let rasterizer = D3D11_RASTERIZER_DESC {
            FillMode: D3D11_FILL_SOLID,
            CullMode: D3D11_CULL_NONE,
            DepthClipEnable: true.into(),
            ScissorEnable: true.into(),
            ..Default::default()
        };
        let side = VIEWPORT_SIZE as f32;
        let viewport =
            D3D11_VIEWPORT { Width: side, Height: side, MaxDepth: 1.0, ..Default::default() };
        let Self { device, immediate, .. } = self;
        unsafe {
            let texture = made(|out| device.CreateTexture2D(&texture, None, Some(out)));
            let target = made(|out| device.CreateRenderTargetView(&texture, None, Some(out)));
            immediate.OMSetRenderTargets(Some(&[Some(target)]), None);
            immediate.RSSetState(&made(|out| device.CreateRasterizerState(&rasterizer, Some(out))));
            immediate.RSSetViewports(Some(&[viewport]));
        }
    }

    fn bind_input(&self) {
        let position = D3D11_INPUT_ELEMENT_DESC {
            SemanticName: s!("POSITION"),
            Format: DXGI_FORMAT_R32G32B32A32_FLOAT,
            ..Default::default()
        };
        let shader = scene::draw(&Workload::Outside { count: 1 }).vertex;
        let vertices = self.buffer(D3D11_BIND_VERTEX_BUFFER, &scene::vertices());
        let indices = self.buffer(D3D11_BIND_INDEX_BUFFER, &scene::indices());
        let Self { device, immediate, .. } = self;
        unsafe {
            immediate.IASetInputLayout(&made(|out| {
                device.CreateInputLayout(&[position], &shader, Some(out))
            }));
            immediate.IASetVertexBuffers(0, 1, Some(&vertices), Some(&VERTEX_BYTES), Some(&0));
            immediate.IASetIndexBuffer(indices.as_ref(), DXGI_FORMAT_R16_UINT, 0);
            immediate.VSSetShader(
                &made(|out| device.CreateVertexShader(&shader, None, Some(out))),
                None,
            );
            let compute =
                made(|out| device.CreateComputeShader(&scene::compute_shader(), None, Some(out)));
            immediate.CSSetShader(&compute, None);
        }
    }

    fn geometry_shader(&self, draw: &Draw) -> core::Result<Option<ID3D11GeometryShader>> {
        let mut shader = None;
        if draw.captured.is_empty() {
            let Some(code) = &draw.geometry else { return Ok(None) };
            unsafe { self.device.CreateGeometryShader(code, None, Some(&mut shader)) }?;
            return Ok(shader);
        }
        let entries = draw.captured.iter().map(|(name, stream, _)| D3D11_SO_DECLARATION_ENTRY {
            Stream: *stream,
            SemanticName: PCSTR(name.as_ptr().cast()),
            SemanticIndex: *stream,
            StartComponent: 0,
            ComponentCount: 4,
            OutputSlot: *stream as u8,
        });
        let (entries, strides) = (Vec::from_iter(entries), vec![VERTEX_BYTES; draw.captured.len()]);
        let (code, none) =
            (draw.geometry.as_ref().unwrap_or(&draw.vertex), D3D11_SO_NO_RASTERIZED_STREAM);
        unsafe {
            self.device.CreateGeometryShaderWithStreamOutput(
                code,
                Some(&entries),
                Some(&strides),
                none,
                None,
                Some(&mut shader),
            )
        }?;
        Ok(shader)
    }

    fn draw(&self, draw: &Draw) {
        let Self { device, immediate, .. } = self;
        let room = |(.., bytes): &(_, _, u32)| {
            self.buffer(D3D11_BIND_STREAM_OUTPUT, &vec![0; *bytes as usize])
        };
        let (targets, [right, bottom]) =
            (Vec::from_iter(draw.captured.iter().map(room)), draw.scissor);
        unsafe {
            let hull = draw
                .tessellation
                .as_ref()
                .map(|[code, _]| made(|out| device.CreateHullShader(code, None, Some(out))));
            let domain = draw
                .tessellation
                .as_ref()
                .map(|[_, code]| made(|out| device.CreateDomainShader(code, None, Some(out))));
            let pixel = draw
                .pixel
                .as_ref()
                .map(|code| made(|out| device.CreatePixelShader(code, None, Some(out))));
            immediate.HSSetShader(hull.as_ref(), None);
            immediate.DSSetShader(domain.as_ref(), None);
            immediate.GSSetShader(self.geometry_shader(draw).unwrap().as_ref(), None);
            immediate.PSSetShader(pixel.as_ref(), None);
            immediate.SOSetTargets(
                targets.len() as u32,
                Some(targets.as_ptr()),
                Some([0; 4].as_ptr()),
            );
            immediate.IASetPrimitiveTopology(draw.topology);
            immediate.RSSetScissorRects(Some(&[RECT { left: 0, top: 0, right, bottom }]));
            match draw.indexed {
                true => immediate.DrawIndexed(draw.vertices, 0, 0),
                false => immediate.Draw(draw.vertices, draw.first),
            }
        }
    }
}

impl Rig for Rig11 {
    type Api = D3d11;

    fn context(&self) -> &gputally_core::Context<D3d11> {
        &self.context
    }

    fn lacks(&self, workload: &Workload) -> Option<String> {
        let streams = matches!(workload, Workload::Streams { .. });
        Some(streams.then(|| self.geometry_shader(&scene::draw(workload)))?.err()?.to_string())
    }

    fn record(&self, (): (), workload: &Workload) {
        match *workload {
            Workload::Dispatch { groups: [x, y, z] } => unsafe { self.immediate.Dispatch(x, y, z) },
            _ => self.draw(&scene::draw(workload)),
        }
    }
}
