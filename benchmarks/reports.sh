#!/bin/bash
# Time, memory and size of a made-up profile of 10 million launches, and of merging ranks. Needs no
# GPU, but GNU time and 3 GB in the temporary folder. GPUTALLY and SYNTHETIC_SPOOL name programs
# that are already built.
set -euo pipefail
cd "$(dirname "$0")/.."

launches=10000000
if [ -z "${GPUTALLY:-}" ]; then
    cargo build --release -p gputally-cli -p gputally-profile --bin gputally --example synthetic_spool
fi
gputally=$(realpath "${GPUTALLY:-target/release/gputally}")
synthetic_spool=$(realpath "${SYNTHETIC_SPOOL:-target/release/examples/synthetic_spool}")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# measure TITLE ARGUMENT...: one line for a run of gputally.
measure() {
    local title=$1 wall user system kib
    shift
    /usr/bin/time -o usage -f '%e %U %S %M' "$gputally" "$@" >output 2>errors || { cat errors; exit 1; }
    read -r wall user system kib <usage
    printf '%-28s %6s s (CPU %5s + %5s) %5d MiB %12d bytes out\n' \
        "$title" "$wall" "$user" "$system" $((kib / 1024)) "$(stat -c %s output)"
}

for shapes in 200 100000; do
    echo "$launches launches of $shapes shapes"
    "$synthetic_spool" spool "$launches" "$shapes"
    measure "spool to profile" report spool --save profile
    rm -r spool
    echo "$(($(stat -c %s profile) / launches)) bytes for each launch, with the counter tracks"
    for format in table json html parquet; do
        measure "$format" report profile --format "$format"
    done
    measure "diff" diff profile profile --fail-if 'time_ns>+5%'
    if [ "$shapes" = 200 ]; then
        measure "grouped by range" report profile --group-by range
        measure "perfetto" report profile --format perfetto
        measure "parquet --launches" report profile --format parquet --launches
    fi
done

echo "Ranks of 100000 launches of 5000 shapes"
ranks=()
for rank in $(seq 0 63); do
    "$synthetic_spool" spool 100000 5000 "$rank"
    "$gputally" report spool --save "rank-$rank" >/dev/null 2>&1
    rm -r spool
    ranks+=("rank-$rank")
done
for count in 8 16 32 64; do
    measure "merging $count" report "${ranks[@]:0:count}"
done
