"""A tiny transformer whose steps go through the hooks and past them by turns."""

import ctypes
import statistics
import time

import torch
from torch import Tensor, nn

WIDTH, STEPS = 16, 1600


class Norm(nn.Module):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        wide = x.double()
        return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).float()


class Attention(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.inputs = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.output = nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (project(x).view(1, 1, 2, -1).transpose(1, 2) for project in self.inputs)
        q = q * k + torch.cat((-q[..., 4:], q[..., :4]), -1) * v
        return self.output(nn.functional.scaled_dot_product_attention(q, k, v).reshape(x.shape))


def layer() -> nn.Module:
    mix = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.SiLU(), nn.Linear(2 * WIDTH, WIDTH))
    return nn.Sequential(Norm(), Attention(), Norm(), mix)


torch.set_num_threads(1)
torch.set_grad_enabled(False)
model, token = nn.Sequential(*(layer() for _ in range(12))), torch.ones(1, 1, WIDTH)
process = ctypes.CDLL(None)
process.cuInit(0)
bypasses = ctypes.c_int.in_dll(process, "bypasses_hooks")
seconds: list[list[float]] = [[], []]
process.launch_from_this_thread(1)
for step in range(STEPS):
    bypasses.value = step // 4 % 2
    start = time.perf_counter()
    model(token)
    seconds[bypasses.value].append(time.perf_counter() - start)
    process.cuCtxSynchronize()
process.launch_from_this_thread(0)

# The lower quartile leaves out the steps that were timed or disturbed.
launches = ctypes.c_long.in_dll(process, "launches").value / STEPS
hooked, bypassed = (statistics.quantiles(it)[0] / launches * 1e6 for it in seconds)
print(f"{hooked - bypassed:.2f} µs more than {bypassed:.2f} µs for each launch")
