#!/usr/bin/env bash
# On an NVIDIA GPU: each planted fault must get its finding, and its repaired twin must not.
#
#   benchmarks/findings.sh [FOLDER FOR THE PROFILES]
#
# GPUTALLY and FAULTS name programs that are already built; without FAULTS, it needs nvcc. It needs
# PyTorch too.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
out=${1:-$(mktemp -d)}
mkdir -p "$out"

gputally=${GPUTALLY:-$root/target/release/gputally}
faults=${FAULTS:-$out/faults}
[ -n "${GPUTALLY:-}" ] || cargo build --release --manifest-path "$root/Cargo.toml" -p gputally-cli
[ -n "${FAULTS:-}" ] || nvcc -O3 -arch=native -lineinfo -o "$faults" "$root/benchmarks/workloads/faults.cu"

failed=0

of_cuda() {
    program=("$faults" "$1" "$2" 1.5)
}

of_torch() {
    program=(python3 "$root/benchmarks/workloads/torch_faults.py" "$1")
    [ "$2" = faulty ] || program+=(--repaired)
}

# check CASE RULE [FLAGS OF RUN]
check() {
    local name=$1 rule=$2 twin profile rules fired verdict program
    shift 2
    for twin in faulty repaired; do
        profile=$out/$name-$twin.gputally
        "$workload" "$name" $twin
        "$gputally" run -o "$profile" "$@" -- "${program[@]}" &>"$out/$name-$twin.txt"
        rules=$("$gputally" report "$profile" --format json | sed -n 's/^ *"rule": "\(.*\)",$/\1/p')
        fired=$(grep -qx "$rule" <<<"$rules" && echo faulty || echo repaired)
        verdict=ok
        [ "$fired" = $twin ] || verdict=WRONG failed=1
        printf '%-5s %-15s %-9s %s\n' $verdict "$name" $twin "${rules//$'\n'/ }"
    done
}

workload=of_cuda
check memory memory-bound
check compute compute-bound
check idle gpu-idle
check tiny-launches tiny-launches
check small-grid small-grid
check occupancy low-occupancy
check tensor-cores tensor-cores-unused
check bank-conflicts bank-conflicts --exact --counters memory
check uncoalesced uncoalesced --exact --counters memory

workload=of_torch
check layout layout-conversions
check view tensor-copies
check item synchronisation
check loader data-loader
check pageable pageable-copies
check planning recompiling
check optimiser unfused-optimiser
check hitch hitches
echo "The profiles are in $out."
exit $failed
