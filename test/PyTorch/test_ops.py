"""The lowerings of ATen's ops, against eager PyTorch. OpInfo covers float32, so most of this is about other types."""

import itertools
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close, make_tensor

import treadle

ROOT = Path(__file__).parents[2]
INTEGERS = [torch.uint8, torch.int8, torch.int32, torch.int64]
NARROW = [torch.bfloat16, torch.float16]


def draw(*shape, dtype=torch.float32, **options):
    return make_tensor(shape, dtype=dtype, device="cpu", **options)


def with_gradients(function, *inputs):
    inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
    results = function(*inputs)
    weights = [torch.linspace(-1, 2, y.numel()).view(y.shape).bfloat16().to(y.dtype) for y in results]
    return results, torch.autograd.grad(results, [x for x in inputs if x.requires_grad], weights)


def test_sample_of_opinfo():
    script = ROOT / "tools/conformance/torch_cases.py"
    command = [sys.executable, script, "--every", "7", "--samples", "2", "--at-least", "83"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_type_promotion(compile):
    def function(tensors, scalars):
        pairs = [*itertools.combinations(tensors, 2), *itertools.product(tensors, [*scalars, True, 3, 2.5])]
        return [(x + y, x < y, x / y, torch.where(x > 1, x, y)) for x, y in pairs]

    tensors = [draw(5, dtype=dtype) for dtype in (torch.bool, torch.uint8, torch.int8, torch.bfloat16, torch.float16)]
    scalars = [torch.tensor(2), torch.tensor(1.5, dtype=torch.float64)]
    assert_close(compile(function)(tensors, scalars), function(tensors, scalars), equal_nan=True)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers(compile, dtype):
    def function(x, y):
        quotients = x // y, x % y, x.fmod(y), x.div(y, rounding_mode="trunc"), x / y
        bits = x & y, x | 5, x ^ y, ~x, x << 2, x >> 1
        totals = x.sum(0), x.prod(1), x.cumsum(1), x.max(1), x.argmin(), x.sort(stable=True), x.any(0), x @ y.T
        return quotients, bits, totals, x * y - 7, x**3, x.sign(), x.abs(), x.round(), x.clamp(1, 5), x.exp2()

    x, y = draw(3, 7, dtype=dtype), draw(3, 7, dtype=dtype, exclude_zero=True)
    assert_close(compile(function)(x, y), function(x, y))


def test_booleans(compile):
    def function(x, y):
        totals = x.sum(1), x.all(0), x.any(), x.amax(1), x.cumsum(0), x.max(0), x.sort(stable=True)
        return totals, x + y, x * y, x ^ y, ~x, x > y, x.float(), x.masked_fill(y, True), torch.cat([x, y]).tril()

    x, y = draw(3, 7, dtype=torch.bool), draw(3, 7, dtype=torch.bool)
    assert_close(compile(function)(x, y), function(x, y))


def test_integer_division_by_zero_raises(compile):
    with pytest.raises(treadle.Error, match="division by zero"):
        compile(lambda x, y: x // y)(torch.tensor([4, 5]), torch.tensor([2, 0]))


def test_special_values(compile):
    def function(x):
        column, rows = x[:, None], torch.stack([x, x.flip(0), x.nan_to_num(0.0)])
        pairs = [op(column, x) for op in (torch.floor_divide, torch.remainder, torch.maximum, torch.fmin, torch.pow)]
        ranks = rows.max(1), rows.argmin(1), rows.cummax(1), rows.sort(stable=True), rows.median(1).values
        return pairs, ranks, x.relu(), x.sign(), x**0.5, x.frexp(), F.adaptive_avg_pool1d(x[None, :5], 3)

    x = torch.tensor([torch.inf, 0.1, -0.0, 1.0, -2.5, torch.nan, 1e-30, -torch.inf])
    assert_close(compile(function)(x), function(x), equal_nan=True)


def run_layers(x, kernel, scale, classes):
    """Each result is one op from the inputs, so that eager PyTorch rounds it once too."""
    rows = x.flatten(2)
    return (
        F.conv2d(x, kernel, scale, padding=1, groups=2),
        F.conv_transpose2d(x, kernel, stride=2, output_padding=1, groups=2),
        F.batch_norm(x, None, None, scale, scale, training=True),
        F.group_norm(x, 2, scale, scale),
        F.layer_norm(x.movedim(1, -1), [4], scale, scale),
        F.max_pool2d(x, 3, 2, 1),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
        F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], is_causal=True, enable_gqa=True),
        F.nll_loss(rows[:, 0], classes),
        F.embedding(classes, kernel.flatten(1)),
        F.gelu(x),
        F.silu(x),
        rows.softmax(-1),
        rows.log_softmax(-1),
        rows @ rows.mT,
        x.mean((0, 2)),
        x.var(1),
    )


@pytest.mark.parametrize("dtype", [*NARROW, torch.float64], ids=str)
def test_layers_in_other_floats(compile, dtype):
    inputs = [torch.randn(shape, dtype=dtype) for shape in ((3, 4, 7, 5), (4, 2, 3, 3), (4,))]
    classes = torch.tensor([3, 0, 3])
    results, gradients = with_gradients(compile(run_layers), *inputs, classes)
    exact, exact_gradients = with_gradients(run_layers, *(x.double() for x in inputs), classes)
    # A narrow result is rounded once. A gradient is a sum of rounded terms.
    step = max(torch.finfo(dtype).eps, 1e-12)
    assert {x.dtype for x in (*results, *gradients)} == {dtype}
    assert_close(results, exact, rtol=step, atol=step / 100, check_dtype=False)
    for ours, theirs in zip(gradients, exact_gradients, strict=True):
        assert_close(ours.double(), theirs, rtol=0, atol=4 * step * theirs.abs().max().item())


def test_layers_with_a_dynamic_batch(compile, count_calls):
    def run(x, kernel, scale, classes):
        torch._dynamo.mark_dynamic(x, 0)
        torch._dynamo.mark_dynamic(classes, 0)
        return compiled(x, kernel, scale, classes)

    compiled, lowered = compile(run_layers), count_calls("treadleTorchLower")
    kernel, scale = torch.randn(4, 2, 3, 3, dtype=torch.float64), torch.randn(4, dtype=torch.float64)
    for batch in (3, 11):
        inputs = torch.randn(batch, 4, 7, 5, dtype=torch.float64), kernel, scale, torch.randint(4, (batch,))
        assert_close(with_gradients(run, *inputs), with_gradients(run_layers, *inputs))
    assert len(lowered) == 2


def test_moves_with_dynamic_sizes(compile, count_calls):
    def function(x, index):
        rows = torch.arange(x.shape[0])
        updated = x.clone()
        updated[1:, -1] = x[:-1, 0]
        updated[::2] += 1
        moves = torch.cat([x, x[-2:]]), x.flip(1), x.repeat(2, 1), F.pad(x, (1, 2, 0, 1)), x.reshape(-1), updated
        picks = x[rows, index], x.gather(1, index[:, None]), x.index_put((rows, index), x[:, 0], True), x[:, index]
        return *moves, *picks, x.tril(), x.mean(1), x.var(0), x.cumsum(1), x.max(1).values, x.sort().values

    compiled, lowered = compile(function, dynamic=True), count_calls("treadleTorchLower")
    for shape in (5, 7), (13, 11):
        x, index = torch.randn(shape, dtype=torch.float64), torch.randint(shape[1], shape[:1])
        assert_close(with_gradients(compiled, x, index), with_gradients(function, x, index))
    assert len(lowered) == 2


@pytest.mark.parametrize("dtype", NARROW, ids=str)
def test_narrow_floats_compute_in_f32(compile, dtype):
    def function(x):
        return x.sum(), x.mean(), x.cumsum(0), x @ x, x * 1.003, x.mul(300).mul(100).mul(1e-5)

    x = draw(4099, dtype=dtype, low=0.5, high=1.5)
    assert_close(compile(function)(x), function(x))


def test_autocast(compile):
    model = torch.nn.Sequential(
        torch.nn.Conv1d(3, 8, 3), torch.nn.GELU(), torch.nn.Linear(11, 7), torch.nn.LayerNorm(7), torch.nn.Softmax(-1)
    )
    x = torch.randn(5, 3, 13)
    with torch.autocast("cpu", torch.bfloat16):
        (actual,), (gradient,) = with_gradients(compile(lambda x: (model(x),)), x)
        (expected,), (expected_gradient,) = with_gradients(lambda x: (model(x),), x)
    assert actual.dtype == torch.bfloat16
    assert_close(actual, expected)
    assert_close(gradient, expected_gradient, rtol=0, atol=2**-6 * expected_gradient.abs().max().item())


def test_attention_with_a_wholly_masked_row(compile):
    def function(queries, keys, values, mask):
        return (F.scaled_dot_product_attention(queries, keys, values, mask, scale=0.3),)

    mask = torch.rand(2, 1, 7, 11) > 0.4
    mask[1, 0, 3] = False
    inputs = [torch.randn(2, 3, length, 5) for length in (7, 11, 11)]
    assert_close(with_gradients(compile(function), *inputs, mask), with_gradients(function, *inputs, mask))


@pytest.mark.parametrize("axes", [(0, 1), (1, 0)])
def test_gradients_that_reuse_a_factorisation(compile, axes):
    def function(a):
        return a.det(), a.slogdet()[1], torch.linalg.solve(a, a[0].exp())

    a = torch.randn(5, 5, dtype=torch.float64).permute(axes)
    assert_close(with_gradients(compile(function), a), with_gradients(function, a))


def test_dropout_draws_as_eager_does_in_any_layout(compile):
    def function(x):
        return F.dropout(x, 0.3), F.dropout(x.permute(2, 0, 1) * 2, 0.3), F.dropout(x[:1, ::2].mT.expand(2, 7, 3), 0.3)

    x = torch.randn(3, 5, 7)
    torch.manual_seed(1)
    actual = compile(function)(x)
    torch.manual_seed(1)
    assert_close(actual, function(x))


def test_weight_norm(compile):
    def function(direction, length):
        return (torch._weight_norm(direction, length, 0),)

    inputs = torch.randn(5, 3, 7), torch.randn(5, 1, 1)
    assert_close(with_gradients(compile(function), *inputs), with_gradients(function, *inputs))


def test_ops_on_lists(compile):
    def step(weights, gradients):
        norms = torch.stack(torch._foreach_norm(gradients))
        moments = torch._foreach_lerp(weights, torch._foreach_mul(gradients, 1 / norms.sum()), 0.1)
        roots = torch._foreach_add(torch._foreach_sqrt(torch._foreach_abs(gradients)), 1e-3)
        torch._foreach_addcdiv_(weights, moments, roots, [-0.1, -0.2])
        return weights

    weights, gradients = [torch.randn(3, 5).T, torch.randn(7)], [torch.randn(5, 3), torch.randn(7)]
    expected = step([weight.clone() for weight in weights], gradients)
    assert_close(compile(step)(weights, gradients), expected)


INDEXED = {
    "embedding": lambda x, i: F.embedding(i, x),
    "index": lambda x, i: x[i],
    "index_put": lambda x, i: x.index_put((i,), x[0]),
    "gather": lambda x, i: x.gather(0, i[None]),
    "scatter": lambda x, i: x.scatter(0, i[None], 2.0),
    "scatter_add": lambda x, i: x.scatter_add(0, i[None], x),
    "index_select": lambda x, i: x.index_select(1, i),
    "index_add": lambda x, i: x.index_add(0, i, x[:2]),
    "index_copy": lambda x, i: x.index_copy(0, i, x[:2]),
    "index_fill": lambda x, i: x.index_fill(0, i, 2.0),
    "take": lambda x, i: x[0].take(i),
    "max_unpool": lambda x, i: F.max_unpool1d(x[:1, :2], i[None], 2, output_size=[5]),
    "cross_entropy": lambda x, i: F.cross_entropy(x[:2], i, ignore_index=7),
}


@pytest.mark.parametrize("function", INDEXED.values(), ids=INDEXED)
def test_indices_are_valid_where_eager_accepts_them(compile, function):
    compiled, x = compile(function), torch.randn(5, 5)
    for last in (4, 5, 7, -1, -5, -6, 2**32):
        index = torch.tensor([1, last])
        try:
            expected = function(x, index)
        except (IndexError, RuntimeError):
            with pytest.raises(IndexError, match="index out of range"):
                compiled(x, index)
        else:
            assert_close(compiled(x, index), expected)
