"""Small models of the architectures that tools/bench/compare_pytorch.py runs as they are published."""

import pytest
import torch
from torch.testing import assert_close

from pytorch_models import MODELS, make_train_step, predict


@pytest.mark.parametrize("name", ["gpt2", "vit", "whisper"])
@torch.no_grad()
def test_inference(name, compile):
    model, inputs = MODELS[name].load(is_small=True), MODELS[name].make_inputs(2, MODELS[name].size)
    assert_close(predict(compile(model), inputs), predict(model, inputs))


@pytest.mark.parametrize(("name", "size"), [("minilm", 13), ("smollm2", 13), ("resnet18", 67)])
def test_training(name, size, compile):
    def train(wrap):
        torch.manual_seed(1)
        model = MODELS[name].load(is_small=True)
        step = make_train_step(model, wrap(model), MODELS[name].make_inputs(3, size))
        return [step() for _ in range(5)], model.state_dict()

    assert_close(train(compile), train(lambda model: model), rtol=1e-4, atol=1e-5)


@torch.no_grad()
def test_other_shapes_do_not_compile_again(compile, count_calls):
    case = MODELS["minilm"]
    model, compilations = case.load(is_small=True), count_calls("treadleTorchLower")
    compiled = compile(model)
    # PyTorch takes the first shape as fixed. The second sets bounds of 16 and 64, which the last passes.
    for batch, length, count in (2, 11, 1), (3, 17, 2), (5, 13, 2), (16, 64, 2), (2, 65, 3):
        inputs = case.make_inputs(batch, length)
        assert_close(predict(compiled, inputs), predict(model, inputs))
        assert len(compilations) == count


def test_training_at_several_shapes(compile):
    case = MODELS["minilm"]
    model = case.load(is_small=True)
    compiled = compile(model, dynamic=True)
    for batch, length in (3, 17), (2, 11):
        inputs, weights = case.make_inputs(batch, length), torch.randn(batch, length, 52)
        ours, theirs = (
            torch.autograd.grad(predict(side, inputs), model.encoder.parameters(), weights)
            for side in (compiled, model)
        )
        assert_close(ours, theirs, rtol=1e-4, atol=1e-5)


def test_generate(compile, count_calls):
    model, compilations = MODELS["smollm2"].load(is_small=True), count_calls("treadleTorchLower")
    arguments = {"inputs": torch.randint(3, 1000, (1, 7)), "min_new_tokens": 19, "max_new_tokens": 19}
    expected = model.generate(**arguments)
    model.forward = compile(model.forward)
    assert model.generate(**arguments).equal(expected)
    assert len(compilations) <= 4
