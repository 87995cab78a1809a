"""Forks, many threads and too little memory: none of them may crash a process or hang it."""

import pytest

MATRIX = "tensor<300x300xf32>"
SQUARE = f"""
func.func @main(%a: {MATRIX}) -> {MATRIX} {{
  %0 = stablehlo.dot %a, %a : ({MATRIX}, {MATRIX}) -> {MATRIX}
  return %0 : {MATRIX}
}}"""
PRELUDE = """
        import os, resource, signal, sys, threading, jax, jax.numpy as jnp, numpy as np, pytest, treadle

        def in_child(work):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                work()
                sys.exit(0)
            assert os.waitpid(child, 0)[1] == 0

        def allow_only(megabytes):
            size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (size + (megabytes << 20), resource.RLIM_INFINITY))
"""


@pytest.fixture
def check(python):
    def check(code, **variables):
        process = python(PRELUDE + f"        SQUARE = {SQUARE!r}\n" + code, **{"TREADLE_THREADS": "3"} | variables)
        assert process.returncode == 0, process.stderr
        assert "OpenBLAS" not in process.stderr

    return check


def test_child_runs_and_compiles_and_its_parent_goes_on(check):
    check("""
        client, a = treadle.Client(), np.ones((300, 300), np.float32)
        program = client.compile(SQUARE)

        def work():
            assert (program(a)[0] == 300).all()
            assert (client.compile(SQUARE.replace("300", "299"))(a[1:, 1:].copy())[0] == 299).all()

        work(), in_child(lambda: None), in_child(work), in_child(lambda: in_child(work)), work()
    """)


def test_child_of_jax_runs_and_refuses_to_compile(check):
    check("""
        x, square = jnp.ones((400, 400)), jax.jit(lambda x: jnp.linalg.qr(x @ x)[1][0, 0])
        lowered = jax.jit(jnp.sin).lower(x)

        def work():
            assert abs(float(square(x))) == pytest.approx(8000)

        def compile_too():
            with pytest.raises(RuntimeError, match="made by fork"):
                jax.jit(lambda x: square(x) + jnp.linalg.norm(x))(x)
            with pytest.raises(RuntimeError, match="made by fork"):
                lowered.compile()

        work(), in_child(work), in_child(compile_too), work()
    """)


def test_what_was_pending_at_a_fork_fails_in_the_child(check):
    check("""
        started, release = threading.Event(), threading.Event()
        wait = lambda x: (started.set(), release.wait(), x)[2]
        y = jax.jit(lambda x: jax.pure_callback(wait, x, x) + 1)(jnp.ones(3))
        started.wait()

        def work():
            with pytest.raises(jax.errors.JaxRuntimeError, match="fork"):
                y.block_until_ready()
            os._exit(0)

        in_child(work)
        release.set()
        assert y.tolist() == [2, 2, 2]
    """)


def test_more_threads_in_lapack_than_it_has_buffers(check):
    """The slow kernels make calls last long enough to overlap on few cores."""
    code = """
        a = np.random.default_rng(0).normal(size=(400, 400)).astype(np.float32)
        factors = jax.jit(lambda a: jnp.linalg.qr(jnp.broadcast_to(a, (256, 400, 400)), "raw")[1])(a)
        assert abs(np.asarray(factors) - np.linalg.qr(np.float64(a), "raw")[1]).max() < 1e-3
    """
    check(code, TREADLE_THREADS="256", OPENBLAS_CORETYPE="Prescott")


def test_worker_without_memory_gives_an_error(check):
    check("""
        x, transform = jnp.ones((3, 1 << 22), "complex64"), jax.jit(lambda x: jnp.fft.fft(x)[:, 1])
        transform(x).block_until_ready()
        allow_only(40)
        with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
            transform(x).block_until_ready()
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
        assert abs(np.asarray(transform(x))).max() < 1
    """)


def test_lapack_without_memory_gives_an_error(check):
    """OpenBLAS would ask for its buffer again and again."""
    check("""
        x = jnp.eye(300)
        factor = jax.jit(jnp.linalg.qr).lower(x).compile()
        (x @ x).block_until_ready()
        allow_only(40)
        with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
            jax.block_until_ready(factor(x))
    """)


def test_scratch_is_for_the_threads_that_can_use_it_and_is_reported(check):
    code = """
        def sort(rows):
            x = np.random.default_rng(0).random((rows, 1 << 18), np.float32)
            compiled = jax.jit(jnp.sort).lower(x).compile()
            assert np.array_equal(compiled(x), np.sort(x))
            return compiled.memory_analysis().temp_size_in_bytes / x.nbytes

        assert 1 <= sort(1) < 8
        assert jax.devices()[0].memory_stats()["peak_bytes_in_use"] < 16 << 20
        assert 1 <= sort(5) < 8
    """
    check(code, TREADLE_THREADS="64")


def test_a_large_constant_is_not_copied_by_each_layer(check):
    check("""
        jax.jit(lambda x: x + 1)(1.0)
        table = np.random.default_rng(0).random((25_013, 1024), np.float32)
        lowered = jax.jit(lambda at: jnp.asarray(table)[at]).lower(np.int32(0))
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        look_up = lowered.compile()
        # JAX's bytecode, and the executable's source and constant.
        assert (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 < 3.5 * table.nbytes
        assert (look_up(np.int32(25_012)) == table[-1]).all()

        from jax.experimental.serialize_executable import deserialize_and_load, serialize
        stored = serialize(look_up)
        del look_up
        assert (deserialize_and_load(*stored, execution_devices=jax.devices()[:1])(np.int32(7)) == table[7]).all()
    """)
