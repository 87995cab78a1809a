//===- Values.h - Between the runtime's tensors and MLIR's ----------------===//

#ifndef TREADLE_CLIENT_GRAPH_VALUES_H
#define TREADLE_CLIENT_GRAPH_VALUES_H

#include "treadle/Client/OpDevice.h"

#include "mlir/IR/BuiltinAttributes.h"

namespace treadle {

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
