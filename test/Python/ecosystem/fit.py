"""Fits a Keras model through its JAX back end."""

import keras
import numpy as np


def main():
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(61, 7)).astype(np.float32)
    y = np.tanh(x @ rng.normal(size=(7, 1)))
    model = keras.Sequential([keras.layers.Dense(13, "gelu"), keras.layers.Dropout(0.1), keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(0.03), "mse")
    history = model.fit(x, y, batch_size=61, epochs=20, verbose=0)
    return {"losses": history.history["loss"], "predictions": model.predict(x, batch_size=61, verbose=0)}
