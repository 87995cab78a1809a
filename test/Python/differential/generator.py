"""Makes the program of a seed, from idioms that real programs have."""

import contextlib
import itertools
import math
import random

import jax

from program import EXACT, NAMES, SHARDED, TOLERANCES, Function, Program, Step, Value, names_in, render

MOST_ELEMENTS, MOST_PRODUCTS = 900_000, 120_000_000
SIZES = [1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 10, 12, 13, 15, 16, 17, 24, 31, 32, 33, 47, 48, 49, 63, 64, 65, 96, 100, 127]
SIZES += [128, 129, 130, 191, 192, 200, 255, 256, 257, 384, 500, 512, 513, 769, 1000, 1024, 1031, 2049, 4100, 20011]
TYPES = ["float32"] * 10 + ["int32"] * 3 + ["float64", "complex64", "bfloat16"] * 2
TYPES += ["float16", "int8", "uint8", "int16", "uint32", "int64", "complex128"]
DIFFERENTIABLE = ["float32"] * 6 + ["float64"] * 2 + ["complex64"]


class Unsuitable(Exception):
    pass


def require(condition):
    if not condition:
        raise Unsuitable


class Builder:
    """Each `add_` method appends one idiom, or raises Unsuitable."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.choose, self.between = self.rng.choice, self.rng.randint
        self.gradient = self.chance(0.3)
        self.types = DIFFERENTIABLE if self.gradient else TYPES
        self.counter, self.known = itertools.count(), {}
        self.arguments, self.steps, self.values, self.trips, self.depth = [], [], [], [], 0

    def chance(self, probability):
        return self.rng.random() < probability

    def new(self, *arguments, **options):
        value = Value(f"v{next(self.counter)}", *arguments, **options)
        self.known[value.name] = value
        return value

    def permutation(self, count):
        return tuple(self.rng.sample(range(count), count))

    def size(self, most):
        return self.choose([size for size in SIZES if size <= max(most, 1)])

    def shape(self, rank):
        least = self.choose([2_000, 20_000, 70_000, 70_000, 140_000])
        if rank == 1:
            return (self.between(least, 2 * least),)
        for _ in range(200):
            shape = tuple(self.size(20011 if rank < 3 else 600 if rank < 4 else 130) for _ in range(rank))
            if least <= math.prod(shape) <= 3 * least:
                return shape
        raise Unsuitable

    def spec(self, shape, must_divide):
        entries = [None] * len(shape)
        for axes in self.choose([["x"], ["y"], ["x", "y"], ["x", "y"], [("x", "y")], [("y", "x")], []]):
            parts = 2 ** len(axes)
            free = [i for i, size in enumerate(shape) if not entries[i] and not (must_divide and size % parts)]
            if free:
                entries[self.choose(free)] = axes
        return tuple(entries)

    def argument(self, shape, dtype, span=(-3, 3)):
        require(0 < math.prod(shape) <= MOST_ELEMENTS)
        spec = self.spec(shape, True) if SHARDED else ()
        self.arguments.append(self.new(tuple(shape), dtype, max(map(abs, span)), span=span, spec=spec))
        return self.arguments[-1]

    def emit(self, expression, bound=None, exact=True, offered=True):
        inputs = [self.known[name] for name in sorted(names_in(expression))]
        function = eval(f"lambda {str(inputs)[1:-1]}: {expression}", NAMES)
        result = jax.eval_shape(function, *(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in inputs))
        require(0 < result.size <= MOST_ELEMENTS)
        bound = max([x.bound for x in inputs], default=3) if bound is None else bound
        exact = exact and all(x.exact for x in inputs)
        require(not exact or bound <= EXACT.get(result.dtype.name, math.inf))
        value = self.new(result.shape, result.dtype.name, min(bound, 2.0**70), exact)
        if SHARDED and self.chance(0.15):
            expression = f"shard({expression}, {self.spec(value.shape, False)})"
        self.steps.append(Step([value], expression))
        if offered:
            self.values.append(value)
        return value

    def tame(self, x, most):
        """A value like `x` that is no larger than `most`, if that matters."""
        if x.bound <= max(most, 4) or not x.is_float:
            return x
        if x.exact:
            return self.emit(f"wrap({x})", 4, offered=False)
        return self.emit(f"{x} * {4 / x.bound}", 4, offered=False)

    def room(self, x, factor):
        """A value like `x` that stays exact when it grows by that factor."""
        return self.tame(x, EXACT.get(x.dtype, 0) / factor)

    def cast(self, x, dtype):
        if x.dtype == dtype:
            return x
        require(x.exact or (dtype in EXACT and x.dtype not in TOLERANCES and dtype not in TOLERANCES))
        if not x.is_real and dtype[0] != "c":
            x = self.emit(f"{x}.{self.choose(['real', 'imag'])}", offered=False)
        if not x.is_float and dtype in EXACT and (x.bound > 100 or x.dtype[0] == "u"):
            x = self.emit(f"wrap({x})", 4, offered=False)
        x = self.tame(x, min(EXACT.get(dtype, 100), 1e5))
        return self.emit(f"{x}.astype({dtype!r})", offered=False)

    def pick(self, rank=0, real=False, exact=False):
        found = [x for x in self.values if x.rank >= rank and (x.is_real or not real) and (x.exact or not exact)]
        require(found)
        return self.choose(found[-2:] if self.chance(0.7) else found)

    def summable(self, x):
        return self.cast(x, "float32") if x.dtype in TOLERANCES else x

    def partner(self, shape, dtype, constant=0.1):
        """Another exact operand of that type: an earlier value, a constant, an argument or a view of one."""
        shape = tuple(shape)
        require(0 < math.prod(shape) <= MOST_ELEMENTS)
        alike = [x for x in self.values if sorted(x.shape) == sorted(shape) and x.exact]
        if alike and self.chance(0.65):
            x = self.choose(alike)
            if x.shape != shape or self.chance(0.3):
                order, free = [], list(self.permutation(x.rank))
                for size in shape:
                    order.append(next(i for i in free if x.shape[i] == size and i not in order))
                x = self.emit(f"{x}.transpose({order})", offered=False)
            return self.cast(x, dtype)
        if self.chance(constant):
            return self.emit(f"jnp.asarray(data({self.between(0, 999)}, {shape}, {dtype!r}))", offered=False)
        way = self.rng.random()
        if way < 0.12:
            return self.emit(f"fit({self.cast(self.pick(exact=True), dtype)}, {shape})", offered=False)
        if way < 0.22:
            order = self.permutation(len(shape))
            source = self.argument([shape[order.index(i)] for i in range(len(shape))], dtype)
            return self.emit(f"{source}.transpose({order})", offered=False)
        if way < 0.30 and shape:
            starts = [self.between(0, 3) for _ in shape]
            limits = [start + size for start, size in zip(starts, shape, strict=True)]
            source = self.argument([limit + self.between(0, 2) for limit in limits], dtype)
            return self.emit(f"lax.slice({source}, {starts}, {limits})", offered=False)
        if way < 0.36:
            source = self.argument([self.choose([1, size]) for size in shape], dtype)
            return self.emit(f"jnp.broadcast_to({source}, {shape})", offered=False)
        return self.argument(shape, dtype)

    def indices(self, shape, size, beyond=0):
        if not shape and self.trips and self.chance(0.7):
            return self.emit(f"({self.choose(self.trips)} * {self.between(1, 9)}) % {size}", size, offered=False)
        return self.argument(
            shape, self.choose(["int32", "int32", "int64"]) if shape else "int32", (0, size - 1 + beyond)
        )

    def combine(self, x, y):
        ops = ["{} + {}", "{} - {}", "{} * {}"] + ["jnp.maximum({}, {})", "jnp.where({0} < {1}, {0}, -{1})"] * (
            x.is_real and x.exact and y.exact
        )
        op = self.choose(ops)
        if "*" in op:
            most = math.sqrt(EXACT.get(x.dtype, 0) / 2)
            x, y = self.tame(x, most), self.tame(y, most)
            return self.emit(op.format(x, y), x.bound * y.bound * (1 if x.is_real else 2))
        x, y = self.room(x, 2), self.room(y, 2)
        return self.emit(op.format(x, y), x.bound + y.bound)

    def add_binary(self):
        x = self.pick()
        self.combine(x, self.partner([n if self.chance(0.8) else 1 for n in x.shape], x.dtype))

    def add_siblings(self):
        x = self.pick(1)
        y = self.partner(x.shape, x.dtype)
        for _ in range(self.between(2, 3)):
            self.combine(*self.rng.sample([x, y], 2))

    def add_smooth(self):
        x = self.pick(1, real=True)
        require(x.dtype in ("float32", "float64"))
        form = ["jnp.tanh({} * 0.3)", "jnp.sin({})", "jax.nn.softmax({})", "jax.nn.gelu({})", "jax.nn.log_softmax({})"]
        form += ["({0} - {0}.mean(-1, keepdims=True)) * lax.rsqrt({0}.var(-1, keepdims=True) + 1)"]
        self.emit(self.choose(form).format(self.tame(x, 10)), 10, exact=False)

    def add_cast(self):
        self.values.append(self.cast(self.pick(), self.choose(self.types)))

    def add_mask(self):
        x = self.pick(1)
        a, b = (f"lax.broadcasted_iota('int32', {x.shape}, {self.between(0, x.rank - 1)})" for _ in range(2))
        test = self.choose([f"{a} <= {b} + {self.between(-2, 5)}", f"({a} + {b}) % 3 == 0"])
        self.emit(f"jnp.where({test}, {x}, {self.choose([0, self.partner(x.shape, x.dtype)])})")

    def view(self, x):
        """Of the same shape."""
        axis = self.between(0, x.rank - 1)
        shift = self.choose([1, -1, 2, -3, 8, 17])
        require(x.shape[axis] > abs(shift))
        config = [(shift, -shift, 0) if i == axis else (0, 0, 0) for i in range(x.rank)]
        forms = [f"jnp.roll({x}, {shift}, {axis})", f"lax.pad({x}, np.ones((), {x.dtype!r}), {config})"] * 2
        forms += [f"jnp.flip({x}, {axis})", f"{x}.T.reshape({x.shape})"]
        return self.emit(self.choose(forms), offered=False)

    def add_stencil(self):
        x = total = self.pick(1)
        for _ in range(self.between(1, 3)):
            total = self.combine(total, self.view(x))

    def add_reshape(self):
        x = self.pick(1)
        shape, rest = [], x.size
        for _ in range(self.between(0, 3)):
            shape.append(self.choose([d for d in range(1, 260) if rest % d == 0]))
            rest //= shape[-1]
        shape.insert(self.between(0, len(shape)), rest)
        self.emit(f"{x}.reshape({shape})")

    def add_transpose(self):
        x = self.pick(2)
        self.emit(f"{x}.transpose({self.permutation(x.rank)})")

    def add_slice(self):
        x = self.pick(1)
        starts = [self.between(0, n // 4) * self.chance(0.5) for n in x.shape]
        limits = [n - self.between(0, n // 4) * self.chance(0.5) for n in x.shape]
        self.emit(f"lax.slice({x}, {starts}, {limits}, {[self.choose([1] * 6 + [2, 3, 5]) for _ in x.shape]})")

    def add_pad(self):
        x = self.pick(1)
        edges = [0, 0, 0, 1, 1, 2, 7, 9, -1, -2]
        config = [
            (self.choose(edges), self.choose(edges), self.choose([0] * 5 + [1, 2]))
            if n > 4
            else (0, self.between(0, 1), 0)
            for n in x.shape
        ]
        self.emit(f"lax.pad({x}, {self.partner((), x.dtype)}, {config})")

    def add_concatenate(self):
        x = self.pick(1)
        axis = self.between(0, x.rank - 1)
        if self.chance(0.25) and x.rank < 5:
            return self.emit(f"jnp.stack([{x}, {self.partner(x.shape, x.dtype)}], {self.choose([axis, -1])})")
        sizes = [self.choose([x.shape[axis], self.size(x.shape[axis])]) for _ in range(self.between(1, 3))]
        pieces = [x] + [self.partner((*x.shape[:axis], n, *x.shape[axis + 1 :]), x.dtype) for n in sizes]
        return self.emit(f"jnp.concatenate({self.rng.sample(pieces, len(pieces))}, {axis})")

    def reduce(self, x, axes, keep):
        count = math.prod(x.shape[axis] for axis in axes)
        if x.is_real and x.exact and self.chance(0.4):
            name = self.choose(["max", "min", "max", "argmax", "argmin"] if len(axes) == 1 else ["max", "min"])
            if name.startswith("arg"):
                at = self.emit(f"jnp.{name}({x}, {axes[0]}, keepdims={keep})", count, offered=False)
                self.values.append(self.cast(at, x.dtype))
                return self.values[-1]
            return self.emit(f"{x}.{name}({axes}, keepdims={keep})")
        x = self.room(self.summable(x), count)
        return self.emit(f"{x}.sum({axes}, {x.dtype!r}, keepdims={keep})", x.bound * count)

    def add_reduce(self):
        x = self.pick(1)
        axes = tuple(sorted(self.rng.sample(range(x.rank), self.choose([1, self.between(1, x.rank)]))))
        keep = self.chance(0.6)
        total = self.reduce(x, axes, keep)
        if keep:
            self.combine(x, self.cast(total, x.dtype))

    def rows(self, x):
        axes = tuple(range(x.rank - self.choose([1, 1, 1, min(2, x.rank - 1)]), x.rank))
        for _ in range(self.between(1, 3)):
            x = self.combine(x, self.cast(self.reduce(x, axes, True), x.dtype))
            if self.chance(0.25):
                x = self.combine(x, self.view(x) if self.chance(0.5) else self.partner(x.shape, x.dtype))
        return x

    def add_rows(self):
        """As in a softmax or a norm, which is what tile fusion looks for."""
        self.rows(self.pick(2))

    def contract(self, template, x, y, terms):
        """The template has places for two operands and for options."""
        wide = {"bfloat16": "float32", "float16": "float32", "int8": "int32", "uint8": "uint32"}.get(x.dtype, x.dtype)
        if not x.is_float and self.chance(0.3):
            wide = x.dtype
        terms *= 1 if x.is_real else 2
        y = self.tame(y, 8)
        x = self.tame(x, EXACT.get(wide, 0) / terms / y.bound)
        return self.emit(template.format(x, y, f"preferred_element_type={wide!r}"), x.bound * y.bound * terms)

    def add_dot(self):
        x = self.pick(1)
        axes = list(range(x.rank))[::-1] if self.chance(0.5) else list(self.permutation(x.rank))
        summed = axes[: self.choose([1, 1, 1, min(2, x.rank)])]
        batch = axes[len(summed) :][::-1][: self.choose([0, 0, 1, 2])]
        terms = math.prod(x.shape[axis] for axis in summed)
        sizes = [x.shape[axis] for axis in batch + summed]
        most = min(MOST_PRODUCTS // x.size, MOST_ELEMENTS * terms // x.size, MOST_ELEMENTS // math.prod(sizes))
        for _ in range(self.choose([0, 1, 1, 1, 1, 1, 2])):
            sizes.append(max(self.size(most), self.size(most)))
            most //= sizes[-1]
        places = list(range(len(sizes))) if self.chance(0.5) else list(self.permutation(len(sizes)))
        y = self.partner([sizes[places.index(i)] for i in range(len(sizes))], x.dtype, constant=0.3)
        ours, theirs = (summed, batch), (places[len(batch) :][: len(summed)], places[: len(batch)])
        if self.chance(0.3):
            return self.contract(
                f"lax.dot_general({{1}}, {{0}}, {tuple(zip(theirs, ours, strict=True))}, {{2}})", x, y, terms
            )
        return self.contract(
            f"lax.dot_general({{0}}, {{1}}, {tuple(zip(ours, theirs, strict=True))}, {{2}})", x, y, terms
        )

    def add_few_rows(self):
        dtype, k, n = self.choose(self.types), self.between(100, 700), self.choose([512, 520, 777, 1024, 1201])
        x, y = self.partner((self.between(2, 17), k), dtype), self.partner((k, n), dtype, constant=0.3)
        self.contract("jnp.matmul({}, {}, {})", x, y, k)

    def add_attention(self):
        dtype, batch = self.choose(self.types), self.choose([(), (2,), (3,), (2, 3), (8,), (5, 4)])
        m, n = (
            self.choose([48, 50, 64, 96, 100, 144, 192, 250, 384, 768]),
            self.choose([33, 64, 100, 129, 200, 257, 600]),
        )
        depth, width = self.choose([5, 10, 16, 31, 64, 100]), self.choose([1, 3, 10, 16, 33, 64])
        require(66_000 < math.prod(batch) * m * n < MOST_ELEMENTS)
        shared = self.choose([batch, batch, ()])
        q, k = self.partner((*batch, m, depth), dtype), self.partner((*shared, n, depth), dtype, constant=0.2)
        scores = self.rows(self.contract("jnp.einsum('...md,...nd->...mn', {}, {}, {})", q, k, depth))
        order = self.choose(["...mw", "...mw", "m...w", "...wm"])
        v = self.partner((*shared, n, width), scores.dtype, constant=0.2)
        self.contract(f"jnp.einsum('...mn,...nw->{order}', {{}}, {{}}, {{}})", scores, v, n)

    def add_pairs(self):
        dtype, width = self.choose(["float32", "float64"]), self.between(2, 8)
        a, b = (self.tame(self.partner((self.between(32, 300), width), dtype), 8) for _ in range(2))
        pairs = self.emit(f"({a}[:, None] - {self.choose([a, b])}[None]) ** 2", 256, offered=False)
        self.reduce(pairs, self.choose([(2,), (1,), (0,), (1, 2)]), False)

    def add_conv(self):
        """One or more convolutions in one layout, with what usually lies between them."""
        found = [x for x in self.values if 3 <= x.rank <= 5]
        if found and self.chance(0.4):
            x, layout = self.choose(found), None
        else:
            count = self.choose([1, 2, 2, 2, 3])
            sizes = [self.between(*{1: (30, 900), 2: (7, 50), 3: (4, 14)}[count]) for _ in range(count)]
            sizes = [self.between(1, 4), self.choose([1, 3, 4, 8, 12, 16, 17, 24, 32, 48, 66]), *sizes]
            layout = self.layout(count + 2)
            x = self.partner([sizes[layout.index(i)] for i in range(count + 2)], self.choose(self.types))
        layout = layout or self.layout(x.rank)
        for _ in range(self.between(1, 3)):
            before, x = x, self.convolve(x, layout)
            if self.chance(0.5):
                x = self.combine(x, self.partner([n if i == layout[1] else 1 for i, n in enumerate(x.shape)], x.dtype))
            if before.shape == x.shape and self.chance(0.7):
                x = self.combine(x, self.cast(before, x.dtype))
            if self.chance(0.2):
                x = self.pool(x, layout[2:])
            if self.chance(0.15):
                x = self.emit(f"jnp.concatenate([{x}, {self.view(x)}], {layout[1]})")

    def layout(self, rank):
        return self.choose([tuple(range(rank)), (0, rank - 1, *range(1, rank - 1))] * 3 + [self.permutation(rank)])

    def convolve(self, x, layout):
        count, batch, channels = x.rank - 2, x.shape[layout[0]], x.shape[layout[1]]
        groups = self.choose([1] * 6 + [channels, self.choose([d for d in range(1, 9) if channels % d == 0])])
        batch_groups = batch if groups == 1 and self.chance(0.05) else 1
        features = groups * batch_groups * self.choose([1, 1, 2, 3] if groups > 8 else [1, 3, 8, 16, 17, 32, 40, 64])
        taps = [min(self.choose([1, 2, 3, 3, 3, 4, 5]), x.shape[axis]) for axis in layout[2:]]
        kind = self.choose(["plain"] * 3 + ["strided", "dilated", "transposed", "transposed", "all"])
        strides, dilations, holes = (
            [self.choose([1, 2, 2, 3]) if kind in (name, "all") else 1 for _ in taps]
            for name in ("strided", "dilated", "transposed")
        )
        padding = [
            (t // 2, (t - 1) // 2) if self.chance(0.6) else (self.between(-1, 4), self.between(0, 4)) for t in taps
        ]
        sizes = [features, channels // groups, *taps]
        growth = math.prod(holes) / math.prod(strides)
        require(x.size / channels * math.prod(sizes) * math.prod(holes) < MOST_PRODUCTS * 2 / max(1, min(groups, 8)))
        require(x.size / channels * features * growth < MOST_ELEMENTS)
        order = self.choose([tuple(range(x.rank)), (count + 1, count, *range(count)), self.permutation(x.rank)])
        kernel = self.partner([sizes[order.index(i)] for i in range(x.rank)], x.dtype, constant=0.3)
        # XLA's convolutions of integers are far too slow.
        require(x.is_float or x.size * math.prod(sizes) * growth / channels < 3e6)
        numbers = f"lax.ConvDimensionNumbers({layout}, {order}, {layout})"
        options = f"{strides}, {padding}, {holes}, {dilations}, {numbers}, {groups}, {batch_groups}"
        return self.contract(f"lax.conv_general_dilated({{}}, {{}}, {options}, {{}})", x, kernel, math.prod(sizes[1:]))

    def pool(self, x, axes):
        require(x.is_float and x.is_real and x.exact)
        window = [min(self.choose([2, 2, 3, 3, 5]), n) if i in axes else 1 for i, n in enumerate(x.shape)]
        strides = [self.choose([1, 2, w]) if w > 1 else 1 for w in window]
        options = f"{window}, {strides}, {self.choose(['SAME', 'VALID'])!r}"
        if self.chance(0.5):
            return self.emit(f"lax.reduce_window({x}, -np.inf, lax.max, {options})")
        x = self.room(x, math.prod(window))
        return self.emit(f"lax.reduce_window({x}, 0.0, lax.add, {options})", x.bound * math.prod(window))

    def add_pool(self):
        x = self.pick(1)
        self.pool(x, self.rng.sample(range(x.rank), min(x.rank, self.between(1, 2))))

    def add_sequence(self):
        x = self.pick(1, real=True, exact=True)
        axis = self.choose([x.rank - 1, self.between(0, x.rank - 1)])
        name = self.choose(["cumsum", "cumsum", "cummax", "sort", "argsort", "top_k", "top_k"])
        if name == "cumsum":
            x = self.room(self.summable(x), x.shape[axis])
            return self.emit(f"lax.cumsum({x}, {axis}, {self.chance(0.3)})", x.bound * x.shape[axis])
        if name == "cummax":
            require(not self.gradient)
            return self.emit(f"lax.cummax({x}, {axis}, {self.chance(0.3)})")
        require(x.size < 150_000)
        if name == "top_k":
            # Zeros of either sign would be ordered by it, and a sum's zero may have either.
            k, which = self.size(min(x.shape[-1], 70)), self.between(0, 1)
            return self.emit(f"lax.top_k(jnp.where({x} == 0, 1, {x}), {k})[{which}]", x.shape[-1] if which else x.bound)
        return self.emit(f"jnp.{name}({x}, {axis})", x.shape[axis] if name == "argsort" else None)

    def add_gather(self):
        x = self.pick(1)
        axis = self.choose([0, self.between(0, x.rank - 1)])
        count = self.size(MOST_ELEMENTS * x.shape[axis] // x.size // 2)
        way = self.rng.random()
        if way < 0.55:
            at = self.indices([count], x.shape[axis], 1)
            self.emit(f"jnp.take({x}, {at}, {axis}, mode={self.choose(['clip', 'fill'])!r}, fill_value=1)", x.bound)
        elif way < 0.8:
            at = self.indices([count if i == axis else n for i, n in enumerate(x.shape)], x.shape[axis])
            self.emit(f"jnp.take_along_axis({x}, {at}, {axis})", x.bound)
        else:
            require(x.rank < 5)
            sizes = [self.size(n) for n in x.shape]
            at = self.indices([self.size(300_000 // math.prod(sizes)), x.rank], max(x.shape))
            self.emit(f"jax.vmap(lambda at: lax.dynamic_slice({x}, at, {sizes}))({at})", x.bound)

    def scatter(self, x):
        axis = self.choose([0, 0, self.between(0, x.rank - 1)])
        count = self.size(min(3 * x.shape[axis] + 30, MOST_ELEMENTS * x.shape[axis] // x.size // 2))
        op = self.choose(["add", "add", "set"] + ["max"] * (x.is_real and x.exact and not self.gradient))
        batched = axis > 0 and self.chance(0.4)
        at = self.indices([x.shape[0]] * batched + [count], x.shape[axis], self.between(0, 2))
        if count <= x.shape[axis] and self.chance(0.3):
            updates = self.emit(f"lax.slice_in_dim({x}, 0, {count}, axis={axis})", offered=False)
        else:
            updates = self.partner([count if i == axis else n for i, n in enumerate(x.shape)], x.dtype)
        updates = self.tame(updates, 8)
        growth = updates.bound * (count / x.shape[axis] + 1) * (op == "add")
        index = ":, " * (axis - batched)
        bound = max(x.bound + growth, updates.bound)
        if batched:
            return self.emit(f"jax.vmap(lambda x, i, u: x.at[{index}i].{op}(u))({x}, {at}, {updates})", bound)
        return self.emit(f"{x}.at[{index}{at}].{op}({updates})", bound)

    def add_scatter(self):
        self.scatter(self.room(self.pick(1), 2))

    def update(self, x):
        sizes = [self.choose([n, self.between(1, n), 1]) for n in x.shape]
        starts = [
            [self.indices((), n) if n != size else "np.int32(0)" for n, size in zip(x.shape, sizes, strict=True)]
            for _ in "ab"
        ]
        source, target = (", ".join(map(str, at)) for at in starts)
        if self.chance(0.6):
            part = self.emit(f"lax.dynamic_slice({x}, [{source}], {sizes})", x.bound)
            if self.chance(0.6):
                part = self.combine(part, self.partner(sizes, x.dtype))
        else:
            part = self.partner(sizes, x.dtype)
        part = self.tame(part, x.bound)
        return self.emit(f"lax.dynamic_update_slice({x}, {part}, [{target}])", max(x.bound, part.bound))

    def add_update(self):
        self.update(self.pick(1))

    def successor(self, x, others):
        """A next value for some state."""
        way, alike = self.rng.random(), [y for y in others if (y.shape, y.dtype) == (x.shape, x.dtype) and y is not x]
        if way < 0.3 and alike:
            return self.choose(alike)
        if way < 0.45:
            return self.update(x) if self.chance(0.6) else self.scatter(x)
        if way < 0.65:
            return self.combine(self.view(x), self.choose([x, *alike]))
        if way < 0.7:
            return x
        made = [y for y in self.values if y.exact and y.size >= x.size // 50]
        require(made)
        y = self.cast(self.choose(made[-2:]), x.dtype)
        y = y if y.shape == x.shape else self.emit(f"fit({y}, {x.shape})", offered=False)
        return self.combine(x, y) if self.chance(0.6) else y

    def region(self, state, extra, trip):
        """The steps of a loop's body or of a branch, and its results."""
        saved = self.steps, self.values, self.trips
        self.steps, self.trips = [], self.trips + trip
        self.values = [self.pick(exact=True), *extra, *state]
        self.depth += 1
        try:
            self.grow(self.between(0, 2))
            results = []
            for x in state:
                results.append(self.tame(self.successor(x, state + results), 1.5 * x.bound))
            require(all(x.exact for x in results))
            return self.steps, results, self.pick()
        finally:
            self.steps, self.values, self.trips = saved
            self.depth -= 1

    def add_control(self):
        require(self.depth < 2)
        first = self.pick(1, exact=True)
        require(first.size < 300_000)
        inits = [first]
        for _ in range(self.between(0, 2)):
            inits.append(self.partner(first.shape, first.dtype) if self.chance(0.7) else self.pick(1, exact=True))
        inits = [self.tame(x, 8) for x in inits]
        bounds = [24 if x.is_float else 2.0**70 for x in inits]
        state, targets = (
            [self.new(x.shape, x.dtype, b * k) for x, b in zip(inits, bounds, strict=True)] for k in (1, 2)
        )
        trip, name = self.new((), "int32", 8), f"f{next(self.counter)}"
        parameters = str(state)[1:-1]
        kind = self.choose(["scan", "scan", "switch"] + ["while"] * 2 * (not self.gradient))
        if kind == "switch":
            functions = []
            for branch in range(self.between(2, 3)):
                steps, results, _ = self.region(state, [], []) if self.chance(0.75) else ([], state, None)
                functions.append(Function(f"{name}_{branch}({parameters})", steps, str(results)))
            branches = ", ".join(f"{name}_{i}" for i in range(len(functions)))
            expression = f"lax.switch({self.indices((), len(functions))}, [{branches}], *{inits})"
        elif kind == "while":
            steps, results, _ = self.region(state, [], [trip])
            functions = [Function(f"{name}({trip}, {parameters})", steps, str(results))]
            count = self.argument((), "int32", (0, 5))
            expression = f"lax.fori_loop(np.int32(0), {count}, lambda i, s: {name}(i, *s), {inits})"
        else:
            length = self.between(2, 5)
            row = self.new(self.choose([first.shape, first.shape[1:]]), first.dtype)
            rows = self.argument((length, *row.shape), row.dtype)
            steps, results, kept = self.region(state, [row], [trip])
            require(kept.size * length <= MOST_ELEMENTS)
            targets.append(self.new((length, *kept.shape), kept.dtype, 2 * kept.bound, kept.exact))
            functions = [Function(f"{name}({trip}, {row}, {parameters})", steps, f"{results}, {kept}")]
            body = f"lambda s, x: {name}(*x, *s)"
            body = f"jax.checkpoint({body})" if self.chance(0.2) else body
            options = f"reverse={self.chance(0.3)}, unroll={self.choose([1, 1, 1, 2])}"
            xs = f"(np.arange({length}, dtype='int32'), {rows})"
            expression = f"jax.tree.leaves(lax.scan({body}, {inits}, {xs}, {options}))"
        self.steps.append(Step(targets, expression, functions))
        self.values += targets

    def grow(self, count):
        kinds = [name for name in dir(self) if name.startswith("add_")]
        kinds += [
            "add_dot",
            "add_dot",
            "add_conv",
            "add_rows",
            "add_reduce",
            "add_control",
            "add_control",
            "add_binary",
        ]
        while count:
            kind, marks = self.choose(kinds), (len(self.steps), len(self.values))
            try:
                getattr(self, kind)()
                count -= 1
            except Unsuitable:
                del self.steps[marks[0] :], self.values[marks[1] :]


def generate(seed):
    builder = Builder(seed)
    while not builder.values:
        try:
            shape = builder.shape(builder.choose([1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5]))
            builder.values.append(builder.argument(shape, builder.choose(builder.types)))
        except Unsuitable:
            pass
    builder.grow(builder.between(2, 4 if builder.gradient else 7))
    donated = {argument.name for argument in builder.arguments if builder.chance(0.7)} if builder.chance(0.5) else set()
    extra = [builder.pick()] * builder.chance(0.5)
    if donated:
        with contextlib.suppress(Unsuitable):
            extra.append(builder.successor(builder.arguments[0], []))
    texts = [
        step.expression + "".join("".join(render(f.steps, f.returned)) for f in step.functions)
        for step in builder.steps
    ]
    used = names_in(" ".join(texts))
    outputs = [x for step in builder.steps for x in step.targets if x.name not in used] + extra
    return Program(seed, builder.arguments, builder.steps, outputs or builder.values[-1:], builder.gradient, donated)
