"""Converts a model of the Llama family for llama.cpp, and measures it with that project's own tools."""

import ctypes
import json
import re
import subprocess
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
from safetensors.numpy import load_file

# Each has the bits that the example has for a weight: a group of 32 integers shares an f16 scale.
FORMATS = {16: "BF16", 8: "Q8_0", 4: "Q4_0"}


def write_gguf(config_file: Path, tokenizer_file: Path, weights_file: Path, path: Path, bits: int) -> None:
    config, tokenizer = json.loads(config_file.read_bytes()), json.loads(tokenizer_file.read_bytes())
    width = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(width)

    numbers, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    pieces = sorted(numbers, key=numbers.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(pieces)
    writer.add_token_types([gguf.TokenType.CONTROL if x in special else gguf.TokenType.NORMAL for x in pieces])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in load_file(weights_file).items():
        assert stored.dtype == ml_dtypes.bfloat16
        tensor = stored.astype(np.float32)
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbours in a head, where Hugging Face rotates its two halves.
            tensor = tensor.reshape(-1, 2, width // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        kind = gguf.GGMLQuantizationType[FORMATS[bits] if tensor.ndim == 2 else "F32"]
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def describe_build(tools: Path) -> str:
    """Names the vector instructions that its own kernels use, on which its speed depends most."""
    found = [*tools.glob("libggml-cpu.so"), *tools.parent.glob("lib/libggml-cpu.so")]
    if not found:
        return "unknown instructions"
    library = ctypes.CDLL(str(found[0]))
    names = ["sse3", "avx", "avx2", "avx_vnni", "avx512", "avx512_vnni", "avx512_bf16"]
    return ", ".join(name for name in names if getattr(library, f"ggml_cpu_has_{name}")()) or "plain x86-64"


def run(tools: Path, tool: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([tools / tool, *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{tool} failed:\n{done.stderr}")
    return done


def measure_speeds(tools: Path, model: Path, threads: int, prompt: int, generated: int) -> tuple[float, float]:
    """Tokens a second, in prefill and in decoding. Each is the better of those with and without flash attention."""
    options = "-t", threads, "-p", prompt, "-n", generated, "-r", 1, "-fa", "0,1", "-o", "json"
    tests = json.loads(run(tools, "llama-bench", "-m", model, *options).stdout)
    prefill, decoding = (max(x["avg_ts"] for x in tests if x[kind]) for kind in ("n_prompt", "n_gen"))
    return prefill, decoding


def measure_perplexity(tools: Path, model: Path, threads: int, text: Path, length: int, chunks: int) -> float:
    options = "-t", threads, "-f", text, "-c", length, "--chunks", chunks
    done = run(tools, "llama-perplexity", "-m", model, *options)
    return float(re.findall(r"Final estimate: PPL = ([\d.]+)", done.stdout + done.stderr)[0])
