//! A row: all the calls of one kernel and launch shape, or of one draw, dispatch, copy or region.

use std::sync::Arc;

use crate::{Quality, Reason, Resources, Shape, Value, WorkKind};

/// The calls of one piece of work on one device.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// Its place in [`Summary::devices`](crate::Summary::devices).
    pub device: usize,
    /// What sort of work it is.
    pub kind: WorkKind,
    /// The demangled name, the program's labels, or a stable name made from the shaders.
    pub name: Arc<str>,
    /// A kernel's mangled name.
    pub symbol: Option<Arc<str>>,
    /// A kernel's launch shape.
    pub shape: Option<Shape>,
    /// What its shader or kernel uses.
    pub resources: Resources,
    /// How often it ran.
    pub calls: u64,
    /// Whether `calls` was scaled up from short windows, as in light mode.
    pub calls_estimated: bool,
    /// The times of its shortest and its longest call.
    pub time_range_ns: Option<(f64, f64)>,
    /// One for each of [`Summary::metrics`](crate::Summary::metrics), so the first is the time.
    pub cells: Vec<Cell>,
    /// The kinds of launch that it holds, if they were told apart.
    pub variants: Vec<Variant>,
}

impl Row {
    /// The mean time of a call.
    pub fn time_ns(&self) -> Option<f64> {
        self.cells.first()?.value.number()
    }

    /// The time of all its calls.
    pub fn total_time_ns(&self) -> Option<f64> {
        Some(self.time_ns()? * self.calls as f64)
    }

    /// Threads in a workgroup.
    pub fn workgroup(&self) -> Option<u32> {
        let threads = |shape: Shape| shape.block.into_iter().try_fold(1, u32::checked_mul);
        self.shape.and_then(threads).filter(|&threads| threads > 0).or(self.resources.workgroup)
    }

    /// Workgroups in a launch.
    pub fn workgroups(&self) -> Option<f64> {
        Some(self.shape?.grid.into_iter().map(f64::from).product())
    }

    /// Whether it is a collective of NCCL or RCCL, whose time is partly a wait for other ranks.
    pub fn is_collective(&self) -> bool {
        let name = self.name.strip_prefix("void ").unwrap_or(&self.name);
        self.kind == WorkKind::Kernel && ["nccl", "rccl"].iter().any(|it| name.starts_with(it))
    }
}

/// One metric of one row.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Cell {
    /// The mean for one call, or why there is none.
    pub value: Value,
    /// The launches that it was measured on.
    pub launches: u64,
    /// The standard deviation between those launches, where each had a value of its own.
    pub deviation: Option<f64>,
    /// Half the width of its 90% interval, over the value, where it is an estimate.
    pub uncertainty: Option<f64>,
    /// Whether it is known to be rough, though it has no interval. Only format 1 has such values.
    pub is_rough: bool,
    /// What a reader should know about the number.
    pub remark: Option<Arc<str>>,
}

impl Cell {
    /// No value, for this reason.
    pub fn unavailable(reason: impl Into<Reason>) -> Self {
        Self {
            value: Value::unavailable(reason),
            launches: 0,
            deviation: None,
            uncertainty: None,
            is_rough: false,
            remark: None,
        }
    }

    /// A mean, measured on so many launches.
    pub fn measured(mean: f64, quality: Quality, launches: u64) -> Self {
        if !mean.is_finite() {
            return Self::unavailable(Reason::NotFinite);
        }
        Self {
            value: Value::Measured(mean, quality),
            launches,
            deviation: None,
            uncertainty: None,
            is_rough: false,
            remark: None,
        }
    }

    /// Whether there is no value because this kind of work cannot have one.
    pub fn is_inapplicable(&self) -> bool {
        self.value.why().and_then(Reason::only_of).is_some()
    }

    /// How the value is known: `exact`, `sampled`, `shared` or `unavailable`, then any remark or
    /// reason after a colon.
    pub fn quality_text(&self) -> String {
        match (self.value.quality(), &self.remark) {
            (Some(quality), Some(remark)) => format!("{quality}: {remark}"),
            (Some(quality), None) => quality.to_string(),
            (None, _) => format!("unavailable: {}", self.value.reason().unwrap_or_default()),
        }
    }
}

/// Launches of one row that do the same work, where the row holds several such kinds.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Variant {
    /// Its share of the row's calls, from 0 to 1.
    pub share: f64,
    /// Its mean time.
    pub time_ns: f64,
    /// Its own means, each with its place in [`Summary::metrics`](crate::Summary::metrics).
    pub cells: Vec<(usize, Cell)>,
}

/// The larger of each resource, and any that only one side knows.
pub fn larger_needs(a: Resources, b: Resources) -> Resources {
    Resources {
        workgroup: a.workgroup.max(b.workgroup),
        registers: a.registers.max(b.registers),
        scalar_registers: a.scalar_registers.max(b.scalar_registers),
        shared_bytes: a.shared_bytes.max(b.shared_bytes),
        dynamic_shared_bytes: a.dynamic_shared_bytes.max(b.dynamic_shared_bytes),
        shared_pool_bytes: a.shared_pool_bytes.max(b.shared_pool_bytes),
        scratch_bytes: a.scratch_bytes.max(b.scratch_bytes),
        wave_size: a.wave_size.max(b.wave_size),
        code: a.code.filter(|_| a.code == b.code),
        pipeline: a.pipeline.filter(|_| a.pipeline == b.pipeline),
    }
}
