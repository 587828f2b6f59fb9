"""Generates the same text again and again with generate.py's graph, until its input ends.

After each text it prints a line of JSON: the mean time of a token, a sum over the cache that any
changed bit would change, and the GPU's memory in use.
"""

import json
import runpy
import select
import sys
import time
from pathlib import Path

import torch

TOKENS = 100

# cuDNN's attention does not give the same bits twice.
torch.backends.cuda.enable_cudnn_sdp(False)
sys.argv[1:] = ["--graph", "--steps", "5"]
model = runpy.run_path(str(Path(__file__).with_name("generate.py")))
layers = model["cache"].layers
state = [model["token"]]
state += [it for layer in layers for it in (layer.cumulative_length, layer.keys, layer.values)]
start = [tensor.clone() for tensor in state]

while not select.select([sys.stdin], [], [], 0)[0]:
    for tensor, value in zip(state, start):
        tensor.copy_(value)
    began = time.perf_counter()
    for _ in range(TOKENS):
        model["step"]()
        torch.cuda.synchronize()
    step_s = (time.perf_counter() - began) / TOKENS
    result = layers[-1].values.view(torch.int16).sum().item()
    free, total = torch.cuda.mem_get_info()
    print(json.dumps({"step_s": step_s, "result": result, "gpu_bytes": total - free}), flush=True)
