//===- Einsum.cpp - Einstein's summation ----------------------------------===//

#include "Conversion/Graph/Einsum.h"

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

/// Without an arrow, the result has the labels that occur once, in order.
static std::string getImplicitResult(StringRef inputs) {
  std::string labels;
  for (char label : inputs)
    if (llvm::isAlpha(label) && inputs.count(label) == 1)
      labels += label;
  llvm::sort(labels);
  return "..." + labels;
}

Array einsum(StringRef text, Arrays operands) {
  Node &n = Node::of(operands[0]);
  std::string equation = text.str();
  llvm::erase(equation, ' ');
  if (!StringRef(equation).contains("->"))
    equation += "->" + getImplicitResult(equation);
  auto [left, right] = StringRef(equation).split("->");
  auto labels = llvm::to_vector(llvm::split(left, ','));
  if (labels.size() != operands.size())
    return n.fail("expected an equation for " + Twine(operands.size()) +
                  " operands, but got '" + text + "'");
  SmallVector<Integers> factors(operands.size());
  int64_t hidden = 0;
  for (auto [x, own, letters] : llvm::zip(operands, factors, labels)) {
    own = getFactors(n, letters, x.rank());
    hidden = std::max<int64_t>(
        hidden, llvm::count_if(own, [](int64_t one) { return one > 'z'; }));
    takeDiagonals(x, own);
  }
  Integers result = getFactors(
      n, right, right.size() + (right.contains("...") ? hidden - 3 : 0));
  if (n.hasFailed())
    return operands[0];
  if (operands.size() == 1) {
    operands.push_back(scalarLike(operands[0], 1));
    factors.emplace_back();
  }
  Array x = operands[0];
  Integers kept = factors[0];
  for (size_t next = 1; next < operands.size(); ++next) {
    ArrayRef<Integers> later = ArrayRef(factors).drop_front(next + 1);
    SetVector<int64_t> needed;
    for (int64_t factor : later.empty() ? result : join(kept, factors[next]))
      if (llvm::is_contained(result, factor) ||
          llvm::any_of(later, [&](Sizes other) {
            return llvm::is_contained(other, factor);
          }))
        needed.insert(factor);
    x = contract(x, kept, operands[next], factors[next], needed.getArrayRef());
    kept.assign(needed.begin(), needed.end());
  }
  return spreadDiagonals(x, kept, result);
}

} // namespace treadle::graph
