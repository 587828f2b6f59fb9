//! Kernels: what a launch asks for, what the driver knows of a function, and kernels of our own.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use super::{Address, Cuda, Function, Graph, Node, Stream, answer, call};
use crate::{Context, Result};

/// `CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT`.
const CARVEOUT: u32 = 14;

/// A function and the sizes that it is launched with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "CUDA's own terms")]
pub struct KernelLaunch {
    pub function: Function,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// The percentage of an SM's shared memory that it prefers, if it overrules its function's.
    pub carveout: Option<u8>,
}

impl KernelLaunch {
    /// In each block.
    pub fn threads(&self) -> u32 {
        self.block.into_iter().fold(1, u32::saturating_mul)
    }
}

/// What a function is, however it is launched.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "CUDA's own terms")]
pub struct KernelFacts {
    pub symbol: String,
    pub registers: u32,
    pub static_shared_bytes: u32,
    pub local_bytes: u32,
}

/// `CUlaunchConfig`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[expect(missing_docs, reason = "CUDA's own terms")]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    pub stream: Stream,
    attributes: *const LaunchAttribute,
    attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C)]
struct LaunchAttribute {
    id: u32,
    value: MaybeUninit<[u64; 8]>,
}

impl LaunchConfig {
    /// See [`KernelLaunch::carveout`].
    ///
    /// # Safety
    /// Its attributes are as cuda.h asks, and still there.
    #[inline]
    pub unsafe fn carveout(&self) -> Option<u8> {
        let count = if self.attributes.is_null() { 0 } else { self.attribute_count as usize };
        // SAFETY: by the contract. Only the first word of this attribute's value is set.
        unsafe {
            let mut all = (0..count).map(|index| &*self.attributes.add(index));
            percentage(all.rfind(|it| it.id == CARVEOUT)?.value.as_ptr().cast::<u32>().read())
        }
    }
}

/// `None` for -1, which is no preference.
fn percentage(value: u32) -> Option<u8> {
    (value <= 100).then_some(value as u8)
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[derive(Default)]
#[repr(C)]
pub(super) struct KernelParams {
    function: Function,
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared_bytes: u32,
    arguments: *const *const c_void,
    extra: usize,
    kernel: Function,
    context: Context,
}

impl Cuda {
    /// Loads a function into the current context, as its first launch would, and describes it.
    pub fn load_kernel(&self, handle: Function) -> Result<KernelFacts> {
        const STATIC_SHARED_BYTES: u32 = 1;
        const LOCAL_BYTES: u32 = 3;
        const REGISTERS: u32 = 4;
        /// A launch gets no fewer, and that is the figure that CUPTI and Nsight Compute give.
        const LEAST_REGISTERS: u32 = 16;
        // SAFETY: as in cuda.h; a name lasts as long as its module.
        unsafe {
            let name = |function| answer(|it| call!(self, cuFuncGetName(it, function)));
            // Only its refusal tells that a handle is a library's kernel, and not a function.
            let function = match name(handle) {
                Ok(_) => handle,
                Err(_) => answer(|it| call!(self, cuKernelGetFunction(it, handle)))?,
            };
            call!(self, cuFuncLoad(function))?;
            let fact = |which| answer(|it| call!(self, cuFuncGetAttribute(it, which, function)));
            Ok(KernelFacts {
                symbol: CStr::from_ptr(name(function)?).to_string_lossy().into(),
                registers: fact(REGISTERS)?.max(LEAST_REGISTERS),
                static_shared_bytes: fact(STATIC_SHARED_BYTES)?,
                local_bytes: fact(LOCAL_BYTES)?,
            })
        }
    }

    /// The blocks that fit on an SM, by what the function and the current context prefer.
    pub fn resident_blocks(&self, launch: KernelLaunch) -> Result<u32> {
        let (threads, bytes) = (launch.threads(), launch.dynamic_shared_bytes as usize);
        // SAFETY: as in cuda.h.
        answer(|it| unsafe {
            call!(
                self,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(it, launch.function, threads, bytes)
            )
        })
    }

    /// Compiles PTX into the current context, and gives the kernels with these names.
    pub fn compile<const N: usize>(&self, ptx: &CStr, names: [&CStr; N]) -> Result<[Function; N]> {
        let mut functions = [Function::default(); N];
        // SAFETY: as in cuda.h.
        unsafe {
            let module = answer(|it| call!(self, cuModuleLoadData(it, ptx.as_ptr())))?;
            for (function, name) in functions.iter_mut().zip(names) {
                call!(self, cuModuleGetFunction(function, module, name.as_ptr()))?;
                call!(self, cuFuncLoad(*function))?;
            }
        }
        Ok(functions)
    }

    /// Launches one thread of a kernel that takes an address.
    pub fn launch_one_thread(&self, function: Function, of: Address, stream: Stream) -> Result<()> {
        let arguments = [(&raw const of).cast()];
        // SAFETY: as in cuda.h; the driver copies the argument.
        unsafe {
            call!(
                self,
                cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments.as_ptr(), 0)
            )
        }
    }

    /// Adds a node that runs one thread of a kernel that takes an address.
    pub fn add_one_thread(&self, graph: Graph, function: Function, of: Address) -> Result<Node> {
        let arguments = [(&raw const of).cast()];
        let (grid, block, arguments) = ([1; 3], [1; 3], arguments.as_ptr());
        let params = KernelParams { function, grid, block, arguments, ..KernelParams::default() };
        // SAFETY: as in cuda.h; the driver copies the argument.
        answer(|it| unsafe {
            call!(self, cuGraphAddKernelNode_v2(it, graph, ptr::null(), 0, &params))
        })
    }

    /// A kernel node's launch, and its context if the node names one.
    pub(super) fn launch_of(&self, node: Node) -> Result<(KernelLaunch, Option<Context>)> {
        // SAFETY: as in cuda.h.
        let params = answer(|it| unsafe { call!(self, cuGraphKernelNodeGetParams_v2(node, it)) })?;
        let KernelParams { function, grid, block, dynamic_shared_bytes, kernel, context, .. } =
            params;
        let function = if function == Function::default() { kernel } else { function };
        let context = Some(context).filter(|context| *context != Context::default());
        // A node gives 0 also where it has no preference.
        let carveout = percentage(self.attribute_of(node, CARVEOUT)).filter(|it| *it > 0);
        Ok((KernelLaunch { function, grid, block, dynamic_shared_bytes, carveout }, context))
    }

    /// The first word of a kernel node's attribute, or 0 if the driver does not give it.
    pub(super) fn attribute_of(&self, node: Node, id: u32) -> u32 {
        let mut value = [0; 8];
        // SAFETY: as in cuda.h.
        unsafe { (self.0.cuGraphKernelNodeGetAttribute)(node, id, &mut value) };
        value[0] as u32
    }
}
