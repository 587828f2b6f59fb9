"""Runs a workload's step on request, so that processes can be compared in the same seconds.

Usage: in_turns.py WORKLOAD [ARGUMENTS]. Each line of input is a number of steps. The answer has
two numbers of seconds for each: its time, and that of a fixed sum beside it, which tells how fast
the processor was. With TORCH_PROFILER set, the steps run under torch.profiler with stacks.
"""

import json
import os
import runpy
import sys
import time
from pathlib import Path

import torch

workload = Path(__file__).with_name(sys.argv[1])
sys.argv[1:] = [*sys.argv[2:], "--steps", "20"]
step = runpy.run_path(str(workload))["step"]
torch.cuda.empty_cache()
if os.environ.get("TORCH_PROFILER"):
    profiler = torch.profiler.profile(with_stack=True)
    profiler.start()
print("ready", flush=True)


def time_of_sum() -> float:
    start = time.perf_counter()
    sum(range(3000))
    return time.perf_counter() - start


for line in sys.stdin:
    steps, before = [], min(time_of_sum(), time_of_sum())
    for _ in range(int(line)):
        start = time.perf_counter()
        with torch.cuda.nvtx.range("step"):
            step()
            torch.cuda.synchronize()
        seconds, after = time.perf_counter() - start, min(time_of_sum(), time_of_sum())
        steps.append((seconds, max(before, after)))
        before = after
    print(json.dumps(steps), flush=True)

if os.environ.get("TORCH_PROFILER"):
    os._exit(0)  # Working out its results would take minutes.
