"""Programs other than train_step.py, to check that gputally's accuracy holds on them too.

The steps after the warm-up lie between cuProfilerStart and cuProfilerStop.
"""

import argparse
import ctypes
import os
from collections.abc import Callable

Step = Callable[[], object]


def convnet() -> Step:
    import torch
    import torchvision

    model = torchvision.models.resnet18().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    images = torch.randn(64, 3, 224, 224, device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        model(images).square().mean().backward()
        optimizer.step()

    return step


def transformers_model() -> Step:
    import torch
    import transformers

    config = transformers.LlamaConfig(
        hidden_size=1024, intermediate_size=2816, num_hidden_layers=3, num_attention_heads=16
    )
    model = transformers.LlamaForCausalLM(config).cuda().bfloat16()
    tokens = torch.randint(config.vocab_size, (8, 1024), device="cuda")

    def step() -> None:
        model.zero_grad()
        model(tokens, labels=tokens).loss.backward()

    return step


def compiled() -> Step:
    import torch

    layers = [torch.nn.Linear(1024, 4096), torch.nn.GELU(), torch.nn.Linear(4096, 1024)]
    model = torch.compile(torch.nn.Sequential(*layers, torch.nn.LayerNorm(1024)).cuda().bfloat16())
    batch = torch.randn(8192, 1024, device="cuda", dtype=torch.bfloat16)

    def step() -> None:
        loss = model(batch).float().square().mean()
        loss.backward()

    return step


def triton_kernel() -> Step:
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def softmax_rows(source, target, width: tl.constexpr):  # type: ignore[no-untyped-def]
        offsets = tl.program_id(0) * width + tl.arange(0, width)
        row = tl.load(source + offsets)
        weights = tl.exp(row - tl.max(row, axis=0))
        tl.store(target + offsets, weights / tl.sum(weights, axis=0))

    sources = [torch.randn(rows, 4096, device="cuda") for rows in (4096, 16384, 65536)]
    targets = [torch.empty_like(source) for source in sources]
    pairs = list(zip(sources, targets))
    return lambda: [softmax_rows[(len(a),)](a, b, 4096) for a, b in pairs * 10]


def jax_program() -> Step:
    # Tuning would choose other kernels from one run to the next.
    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import jax.numpy as jnp

    def loss(weights: list[jax.Array], batch: jax.Array) -> jax.Array:
        for weight in weights:
            batch = jax.nn.standardize(jax.nn.gelu(batch @ weight))
        return jnp.mean(batch**2)

    key = jax.random.key(0)
    weights = [jax.random.normal(key, shape) for shape in [(2048, 4096), (4096, 2048)] * 2]
    batch = jax.random.normal(key, (16384, 2048))
    gradient = jax.jit(jax.grad(loss))
    return lambda: jax.block_until_ready(gradient(weights, batch))


def own_profiler() -> Step:
    """Starts torch.profiler, and prints how many kernels that saw."""
    import torch

    values = torch.ones(1 << 20, device="cuda")
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        for _ in range(7):
            values.mul_(2)
        torch.cuda.synchronize()
    print("torch.profiler saw", sum("elementwise" in event.name for event in profiler.events()))
    return lambda: values.add_(1)


PROGRAMS = {
    "convnet": convnet,
    "transformers": transformers_model,
    "compiled": compiled,
    "triton": triton_kernel,
    "jax": jax_program,
    "own-profiler": own_profiler,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=PROGRAMS)
    parser.add_argument("--steps", type=int, default=200)
    args = parser.parse_args()

    step = PROGRAMS[args.program]()
    driver = ctypes.CDLL("libcuda.so.1")
    for index in range(3 + args.steps):
        if index == 3:
            driver.cuProfilerStart()
        step()
        driver.cuCtxSynchronize()
    driver.cuProfilerStop()


if __name__ == "__main__":
    main()
