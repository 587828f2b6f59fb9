"""Measures gputally on an NVIDIA GPU, beside Nsight Compute, against the targets in the manual.

It needs nvcc and ncu, and PyTorch, torchvision, transformers, Triton, JAX and psutil.
All of it takes over half an hour. The exit status is 1 if a target was missed.
"""

import argparse
import functools
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import captures
import exact
import others
import sampled
import short
import turns
from harness import Bench

SECTIONS: dict[str, Callable[[Bench], None]] = {
    "arithmetic": sampled.arithmetic,
    "ranges": sampled.ranges,
    "carveouts": sampled.carveouts,
    "killed": sampled.killed,
    "hard-cases": exact.hard_cases,
    "same-results": exact.same_results,
    "other-names": exact.other_names,
    "memory": exact.memory,
    "most-memory": exact.most_memory,
    "top": others.top,
    "vulkan": others.vulkan,
    "opencl": others.opencl,
    "library": others.library,
    "own-profiler": sampled.own_profiler,
    "hazards": short.hazards,
    "races": short.races,
    **{f"turns-{it}": functools.partial(turns.overhead, workload=it) for it in turns.WORKLOADS},
    "turns-other-flags": turns.other_flags,
    **{f"short-{it}": functools.partial(short.accuracy, program=it) for it in short.PROGRAMS},
    **{
        f"lines-{it}": functools.partial(short.other_lines, program=it)
        for it in ["compiled", "jax"]
    },
    "captures": captures.repeated,
    "false-alarms": others.false_alarms,
    "start-and-end": sampled.start_and_end,
    "probe-memory": sampled.probe_memory,
    "accuracy": sampled.accuracy,
    **{
        program: functools.partial(sampled.other_program, program=program)
        for program in ["convnet", "transformers", "triton", "jax"]
    },
    "exact": exact.accuracy,
    "exact-convnet": functools.partial(exact.other_program, program="convnet"),
    "exact-transformers": functools.partial(exact.other_program, program="transformers"),
    "peer": exact.peer,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"default: all of {', '.join(SECTIONS)}")
    parser.add_argument("--gputally", type=Path, default=Path("target/release/gputally"))
    parser.add_argument("--out", type=Path, default=Path("target/benchmarks"), help="for profiles")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")

    args.out.mkdir(parents=True, exist_ok=True)
    bench = Bench(args.gputally.resolve(), args.out.resolve())
    for name in args.sections or SECTIONS:
        start = time.perf_counter()
        try:
            SECTIONS[name](bench)
        except Exception:
            bench.say(name, traceback.format_exc(limit=-1), "no error", met=False)
        print(f"-- {name} took {time.perf_counter() - start:.0f} s", flush=True)
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
