"""Runs TensorFlow's functions and Keras models on Treadle. TensorFlow only traces them."""

from treadle.tensorflow._freeze import freeze
from treadle.tensorflow._function import Function, function
from treadle.tensorflow._keras import accelerate

__all__ = ["Function", "accelerate", "freeze", "function"]
