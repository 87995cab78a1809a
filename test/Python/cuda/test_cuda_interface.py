"""Dynamic sizes and weights on a GPU."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.hardware


def test_sizes_and_weights(on_gpu, tmp_path):
    on_gpu(f"""
        import os, sys, treadle
        from pathlib import Path
        sys.path.append({str(Path(__file__).parents[1] / "interface")!r})
        from interface_programs import FIRST_SUMS, export, normal, spec
        os.chdir({str(tmp_path)!r})
        client = treadle.Client("cuda")
        program = client.compile(FIRST_SUMS)
        for rows, kept in (7, 5), (1, 0), (8, 8), (3, 2):
            x, y = normal(rows, 3), normal(rows, 3, seed=1)
            sums, lengths = program(x, y, np.int64([kept]))
            np.testing.assert_array_equal(sums, (x + y)[:kept], strict=True)
            assert lengths.tolist() == [rows, rows]

        w, x = normal(5, 7), normal(7, 5)
        export(lambda w, x: (w.T + x, w * 2), w, x)
        np.savez("w.npz", w=w)
        sums, doubled = client.compile(Path("program"), weights="w.npz")(x)
        np.testing.assert_array_equal(sums, w.T + x)
        np.testing.assert_array_equal(doubled, w * 2)

        export(lambda w, x: x @ w.T, w, spec("n, 7"))
        program = client.compile(Path("program"), shapes={{"x": "1..13x7"}}, weights="w.npz")
        for rows in 13, 1, 6:
            x = normal(rows, 7)
            np.testing.assert_allclose(np.float64(program(x)[0]), x @ np.float64(w.T), atol=1e-5, strict=True)
    """)
