//! Calls into the driver, as they happen. A process has one subscriber, so subscribe only at need.

use std::ffi::{CStr, c_char, c_void};

use super::{Cupti, abi, c_text, call, text};
use crate::Result;
use crate::cuda::{Graph, Node};
use crate::driver::Context;

const DRIVER: u32 = 1;
const RESOURCE: u32 = 3;

// `CUpti_driver_api_trace_cbid`, with the variants for a default stream in each thread.
const LAUNCH: [u32; 4] = [307, 442, 477, 478];
const LAUNCH_EX: [u32; 2] = [652, 653];
const GRAPH_LAUNCH: [u32; 2] = [514, 515];
const BEGIN_CAPTURE: [u32; 6] = [495, 496, 539, 540, 720, 721];
const END_CAPTURE: [u32; 2] = [497, 498];
const PROFILER_START: u32 = 308;
const PROFILER_STOP: u32 = 309;

// `CUpti_CallbackIdResource`.
const CONTEXT_CREATED: u32 = 1;
const CONTEXT_ENDING: u32 = 2;
const MODULE_LOADED: u32 = 6;
const MODULE_UNLOADING: u32 = 7;
const NODE_CLONED: u32 = 20;

/// Groups of [`Event`]s that can be asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// Launches of kernels and graphs, and the capture of graphs.
    Launches,
    /// Every call that may give the GPU work, as [`Event::OtherCall`] unless it has an event of its own.
    AllWork,
    /// `cudaProfilerStart` and `cudaProfilerStop`.
    Marks,
    /// The creation and end of contexts.
    Contexts,
    /// The loading and unloading of modules.
    Modules,
    /// The copying of graphs' nodes, which instantiating does too.
    Nodes,
}

/// What the program is doing, on the thread that does it.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// It is about to launch a kernel.
    Launching(KernelCall<'a>),
    /// It is about to launch a graph, in the call with this correlation id.
    LaunchingGraph(u32),
    /// It is about to make some other call, with this correlation id.
    OtherCall(u32),
    /// The launch that this thread began has returned, with success or not.
    Launched(bool),
    /// It is about to capture a graph.
    CaptureBeginning,
    /// A capture has ended, or has failed to begin.
    CaptureEnded,
    /// It called `cudaProfilerStart` (true) or `cudaProfilerStop`.
    Mark(bool),
    /// It has made a context.
    ContextCreated(Context),
    /// It is about to destroy one.
    ContextEnding(Context),
    /// It has loaded this cubin.
    ModuleLoaded(&'a [u8]),
    /// It is about to unload a module from this context.
    ModuleUnloading(Context),
    /// A node of this graph has been copied: the original, and the copy.
    NodeCloned(Graph, Node, Node),
}

/// A kernel that is about to be launched.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "CUDA's own terms")]
pub struct KernelCall<'a> {
    pub context: Context,
    pub correlation: u32,
    pub symbol: &'a CStr,
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

/// Gets each event. It must not unwind.
pub type Listener = fn(Event<'_>);

/// The process's one place as CUPTI's subscriber.
pub struct Subscription(&'static Cupti, usize);

impl Subscription {
    /// Leaves the place free for another profiler.
    pub fn end(self) -> Result<()> {
        // SAFETY: as in cupti_callbacks.h.
        unsafe { call!(self.0, "cuptiUnsubscribe", self.1 => usize) }
    }
}

/// The id by which activities know a node.
pub fn node_id(cupti: &Cupti, node: Node) -> Result<u64> {
    let mut id = 0;
    // SAFETY: as in cupti_activity.h.
    unsafe { call!(cupti, "cuptiGetGraphNodeId", node => Node, &mut id => *mut u64) }.map(|()| id)
}

/// Sends `listener` the events of these topics. With no topics it only checks that no other
/// profiler is at work, and leaves the place free for one.
pub fn subscribe(
    cupti: &'static Cupti,
    topics: &[Topic],
    listener: Listener,
) -> Result<Option<Subscription>> {
    type Callback = unsafe extern "C" fn(*const c_void, u32, u32, *const c_void);
    let mut subscriber = 0;
    // SAFETY: as in cupti_callbacks.h; the user data comes back to `dispatch` as it is.
    unsafe {
        call!(cupti, "cuptiSubscribe", &mut subscriber => *mut usize, dispatch => Callback,
            listener as *const c_void => *const c_void)?;
        if topics.is_empty() {
            return Subscription(cupti, subscriber).end().map(|()| None);
        }
        if topics.contains(&Topic::AllWork) {
            call!(cupti, "cuptiEnableDomain", 1 => u32, subscriber => usize, DRIVER => u32)?;
            for id in calls_without_work(cupti) {
                call!(cupti, "cuptiEnableCallback",
                    0 => u32, subscriber => usize, DRIVER => u32, id => u32)?;
            }
        }
        for (domain, id) in topics.iter().flat_map(|topic| callback_ids(*topic)) {
            call!(cupti, "cuptiEnableCallback",
                1 => u32, subscriber => usize, domain => u32, id => u32)?;
        }
    }
    Ok(Some(Subscription(cupti, subscriber)))
}

/// The driver's functions that give the GPU nothing to do. Programs call these far more often.
fn calls_without_work(cupti: &Cupti) -> impl Iterator<Item = u32> {
    let named = (1..).map_while(|id| {
        let mut name = std::ptr::null();
        // SAFETY: as in cupti_callbacks.h; the name is static.
        unsafe {
            call!(cupti, "cuptiGetCallbackName", DRIVER => u32, id => u32, &mut name => *mut *const c_char).ok()?;
            Some((id, text(name)))
        }
    });
    let gives_work = |name: &str| ["Launch", "Memcpy", "Memset"].iter().any(|it| name.contains(it));
    named.filter(move |(_, name)| !gives_work(name)).map(|(id, _)| id)
}

fn callback_ids(topic: Topic) -> impl Iterator<Item = (u32, u32)> {
    let (domain, ids) = match topic {
        Topic::Launches => (
            DRIVER,
            [&LAUNCH[..], &LAUNCH_EX, &GRAPH_LAUNCH, &BEGIN_CAPTURE, &END_CAPTURE].concat(),
        ),
        Topic::AllWork => (DRIVER, vec![]),
        Topic::Marks => (DRIVER, vec![PROFILER_START, PROFILER_STOP]),
        Topic::Contexts => (RESOURCE, vec![CONTEXT_CREATED, CONTEXT_ENDING]),
        Topic::Modules => (RESOURCE, vec![MODULE_LOADED, MODULE_UNLOADING]),
        Topic::Nodes => (RESOURCE, vec![NODE_CLONED]),
    };
    ids.into_iter().map(move |id| (domain, id))
}

unsafe extern "C" fn dispatch(listener: *const c_void, domain: u32, id: u32, data: *const c_void) {
    // SAFETY: `subscribe` made this address from a listener.
    let listener = unsafe { std::mem::transmute::<*const c_void, Listener>(listener) };
    // SAFETY: the domain says which structure CUPTI passes.
    let event = unsafe {
        match domain {
            DRIVER => driver_event(id, &*data.cast()),
            RESOURCE => resource_event(id, &*data.cast()),
            _ => None,
        }
    };
    event.into_iter().for_each(listener);
}

/// # Safety
/// `call` is CUPTI's data for a driver function with this id.
unsafe fn driver_event(id: u32, call: &abi::CallData) -> Option<Event<'_>> {
    let is_launch = LAUNCH.contains(&id) || LAUNCH_EX.contains(&id);
    if call.callbackSite != 0 {
        // SAFETY: on the way out, this points at the function's result.
        let succeeded = unsafe { *call.functionReturnValue } == 0;
        let capture_ended = END_CAPTURE.contains(&id) || BEGIN_CAPTURE.contains(&id) && !succeeded;
        let launched = is_launch || GRAPH_LAUNCH.contains(&id);
        return launched
            .then_some(Event::Launched(succeeded))
            .or(capture_ended.then_some(Event::CaptureEnded));
    }
    Some(match id {
        // SAFETY: by the contract.
        _ if is_launch => Event::Launching(unsafe { launch(id, call) }?),
        _ if GRAPH_LAUNCH.contains(&id) => Event::LaunchingGraph(call.correlationId),
        _ if BEGIN_CAPTURE.contains(&id) => Event::CaptureBeginning,
        PROFILER_START | PROFILER_STOP => Event::Mark(id == PROFILER_START),
        _ => Event::OtherCall(call.correlationId),
    })
}

/// # Safety
/// `call` is CUPTI's data for a launch function with this id.
unsafe fn launch(id: u32, call: &abi::CallData) -> Option<KernelCall<'_>> {
    type Sizes = [[u32; 3]; 2];
    // SAFETY: the sizes follow the function's handle, or begin the `CUlaunchConfig` whose address
    // comes first.
    let (symbol, [grid, block]) = unsafe {
        let first = call.functionParams.cast::<*const Sizes>();
        let sizes = if LAUNCH_EX.contains(&id) { *first } else { first.add(1).cast() };
        (c_text(call.symbolName), *sizes.as_ref()?)
    };
    Some(KernelCall { context: call.context, correlation: call.correlationId, symbol, grid, block })
}

/// # Safety
/// `data` is CUPTI's data for a resource callback with this id.
unsafe fn resource_event(id: u32, data: &abi::ResourceData) -> Option<Event<'_>> {
    match id {
        CONTEXT_CREATED => Some(Event::ContextCreated(data.context)),
        CONTEXT_ENDING => Some(Event::ContextEnding(data.context)),
        MODULE_UNLOADING => Some(Event::ModuleUnloading(data.context)),
        NODE_CLONED => {
            // SAFETY: by the contract.
            let data = unsafe { data.resourceDescriptor.cast::<abi::GraphData>().as_ref() }?;
            Some(Event::NodeCloned(data.originalGraph, data.originalNode, data.node))
        }
        // SAFETY: by the contract; the cubin is live for the callback.
        MODULE_LOADED => unsafe {
            let module =
                data.resourceDescriptor.as_ref().filter(|module| !module.pCubin.is_null())?;
            Some(Event::ModuleLoaded(std::slice::from_raw_parts(module.pCubin, module.cubinSize)))
        },
        _ => None,
    }
}
