"""Rules for linear algebra, from the factorisations that have lowerings."""

import math
from typing import Any

import torch

from treadle.torch._nodes import aten
from treadle.torch._rules.table import count_along, rule, widen

_solve_triangle = torch.linalg.solve_triangular


def _make_identity(a: Any) -> Any:
    return torch.eye(a.shape[-1], dtype=a.dtype, device=a.device).expand(a.shape)


@rule(aten.addbmm.default)
def _add_products(x: Any, lhs: Any, rhs: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
    return torch.addmm(x, lhs.transpose(0, 1).flatten(1), rhs.flatten(0, 1), beta=beta, alpha=alpha)


@rule(aten._trilinear.default)
def _multiply_three(a: Any, b: Any, c: Any, *lists: Any) -> Any:
    """``lists`` has the axes that each operand lacks, and then those to sum."""
    every = range(a.dim() + len(lists[0]))
    kept = [[axis for axis in every if axis not in {item % len(every) for item in own}] for own in lists[:4]]
    terms = ["".join(chr(ord("a") + axis) for axis in axes) for axes in kept]
    return torch.einsum(f"{','.join(terms[:3])}->{terms[3]}", a, b, c)


@rule(aten.cholesky.default)
def _factor_positive(a: Any, upper: bool = False) -> Any:
    return torch.linalg.cholesky_ex(a, upper=upper, check_errors=True).L


@rule(aten.cholesky_solve.default)
def _solve_positive(b: Any, factor: Any, upper: bool = False) -> Any:
    lower = factor.mH if upper else factor
    return _solve_triangle(lower.mH, _solve_triangle(lower, b, upper=False), upper=True)


@rule(aten.cholesky_inverse.default)
def _invert_positive(factor: Any, upper: bool = False) -> Any:
    return _solve_positive(_make_identity(factor), factor, upper)


@rule(aten.triangular_solve.default)
def _solve_triangular(b: Any, a: Any, upper: bool = True, transpose: bool = False, unit: bool = False) -> Any:
    x = _solve_triangle(a.mT if transpose else a, b, upper=upper != transpose, unitriangular=unit)
    return x, a.expand(*x.shape[:-2], -1, -1).clone()


@rule(aten.linalg_lu.default)
def _factor(a: Any, *, pivot: bool = True) -> Any:
    return tuple(torch.lu_unpack(*torch.linalg.lu_factor_ex(a)[:2])) if pivot else NotImplemented


@rule(aten.linalg_lu_solve.default)
def _solve_factored(packed: Any, pivots: Any, b: Any, *, left: bool = True, adjoint: bool = False) -> Any:
    if not left:
        return _solve_factored(packed, pivots, b.mH, adjoint=not adjoint).mH.resolve_conj()
    if b.numel() == 0:
        return b.expand(*torch.broadcast_shapes(packed.shape[:-2], b.shape[:-2]), -1, -1).clone()
    permutation = torch.lu_unpack(packed, pivots, unpack_data=False).P.real

    def reorder(x: Any, axis: int) -> Any:
        rows, x = torch.broadcast_tensors(permutation.argmax(axis)[..., None], x)
        return x.gather(-2, rows)

    if adjoint:
        x = _solve_triangle(packed.mH, b, upper=False)
        return reorder(_solve_triangle(packed.mH, x, upper=True, unitriangular=True), -1)
    return _solve_triangle(packed, _solve_triangle(packed, reorder(b, -2), upper=False, unitriangular=True), upper=True)


@rule(aten._linalg_solve_ex.default)
def _solve(a: Any, b: Any, *, left: bool = True, check_errors: bool = False) -> Any:
    is_vector = b.dim() == 1 or b.shape == a.shape[:-1]
    packed, pivots, status = torch.linalg.lu_factor_ex(a, check_errors=check_errors)
    x = _solve_factored(packed, pivots, b[..., None] if is_vector else b, left=left)
    return x.squeeze(-1) if is_vector else x, packed, pivots, status


@rule(aten.linalg_inv_ex.default)
def _invert(a: Any, *, check_errors: bool = False) -> Any:
    packed, pivots, status = torch.linalg.lu_factor_ex(a, check_errors=check_errors)
    return _solve_factored(packed, pivots, _make_identity(a)), status


def _find_pivots(a: Any) -> tuple[Any, Any, Any]:
    """Gives the numbers whose product is the determinant, and then the factorisation."""
    # Eager PyTorch factors the transpose of such a matrix, and its gradient counts on that.
    packed, pivots, _ = torch.linalg.lu_factor_ex(a.mT if a.is_contiguous() and not a.is_complex() else a)
    diagonal = packed.diagonal(0, -2, -1)
    return torch.where(pivots == count_along(pivots, -1) + 1, diagonal, -diagonal), packed, pivots


@rule(aten._linalg_det.default)
def _find_determinant(a: Any) -> Any:
    factors, packed, pivots = _find_pivots(a)
    return factors.prod(-1), packed, pivots


@rule(aten._linalg_slogdet.default)
def _find_log_determinant(a: Any) -> Any:
    factors, packed, pivots = _find_pivots(a)
    return factors.sgn().prod(-1), factors.abs().log().sum(-1), packed, pivots


@rule(aten.linalg_pinv.atol_rtol_tensor)
def _pseudo_invert(a: Any, *, atol: Any = None, rtol: Any = None, hermitian: bool = False) -> Any:
    if a.numel() == 0:
        return a.mT.clone()
    if hermitian:
        values, u = torch.linalg.eigh(a)
        v = u
    else:
        u, values, adjoint = torch.linalg.svd(a, full_matrices=False)
        v = adjoint.mH
    atol = values.new_zeros(()) if atol is None else atol
    if rtol is None:
        rtol = torch.where(atol > 0, 0, values.new_full((), torch.finfo(values.dtype).eps * max(a.shape[-2:])))
    limit = torch.maximum(atol[..., None], rtol[..., None] * values.abs().amax(-1, keepdim=True))
    return (v * torch.where(values.abs() > limit, 1 / values, 0)[..., None, :]) @ u.mH


@rule(aten.ormqr.default)
def _apply_reflectors(packed: Any, factors: Any, x: Any, left: bool = True, transpose: bool = False) -> Any:
    square = aten.constant_pad_nd(packed, [0, packed.shape[-2] - packed.shape[-1]])
    q = torch.linalg.householder_product(square, factors)
    q = q.mH if transpose else q
    return q @ x if left else x @ q


@rule(aten._cdist_forward.default)
def _measure_distances(x: Any, y: Any, p: float, mode: int | None) -> Any:
    differences = x[..., None, :] - y[..., None, :, :]
    return torch.linalg.vector_norm(differences, p, -1) if differences.numel() else differences.sum(-1)


@rule(aten._cdist_backward.default)
def _measure_distances_backward(gradient: Any, x: Any, y: Any, p: float, distances: Any) -> Any:
    differences = widen(x)[..., None, :] - y[..., None, :, :]
    ratios = differences.abs() / distances[..., None]
    slopes = p if p in (0, 1) else (ratios == 1) if p == math.inf else ratios ** (p - 1)
    terms = torch.where(differences == 0, 0, gradient[..., None] * differences.sign() * slopes)
    return terms.sum(-2).to(x.dtype)


def _list_pairs(x: Any) -> list[Any]:
    return list(torch.triu_indices(len(x), len(x), 1, device=x.device))


@rule(aten._pdist_forward.default)
def _measure_pairs(x: Any, p: float = 2) -> Any:
    return aten._unsafe_index(_measure_distances(x, x, p, None), _list_pairs(x))


@rule(aten._pdist_backward.default)
def _measure_pairs_backward(gradient: Any, x: Any, p: float, distances: Any) -> Any:
    def spread(values: Any) -> Any:
        upper = aten._unsafe_index_put(x.new_zeros(len(x), len(x)), _list_pairs(x), values)
        return upper + upper.mT

    return _measure_distances_backward(spread(gradient), x, x, p, spread(distances))
