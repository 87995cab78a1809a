"""CUDA graphs and cuBLASLt under emulation: they are used, and a run survives their failure."""

import pytest

STEP = """
        rng = np.random.default_rng(0)

        def step(state, batch):
            for _ in range(3):
                state = jnp.cumsum(state[::-1] + batch) % 101
            return state, state.sum()

        def expect(state, batch):
            for _ in range(3):
                state = np.cumsum(state[::-1] + batch) % 101
            return state
"""

MATMULS = """
        a, b = np.random.default_rng(0).integers(-1, 2, (2, 257, 257)).astype(np.float32)
        f = jax.jit(lambda a, b: jnp.cumsum(jnp.cumsum(jnp.cumsum(a @ b, 0)[::-1] % 7, 1)[::-1] % 5, 0))
        for a in a, -a, a.T:
            want = np.cumsum(np.cumsum(np.cumsum(a.astype(float) @ b, 0)[::-1] % 7, 1)[::-1] % 5, 0)
            np.testing.assert_array_equal(f(a, b), want)
"""


@pytest.mark.parametrize(
    ("feeds_back", "donates", "uploads"),
    [(False, False, False), (True, True, False), (True, False, False), (True, True, True)],
)
@pytest.mark.hardware
def test_training_loops_replay_one_graph(on_gpu, feeds_back, donates, uploads):
    on_gpu(f"""{STEP}
        f = jax.jit(step, donate_argnums={(0,) if donates else ()})
        want, batch = rng.integers(0, 101, (2, 37), np.int32)
        state, placed, losses = jnp.array(want), jnp.array(batch), []
        for _ in range(100):
            if {uploads}:
                batch = rng.integers(0, 101, 37, np.int32)
                placed = jax.device_put(batch)
            result, loss = f(state, placed)
            if {uploads}:
                losses.append(loss)
            if {feeds_back}:
                state, want = result, expect(want, batch)
        np.testing.assert_array_equal(result, want if {feeds_back} else expect(want, batch))
        assert (count("graph instantiations"), count("graph launches")) == (1, 99)
        assert count("events that spin") == 0
        assert count("graph updates") > 0 or not {feeds_back and not donates}
    """)


def test_graphs_can_be_turned_off(on_gpu):
    code = f"""{STEP}
        x = np.arange(37, dtype=np.int32)
        for _ in range(3):
            np.testing.assert_array_equal(jax.jit(step)(x, x)[0], expect(x, x))
        assert count("graph instantiations") == 0
    """
    on_gpu(code, TREADLE_CUDA_GRAPHS="0")


@pytest.mark.parametrize("captures", [0, pytest.param(1, marks=pytest.mark.hardware)])
def test_a_spoilt_capture_does_not_fail_the_run(on_gpu, captures):
    code = f"""{MATMULS}
        # The spoilt capture is one more call of the library, and is not tried again.
        assert (count("graph launches"), count("library products")) == {(2, 3) if captures else (0, 4)}
    """
    assert on_gpu(code, TREADLE_EMULATOR_CAPTURES=str(captures)).count("a CUDA graph is not used") == 1 - captures


@pytest.mark.parametrize("mode", [0, 2, 3])
def test_a_failure_of_cublaslt_does_not_fail_the_run(on_gpu, mode):
    code = f"""{MATMULS}
        assert count("library products") == 0
    """
    assert on_gpu(code, TREADLE_EMULATOR_CUBLAS=str(mode)).count("treadle: warning:") == 1


def test_libraries_are_found_where_pip_puts_them(on_gpu, emulated, tmp_path):
    emulator = emulated["LD_LIBRARY_PATH"].split(":")[0]
    (tmp_path / "libcuda.so.1").symlink_to(f"{emulator}/libcuda.so.1")
    (tmp_path / "nvidia/cublas").mkdir(parents=True)
    (tmp_path / "nvidia/cublas/lib").symlink_to(emulator)
    code = f"""{MATMULS}
        assert count("library products") == 3
    """
    on_gpu(code, LD_LIBRARY_PATH=str(tmp_path), TREADLE_NVIDIA_PATH=str(tmp_path / "nvidia"))


@pytest.mark.parametrize("kernels", [251, 263])
def test_a_loop_becomes_graphs_however_long_its_body(on_gpu, kernels):
    on_gpu(f"""
        def body(_, x):
            for step in range({kernels}):
                x = jax.lax.optimization_barrier(x + (step + 1))
            return x

        total = jax.jit(lambda x: jax.lax.fori_loop(0, 400, body, x))(np.arange(3, dtype=np.int32))
        np.testing.assert_array_equal(total, np.arange(3) + 200 * {kernels * (kernels + 1)})
        assert count("kernel launches") < 40 * {kernels} and count("graph instantiations") <= 4
    """)
