"""A seeded generator of programs in the treadle dialect, which has uneven shards and every op's full range."""

import math
import random
from typing import NamedTuple

import numpy as np

ELEMENTS = {"f32": np.float32, "f64": np.float64, "i32": np.int32, "i8": np.int8, "ui16": np.uint16}
SIZES = [1, 2, 3, 4, 4, 5, 6, 6, 7, 8, 8, 8, 9, 12, 12, 13, 16, 16, 24]
MOST_ELEMENTS = 4000
# With factors below this, the longest sum of products is still exact in f32.
LARGEST_FACTOR = 40


class Tensor(NamedTuple):
    name: str
    shape: tuple[int, ...]
    element: str
    bound: float = 0

    @property
    def type(self):
        return "tensor<" + "x".join([*map(str, self.shape), self.element]) + ">"

    @property
    def rank(self):
        return len(self.shape)


class Program(NamedTuple):
    text: str
    arguments: list[np.ndarray]


def names(tensors):
    return ", ".join(x.name for x in tensors)


def types(tensors):
    return ", ".join(x.type for x in tensors)


def replace(shape, dimension, size):
    return (*shape[:dimension], size, *shape[dimension + 1 :])


def count_windows(size, window, stride, low, high, input_dilation=1, dilation=1):
    return ((size - 1) * input_dilation + low + high - (window - 1) * dilation) // stride + 1


class Writer:
    """Writes ops, and offers each result to the annotator. Its own choices do not depend on that."""

    def __init__(self, seed, annotator):
        self.rng, self.annotator = random.Random(seed), annotator
        self.data = np.random.default_rng(seed)
        self.element = self.rng.choice([*ELEMENTS, "f32", "f32", "i32"])
        self.lines, self.parameters, self.arguments, self.count = [], [], [], 0

    def fresh(self, shape, element=None, bound=0):
        self.count += 1
        return Tensor(f"%v{self.count}", tuple(shape), element or self.element, bound)

    def attribute(self, shape, chance):
        sharding = self.annotator and self.annotator.choose(shape, chance)
        return f" {{treadle.sharding = #treadle.sharding{sharding}}}" if sharding else ""

    def annotate(self, x):
        sharding = self.annotator and self.annotator.choose(x.shape, 0.3)
        if not sharding:
            return x
        self.lines.append(f"{x.name}s = treadle.constrain {x.name} {sharding} : {x.type}")
        return x._replace(name=x.name + "s")

    def emit(self, text, shape, bound=0, element=None, operands=None, region=""):
        """With `operands`, the op ends in a function type, and otherwise in its result's type."""
        x = self.fresh(shape, element, bound)
        ending = x.type if operands is None else f"({types(operands)}) -> {x.type}"
        self.lines.append(f"{x.name} = treadle.{text}{'' if text.endswith('->') else ' :'} {ending} {region}")
        return self.annotate(x)

    def constant(self, value, shape=(), element=None):
        number = float(value) if (element or self.element)[0] == "f" else value
        return self.emit(f"constant dense<{number}>", shape, abs(value), element)

    def parameter(self, array, element, bound):
        x = self.fresh(array.shape, element, bound)
        self.parameters.append(f"{x.name}: {x.type}{self.attribute(x.shape, 0.8)}")
        self.arguments.append(array)
        return x

    def argument(self, shape):
        values = self.data.choice([-3, -2, -1, 1, 2, 3, 4, 5], shape)
        x = self.parameter(np.asarray(values).astype(ELEMENTS[self.element]), self.element, 5)
        if self.element[0] != "f" or self.rng.random() < 0.5:
            return x
        # This leaves NaN in the padding of uneven shards, where it must do no harm.
        ones = self.emit(f"div {x.name}, {x.name}", shape, 1)
        return self.emit(f"mul {x.name}, {ones.name}", shape, x.bound)

    def indices(self, shape, size):
        """Some are out of range."""
        element, dtype = self.rng.choice([("i32", np.int32), ("i64", np.int64), ("i8", np.int8), ("ui64", np.uint64)])
        return self.parameter(np.asarray(self.data.integers(-2, size + 2, shape)).astype(dtype), element, 0)

    def shrink(self, x):
        if x.bound <= LARGEST_FACTOR:
            return x
        return self.emit(f"rem {x.name}, {self.constant(11, x.shape).name}", x.shape, 10)

    def view(self, text, x, shape):
        return self.emit(f"{text} : {x.type} ->", shape, x.bound)

    def body(self, op):
        a, b, c = self.fresh(()), self.fresh(()), self.fresh(())
        combined = f"{c.name} = treadle.{op} {a.name}, {b.name} : {c.type}\n" if op != "second" else ""
        yielded = c if combined else b
        return f"({a.name}: {a.type}, {b.name}: {b.type}) {{\n{combined}treadle.yield {yielded.name} : {c.type}\n}}"

    def combiner(self):
        exact = ["mul", "and", "or", "xor"] * (self.element[0] != "f")
        return self.rng.choice(["add", "add", "add", "max", "min", "second", *exact])

    def shape(self, rank):
        while math.prod(shape := tuple(self.rng.choice(SIZES) for _ in range(rank))) > MOST_ELEMENTS // 4:
            pass
        return shape

    def subset(self, items):
        return [item for item in items if self.rng.random() < 0.5]

    def shuffled(self, items):
        return self.rng.sample(list(items), len(items))


class Steps(Writer):
    """Each step takes a tensor of rank 1 or more, and gives another, or None if it does not apply."""

    def elementwise(self, x):
        other = self.rng.choice([self.argument, lambda shape: self.constant(2, shape), self.iota])(x.shape)
        op = self.rng.choice(["add", "sub", "mul", "max"])
        return self.emit(f"{op} {x.name}, {other.name}", x.shape, (x.bound + 1) * (other.bound + 1))

    def iota(self, shape):
        return self.emit(f"iota dimension {self.rng.randrange(len(shape))}", shape, max(shape))

    def broadcast(self, x):
        new = self.rng.randint(0, x.rank)
        shape = [size if size > 1 else self.rng.choice([1, 4]) for size in x.shape]
        shape.insert(new, self.rng.choice([2, 3, 4]))
        return self.view(f"broadcast {x.name} dimensions {[d for d in range(x.rank + 1) if d != new]}", x, shape)

    def transpose(self, x):
        order = self.shuffled(range(x.rank))
        return self.view(f"transpose {x.name} permutation {order}", x, [x.shape[d] for d in order])

    def reshape(self, x):
        primes = []
        for size in x.shape:
            own = [p for p in (2, 3, 5, 7, 11, 13) for k in range(1, 13) if size % p**k == 0]
            primes += self.shuffled([*own, size // math.prod(own)])
        shape = [1]
        for prime in self.shuffled(primes) if self.rng.random() < 0.2 else primes:
            shape += [1] * (len(shape) < 4 and self.rng.random() < 0.3)
            shape[-1] *= prime
        return self.view(f"reshape {x.name}", x, shape)

    def slice(self, x):
        cuts = [sorted(self.rng.sample(range(n + 1), 2)) if self.rng.random() < 0.6 else (0, n) for n in x.shape]
        starts, limits = map(list, zip(*cuts, strict=True))
        strides = [self.rng.choice([1, 1, 1, 2, 3]) for _ in cuts]
        shape = [len(range(*cut, stride)) for cut, stride in zip(cuts, strides, strict=True)]
        return self.view(f"slice {x.name} starts {starts} limits {limits} strides {strides}", x, shape)

    def reverse(self, x):
        return self.view(f"reverse {x.name} dimensions {self.subset(range(x.rank))}", x, x.shape)

    def pad(self, x):
        low, high = ([self.rng.choice([0, 0, 1, 2, 7, -1, -3]) for _ in x.shape] for _ in range(2))
        interior = [self.rng.choice([0, 0, 0, 1, 2]) for _ in x.shape]
        shape = [a + n + (n - 1) * gap + b for a, n, gap, b in zip(low, x.shape, interior, high, strict=True)]
        if min(shape) < 1:
            return None
        value = self.constant(9)
        text = f"pad {x.name}, {value.name} low {low} high {high} interior {interior}"
        return self.emit(text, shape, x.bound + 9, operands=[x, value])

    def concatenate(self, x):
        joint = self.rng.randrange(x.rank)
        others = [self.argument(replace(x.shape, joint, self.rng.choice(SIZES))) for _ in range(self.rng.randint(1, 2))]
        parts = self.shuffled([x, *others, *[x] * self.rng.choice([0, 0, 3])])
        shape = replace(x.shape, joint, sum(part.shape[joint] for part in parts))
        return self.emit(f"concatenate {names(parts)} dimension {joint}", shape, x.bound + 5, operands=parts)

    def box(self, x):
        shape = [self.rng.choice([n, n, 1, self.rng.randint(1, n)]) for n in x.shape]
        return shape, [self.indices((), n) for n in x.shape]

    def dynamic_slice(self, x):
        shape, starts = self.box(x)
        return self.emit(f"dynamic_slice {x.name}[{names(starts)}]", shape, x.bound, operands=[x, *starts])

    def dynamic_update_slice(self, x):
        shape, starts = self.box(x)
        update = self.argument(shape)
        text = f"dynamic_update_slice {x.name}[{names(starts)}], {update.name}"
        return self.emit(text, x.shape, x.bound + 5, operands=[x, update, *starts])

    def fold(self, text, x, shape):
        init = self.constant(self.rng.choice([0, 1, 3]))
        op, rest = text.split(" ", 1)
        region = "body" + self.body(self.combiner())
        return self.emit(f"{op} ({x.name}) inits ({init.name}) {rest}", shape, math.inf, None, [x, init], region)

    def reduce(self, x):
        dimensions = self.subset(range(x.rank)) or [0]
        return self.fold(
            f"reduce dimensions {dimensions}", x, [n for d, n in enumerate(x.shape) if d not in dimensions]
        )

    def scan(self, x):
        return self.fold(f"scan dimension {self.rng.randrange(x.rank)} reverse false", x, x.shape)

    def sort(self, x):
        along = self.rng.randrange(x.rank)
        shape = replace(x.shape, along, min(x.shape[along], self.rng.choice([1, 2, 3, MOST_ELEMENTS])))
        other = self.argument(x.shape)
        keys, sorted_other, *scalars = self.fresh(shape), self.fresh(shape, bound=5), *(self.fresh(()) for _ in "abcd")
        self.lines.append(
            f"{names([keys, sorted_other])} = treadle.sort ({names([x, other])}) dimension {along} "
            f": ({types([x, other])}) -> ({types([keys, sorted_other])}) "
            f"comparator({', '.join(f'{s.name}: {s.type}' for s in scalars)}) {{\n"
            f"{keys.name}c = treadle.compare gt {names(scalars[:2])} : {scalars[0].type}\n"
            f"treadle.yield {keys.name}c : tensor<i1>\n}}"
        )
        return self.annotate(sorted_other)

    def contract(self, x):
        sizes = [*x.shape, self.rng.choice(SIZES)]
        shared = self.subset(range(x.rank))
        summed = self.subset(shared) or shared[:1]
        rhs = self.shuffled([*shared, x.rank])
        result = self.shuffled([factor for factor in range(x.rank + 1) if factor not in summed])

        def product():
            y = self.argument([sizes[factor] for factor in rhs])
            text = f"contract {x.name} {list(range(x.rank))}, {y.name} {rhs} -> {result}"
            return self.emit(text, [sizes[factor] for factor in result], math.inf, operands=[x, y])

        first = product()
        if self.rng.random() < 0.7:
            return first
        return self.emit(f"add {first.name}, {product().name}", first.shape, math.inf)

    def windows(self, sizes, dilates=True):
        """The lists of a window op by name, and the number of windows along each dimension."""
        choices = {"sizes": [1, 2, 3, 3, 5, 8], "strides": [1, 1, 2, 3], "low": [0, 0, 1, 2, -1], "high": [0, 1, 3]}
        choices |= {"input_dilations": [1, 1, 1, 2], "dilations": [1, 1, 2]} if dilates else {}
        while True:
            lists = {name: [self.rng.choice(options) for _ in sizes] for name, options in choices.items()}
            counts = [count_windows(*entries) for entries in zip(sizes, *lists.values(), strict=True)]
            if min(counts, default=1) > 0:
                return lists, counts

    def reduce_window(self, x):
        if x.rank > 3:
            return None
        lists, shape = self.windows(x.shape)
        return self.fold("reduce_window " + " ".join(f"{name} {entries}" for name, entries in lists.items()), x, shape)

    def select_and_scatter(self, x):
        sizes = [self.rng.choice([k for k in (1, 2, 3) if k <= n]) for n in x.shape]
        strides = [self.rng.choice([size, size, 1]) for size in sizes]
        source = self.argument([count_windows(*entry, 0, 0) for entry in zip(x.shape, sizes, strides, strict=True)])
        init, a, b = self.constant(1), self.fresh(()), self.fresh(())
        select = f"{a.name}c = treadle.compare ge {names([a, b])} : {a.type}\ntreadle.yield {a.name}c : tensor<i1>"
        regions = f"select({a.name}: {a.type}, {b.name}: {b.type}) {{\n{select}\n}} scatter{self.body('add')}"
        none, operands = [0] * x.rank, [x, source, init]
        text = f"select_and_scatter {names(operands)} sizes {sizes} strides {strides} low {none} high {none}"
        return self.emit(text, x.shape, math.inf, None, operands, regions)

    def convolution(self, x):
        if not 3 <= x.rank <= 4:
            return None
        layouts = [self.shuffled(range(x.rank)) for _ in range(3)]
        batch, *spatial, channels = (x.shape[d] for d in layouts[0])
        lists, counts = self.windows(spatial)
        groups = [1, 1]
        grouped = self.rng.randrange(2)
        groups[grouped] = self.rng.choice([1, 1, *(g for g in range(2, 9) if (channels, batch)[grouped] % g == 0)])
        filters = max(groups) * self.rng.randint(1, 4)

        def arrange(sizes, layout):
            return [sizes[layout.index(d)] for d in range(x.rank)]

        kernel = self.argument(arrange([*lists.pop("sizes"), channels // groups[0], filters], layouts[1]))
        text = (
            f"convolution {x.name} {layouts[0]}, {kernel.name} {layouts[1]} -> {layouts[2]} "
            + " ".join(f"{name} {entries}" for name, entries in lists.items())
            + f" reversed {self.subset(range(x.rank - 2))} feature_groups {groups[0]} batch_groups {groups[1]}"
        )
        return self.emit(text, arrange([batch // groups[1], *counts, filters], layouts[2]), math.inf, None, [x, kernel])

    def slices(self, x):
        """Indices, the lists of a gather or scatter, its slice sizes, and the shape of all its slices."""
        order = self.shuffled(range(x.rank))
        batching = order[:1] * (x.rank > 1 and self.rng.random() < 0.3)
        indexed = order[len(batching) :][: self.rng.randint(1, 2)]
        lost = sorted(d for d in indexed if self.rng.random() < 0.7)
        sizes = [1 if d in lost + batching else self.rng.choice([n, n, 1, (n + 1) // 2]) for d, n in enumerate(x.shape)]
        batch = [x.shape[d] for d in batching] + [self.rng.choice(SIZES)]
        vector = len(batch) if len(indexed) == 1 and self.rng.random() < 0.5 else self.rng.randint(0, len(batch))
        is_implicit = len(indexed) == 1 and vector == len(batch) and self.rng.random() < 0.7
        entries = [] if is_implicit else [len(indexed)]
        indices = self.indices([*batch[:vector], *entries, *batch[vector:]], max(x.shape[d] for d in indexed))
        kept = [size for d, size in enumerate(sizes) if d not in lost + batching]
        window = sorted(self.rng.sample(range(len(kept) + len(batch)), len(kept)))
        shape = [(kept if d in window else batch).pop(0) for d in range(len(kept) + len(batch))]
        lists = f"batching_dims {batching} -> {[int(vector == 0)] * len(batching)} "
        return indices, window, lost, lists + f"index_map {indexed} index_vector_dim {vector}", sizes, shape

    def gather(self, x):
        indices, window, lost, lists, sizes, shape = self.slices(x)
        text = f"gather {x.name}[{indices.name}] offset_dims {window} collapsed_dims {lost} {lists} slice_sizes {sizes}"
        return self.emit(text, shape, x.bound, operands=[x, indices])

    def scatter(self, x):
        indices, window, lost, lists, _, shape = self.slices(x)
        updates = self.argument(shape)
        text = f"scatter ({x.name})[{indices.name}], ({updates.name}) window_dims {window} inserted_dims {lost} {lists}"
        return self.emit(text, x.shape, math.inf, None, [x, updates, indices], "body" + self.body(self.combiner()))

    def region(self, x, first):
        """Ends a region that maps `x` to a tensor of its shape."""
        steps = [self.elementwise, self.reverse, self.dynamic_update_slice, self.scan]
        for _ in range(2):
            x = self.shrink(self.rng.choice(steps)(x))
        self.lines.append(f"treadle.yield {names([*first, x])} : {types([*first, x])}\n}}")

    def loop(self, x):
        zero = self.constant(0, (), "i32")
        last, result = self.fresh((), "i32"), self.fresh(x.shape, bound=LARGEST_FACTOR)
        kinds = types([zero, x])
        self.lines.append(f"{names([last, result])} = treadle.while ({names([zero, x])}) : ({kinds}) -> ({kinds})")
        for region in ("cond", "body"):
            i, state = self.fresh((), "i32"), self.fresh(x.shape, bound=LARGEST_FACTOR)
            self.lines.append(f"{region}({i.name}: {i.type}, {state.name}: {state.type}) {{")
            if region == "cond":
                self.lines.append(
                    f"{i.name}c = treadle.compare lt {names([i, self.constant(3, (), 'i32')])} : {i.type}"
                )
                self.lines.append(f"treadle.yield {i.name}c : tensor<i1>\n}}")
            else:
                self.region(state, [self.emit(f"add {names([i, self.constant(1, (), 'i32')])}", (), element="i32")])
        return self.annotate(result)

    def branch(self, x):
        which = self.parameter(np.asarray(self.rng.randrange(2), np.int32), "i32", 0)
        result = self.fresh(x.shape, bound=LARGEST_FACTOR)
        for opening in (f"{result.name} = treadle.case {which.name} : ({which.type}) -> {x.type} {{", ", {"):
            self.lines.append(opening)
            self.region(x, [])
        return self.annotate(result)

    def manual(self, x):
        y = self.fresh(x.shape, bound=2 * x.bound)
        chosen = self.annotator and self.annotator.choose_manual(x.shape)
        if not chosen:
            self.lines.append(f"{y.name} = treadle.add {x.name}, {x.name} : {x.type}")
            return y
        axis, sharding, shape = chosen
        shard = y._replace(name=y.name + "a", shape=shape)
        self.lines.append(
            f"{y.name} = treadle.manual ({x.name}) axes [{axis}] in [{sharding}] out [{sharding}] "
            f": ({x.type}) -> {x.type} body({shard.name}: {shard.type}) {{\n"
            f"{y.name}b = treadle.add {shard.name}, {shard.name} : {shard.type}\n"
            f"treadle.yield {y.name}b : {shard.type}\n}}"
        )
        return y


STEPS = """elementwise elementwise broadcast transpose reshape reshape slice slice reverse pad concatenate dynamic_slice
dynamic_update_slice reduce reduce scan sort contract contract reduce_window select_and_scatter convolution convolution
convolution gather gather scatter scatter loop branch manual""".split()


def generate(seed, annotator):
    """The program depends on the seed alone. Without an annotator, it has no shardings."""
    writer = Steps(seed, annotator)
    values = [writer.argument(writer.shape(writer.rng.choice([1, 2, 2, 3, 3, 4])))]
    for _ in range(writer.rng.randint(2, 4)):
        usable = [x for x in values if 0 < x.rank <= 4 and math.prod(x.shape) <= MOST_ELEMENTS]
        x = writer.shrink(usable[-1])
        while not (made := getattr(writer, writer.rng.choice(STEPS))(x)):
            pass
        values.append(made)
    results = [x for x in values[1:-1] if writer.rng.random() < 0.3 or x not in usable] + values[-1:]
    signature = ", ".join(x.type + writer.attribute(x.shape, 0.5) for x in results)
    lines = [f"func.func @main({', '.join(writer.parameters)}) -> ({signature}) {{", *writer.lines]
    text = "\n".join([*lines, f"return {names(results)} : {types(results)}", "}"])
    return Program((annotator.header if annotator else "") + text + "\n", writer.arguments)
