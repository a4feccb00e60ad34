"""Writes a small Llama with random weights as a GGUF file, which tinygrad's own `tinygrad.llm` program can run."""

import gguf
import numpy as np


def write(path, blocks=16, width=512):
    words = [f"w{number}" for number in range(512)]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(128)
    writer.add_block_count(blocks)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(4 * width)
    writer.add_head_count(4)
    writer.add_head_count_kv(4)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(10000)
    writer.add_tokenizer_pre("llama-bpe")
    writer.add_token_list(words)
    writer.add_token_types([1] * len(words))
    layer = dict.fromkeys(("attn_q", "attn_k", "attn_v", "attn_output"), (width, width))
    layer |= {"ffn_gate": (4 * width, width), "ffn_up": (4 * width, width), "ffn_down": (width, 4 * width)}
    layer |= {"attn_norm": (width,), "ffn_norm": (width,)}
    shapes = {"token_embd": (len(words), width), "output_norm": (width,)}
    shapes |= {f"blk.{block}.{name}": shape for block in range(blocks) for name, shape in layer.items()}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", random.normal(0, 0.05, shape).astype(np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
