"""treadle.torch.export, and the samples of docs/pytorch.md."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import treadle
import treadle.torch
from pytorch_models import MODELS

ROOT = Path(__file__).parents[2]
CALLER = """
#include "resnet.h"
#include <stdio.h>
#include <stdlib.h>

static float x[RESNET_IN_X_ELEMENTS], y[RESNET_RESULT0_ELEMENTS];

static void check(TreadleStatus *status) {
  if (status)
    fputs(treadleStatusGetMessage(status), stderr), exit(1);
}

int main(void) {
  TreadlePlatform *platform;
  TreadleProgram *unbound, *program;
  TreadleWeights *weights;
  check(treadlePlatformCreate("cpu", NULL, &platform));
  check(treadleProgramLoad(platform, &resnet_executable, &unbound));
  check(treadleWeightsOpen("resnet.safetensors", &weights));
  check(treadleProgramBind(unbound, weights, &program));
  int64_t xShape[4] = {fread(x, sizeof(float[3][97][97]), RESNET_IN_X_MAX_0, stdin), 3, 97, 97}, yShape[2];
  check(resnet_call(program, x, xShape, y, yShape));
  fwrite(y, sizeof(float), yShape[0] * yShape[1], stdout);
}
"""


@pytest.fixture(autouse=True)
def work_in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@torch.no_grad()
def test_resnet_runs_from_c():
    model, x = MODELS["resnet18"].load(is_small=True), torch.randn(3, 3, 97, 97)
    for name, tensor in model.state_dict().items():
        if "bn" in name and tensor.dim():
            tensor.uniform_(0.5, 1)
    batch = {0: torch.export.Dim("batch", min=1, max=4)}
    treadle.torch.export(torch.export.export(model, (x,), dynamic_shapes=(batch,)), "resnet.so")
    Path("call.c").write_text(CALLER)
    flags = [f"-I{ROOT}/include", f"-L{ROOT}/build/lib", f"-Wl,-rpath,{ROOT}/build/lib", "-lTreadleRuntime"]
    subprocess.run(["clang-22", "call.c", "./resnet.so", *flags], check=True)
    for images in x, x[:1]:
        y = np.frombuffer(subprocess.check_output("./a.out", input=images.numpy().tobytes()), np.float32)
        assert_close(torch.tensor(y).view(-1, 1000), model(images), rtol=1e-4, atol=1e-4)


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.register_buffer("total", torch.ones(3))

    def forward(self, x):
        return self.function(self, x)


def test_names():
    x = torch.randn(5, 3)
    model = Function(lambda self, x: {"sum": x + self.total, "parts": [x.T, x[1:]]})
    treadle.torch.export(torch.export.export(model, (x,)), "named.so")
    program = treadle.Client().load("named.so", weights="named.safetensors")
    assert (program.argument_names, program.result_names) == (("x",), ("sum", "parts.0", "parts.1"))
    assert_close([torch.tensor(result) for result in program(x.numpy())], [x + 1, x.T, x[1:]])


def branch_on_size(self, x):
    return x + 1 if x.shape[0] % 4 != 3 else x - 1


@pytest.mark.parametrize(
    ("function", "size", "message"),
    [
        (lambda self, x: self.total.add_(x[0]), None, "cannot change 'total'"),
        (lambda self, x: x.nonzero(), None, r"cannot compile aten\.nonzero\.default at .*test_export\.py"),
        (lambda self, x: x + torch.rand(3), None, r"cannot compile aten\.rand"),
        (lambda self, x: x.sin(), torch.export.Dim("rows"), "axis 0 of 'x' has no bound"),
        (branch_on_size, torch.export.Dim.DYNAMIC(max=7), r"traced for Ne\(.*x\.size\(0\), 4\), 3\), which"),
    ],
)
def test_refusals(function, size, message):
    program = torch.export.export(Function(function), (torch.randn(5, 3),), dynamic_shapes=({0: size},))
    with pytest.raises(treadle.torch.UnsupportedError, match=message):
        treadle.torch.export(program, "refused.so")
    assert not list(Path().iterdir())


def test_a_branch_on_a_size_in_a_loaded_program():
    def export(least):
        sizes = ({0: torch.export.Dim.DYNAMIC(min=least, max=6)},)
        program = torch.export.export(Function(branch_on_size), (torch.ones(5, 3),), dynamic_shapes=sizes)
        torch.export.save(program, "saved.pt2")
        treadle.torch.export(torch.export.load("saved.pt2"), "loaded.so")

    with pytest.raises(treadle.torch.UnsupportedError, match="does not hold for all its sizes"):
        export(3)
    export(4)
    assert treadle.Client().load("loaded.so")(np.ones((4, 3), np.float32))[0].tolist() == [[2, 2, 2]] * 4


def test_a_factorisation_is_checked():
    x = torch.randn(3, 7).cov()
    treadle.torch.export(torch.export.export(Function(lambda self, x: torch.linalg.cholesky(x)), (x,)), "checked.so")
    program = treadle.Client().load("checked.so")
    assert_close(torch.tensor(program(x.numpy())[0]), torch.linalg.cholesky(x))
    with pytest.raises(treadle.Error, match="cholesky"):
        program(-x.numpy())


def test_weights_that_have_no_values_are_refused():
    with torch._subclasses.FakeTensorMode():
        model, x = torch.nn.Linear(3, 5), torch.ones(2, 3)
    with pytest.raises(treadle.Error, match="the weight 'weight' has no values"):
        treadle.torch.export(torch.export.export(model, (x,)), "refused.so")


def test_the_samples_of_the_guide():
    names, path = {"np": np}, f"{ROOT}/build/bin:{os.defpath}"
    for language, sample in re.findall(r"```(python|sh)\n(.*?)```", (ROOT / "docs/pytorch.md").read_text(), re.DOTALL):
        if language == "python":
            exec(sample, names)
        elif "pip install" not in sample:
            subprocess.run(["bash", "-ec", sample], env={"PATH": path}, check=True)
    assert_close(torch.tensor(np.load("y.npz")["arr_0"]), names["model"](names["x"]).detach())


def test_the_table_of_ops_is_current():
    table = subprocess.check_output([ROOT / "build/bin/treadle-compile", "--list-ops=pytorch"], text=True)
    assert table in (ROOT / "docs/pytorch.md").read_text()
