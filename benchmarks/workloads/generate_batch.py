"""Another language model that generates as a graph, four texts at once. Nothing is tuned on it.

The measured tokens lie between cudaProfilerStart and cudaProfilerStop.
"""

import argparse

import torch
from transformers import Qwen3Config, Qwen3ForCausalLM, StaticCache

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=2500, help="tokens to generate")
args = parser.parse_args()

torch.manual_seed(0)
torch.set_grad_enabled(False)
config = Qwen3Config(
    hidden_size=2048,
    intermediate_size=6144,
    num_hidden_layers=6,
    num_attention_heads=16,
    num_key_value_heads=8,
    head_dim=128,
    vocab_size=50000,
)
with torch.device("cuda"):
    model = Qwen3ForCausalLM(config).half().eval()
cache = StaticCache(config=config, max_cache_len=1024)
prompt = torch.randint(config.vocab_size, (4, 64), device="cuda")
token = model(prompt, past_key_values=cache, use_cache=True).logits[:, -1:].argmax(-1)


def next_token() -> None:
    token.copy_(model(token, past_key_values=cache, use_cache=True).logits.argmax(-1))
    # So that it can go on for longer than the cache is.
    for layer in cache.layers:
        layer.cumulative_length.clamp_(max=900)


warm_up = torch.cuda.Stream()
warm_up.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(warm_up):
    for _ in range(3):
        next_token()
torch.cuda.synchronize()

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    next_token()
step = graph.replay

torch.cuda.profiler.start()
for _ in range(args.steps):
    step()
    torch.cuda.synchronize()
torch.cuda.profiler.stop()
