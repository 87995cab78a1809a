//===- LibraryMatmul.cpp - Contractions that cuBLASLt can compute ---------===//

#include "Codegen/CUDA/LibraryMatmul.h"

#include "Codegen/CUDA/Microkernels.h"
#include "Codegen/CUDA/Tuning.h"
#include "Codegen/Host/DataBuilder.h"
#include "Dialect/Treadle/Transforms/ContractionFactors.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

#include <cmath>
#include <map>
#include <numbers>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cuda;

using List = ArrayRef<int64_t>;

//===----------------------------------------------------------------------===//
// Matrices
//===----------------------------------------------------------------------===//

/// The one stride at which a group of factors runs through a tensor.
static std::optional<int64_t> getStride(const ContractionFactors &factors,
                                        List tensor, List group) {
  SmallVector<int64_t> strides = computeSuffixProduct(factors.getShape(tensor));
  int64_t innermost = 0, next = 0;
  for (int64_t factor : llvm::reverse(group)) {
    if (factors.sizes.at(factor) == 1)
      continue;
    int64_t stride = strides[llvm::find(tensor, factor) - tensor.begin()];
    if (innermost == 0)
      innermost = stride;
    else if (stride != next)
      return std::nullopt;
    next = stride * factors.sizes.at(factor);
  }
  return innermost;
}

/// Fills in the strides, where the factors `called` are looped over, and those
/// of `batch` are left to the library.
static bool findStrides(LibraryMatmul &matmul,
                        const ContractionFactors &factors, List called,
                        List batch) {
  auto find = [&](LibraryMatmul::Strides &strides, List tensor, List rows,
                  List columns) {
    for (auto [stride, group] :
         llvm::zip_equal(strides, std::array{batch, rows, columns, called})) {
      std::optional<int64_t> found = getStride(factors, tensor, group);
      if (!found)
        return false;
      stride = *found;
    }
    return strides[1] == 1 || strides[2] == 1;
  };
  ContractOp op = matmul.op;
  matmul.calls = factors.getSize(called);
  matmul.batch = factors.getSize(batch);
  double multiplies = static_cast<double>(getNumElements(op)) *
                      static_cast<double>(matmul.k) /
                      static_cast<double>(matmul.calls);
  return multiplies >= kMinLibraryMultiplies &&
         matmul.calls <= kMaxLibraryCalls &&
         find(matmul.lhs, op.getLhsFactors(), factors.m, factors.k) &&
         find(matmul.rhs, op.getRhsFactors(), factors.k, factors.n) &&
         find(matmul.result, op.getResultFactors(), factors.m, factors.n) &&
         matmul.result[2] == 1;
}

/// Takes the way to divide the batch that has the fewest calls.
static bool divideBatch(LibraryMatmul &matmul,
                        const ContractionFactors &factors) {
  SmallVector<std::pair<List, List>> ways;
  List all = factors.batch;
  for (size_t cut : llvm::seq(all.size() + 1)) {
    ways.emplace_back(all.take_front(cut), all.drop_front(cut));
    ways.emplace_back(all.drop_front(cut), all.take_front(cut));
  }
  llvm::sort(ways, [&](const auto &lhs, const auto &rhs) {
    return std::pair(factors.getSize(lhs.first), llvm::to_vector(lhs.first)) <
           std::pair(factors.getSize(rhs.first), llvm::to_vector(rhs.first));
  });
  return llvm::any_of(ways, [&](const auto &way) {
    return findStrides(matmul, factors, way.first, way.second);
  });
}

//===----------------------------------------------------------------------===//
// Epilogues
//===----------------------------------------------------------------------===//

static void matchBias(LibraryMatmul &matmul) {
  Value product = matmul.op;
  auto add =
      product.hasOneUse() ? dyn_cast<AddOp>(*product.user_begin()) : AddOp();
  if (!add || add->getBlock() != matmul.op->getBlock())
    return;
  auto broadcast = add->getOperand(add.getLhs() == product ? 1 : 0)
                       .getDefiningOp<BroadcastOp>();
  if (!broadcast || getNumElements(broadcast.getInput()) != matmul.n)
    return;
  List shape = getShape(broadcast.getInput());
  SmallVector<int64_t> strides = computeSuffixProduct(getShape(product));
  for (auto [size, stride, dim] : llvm::zip_equal(
           shape, computeSuffixProduct(shape), broadcast.getDimensions()))
    if (size != 1 && stride != strides[dim])
      return;
  matmul.bias = broadcast.getInput();
  matmul.ops.insert(broadcast);
  matmul.ops.insert(add);
}

namespace {

/// A polynomial in x and in t, which is the tanh of another. It has a
/// coefficient for each pair of their powers.
using Polynomial = std::map<std::pair<int, int>, double>;

} // namespace

static Polynomial multiplyAdd(const Polynomial &lhs, const Polynomial &rhs,
                              Polynomial sum) {
  for (auto [left, a] : lhs)
    for (auto [right, b] : rhs)
      sum[{left.first + right.first, left.second + right.second}] += a * b;
  return sum;
}

/// Finds 0.5 x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) of the output so
/// far, however it is factored.
static void matchGelu(LibraryMatmul &matmul) {
  constexpr size_t kMaxOps = 12;
  Value x = matmul.ops.back()->getResult(0);
  // Each of two constants may have been rounded to the type.
  double tolerance = std::ldexp(
      4, -static_cast<int>(
             cast<FloatType>(getElementTypeOrSelf(x)).getFPMantissaWidth()));
  auto isNear = [&](const Polynomial &got, const Polynomial &want) {
    return llvm::equal(got, want, [&](const auto &a, const auto &b) {
      return a.first == b.first &&
             std::abs(a.second / b.second - 1) < tolerance;
    });
  };
  double slope = std::sqrt(2 / std::numbers::pi);
  const Polynomial one = {{{0, 0}, 1}};

  DenseMap<Value, Polynomial> known = {{x, {{{1, 0}, 1}}}};
  SetVector<Operation *> waiting(llvm::from_range, x.getUsers()), ops;
  while (!waiting.empty() && ops.size() < kMaxOps) {
    if (llvm::any_of(waiting, [&](Operation *op) {
          return op->getBlock() != matmul.op->getBlock();
        }))
      return;
    Operation *op = *llvm::min_element(waiting, [](auto *lhs, auto *rhs) {
      return lhs->isBeforeInBlock(rhs);
    });
    SmallVector<Polynomial> operands;
    for (Value operand : op->getOperands()) {
      APFloat splat(0.0);
      if (matchPattern(operand, m_ConstantFloat(&splat)))
        operands.push_back({{{0, 0}, splat.convertToDouble()}});
      else if (known.contains(operand))
        operands.push_back(known.at(operand));
      else
        return;
    }
    Polynomial result;
    if (isa<AddOp>(op))
      result = multiplyAdd(operands[0], one, operands[1]);
    else if (isa<MulOp, FmaOp>(op))
      result = multiplyAdd(operands[0], operands[1],
                           isa<FmaOp>(op) ? operands[2] : Polynomial());
    else if (isa<TanhOp>(op) &&
             isNear(operands[0], {{{1, 0}, slope}, {{3, 0}, slope * 0.044715}}))
      result = {{{0, 1}, 1}};
    else
      return;
    ops.insert(op);
    waiting.remove(op);
    // Nothing else may need what was computed on the way.
    if (waiting.empty() && isNear(result, {{{1, 0}, 0.5}, {{1, 1}, 0.5}})) {
      matmul.hasGelu = true;
      matmul.ops.insert_range(ops);
      return;
    }
    known[op->getResult(0)] = result;
    waiting.insert_range(op->getUsers());
  }
}

std::optional<LibraryMatmul> LibraryMatmul::match(ContractOp op) {
  ContractionFactors factors(op);
  LibraryMatmul matmul{};
  matmul.op = op;
  int64_t m = matmul.m = factors.getSize(factors.m);
  int64_t n = matmul.n = factors.getSize(factors.n);
  int64_t k = matmul.k = factors.getSize(factors.k);
  Type operand = getElementTypeOrSelf(op.getLhs());
  Type result = op.getType().getElementType();
  // With few tiles, the kernel that we fall back on would leave the GPU idle.
  // Split-K gives it more.
  int64_t tiles = factors.getSize(factors.batch) *
                  llvm::divideCeilSigned(m, kFragmentSide) *
                  llvm::divideCeilSigned(n, kFragmentSide);
  if (!isa<FloatType>(operand) || (result != operand && !result.isF32()) ||
      std::min(m, n) < 2 || std::min(std::max(m, n), k) < kMinLibrarySide ||
      tiles < kMultiprocessors || !divideBatch(matmul, factors) ||
      !llvm::isInt<32>(std::max({matmul.batch, m, n, k})))
    return std::nullopt;

  // ReLU is left out, as the library does not promise that it keeps a NaN. Nor
  // does it say how accurate its GELU is.
  matmul.ops.insert(op);
  if (result == operand && !result.isF64() &&
      matmul.batch * matmul.calls == 1) {
    matchBias(matmul);
    if (isCoarse(op))
      matchGelu(matmul);
  }
  return matmul;
}

DictionaryAttr cuda::describeLibraryMatmul(FusionOp fusion) {
  Block &body = fusion.getBody().front();
  auto contractions = body.getOps<ContractOp>();
  std::optional<LibraryMatmul> matmul;
  if (!contractions.empty() && fusion.getNumResults() == 1)
    matmul = LibraryMatmul::match(*contractions.begin());
  if (!matmul || getMemoryOwner(body.back().getOperand(0)) !=
                     matmul->ops.back()->getResult(0))
    return {};

  bool areInputs = true;
  auto getBuffer = [&](Value tensor) -> int64_t {
    auto input = dyn_cast<BlockArgument>(getMemoryOwner(tensor));
    areInputs &= input != nullptr;
    return input ? input.getArgNumber() : 0;
  };
  Builder b(fusion);
  auto describe = [&](StringRef name, Value tensor,
                      LibraryMatmul::Strides strides, int64_t buffer) {
    return b.getNamedAttr(
        name, b.getDenseI64ArrayAttr(
                  {getElementCode(getElementTypeOrSelf(tensor)), strides[0],
                   strides[1], strides[2], strides[3], buffer}));
  };
  ContractOp op = matmul->op;
  DictionaryAttr attributes = b.getDictionaryAttr(
      {b.getNamedAttr(
           "matmul",
           b.getDenseI64ArrayAttr(
               {matmul->batch, matmul->m, matmul->n, matmul->k, matmul->calls,
                matmul->bias ? getBuffer(matmul->bias) : -1, matmul->hasGelu})),
       b.getNamedAttr("allows_tf32", b.getI64IntegerAttr(allowsTF32(op))),
       describe("lhs", op.getLhs(), matmul->lhs, getBuffer(op.getLhs())),
       describe("rhs", op.getRhs(), matmul->rhs, getBuffer(op.getRhs())),
       describe("result", op, matmul->result, fusion.getNumOperands())});
  return areInputs ? attributes : nullptr;
}
