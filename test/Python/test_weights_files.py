"""Files of arrays as their own libraries write them. test/Runtime/WeightsFileTest.cpp has the reader's details."""

import io
import subprocess
import zipfile

import jax
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

RANDOM = np.random.default_rng(0)


@pytest.fixture
def run(build_folder, tmp_path):
    """Passes the arrays of a file through a program."""

    def run(file, *arrays):
        with jax.enable_x64():
            (tmp_path / "program").write_text(jax.jit(lambda *xs: xs).lower(*arrays).as_text())
        command = [build_folder / "bin/treadle-run", "program", "--inputs", file, "--outputs", "out.npz"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
        return done.stderr or [array.tobytes() for array in np.load(tmp_path / "out.npz").values()]

    return run


def test_what_the_safetensors_library_writes(run, tmp_path):
    types = [bool, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, np.complex64, *"bhiqBHIQefd"]
    arrays = [RANDOM.uniform(0, 100, (3, 7)).astype(type) for type in types] + [np.zeros((2, 0)), np.array(2.5)]
    named = {f"arr_{position}": array for position, array in enumerate(arrays)}
    safetensors.numpy.save_file(named, tmp_path / "in.safetensors", metadata={"format": "np"})
    assert run("in.safetensors", *arrays) == [array.tobytes() for array in arrays]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_of_many_chunks(run, tmp_path, save):
    arrays = [RANDOM.normal(size=400_009), np.zeros(3 << 20, np.int8), np.arange(1 << 18, dtype=np.int32)]
    save(tmp_path / "in.npz", *arrays)
    assert run("in.npz", *arrays) == [array.tobytes() for array in arrays]


def test_a_member_past_four_gibibytes(run, tmp_path):
    """The space before it is a hole."""
    x = RANDOM.normal(size=7)
    with (tmp_path / "in.npz").open("wb") as file:
        file.seek(5 << 30)
        np.savez(file, x)
    assert run("in.npz", x) == [x.tobytes()]


def test_archives_that_cannot_be_read(run, tmp_path):
    x, path = np.arange(1000.0), tmp_path / "in.npz"
    np.save(member := io.BytesIO(), x)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("arr_0.npy", member.getvalue())
    assert "in.npz: arr_0: expected the zip method 0 (stored) or 8 (deflated), but got 12" in run("in.npz", x)

    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("arr_0.npy", member.getvalue())
        archive.writestr("arr_0", member.getvalue())
    assert "in.npz: arr_0: two arrays have this name" in run("in.npz", x)

    np.savez_compressed(path, x)
    whole = path.read_bytes()
    path.write_bytes(whole[:900] + bytes(8) + whole[908:])
    assert "in.npz: arr_0: " in run("in.npz", x)
