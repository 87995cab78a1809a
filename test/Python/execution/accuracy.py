"""Measures the math functions in ULP. Run it to print the table of docs/numerics.md."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from jax import lax

from harness import flush, generator, run


def _in_float64(function):
    """NumPy and SciPy have no erf of long doubles."""
    return lambda x: function(x.astype(np.float64))


UNARY = {
    "exp": (lax.exp, np.exp),
    "expm1": (lax.expm1, np.expm1),
    "log": (lax.log, np.log),
    "log1p": (lax.log1p, np.log1p),
    "tanh": (lax.tanh, np.tanh),
    "erf": (lax.erf, _in_float64(scipy.special.erf)),
    "erfc": (lax.erfc, _in_float64(np.vectorize(math.erfc, otypes=[float]))),
    "sin": (lax.sin, np.sin),
    "cos": (lax.cos, np.cos),
    "tan": (lax.tan, np.tan),
    "sqrt": (lax.sqrt, np.sqrt),
    "rsqrt": (lax.rsqrt, lambda x: 1 / np.sqrt(x)),
    "cbrt": (lax.cbrt, np.cbrt),
}
BINARY = {"pow": (lax.pow, np.power), "atan2": (lax.atan2, np.arctan2)}
FUNCTIONS = UNARY | BINARY


def samples(dtype, count, seed=0):
    """Every 16-bit float; of wider types, random bits and then everyday values."""
    rng, dtype = generator(count, seed), np.dtype(dtype)
    if dtype.itemsize == 2:
        values = rng.permutation(2**16).astype(np.uint16).view(dtype)
    else:
        anywhere = np.frombuffer(rng.bytes(count // 2 * dtype.itemsize), dtype)
        everyday = rng.uniform(-1, 1, count // 2) * rng.choice([1, 4, 10, 100, 2e5], count // 2)
        values = np.concatenate([anywhere, everyday.astype(dtype)])
    with np.errstate(all="ignore"):
        return flush(values)


def errors(name, *args, wrap=lambda function: function):
    """The error at each element; infinite for a wrong NaN, infinity or sign of zero."""
    function, exact = FUNCTIONS[name]
    info = jnp.finfo(args[0].dtype)
    wide = np.longdouble if info.bits == 64 else np.float64
    got = run(wrap(function), *args)
    with np.errstate(all="ignore"):
        want = exact(*(x.astype(wide) for x in args))
        rounded = flush(want.astype(got.dtype)).astype(wide)
        got = got.astype(wide)
        exponent = np.frexp(np.maximum(np.abs(want), float(info.tiny)))[1]
        ulps = np.abs(got - want) / np.ldexp(wide(info.eps), exponent - 1)
    ulps[np.isnan(ulps)] = np.inf
    is_exact = (got == want) | (np.isnan(got) & np.isnan(want))
    is_out_of_range = (got == rounded) & (np.isinf(rounded) | (rounded == 0))
    # A result at the very bottom of the range may be rounded down and flushed.
    is_flushed = (got == 0) & (np.abs(want) < wide(info.tiny) * (1 + 4 * wide(info.eps))) & (info.minexp < -14)
    ulps[is_exact | is_out_of_range | is_flushed] = 0
    ulps[(got == 0) & (np.signbit(got) != np.signbit(want))] = np.inf
    return ulps


def sampled_arguments(name, dtype, count):
    return [samples(dtype, count, seed) for seed in range(2 if name in BINARY else 1)]


def main():
    jax.config.update("jax_platforms", "treadle")
    types = [np.float32, np.float64, np.float16, jnp.bfloat16]
    print("| Function | f32 | f64 | f16 | bf16 |\n|---|---|---|---|---|")
    for name in FUNCTIONS:
        worst = [errors(name, *sampled_arguments(name, t, 2**23)).max() for t in types]
        print(f"| `{name}` |", " | ".join(f"{x:.1f}" for x in worst), "|")


if __name__ == "__main__":
    main()
