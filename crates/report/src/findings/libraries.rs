//! Kernels that the user did not write. Advice on their code is of no use; advice on their use is.

use gputally_profile::Row;

use super::Verdict;
use crate::Report;

const NAMES: [&str; 24] = [
    "at::",
    "at_cuda_detail::",
    "c10::",
    "pytorch_flash::",
    "flash::",
    "fmha_",
    "cudnn",
    "cublas",
    "cutlass",
    "nvjet_",
    "_xmma_",
    "ampere_",
    "turing_",
    "volta_",
    "cusparse",
    "cub::",
    "thrust::",
    "triton_poi_",
    "triton_red_",
    "triton_per_",
    "triton_tem_",
    "Cijk_",
    "miopen",
    "rocprim::",
];

const MODULES: [&str; 10] = [
    "/libtorch",
    "/libcublas",
    "/libcudnn",
    "/libcufft",
    "/libcusparse",
    "/libcusolver",
    "/xla_cuda_plugin",
    "/libonnxruntime",
    "/librocblas",
    "/libMIOpen",
];

/// By its own name, without its arguments, or by the library that launches most of it.
pub(super) fn is_a_librarys(report: &Report, row: &Row) -> bool {
    let name = row.name.split('<').next().unwrap_or_default().replace("(anonymous namespace)", "");
    let name = name.split('(').next().unwrap_or_default().trim_start_matches("void ");
    let is_known = |known: &&str| match known.ends_with("::") {
        true => name.starts_with(known),
        false => name.contains(known),
    };
    let launcher = report.sites_of(row).next().and_then(|(stack, _)| stack.frames.last());
    let module = launcher.and_then(|frame| frame.module.as_deref()).unwrap_or_default();
    NAMES.iter().any(is_known) || MODULES.iter().any(|known| module.contains(known))
}

/// The same verdict, with advice that its caller can follow.
pub(super) fn for_its_caller(verdict: Verdict) -> Verdict {
    let advice = match verdict.rule {
        "tensor-cores-unused" => return verdict,
        "memory-bound" => "use a narrower type, or fuse it with its neighbours (torch.compile).",
        "compute-bound" => "use a narrower type or smaller sizes, or call it less often.",
        "small-grid" => "give it a larger batch, or run other work beside it.",
        _ => {
            "give it contiguous inputs in sizes that are multiples of 8, or fuse it (torch.compile)."
        }
    };
    let advice = format!("The kernel is a library's, so change what it is asked for: {advice}");
    Verdict { advice, settle: None, ..verdict }
}
