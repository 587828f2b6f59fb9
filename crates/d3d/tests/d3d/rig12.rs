//! The workloads on Direct3D 12.

use std::collections::HashMap;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::Mutex;

use gputally_conformance::{Rig, TARGET_SIZE, VIEWPORT_SIZE, Workload};
use gputally_core::{Error, ListKind, Result};
use gputally_d3d::d3d12::{Context, D3d12};
use windows::Win32::Foundation::{HANDLE, RECT};
use windows::Win32::Graphics::Direct3D::*;
use windows::Win32::Graphics::Direct3D12::*;
use windows::Win32::Graphics::Dxgi::Common::*;
use windows::core::{self, Interface, PCSTR, s};

use crate::made;
use crate::scene::{self, Draw, VERTEX_BYTES};

const ONE_SAMPLE: DXGI_SAMPLE_DESC = DXGI_SAMPLE_DESC { Count: 1, Quality: 0 };

/// Everything that it makes lives as long as the process, so nothing waits to release it.
pub struct Rig12 {
    pub context: Context,
    pub device: ID3D12Device,
    pub queue: ID3D12CommandQueue,
    root: ID3D12RootSignature,
    target: D3D12_CPU_DESCRIPTOR_HANDLE,
    vertices: D3D12_VERTEX_BUFFER_VIEW,
    indices: D3D12_INDEX_BUFFER_VIEW,
    pipelines: Mutex<HashMap<std::mem::Discriminant<Workload>, core::Result<ID3D12PipelineState>>>,
}

fn keep<T>(object: T) -> &'static T {
    Box::leak(Box::new(object))
}

pub fn list_of(commands: *mut c_void) -> ID3D12GraphicsCommandList {
    unsafe { ID3D12GraphicsCommandList::from_raw_borrowed(&commands) }.unwrap().clone()
}

fn resource(
    device: &ID3D12Device,
    heap: D3D12_HEAP_TYPE,
    shape: &D3D12_RESOURCE_DESC,
    state: D3D12_RESOURCE_STATES,
) -> &'static ID3D12Resource {
    let memory = D3D12_HEAP_PROPERTIES { Type: heap, ..Default::default() };
    keep(made(|out| unsafe {
        device.CreateCommittedResource(&memory, D3D12_HEAP_FLAG_NONE, shape, state, None, out)
    }))
}

pub fn buffer(
    device: &ID3D12Device,
    heap: D3D12_HEAP_TYPE,
    bytes: u64,
    state: D3D12_RESOURCE_STATES,
) -> &'static ID3D12Resource {
    let shape = D3D12_RESOURCE_DESC {
        Dimension: D3D12_RESOURCE_DIMENSION_BUFFER,
        Width: bytes,
        Height: 1,
        DepthOrArraySize: 1,
        MipLevels: 1,
        SampleDesc: ONE_SAMPLE,
        Layout: D3D12_TEXTURE_LAYOUT_ROW_MAJOR,
        ..Default::default()
    };
    resource(device, heap, &shape, state)
}

fn filled(device: &ID3D12Device, bytes: &[u8]) -> &'static ID3D12Resource {
    let buffer = buffer(
        device,
        D3D12_HEAP_TYPE_UPLOAD,
        bytes.len() as u64,
        D3D12_RESOURCE_STATE_GENERIC_READ,
    );
    let mut mapped = std::ptr::null_mut();
    unsafe {
        buffer.Map(0, None, Some(&mut mapped)).unwrap();
        mapped.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len());
        buffer.Unmap(0, None);
    }
    buffer
}

/// The address and size of a buffer with these bytes.
fn upload(device: &ID3D12Device, bytes: &[u8]) -> (u64, u32) {
    (unsafe { filled(device, bytes).GetGPUVirtualAddress() }, bytes.len() as u32)
}

fn render_target(device: &ID3D12Device) -> D3D12_CPU_DESCRIPTOR_HANDLE {
    let shape = D3D12_RESOURCE_DESC {
        Dimension: D3D12_RESOURCE_DIMENSION_TEXTURE2D,
        Width: TARGET_SIZE.into(),
        Height: TARGET_SIZE,
        DepthOrArraySize: 1,
        MipLevels: 1,
        Format: DXGI_FORMAT_R8G8B8A8_UNORM,
        SampleDesc: ONE_SAMPLE,
        Flags: D3D12_RESOURCE_FLAG_ALLOW_RENDER_TARGET,
        ..Default::default()
    };
    let texture =
        resource(device, D3D12_HEAP_TYPE_DEFAULT, &shape, D3D12_RESOURCE_STATE_RENDER_TARGET);
    let heap = D3D12_DESCRIPTOR_HEAP_DESC {
        Type: D3D12_DESCRIPTOR_HEAP_TYPE_RTV,
        NumDescriptors: 1,
        ..Default::default()
    };
    unsafe {
        let heap: &ID3D12DescriptorHeap = keep(device.CreateDescriptorHeap(&heap).unwrap());
        let handle = heap.GetCPUDescriptorHandleForHeapStart();
        device.CreateRenderTargetView(texture, None, handle);
        handle
    }
}

fn root_signature(device: &ID3D12Device) -> ID3D12RootSignature {
    let flags = D3D12_ROOT_SIGNATURE_FLAG_ALLOW_INPUT_ASSEMBLER_INPUT_LAYOUT
        | D3D12_ROOT_SIGNATURE_FLAG_ALLOW_STREAM_OUTPUT;
    let description = D3D12_ROOT_SIGNATURE_DESC { Flags: flags, ..Default::default() };
    unsafe {
        let blob = made(|out| {
            D3D12SerializeRootSignature(&description, D3D_ROOT_SIGNATURE_VERSION_1, out, None)
        });
        let bytes =
            std::slice::from_raw_parts(blob.GetBufferPointer().cast(), blob.GetBufferSize());
        device.CreateRootSignature(0, bytes).unwrap()
    }
}

fn code(shader: Option<&Vec<u8>>) -> D3D12_SHADER_BYTECODE {
    let of = |it: &Vec<u8>| D3D12_SHADER_BYTECODE {
        pShaderBytecode: it.as_ptr().cast(),
        BytecodeLength: it.len(),
    };
    shader.map(of).unwrap_or_default()
}

impl Rig12 {
    pub fn new() -> Self {
        let device: ID3D12Device =
            made(|out| unsafe { D3D12CreateDevice(None, D3D_FEATURE_LEVEL_11_0, out) });
        let queue: ID3D12CommandQueue =
            unsafe { device.CreateCommandQueue(&Default::default()) }.unwrap();
        let (vertices, indices) =
            (upload(&device, &scene::vertices()), upload(&device, &scene::indices()));
        Self {
            context: unsafe { Context::open(queue.as_raw()) }.unwrap(),
            root: root_signature(&device),
            target: render_target(&device),
            vertices: D3D12_VERTEX_BUFFER_VIEW {
                BufferLocation: vertices.0,
                SizeInBytes: vertices.1,
                StrideInBytes: VERTEX_BYTES,
            },
            indices: D3D12_INDEX_BUFFER_VIEW {
                BufferLocation: indices.0,
                SizeInBytes: indices.1,
                Format: DXGI_FORMAT_R16_UINT,
            },
            pipelines: Mutex::default(),
            device,
            queue,
        }
    }

    pub fn list(&self, list_type: D3D12_COMMAND_LIST_TYPE) -> core::Result<*mut c_void> {
        unsafe {
            let allocator: &ID3D12CommandAllocator =
                keep(self.device.CreateCommandAllocator(list_type)?);
            let list: ID3D12GraphicsCommandList =
                self.device.CreateCommandList(0, list_type, allocator, None)?;
            Ok(list.into_raw())
        }
    }

    /// Executes a closed list, and waits for it.
    pub fn run_on(&self, queue: &ID3D12CommandQueue, commands: *mut c_void) -> core::Result<()> {
        unsafe {
            let fence: ID3D12Fence = self.device.CreateFence(0, D3D12_FENCE_FLAG_NONE)?;
            queue.ExecuteCommandLists(&[Some(list_of(commands).into())]);
            queue.Signal(&fence, 1)?;
            fence.SetEventOnCompletion(1, HANDLE::default())
        }
    }

    fn pipeline(&self, workload: &Workload) -> core::Result<ID3D12PipelineState> {
        let create = || match workload {
            Workload::Dispatch { .. } => unsafe {
                self.device.CreateComputePipelineState(&D3D12_COMPUTE_PIPELINE_STATE_DESC {
                    pRootSignature: ManuallyDrop::new(Some(self.root.clone())),
                    CS: code(Some(&scene::compute_shader())),
                    ..Default::default()
                })
            },
            _ => self.graphics_pipeline(&scene::draw(workload)),
        };
        let mut pipelines = self.pipelines.lock().unwrap();
        pipelines.entry(std::mem::discriminant(workload)).or_insert_with(create).clone()
    }

    fn graphics_pipeline(&self, draw: &Draw) -> core::Result<ID3D12PipelineState> {
        let position = D3D12_INPUT_ELEMENT_DESC {
            SemanticName: s!("POSITION"),
            Format: DXGI_FORMAT_R32G32B32A32_FLOAT,
            ..Default::default()
        };
        let entries = draw.captured.iter().map(|(name, stream, _)| D3D12_SO_DECLARATION_ENTRY {
            Stream: *stream,
            SemanticName: PCSTR(name.as_ptr().cast()),
            SemanticIndex: *stream,
            StartComponent: 0,
            ComponentCount: 4,
            OutputSlot: *stream as u8,
        });
        let (entries, strides) = (Vec::from_iter(entries), [VERTEX_BYTES; 4]);
        let mut pipeline = D3D12_GRAPHICS_PIPELINE_STATE_DESC {
            pRootSignature: ManuallyDrop::new(Some(self.root.clone())),
            VS: code(Some(&draw.vertex)),
            HS: code(draw.tessellation.as_ref().map(|[hull, _]| hull)),
            DS: code(draw.tessellation.as_ref().map(|[_, domain]| domain)),
            GS: code(draw.geometry.as_ref()),
            PS: code(draw.pixel.as_ref()),
            SampleMask: u32::MAX,
            RasterizerState: D3D12_RASTERIZER_DESC {
                FillMode: D3D12_FILL_MODE_SOLID,
                CullMode: D3D12_CULL_MODE_NONE,
                DepthClipEnable: true.into(),
                ..Default::default()
            },
            InputLayout: D3D12_INPUT_LAYOUT_DESC { pInputElementDescs: &position, NumElements: 1 },
            PrimitiveTopologyType: match draw.topology {
                D3D_PRIMITIVE_TOPOLOGY_POINTLIST => D3D12_PRIMITIVE_TOPOLOGY_TYPE_POINT,
                D3D_PRIMITIVE_TOPOLOGY_TRIANGLELIST => D3D12_PRIMITIVE_TOPOLOGY_TYPE_TRIANGLE,
                _ => D3D12_PRIMITIVE_TOPOLOGY_TYPE_PATCH,
            },
            NumRenderTargets: 1,
            SampleDesc: ONE_SAMPLE,
            ..Default::default()
        };
        pipeline.RTVFormats[0] = DXGI_FORMAT_R8G8B8A8_UNORM;
        pipeline.BlendState.RenderTarget[0].RenderTargetWriteMask = 0xf;
        if !entries.is_empty() {
            pipeline.StreamOutput = D3D12_STREAM_OUTPUT_DESC {
                pSODeclaration: entries.as_ptr(),
                NumEntries: entries.len() as u32,
                pBufferStrides: strides.as_ptr(),
                NumStrides: entries.len() as u32,
                RasterizedStream: D3D12_SO_NO_RASTERIZED_STREAM,
            };
        }
        unsafe { self.device.CreateGraphicsPipelineState(&pipeline) }
    }

    /// A new buffer, whose count of filled bytes follows its room.
    fn stream_target(
        &self,
        list: &ID3D12GraphicsCommandList,
        room: u32,
    ) -> D3D12_STREAM_OUTPUT_BUFFER_VIEW {
        let (room, before) = (u64::from(room), D3D12_RESOURCE_STATE_COPY_DEST);
        let buffer = buffer(&self.device, D3D12_HEAP_TYPE_DEFAULT, room + 16, before);
        let transition = ManuallyDrop::new(D3D12_RESOURCE_TRANSITION_BARRIER {
            pResource: ManuallyDrop::new(Some(buffer.clone())),
            Subresource: 0,
            StateBefore: before,
            StateAfter: D3D12_RESOURCE_STATE_STREAM_OUT,
        });
        let barrier = D3D12_RESOURCE_BARRIER {
            Anonymous: D3D12_RESOURCE_BARRIER_0 { Transition: transition },
            ..Default::default()
        };
        unsafe {
            list.CopyBufferRegion(buffer, room, filled(&self.device, &[0; 16]), 0, 16);
            list.ResourceBarrier(&[barrier]);
        }
        let start = unsafe { buffer.GetGPUVirtualAddress() };
        D3D12_STREAM_OUTPUT_BUFFER_VIEW {
            BufferLocation: start,
            SizeInBytes: room,
            BufferFilledSizeLocation: start + room,
        }
    }

    fn draw(&self, list: &ID3D12GraphicsCommandList, draw: &Draw) {
        let (side, [right, bottom]) = (VIEWPORT_SIZE as f32, draw.scissor);
        let mut targets = [D3D12_STREAM_OUTPUT_BUFFER_VIEW::default(); 4];
        draw.captured.iter().for_each(|(_, stream, room)| {
            targets[*stream as usize] = self.stream_target(list, *room)
        });
        unsafe {
            // A bundle inherits these.
            if list.GetType() != D3D12_COMMAND_LIST_TYPE_BUNDLE {
                self.bind_output(list, side, RECT { left: 0, top: 0, right, bottom });
                list.SOSetTargets(0, Some(&targets));
            }
            list.SetGraphicsRootSignature(&self.root);
            list.IASetVertexBuffers(0, Some(&[self.vertices]));
            list.IASetIndexBuffer(Some(&self.indices));
            list.IASetPrimitiveTopology(draw.topology);
            match draw.indexed {
                true => list.DrawIndexedInstanced(draw.vertices, 1, 0, 0, 0),
                false => list.DrawInstanced(draw.vertices, 1, draw.first, 0),
            }
        }
    }

    fn bind_output(&self, list: &ID3D12GraphicsCommandList, side: f32, scissor: RECT) {
        unsafe {
            list.OMSetRenderTargets(1, Some(&self.target), false, None);
            list.RSSetViewports(&[D3D12_VIEWPORT {
                Width: side,
                Height: side,
                MaxDepth: 1.0,
                ..Default::default()
            }]);
            list.RSSetScissorRects(&[scissor]);
        }
    }
}

fn driver(error: core::Error) -> Error {
    Error::Driver(error.to_string())
}

impl Rig for Rig12 {
    type Api = D3d12;

    fn context(&self) -> &gputally_core::Context<D3d12> {
        &self.context
    }

    fn lacks(&self, workload: &Workload) -> Option<String> {
        self.pipeline(workload).err().map(|error| error.to_string())
    }

    fn record(&self, commands: *mut c_void, workload: &Workload) {
        let list = list_of(commands);
        unsafe { list.SetPipelineState(&self.pipeline(workload).unwrap()) };
        match *workload {
            Workload::Dispatch { groups: [x, y, z] } => unsafe {
                list.SetComputeRootSignature(&self.root);
                list.Dispatch(x, y, z);
            },
            _ => self.draw(&list, &scene::draw(workload)),
        }
    }

    fn has_command_lists(&self) -> bool {
        true
    }

    fn begin(&self, kind: ListKind) -> Result<*mut c_void> {
        let bundle = kind == ListKind::Secondary;
        self.list(if bundle {
            D3D12_COMMAND_LIST_TYPE_BUNDLE
        } else {
            D3D12_COMMAND_LIST_TYPE_DIRECT
        })
        .map_err(driver)
    }

    fn end(&self, commands: *mut c_void) -> Result<()> {
        unsafe { list_of(commands).Close() }.map_err(driver)
    }

    fn execute(&self, primary: *mut c_void, bundle: *mut c_void) {
        let (list, all) = (list_of(primary), RECT { left: 0, top: 0, right: 8, bottom: 8 });
        self.bind_output(&list, VIEWPORT_SIZE as f32, all);
        unsafe { list.ExecuteBundle(&list_of(bundle)) };
    }

    fn submit(&self, commands: *mut c_void) -> Result<()> {
        self.run_on(&self.queue, commands).map_err(driver)
    }
}
