//! The flags of `run` that an API cannot honour.

use gputally_spool::{Api, Mode, Notice, Settings};

/// Whether a program can say where profiling starts and stops.
pub fn has_marks(api: Api) -> bool {
    api == Api::Cuda
}

/// A notice for each flag that was given, and does not do on this API what it says.
pub fn unhonoured(api: Api, settings: &Settings) -> impl Iterator<Item = Notice> {
    let is_exact = settings.mode == Mode::Exact;
    let flags = [
        (
            settings.marked_region && !has_marks(api),
            "--marked-region",
            "has no marks, so all of its work was recorded",
            "choose a stretch with --delay and --duration",
        ),
        (
            settings.nvtx && !matches!(api, Api::Cuda | Api::Hip),
            "--nvtx",
            "work is not tied to NVTX ranges",
            "leave out --nvtx",
        ),
        (
            settings.isolate && !api.draws(),
            "--isolate",
            "work was left to overlap as the program has it",
            "leave out --isolate",
        ),
        (
            settings.keep_shaders && !api.draws(),
            "--keep-shaders",
            "kernels' code is not kept",
            "leave out --keep-shaders",
        ),
        (
            settings.mode == Mode::Instructions && api != Api::Cuda,
            "--instructions",
            "work has no samples of its instructions",
            "leave out --instructions, to get sampled counters on NVIDIA",
        ),
        (
            is_exact && api == Api::OpenGl,
            "--exact",
            "work has only its times and its queries' counts, whatever --kernel, --range, --skip or --rerun say",
            "leave out --exact, to get sampled counters on NVIDIA",
        ),
        (
            is_exact && api == Api::OpenCl,
            "--exact",
            "kernels have only their times and sizes, whatever --kernel, --range, --skip or --rerun say",
            "leave out --exact, to get sampled counters on NVIDIA",
        ),
    ];
    let api = api.name();
    flags.into_iter().filter(|&(is_unhonoured, ..)| is_unhonoured).map(
        move |(_, flag, instead, fix)| {
            Notice::new(format!("{flag} does not apply to {api}: {api} {instead}"), fix)
        },
    )
}
