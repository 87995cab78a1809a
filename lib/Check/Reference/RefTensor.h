//===- RefTensor.h - A tensor of the reference evaluator ------------------===//

#ifndef TREADLE_CHECK_REFERENCE_REFTENSOR_H
#define TREADLE_CHECK_REFERENCE_REFTENSOR_H

#include "Check/Reference/Interval.h"
#include "treadle/Dialect/Treadle/IR/Aliases.h"

#include "mlir/IR/BuiltinTypes.h"

#include <memory>

namespace treadle::check {

/// Row-major intervals. Copies share their elements, so only a new tensor may
/// be changed.
class RefTensor {
public:
  /// The elements have no values yet.
  RefTensor(const Format &format, IntegersRef shape);
  explicit RefTensor(mlir::Type type)
      : RefTensor(Format(type), llvm::cast<mlir::ShapedType>(type).getShape()) {
  }
  static RefTensor filled(const Format &format, IntegersRef shape,
                          Interval value);
  /// These two convert from and to an array in memory.
  static RefTensor load(mlir::Type type, const void *data,
                        const Rounding &rounding);
  std::string store() const;

  Interval operator[](int64_t at) const { return {low[at], high[at]}; }
  void set(int64_t at, Interval value) {
    if (!value.isPoint() && hasOnlyPoints())
      separateEnds();
    low[at] = value.low;
    high[at] = value.high;
  }
  bool hasOnlyPoints() const { return low == high; }
  Integers getStrides() const;

  RefTensor clone() const { return view(size, 1).reshape(shape); }
  RefTensor reshape(IntegersRef sizes) const;
  /// Copies the element at `offset + index * strides`, for each index.
  RefTensor view(IntegersRef sizes, IntegersRef strides,
                 int64_t offset = 0) const;
  /// The reverse of `view`.
  void place(const RefTensor &part, IntegersRef strides, int64_t offset);
  RefTensor transpose(IntegersRef permutation) const;
  RefTensor reverse(IntegersRef dimensions) const;
  RefTensor pad(Interval value, IntegersRef before, IntegersRef after,
                IntegersRef between) const;

  Format format;
  Integers shape;
  int64_t size;

private:
  void separateEnds();

  /// These are one array for as long as every element is a point.
  std::shared_ptr<Word[]> low, high;
};

using RefTensors = llvm::SmallVector<RefTensor, 2>;

/// Lists `index * strides` for each index within `sizes`, in row-major order.
std::vector<int64_t> listOffsets(IntegersRef sizes, IntegersRef strides);

/// A merge sort, which is stable, and safe with any comparator.
void sortPositions(llvm::MutableArrayRef<int64_t> positions,
                   llvm::function_ref<bool(int64_t, int64_t)> precedes);

} // namespace treadle::check

#endif // TREADLE_CHECK_REFERENCE_REFTENSOR_H
