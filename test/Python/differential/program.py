"""A random program, kept as Python source so that it can be printed and shrunk."""

import functools
import math
import os
import re
import zlib
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

# The whole numbers that each type of float holds exactly, with some room.
EXACT = {"bfloat16": 256, "float16": 2048, "float32": 2**23, "complex64": 2**22, "float64": 2**50, "complex128": 2**50}
TOLERANCES = {"bfloat16": 4e-2, "float16": 5e-3}
SHARDED = os.environ.get("TREADLE_CPU_DEVICES") == "4"


def wrap(x):
    """Brings whole numbers back to -4..3, exactly, with a derivative of 1."""
    if jnp.iscomplexobj(x):
        return lax.complex(wrap(x.real), wrap(x.imag))
    return x - 8 * jnp.floor(x * 0.125) - 4 if jnp.issubdtype(x.dtype, jnp.floating) else x & 3


def fit(x, shape):
    """Repeats or drops elements."""
    size = math.prod(shape)
    return jnp.tile(x.ravel(), -(-size // x.size))[:size].reshape(shape)


def data(seed, shape, dtype, low=-3, high=3):
    rng = np.random.default_rng(seed)
    x = rng.integers(0 if dtype[0] == "u" else low, high, shape, np.int32, endpoint=True)
    return np.asarray(x + 1j * rng.integers(-2, 3, shape, np.int8) if dtype[0] == "c" else x).astype(dtype)


NAMES = {"jax": jax, "jnp": jnp, "lax": lax, "np": np, "wrap": wrap, "fit": fit, "data": data, "shard": lambda x, _: x}


@dataclass
class Value:
    name: str
    shape: tuple
    dtype: str
    # Roughly the largest magnitude, and whether the elements are whole numbers.
    bound: float = 3
    exact: bool = True
    # Of an argument, the range of its elements and its sharding.
    span: tuple = (-3, 3)
    spec: tuple = ()

    size = property(lambda self: math.prod(self.shape))
    rank = property(lambda self: len(self.shape))
    is_float = property(lambda self: self.dtype in EXACT)
    is_real = property(lambda self: self.dtype[0] != "c")

    def __str__(self):
        return self.name

    __repr__ = __str__


@dataclass
class Function:
    header: str
    steps: list
    returned: str


@dataclass
class Step:
    targets: list
    expression: str
    functions: list = field(default_factory=list)


def names_in(text):
    return set(re.findall(r"\bv\d+\b", text))


def render(steps, returned, indent="    "):
    """The lines of the steps that are needed."""
    lines, needed = [f"{indent}return {returned}"], names_in(returned)
    for step in reversed(steps):
        if not needed & {target.name for target in step.targets}:
            continue
        own = []
        for function in step.functions:
            own += [f"{indent}def {function.header}:", *render(function.steps, function.returned, indent + "    ")]
        types = ", ".join(f"{target.dtype}{list(target.shape)}" for target in step.targets)
        left = step.targets[0] if len(step.targets) == 1 and not step.functions else step.targets
        own.append(f"{indent}{left} = {step.expression}  # {types}")
        needed |= names_in("\n".join(own))
        lines = own + lines
    return lines


@dataclass
class Program:
    seed: int
    arguments: list
    steps: list
    outputs: list
    gradient: bool
    donated: set

    def build(self):
        """The source, and the arguments that it reads."""
        lines = render(self.steps, str(self.outputs))
        needed = names_in("\n".join(lines))
        used = [argument for argument in self.arguments if argument.name in needed]
        return "\n".join([f"def program({str(used)[1:-1]}):", *lines]), used

    def get_seed(self, value):
        return zlib.crc32(f"{self.seed}{value}".encode())

    def get_arrays(self):
        return [data(self.get_seed(a), a.shape, a.dtype, *a.span) for a in self.build()[1]]

    def get_function(self, **names):
        scope = NAMES | names
        exec(self.build()[0], scope)
        return functools.partial(with_gradients, scope["program"]) if self.gradient else scope["program"]

    def __str__(self):
        source, used = self.build()
        lines = [f"{a} = data({self.get_seed(a)}, {a.shape}, {a.dtype!r}, {a.span[0]}, {a.span[1]})" for a in used]
        lines = [line + (f"  # sharded {a.spec}" if any(a.spec) else "") for line, a in zip(lines, used, strict=True)]
        donated = [a for a in used if a.name in self.donated]
        return "\n".join([*lines, source, f"# with_gradients: {self.gradient}; donated: {donated}"])


def with_gradients(program, *arguments):
    def is_inexact(x):
        return jnp.issubdtype(x.dtype, jnp.inexact)

    def forward(floats):
        results = program(*(floats.get(i, x) for i, x in enumerate(arguments)))
        return [x for x in results if is_inexact(x)], results

    floats, backward, results = jax.vjp(forward, {i: x for i, x in enumerate(arguments) if is_inexact(x)}, has_aux=True)
    seeds = [(lax.iota(np.int32, x.size) % 5 - 2).reshape(x.shape).astype(x.dtype) for x in floats]
    return results + jax.tree.leaves(backward(seeds))
