"""Exports a chat model from Hugging Face, as model.mlirbc, weights.safetensors and vocabulary.h."""

import argparse
import json
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file

import llama

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# What config.json must say, if it says anything, for llama.py to be the same model.
REQUIRED = {
    "model_type": "llama",
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_scaling": None,
    "tie_word_embeddings": True,
}


class Prediction(NamedTuple):
    logits: Any
    keys: Any
    values: Any


def fetch(source: str, name: str) -> Path:
    return Path(source, name) if Path(source).is_dir() else Path(hf_hub_download(source, name))


def load(source: str, bits: int) -> tuple[llama.Config, llama.Weights]:
    settings = json.loads(fetch(source, "config.json").read_bytes())
    for key, value in REQUIRED.items():
        if settings.get(key, value) != value:
            raise SystemExit(f"{source}: expected {key} to be {value}, but got {settings[key]}")
    config = llama.Config(*(settings[key] for key in llama.Config._fields))
    tensors = load_file(fetch(source, "model.safetensors"))

    def load_layer(number: int) -> llama.Weights:
        def join(*names: str) -> np.ndarray:
            return np.concatenate([tensors[f"model.layers.{number}.{name}.weight"] for name in names])

        return {
            "attention_norm": join("input_layernorm"),
            "qkv": llama.pack(join("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"), bits),
            "output": llama.pack(join("self_attn.o_proj"), bits),
            "mlp_norm": join("post_attention_layernorm"),
            "gate_up": llama.pack(join("mlp.gate_proj", "mlp.up_proj"), bits),
            "down": llama.pack(join("mlp.down_proj"), bits),
        }

    return config, {
        "embedding": llama.pack(tensors["model.embed_tokens.weight"], bits),
        "layers": jax.tree.map(lambda *each: np.stack(each), *map(load_layer, range(config.num_hidden_layers))),
        "norm": tensors["model.norm.weight"],
    }


def export(config: llama.Config, weights: llama.Weights, context: int) -> jax.export.Exported:
    def predict(weights: llama.Weights, tokens: Any, start: Any, keys: Any, values: Any) -> Prediction:
        logits, cache = llama.predict(config, weights, tokens, start, llama.Cache(keys, values))
        return Prediction(logits, *cache)

    tokens = jax.ShapeDtypeStruct(jax.export.symbolic_shape("count", constraints=[f"count <= {context}"]), np.int32)
    function = jax.jit(predict, donate_argnames=["keys", "values"])
    return jax.export.export(function)(weights, tokens, np.int32(0), *llama.describe_cache(config, context))


def write_vocabulary(source: str, path: Path) -> None:
    """A byte-level vocabulary writes each byte that is not printable as a character from 256 on."""
    printable = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
    others = [byte for byte in range(256) if byte not in printable]
    byte_of = {chr(byte): byte for byte in printable} | {chr(256 + i): byte for i, byte in enumerate(others)}
    numbers = json.loads(fetch(source, "tokenizer.json").read_bytes())["model"]["vocab"]
    pieces = ("".join(f"\\{byte_of[c]:o}" for c in piece) for piece in sorted(numbers, key=numbers.get))
    path.write_text("".join(f'"{piece}",\n' for piece in pieces))


def write(source: str, bits: int, context: int) -> None:
    config, weights = load(source, bits)
    Path("model.mlirbc").write_bytes(export(config, weights, context).mlir_module_serialized)
    named = jax.tree.leaves_with_path(weights)
    save_file({jax.tree_util.keystr(path, simple=True, separator="."): x for path, x in named}, "weights.safetensors")
    write_vocabulary(source, Path("vocabulary.h"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a name, or a folder")
    parser.add_argument("--bits", type=int, choices=[16, 8, 4], default=16, help="for each weight (default: 16)")
    parser.add_argument("--context", type=int, default=2048, help="the tokens in a conversation (default: 2048)")
    options = parser.parse_args()
    if options.context < 2:
        parser.error(f"expected a context of at least 2 tokens, but got {options.context}")
    write(options.model, options.bits, options.context)


if __name__ == "__main__":
    main()
