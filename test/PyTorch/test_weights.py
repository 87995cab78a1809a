"""Weights are packed once for inference, and again whenever they change."""

import copy
import gc
import weakref

import numpy as np
import pytest
import torch
from torch.testing import assert_close


def make_model():
    return torch.nn.Sequential(torch.nn.Linear(67, 131), torch.nn.Tanh(), torch.nn.Linear(131, 37))


def take_step(model):
    with torch.enable_grad():
        model(torch.ones(2, 67)).sum().backward()
    torch.optim.SGD(model.parameters(), lr=0.01).step()


def offload_and_reload(model):
    storage = model[0].weight.untyped_storage()
    size = storage.nbytes()
    storage.resize_(0).resize_(size)
    model[0].weight.uniform_(-0.1, 0.1)


CHANGES = {
    "in place": lambda model: model[0].weight.mul_(0.5),
    "through data": lambda model: model[0].weight.data.mul_(0.5),
    "through a view": lambda model: model[2].weight.detach()[3].zero_(),
    "through NumPy": lambda model: model[0].weight.detach().numpy().fill(0.01),
    "new data": lambda model: setattr(model[0].weight, "data", torch.randn(131, 67) / 9),
    "new parameter": lambda model: setattr(model[2], "weight", torch.nn.Parameter(torch.randn(37, 131) / 9)),
    "state dict": lambda model: model.load_state_dict(make_model().state_dict()),
    "optimiser": take_step,
    "resized storage": offload_and_reload,
}


@pytest.mark.parametrize("name", CHANGES)
@torch.no_grad()
def test_a_change_is_seen(name, compile):
    model, x = make_model(), torch.randn(29, 67)
    compiled = compile(model)
    before = compiled(x)
    CHANGES[name](model)
    after = compiled(x)
    assert_close(after, model(x))
    assert not torch.allclose(before, after)


@torch.no_grad()
def test_weights_that_have_not_changed_are_bound_once(compile, count_calls):
    model, x, bindings = make_model(), torch.randn(29, 67), count_calls("treadleProgramBind")
    compiled = compile(model)
    for _ in range(3):
        assert_close(compiled(x), model(x))
    assert len(bindings) == 1


@pytest.mark.parametrize("made_by", ["NumPy", "PyTorch"])
@torch.no_grad()
def test_writes_through_an_older_numpy_array_are_seen(made_by, compile):
    model, x = make_model(), torch.randn(29, 67)
    if made_by == "NumPy":
        model[0].weight.data = torch.from_numpy(array := np.full((131, 67), 0.01, np.float32))
    else:
        array = model[0].weight.detach().numpy()
    compiled = compile(model)
    compiled(x)
    array *= 2
    assert_close(compiled(x), model(x))


@torch.no_grad()
def test_weights_that_become_shared_are_not_packed_for_each_call(compile, count_calls):
    model, x, bindings = make_model(), torch.randn(29, 67), count_calls("treadleProgramBind")
    compiled = compile(model)
    compiled(x)
    array = model.share_memory()[0].weight.numpy()
    for _ in range(2):
        array *= 0.5
        assert_close(compiled(x), model(x))
    assert len(bindings) == 1


@torch.no_grad()
def test_other_weights_at_the_same_address(compile):
    x, (old, new) = torch.randn(29, 67), (torch.nn.Parameter(torch.randn(131, 67) / 9) for _ in range(2))
    first, second = compile(lambda w: x @ w.T), compile(lambda w: (x @ w.T).tanh())
    first(old), second(old)
    old.untyped_storage()._swap_data_ptr_(new.untyped_storage())
    new.neg_()
    assert_close([first(new), second(new)], [x @ new.T, (x @ new.T).tanh()])


@torch.no_grad()
def test_models_that_share_a_graph_keep_their_own_weights(compile):
    first, x = make_model(), torch.randn(29, 67)
    second = copy.deepcopy(first)
    second[0].weight.neg_()
    run = compile(lambda model, x: model(x))
    for model in first, second, first:
        assert_close(run(model, x), model(x))


@torch.no_grad()
def test_weights_are_not_kept_alive(compile):
    model, run = make_model(), compile(lambda model, x: model(x))
    run(model, torch.randn(29, 67))
    storage = weakref.ref(model[0].weight.untyped_storage())
    del model
    gc.collect()
    assert storage() is None
