"""Follows docs/language-models.md with a tiny random model, and compares that with NumPy in float64."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from tokenizers import Tokenizer

import treadle
from tiny_llama import CONTROL, HEAD, HEADS, KEY_HEADS, LAYERS, VOCABULARY, write_model, write_tokenizer

ROOT = Path(__file__).parents[2]
CONTEXT = 307
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
QUESTIONS = ["What's the loom   weaving (in  1201)?!", "Et le métier à tisser"]
ANSWER = 5


def round_to_bits(matrix: np.ndarray, bits: int) -> np.ndarray:
    matrix = matrix.astype(np.float64)
    if bits == 16 or matrix.ndim == 1:
        return matrix
    groups, limit = matrix.reshape(-1, 32), 2 ** (bits - 1)
    scales = np.array([[max(sorted(group), key=abs) / -limit] for group in groups]).astype(np.float16)
    return (np.minimum(np.rint(groups / scales), limit - 1) * scales).reshape(matrix.shape)


def compute_logits(weights: dict[str, np.ndarray], tokens: np.ndarray) -> np.ndarray:
    def normalise(x: np.ndarray, name: str) -> Any:
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weights[name]

    def rotate(x: np.ndarray) -> np.ndarray:
        angles = np.arange(len(x))[:, None, None] / 1000 ** (np.arange(0, HEAD, 2) / HEAD)
        turned = (x[..., : HEAD // 2] + 1j * x[..., HEAD // 2 :]) * np.exp(1j * angles)
        return np.concatenate([turned.real, turned.imag], -1)

    x = weights["embed_tokens"][tokens]
    for layer in (f"layers.{i}." for i in range(LAYERS)):
        y = normalise(x, f"{layer}input_layernorm")
        q, k, v = ((y @ weights[f"{layer}self_attn.{n}_proj"].T).reshape(len(x), -1, HEAD) for n in "qkv")
        k, v = k.repeat(HEADS // KEY_HEADS, 1), v.repeat(HEADS // KEY_HEADS, 1)
        powers = np.tril(np.exp(np.einsum("thd,shd->hts", rotate(q), rotate(k)) / HEAD**0.5))
        attended = np.einsum("hts,shd->thd", powers / powers.sum(-1, keepdims=True), v)
        x = x + attended.reshape(x.shape) @ weights[f"{layer}self_attn.o_proj"].T
        y = normalise(x, f"{layer}post_attention_layernorm")
        gate, up = (y @ weights[f"{layer}mlp.{name}_proj"].T for name in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ weights[f"{layer}mlp.down_proj"].T
    return normalise(x, "norm") @ weights["embed_tokens"].T


@pytest.mark.parametrize("bits", [16, 8, 4])
def test_chat(bits: int, prefix: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    Path("docs").symlink_to(ROOT / "docs")
    pieces, tensors = write_tokenizer(Path("tokenizer.json")), write_model(tmp_path)
    script = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/language-models.md").read_text(), re.DOTALL)[0]
    script = script.replace("--bits 8", f"--bits {bits} --model . --context {CONTEXT}").replace("2048", str(CONTEXT))
    script = script.replace("\ncc ", "\nclang-22 -Wall -Wextra -Wpedantic -Werror ")
    path = os.pathsep.join([str(prefix / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PREFIX": str(prefix)}
    subprocess.run(["bash", "-ec", script], env=environment, stdin=subprocess.DEVNULL, check=True)

    client = treadle.Client()
    program = client.load("model.so", weights="weights.safetensors")
    cache = [client.put(np.zeros(x.shape, x.dtype)) for x in program.argument_types[2:]]

    def predict(tokens: Any, start: int) -> np.ndarray:
        (logits, *cache[:]), _ = program.launch(np.array(tokens, np.int32), np.int32(start), *cache, donate=[2, 3])
        return np.asarray(logits)

    # The pieces end on both sides of each span of the cache that attention reads, and with the cache.
    tokens = np.random.default_rng(1).integers(0, VOCABULARY, CONTEXT)
    want = compute_logits({name: round_to_bits(x, bits) for name, x in tensors.items()}, tokens)
    for ends in [CONTEXT], [1, 3, 63, 64, 65, 128, 131, 257, CONTEXT - 1, CONTEXT]:
        for start, end in zip([0, *ends], ends, strict=False):
            # The logits are about 1, and each operand of a product is rounded to 8 bits.
            np.testing.assert_allclose(predict(tokens[start:end], start), want[end - 1], rtol=0, atol=0.06)

    tokenizer = Tokenizer.from_file("tokenizer.json").compile()
    conversation, read, answers = list(tokenizer.encode(f"<|im_start|>system\n{SYSTEM}").ids), 0, b""
    for question in QUESTIONS:
        conversation += tokenizer.encode(f"<|im_end|>\n<|im_start|>user\n{question}<|im_end|>\n").ids
        conversation += tokenizer.encode("<|im_start|>assistant\n").ids
        for _ in range(ANSWER):
            token, read = int(predict(conversation[read:], read).argmax()), len(conversation)
            if token == CONTROL.index("<|im_end|>"):
                break
            conversation.append(token)
            answers += pieces[token].rstrip(b"\0")
        answers += b"\n"
    lines = "\r\n".join([*QUESTIONS, "x" * CONTEXT]).encode()
    done = subprocess.run(["./chat", "weights.safetensors", str(ANSWER)], input=lines, capture_output=True, check=False)
    assert (done.stdout, done.stderr, done.returncode) == (answers, b"the conversation has filled the context\n", 1)
