"""Runs train_step.py's step on request, so that processes can be compared in the same seconds.

Each line of input is a number of steps, and is answered by their mean time in seconds.
"""

import runpy
import sys
import time
from pathlib import Path

import torch

sys.argv[1:] = ["--steps", "20"]
step = runpy.run_path(str(Path(__file__).with_name("train_step.py")))["step"]
sys.stdout.flush()

for line in sys.stdin:
    start = time.perf_counter()
    for _ in range(int(line)):
        with torch.cuda.nvtx.range("step"):
            step()
            torch.cuda.synchronize()
    print((time.perf_counter() - start) / int(line), flush=True)
