//! A kernel on a target with its answer, and the JSON form that every front end prints.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::calculator::amd::charged_vgprs;
use crate::target::Limits;
use crate::{Change, Error, Kernel, Occupancy, Step, Target, Vendor};

/// One kernel on one target. It serializes as a row of `gputally occupancy --format json`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// The demangled name; empty for a calculation from numbers.
    pub name: Arc<str>,
    /// The mangled name; empty for a calculation from numbers.
    pub symbol: Arc<str>,
    /// The target as the compiler named it, with any suffix: `gfx90a:xnack+`, `sm_90a`.
    pub arch: Arc<str>,
    /// The target that the code was built for, where a GPU of `arch` runs that of another:
    /// `sm_86` on `sm_89`, or `gfx11-generic` on `gfx1100`.
    pub built_for: Option<Arc<str>>,
    /// The compiler that gave the resources, for a shader that was compiled in order to ask.
    pub compiler: Option<Arc<str>>,
    /// Who makes the target; known even when the target is not.
    pub vendor: Vendor,
    /// What the kernel uses, and the launch that was assumed.
    pub kernel: Kernel,
    /// Where that launch's size came from.
    pub workgroup_source: WorkgroupSource,
    /// AMD's scratch, or NVIDIA's stack and local memory, for each thread.
    pub scratch_bytes: Option<u32>,
    /// VGPRs that the compiler spilled. NVIDIA's binaries do not say; see `scratch_bytes`.
    pub vgpr_spills: Option<u32>,
    /// SGPRs that the compiler spilled.
    pub sgpr_spills: Option<u32>,
    /// The answer, or why there is none, as for an unknown target.
    pub occupancy: Result<Occupancy, Arc<Error>>,
    /// What an `.occupancy` file says, for a row that came from one.
    pub recorded: Option<Recorded>,
    /// The file that it came from, where several are listed together.
    pub file: Option<Arc<str>>,
}

/// The dispatches in an `.occupancy` file that one row stands for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Recorded {
    /// How many there are.
    pub dispatches: u64,
    /// The occupancy that the file gives them, from 0 to 1.
    pub occupancy: f64,
}

/// Where a row's workgroup size came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WorkgroupSource {
    /// The user gave it, or a run recorded it.
    Given,
    /// The kernel was compiled for this size alone.
    Required,
    /// It is the largest that the kernel was compiled for.
    LaunchBound,
    /// Nothing is known, so a common size stands in.
    Default,
}

impl Row {
    /// A row with no name. An unknown target is kept as the reason why there is no answer.
    pub(crate) fn new(
        arch: Arc<str>,
        vendor: Vendor,
        target: &Result<Target, Arc<Error>>,
        kernel: Kernel,
    ) -> Self {
        Self {
            name: Arc::default(),
            symbol: Arc::default(),
            arch,
            built_for: None,
            compiler: None,
            vendor,
            kernel,
            workgroup_source: WorkgroupSource::Given,
            scratch_bytes: None,
            vgpr_spills: None,
            sgpr_spills: None,
            recorded: None,
            file: None,
            occupancy: target.clone().and_then(|it| it.occupancy(&kernel).map_err(Arc::new)),
        }
    }

    /// Sorts by occupancy, then by most scratch; rows without an answer go last. Equal rows keep
    /// their order.
    #[doc(hidden)]
    pub fn sort_worst_first(rows: &mut [Self]) {
        rows.sort_by_cached_key(|row| {
            // The bits of numbers that are not negative sort as the numbers do.
            let fraction = row.occupancy.as_ref().map_or(f64::INFINITY, Occupancy::fraction);
            (fraction.to_bits(), Reverse(row.scratch_bytes))
        });
    }

    fn serialize_resources<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let (kernel, answer) = (&self.kernel, self.occupancy.as_ref().ok());
        match self.vendor {
            Vendor::Amd => {
                let total = answer.and_then(|answer| match answer.target().limits {
                    Limits::Amd(arch) => Some(charged_vgprs(arch, kernel)),
                    Limits::Nvidia(_) => None,
                });
                map.serialize_entry("vgprs", &kernel.registers)?;
                map.serialize_entry("agprs", &kernel.agprs)?;
                map.serialize_entry("total_vgprs", &total)?;
                map.serialize_entry("sgprs", &kernel.sgprs)?;
                let nonzero = |count| Some(count).filter(|&count| count > 0);
                map.serialize_entry("allotted_vgprs", &nonzero(kernel.allotted_vgprs))?;
                map.serialize_entry("allotted_sgprs", &nonzero(kernel.allotted_sgprs))?;
                map.serialize_entry("lds_bytes", &kernel.shared_bytes)?;
                map.serialize_entry("vgpr_spills", &self.vgpr_spills)?;
                map.serialize_entry("sgpr_spills", &self.sgpr_spills)?;
                map.serialize_entry("mode", &answer.map_or(kernel.mode, Occupancy::mode))?;
            }
            Vendor::Nvidia => {
                map.serialize_entry("registers", &kernel.registers)?;
                map.serialize_entry("shared_bytes", &kernel.shared_bytes)?;
                map.serialize_entry("barriers", &kernel.barriers)?;
            }
        }
        map.serialize_entry("dynamic_shared_bytes", &kernel.dynamic_shared_bytes)?;
        map.serialize_entry("scratch_bytes", &self.scratch_bytes)?;
        map.serialize_entry("wave_size", &answer.map(Occupancy::wave_size).or(kernel.wave_size))
    }

    fn serialize_answer<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let answer = self.occupancy.as_ref().ok();
        if self.vendor == Vendor::Amd {
            let figure = answer.and_then(Occupancy::compiler_waves_per_simd);
            map.serialize_entry("compiler_waves_per_simd", &figure)?;
        }
        map.serialize_entry("resident_groups", &answer.map(Occupancy::resident_groups))?;
        map.serialize_entry("resident_waves", &answer.map(Occupancy::resident_waves))?;
        map.serialize_entry("wave_slots", &answer.map(Occupancy::wave_slots))?;
        map.serialize_entry("occupancy", &answer.map(Occupancy::fraction))?;
        let limited_by: Vec<_> = answer.iter().flat_map(|answer| answer.limited_by()).collect();
        map.serialize_entry("limited_by", &limited_by)?;
        map.serialize_entry("limits", &answer.map(GroupsByResource))?;
        map.serialize_entry("steps", &answer.map(Occupancy::steps).unwrap_or_default())?;
        let reason = match &self.occupancy {
            Ok(answer) => answer.cannot_launch(),
            Err(error) => Some(error.to_string()),
        };
        map.serialize_entry("reason", &reason)
    }
}

impl From<Occupancy> for Row {
    fn from(answer: Occupancy) -> Self {
        let target = answer.target();
        Self::new(target.name().into(), target.vendor(), &Ok(target), *answer.kernel())
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", &*self.name)?;
        map.serialize_entry("symbol", &*self.symbol)?;
        map.serialize_entry("arch", &*self.arch)?;
        map.serialize_entry("workgroup", &self.kernel.workgroup)?;
        map.serialize_entry("workgroup_source", &self.workgroup_source)?;
        self.serialize_resources(&mut map)?;
        self.serialize_answer(&mut map)?;
        let origins =
            [("built_for", &self.built_for), ("compiler", &self.compiler), ("file", &self.file)];
        for (field, text) in origins {
            text.iter().try_for_each(|text| map.serialize_entry(field, &**text))?;
        }
        if let Some(recorded) = &self.recorded {
            map.serialize_entry("recorded", recorded)?;
        }
        map.end()
    }
}

struct GroupsByResource<'a>(&'a Occupancy);

impl Serialize for GroupsByResource<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.limits().map(|limit| (limit.resource, limit.groups)))
    }
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            text: String,
            changes: &'a [Change],
            resident_waves: u32,
            occupancy: f64,
        }
        let fields = Fields {
            text: self.to_string(),
            changes: &self.changes,
            resident_waves: self.result.resident_waves(),
            occupancy: self.result.fraction(),
        };
        fields.serialize(serializer)
    }
}
