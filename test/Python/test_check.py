"""TREADLE_CHECK finds the faults that test/Check plants in the compiler, and raises no false alarm."""

import inspect
import os
import re
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import treadle

RANDOM = np.random.default_rng(0)
X, W = RANDOM.standard_normal((13, 67), np.float32), RANDOM.standard_normal((67, 67), np.float32) / 8


@pytest.fixture
def check(monkeypatch, capfd):
    """Runs a function with the check on, and returns what the check says."""

    def run(function, *args, words="1"):
        with monkeypatch.context() as patch:
            patch.setenv("TREADLE_CHECK", words)
            jax.block_until_ready(jax.jit(lambda *args: function(*args))(*args))
        return capfd.readouterr().err

    return run


def model(x, w):
    hidden = jnp.tanh(jnp.sin(x) @ w)
    shifted = jnp.exp(hidden) - x
    product = jnp.sin(shifted + 1) @ w
    changed = product.at[3].set(x[0]) @ w
    both = jnp.tanh(changed @ w * 0.5) * product
    return jnp.abs(both).sum(1) * 2


@pytest.mark.parametrize(
    ("faulty", "stage", "line", "kept"),
    [
        ("treadle-fuse", "fuse", 2, "exp"),
        ("treadle-plan-buffers", "buffers", 6, "dynamic_update_slice|scatter"),
        ("treadle-cpu-emit-kernels", "kernels", 6, "reduce"),
    ],
)
def test_a_planted_fault_is_found_and_shrunk(faulty, stage, line, kept, build_folder, tmp_path):
    (tmp_path / "model.mlir").write_text(jax.jit(model).lower(X, W).as_text(debug_info=True))
    np.savez(tmp_path / "inputs.npz", X, W)
    variables = {"LD_PRELOAD": str(build_folder / "lib/libTreadleTestPreload.so"), "TMPDIR": str(tmp_path)}

    def run(*args, fault):
        command = [build_folder / "bin/treadle-run", *args, "--check=brief" if len(args) > 3 else "--check"]
        environment = os.environ | variables | {"TREADLE_TEST_FAULT": fault}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    failed = run("model.mlir", "--inputs", "inputs.npz", fault=faulty)
    assert failed.returncode == 1
    assert f"test_check.py:{inspect.getsourcelines(model)[1] + line} " in failed.stderr
    assert f"The first stage that goes wrong is '{stage}'" in failed.stderr

    reduced = Path(re.search(r"(\S+) is a shrunk program", failed.stderr)[1])
    assert reduced.parent.stat().st_mode & 0o777 == 0o700
    ops = re.findall(r"= treadle\.(?!constant|fusion)(\w+)", reduced.read_text())
    assert len(ops) <= 7, ops
    assert any(re.fullmatch(kept, op) for op in ops)
    replay = [reduced, "--inputs", reduced.with_name("inputs.safetensors"), "--threads=1"]
    assert f"'{stage}'" in run(*replay, fault=faulty).stderr
    assert run(*replay, fault="none").returncode == 0


def windows(x, w):
    image = x[None, :, :, None] * w[0, :4]
    kernel = w[:9, :12].reshape(3, 3, 2, 6)
    numbers = ("NHWC", "HWIO", "NHWC")
    features = lax.conv_general_dilated(image, kernel, (1, 2), ((1, -1), (2, 1)), (2, 1), (1, 2), numbers, 2)
    return jnp.square(lax.reduce_window(features, -jnp.inf, lax.max, (1, 2, 3, 1), (1, 2, 2, 1), "SAME")).sum()


def integers(x, w):
    n, m = (x * 40).astype(jnp.int8), (w[:13] * 20).astype(jnp.int8)
    bits = lax.clz(n) + lax.population_count(n) + (n << m) + (n >> m) + lax.shift_right_logical(n, m)
    return lax.div(n, m), lax.rem(n, m), bits, jnp.sign(n) ^ abs(m) | ~n, n.astype(jnp.uint32) // 3, n @ m.T


def functions(x, w):
    unary = lax.cbrt, lax.erf, lax.erfc, lax.expm1, lax.log1p, lax.rsqrt, lax.tan, lax.cos, lax.round, jax.nn.sigmoid
    narrow = x.astype(jnp.bfloat16), x.astype(jnp.float16)
    return [f(y) for f in unary for y in (x, *narrow)], lax.atan2(x, w[:13]), abs(x) ** w[:13], x % w[:13], 1e-38 * x


def indexing(x, w):
    order = jnp.argsort(x[0])
    spread = jnp.zeros(9).at[order % 11].add(x[1]), x.at[:, order[:5]].max(w[:13, :5])
    return x[:, order], spread, lax.top_k(w.ravel(), 3), jnp.cumsum(x, 1), x.argmax(0), lax.cummax(x, 0, reverse=True)


def chaos(x, w):
    """Each step doubles the error of the last, so the final values have no digit in common with exact ones."""
    for _ in range(4):
        x = lax.fori_loop(0, 30, lambda _, x: jnp.sin(9 * x @ w + 1), x)
    return x, x > 0


PROGRAMS = {
    "gradient": jax.grad(lambda x, w: model(x, w).sum(), (0, 1)),
    "windows": jax.grad(windows, (0, 1)),
    "integers": integers,
    "functions": functions,
    "indexing": indexing,
    "chaos": chaos,
    "stencil": lambda x, w: lax.fori_loop(0, 9, lambda _, w: jnp.roll(w, 1, 0) - w / 2, jnp.tile(w, (3, 3))),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_right_program_passes(name, check):
    said = check(PROGRAMS[name], X, W)
    assert re.search(r"checked \S+: [1-9]\d* kernels? agrees? with the reference, and the rewrites agree", said)
    assert "x kernel, as" not in said


def test_effects_happen_once_and_calls_are_listed(check):
    seen = []

    def step(i, x):
        jax.debug.callback(lambda i: seen.append(int(i)), i, ordered=True)
        return jnp.fft.fft(x).real

    said = check(lambda x: lax.fori_loop(0, 7, step, x), X)
    assert seen == list(range(7))
    assert "loops ended" not in said
    assert "not checked: 1 x call treadle.fft" in said


def test_a_loop_of_unknown_length_is_ended(check):
    said = check(lambda x, n: lax.fori_loop(0, n, lambda _, x: jnp.sin(x), x), X, 7)
    assert "with loops ended after 4 trips" in said


def test_a_fault_that_only_later_trips_show(build_folder, python):
    code = """
        import jax, jax.numpy as jnp
        step = lambda i, x: jnp.where(i == 6, jnp.exp(x) - x, x)
        jax.jit(lambda x: jax.lax.fori_loop(0, 7, step, x))(jnp.ones(5)).block_until_ready()
    """
    preload = str(build_folder / "lib/libTreadleTestPreload.so")
    run = python(code, TREADLE_CHECK="brief", TREADLE_TEST_FAULT="treadle-fuse", LD_PRELOAD=preload)
    assert "The first stage that goes wrong is 'fuse'" in run.stderr


def test_only_the_first_run_is_checked_and_donates_once(monkeypatch, capfd):
    monkeypatch.setenv("TREADLE_CHECK", "1")
    add = jax.jit(lambda x: x + 1, donate_argnums=0)
    np.testing.assert_array_equal(add(add(jax.device_put(X))), X + 1 + 1)
    assert capfd.readouterr().err.count("treadle: checked") == 1


def test_nothing_is_added_when_it_is_off(check):
    assert check(jnp.tanh, X, words="0") == ""


def overflow(x):
    safe = jnp.where(x > 0, jnp.log(x), 0)
    large = lax.fori_loop(0, 11, lambda _, x: x * 1e4, safe)
    return (large - large[::-1]).sum()


@pytest.mark.parametrize(("words", "line", "message"), [("nan", 3, "'sub' makes the first NaN"), ("inf", 2, "'mul'")])
def test_the_first_nan_or_infinity_is_located(words, line, message, check):
    place = f"test_check.py:{inspect.getsourcelines(overflow)[1] + line}"
    with pytest.raises(jax.errors.JaxRuntimeError, match=f"{place} [^:]*(:\\d+)?: {message}"):
        check(overflow, X, words=words)


def test_packed_weights_and_dynamic_sizes(monkeypatch, capfd, tmp_path):
    (rows,) = jax.export.symbolic_shape("rows")
    exported = jax.export.export(jax.jit(lambda x, w: jnp.tanh(x @ w) @ w.T))(
        jax.ShapeDtypeStruct((rows, 67), X.dtype), W
    )
    np.savez(tmp_path / "weights.npz", w=W)
    monkeypatch.setenv("TREADLE_CHECK", "1")
    for size, skips in (13, False), (5, True):
        options = {"shapes": {"x": (range(1, 14), 67)}, "weights": tmp_path / "weights.npz"}
        (result,) = treadle.Client().compile(exported.mlir_module_serialized, **options)(X[:size])
        np.testing.assert_allclose(result, np.tanh(X[:size].astype(np.float64) @ W) @ W.T, atol=1e-5)
        said = capfd.readouterr().err
        assert "the rewrites agree" in said
        assert "x kernel" not in said
        assert ("that may have any value" in said) == skips


def test_a_byte_that_is_no_boolean_may_be_read_either_way(check):
    flags = jax.device_put(np.arange(67, dtype=np.uint8).view(bool))
    assert "1 kernel agrees" in check(jnp.where, flags, X, W[:13])


def test_what_cannot_be_checked_is_said(build_folder, tmp_path):
    (tmp_path / "one.mlir").write_text(jax.jit(lambda: jnp.arange(3)).lower().as_text())
    tools = build_folder / "bin"
    subprocess.run([tools / "treadle-compile", "one.mlir", "--emit=shared", "-o", "one.so"], cwd=tmp_path, check=True)
    said = subprocess.check_output([tools / "treadle-run", tmp_path / "one.so", "--check"], stderr=subprocess.STDOUT)
    assert b"treadle: not checked" in said


def test_a_kernel_that_is_too_large_is_listed(check):
    said = check(lambda x: (x[:, None] * x).max(), np.ones(11587, np.float32))
    assert "the rewrites were not checked, as it is too large" in said
    assert "x kernel, as it is too large" in said


def test_an_unknown_word_is_refused(check):
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"TREADLE_CHECK: expected .* but got 'nans'"):
        check(jnp.tanh, X, words="nans")
