#!/bin/bash
# false-alarms.sh COMMAND...: profiles a program twenty times, unchanged, and counts the pairs of
# runs for which `gputally diff` trips on time. GPUTALLY names the gputally to use.
set -euo pipefail

gputally=${GPUTALLY:-gputally}
rule='time_ns>+5%'
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

alarms=0
for pair in $(seq 10); do
    for side in before after; do
        "$gputally" run -o "$scratch/$side" -- "$@" >"$scratch/log" 2>&1 || { cat "$scratch/log"; exit 2; }
    done
    status=0
    "$gputally" diff "$scratch/before" "$scratch/after" --fail-if "$rule" >"$scratch/diff" || status=$?
    [ "$status" -le 1 ] || exit 2
    alarms=$((alarms + status))
    echo "pair $pair: $(grep -A10 -F "$rule" "$scratch/diff")"
done
echo "$alarms false alarms in 10 pairs"
[ "$alarms" = 0 ]
