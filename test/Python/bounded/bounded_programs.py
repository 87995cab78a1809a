"""Random programs with dynamic sizes, against the same programs compiled for each exact shape.

All values are small integers, so that sums are exact in any order and the results must be equal.
Run it with --count N for more seeds than the tests take.
"""

import argparse
import re
import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import treadle

# The last few are past the thresholds of matmuls, of tiles and of split reductions.
BOUNDS = [2, 3, 5, 8, 13, 16, 17, 37, 64, 131, 256, 601]
WIDTHS = [1, 2, 3, 7, 16, 19, 48, 67]
MOST_ELEMENTS = 1 << 20
SHAPES_PER_PROGRAM = 5


def tame(x):
    """Keeps the values small, and a NaN a NaN."""
    return x - 7 * jnp.floor(x / 7) - 3 if x.dtype == np.float32 else tame(x.astype(np.float32))


def along(x, axis, index):
    return x[(slice(None),) * axis + (index,)]


def softmax(x):
    weights = jnp.maximum(x - x.max(-1, keepdims=True) + 2, 0)
    return tame(weights + weights.sum(-1, keepdims=True))


class Generator:
    """Each step takes a tensor and an axis, and draws what else it needs."""

    def __init__(self, seed, values, sizes):
        self.random, self.values, self.sizes = np.random.default_rng(seed), list(values), sizes

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def fit(self, shape):
        """A tensor of that shape, from any earlier one that has some of its sizes."""
        other, places = self.pick(self.values), {}
        for axis, size in enumerate(other.shape):
            free = [i for i, own in enumerate(shape) if own == size and i not in places.values()]
            if free:
                places[axis] = self.pick(free)
        other = other.max([axis for axis in range(other.ndim) if axis not in places])
        other = other.transpose(np.argsort(list(places.values()), stable=True).tolist())
        spread = lax.broadcast_in_dim(other, shape, sorted(places.values()))
        return tame(spread + sum(lax.broadcasted_iota(np.float32, shape, axis) for axis in range(len(shape))))

    def size(self):
        return self.pick([*self.sizes, self.pick(WIDTHS)])

    def position(self):
        return self.pick(self.values).astype(np.int32).sum() % 23 - 3

    def step_elementwise(self, x, axis):
        return self.pick([jnp.add, jnp.multiply, jnp.maximum, lambda x, y: jnp.where(x > y, x, -y)])(
            x, self.fit(x.shape)
        )

    def step_reduce(self, x, axis):
        axes = self.pick([axis, None, (axis, (axis + 1) % x.ndim)]) if x.ndim > 1 else axis
        reduce = self.pick([jnp.sum, jnp.max, jnp.min, lambda x, *rest, **more: jnp.all(x != 2, *rest, **more)])
        return reduce(x, axes, keepdims=True)

    def step_argmax(self, x, axis):
        return self.pick([jnp.argmax, jnp.argmin])(x, axis, keepdims=True)

    def step_normalize(self, x, axis):
        return softmax(x) * x.shape[axis]

    def step_transpose(self, x, axis):
        return x.transpose(self.random.permutation(x.ndim).tolist())

    def step_reshape(self, x, axis):
        order = self.random.permutation(x.ndim)
        merged = (*x.shape[:axis], np.prod(np.array(x.shape[axis : axis + 2], object)), *x.shape[axis + 2 :])
        return lax.reshape(x, self.pick([merged, [x.shape[i] for i in order], (1, *x.shape)]))

    def step_broadcast(self, x, axis):
        return self.fit((*x.shape[:axis], self.size(), *x.shape[axis:])) + jnp.expand_dims(x, axis)

    def step_slice(self, x, axis):
        padded = jnp.concatenate([x, x], axis)
        return along(padded, axis, self.pick([slice(1, None), slice(None, -1), slice(None, None, 3), slice(-1, None)]))

    def step_reverse(self, x, axis):
        return jnp.flip(x, axis) if self.pick([0, 1]) else jnp.roll(x, 2, axis)

    def step_pad(self, x, axis):
        edges = [(0, 0, 0)] * x.ndim
        edges[axis] = (self.pick([0, 2, self.size()]), self.pick([0, 3, self.size()]), self.pick([0, 0, 2]))
        return lax.pad(x, np.float32(2), edges)

    def step_concatenate(self, x, axis):
        pieces = [x, self.fit((*x.shape[:axis], self.size(), *x.shape[axis + 1 :])), -x]
        return jnp.concatenate([pieces[i] for i in self.random.permutation(3)[: self.pick([2, 3])]], axis)

    def step_dynamic_slice(self, x, axis):
        both = jnp.concatenate([x, -x], axis)
        return lax.dynamic_slice_in_dim(both, self.position(), self.pick([1, 2, x.shape[axis]]), axis)

    def step_update(self, x, axis):
        whole = jnp.concatenate([-x, self.fit((*x.shape[:axis], self.size(), *x.shape[axis + 1 :]))], axis)
        update = self.pick([x, along(x, axis, slice(1))])
        return lax.dynamic_update_slice_in_dim(whole, update, self.position(), axis)

    def step_gather(self, x, axis):
        indices = self.fit((self.size(),)).astype(np.int32) * 2
        return jnp.take(x, indices, axis, mode=self.pick(["clip", "fill"]), fill_value=1)

    def step_gather_along(self, x, axis):
        return jnp.take_along_axis(x, self.fit(x.shape).astype(np.int32), axis, mode="clip")

    def step_scatter(self, x, axis):
        count = self.size()
        indices = self.fit((count,)).astype(np.int32) * 2
        updates = self.fit((*x.shape[:axis], count, *x.shape[axis + 1 :]))
        place = x.at[(slice(None),) * axis + (indices,)]
        return self.pick([place.add, place.max])(updates, mode="drop")

    def step_set_slice(self, x, axis):
        longer = jnp.concatenate([x, x], axis)
        return longer.at[(slice(None),) * axis + (slice(1, x.shape[axis] + 1),)].add(x)

    def step_scan(self, x, axis):
        return self.pick([lax.cumsum, lax.cummax])(x, axis, reverse=self.pick([False, True]))

    def step_sort(self, x, axis):
        if self.pick([0, 1]):
            return jnp.sort(x, axis) + jnp.argsort(x, axis)
        values, positions = lax.top_k(jnp.concatenate([x, -x], -1), self.pick([1, 2, x.shape[-1]]))
        return values + positions

    def step_matmul(self, x, axis):
        narrow = self.pick([np.float32, np.float32, jnp.bfloat16, np.int8])
        other = self.fit(self.pick([lambda k, n: (k, n), lambda k, n: (n, k)])(x.shape[axis], self.size()))
        summed = (axis,), (other.shape.index(x.shape[axis]),)
        wide = np.int32 if narrow is np.int8 else np.float32
        return lax.dot_general(x.astype(narrow), other.astype(narrow), (summed, ((), ())), preferred_element_type=wide)

    def step_gradient(self, x, axis):
        other = self.fit((*x.shape[:-1], self.pick(WIDTHS)))
        return jnp.tensordot(x, other, (list(range(x.ndim - 1)),) * 2)

    def step_attention(self, x, axis):
        x = x if x.ndim > 1 else x[:, None]
        keys = self.fit((*x.shape[:-2], self.size(), x.shape[-1]))
        scores = tame(x @ keys.swapaxes(-1, -2))
        if self.pick([0, 1]):
            scores = jnp.where(jnp.arange(scores.shape[-2])[:, None] >= jnp.arange(scores.shape[-1]), scores, -9)
        return softmax(scores) @ -keys

    def step_pool(self, x, axis):
        window, strides = [1] * x.ndim, [1] * x.ndim
        window[axis], strides[axis] = self.pick([2, 3]), self.pick([1, 2])
        init, combine = self.pick([(0.0, lax.add), (-np.inf, lax.max)])

        def pool(x):
            return lax.reduce_window(x, init, combine, window, strides, "SAME")

        return self.pick([pool, pool, jax.grad(lambda x: pool(x).sum())])(x)

    def step_convolution(self, x, axis):
        x = x.reshape(x.shape[0], -1, 1) if x.ndim == 1 else x[:, :, None] if x.ndim == 2 else x
        kernel = self.fit((self.pick([1, 3]), x.shape[2], self.pick([2, 5, 16])))
        stride, dilation = self.pick([(1, 1), (2, 1), (1, 2)])

        def convolve(x, kernel):
            padding = "SAME" if dilation == 1 else [(2, 1)]
            return lax.conv_general_dilated(x, kernel, [stride], padding, [dilation], None, ("NWC", "WIO", "NWC"))

        if self.pick([0, 1]):
            return convolve(x, kernel)
        y, pull_back = jax.vjp(convolve, x, kernel)
        return self.pick(pull_back(tame(y)))

    def step_loop(self, x, axis):
        rows = jnp.moveaxis(x, axis, 0)
        return lax.scan(lambda total, row: (tame(total + row), total), jnp.ones_like(rows[0]), rows)[1]

    def step_layers(self, x, axis):
        return lax.fori_loop(0, 3, lambda _, x: tame(x + x.sum(axis, keepdims=True)), x)

    def step_branch(self, x, axis):
        return lax.cond(self.position() % 2 == 0, lambda: jnp.flip(x, axis), lambda: x * x.sum(axis, keepdims=True))


STEPS = [name for name in vars(Generator) if name.startswith("step_")]


def export(seed, most_elements):
    """Returns a program of two dynamic sizes, their bounds, and the names of its steps."""
    random = np.random.default_rng(seed)
    sizes = jax.export.symbolic_shape("a, b")
    while True:
        bounds = dict(zip(("a", "b"), random.choice(BOUNDS, 2).tolist(), strict=True))
        options = [*sizes, *random.choice(WIDTHS, 2).tolist()]
        shapes = [sizes, *([options[i] for i in random.permutation(4)[: random.integers(1, 4)]] for _ in range(2))]
        if all(count_elements(shape, bounds) <= most_elements for shape in shapes):
            break
    names = []

    def function(*arguments):
        generator = Generator(seed, arguments, sizes)
        x = arguments[-1]
        while len(names) < 2 + seed % 4:
            name = generator.pick(STEPS)
            x = generator.pick([x, x, generator.pick(generator.values)])
            try:
                y = tame(getattr(generator, name)(x, int(generator.random.integers(x.ndim))))
            except (jax.errors.InconclusiveDimensionOperation, NotImplementedError, TypeError, ValueError):
                continue
            if 0 < y.ndim <= 4 and count_elements(y.shape, bounds) <= most_elements:
                generator.values.append(x := y)
                names.append(name)
        return x, generator.pick(generator.values[len(arguments) :])

    arguments = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    return jax.export.export(jax.jit(function, keep_unused=True), platforms=["cpu"])(*arguments), bounds, names


def get_shape(shape, sizes):
    return tuple(eval(str(size), {"floordiv": int.__floordiv__, "mod": int.__mod__}, dict(sizes)) for size in shape)


def count_elements(shape, sizes):
    return np.prod(get_shape(shape, sizes), dtype=float)


def pad_with_nan(exported, bounds):
    """Wraps the program in one that takes arrays of the bounds' shapes, and then the two sizes."""
    text = re.sub(r"func.func public @main", "func.func private @program", exported.mlir_module())
    results = re.search(r"^    return .* : (.*) loc", text, re.MULTILINE)[1]
    arguments, lines, values, types = [], [], [], []
    for i, aval in enumerate(exported.in_avals):
        shape = list(get_shape(aval.shape, bounds))
        value, type = f"%x{i}", f"tensor<{'x'.join(map(str, shape))}xf32>"
        arguments.append(f"{value}: {type}")
        for axis, size in enumerate(aval.shape):
            if not isinstance(size, int):
                shape[axis] = "?"
                bounded = f"tensor<{'x'.join(map(str, shape))}xf32>"
                lines.append(
                    f"{value}_{axis} = stablehlo.set_dimension_size {value}, %{size}, dim = {axis}"
                    f" : ({type}, tensor<i32>) -> {bounded}"
                )
                value, type = f"{value}_{axis}", bounded
        values.append(value)
        types.append(type)
    main = f"""
      func.func public @main({", ".join(arguments)}, %a: tensor<i32>, %b: tensor<i32>) -> ({results}) {{
        {chr(10).join(lines)}
        %r:2 = call @program({", ".join(values)}) : ({", ".join(types)}) -> ({results})
        return %r#0, %r#1 : {results}
      }}
    """
    return text.replace("  func.func private @program", main + "  func.func private @program", 1)


def check(client, seed, most_elements=MOST_ELEMENTS):
    """Runs one program at several sizes. Two seeds in three pad with NaN, and the third gives ranges."""
    exported, bounds, names = export(seed, most_elements)
    random = np.random.default_rng(seed)
    greatest = [get_shape(aval.shape, bounds) for aval in exported.in_avals]
    source, has_ranges = exported.mlir_module_serialized, seed % 3 == 0
    if has_ranges:
        ranges = [
            [size if isinstance(size, int) else range(1, bounds[str(size)] + 1) for size in aval.shape]
            for aval in exported.in_avals
        ]
        bounded = client.compile(source, shapes=dict(enumerate(ranges)))
    else:
        bounded = client.compile(pad_with_nan(exported, bounds))
    # The first run, at the bounds, leaves values behind in the memory that later runs skip.
    for case in range(SHAPES_PER_PROGRAM):
        sizes = {
            name: int(random.choice([1, bound, *random.integers(1, bound + 1, 4)])) if case else bound
            for name, bound in bounds.items()
        }
        shapes = [get_shape(aval.shape, sizes) for aval in exported.in_avals]
        arrays = [random.integers(-3, 4, shape).astype(np.float32) for shape in shapes]
        expected = client.compile(source, shapes=dict(enumerate(shapes)))(*arrays)
        if not has_ranges:
            arrays = [
                np.pad(
                    x, [(0, bound - size) for size, bound in zip(x.shape, shape, strict=True)], constant_values=np.nan
                )
                for x, shape in zip(arrays, greatest, strict=True)
            ] + [np.int32(size) for size in sizes.values()]
        for actual, wanted in zip(bounded(*arrays), expected, strict=True):
            message = f"seed {seed}: {names} at {sizes} of {bounds}"
            assert np.isfinite(wanted).all(), message
            np.testing.assert_array_equal(actual, wanted, message, strict=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--platform", default="cpu")
    parser.add_argument("--most-elements", type=int, default=MOST_ELEMENTS)
    options = parser.parse_args()
    client, failures = treadle.Client(options.platform), 0
    for seed in range(options.first, options.first + options.count):
        try:
            check(client, seed, options.most_elements)
        except (AssertionError, treadle.Error) as error:
            failures += 1
            print(f"seed {seed}: {str(error).strip()[:400]}", flush=True)
    print(f"{failures} of {options.count} programs differ, at {SHAPES_PER_PROGRAM} shapes each")
    return failures != 0


if __name__ == "__main__":
    sys.exit(main())
