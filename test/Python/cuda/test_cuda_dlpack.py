"""DLPack on a GPU. JAX on Treadle and treadle.Client are each the other library for the other."""

import pytest

PRELUDE = """
        import gc, treadle
        from treadle import _dlpack
        client = treadle.Client("cuda")
        x = np.random.default_rng(0).normal(size=(5, 37)).astype(np.float32)

        class Producer:
            def __init__(self, make):
                self.__dlpack__, self.__dlpack_device__ = lambda **_: make(), lambda: (2, 0)

        def address(array):
            return _dlpack.GpuMemory(array).address
"""


@pytest.mark.hardware
def test_both_ways_share_the_memory(on_gpu):
    on_gpu(f"""{PRELUDE}
        for dtype in np.float32, jnp.bfloat16, np.int8, np.complex64, bool:
            ours = jnp.array(x.astype(dtype))
            assert ours.__dlpack_device__() == (2, 0)
            shared = client.put(ours, copy=False)
            back = jnp.from_dlpack(shared)
            assert back.devices() == ours.devices()
            assert address(shared) == back.unsafe_buffer_pointer() == ours.unsafe_buffer_pointer()
            exported = Producer(lambda: shared.__dlpack__(copy=True))
            for copy in client.put(ours), jnp.from_dlpack(shared, copy=True), exported:
                assert address(copy) != address(ours)
                np.testing.assert_array_equal(jnp.from_dlpack(copy), x.astype(dtype), strict=True)
        assert count("waits for the default stream") > 0

        program = client.compile(jax.jit(jnp.negative).lower(x).as_text())
        placed = jnp.array(x).block_until_ready()
        before = count("copies to the device")
        np.testing.assert_array_equal(program(placed)[0], -x)
        assert count("copies to the device") == before
        np.testing.assert_array_equal(np.from_dlpack(program.launch(placed).results[0], device="cpu"), -x)
        # The calls have given the memory back, so it can be donated.
        before = placed.unsafe_buffer_pointer()
        assert jax.jit(jnp.negative, donate_argnums=0)(placed).unsafe_buffer_pointer() == before
        assert jnp.from_dlpack(client.put(jnp.zeros((0, 3)), copy=False)).shape == (0, 3)
    """)


@pytest.mark.hardware
def test_shared_memory_outlives_its_array_and_is_never_donated(on_gpu):
    on_gpu(f"""{PRELUDE}
        increment = jax.jit(lambda x: x + 1, donate_argnums=0)
        ours = jnp.array(x)
        shared = client.put(ours, copy=False)
        back = jnp.from_dlpack(shared)
        for array in ours, back:
            np.testing.assert_array_equal(increment(array), x + 1)
        del ours, back, array
        gc.collect()
        others = jax.block_until_ready([jnp.zeros_like(x) for _ in range(8)])
        np.testing.assert_array_equal(shared, x)
    """)


@pytest.mark.hardware
def test_slices_and_transposes(on_gpu):
    on_gpu(f"""{PRELUDE}
        ours = jnp.array(x).block_until_ready()
        view = lambda offset, *rest: Producer(lambda: _dlpack.export(ours, address(ours) + offset, 0, *rest))
        rows, transposed = view(37 * 4, (4, 37), x.dtype, (1, 0)), view(0, (37, 5), x.dtype, (0, 1))
        for take in jnp.from_dlpack, lambda value, copy: client.put(value, copy=copy):
            np.testing.assert_array_equal(take(rows, copy=None), x[1:])
            with pytest.raises(Exception, match="64 bytes"):
                take(rows, copy=False)
        np.testing.assert_array_equal(jnp.from_dlpack(transposed) + 1, x.T + 1)
        np.testing.assert_array_equal(jnp.from_dlpack(jnp.from_dlpack(transposed), copy=True), x.T)
        with pytest.raises(BufferError, match="C order"):
            client.put(transposed)
        np.testing.assert_array_equal(client.put(jnp.from_dlpack(transposed)), x.T)
        with pytest.raises(BufferError, match="float8"):
            ours.astype(jnp.float8_e5m2).__dlpack__()
        on_host = Producer(lambda: _dlpack.export(x, x.ctypes.data // 64 * 64 + 64, 0, (3,), x.dtype, (0,)))
        with pytest.raises(Exception, match="cannot use host memory"):
            jnp.from_dlpack(on_host)
    """)


@pytest.mark.hardware
def test_a_second_gpu(on_gpu):
    code = f"""{PRELUDE}
        ours = jax.device_put(x, jax.devices()[1])
        shared = client.put(ours, copy=False)
        assert shared.device == 1 and jnp.from_dlpack(shared).devices() == ours.devices()
        moved = client.put(ours, 0)
        assert moved.__dlpack_device__() == (2, 0)
        np.testing.assert_array_equal(moved, x)
    """
    on_gpu(code, TREADLE_EMULATOR_DEVICES="2")
