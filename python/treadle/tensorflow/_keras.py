"""Puts the loops of a Keras model on Treadle."""

import functools
import itertools
import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import tensorflow as tf

from treadle._client import Client
from treadle.tensorflow._function import ON_TENSORFLOW, Function

_Model = TypeVar("_Model")


def _restore_none(batch: Any) -> Any:
    """A dataset carries an input that is None as an empty optional."""
    return tf.nest.map_structure(lambda x: None if isinstance(x, tf.experimental.Optional) else x, batch)


def _run_steps(model: Any, step: Function, batches: Iterable[Any]) -> Any:
    logs = [step(_restore_none(batch)) for batch in itertools.islice(batches, model.steps_per_execution)]
    if not logs:
        # This is how Keras learns that a dataset of unknown length has ended.
        raise StopIteration
    return logs[-1]


def _predict(model: Any, step: Function, batches: Iterable[Any]) -> Any:
    first, *others = (step(_restore_none(batch)) for batch in batches)
    return tf.nest.map_structure(_concatenate, first, *others) if others else first


def _concatenate(*parts: Any) -> Any:
    if parts[0] is None:
        return None
    return tf.sparse.concat(0, list(parts)) if isinstance(parts[0], tf.SparseTensor) else tf.concat(parts, 0)


def _make_function(model: Any, kind: str, run: Callable[..., Any], options: dict[str, Any], force: bool = False) -> Any:
    """Stands in for ``make_train_function`` and its kin. Keras drops what they make whenever it compiles the model."""
    if getattr(model, f"{kind}_function") is not None and not force:
        return None
    if model.run_eagerly:
        message = f"'{model.name}' {ON_TENSORFLOW} it was compiled with run_eagerly=True"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return getattr(type(model), f"make_{kind}_function")(model, force)
    if model.distribute_strategy.num_replicas_in_sync > 1:
        raise ValueError(f"'{model.name}' has a distribution strategy with several replicas, which is not supported")

    # Unlike the method, this does not make each call look through the layers for one that has been frozen. As in
    # Keras, that takes effect at the next `compile`.
    def step(batch: Any) -> Any:
        return getattr(model, f"{kind}_step")(batch)

    step.__name__ = f"{kind}_step"
    compiled = Function(step, reduce_retracing=True, autograph=False, **options)
    setattr(model, f"{kind}_function", functools.partial(run, model, compiled))
    return None


def accelerate(model: _Model, *, op_by_op: bool = False, devices: int = 1, client: Client | None = None) -> _Model:
    """Makes a Keras model's ``fit``, ``evaluate`` and ``predict`` run on Treadle, and returns the model.

    It may come before or after ``compile``, and lasts through any later one. The options are those of ``Graph``.
    """
    import keras

    if keras.backend.backend() != "tensorflow":
        raise ValueError(
            f"expected Keras's backend to be tensorflow, but it is {keras.backend.backend()}. "
            "With jax, set JAX_PLATFORMS=treadle and make no call"
        )
    if not isinstance(model, keras.Model):
        raise TypeError(f"expected a keras.Model, but got {type(model).__name__}; use treadle.tensorflow.function")
    options = {"op_by_op": op_by_op, "devices": devices, "client": client}
    for kind, run in (("train", _run_steps), ("test", _run_steps), ("predict", _predict)):
        setattr(model, f"make_{kind}_function", functools.partial(_make_function, model, kind, run, options))
        setattr(model, f"{kind}_function", None)
    return model
