//===- Extents.cpp - Loops over the indices that a run needs --------------===//

#include "Codegen/CPU/Extents.h"

#include "Codegen/CPU/Kernel.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;
using namespace treadle::codegen::cpu;

Index cpu::countLeading(ArrayRef<Index> extents, IntegersRef shape) {
  for (auto [dim, size] : llvm::enumerate(shape))
    if (size != 1)
      return extents[dim] * llvm::product_of(shape.drop_front(dim + 1));
  return 1;
}

Index cpu::multiplyAll(LoopBuilder &builder, ArrayRef<Index> extents) {
  Index product = 1;
  for (const Index &extent : extents)
    product = builder.multiply(product, extent);
  return product;
}

Indices cpu::delinearize(LoopBuilder &builder, Index number,
                         ArrayRef<Index> extents, IntegersRef shape) {
  Indices index(shape.size());
  for (size_t dim = shape.size(); dim-- > 1;) {
    Index outer = builder.divide(number, extents[dim]);
    index[dim] = builder.narrow(number - builder.multiply(outer, extents[dim]),
                                0, shape[dim] - 1);
    number = outer;
  }
  if (!shape.empty())
    index[0] = builder.narrow(number, 0, shape[0] - 1);
  return index;
}

void KernelBuilder::loopsUpTo(ArrayRef<Index> limits, Indices index,
                              Body body) {
  if (limits.empty())
    return body(index);
  loop(limits.front(), [&](const Index &coordinate) {
    Indices longer = index;
    longer.push_back(coordinate);
    loopsUpTo(limits.drop_front(), std::move(longer), body);
  });
}

/// The runtime divides the work units of the whole shape between its threads.
/// Each call takes the same fraction of the needed ones, so the threads stay
/// balanced at any size.
void KernelBuilder::forEachNeeded(ArrayRef<int64_t> shape,
                                  ArrayRef<Index> limits, size_t numOuter,
                                  Body body) {
  int64_t units = kernel.possibleUnits =
      llvm::product_of(shape.take_front(numOuter));
  // The fraction's numerator is a product of two counts of units.
  if (!isParallel || units == 1 || !llvm::isInt<32>(units))
    return loopsUpTo(limits, {}, body);
  size_t last = numOuter - 1;
  Index needed = multiplyAll(*this, limits.take_front(numOuter));
  auto [first, next] = getUnitRange(units);
  Index begin = multiply(first, needed).floorDiv(units),
        end = multiply(next, needed).floorDiv(units);
  auto buildRow = [&](const Index &row, ValueRange) {
    Index start = multiply(row, limits[last]);
    Indices index = cpu::delinearize(*this, row, limits.take_front(last),
                                     shape.take_front(last));
    return loop(narrow(min(start - begin, 0) * -1, 0, shape[last] - 1),
                narrow(min(end - start, limits[last]), 1, shape[last]), {},
                [&](const Index &coordinate, ValueRange) {
                  Indices longer = index;
                  longer.push_back(coordinate);
                  loopsUpTo(limits.drop_front(numOuter), longer, body);
                  return Elements();
                });
  };
  when({{end - begin, 1, units + 1}}, [&] {
    int64_t rows = units / shape[last];
    loop(narrow(divide(begin, limits[last]), 0, rows - 1),
         narrow(divide(end - 1, limits[last]), 0, rows - 1) + 1, {}, buildRow);
  });
}
