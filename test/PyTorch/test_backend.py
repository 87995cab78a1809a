"""What torch.compile does with the back end: semantics, fallback, errors and reports."""

import ctypes
import re
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import treadle
import treadle.torch
from treadle.torch import _part


def test_is_found_by_name_and_needs_no_jax_or_compiler():
    code = """if True:
        import sys, treadle
        assert "torch" not in sys.modules
        import torch
        x = torch.linspace(0, 1, 7)
        torch.testing.assert_close(torch.compile(lambda x: x.tanh() + 1, backend="treadle")(x), x.tanh() + 1)
        assert "treadle.torch" in sys.modules and "jax" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], check=True, timeout=300, env={"PATH": ""})


def test_our_own_workers_sleep_through_a_call(compile):
    def count_switches():
        threads = [path.read_text() for path in Path("/proc/self/task").glob("*/status")]
        return [re.findall(r"ctxt_switches.*", status) for status in threads if "treadle-worker" in status]

    function, x = compile(lambda x: (x @ x.T).tanh()), torch.randn(509, 521) / 9
    assert_close(function(x), (x.double() @ x.double().T).tanh().float())
    before = count_switches()
    for _ in range(20):
        function(x)
    assert count_switches() == before


@pytest.mark.parametrize(("size", "teams"), [(13, []), (211, [3])])
def test_a_large_enough_call_uses_the_threads_of_pytorch(size, teams, compile, monkeypatch):
    real, sizes, types = _part._find_fork_join(), [], (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)

    @ctypes.CFUNCTYPE(None, *types)
    def fork_join(*arguments):
        sizes.append(arguments[2])
        real(*(type(value) for type, value in zip(types, arguments, strict=True)))

    monkeypatch.setattr(_part, "_find_fork_join", lambda: fork_join)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    x = torch.randn(size, size) / 9
    assert_close(compile(torch.mm)(x, x), (x.double() @ x.double()).float())
    assert sizes == teams


def test_calls_from_several_threads(compile):
    layer = torch.nn.Linear(131, 257).requires_grad_(False)
    function, inputs = compile(layer), torch.randn(16, 127, 131).unbind()
    function(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(function, inputs)), list(map(layer, inputs)))


LAYOUTS = {
    "dense": lambda x: x,
    "permuted": lambda x: x.permute(2, 0, 1),
    "offset": lambda x: x[1:],
    "gaps": lambda x: x[:, ::2, 1:],
    "expanded": lambda x: x[:, :1].expand(3, 5, 7),
    "empty": lambda x: x[:0],
    "negated": lambda x: torch.complex(x, x).conj().imag,
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_strides(name, compile):
    def function(x):
        return x * 2, x.transpose(0, 1).sin(), x.contiguous().cos()

    x = LAYOUTS[name](torch.randn(3, 5, 7))
    assert_close(compile(function)(x), function(x), check_stride=name != "empty")


def test_a_gradient_of_zeros_that_has_no_memory(compile):
    """That is what PyTorch gives as the gradient of sgn."""
    x = torch.randn(7, requires_grad=True)
    first, second = compile(lambda x: (x.exp(), x.sin()))(x)
    assert_close(torch.autograd.grad([first.sgn(), second], x, [torch.ones(7)] * 2), (x.cos(),))


def test_dense_tensors_cross_without_copies(compile, count_calls):
    calls, x = count_calls("treadleTorchCall"), torch.randn(37, 41).T
    y = compile(torch.sin)(x)
    ((_, _, _, inputs, _, outputs, _),) = calls
    assert (list(inputs), list(outputs)) == ([x.data_ptr()], [y.data_ptr()])


@pytest.mark.parametrize("function", [lambda x: (x @ x).sort().values.tanh(), lambda x: torch.linalg.cholesky_ex(x).L])
def test_a_tensor_may_begin_at_any_byte(function, compile):
    """The arrays of a safetensors file can."""
    x = torch.frombuffer(bytearray(4 * 67 * 67 + 1), dtype=torch.float32, offset=1).view(67, 67)
    x.copy_(torch.randn(67, 301).cov())
    assert_close(compile(function)(x), function(x.double()).float())


def test_results_that_are_views_share_memory(compile):
    def function(x):
        y = x.exp()
        return x[1:].T, y, y.view(-1)[2:]

    x = torch.randn(3, 5)
    results = of_input, y, of_result = compile(function)(x)
    assert_close(results, function(x))
    assert (of_input.data_ptr(), of_result.data_ptr()) == (x[1].data_ptr(), y[0, 2].data_ptr())


def test_updates_in_place(compile):
    def function(x, y):
        x[1:, ::2].mul_(y).add_(1)
        y.copy_(x[0, :3])
        return x.sum(0)

    ours = torch.randn(4, 5), torch.randn(3)
    theirs = [tensor.clone() for tensor in ours]
    assert_close([compile(function)(*ours), *ours], [function(*theirs), *theirs])


def test_gradients_and_running_statistics(compile):
    def train(wrap):
        torch.manual_seed(1)
        layers = torch.nn.Conv2d(3, 5, 3), torch.nn.BatchNorm2d(5), torch.nn.Dropout(0.3), torch.nn.GELU()
        model, x = torch.nn.Sequential(*layers), torch.randn(2, 3, 7, 7, requires_grad=True)
        wrap(model)(x).square().mean().backward()
        return model.state_dict(), x.grad, [parameter.grad for parameter in model.parameters()]

    assert_close(train(compile), train(lambda model: model))


@pytest.mark.parametrize("dynamic", [False, True])
def test_checkpointing_draws_the_same_mask_again(dynamic, compile):
    def function(x):
        return checkpoint(lambda x: torch.nn.functional.dropout(x.sin()).exp(), x, use_reentrant=False) * torch.rand(7)

    def train(wrap):
        torch.manual_seed(1)
        x = torch.randn(5, 7, requires_grad=True)
        return torch.autograd.grad(wrap(function, dynamic=dynamic)(x).sum(), x), torch.rand(3)

    assert_close(train(compile), train(lambda function, dynamic: function))


def test_checkpointed_attention_is_compiled(compile, count_calls):
    def function(x):
        attend = torch.nn.functional.scaled_dot_product_attention
        return checkpoint(lambda x: attend(x * 2, x, x), x, use_reentrant=False)

    calls, x = count_calls("treadleTorchCall"), torch.randn(2, 3, 5, 7, requires_grad=True)
    assert_close(*(torch.autograd.grad(side(x).sin().sum(), x) for side in (compile(function), function)))
    assert len(calls) == 2


def test_a_number_that_changes_is_an_argument(compile, count_calls):
    function, x = compile(lambda x, scale: x * scale + 1), torch.randn(5)
    for scale in 0.3, 0.7:
        function(x, scale)
    compilations = count_calls("treadleTorchLower")
    assert_close(function(x, 1.9), x * 1.9 + 1)
    assert not compilations


@torch.library.custom_op("test::halve", mutates_args=())
def halve(x: torch.Tensor) -> torch.Tensor:
    return x / 2


halve.register_fake(torch.empty_like)


def halve_twice(x):
    return halve(halve(x.sin()).cos()) + x


def test_an_op_that_is_lacking_runs_eagerly_with_one_warning(count_calls):
    calls, x = count_calls("treadleTorchCall"), torch.randn(7)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_close(torch.compile(halve_twice, backend="treadle")(x), halve_twice(x))
    (warning,) = (item for item in caught if item.category is treadle.torch.FallbackWarning)
    assert f"test.halve.default at {__file__}:{halve_twice.__code__.co_firstlineno + 1}" in str(warning.message)
    assert len(calls) == 3


@torch.library.custom_op("test::jitter", mutates_args=["x"])
def jitter(x: torch.Tensor) -> None:
    x.add_(torch.rand_like(x))


def test_a_custom_op_that_updates_in_place_keeps_its_name_and_its_turn_to_draw():
    def function(x):
        jitter(y := x.sin())
        return y * torch.rand(7)

    x = torch.randn(7)
    with torch.random.fork_rng(), pytest.warns(treadle.torch.FallbackWarning, match=r"test\.jitter\.default"):
        result = torch.compile(function, backend="treadle")(x)
    assert_close(result, function(x))


def test_fallback_can_be_an_error(compile):
    with pytest.raises(Exception, match=r"Treadle cannot compile test\.halve\.default at .*test_backend\.py"):
        compile(halve_twice)(torch.randn(7))


@pytest.mark.filterwarnings("ignore::treadle.torch.FallbackWarning")
def test_sizes_that_depend_on_data():
    def function(x):
        chosen = x.sin()[x > 0].exp() * 2
        return chosen, chosen.sum() + x.cos().max().item()

    compiled = torch.compile(function, backend="treadle", fullgraph=True)
    for x in torch.randn(11), torch.randn(11), -torch.ones(11):
        assert_close(compiled(x), function(x))


def test_a_call_whose_bounds_take_too_much_memory(compile):
    """Each of the nine axes gets a bound of 16, which makes 512 GiB."""

    def function(*vectors):
        return sum(x.view(-1, *[1] * axis) for axis, x in enumerate(vectors))

    vectors = [torch.randn(3, dtype=torch.float64) for _ in range(9)]
    for x in vectors:
        torch._dynamo.mark_dynamic(x, 0)
    assert_close(compile(function)(*vectors), function(*vectors))


def test_an_index_out_of_range_raises(compile):
    function, table = compile(lambda table, index: table[index] * 2), torch.randn(5, 3)
    for wrong in 5, -6:
        with pytest.raises(IndexError, match="index out of range"):
            function(table, torch.tensor([0, wrong]))
    assert_close(function(table, torch.tensor([4, -5])), table[[4, 0]] * 2)


def test_another_device_is_refused_by_name(compile):
    with pytest.raises(Exception, match="on the CPU, but an input is on 'meta'"):
        compile(torch.sin)(torch.empty(3, device="meta"))


@pytest.mark.parametrize("arguments", [{"options": {"falback": False}}, {"mode": "max-autotune"}])
def test_an_unknown_option_is_refused(arguments):
    with pytest.raises(Exception, match="one option is 'fallback'"):
        torch.compile(torch.sin, backend="treadle", **arguments)(torch.ones(3))


def test_reports_have_source_lines(compile):
    def function(x):
        return (x @ x.T).softmax(-1)

    compiled, x = compile(function), torch.randn(211, 223)
    line = f"test_backend.py:{function.__code__.co_firstlineno + 1}"
    assert line in treadle.explain(compiled, x)
    with treadle.profile() as profile:
        compiled(x)
    assert line in profile.table
