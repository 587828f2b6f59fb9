//! Which rows exact mode leaves out, going by what they are.

use gputally_spool::Reason;
use gputally_spool::Settings;

use super::TracedLaunch;

/// Kernels that wait for other processes, which no trace of this one can show.
const COMMUNICATION: [&str; 12] = [
    "nccl",
    "nvshmem",
    "rccl",
    "rocshmem",
    "msccl",
    "streamopswait",
    "deep_ep",
    "cross_device",
    "allreduce",
    "all_reduce",
    "allgather",
    "all_gather",
];

/// Why a launch's row is not to be measured. A kernel's is judged when it is first seen.
pub fn exclusion(seen: &TracedLaunch, settings: &Settings) -> Option<Reason> {
    by_name(seen.new_symbol.as_ref()?, &settings.kernels)
}

fn by_name(symbol: &str, wanted: &[String]) -> Option<Reason> {
    let holds_one = |name: &str| wanted.iter().any(|text| name.contains(text));
    let demangled = || cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok();
    if !(wanted.is_empty() || holds_one(symbol) || demangled().is_some_and(|name| holds_one(&name)))
    {
        return Some("--kernel left it out".into());
    }
    let symbol = symbol.to_ascii_lowercase();
    COMMUNICATION.iter().any(|word| symbol.contains(word)).then_some(Reason::HasPeers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_collective_is_left_out_even_when_it_is_asked_for() {
        let symbol =
            "_Z40ncclDevKernel_AllReduce_Sum_f32_RING_LL24ncclDevKernelArgsStorageILm4096EE";
        assert_eq!(by_name(symbol, &["AllReduce".into()]), Some(Reason::HasPeers));
    }

    #[test]
    fn a_kernel_is_found_by_its_name_as_written_in_the_source() {
        let symbol = "_ZN2at6native4fillEPf";
        assert_eq!(by_name(symbol, &["native::fill".into()]), None);
        assert_eq!(by_name(symbol, &["gemm".into()]), Some("--kernel left it out".into()));
    }
}
