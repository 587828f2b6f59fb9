#!/bin/bash
# false-alarms.sh COMMAND...: profiles a program several times, unchanged, and counts the pairs of
# runs for which `gputally diff` trips. Five runs make 20 ordered pairs.
# GPUTALLY names the gputally to use, RUNS the runs, and KEEP a folder for the profiles.
set -euo pipefail

gputally=${GPUTALLY:-gputally}
runs=$(seq "${RUNS:-5}")
rule=${RULE:-time_ns>+5%}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
folder=${KEEP:-$scratch}

for run in $runs; do
    "$gputally" run -o "$folder/$run.gputally" -- "$@" >"$scratch/log" 2>&1 || { cat "$scratch/log"; exit 2; }
done
alarms=0 pairs=0
for before in $runs; do
    for after in $runs; do
        [ "$before" != "$after" ] || continue
        status=0
        "$gputally" diff "$folder/$before.gputally" "$folder/$after.gputally" --fail-if "$rule" >"$scratch/diff" || status=$?
        [ "$status" -le 1 ] || exit 2
        alarms=$((alarms + status)) pairs=$((pairs + 1))
        echo "$before against $after: $(grep -A10 -F "$rule" "$scratch/diff")"
    done
done
echo "$alarms false alarms in $pairs pairs"
[ "$alarms" = 0 ]
