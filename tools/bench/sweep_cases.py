"""The cases of sweep.py: single operations and short idioms, each a function of its sizes."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
from jax import Array, lax, random

Function = Callable[..., Any]
Sizes = tuple[int, ...]


class Inputs:
    """The sizes and arrays of one case. With seed 0 the sizes are those of the table."""

    def __init__(self, name: str, seed: int) -> None:
        self.seed = seed
        self.sizes: dict[tuple[int, int], int] = {}
        self.size_rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        self.rng = np.random.default_rng(0)

    def __call__(self, size: int, step: int = 1) -> int:
        """A multiple of `step` near `size`. Within a case, equal requests get equal answers."""
        if self.seed and (size, step) not in self.sizes:
            self.sizes[size, step] = max(1, round(size * self.size_rng.uniform(0.82, 1.18) / step)) * step
        return self.sizes.get((size, step), size)

    def prime(self, size: int) -> int:
        return next(p for p in range(self(size), 4 * size) if all(p % d for d in range(2, math.isqrt(p) + 1)))

    def smooth(self, size: int) -> int:
        """A length near `size` with no prime factor above 5."""
        lengths: list[int] = [2**a * 3**b * 5**c for a in range(2, 24) for b in range(4) for c in range(3)]
        return min(lengths, key=lambda length: abs(length - self(size)))

    def f(self, *shape: int, t: Any = "float32") -> Any:
        """Uniform in (-1, 1)."""
        if np.dtype(t).kind == "c":
            return (self.f(*shape) + 1j * self.f(*shape)).astype(t)
        return (self.rng.random(shape, np.float32) * 2 - 1).astype(t, copy=False)

    def i(self, high: int, *shape: int, t: Any = "int32") -> Any:
        return self.rng.integers(0, high, shape, np.int32).astype(t, copy=False)

    def spd(self, *shape: int, t: Any = "float32") -> Any:
        """Symmetric and well conditioned. The last size is that of both sides."""
        a = self.f(*shape, shape[-1], t=t)
        return (a + a.swapaxes(-1, -2)) / (4 * math.sqrt(shape[-1])) + 2 * np.eye(shape[-1], dtype=t)


@dataclass
class Case:
    function: Function
    arguments: tuple[Any, ...]
    x64: bool = False
    #: Picks what to compare, where signs or bases are free.
    compared: Function | None = None
    #: The share of elements that may differ, where a last bit can decide a rejection.
    outliers: float = 0
    #: For f32, as a share of the largest element. XLA's own error is 4e-4 in a sum of a million products.
    tolerance: float = 2e-4


def case(function: Function, *arguments: Any, **options: Any) -> Case:
    wide = any(np.asarray(a).dtype.name in ("float64", "complex128", "int64") for a in arguments)
    options.setdefault("x64", wide)
    return Case(function, arguments, **options)


def einsum(formula: str, *arguments: Any) -> Case:
    return case(lambda *xs: jnp.einsum(formula, *xs), *arguments)


def conv(layouts: str, stride: int = 1, padding: Any = "SAME", **options: Any) -> Function:
    names: Any = tuple(layouts.split())
    strides = (stride,) * (len(names[0]) - 2)
    return lambda x, w: lax.conv_general_dilated(x, w, strides, padding, dimension_numbers=names, **options)


def grad(function: Function) -> Function:
    """The gradients, for all arguments, of half the sum of squares."""
    return lambda *xs: jax.grad(lambda xs: (function(*xs) ** 2).sum() / 2)(xs)


def pool(op: Function, window: Sizes, strides: Sizes, padding: str = "SAME") -> Function:
    return lambda x: lax.reduce_window(x, -np.inf if op is lax.max else 0.0, op, window, strides, padding)


def draw(sample: Function, **options: Any) -> Case:
    return case(lambda seed: sample(random.key(seed)), np.uint32(7), **{"outliers": 2e-3} | options)


def only(*positions: int) -> Function:
    return lambda results: [np.abs(results[i]) for i in positions]


def recur(a: Array, b: Array) -> Any:
    return lax.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (a, b))[1]


def patches(x: Array, starts: Array) -> Any:
    return jax.vmap(lambda at: lax.dynamic_slice(x, at, (7, 7)))(starts)


def int8_dot(a: Array, b: Array) -> Array:
    return lax.dot(a, b, preferred_element_type=jnp.int32)


def rnn(w: Array, xs: Array) -> Any:
    return lax.scan(lambda h, x: (jnp.tanh(w @ h / 8 + x),) * 2, xs[0], xs)[1]


def wave(previous: Array, current: Array) -> Any:
    def step(_: int, u: tuple[Array, Array]) -> tuple[Array, Array]:
        return u[1], 1.5 * u[1] - u[0] + 0.25 * (jnp.roll(u[1], 1) + jnp.roll(u[1], -1))

    return lax.fori_loop(0, 50, step, (previous, current))


def look_up_in_a_scan(table: Array, ids: Array) -> Any:
    return jax.grad(lambda t: lax.scan(lambda h, i: (jnp.tanh(h + t[i]), None), t[0], ids)[0].sum())(table)


def fill(buffer: Array, count: Array) -> Any:
    return lax.fori_loop(0, count, lambda i, b: b.at[i].set(1), buffer)


def pull(points: Array) -> Array:
    apart = points[:, None] - points
    return (apart / ((apart * apart).sum(-1, keepdims=True) + 1e-2) ** 1.5).sum(1)


def viterbi(transitions: Array, scores: Array) -> Any:
    return lax.scan(lambda best, s: ((best[:, None] + transitions).max(0) + s, None), scores[0], scores)[0]


def edit_distances(a: Array, b: Array) -> Any:
    def next_row(row: Array, letter: Array) -> tuple[Array, None]:
        steps = jnp.arange(len(row))
        best = jnp.concatenate([row[:1] + 1, jnp.minimum(row[1:] + 1, row[:-1] + (b != letter))])
        return lax.cummin(best - steps) + steps, None

    return lax.scan(next_row, jnp.arange(len(b) + 1), a)[0]


nhwc, nchw, nwc, ndhwc = "NHWC HWIO NHWC", "NCHW OIHW NCHW", "NWC WIO NWC", "NDHWC DHWIO NDHWC"
mm, f64, c64, bf16, la = jnp.matmul, "float64", "complex64", jnp.bfloat16, jnp.linalg
# A case to a line reads better than these lines wrapped.
# fmt: off
CASES: dict[str, Callable[[Inputs], Case]] = {
    "matmul_square":          lambda n: case(mm, n.f(n(700), n(701)), n.f(n(701), n(702))),
    "matmul_both_transposed": lambda n: einsum("km,nk->mn", n.f(n(640), n(600)), n.f(n(620), n(640))),
    "matmul_tall_n3":         lambda n: case(mm, n.f(n(60000), n(64)), n.f(n(64), 3)),
    "matmul_tall_k3":         lambda n: case(mm, n.f(n(600000), 3), n.f(3, 3)),
    "matmul_k8_wide":         lambda n: case(mm, n.f(n(1500), 8), n.f(8, n(1501))),
    "matmul_2_rows":          lambda n: case(mm, n.f(2, n(2000)), n.f(n(2000), n(2001))),
    "matmul_2_rows_bt":       lambda n: einsum("mk,nk->mn", n.f(2, n(2000)), n.f(n(2001), n(2000))),
    "matmul_huge_k_4x4":      lambda n: case(mm, n.f(4, n(500000)), n.f(n(500000), 4)),
    "matmul_huge_k_gram3":    lambda n: case(lambda x: x.T @ x, n.f(n(1000000), 3), tolerance=2e-3),
    "matmul_huge_k_gram16":   lambda n: case(lambda x: x.T @ x, n.f(n(200000), 16)),
    "matvec":                 lambda n: case(mm, n.f(n(2000), n(2001)), n.f(n(2001))),
    "vecmat":                 lambda n: case(mm, n.f(n(2000)), n.f(n(2000), n(2001))),
    "matmul_batched_3x3":     lambda n: case(mm, n.f(n(100000), 3, 3), n.f(n(100000), 3, 3)),
    "matmul_batched_7x7":     lambda n: case(mm, n.f(n(20000), 7, 7), n.f(n(20000), 7, 7)),
    "matmul_batched_12x12":   lambda n: case(mm, n.f(n(8000), 12, 12), n.f(n(8000), 12, 12)),
    "matmul_f64":             lambda n: case(mm, n.f(n(500), n(501), t=f64), n.f(n(501), n(502), t=f64)),
    "matmul_c64":             lambda n: case(mm, n.f(n(350), n(351), t=c64), n.f(n(351), n(352), t=c64)),
    "matmul_bf16":            lambda n: case(mm, n.f(n(600), n(601), t=bf16), n.f(n(601), n(602), t=bf16)),
    "matmul_i8":              lambda n: case(int8_dot, n.i(99, n(400), n(401), t="i1"), n.i(99, n(401), n(402), t="i1")),
    "matmul_i32":             lambda n: case(mm, n.i(99, n(400), n(401)), n.i(99, n(401), n(402))),
    "matmul_i64":             lambda n: case(mm, n.i(99, n(300), n(301), t="i8"), n.i(99, n(301), n(302), t="i8")),
    "matmul_min_plus":        lambda n: case(lambda a: (a[:, :, None] + a[None]).min(1), n.f(n(250), n(250))),
    "einsum_rank6":           lambda n: einsum("abcdef,dbgf->gcae", n.f(n(12), 11, n(10), 9, n(13), 7), n.f(9, 11, n(14), 7)),
    "einsum_4_index":         lambda n: einsum("pqrs,pi,qj,rk,sl->ijkl", n.f(*[n(34)] * 4), *[n.f(n(34), n(34))] * 4),
    "einsum_batch_last":      lambda n: einsum("ikb,kjb->ijb", n.f(12, 12, n(6000)), n.f(12, 12, n(6000))),
    "einsum_gate_rank20":     lambda n: case(lambda s, g: jnp.moveaxis(jnp.tensordot(g, s, ((2, 3), (3, 18))), (0, 1), (3, 18)), n.f(n(3), *[2] * 18, t=c64), n.f(2, 2, 2, 2, t=c64)),
    "einsum_heads":           lambda n: einsum("bqhd,bkhd->bhqk", n.f(4, n(200), 6, 40), n.f(4, n(201), 6, 40)),
    "einsum_trace":           lambda n: einsum("bij,bji->b", n.f(n(200), n(100), n(100)), n.f(n(200), n(100), n(100))),

    "conv1d":                 lambda n: case(conv(nwc), n.f(4, n(2000), n(48)), n.f(5, n(48), n(56))),
    "conv1d_fir":             lambda n: case(jnp.convolve, n.f(n(100000)), n.f(n(129))),
    "conv1d_dilated_grad":    lambda n: case(grad(conv("NCW OIW NCW", rhs_dilation=(8,))), n.f(4, n(32), n(2000)), n.f(n(40), n(32), 3)),
    "conv1d_stft":            lambda n: case(conv("NCW OIW NCW", 160, "VALID"), n.f(4, 1, n(64000)), n.f(n(200), 1, 400)),
    "conv2d_blur_1_channel":  lambda n: case(lambda x, w: jsp.signal.convolve2d(x, w, "same"), n.f(n(400), n(401)), n.f(9, 9)),
    "conv2d_rgb_stem":        lambda n: case(conv(nhwc, 2), n.f(2, n(160), n(161), 3), n.f(7, 7, 3, n(48))),
    "conv2d_to_3_channels":   lambda n: case(conv(nhwc), n.f(2, n(100), n(101), n(48)), n.f(3, 3, n(48), 3)),
    "conv2d_nchw_grad":       lambda n: case(grad(conv(nchw)), n.f(4, n(30), n(40), n(41)), n.f(n(36), n(30), 3, 3)),
    "conv2d_stride2_grad":    lambda n: case(grad(conv(nhwc, 2)), n.f(8, n(40), n(41), n(32)), n.f(3, 3, n(32), n(48))),
    "conv2d_patch_grad":      lambda n: case(grad(conv(nhwc, 8, "VALID")), n.f(2, n(96, 8), n(96, 8), 3), n.f(8, 8, 3, n(96))),
    "conv2d_1x1_stride2_grad": lambda n: case(grad(conv(nhwc, 2)), n.f(8, n(28), n(29), n(96)), n.f(1, 1, n(96), n(128))),
    "conv2d_grouped":         lambda n: case(conv(nhwc, feature_group_count=16), n.f(4, n(40), n(41), 64), n.f(3, 3, 4, 64)),
    "conv2d_grouped_grad":    lambda n: case(grad(conv(nhwc, feature_group_count=4)), n.f(4, n(24), n(25), 48), n.f(3, 3, 12, 48)),
    "conv2d_depthwise_grad":  lambda n: case(grad(conv(nchw, feature_group_count=n(32))), n.f(4, n(32), n(28), n(29)), n.f(n(32), 1, 5, 5)),
    "conv2d_dilated":         lambda n: case(conv(nhwc, rhs_dilation=(6, 6)), n.f(2, n(48), n(49), n(50)), n.f(3, 3, n(50), n(60))),
    "conv2d_transposed_x2":   lambda n: case(conv(nhwc, 1, [(2, 2)] * 2, lhs_dilation=(2, 2)), n.f(4, n(24), n(25), n(48)), n.f(4, 4, n(48), n(32))),
    "conv2d_transposed_x4":   lambda n: case(conv(nhwc, 1, [(5, 5)] * 2, lhs_dilation=(4, 4)), n.f(1, n(16), n(17), n(48)), n.f(8, 8, n(48), n(32))),
    "conv2d_per_example_grad": lambda n: case(jax.vmap(lambda x, w: grad(conv(nhwc))(x[None], w)[1], (0, None)), n.f(n(16), n(20), n(21), 16), n.f(3, 3, 16, n(24))),
    "conv3d":                 lambda n: case(conv(ndhwc), n.f(1, n(20), n(21), n(22), n(16)), n.f(3, 3, 3, n(16), n(24))),
    "conv3d_ncdhw_grad":      lambda n: case(grad(conv("NCDHW OIDHW NCDHW")), n.f(1, 6, n(20), n(21), n(22)), n.f(6, 6, 3, 3, 3)),

    "pool_max_grad":          lambda n: case(grad(pool(lax.max, (1, 3, 3, 1), (1, 2, 2, 1))), n.f(8, n(56), n(57), n(32))),
    "pool_max_nchw_grad":     lambda n: case(grad(pool(lax.max, (1, 1, 2, 2), (1, 1, 2, 2))), n.f(8, n(32), n(56), n(57))),
    "pool_avg_grad":          lambda n: case(grad(pool(lax.add, (1, 3, 3, 1), (1, 2, 2, 1))), n.f(8, n(56), n(57), n(32))),
    "pool_avg_8x8_grad":      lambda n: case(grad(pool(lax.add, (1, 1, 8, 8), (1, 1, 8, 8), "VALID")), n.f(2, n(16), n(64, 8), n(64, 8))),
    "pool_moving_sum":        lambda n: case(pool(lax.add, (n(200),), (1,)), n.f(n(100000))),

    "sum_all_prime":          lambda n: case(jnp.sum, n.f(n.prime(4000000)) + 1),
    "sum_axis0_of_3":         lambda n: case(lambda x: x.sum(0), n.f(n(1000000), 3)),
    "sum_last_of_11":         lambda n: case(lambda x: x.sum(1), n.f(n(300000), 11)),
    "sum_middle":             lambda n: case(lambda x: x.sum(1), n.f(n(300), n(2000), 5)),
    "sum_alternate_axes":     lambda n: case(lambda x: x.sum((0, 2, 4)), n.f(n(20), n(21), n(22), n(90), 5)),
    "var_nchw":               lambda n: case(lambda x: x.var((0, 2, 3)), n.f(n(128), n(300), 7, 7)),
    "max_u8":                 lambda n: case(lambda x: x.max(1), n.i(255, n(3000), n(3001), t="u1")),
    "any_bool":               lambda n: case(lambda x: x.any(0), n.i(3000, n(3000), n(3001)) == 0),
    "softmax_10":             lambda n: case(jax.nn.softmax, n.f(n(100000), 10)),
    "softmax_axis0":          lambda n: case(lambda x: jax.nn.softmax(x, 0), n.f(n(1400), n(1401))),
    "argmax_all":             lambda n: case(jnp.argmax, n.f(n(3000000))),
    "argmax_few_long_rows":   lambda n: case(lambda x: x.argmax(1), n.f(8, n(250000))),
    "argmax_last_of_5":       lambda n: case(lambda x: x.argmax(1), n.f(n(400000), 5)),
    "argmin_axis0":           lambda n: case(lambda x: x.argmin(0), n.f(n(1500), n(1501))),

    "transpose_2d":           lambda n: case(jnp.transpose, n.f(n(2048, 256), n(2048, 256))),
    "transpose_u8_hwc_chw":   lambda n: case(lambda x: x.transpose(0, 3, 1, 2), n.i(255, 16, n(224), n(225), 3, t="u1")),
    "transpose_rank6":        lambda n: case(lambda x: x.transpose(5, 2, 0, 4, 1, 3), n.f(n(12), 11, n(13), 9, n(14), 10)),
    "transpose_rank20":       lambda n: case(jnp.transpose, n.f(n(3), *[2] * 19)),
    "transpose_c128":         lambda n: case(lambda x: x.conj().T, n.f(n(900), n(901), t="complex128")),
    "pixel_shuffle":          lambda n: case(lambda x: x.transpose(0, 3, 1, 4, 2).reshape(len(x), 2 * x.shape[3], -1), n.f(n(32), 2, 2, n(128), n(129))),
    "concat_300_rows":        lambda n: case(lambda *xs: jnp.concatenate(xs), *[n.f(n(3000) + i) for i in range(n(300))]),
    "stack_64_columns":       lambda n: case(lambda *xs: jnp.stack(xs, -1), *[n.f(n(20000)) for _ in range(n(64))]),
    "stack_3_last":           lambda n: case(lambda *xs: jnp.stack(xs, -1), *[n.f(n(700000)) for _ in range(3)]),
    "concat_narrow_columns":  lambda n: case(lambda *xs: jnp.concatenate(xs, 1), *[n.f(n(30000), 1 + i % 5) for i in range(n(20))]),
    "pad_reflect_u8":         lambda n: case(lambda x: jnp.pad(x, [(5, 5), (5, 5), (0, 0)], "reflect"), n.i(255, n(1000), n(1001), 3, t="u1")),
    "roll_3d":                lambda n: case(lambda x: jnp.roll(x, (1, -2, 3), (0, 1, 2)), n.f(n(130), n(131), n(132))),
    "repeat_interleave":      lambda n: case(lambda x: jnp.repeat(x, 3, 1), n.f(n(900), n(901))),

    "gather_scalars":         lambda n: case(lambda x, i: x[i], n.f(n(1000000)), n.i(n(1000000), n(1000001))),
    "gather_rows":            lambda n: case(lambda x, i: x[i], n.f(n(30000), n(100)), n.i(n(30000), n(20000))),
    "gather_rows_of_3":       lambda n: case(lambda x, i: x[i], n.f(n(100000), 3), n.i(n(100000), n(500000))),
    "gather_columns":         lambda n: case(lambda x, i: x[:, i], n.f(n(1000), n(2000)), n.i(n(2000), n(1500))),
    "gather_u8_table":        lambda n: case(lambda x, i: x[i], n.i(255, 256, t="u1"), n.i(255, n(3000000), t="u1")),
    "gather_patches":         lambda n: case(patches, n.f(n(500), n(500)), n.i(n(500) - 7, n(20000), 2)),
    "scatter_histogram":      lambda n: case(lambda i: jnp.bincount(i, length=256), n.i(256, n(2000000))),
    "scatter_add_rows":       lambda n: case(lambda x, i, u: x.at[i].add(u), n.f(n(5000), n(70)), n.i(n(5000), n(30000)), n.f(n(30000), n(70))),
    "scatter_add_columns":    lambda n: case(lambda x, i, u: x.at[:, i].add(u), n.f(n(1000), n(1001)), n.i(n(1001), n(800)), n.f(n(1000), n(800))),
    "scatter_max_rows_of_3":  lambda n: case(lambda x, i, u: x.at[i].max(u), n.f(n(5000), 3), n.i(n(5000), n(400000)), n.f(n(400000), 3)),
    "scatter_strided_set":    lambda n: case(lambda x: x.at[::2, 1::2].set(0), n.f(n(1400), n(1401))),
    "nonzero":                lambda n: case(lambda x: jnp.nonzero(x > 0, size=len(x))[0], n.f(n(500000))),
    "searchsorted":           lambda n: case(jnp.searchsorted, np.sort(n.f(n(10000))), n.f(n(100000))),

    "sort_long":              lambda n: case(jnp.sort, n.f(n(270000))),
    "sort_long_i32":          lambda n: case(jnp.sort, n.i(1 << 30, n(270000))),
    "argsort_rows_of_5":      lambda n: case(jnp.argsort, n.f(n(60000), 5)),
    "median_axis0":           lambda n: case(lambda x: jnp.median(x, 0), n.f(n(600), n(300))),
    "top_5_long_rows":        lambda n: case(lambda x: lax.top_k(x, 5), n.f(n(32), n(50000))),
    "top_2_of_16":            lambda n: case(lambda x: lax.top_k(x, 2), n.f(n(60000), 16)),
    "top_1000_long":          lambda n: case(lambda x: lax.top_k(x, 1000), n.f(n(1000000))),
    "cumsum_long":            lambda n: case(jnp.cumsum, n.f(n(2000000))),
    "cumsum_axis0":           lambda n: case(lambda x: x.cumsum(0), n.f(n(2000), n(1024, 256))),
    "cumlogsumexp":           lambda n: case(lax.cumlogsumexp, n.f(n(200000))),
    "associative_scan":       lambda n: case(recur, n.f(n(2000), n(128)), n.f(n(2000), n(128))),
    "scan_small_rnn":         lambda n: case(rnn, n.f(n(24), n(24)), n.f(n(10000), n(24))),

    "fft_long":               lambda n: case(jnp.fft.fft, n.f(n.smooth(1 << 19), t=c64)),
    "fft_prime":              lambda n: case(jnp.fft.fft, n.f(n.prime(100000), t=c64)),
    "fft_4096_single":        lambda n: case(jnp.fft.fft, n.f(n.smooth(4096), t="complex128")),
    "fft_batched_16":         lambda n: case(jnp.fft.fft, n.f(n(50000), 16, t=c64)),
    "rfft_frames":            lambda n: case(jnp.fft.rfft, n.f(n(3000), n.smooth(400))),
    "fft_3d":                 lambda n: case(jnp.fft.fftn, n.f(n(80), n(81), n(82), t=c64)),

    "cholesky_large":         lambda n: case(la.cholesky, n.spd(n(1000))),
    "cholesky_batched_3":     lambda n: case(la.cholesky, n.spd(n(30000), 3)),
    "solve_large_f64":        lambda n: case(la.solve, n.spd(n(700), t=f64), n.f(n(700), n(200), t=f64)),
    "solve_batched_4":        lambda n: case(la.solve, n.spd(n(10000), 4), n.f(n(10000), 4, 1)),
    "triangular_solve_wide":  lambda n: case(jsp.linalg.solve_triangular, n.spd(n(500)), n.f(n(500), n(2000))),
    "qr_tall":                lambda n: case(la.qr, n.f(n(2000), n(200)), compared=only(0, 1)),
    "svd_large":              lambda n: case(la.svd, n.f(n(250), n(251)), compared=only(1)),
    "svd_batched_3":          lambda n: case(la.svd, n.f(n(4000), 3, 3), compared=only(1)),
    "eigh_large":             lambda n: case(la.eigh, n.spd(n(400)), compared=only(0)),
    "eigh_batched_3":         lambda n: case(la.eigh, n.spd(n(6000), 3), compared=only(0)),

    "random_normal":          lambda n: draw(lambda key: random.normal(key, (n(1000000),))),
    "random_normal_f64":      lambda n: draw(lambda key: random.normal(key, (n(400000),), f64), x64=True),
    "random_randint":         lambda n: draw(lambda key: random.randint(key, (n(700000),), 0, 1000)),
    "random_gamma":           lambda n: draw(lambda key: random.gamma(key, 2.5, (n(20000),))),
    "random_poisson":         lambda n: draw(lambda key: random.poisson(key, 20.0, (n(20000),))),
    "random_permutation":     lambda n: draw(lambda key: random.permutation(key, n(100000))),

    "exp_f64":                lambda n: case(jnp.exp, n.f(n(1000000), t=f64)),
    "log_f64":                lambda n: case(jnp.log, n.f(n(1000000), t=f64) + 2),
    "tanh_f64":               lambda n: case(jnp.tanh, n.f(n(1000000), t=f64) * 3),
    "sin_f64":                lambda n: case(jnp.sin, n.f(n(1000000), t=f64) * 50),
    "pow_f32":                lambda n: case(jnp.power, n.f(n(1000000)) + 2, n.f(n(1000000))),
    "gammaln_f64":            lambda n: case(jsp.special.gammaln, n.f(n(200000), t=f64) + 4),
    "remainder_f32":          lambda n: case(lambda x: x % 0.37, n.f(n(1000000)) * 100),
    "divide_i32":             lambda n: case(jnp.floor_divide, n.i(1 << 30, n(1000000)), n.i(999, n(1000000)) + 1),
    "add_u8":                 lambda n: case(jnp.add, n.i(99, n(4000000), t="u1"), n.i(99, n(4000000), t="u1")),
    "exp_c64":                lambda n: case(jnp.exp, n.f(n(500000), t=c64)),
    "gelu_f16":               lambda n: case(jax.nn.gelu, n.f(n(2000000), t="float16")),
    "scale_rows_of_3":        lambda n: case(lambda x, w: x * w, n.f(n(1000000), 3), n.f(3)),

    "audio_inverse_stft":     lambda n: case(lambda x, w: lax.conv_transpose(x, w, (160,), "VALID"), n.f(2, n(300), n(200)), n.f(400, n(200), 1)),
    "audio_resample":         lambda n: case(conv(nwc, 2, [(20, 20)], lhs_dilation=(7,)), n.f(8, n(6000), 4), n.f(41, 4, 4)),
    "gan_first_layer":        lambda n: case(lambda x, w: lax.conv_transpose(x, w, (1, 1), "VALID"), n.f(n(32), 1, 1, n(100)), n.f(4, 4, n(100), n(256))),
    "image_flip_u8":          lambda n: case(lambda x: x[:, :, ::-1], n.i(255, n(40), n(160), n(161), 3, t="u1")),
    "image_grey_u8":          lambda n: case(lambda x: (x.astype("i2").sum(-1) // 3).astype("u1"), n.i(255, n(1000), n(1001), 3, t="u1")),
    "image_resize":           lambda n: case(lambda x: jax.image.resize(x, (2 * len(x), 300, 3), "bilinear"), n.f(n(200), n(201), 3)),
    "table_lexsort":          lambda n: case(lambda x: jnp.lexsort(tuple(x)), n.i(9, 6, n(30000))),
    "table_unique":           lambda n: case(lambda x: jnp.unique(x, size=1000, return_counts=True), n.i(1000, n(200000))),
    "table_quantiles":        lambda n: case(lambda x: jnp.quantile(x, jnp.linspace(0, 1, 11), 1), n.f(8, n(30000))),
    "hash_modulo_u32":        lambda n: case(lambda x, m: x * np.uint32(2654435761) % m, n.i(1 << 30, n(1000000), t="u4"), np.uint32(1009)),
    "loop_leapfrog":          lambda n: case(wave, n.f(n(100000)), n.f(n(100000))),
    "loop_lookup_grad":       lambda n: case(look_up_in_a_scan, n.f(n(5000), n(64)), n.i(n(5000), n(300))),
    "loop_batched_fill":      lambda n: case(jax.vmap(fill), n.f(8, n(20000)), n.i(200, 8)),
    "loop_viterbi":           lambda n: case(viterbi, n.f(n(40), n(40)), n.f(n(2000), n(40))),
    "loop_edit_distance":     lambda n: case(edit_distances, n.i(4, n(500)), n.i(4, n(700))),
    "pairs_forces":           lambda n: case(pull, n.f(n(1500), 3)),
    "pairs_nearest":          lambda n: case(lambda x, y: lax.top_k(-((x[:, None] - y) ** 2).sum(-1), 8)[0], n.f(n(300), 3), n.f(n(5000), 3)),
    "sparse_matvec":          lambda n: case(lambda v, r, c, x: jax.ops.segment_sum(v * x[c], r, len(x)), n.f(n(500000)), np.sort(n.i(n(90000), n(500000))), n.i(n(90000), n(500000)), n.f(n(90000))),
}
# fmt: on
