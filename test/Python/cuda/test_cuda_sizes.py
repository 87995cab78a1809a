"""One program for a range of sizes, on a GPU."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.hardware

PRELUDE = f"""
        import sys, treadle
        sys.path.append({str(Path(__file__).parents[1] / "bounded")!r})
        import bounded_programs
        client = treadle.Client("cuda")
"""


def test_random_programs(on_gpu):
    on_gpu(f"""{PRELUDE}
        for seed in range(12):
            bounded_programs.check(client, seed, most_elements=1 << 12)
    """)


def test_kernels_skip_the_padding(on_gpu):
    on_gpu(f"""{PRELUDE}
        def layer(xp, x, w):
            y = xp.tanh(x @ w)
            return y - y.mean(-1, keepdims=True), y.sum(1)

        random = np.random.default_rng(0)
        w = random.standard_normal((64, 96), np.float32) / 8
        types = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, s, 64"), np.float32), w
        source = jax.export.export(jax.jit(lambda x, w: layer(jnp, x, w)))(*types).mlir_module_serialized
        program, sectors = client.compile(source, shapes={{0: "1..5x1..256x64"}}), []
        for batch, length in (5, 256), (3, 67), (1, 7):
            x = random.standard_normal((batch, length, 64), np.float32)
            before = count("sectors")
            for actual, expected in zip(program(x, w), layer(np, np.float64(x), w), strict=True):
                np.testing.assert_allclose(np.float64(actual), expected, atol=1e-4, strict=True)
            sectors = [*sectors, count("sectors") - before]
        assert count("sectors") > sectors[0] > max(2 * sectors[1], 8 * sectors[2]), sectors
    """)
