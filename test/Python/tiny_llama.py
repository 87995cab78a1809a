"""Writes a tiny random model for the chat example, in the files that Hugging Face would have."""

import json
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16
from safetensors.numpy import save_file

WIDTH, HEADS, KEY_HEADS, HIDDEN, LAYERS, VOCABULARY = 192, 6, 2, 128, 2, 320
HEAD = WIDTH // HEADS
CONTROL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
MERGES = ["Ġ t", "Ġ a", "i n", "h e", "Ġt he", "Ġ Ġ", "e r", "o o", "' s", "in g", "l oo", "? !", "1 2", "Ġ ("]


def write_tokenizer(path: Path) -> list[bytes]:
    """Returns the bytes of each token."""
    kept = [*range(33, 127), *range(161, 173), *range(174, 256)]
    moved = sorted(set(range(256)) - set(kept))
    byte_of = dict(zip(map(chr, kept + list(range(256, 256 + len(moved)))), kept + moved, strict=True))
    pieces = [*CONTROL, *byte_of, *(merge.replace(" ", "") for merge in MERGES)]
    pieces += [f"unused{number}" for number in range(VOCABULARY - len(pieces))]
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False) | {"special": True}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": i, "content": piece, **flags} for i, piece in enumerate(CONTROL)],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits", "individual_digits": True}, level]},
        "decoder": level,
        "model": {"type": "BPE", "vocab": {piece: i for i, piece in enumerate(pieces)}, "merges": MERGES},
    }
    path.write_text(json.dumps(tokenizer))
    return [bytes(byte_of[c] for c in piece) for piece in pieces]


def write_model(folder: Path) -> dict[str, np.ndarray]:
    config = {"hidden_size": WIDTH, "num_attention_heads": HEADS, "num_key_value_heads": KEY_HEADS}
    config |= {"num_hidden_layers": LAYERS, "rms_norm_eps": 1e-5, "rope_theta": 1000}
    (folder / "config.json").write_text(json.dumps(config))
    layer = {f"self_attn.{x}_proj": (KEY_HEADS * HEAD if x in "kv" else WIDTH, WIDTH) for x in "qkvo"}
    layer |= {"mlp.gate_proj": (HIDDEN, WIDTH), "mlp.up_proj": (HIDDEN, WIDTH), "mlp.down_proj": (WIDTH, HIDDEN)}
    layer |= {"input_layernorm": (WIDTH,), "post_attention_layernorm": (WIDTH,)}
    shapes = {f"layers.{i}.{name}": shape for i in range(LAYERS) for name, shape in layer.items()}
    shapes |= {"embed_tokens": (VOCABULARY, WIDTH), "norm": (WIDTH,)}
    random = np.random.default_rng(0)
    tensors = {
        name: (random.standard_normal(shape) / (shape[1] ** 0.5 if shape[1:] else 1)).astype(bfloat16)
        for name, shape in shapes.items()
    }
    save_file({f"model.{name}.weight": x for name, x in tensors.items()}, folder / "model.safetensors")
    return tensors


if __name__ == "__main__":
    write_tokenizer(Path("tokenizer.json"))
    write_model(Path())
