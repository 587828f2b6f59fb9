//! Parts of the GPU that a kernel leaves empty: whole SMs, warp slots, and the tensor cores.

use gputally_profile::portable::ACHIEVED_OCCUPANCY;
use gputally_profile::{Api, Quality};

use super::Verdict;
use super::roofs::{NEAR_PEAK_PERCENT, SHORTEST_NS, headroom};
use super::subject::Subject;
use crate::occupancy;
use crate::text::counted;
use crate::units::percent;

/// A workgroup never spans SMs, so fewer workgroups than SMs leave the rest idle.
pub(super) fn small_grid(subject: &Subject) -> Option<Verdict> {
    let (groups, units) = (subject.row.workgroups()?, f64::from(subject.device.units?));
    // Work that overlaps it may be using the rest.
    let alone = subject.row.cells[0].value.quality() != Some(Quality::Shared);
    let near_peak = subject.nearest_peak_percent().is_some_and(|used| used >= NEAR_PEAK_PERCENT);
    let (group, unit) = match subject.device.api {
        Api::Cuda => ("block", "SMs"),
        _ => ("workgroup", "compute units"),
    };
    let applies = (1.0..=units / 2.0).contains(&groups) && subject.time_ns >= SHORTEST_NS;
    (applies && alone && !near_peak).then(|| Verdict {
        rule: "small-grid",
        title: "The grid is too small",
        saving: 1.0 - groups / units,
        evidence: format!(
            "It has {} for {units} {unit}, so {} of the device has nothing to do.",
            counted(groups as u64, group, &format!("{group}s")),
            percent(100.0 * (1.0 - groups / units))
        ),
        advice: format!(
            "Split the work into at least {units} {group}s, batch several problems, or overlap it \
             with other work."
        ),
        settle: None,
    })
}

/// Low occupancy is a fault only in a kernel that reaches no peak and has more groups than fit.
pub(super) fn low_occupancy(subject: &Subject) -> Option<Verdict> {
    const LOW: f64 = 0.25;
    /// More than this seldom hides more latency.
    const ENOUGH: f64 = 0.5;

    let nearest = subject.nearest_peak_percent().filter(|&used| used < NEAR_PEAK_PERCENT)?;
    let fit = occupancy::of(subject.summary, subject.row).filter(|fit| fit.fraction() <= LOW)?;
    let room = f64::from(fit.resident_groups()) * f64::from(subject.device.units?);
    if subject.row.workgroups()? <= room
        || subject.time_ns < SHORTEST_NS
        || subject.is_tensor_kernel()
    {
        return None;
    }
    let achieved = subject.number(ACHIEVED_OCCUPANCY);
    let achieved = achieved.map(|it| format!(" It achieves {}.", percent(it))).unwrap_or_default();
    let steps: Vec<_> = fit.steps().iter().map(ToString::to_string).collect();
    let advice = match steps.is_empty() {
        true => "Use fewer registers or less shared memory, or another block size.".into(),
        false => format!("Make room for more {}: {}.", fit.waves_name(), steps.join("; ")),
    };
    Some(Verdict {
        rule: "low-occupancy",
        title: "Low occupancy",
        saving: headroom(nearest).min(1.0 - fit.fraction() / ENOUGH),
        evidence: format!(
            "It is at most {fit}.{achieved} The busiest unit runs at {} of its peak.",
            percent(nearest)
        ),
        advice,
        settle: subject.to_sample_instructions(),
    })
}

/// Only its name shows that a kernel multiplies matrices.
pub(super) fn tensor_cores_unused(subject: &Subject) -> Option<Verdict> {
    const PRODUCTS: [&str; 9] =
        ["gemm", "matmul", "mat_mul", "conv2d", "conv3d", "convol", "fprop", "dgrad", "wgrad"];
    const FIRST_WITH_TENSOR_CORES: u32 = 70;

    subject.tensor_percent().filter(|&used| used < 1.0)?;
    let arch = subject.device.arch.as_ref()?.strip_prefix("sm_")?;
    let generation: u32 = arch.trim_end_matches(char::is_alphabetic).parse().ok()?;
    let name = crate::names::of(subject.row).to_lowercase();
    let multiplies = PRODUCTS.iter().any(|word| name.contains(word));
    // Faster arithmetic would not help a product that waits for memory.
    let dram = subject.dram_percent().filter(|&used| used < NEAR_PEAK_PERCENT)?;
    let applies = generation >= FIRST_WITH_TENSOR_CORES && subject.time_ns >= SHORTEST_NS;
    (applies && multiplies).then(|| Verdict {
        rule: "tensor-cores-unused",
        title: "Tensor cores unused",
        // Tensor cores have at least twice the rate of the FP32 pipes.
        saving: (1.0 - dram / 100.0).min(0.5),
        evidence:
            "By its name it multiplies matrices, yet the tensor cores work in under 1% of its \
                   cycles."
                .into(),
        advice: "Use bfloat16, float16 or TF32, with sizes that are multiples of 8. In PyTorch: \
                 torch.autocast, or torch.set_float32_matmul_precision(\"high\")."
            .into(),
        settle: None,
    })
}
