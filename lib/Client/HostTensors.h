//===- HostTensors.h - Arrays of the host, for a run on any device --------===//

#ifndef TREADLE_CLIENT_HOSTTENSORS_H
#define TREADLE_CLIENT_HOSTTENSORS_H

#include "treadle/Runtime/Device.h"
#include "treadle/Runtime/Tensor.h"

namespace treadle {

/// Returns an allocator of host memory, which is the device's own if that is a
/// CPU.
std::shared_ptr<Allocator> getHostAllocator(const Device &device);

/// These two copy only for a device that has memory of its own, or to change
/// the layout: the array is given that of `wanted`, if it is otherwise alike.
absl::StatusOr<TensorHandle> placeOn(Device &device,
                                     std::shared_ptr<const HostTensor> array,
                                     const Shape &wanted);
/// `tensor` must have been written already. The result is row-major.
absl::StatusOr<std::shared_ptr<const HostTensor>>
bringToHost(Device &device, const std::shared_ptr<Tensor> &tensor);

} // namespace treadle

#endif // TREADLE_CLIENT_HOSTTENSORS_H
