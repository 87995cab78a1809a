//===- Products.cpp - Matrix products and einsums -------------------------===//

#include "Conversion/Graph/Ops/Families.h"
#include "Import/Limits.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle::graph {

/// A letter's factor is its character code. The axes of an ellipsis get the
/// factors that end at this number.
constexpr int64_t kEllipsisEnd = kFactorLimit - 1;

static Integers getFactors(Node &n, StringRef labels, int64_t rank) {
  auto [before, after] = labels.split("...");
  int64_t hidden = rank - before.size() - after.size();
  n.require((labels.contains("...") ? hidden >= 0 : hidden == 0) &&
                rank <= kMaxRank && llvm::all_of(before, llvm::isAlpha) &&
                llvm::all_of(after, llvm::isAlpha),
            "the labels '" + labels + "' do not fit rank " + Twine(rank));
  return join(llvm::to_vector_of<int64_t>(before),
              range(kEllipsisEnd - hidden, kEllipsisEnd),
              llvm::to_vector_of<int64_t>(after));
}

/// Where an operand repeats a label, only the diagonal is used.
static void takeDiagonals(Array &x, Integers &factors) {
  for (int64_t axis = x.rank() - 1; axis > 0 && !x.builder().hasFailed();
       --axis) {
    int64_t first = llvm::find(factors, factors[axis]) - factors.begin();
    if (first == axis)
      continue;
    x.builder().require(x.size(first) == x.size(axis),
                        "a repeated label has two sizes");
    Array isDiagonal = iota(x.builder(), x.shape(), first) ==
                       iota(x.builder(), x.shape(), axis);
    x = sum(select(isDiagonal, x, 0), axis);
    factors.erase(factors.begin() + axis);
  }
}

/// Where the result repeats a label, it is zero off the diagonal.
static Array spreadDiagonals(Array x, Sizes distinct, Sizes factors) {
  if (distinct == factors)
    return x;
  auto find = [](Sizes list, int64_t factor) -> int64_t {
    return llvm::find(list, factor) - list.begin();
  };
  Integers shape, axes;
  for (int64_t factor : factors)
    shape.push_back(x.size(find(distinct, factor)));
  for (int64_t factor : distinct)
    axes.push_back(find(factors, factor));
  x = broadcastAlong(x, shape, axes);
  for (auto [axis, factor] : llvm::enumerate(factors))
    if (int64_t first = find(factors, factor); std::cmp_not_equal(first, axis))
      x = select(iota(x.builder(), shape, first) ==
                     iota(x.builder(), shape, axis),
                 x, 0);
  return x;
}

static Outputs lowerEinsum(Node &n) {
  std::string equation = n.get<StringRef>("equation").str();
  llvm::erase(equation, ' ');
  auto [left, right] = StringRef(equation).split("->");
  Arrays operands = n.inputs();
  auto labels = llvm::to_vector(llvm::split(left, ','));
  if (!n.require(labels.size() == operands.size() && labels.size() <= 2 &&
                     StringRef(equation).contains("->"),
                 "expected an equation for " + Twine(operands.size()) +
                     " operands, but got '" + equation + "'"))
    return {};
  Integers factors[2];
  int64_t hidden = 0;
  for (auto [x, own, text] : llvm::zip(operands, factors, labels)) {
    own = getFactors(n, text, x.rank());
    hidden = std::max<int64_t>(
        hidden, llvm::count_if(own, [](int64_t one) { return one > 'z'; }));
    takeDiagonals(x, own);
  }
  Integers result = getFactors(
      n, right, right.size() + (right.contains("...") ? hidden - 3 : 0));
  if (n.hasFailed())
    return {};
  if (operands.size() == 1)
    operands.push_back(scalarLike(operands[0], 1));
  SetVector<int64_t> distinct(result.begin(), result.end());
  return spreadDiagonals(contract(operands[0], factors[0], operands[1],
                                  factors[1], distinct.getArrayRef()),
                         distinct.getArrayRef(), result);
}

static Outputs lowerBatchMatMul(Node &n) {
  auto element = n.get<Type>("Tout", n[0].element());
  bool adjoins[] = {n.get("adj_x", false), n.get("adj_y", false)};
  auto get = [&](size_t input) {
    return convert(adjoins[input] ? conj(n[input]) : n[input], element);
  };
  return matmul(get(0), get(1), adjoins[0], adjoins[1]);
}

static Outputs lowerCross(Node &n) {
  n.require(n[0].size(-1) == 3, "expected vectors of 3 elements");
  requireShape(n[1], n[0].shape(), "input 1");
  auto component = [&](int i, int j) {
    return pick(n[0], -1, i) * pick(n[1], -1, j) -
           pick(n[0], -1, j) * pick(n[1], -1, i);
  };
  return stack({component(1, 2), component(2, 0), component(0, 1)}, -1);
}

void addProductOps(OpRegistry &ops) {
  ops.beginFamily("Products");
  ops.add("MatMul", 2, [](Node &n) {
    return matmul(n.ofRank(0, 2), n.ofRank(1, 2), n.get("transpose_a", false),
                  n.get("transpose_b", false));
  });
  ops.add("BatchMatMul BatchMatMulV2 BatchMatMulV3", 2, lowerBatchMatMul);
  ops.add("Einsum", kVariadic, lowerEinsum);
  ops.add("Cross", 2, lowerCross);
}

} // namespace treadle::graph
