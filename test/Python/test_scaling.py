"""Kernels have work for many threads, and give the same bits however it is cut. The model of that is checked too."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import scaling
import treadle
from sweep_cases import CASES, Inputs

BENCH = str(Path(scaling.__file__).parent)
RANDOM = np.random.default_rng(5)
PREFIXES = {"": 1, "k": 1e3, "M": 1e6, "G": 1e9}
# What one core does in a millisecond, at half of its peak and from main memory.
FLOPS_PER_MS, BYTES_PER_MS = 1e8, 2e7


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def add_rows(indices, rows):
    sums = np.zeros((1009, rows.shape[1]))
    np.add.at(sums, indices, rows)
    return sums


def scatter(indices, rows):
    return jax.ops.segment_sum(rows, indices, 1009)


PROGRAMS = {
    "one block along K": (jnp.matmul, np.matmul, normal(211, 67), normal(67, 1031)),
    "several blocks along K": (jnp.matmul, np.matmul, normal(401, 1021), normal(1021, 701)),
    "a tree along K": (jnp.matmul, np.matmul, normal(199, 4801), normal(4801, 359)),
    "packed operands": (lambda a, b: a.T @ b.T, lambda a, b: a.T @ b.T, normal(601, 307), normal(461, 601)),
    "a batch": (jnp.matmul, np.matmul, normal(3, 101, 523), normal(3, 523, 263)),
    "decoding": (jnp.matmul, np.matmul, normal(13, 1021), normal(1021, 2053)),
    "split along K": (lambda a, b: a.T @ b, lambda a, b: a.T @ b, normal(10_007, 97), normal(10_007, 41)),
    "columns": (lambda x: x.sum(0), lambda x: x.sum(0), normal(1409, 1399)),
    "scatter by pages": (scatter, add_rows, RANDOM.integers(0, 1009, 20_011), normal(20_011, 67)),
    "scatter by columns": (scatter, add_rows, RANDOM.integers(0, 1009, 1013), normal(1013, 2053)),
    "scan": (lambda x: lax.cumsum(x), np.cumsum, normal(1_048_583)),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_any_cut_gives_the_same_bits(name, monkeypatch):
    function, reference, *arguments = PROGRAMS[name]
    compiled = jax.jit(function).lower(*arguments).compile()
    want = reference(*(x.astype(np.float64) if x.dtype.kind == "f" else x for x in arguments))
    whole = np.asarray(compiled(*arguments))
    np.testing.assert_allclose(whole, want, 0, 2e-5 * np.abs(want).mean())
    loops = scaling.trace(lambda: compiled(*arguments), 64)["otherData"]["loops"]
    assert max(loop["threads"] for loop in loops) >= 32
    with treadle.profile():
        for threads in (1, 3, 7, 29, 61, 1021):
            monkeypatch.setenv("TREADLE_MODEL_THREADS", str(threads))
            # Memory that is used again must not hold the right result already.
            compiled(*(np.zeros_like(x) for x in arguments)).block_until_ready()
            assert np.asarray(compiled(*arguments)).tobytes() == whole.tobytes(), threads


def test_kernels_side_by_side(python):
    code = """
    import subprocess, jax, numpy as np
    from compare_sharding import COMPILER
    random = np.random.default_rng(0)
    rows = [random.normal(size=size).astype(np.float32) for size in (1009, 3001, 2003, 4001, 97, 3511)]
    matrices = [random.normal(size=(size, size)).astype(np.float32) for size in (67, 131, 89, 101)]

    def function(xp, rows, matrices):
        ordered, sums, squares = [xp.sort(x) for x in rows], [xp.cumsum(x) for x in rows], [a @ a.T for a in matrices]
        return [xp.sort(a * b) for a, b in zip(ordered, sums)], [a @ a.T / 100 for a in squares]

    want = function(np, *jax.tree.map(np.float64, (rows, matrices)))
    compiled = jax.jit(lambda *arguments: function(jax.numpy, *arguments))
    text = compiled.lower(rows, matrices).as_text()
    described = subprocess.check_output([COMPILER, "-", "--emit", "describe", "-o", "-"], input=text, text=True)
    assert described.count("%arg0[72]") >= 4, "too few kernels set `deferrableBuffers`"
    for _ in range(20):
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-5, 1e-3), compiled(rows, matrices), want)
    """
    process = python(code, TREADLE_THREADS="61", PYTHONPATH=BENCH)
    assert process.returncode == 0, process.stderr


def test_a_data_parallel_step_makes_few_all_reduces(python):
    code = """
    import jax, sharded_workloads
    step, arguments = sharded_workloads.WORKLOADS["data_parallel"]()
    text = jax.jit(step).lower(*arguments).compile().as_text()
    assert 1 <= text.count('"treadle.all_reduce"') <= 4
    assert '"treadle.finish_collective"' in text
    """
    process = python(code, TREADLE_CPU_DEVICES="4", PYTHONPATH=BENCH)
    assert process.returncode == 0, process.stderr


def test_stages_on_two_devices_overlap(python):
    """The second stage of one batch ends only once the first stage of the next has run."""
    code = """
    import threading, jax, numpy as np
    has_begun = threading.Event()

    def stage(callback):
        return jax.jit(lambda x: jax.pure_callback(callback, x, x) + 1)

    first = stage(lambda x: (x == 10 and has_begun.set(), x)[1])
    second = stage(lambda x: x * np.float32(has_begun.wait(30)))
    early, late = jax.devices()
    results = [second(jax.device_put(first(jax.device_put(np.float32(x), early)), late)) for x in (5, 10)]
    assert results == [7, 12]
    """
    process = python(code, TREADLE_CPU_DEVICES="2")
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("seed", [0, 3])
def test_a_kernel_of_a_millisecond_can_use_32_threads(seed):
    large, narrow = 0, []
    for name, build in CASES.items():
        case = build(Inputs(name, seed))
        with jax.enable_x64(case.x64):
            report = treadle.explain(case.function, *case.arguments)
        pattern = r"kernel +([\d.]+) (\w?)FLOP +([\d.]+) (\w?)B .* (\d+) threads?"
        for flops, flops_prefix, size, size_prefix, threads in re.findall(pattern, report):
            ms = (
                float(flops) * PREFIXES[flops_prefix] / FLOPS_PER_MS
                + float(size) * PREFIXES[size_prefix] / BYTES_PER_MS
            )
            large += ms >= 1
            narrow += [name] * (ms >= 1 and int(threads) < 32)
    assert large > 20
    assert not narrow


def test_the_replay_steals_from_the_back():
    assert scaling.replay([3, 1, 1, 1], 1) == 6
    assert scaling.replay([5, 2, 1, 1], 2) == 5
    assert scaling.replay([1, 1, 2, 5], 2) == 7


def test_a_prediction_has_the_pool_and_the_bandwidth():
    loop = {"threads": 4, "count": 10, "bytes": 0, "chunks": [1e-3] * 8}
    assert scaling.predict(loop, 1e-5) == pytest.approx(2.2e-3)
    assert scaling.predict(loop | {"bytes": scaling.BYTES_PER_SECOND}, 1e-5) == pytest.approx(10)


def test_the_model_names_a_serial_call():
    x = jax.device_put(normal(211, 211))
    function = jax.jit(lambda x: jnp.linalg.eigh(x @ x.T))
    parts = scaling.model([scaling.trace(lambda: function(x), 8) for _ in range(2)], 0)
    assert "treadle.lapack.syevd on 1" in parts
    assert any(re.fullmatch("contract .* on 8", name) for name in parts)


def test_a_bad_number_of_threads_is_refused(monkeypatch):
    monkeypatch.setenv("TREADLE_MODEL_THREADS", "many")
    with treadle.profile(), pytest.raises(jax.errors.JaxRuntimeError, match="must be a positive number"):
        jnp.sin(normal(100_003)).block_until_ready()
