"""Runs the pretrained distilgpt2 (350 MB, from Hugging Face) on a prompt, checks its answer, and times each step.

BENCHMARK_LOG=distilgpt2 python examples/distilgpt2.py
"""

import os
import sys

from huggingface_hub import hf_hub_download
from tinygrad import Device, Tensor, TinyJit, nn
from tokenizers import Tokenizer

from benchlog import BenchEvent, KernelTimeEvent, WallTimeEvent, log_event_instant

MODEL = "distilbert/distilgpt2"
PROMPT, ANSWER = "1, 2, 3, 4,", " 5"
STEPS = int(os.environ.get("STEPS", "15"))
LAYERS, HEADS = 6, 12


class GPT2:
    def __init__(self, path: str) -> None:
        stored = nn.state.safe_load(path)
        self.weights = {name.removeprefix("transformer."): each.to(Device.DEFAULT) for name, each in stored.items()}
        Tensor.realize(*self.weights.values())

    def __call__(self, tokens: Tensor) -> Tensor:
        """The likeliest next token."""
        embedding = self.weights["wte.weight"]
        x = embedding[tokens] + self.weights["wpe.weight"][: tokens.shape[0]]
        for layer in range(LAYERS):
            x = x + self.attention(self.norm(x, f"h.{layer}.ln_1"), f"h.{layer}.attn")
            hidden = self.linear(self.norm(x, f"h.{layer}.ln_2"), f"h.{layer}.mlp.c_fc").gelu()
            x = x + self.linear(hidden, f"h.{layer}.mlp.c_proj")
        logits = self.norm(x, "ln_f")[-1] @ embedding.T
        return logits.argmax().realize()

    def attention(self, x: Tensor, name: str) -> Tensor:
        length = x.shape[0]
        query, key, value = self.linear(x, f"{name}.c_attn").reshape(length, 3, HEADS, -1).permute(1, 2, 0, 3).chunk(3)
        mixed = query.scaled_dot_product_attention(key, value, is_causal=True)
        return self.linear(mixed[0].transpose(0, 1).reshape(length, -1), f"{name}.c_proj")

    def linear(self, x: Tensor, name: str) -> Tensor:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def norm(self, x: Tensor, name: str) -> Tensor:
        return x.layernorm() * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]


def main() -> None:
    try:
        weights, vocabulary = (hf_hub_download(MODEL, name) for name in ("model.safetensors", "tokenizer.json"))
    except Exception as error:  # The hub's errors depend on which HTTP library it uses.
        print(f"distilgpt2: cannot download {MODEL} ({type(error).__name__}); check the network.", file=sys.stderr)
        sys.exit(3)
    tokenizer = Tokenizer.from_file(vocabulary)
    tokens = Tensor(tokenizer.encode(PROMPT).ids).realize()

    with WallTimeEvent(BenchEvent.LOAD_WEIGHTS):
        model = GPT2(weights)
    forward = TinyJit(model.__call__)
    for _ in range(STEPS):
        with WallTimeEvent(BenchEvent.STEP) as step, KernelTimeEvent(BenchEvent.STEP):
            token = forward(tokens)
        log_event_instant("tokens", tokens.shape[0] / step.time, unit="tok/s", better="higher")
        if (answer := tokenizer.decode([token.item()])) != ANSWER:
            raise RuntimeError(f"the model answered {answer!r} and not {ANSWER!r}, so its speed means nothing")
    print(f"distilgpt2: {PROMPT!r} goes on with {ANSWER!r}")


if __name__ == "__main__":
    main()
