"""PyTorch programs with one planted fault each, and their repaired twins.

The line that a finding should name ends in a comment with the fault's name. The steps after the
warm-up lie between cudaProfilerStart and cudaProfilerStop, and take under a second on an H100.
"""

import argparse
import time
from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.data import DataLoader, Dataset

Step = Callable[[int], object]
WIDTH = 4096
WARM_UP = 3


def noise(*shape: int) -> torch.Tensor:
    return torch.randn(*shape, device="cuda", dtype=torch.bfloat16)


def perceptron(layers: int) -> nn.Module:
    """On an H100, each layer takes about 0.2 ms for 4096 rows."""
    parts: list[nn.Module] = []
    for _ in range(layers):
        parts += [nn.Linear(WIDTH, WIDTH, device="cuda", dtype=torch.bfloat16), nn.ReLU()]
    return nn.Sequential(*parts)


def layout(repaired: bool) -> Step:
    """Tensor cores want the channels last, so cuDNN converts around each convolution."""
    order = torch.channels_last if repaired else torch.contiguous_format
    model = nn.Sequential(*(nn.Conv2d(128, 128, 3, padding=1, bias=False) for _ in range(4)))
    model = model.cuda().bfloat16().to(memory_format=order)
    images = noise(128, 128, 64, 64).contiguous(memory_format=order)

    def step(_: int) -> object:
        return model(images)  # planted: layout

    return step


def view(repaired: bool) -> Step:
    """A matrix product reads a transposed view as it is."""
    model, columns, weights = perceptron(2), noise(WIDTH, 4 * WIDTH), noise(WIDTH, WIDTH)

    def step(_: int) -> object:
        rows = columns.t()
        if not repaired:
            rows = rows.contiguous()  # planted: view
        return model(rows @ weights)

    return step


def item(repaired: bool) -> Step:
    """Reading the loss drains the GPU, which then waits while the host prepares a batch."""
    model, batch = perceptron(4), noise(WIDTH, WIDTH)
    losses: list[object] = []

    def step(index: int) -> None:
        length = max(len(f"sample {index + n}") for n in range(3000))
        loss = model(batch * (1 / length)).mean()
        if repaired:
            losses.append(loss)
        else:
            losses.append(loss.item())  # planted: item

    return step


class Shards(Dataset):
    """Token ids on a slow disk."""

    def __len__(self) -> int:
        return 10_000

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(0.003)  # planted: loader
        return torch.full((WIDTH,), index % 1000)


def loader(repaired: bool) -> Step:
    """With no workers, the loop's own thread reads each batch."""
    workers = 6 if repaired else 0
    batches = iter(DataLoader(Shards(), batch_size=4, num_workers=workers, pin_memory=True))
    model, table = perceptron(8), noise(1000, WIDTH)

    def step(_: int) -> object:
        tokens = next(batches).to("cuda", non_blocking=True)
        return model(functional.embedding(tokens, table))

    return step


def pageable(repaired: bool) -> Step:
    """The driver stages a copy from pageable memory, and holds the thread meanwhile."""
    model = perceptron(16)
    batch = torch.ones(2 * WIDTH, WIDTH, dtype=torch.bfloat16, pin_memory=repaired)

    def step(_: int) -> object:
        on_gpu = batch.to("cuda", non_blocking=True)  # planted: pageable
        return model(on_gpu)

    return step


def planning(repaired: bool) -> Step:
    """cuDNN builds a plan of attention for each new length. The twin pads to one length."""
    model = perceptron(8)
    queries, cache = noise(8, 32, 1024, 128), noise(8, 32, 2048, 128)

    def step(index: int) -> object:
        past = cache[:, :, : 2048 if repaired else 1024 + 8 * index]
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            out = functional.scaled_dot_product_attention(queries, past, past)  # planted: planning
        return model(out.reshape(-1, WIDTH))

    return step


def optimiser(repaired: bool) -> Step:
    """Unfused, Adam passes over each parameter's state several times."""
    model, batch = perceptron(8), noise(WIDTH, WIDTH)
    adam = torch.optim.Adam(model.parameters(), foreach=False, fused=repaired)

    def step(_: int) -> None:
        with torch.enable_grad():
            adam.zero_grad()
            model(batch).mean().backward()
            adam.step()  # planted: optimiser

    return step


def hitch(repaired: bool) -> Step:
    """Now and then a step stops for a slow write."""
    model, batch = perceptron(16), noise(WIDTH, WIDTH)

    def step(index: int) -> None:
        model(batch)
        torch.cuda.synchronize()
        if not repaired and index % 47 == 40:
            time.sleep(0.08)  # planted: hitch

    return step


# Each fault, and how many steps it runs.
FAULTS: dict[str, tuple[Callable[[bool], Step], int]] = {
    "layout": (layout, 200),
    "view": (view, 200),
    "item": (item, 400),
    "loader": (loader, 60),
    "pageable": (pageable, 60),
    "planning": (planning, 24),
    "optimiser": (optimiser, 80),
    "hitch": (hitch, 150),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fault", choices=FAULTS)
    parser.add_argument("--repaired", action="store_true", help="run the twin without the fault")
    args = parser.parse_args()

    build, steps = FAULTS[args.fault]
    torch.set_grad_enabled(False)
    step = build(args.repaired)
    for index in range(WARM_UP):
        step(index)
    torch.cuda.synchronize()

    torch.cuda.profiler.start()
    start = time.perf_counter()
    for index in range(WARM_UP, WARM_UP + steps):
        step(index)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    torch.cuda.profiler.stop()
    print(f"{steps} steps of {seconds / steps * 1e3:.3f} ms")


if __name__ == "__main__":
    main()
