"""Generates text with GPT-2, greedily, from the weights at Hugging Face (about 550 MB).

Reading the prompt and the whole decoding loop, with its KV cache, are one compiled program.
"""

import argparse
import time

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import hf_hub_download
from jax import Array, lax
from safetensors.numpy import load_file
from tokenizers import Tokenizer

REPOSITORY = "openai-community/gpt2"
LAYERS, HEADS, HEAD_WIDTH, POSITIONS = 12, 12, 64, 1024

Weights = dict[str, Array]
# The keys and values of a layer, each [position, head, width].
Cache = tuple[Array, Array]


def layer_norm(weights: Weights, name: str, x: Array) -> Array:
    scaled = (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
    return scaled * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def linear(weights: Weights, name: str, x: Array) -> Array:
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def attention(weights: Weights, name: str, x: Array, start: Array, cache: Cache) -> tuple[Array, Cache]:
    q, k, v = jnp.unstack(linear(weights, f"{name}.c_attn", x).reshape(len(x), 3, HEADS, HEAD_WIDTH), axis=1)
    keys = lax.dynamic_update_slice_in_dim(cache[0], k, start, 0)
    values = lax.dynamic_update_slice_in_dim(cache[1], v, start, 0)
    visible = jnp.arange(len(keys)) <= start + jnp.arange(len(x))[:, None]
    scores = jnp.where(visible, jnp.einsum("qhd,khd->hqk", q, keys) / HEAD_WIDTH**0.5, -jnp.inf)
    attended = jnp.einsum("hqk,khd->qhd", jax.nn.softmax(scores), values)
    return linear(weights, f"{name}.c_proj", attended.reshape(x.shape)), (keys, values)


def next_token(weights: Weights, tokens: Array, start: Array, caches: list[Cache]) -> tuple[Array, list[Cache]]:
    """Reads `tokens`, of which the first is at position `start`."""
    x = weights["wte.weight"][tokens] + lax.dynamic_slice_in_dim(weights["wpe.weight"], start, len(tokens))
    updated = []
    for i, cache in enumerate(caches):
        attended, cache = attention(weights, f"h.{i}.attn", layer_norm(weights, f"h.{i}.ln_1", x), start, cache)
        updated.append(cache)
        x += attended
        hidden = linear(weights, f"h.{i}.mlp.c_fc", layer_norm(weights, f"h.{i}.ln_2", x))
        x += linear(weights, f"h.{i}.mlp.c_proj", jax.nn.gelu(hidden))
    return jnp.argmax(weights["wte.weight"] @ layer_norm(weights, "ln_f", x[-1])), updated


def generate(weights: Weights, prompt: Array, count: int) -> Array:
    def step(state: tuple[Array, list[Cache]], position: Array) -> tuple[tuple[Array, list[Cache]], Array]:
        token, caches = state
        token, caches = next_token(weights, token[None], position, caches)
        return (token, caches), token

    empty = jnp.zeros((len(prompt) + count, HEADS, HEAD_WIDTH))
    first, caches = next_token(weights, prompt, jnp.array(0), [(empty, empty)] * LAYERS)
    _, rest = lax.scan(step, (first, caches), len(prompt) + jnp.arange(count - 1))
    return jnp.append(first, rest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The loom was the first machine that could be programmed, and")
    parser.add_argument("--tokens", type=int, default=40, help="how many to generate (default: 40)")
    parser.add_argument("--platform", default="treadle", help="JAX's platform; cpu is XLA (default: treadle)")
    options = parser.parse_args()
    jax.config.update("jax_platforms", options.platform)

    try:
        tokenizer_file = hf_hub_download(REPOSITORY, "tokenizer.json")
        weights_file = hf_hub_download(REPOSITORY, "model.safetensors")
    except OSError as error:
        print(f"skipped: cannot get {REPOSITORY} from Hugging Face: {error}")
        return
    tokenizer = Tokenizer.from_file(tokenizer_file).compile()
    prompt = np.array(tokenizer.encode(options.prompt).ids, np.int32)
    if len(prompt) < 1 or not 1 <= options.tokens <= POSITIONS - len(prompt):
        parser.error(
            f"expected a prompt and new tokens, {POSITIONS} at most in all, but got {len(prompt)} and {options.tokens}"
        )
    weights = jax.block_until_ready(jax.device_put(load_file(weights_file)))

    lowered = jax.jit(generate, static_argnums=2).lower(weights, prompt, options.tokens)
    start = time.perf_counter()
    compiled = lowered.compile()
    compiled_at = time.perf_counter()
    tokens = compiled(weights, prompt).tolist()
    seconds = time.perf_counter() - compiled_at

    print(options.prompt + tokenizer.decode(tokens), end="\n\n")
    print("tokens:", *tokens)
    print(f"compile time: {(compiled_at - start) * 1e3:.0f} ms on {jax.devices()[0]!r}")
    print(f"run time:     {seconds * 1e3:.0f} ms, {len(tokens) / seconds:.1f} tokens a second")


if __name__ == "__main__":
    main()
