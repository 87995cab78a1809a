"""Evaluates a jaxpr with NumPy, in float64."""

import functools

import jax.numpy as jnp
import numpy as np
from jax import lax


def widen(x):
    x = np.asarray(x)
    return (
        x.astype(np.result_type(x.dtype if x.dtype.kind == "c" else float, float))
        if jnp.issubdtype(x.dtype, jnp.inexact)
        else x
    )


def np_pad(x, value, config):
    shape = [
        max(lo, 0) + (n - 1) * (gap + 1) + 1 + max(hi, 0) for n, (lo, hi, gap) in zip(x.shape, config, strict=True)
    ]
    result = np.full(shape, value, x.dtype)
    result[
        tuple(slice(max(lo, 0), n - max(hi, 0), gap + 1) for n, (lo, hi, gap) in zip(shape, config, strict=True))
    ] = x
    return result[tuple(slice(-min(lo, 0), n + min(hi, 0)) for n, (lo, hi, _) in zip(shape, config, strict=True))]


def np_taps(x, value, sizes, strides, padding, holes=None, dilations=None):
    """For each place in a window, the elements that all windows have there."""
    holes, dilations = holes or [1] * x.ndim, dilations or [1] * x.ndim
    x = np_pad(x, value, [(*edges, hole - 1) for edges, hole in zip(padding, holes, strict=True)])
    for tap in np.ndindex(*sizes):
        dims = zip(tap, x.shape, sizes, strides, dilations, strict=True)
        yield tap, x[tuple(slice(t * d, max(n - (w - 1 - t) * d, 0), s) for t, n, w, s, d in dims)]


def np_pool(op, value):
    def pool(x, window_dimensions, window_strides, padding, base_dilation, window_dilation):
        taps = np_taps(x, value, window_dimensions, window_strides, padding, base_dilation, window_dilation)
        return functools.reduce(op, (part for _, part in taps))

    return pool


def np_select_and_scatter_add(source, x, select_prim, window_dimensions, window_strides, padding):
    values, places = (
        np.stack([part for _, part in np_taps(y, edge, window_dimensions, window_strides, padding)])
        for y, edge in ((x, -np.inf), (np.arange(x.size).reshape(x.shape), 0))
    )
    chosen = np.take_along_axis(places, values.argmax(0)[None], 0)
    return np.bincount(chosen.ravel(), source.ravel(), x.size).reshape(x.shape)


def np_conv(x, w, window_strides, padding, lhs_dilation, rhs_dilation, dimension_numbers, **p):
    x, w = (y.astype(np.int64) if y.dtype.kind in "iu" else y for y in (x, w))
    x, w = x.transpose(dimension_numbers[0]), w.transpose(dimension_numbers[1])
    groups, axis = max((p["feature_group_count"], 1), (p["batch_group_count"], 0))
    x, w = np.stack(np.split(x, groups, axis)), np.stack(np.split(w, groups))
    lists = [(1, 1, 1, *entries) for entries in (w.shape[3:], window_strides, lhs_dilation, rhs_dilation)]
    total = 0
    for tap, part in np_taps(x, 0, lists[0], lists[1], [(0, 0)] * 3 + list(padding), *lists[2:]):
        total += np.einsum("gnc...,goc->ngo...", part, w[(..., *tap[3:])], optimize=True)
    return total.reshape(len(total), -1, *total.shape[3:]).transpose(np.argsort(dimension_numbers[2]))


def np_dot(x, y, dimension_numbers, **_):
    (xs, ys), (xb, yb) = dimension_numbers
    left, right = list(range(x.ndim)), list(range(x.ndim, x.ndim + y.ndim))
    for i, j in zip((*xs, *xb), (*ys, *yb), strict=True):
        right[j] = i
    kept = [*xb, *(i for i in left if i not in right), *(i for i in right if i not in left)]
    x, y = (z.astype(np.int64) if z.dtype.kind in "iu" else z for z in (x, y))
    return np.einsum(x, left, y, right, kept, optimize=True)


def np_places(shape, indices, slices_shape, window_dims, lost, index_map, batching, index_batching):
    """For each element of the slices, its clamped index in the operand, and whether clamping left it as it was."""
    grid = np.indices(slices_shape, sparse=True)
    batch = [axis for i, axis in enumerate(grid) if i not in window_dims]
    index, extents, fits = [0] * len(shape), [1] * len(shape), True
    for dim, window in zip([d for d in range(len(shape)) if d not in (*lost, *batching)], window_dims, strict=True):
        index[dim], extents[dim] = grid[window], slices_shape[window]
    for dim, other in zip(batching, index_batching, strict=True):
        index[dim] = batch[other]
    for component, dim in enumerate(index_map):
        start = indices[(*batch, component)].astype(np.int64)
        clamped = np.clip(start, 0, shape[dim] - extents[dim])
        index[dim], fits = index[dim] + clamped, fits & (start == clamped)
    return tuple(np.broadcast_to(i, slices_shape) for i in index), np.broadcast_to(fits, slices_shape)


def np_gather(shape, x, indices, dimension_numbers, mode, fill_value, **_):
    index, fits = np_places(x.shape, indices, shape, *dimension_numbers)
    return np.where(fits, x[index], fill_value) if mode == lax.GatherScatterMode.FILL_OR_DROP else x[index]


def np_scatter(op):
    def scatter(x, indices, updates, dimension_numbers, mode, **_):
        index, fits = np_places(x.shape, indices, updates.shape, *dimension_numbers)
        fits = fits | (mode == lax.GatherScatterMode.CLIP)
        op(x := x.copy(), tuple(i[fits] for i in index), updates[fits])
        return x

    return scatter


def np_box(shape, starts, sizes):
    starts = [int(np.clip(start, 0, n - size)) for start, n, size in zip(starts, shape, sizes, strict=True)]
    return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))


def np_update(x, part, *starts):
    (x := x.copy())[np_box(x.shape, starts, part.shape)] = part
    return x


def np_cumulative(op):
    return lambda x, axis, reverse: (
        np.flip(op.accumulate(np.flip(x, axis), axis), axis) if reverse else op.accumulate(x, axis)
    )


def np_sort(*xs, dimension, num_keys, **_):
    order = np.lexsort(xs[:num_keys][::-1], dimension)
    return [np.take_along_axis(x, order, dimension) for x in xs]


def np_top_k(x, k, axis=-1):
    order = np.take(np.argsort(-x if x.dtype.kind == "f" else ~x, axis, kind="stable"), range(k), axis)
    return [np.take_along_axis(x, order, axis), order]


def np_while(*xs, cond_jaxpr, body_jaxpr, cond_nconsts, body_nconsts):
    state = xs[cond_nconsts + body_nconsts :]
    while interpret(cond_jaxpr, *xs[:cond_nconsts], *state)[0]:
        state = interpret(body_jaxpr, *xs[cond_nconsts:][:body_nconsts], *state)
    return state


def np_scan(*xs, jaxpr, num_consts, num_carry, length, reverse, **_):
    state, rows = xs[num_consts:][:num_carry], [None] * length
    for i in range(length)[:: -1 if reverse else 1]:
        results = interpret(jaxpr, *xs[:num_consts], *state, *(x[i] for x in xs[num_consts + num_carry :]))
        state, rows[i] = results[:num_carry], results[num_carry:]
    return [*state, *map(np.stack, zip(*rows, strict=True))]


def np_convert(x, new_dtype, **_):
    if x.dtype.kind == "f" and new_dtype.kind in "iu":
        return np.clip(x, np.iinfo(new_dtype).min, np.iinfo(new_dtype).max)
    return x if new_dtype.kind == "c" else x.real


def np_broadcast(x, shape, broadcast_dimensions, **_):
    sizes = dict(zip(broadcast_dimensions, x.shape, strict=True))
    return np.broadcast_to(x.reshape([sizes.get(i, 1) for i in range(len(shape))]), shape)


UFUNCS = {
    "add": np.add,
    "add_any": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "rem": np.fmod,
}
UFUNCS |= {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}
UFUNCS |= {"and": np.bitwise_and, "or": np.bitwise_or, "not": np.invert, "neg": np.negative, "is_finite": np.isfinite}
UFUNCS |= {name: getattr(np, name) for name in "abs sign floor exp log sin cos tanh sqrt square real imag conj".split()}
UFUNCS |= {"copy": np.asarray, "stop_gradient": np.asarray, "device_put": lambda *xs: xs, "rsqrt": lambda x: x**-0.5}
UFUNCS |= {"complex": lambda a, b: a + 1j * b, "clamp": lambda low, x, high: np.clip(x, low, high)}
UFUNCS |= {"div": lambda a, b: a / b, "select_n": lambda which, *xs: np.choose(which.astype(int), xs)}
RULES = {name: lambda *xs, f=f, **_: f(*xs) for name, f in UFUNCS.items()}
RULES |= {
    f"reduce_{name}": lambda x, axes, f=f, **_: f(x, tuple(axes))
    for name, f in {"sum": np.sum, "max": np.max, "min": np.min, "and": np.all, "or": np.any}.items()
}
RULES |= {
    "argmax": lambda x, axes, **_: x.argmax(axes[0]),
    "argmin": lambda x, axes, **_: x.argmin(axes[0]),
    "broadcast_in_dim": np_broadcast,
    "concatenate": lambda *xs, dimension: np.concatenate(xs, dimension),
    "cond": lambda index, *xs, branches, **_: interpret(branches[int(index)], *xs),
    "conv_general_dilated": np_conv,
    "convert_element_type": np_convert,
    "cummax": np_cumulative(np.maximum),
    "cumsum": np_cumulative(np.add),
    "dot_general": np_dot,
    "dynamic_slice": lambda x, *starts, slice_sizes: x[np_box(x.shape, starts, slice_sizes)],
    "dynamic_update_slice": np_update,
    "integer_pow": lambda x, y: x**y,
    "iota": lambda shape, dimension, **_: np_broadcast(np.arange(shape[dimension]), shape, [dimension]),
    "pad": lambda x, value, padding_config: np_pad(x, value, padding_config),
    "reduce_precision": lambda x, **_: x,
    "reduce_window_max": np_pool(np.maximum, -np.inf),
    "reduce_window_sum": np_pool(np.add, 0),
    "reshape": lambda x, new_sizes, dimensions, **_: (x.transpose(dimensions) if dimensions else x).reshape(new_sizes),
    "rev": lambda x, dimensions: np.flip(x, tuple(dimensions)),
    "scan": np_scan,
    "scatter": np_scatter(np.ndarray.__setitem__),
    "scatter-add": np_scatter(np.add.at),
    "scatter-max": np_scatter(np.maximum.at),
    "select_and_scatter_add": np_select_and_scatter_add,
    "slice": lambda x, start_indices, limit_indices, strides: x[
        tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim))
    ],
    "sort": np_sort,
    "split": lambda x, sizes, axis: np.split(x, np.cumsum(sizes)[:-1], axis),
    "squeeze": lambda x, dimensions: x.squeeze(tuple(dimensions)),
    "stack": lambda *xs, axis: np.stack(xs, axis),
    "tile": lambda x, reps: np.tile(x, reps),
    "top_k": np_top_k,
    "transpose": lambda x, permutation: x.transpose(permutation),
    "unstack": lambda x, axis: list(np.moveaxis(x, axis, 0)),
    "while": np_while,
}


def interpret(closed, *arguments):
    jaxpr, constants = getattr(closed, "jaxpr", closed), getattr(closed, "consts", [])
    known = dict(zip((*jaxpr.constvars, *jaxpr.invars), map(widen, (*constants, *arguments)), strict=True))

    def read(variable):
        return widen(np.asarray(variable.val, variable.aval.dtype)) if hasattr(variable, "val") else known[variable]

    for equation in jaxpr.eqns:
        name, inputs, parameters = equation.primitive.name, list(map(read, equation.invars)), equation.params
        if name == "gather":
            results = np_gather(equation.outvars[0].aval.shape, *inputs, **parameters)
        elif name.startswith("empty"):
            results = np.zeros(equation.outvars[0].aval.shape)
        elif name in RULES:
            results = RULES[name](*inputs, **parameters)
        elif inner := parameters.get("jaxpr") or parameters.get("call_jaxpr"):
            results = interpret(inner, *inputs)
        else:
            raise NotImplementedError(name)
        for variable, x in zip(
            equation.outvars, results if equation.primitive.multiple_results else [results], strict=True
        ):
            known[variable] = np.asarray(x).astype(widen(np.zeros((), variable.aval.dtype)).dtype, copy=False)
    return list(map(read, jaxpr.outvars))
