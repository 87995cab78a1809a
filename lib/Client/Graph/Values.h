//===- Values.h - Between the runtime's tensors and MLIR's ----------------===//

#ifndef TREADLE_CLIENT_GRAPH_VALUES_H
#define TREADLE_CLIENT_GRAPH_VALUES_H

#include "treadle/Client/OpDevice.h"

#include "mlir/IR/BuiltinAttributes.h"

namespace treadle {

/// One of a model's own arrays. Thread-safe.
class StoredValue {
public:
  /// The array must be in the file.
  StoredValue(Weights weights, std::string name);

  /// The array's own bytes, or a copy if the file does not have them plainly.
  absl::StatusOr<std::shared_ptr<Buffer>> read() const {
    return weights.getFile().readUnaligned(name);
  }
  /// Every call for one device gives the same tensor.
  absl::StatusOr<std::shared_ptr<Tensor>> uploadTo(Device &device) const;

  /// All the arrays of its model, with their packed copies.
  const Weights weights;
  const std::string name;
  const Shape shape;
  /// As `spellType` gives it.
  const std::string type;
  /// No other in the process ever has the same.
  const uint64_t id;

private:
  mutable std::mutex mutex;
  mutable std::map<UniqueDeviceId, std::shared_ptr<Tensor>> copies;
};

/// Missing for a type that the runtime lacks.
std::optional<TreadleElementType> findElementType(mlir::Type element);
absl::StatusOr<Shape> toShape(mlir::ShapedType type);

/// As in "tensor<2x3xf32>".
std::string spellType(const Shape &shape);
/// Returns the type of a variable whose value has the type `contents`. That is
/// empty if it has no value.
std::string spellVariableType(absl::string_view contents);

/// Writes out dense elements or a LeadingAttr.
absl::StatusOr<std::shared_ptr<const HostTensor>>
toHostTensor(mlir::Attribute constant,
             const std::shared_ptr<Allocator> &allocator);

/// Waits for a tensor, and copies it to the host in row-major order.
absl::StatusOr<std::string> fetchBytes(const OpValue &value);

} // namespace treadle

#endif // TREADLE_CLIENT_GRAPH_VALUES_H
