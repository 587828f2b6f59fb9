//! The functions that are hooked, each under the name that its library exports, and what each does.

use Order::{Blocking, InStream};

use super::Hook;

/// What a function does, and where among its arguments it says what to.
#[derive(Clone, Copy)]
pub enum Role {
    Init,
    GetProcAddress,
    Launch,
    LaunchEx,
    /// The places of its addresses, where an end is no array, and of its size.
    Copy {
        to: Option<usize>,
        from: Option<usize>,
        bytes: usize,
        order: Order,
    },
    Copy2d(Order),
    Copy3d(Order),
    /// With the bytes of an element.
    Fill(u64, Order),
    Fill2d(u64, Order),
    /// It gives the GPU work in a way that only CUPTI can follow. The text follows "it uses".
    Unfamiliar(&'static str),
    BeginCapture,
    EndCapture,
    GraphLaunch,
    Instantiate(Flags),
    Update,
    /// With the function that makes the same change to a graph that is not instantiated.
    ChangeNode(Option<&'static str>),
    EnableNode,
    DestroyExec,
    DestroyGraph,
    AddNode,
    CreateStream,
    DestroyStream,
    Wait,
    Query,
    Load,
    Unload,
    Allocate,
    AllocatePitched,
    Free,
    DestroyContext,
    ReleasePrimary,
    Mark(bool),
    /// The program starts a profiler of its own.
    ProfilerStart,
    /// That profiler turns a kind of activity on or off.
    ProfilerKind(bool),
}

/// Whether a copy or a fill names a stream, as its last argument.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Blocking,
    InStream,
}

/// Where the flags of an instantiation are.
#[derive(Clone, Copy)]
pub enum Flags {
    None,
    Given,
    InParams,
}

const fn copy(to: Option<usize>, from: Option<usize>, bytes: usize, order: Order) -> Role {
    Role::Copy { to, from, bytes, order }
}

/// Whether counts would be wrong if a function of this name went unseen.
pub fn must_be_hooked(name: &[u8]) -> bool {
    let begins = |prefixes: &[&str]| prefixes.iter().any(|it| name.starts_with(it.as_bytes()));
    begins(&[
        "cuLaunch",
        "cuMemcpy",
        "cuMemset",
        "cuGraphLaunch",
        "cuGraphInstantiate",
        "cuGraphExec",
        "cuStreamBegin",
    ]) && !begins(&["cuLaunchHostFunc", "cuGraphExecGet"])
}

macro_rules! hooks {
    ($($role:expr => $($name:ident)+;)*) => {
        $($(
            #[allow(non_snake_case)]
            mod $name {
                use super::*;

                pub static HOOK: Hook = Hook::new(concat!(stringify!($name), "\0"), $role, ours);

                /// Apart from the export, which another library's may displace.
                #[allow(clippy::too_many_arguments)]
                unsafe extern "C" fn ours(
                    a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize,
                    i: usize, j: usize, k: usize,
                ) -> u32 {
                    let words = [a, b, c, d, e, f, g, h, i, j, k];
                    // SAFETY: these are the program's arguments to the real function.
                    unsafe {
                        match $role {
                            Role::Launch | Role::LaunchEx => HOOK.enter_launch(&words),
                            _ => HOOK.enter(words),
                        }
                    }
                }

                crate::preload::export!($name, ours);
            }
        )+)*

        pub static HOOKS: &[&Hook] = &[$($(&$name::HOOK),+),*];
    };
}

hooks! {
    Role::Init => cuInit;
    Role::GetProcAddress => cuGetProcAddress cuGetProcAddress_v2;
    Role::Launch => cuLaunchKernel cuLaunchKernel_ptsz cuLaunchCooperativeKernel
        cuLaunchCooperativeKernel_ptsz;
    Role::LaunchEx => cuLaunchKernelEx cuLaunchKernelEx_ptsz;
    copy(Some(0), Some(1), 2, Blocking) => cuMemcpy cuMemcpy_ptds cuMemcpyHtoD_v2
        cuMemcpyHtoD_v2_ptds cuMemcpyDtoH_v2 cuMemcpyDtoH_v2_ptds cuMemcpyDtoD_v2
        cuMemcpyDtoD_v2_ptds;
    copy(Some(0), Some(1), 2, InStream) => cuMemcpyAsync cuMemcpyAsync_ptsz cuMemcpyHtoDAsync_v2
        cuMemcpyHtoDAsync_v2_ptsz cuMemcpyDtoHAsync_v2 cuMemcpyDtoHAsync_v2_ptsz
        cuMemcpyDtoDAsync_v2 cuMemcpyDtoDAsync_v2_ptsz;
    copy(Some(0), Some(2), 4, Blocking) => cuMemcpyPeer cuMemcpyPeer_ptds;
    copy(Some(0), Some(2), 4, InStream) => cuMemcpyPeerAsync cuMemcpyPeerAsync_ptsz;
    copy(None, Some(2), 3, Blocking) => cuMemcpyDtoA_v2 cuMemcpyDtoA_v2_ptds cuMemcpyHtoA_v2
        cuMemcpyHtoA_v2_ptds;
    copy(None, Some(2), 3, InStream) => cuMemcpyHtoAAsync_v2 cuMemcpyHtoAAsync_v2_ptsz;
    copy(Some(0), None, 3, Blocking) => cuMemcpyAtoD_v2 cuMemcpyAtoD_v2_ptds cuMemcpyAtoH_v2
        cuMemcpyAtoH_v2_ptds;
    copy(Some(0), None, 3, InStream) => cuMemcpyAtoHAsync_v2 cuMemcpyAtoHAsync_v2_ptsz;
    copy(None, None, 4, Blocking) => cuMemcpyAtoA_v2 cuMemcpyAtoA_v2_ptds;
    Role::Copy2d(Blocking) => cuMemcpy2D_v2 cuMemcpy2D_v2_ptds cuMemcpy2DUnaligned_v2
        cuMemcpy2DUnaligned_v2_ptds;
    Role::Copy2d(InStream) => cuMemcpy2DAsync_v2 cuMemcpy2DAsync_v2_ptsz;
    Role::Copy3d(Blocking) => cuMemcpy3D_v2 cuMemcpy3D_v2_ptds cuMemcpy3DPeer cuMemcpy3DPeer_ptds;
    Role::Copy3d(InStream) => cuMemcpy3DAsync_v2 cuMemcpy3DAsync_v2_ptsz cuMemcpy3DPeerAsync
        cuMemcpy3DPeerAsync_ptsz;
    Role::Fill(1, Blocking) => cuMemsetD8_v2 cuMemsetD8_v2_ptds;
    Role::Fill(1, InStream) => cuMemsetD8Async cuMemsetD8Async_ptsz;
    Role::Fill2d(1, Blocking) => cuMemsetD2D8_v2 cuMemsetD2D8_v2_ptds;
    Role::Fill2d(1, InStream) => cuMemsetD2D8Async cuMemsetD2D8Async_ptsz;
    Role::Fill(2, Blocking) => cuMemsetD16_v2 cuMemsetD16_v2_ptds;
    Role::Fill(2, InStream) => cuMemsetD16Async cuMemsetD16Async_ptsz;
    Role::Fill2d(2, Blocking) => cuMemsetD2D16_v2 cuMemsetD2D16_v2_ptds;
    Role::Fill2d(2, InStream) => cuMemsetD2D16Async cuMemsetD2D16Async_ptsz;
    Role::Fill(4, Blocking) => cuMemsetD32_v2 cuMemsetD32_v2_ptds;
    Role::Fill(4, InStream) => cuMemsetD32Async cuMemsetD32Async_ptsz;
    Role::Fill2d(4, Blocking) => cuMemsetD2D32_v2 cuMemsetD2D32_v2_ptds;
    Role::Fill2d(4, InStream) => cuMemsetD2D32Async cuMemsetD2D32Async_ptsz;
    Role::Unfamiliar("copies in batches, or with attributes") => cuMemcpyBatchAsync
        cuMemcpyBatchAsync_ptsz cuMemcpyBatchAsync_v2 cuMemcpyBatchAsync_v2_ptsz
        cuMemcpy3DBatchAsync cuMemcpy3DBatchAsync_ptsz cuMemcpy3DBatchAsync_v2
        cuMemcpy3DBatchAsync_v2_ptsz cuMemcpyWithAttributesAsync cuMemcpyWithAttributesAsync_ptsz
        cuMemcpy3DWithAttributesAsync cuMemcpy3DWithAttributesAsync_ptsz;
    Role::Unfamiliar("a deprecated kind of launch") => cuLaunch cuLaunchGrid cuLaunchGridAsync
        cuLaunchCooperativeKernelMultiDevice;
    Role::Unfamiliar("green contexts") => cuGreenCtxCreate;
    Role::BeginCapture => cuStreamBeginCapture cuStreamBeginCapture_ptsz cuStreamBeginCapture_v2
        cuStreamBeginCapture_v2_ptsz cuStreamBeginCaptureToGraph cuStreamBeginCaptureToGraph_ptsz
        cuStreamBeginCaptureToCig cuStreamBeginCaptureToCig_ptsz cuStreamBeginRecaptureToGraph
        cuStreamBeginRecaptureToGraph_ptsz;
    Role::EndCapture => cuStreamEndCapture cuStreamEndCapture_ptsz cuStreamEndCaptureToCig
        cuStreamEndCaptureToCig_ptsz;
    Role::GraphLaunch => cuGraphLaunch cuGraphLaunch_ptsz;
    Role::Instantiate(Flags::None) => cuGraphInstantiate cuGraphInstantiate_v2;
    Role::Instantiate(Flags::Given) => cuGraphInstantiateWithFlags;
    Role::Instantiate(Flags::InParams) => cuGraphInstantiateWithParams
        cuGraphInstantiateWithParams_ptsz;
    Role::Update => cuGraphExecUpdate cuGraphExecUpdate_v2;
    Role::ChangeNode(Some("cuGraphKernelNodeSetParams")) => cuGraphExecKernelNodeSetParams;
    Role::ChangeNode(Some("cuGraphKernelNodeSetParams_v2")) => cuGraphExecKernelNodeSetParams_v2;
    Role::ChangeNode(Some("cuGraphMemcpyNodeSetParams")) => cuGraphExecMemcpyNodeSetParams;
    Role::ChangeNode(Some("cuGraphMemsetNodeSetParams")) => cuGraphExecMemsetNodeSetParams;
    Role::ChangeNode(Some("cuGraphHostNodeSetParams")) => cuGraphExecHostNodeSetParams;
    Role::ChangeNode(Some("cuGraphEventRecordNodeSetEvent")) => cuGraphExecEventRecordNodeSetEvent;
    Role::ChangeNode(Some("cuGraphEventWaitNodeSetEvent")) => cuGraphExecEventWaitNodeSetEvent;
    Role::ChangeNode(Some("cuGraphBatchMemOpNodeSetParams")) => cuGraphExecBatchMemOpNodeSetParams;
    Role::ChangeNode(Some("cuGraphNodeSetParams")) => cuGraphExecNodeSetParams;
    Role::ChangeNode(None) => cuGraphExecChildGraphNodeSetParams
        cuGraphExecExternalSemaphoresSignalNodeSetParams
        cuGraphExecExternalSemaphoresWaitNodeSetParams;
    Role::EnableNode => cuGraphNodeSetEnabled;
    Role::DestroyExec => cuGraphExecDestroy;
    Role::DestroyGraph => cuGraphDestroy;
    Role::AddNode => cuGraphAddKernelNode cuGraphAddKernelNode_v2 cuGraphAddMemcpyNode
        cuGraphAddMemsetNode cuGraphAddNode cuGraphAddNode_v2;
    Role::CreateStream => cuStreamCreate cuStreamCreateWithPriority;
    Role::DestroyStream => cuStreamDestroy cuStreamDestroy_v2;
    Role::Wait => cuCtxSynchronize cuCtxSynchronize_v2 cuEventSynchronize cuStreamSynchronize
        cuStreamSynchronize_ptsz;
    Role::Query => cuEventQuery cuStreamQuery cuStreamQuery_ptsz;
    Role::Load => cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary
        cuLibraryLoadData cuLibraryLoadFromFile cuLinkComplete;
    Role::Unload => cuModuleUnload cuLibraryUnload;
    Role::Allocate => cuMemAlloc_v2 cuMemAllocManaged cuMemCreate cuMemAllocAsync
        cuMemAllocAsync_ptsz cuMemAllocFromPoolAsync cuMemAllocFromPoolAsync_ptsz;
    Role::AllocatePitched => cuMemAllocPitch_v2;
    Role::Free => cuMemFree_v2 cuMemRelease cuMemFreeAsync cuMemFreeAsync_ptsz;
    Role::DestroyContext => cuCtxDestroy cuCtxDestroy_v2;
    Role::ReleasePrimary => cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2
        cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2;
    Role::Mark(true) => cuProfilerStart;
    Role::Mark(false) => cuProfilerStop;
    Role::ProfilerStart => cuptiSubscribe cuptiSubscribe_v2 cuptiActivityRegisterCallbacks;
    Role::ProfilerKind(true) => cuptiActivityEnable;
    Role::ProfilerKind(false) => cuptiActivityDisable;
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names in CUPTI's list of the driver's functions, of the newest release.
    fn driver_functions() -> Vec<String> {
        let list = gputally_testkit::tool("cupti/13.5/include/cupti_driver_cbid.h");
        let list = std::fs::read_to_string(list).unwrap();
        let names =
            list.split_whitespace().filter_map(|it| it.strip_prefix("CUPTI_DRIVER_TRACE_CBID_"));
        names.map(String::from).collect()
    }

    #[test]
    fn every_function_of_the_driver_that_gives_work_is_hooked_and_every_hook_has_one() {
        let all = driver_functions();
        let hooked: Vec<_> = HOOKS.iter().map(|hook| hook.name.to_str().unwrap()).collect();
        // The first versions of these take 32-bit addresses, and no runtime asks for them.
        let is_superseded =
            |name: &str| name.starts_with("cuMem") && all.contains(&format!("{name}_v2"));
        for name in all.iter().filter(|name| must_be_hooked(name.as_bytes())) {
            assert!(hooked.contains(&&**name) || is_superseded(name), "{name}");
        }
        let twins = HOOKS.iter().filter_map(|hook| match hook.role {
            Role::ChangeNode(twin) => twin,
            _ => None,
        });
        for name in hooked.into_iter().chain(twins).filter(|name| !name.starts_with("cupti")) {
            assert!(all.iter().any(|it| it == name), "{name}");
        }
    }
}
