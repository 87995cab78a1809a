"""Programs written with JAX's libraries run unchanged, and agree with XLA."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

PROGRAMS = Path(__file__).with_name("ecosystem")


@pytest.fixture
def on_both(python, tmp_path):
    """What a program's `main` returns on Treadle, and on XLA."""

    def run_on(name, platform):
        file = tmp_path / f"{platform}.npz"
        code = f"import runpy, numpy; numpy.savez({str(file)!r}, **runpy.run_path({str(PROGRAMS / name)!r})['main']())"
        done = python(code, JAX_PLATFORMS=platform, KERAS_BACKEND="jax", KERAS_HOME=str(tmp_path / platform))
        assert done.returncode == 0, done.stderr
        return dict(np.load(file))

    def run(name):
        with ThreadPoolExecutor() as pool:
            return pool.map(run_on, [name] * 2, ["treadle", "cpu"])

    return run


def test_flax_and_optax_train(on_both):
    ours, xla = on_both("train.py")
    assert ours["losses"][-1] < ours["losses"][0] / 2
    np.testing.assert_allclose(ours["losses"], xla["losses"], rtol=1e-3)
    np.testing.assert_allclose(ours["logits"], xla["logits"], atol=1e-2)


def test_diffrax_solves_a_stiff_equation_and_its_gradient(on_both):
    ours, xla = on_both("stiff.py")
    # Robertson's problem at t = 40, from Hairer and Wanner.
    np.testing.assert_allclose(ours["state"], [0.7158271, 9.185535e-6, 0.2841637], rtol=1e-5)
    np.testing.assert_allclose(ours["state"], xla["state"], rtol=1e-7)
    np.testing.assert_allclose(ours["gradient"], xla["gradient"], rtol=1e-5)


def test_numpyro_samples_with_nuts(on_both):
    ours, xla = on_both("sample.py")
    np.testing.assert_allclose(ours["weights"].mean(0), [1, -2, 0.5], atol=0.2)
    # With the same random bits and no adaptation, the chains stay together.
    for name in xla:
        np.testing.assert_allclose(ours[name], xla[name], atol=1e-6)


def test_keras_fits(on_both):
    ours, xla = on_both("fit.py")
    assert ours["losses"][-1] < ours["losses"][0] / 2
    np.testing.assert_allclose(ours["losses"], xla["losses"], rtol=1e-4)
    np.testing.assert_allclose(ours["predictions"], xla["predictions"], atol=1e-4)


def test_orbax_checkpoints_pass_between_xla_and_treadle(python, tmp_path):
    """With no target tree, Orbax looks for the very devices that the arrays were saved from."""
    code = f"""
        import os, jax, orbax.checkpoint
        step = int(os.environ["STEP"])
        with orbax.checkpoint.StandardCheckpointer() as checkpointer:
            state = checkpointer.restore(f"{tmp_path}/{{step - 1}}") if step else {{"w": jax.numpy.arange(3)}}
            checkpointer.save(f"{tmp_path}/{{step}}", {{"w": state["w"] + 1}})
        print(state["w"], *state["w"].devices())
    """
    for step, platform in enumerate(["cpu", "treadle", "cpu"]):
        done = python(code, JAX_PLATFORMS=platform, STEP=str(step))
        assert done.stdout == f"{np.arange(3) + step} cpu:0\n", done.stderr
