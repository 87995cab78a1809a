//===- Npz.h - Reads and writes NumPy's archives of arrays ----------------===//
//
// The arrays are called arr_0, arr_1 and so on, as numpy.savez names those that
// it is given by position, unless they have names of their own.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CLIENT_NPZ_H
#define TREADLE_CLIENT_NPZ_H

#include "treadle/Runtime/Tensor.h"

namespace treadle {

using HostTensors = std::vector<std::shared_ptr<const HostTensor>>;

/// Returns the arrays in the file's order, and lists their names.
absl::StatusOr<HostTensors> readNpz(const std::string &path,
                                    const std::shared_ptr<Allocator> &allocator,
                                    std::vector<std::string> &names);

/// Replaces the file in one step, so a failure leaves it as it was.
absl::Status writeNpz(const std::string &path, const HostTensors &arrays,
                      absl::Span<const std::string> names = {});

/// The name of an array: its own, or else "arr_" and its position.
std::string getArrayName(absl::Span<const std::string> names, size_t position);

} // namespace treadle

#endif // TREADLE_CLIENT_NPZ_H
