"""These tests compare with eager PyTorch, so they run on request: tools/dev test pytorch."""

import os

import pytest
import torch

os.environ["TREADLE_VERIFY_EACH"] = "1"


@pytest.fixture(autouse=True)
def start_afresh():
    torch.compiler.reset()
    torch.manual_seed(0)


@pytest.fixture
def compile():
    """Compiles a whole function, with no fallback."""
    return lambda function, **arguments: torch.compile(
        function, backend="treadle", fullgraph=True, options={"fallback": False}, **arguments
    )


@pytest.fixture
def count_calls(monkeypatch):
    """Takes the name of a function of the library, and gives a list that gets the arguments of each call."""
    from treadle._capi import library

    def watch(name):
        calls, function = [], getattr(library(), name)
        monkeypatch.setattr(library(), name, lambda *arguments: (calls.append(arguments), function(*arguments))[1])
        return calls

    return watch
