//===- Matrices.cpp - Factorisations and Fourier transforms ---------------===//
//
// These are the steps that LAPACK takes. The Python side composes solvers,
// inverses and determinants from them.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/ATen/Families.h"
#include "Conversion/Graph/Ops/Families.h"
#include "Dialect/Treadle/Expansions/LinearAlgebra.h"

using namespace mlir;

namespace treadle::graph::aten {

//===----------------------------------------------------------------------===//
// Factorisations
//===----------------------------------------------------------------------===//

static void checkStatus(Array status, const Twine &what) {
  checkAll(status == 0, what + ": the matrix is singular, is not positive "
                               "definite, or could not be factored");
}

/// Calls a routine whose results are those of the op, with a status last.
static Arrays factorWithStatus(Call &call, Array a, StringRef routine,
                               StringRef options) {
  SmallVector<Type> types;
  for (size_t i = 0; i < call.getNumResults(); ++i)
    types.push_back(
        call.node.getTensorType(call.getShape(i), call.getElement(i)));
  Arrays results;
  if (a.count() == 0) {
    for (size_t i = 0; i < types.size(); ++i)
      results.push_back(
          full(call.node, call.getShape(i), call.getElement(i), 0));
  } else {
    for (Value result :
         callLapack(call.node, routine, options, Value(a), types, a.rank() - 2))
      results.emplace_back(call.node, result);
  }
  if (call.flag("check_errors") && !results.empty())
    checkStatus(results.back(), call.getOverload());
  return results;
}

static Outputs lowerCholesky(Call &call, Array a) {
  bool isUpper = call.flag("upper");
  Outputs outputs = factorWithStatus(call, a, "potrf", isUpper ? "U" : "L");
  if (!call.node.require(outputs.size() == 2, "expected two results"))
    return {};
  outputs[0] = keepTriangle({call.node, outputs[0].value}, !isUpper);
  return outputs;
}

static Outputs lowerLu(Call &call, Array a) {
  call.node.require(call.flag("pivot"), "expected pivoting");
  return factorWithStatus(call, a, "getrf", "");
}

static Outputs lowerLuUnpack(Call &call, Array packed) {
  Node &n = call.node;
  int64_t rows = packed.size(-2), least = std::min(rows, packed.size(-1));
  Outputs outputs;
  for (size_t i = 0; i < 3; ++i)
    outputs.push_back(full(n, call.getShape(i), packed.element(), 0));
  Array swaps = call.tensor("LU_pivots") - 1;
  if (call.flag("unpack_pivots")) {
    Array fits = swaps >= 0;
    checkAll(fits & (swaps < rows), "a pivot is out of range");
    Array order = expandDims(getPermutation(swaps, rows), -2);
    outputs[0] = iota(n, call.getShape(0), -2, order.element()) == order;
  }
  if (call.flag("unpack_data") && least > 0) {
    Array lower = keepTriangle(sliceAxis(packed, -1, 0, least), true);
    outputs[1] = setDiagonal(lower, fullLike(getDiagonal(lower), 1));
    outputs[2] = keepTriangle(sliceAxis(packed, -2, 0, least), false);
  }
  return outputs;
}

static Outputs lowerQr(Call &call, Array a) {
  enum : uint8_t { kReduced, kComplete, kOnlyR };
  size_t mode = call.choose("mode", {"reduced", "complete", "r"});
  if (a.count() == 0) {
    Array q = full(call.node, call.getShape(0), a.element(), 0);
    return {setDiagonal(q, fullLike(getDiagonal(q), 1)), a};
  }
  auto [q, r] = qr(a, mode == kComplete);
  return {mode == kOnlyR ? full(call.node, 0, a.element(), 0) : q, r};
}

static Outputs lowerEigh(Call &call, Array a) {
  auto [values, vectors] =
      eigh(a, call.choose("UPLO", {"L", "l", "U", "u"}) < 2);
  return {values, call.flag("compute_v") ? vectors
                                         : full(call.node, 0, a.element(), 0)};
}

static Outputs lowerSvd(Call &call, Array a) {
  bool isFull = call.flag("full_matrices"),
       hasVectors = call.flag("compute_uv");
  Outputs outputs;
  for (size_t i = 0; i < 3; ++i) {
    Array zeros = full(call.node, call.getShape(i), call.getElement(i), 0);
    // The vectors of a matrix without elements are any basis.
    outputs.push_back(zeros.count() > 0 && a.count() == 0
                          ? setDiagonal(zeros, fullLike(getDiagonal(zeros), 1))
                          : zeros);
  }
  if (a.count() == 0)
    return outputs;
  checkAll(isFinite(real(a)), "linalg.svd: the matrix is not finite");
  auto [u, values, v] = svd(a, isFull && hasVectors);
  outputs[1] = values;
  return hasVectors ? Outputs{u, values, v} : outputs;
}

static void addFactorisations(OpRegistry &ops) {
  auto addOn = [&](StringRef overload, StringRef name,
                   Outputs (*lower)(Call &, Array)) {
    addForStaticSizes(ops, overload, [=](Call &call) {
      Array a = call.tensor(name);
      call.node.require(a.rank() >= 2, "expected matrices");
      return requireInexact(a) ? lower(call, a) : Outputs();
    });
  };
  addOn("linalg_cholesky_ex.default", "self", lowerCholesky);
  addOn("linalg_lu_factor_ex.default", "A", lowerLu);
  addOn("lu_unpack.default", "LU_data", lowerLuUnpack);
  addOn("linalg_qr.default", "A", lowerQr);
  addOn("_linalg_eigh.default", "A", lowerEigh);
  addOn("_linalg_svd.default", "A", lowerSvd);
  addOn("geqrf.default", "self", [](Call &, Array a) -> Outputs {
    auto [packed, factors] = reflectors(a);
    return {packed, factors};
  });
  addOn("linalg_householder_product.default", "input",
        [](Call &call, Array a) -> Outputs {
          return householderProduct(a, call.tensor("tau"));
        });
  addOn("linalg_solve_triangular.default", "self",
        [](Call &call, Array a) -> Outputs {
          Array b = call.tensor("B");
          if (!call.node.require(b.rank() >= 2, "expected matrices"))
            return {};
          return solveTriangle(a, b,
                               {.isLeft = call.flag("left"),
                                .isLower = !call.flag("upper"),
                                .hasUnitDiagonal = call.flag("unitriangular")});
        });
  add(ops, "_linalg_check_errors.default", [](Call &call) {
    call.ignore("api_name is_matrix");
    checkStatus(call.tensor("info"), call.node.get<StringRef>("api_name"));
    return Outputs();
  });
}

//===----------------------------------------------------------------------===//
// Fourier transforms
//===----------------------------------------------------------------------===//

/// The last of the axes is the one that may have half of the spectrum.
static Outputs lowerFourier(Call &call) {
  enum : uint8_t { kUnscaled, kByRoot, kByCount };
  call.ignore("last_dim_size");
  Array x = call.tensor("self");
  Type element = call.getElement();
  if (call.has("onesided") && !call.flag("onesided"))
    x = castTo(x, element);
  bool isInverse =
      call.has("forward") ? !call.flag("forward") : !isComplex(element);
  Integers axes = call.integers("dim"), shape = call.getShape();
  for (int64_t &axis : axes)
    axis = x.axis(axis);
  if (!call.node.require(x.rank() == std::ssize(shape), "expected one rank"))
    return {};
  auto count =
      double(product(lookUp(isInverse ? Sizes(shape) : x.shape(), axes)));
  if (!isComplex(element) && !axes.empty())
    x = sliceAxis(x, axes.back(), 0, shape[axes.back()] / 2 + 1);
  Integers order = join(without(range(x.rank()), axes), axes);
  x = transpose(x, order);
  x = fourierTransform(x, std::ssize(axes), isInverse,
                       call.node.getTensorType(lookUp(shape, order), element));
  x = transpose(x, findPositions(order, range(x.rank())));
  // The dialect's inverse transform has divided by the count already.
  int64_t mode = call.integer("normalization");
  double divisor = mode == kByCount  ? count
                   : mode == kByRoot ? std::sqrt(count)
                                     : 1;
  double scale = (isInverse ? count : 1) / divisor;
  return scale == 1 ? x : x * scale;
}

void addMatrixOps(OpRegistry &ops) {
  ops.beginFamily("Factorisations and transforms");
  addFactorisations(ops);
  addForStaticSizes(ops, "_fft_c2c.default _fft_c2r.default _fft_r2c.default",
                    lowerFourier);
}

} // namespace treadle::graph::aten
