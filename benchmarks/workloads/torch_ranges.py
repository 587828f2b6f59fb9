"""A small training loop with ranges, a second stream, a slow loader and one hitch."""

import sys
import time

import torch
from torch.cuda import nvtx

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(768, 12, 3072, dropout=0.0, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 1).cuda().bfloat16()
optimizer = torch.optim.AdamW(model.parameters())
data = torch.randn(16, 512, 768).bfloat16()
side, table, kept = torch.cuda.Stream(), torch.rand(1 << 26, device="cuda"), []


def load_batch(step: int) -> torch.Tensor:
    time.sleep(0.06 if step == 40 else 0.002)
    return data.cuda()


def train(step: int) -> float:
    with nvtx.range("load"):
        batch = load_batch(step)
    with nvtx.range("forward"):
        with torch.cuda.stream(side):
            table.cos_()
        loss = model(batch).float().pow(2).mean()
    with nvtx.range("backward"):
        optimizer.zero_grad()
        loss.backward()
    with nvtx.range("update"):
        optimizer.step()
    if step % 10 == 0:
        kept.append(torch.empty(1 << 26, device="cuda"))
    return loss.item()


for step in range(int(sys.argv[1])):
    with nvtx.range("step"):
        train(step)
