"""Runs a workload's step on request, so that processes can be compared in the same seconds.

Usage: in_turns.py WORKLOAD [ARGUMENTS]. Each line of input is a number of steps, and is answered by
their mean time in seconds. With TORCH_PROFILER set, they run under torch.profiler with stacks.
"""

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

for line in sys.stdin:
    start = time.perf_counter()
    for _ in range(int(line)):
        with torch.cuda.nvtx.range("step"):
            step()
            torch.cuda.synchronize()
    print((time.perf_counter() - start) / int(line), flush=True)

if os.environ.get("TORCH_PROFILER"):
    os._exit(0)  # Working out its results would take minutes.
