//===- Literal.cpp - Whole arrays and tuples on the host ------------------===//

#include "Runtime/StatusMacros.h"
#include "treadle/Runtime/Transfer.h"

#include "absl/strings/str_cat.h"

using namespace treadle;

static absl::Status checkCount(const Shape &shape, size_t expected,
                               size_t actual) {
  if (actual == expected)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("expected ", expected, " leaves for ", shape.toString(),
                   ", but got ", actual));
}

Literal Literal::create(Shape shape) {
  Literal literal{std::move(shape), {}};
  for (const Shape &leaf : literal.shape.getLeaves())
    literal.leaves.emplace_back(leaf.getByteSize());
  return literal;
}

absl::Status Literal::check() const {
  std::vector<Shape> shapes = shape.getLeaves();
  TREADLE_RETURN_IF_ERROR(checkCount(shape, shapes.size(), leaves.size()));
  for (size_t i = 0; i < leaves.size(); ++i)
    if (leaves[i].size() != shapes[i].getByteSize())
      return absl::InvalidArgumentError(absl::StrCat(
          "leaf ", i, ": expected ", shapes[i].getByteSize(), " bytes for ",
          shapes[i].toString(), ", but got ", leaves[i].size()));
  return absl::OkStatus();
}

absl::StatusOr<DeviceValue>
treadle::upload(Device &device, const Literal &literal,
                const std::shared_ptr<Allocator> &allocator) {
  TREADLE_RETURN_IF_ERROR(literal.check());
  DeviceValue value{literal.shape, {}};
  for (const Shape &shape : literal.shape.getLeaves()) {
    const std::byte *data = literal.leaves[value.leaves.size()].data();
    TREADLE_ASSIGN_OR_RETURN(value.leaves.emplace_back(),
                             upload(device, shape, data, {}, allocator));
  }
  return value;
}

absl::StatusOr<Literal> treadle::download(Device &device,
                                          const DeviceValue &value) {
  std::vector<Shape> shapes = value.shape.getLeaves();
  TREADLE_RETURN_IF_ERROR(
      checkCount(value.shape, shapes.size(), value.leaves.size()));
  Literal literal{value.shape, {}};
  for (size_t i = 0; i < shapes.size(); ++i) {
    const std::shared_ptr<Tensor> &leaf = value.leaves[i];
    if (!leaf || !leaf->getShape().isCompatible(shapes[i]))
      return absl::InvalidArgumentError(absl::StrCat(
          "leaf ", i, ": expected ", shapes[i].toString(), ", but got ",
          leaf ? leaf->getShape().toString() : "null"));
    // Waiting here leaves the stream free for other transfers.
    TREADLE_RETURN_IF_ERROR(leaf->waitForDefinition());
    std::byte *data =
        literal.leaves.emplace_back(shapes[i].getByteSize()).data();
    TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Event> done,
                             download(device.getTransferStream(), leaf, data,
                                      shapes[i].getStrides()));
    TREADLE_RETURN_IF_ERROR(done->wait());
  }
  return literal;
}
