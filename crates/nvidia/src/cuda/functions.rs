//! The driver's functions, as cuda.h declares them.

#![allow(non_snake_case)]

use std::ffi::{c_char, c_void};

use super::copies::{Copy3d, FillParams};
use super::graphs::EdgeData;
use super::kernels::KernelParams;
use super::{Address, Event, Function, Graph, GraphExec, Node, Stream};
use crate::{Context, Driver, Result};

macro_rules! functions {
    ($($name:ident($($type:ty),*);)*) => {
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($type),*) -> u32),*
        }

        impl Functions {
            pub fn find(driver: &Driver) -> Result<Self> {
                // SAFETY: each field has its function's type.
                unsafe { Ok(Self { $($name: driver.function(stringify!($name))?),* }) }
            }
        }
    };
}

type Out<T> = *mut T;

functions! {
    cuCtxGetCurrent(Out<Context>);
    cuCtxGetDevice(Out<u32>);
    cuCtxGetId(Context, Out<u64>);
    cuCtxPushCurrent_v2(Context);
    cuCtxPopCurrent_v2(Out<Context>);
    cuCtxRecordEvent(Context, Event);
    cuThreadExchangeStreamCaptureMode(*mut u32);

    cuStreamCreate(Out<Stream>, u32);
    cuStreamGetCtx(Stream, Out<Context>);
    cuStreamIsCapturing(Stream, Out<u32>);
    cuStreamGetCaptureInfo_v3(
        Stream, Out<u32>, Out<u64>, Out<Graph>, Out<*const Node>, Out<*const EdgeData>, Out<usize>
    );
    cuStreamSynchronize(Stream);
    cuStreamWaitEvent(Stream, Event, u32);
    cuStreamWaitValue32_v2(Stream, Address, u32, u32);
    cuEventCreate(Out<Event>, u32);
    cuEventRecord(Event, Stream);
    cuEventQuery(Event);
    cuEventElapsedTime(Out<f32>, Event, Event);

    cuMemAlloc_v2(Out<Address>, usize);
    cuMemHostAlloc(Out<usize>, usize, u32);
    cuMemHostGetDevicePointer_v2(Out<Address>, usize, u32);
    cuMemcpyDtoHAsync_v2(usize, Address, usize, Stream);
    cuPointerGetAttributes(u32, *const u32, *const Out<u32>, Address);

    cuModuleLoadData(Out<usize>, *const c_char);
    cuModuleGetFunction(Out<Function>, usize, *const c_char);
    cuKernelGetFunction(Out<Function>, Function);
    cuFuncLoad(Function);
    cuFuncGetName(Out<*const c_char>, Function);
    cuFuncGetAttribute(Out<u32>, u32, Function);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(Out<u32>, Function, u32, usize);
    cuLaunchKernel(Function, u32, u32, u32, u32, u32, u32, u32, Stream, *const *const c_void, usize);

    cuGraphCreate(Out<Graph>, u32);
    cuGraphClone(Out<Graph>, Graph);
    cuGraphDestroy(Graph);
    cuGraphGetNodes(Graph, Out<Node>, *mut usize);
    cuGraphGetEdges_v2(Graph, Out<Node>, Out<Node>, Out<EdgeData>, *mut usize);
    cuGraphAddDependencies_v2(Graph, *const Node, *const Node, *const EdgeData, usize);
    cuGraphRemoveDependencies_v2(Graph, *const Node, *const Node, *const EdgeData, usize);
    cuGraphNodeFindInClone(Out<Node>, Node, Graph);
    cuGraphNodeGetType(Node, Out<u32>);
    cuGraphAddKernelNode_v2(Out<Node>, Graph, *const Node, usize, *const KernelParams);
    cuGraphKernelNodeGetParams_v2(Node, Out<KernelParams>);
    cuGraphKernelNodeGetAttribute(Node, u32, Out<[u64; 8]>);
    cuGraphMemcpyNodeGetParams(Node, Out<Copy3d>);
    cuGraphMemsetNodeGetParams(Node, Out<FillParams>);
    cuGraphChildGraphNodeGetGraph(Node, Out<Graph>);
    cuGraphInstantiateWithFlags(Out<GraphExec>, Graph, u64);
    cuGraphNodeSetEnabled(GraphExec, Node, u32);
    cuGraphUpload(GraphExec, Stream);
    cuGraphLaunch(GraphExec, Stream);
    cuGraphExecDestroy(GraphExec);
}
