"""Ops at the sizes that OpInfo's samples lack, above all dynamic ones, against eager PyTorch."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close


@pytest.mark.parametrize("scales", [(1.05, 0.5), (1.05, 1.05)])
def test_antialiasing_skips_an_axis_that_keeps_its_size(compile, scales):
    def resize(x):
        return F.interpolate(x, scale_factor=scales, mode="bicubic", antialias=True)

    x = torch.randn(1, 2, 11, 13, dtype=torch.float64, requires_grad=True)
    actual, expected = compile(resize)(x), resize(x)
    assert_close(actual, expected)
    assert_close(torch.autograd.grad(actual, x, expected), torch.autograd.grad(expected, x, expected))


def test_bisection_serves_ranges_of_sizes(compile, count_calls):
    def function(table, indices, offsets):
        return F.embedding_bag(indices, table, offsets), torch.bucketize(indices, offsets)

    compiled, lowered = compile(function, dynamic=True), count_calls("treadleTorchLower")
    table, indices = torch.randn(601, 3), torch.randint(601, (607,))
    for bags, programs in (131, 1), (7, 1), (255, 1), (256, 2), (293, 2):
        offsets = torch.arange(bags) * 2
        assert_close(compiled(table, indices, offsets), function(table, indices, offsets))
        assert len(lowered) == programs


def test_padding_of_dynamic_sizes_is_never_ranked(compile, count_calls):
    def function(x, extremes):
        sorts = [y.sort(descending=descending, stable=True) for y in (x, extremes) for descending in (False, True)]
        return sorts, x.topk(3), (x - torch.inf).argmax(1), extremes.argmin(1), x.cummax(1), x.median(1).values

    compiled, lowered = compile(function, dynamic=True), count_calls("treadleTorchLower")
    for shape in (5, 7), (13, 11):
        x, extremes = torch.randn(shape), torch.tensor([-128, 0, 127], dtype=torch.int8)[torch.randint(3, shape)]
        x[1, 2] = torch.nan
        assert_close(compiled(x, extremes), function(x, extremes), equal_nan=True)
    assert len(lowered) == 1


def test_windows_over_dynamic_images(compile, count_calls):
    def function(x, kernel):
        convolved = F.conv2d(x, kernel, None, 2, 1), F.conv_transpose2d(x, kernel, None, 2, 1, 1)
        return convolved, F.max_pool2d(x - 5, 3, 2, 1), F.avg_pool2d(x, 3, 2, 1), F.group_norm(x, 2)

    compiled, lowered = compile(function), count_calls("treadleTorchLower")
    kernel = torch.randn(4, 4, 3, 3, dtype=torch.float64)
    for sizes in (5, 7), (13, 11), (9, 6):
        x = torch.randn(2, 4, *sizes, dtype=torch.float64)
        torch._dynamo.mark_dynamic(x, [2, 3])
        assert_close(compiled(x, kernel), function(x, kernel))
    assert len(lowered) == 1


def test_upsampling_dynamic_images(compile):
    def upsample(x):
        return F.interpolate(x, scale_factor=2.0), F.interpolate(x, scale_factor=1.5, mode="bilinear")

    compiled = compile(upsample)
    for sizes in (5, 7), (13, 11):
        x = torch.randn(1, 2, *sizes)
        torch._dynamo.mark_dynamic(x, [2, 3])
        assert_close(compiled(x), upsample(x))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_position_from_data_is_checked(compile, dynamic):
    compiled, x = compile(lambda x, parts: x[parts.sum().item()] * 2, dynamic=dynamic), torch.randn(5, 3)
    for index in (4, -5):
        assert_close(compiled(x, torch.tensor([index, 0])), x[index] * 2)
    for index in (5, -6, 99):
        with pytest.raises(IndexError, match="index out of range"):
            compiled(x, torch.tensor([index, 0]))
