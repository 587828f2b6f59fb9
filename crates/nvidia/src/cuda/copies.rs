//! Copies and fills: their sizes, and which way they go.

use super::{Address, Cuda, Node, answer, call};
use crate::Result;

const HOST: u32 = 1;
const ARRAY: u32 = 3;

/// A copy or a fill. An end without an address is an array, or a fill's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// Where it reads.
    pub from: Option<Address>,
    /// Where it writes.
    pub to: Option<Address>,
    /// How much.
    pub bytes: u64,
    /// Whether it is a fill.
    pub is_fill: bool,
}

/// Which way a [`Transfer`] goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each says it")]
pub enum Route {
    Fill,
    HostToDevice,
    DeviceToHost,
    WithinDevice,
    WithinHost,
    ToPeer,
    Unknown,
}

impl Route {
    /// Every one.
    pub const ALL: [Self; 7] = [
        Self::Fill,
        Self::HostToDevice,
        Self::DeviceToHost,
        Self::WithinDevice,
        Self::WithinHost,
        Self::ToPeer,
        Self::Unknown,
    ];

    /// The name of its row.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fill => "memset",
            Self::HostToDevice => "memcpy host to device",
            Self::DeviceToHost => "memcpy device to host",
            Self::WithinDevice => "memcpy device to device",
            Self::WithinHost => "memcpy host to host",
            Self::ToPeer => "memcpy to peer",
            Self::Unknown => "memcpy",
        }
    }
}

/// The fields that say where one end of a copy lies.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
struct End {
    memory_type: u32,
    on_host: Address,
    on_device: Address,
    array: usize,
}

impl End {
    fn address(self) -> Option<Address> {
        match self.memory_type {
            HOST => Some(self.on_host),
            ARRAY => None,
            _ => Some(self.on_device),
        }
    }
}

/// `CUDA_MEMCPY2D`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Copy2d {
    from: Plane,
    to: Plane,
    extent: [u64; 2],
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Plane {
    offsets: [usize; 2],
    end: End,
    pitch: usize,
}

/// `CUDA_MEMCPY3D`, and `CUDA_MEMCPY3D_PEER`, which is laid out alike.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Copy3d {
    from: Volume,
    to: Volume,
    extent: [u64; 3],
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
struct Volume {
    offsets_and_level: [usize; 4],
    end: End,
    context_pitch_and_height: [usize; 3],
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[derive(Default)]
#[repr(C)]
pub(super) struct FillParams {
    to: Address,
    pitch: usize,
    value: u32,
    element_bytes: u32,
    width: u64,
    height: u64,
}

impl Transfer {
    /// A copy whose size is the product of these.
    pub fn copy(from: Option<Address>, to: Option<Address>, extent: &[u64]) -> Self {
        let bytes = extent.iter().copied().fold(1, u64::saturating_mul);
        Self { from, to, bytes, is_fill: false }
    }

    /// A fill, likewise.
    pub fn fill(to: Address, extent: &[u64]) -> Self {
        Self { is_fill: true, ..Self::copy(None, Some(to), extent) }
    }
}

impl From<Copy2d> for Transfer {
    fn from(copy: Copy2d) -> Self {
        Self::copy(copy.from.end.address(), copy.to.end.address(), &copy.extent)
    }
}

impl From<Copy3d> for Transfer {
    fn from(copy: Copy3d) -> Self {
        Self::copy(copy.from.end.address(), copy.to.end.address(), &copy.extent)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Pageable,
    Pinned,
    /// With the GPU's ordinal, unless it is an array.
    Device(Option<u32>),
}

impl Cuda {
    /// Which way a transfer goes, and whether an end of it is pageable memory.
    pub fn route_of(&self, transfer: Transfer) -> (Route, bool) {
        if transfer.is_fill {
            return (Route::Fill, false);
        }
        let ends = [transfer.from, transfer.to].map(|end| self.place_of(end));
        let route = match ends {
            [Place::Device(Some(from)), Place::Device(Some(to))] if from != to => Route::ToPeer,
            [Place::Device(_), Place::Device(_)] => Route::WithinDevice,
            [Place::Device(_), _] => Route::DeviceToHost,
            [_, Place::Device(_)] => Route::HostToDevice,
            _ => Route::WithinHost,
        };
        (route, ends.contains(&Place::Pageable))
    }

    fn place_of(&self, end: Option<Address>) -> Place {
        const TYPE_AND_ORDINAL: [u32; 2] = [2, 9];
        let Some(address) = end else { return Place::Device(None) };
        let (mut memory_type, mut ordinal) = (0, 0);
        let answers = [&raw mut memory_type, &raw mut ordinal];
        // SAFETY: as in cuda.h; of memory that it does not know, it says 0.
        unsafe {
            (self.0.cuPointerGetAttributes)(2, TYPE_AND_ORDINAL.as_ptr(), answers.as_ptr(), address)
        };
        match memory_type {
            0 => Place::Pageable,
            HOST => Place::Pinned,
            _ => Place::Device(Some(ordinal)),
        }
    }

    pub(super) fn copy_of(&self, node: Node) -> Result<Transfer> {
        // SAFETY: as in cuda.h.
        answer(|it| unsafe { call!(self, cuGraphMemcpyNodeGetParams(node, it)) }).map(Copy3d::into)
    }

    pub(super) fn fill_of(&self, node: Node) -> Result<Transfer> {
        // SAFETY: as in cuda.h.
        let fill = answer(|it| unsafe { call!(self, cuGraphMemsetNodeGetParams(node, it)) })?;
        let FillParams { to, element_bytes, width, height, .. } = fill;
        Ok(Transfer::fill(to, &[element_bytes.into(), width, height.max(1)]))
    }
}
