//===- DLPack.cpp - Lends a tensor's memory to another library ------------===//

#include "CAPI/DLPack.h"

using namespace treadle;

namespace {
/// DLPack's codes for kinds of elements.
enum class DLKind : uint8_t {
  Int = 0,
  Unsigned = 1,
  Float = 2,
  BFloat = 4,
  Complex = 5,
  Bool = 6
};

/// This has the layout of a DLManagedTensor.
struct ManagedTensor {
  void *data;
  /// 1 is the CPU.
  int32_t deviceType = 1, device = 0;
  int32_t rank;
  DLKind kind;
  uint8_t bits;
  uint16_t lanes = 1;
  const int64_t *sizes, *strides = nullptr;
  uint64_t offset = 0;
  void *context;
  void (*release)(ManagedTensor *);
};

struct LentTensor {
  std::shared_ptr<std::byte> memory;
  Shape shape;
  ManagedTensor managed = {};
};
} // namespace

static std::optional<DLKind> findKind(TreadleElementType type) {
  switch (type) {
  case TreadleBool:
    return DLKind::Bool;
  case TreadleI8:
  case TreadleI16:
  case TreadleI32:
  case TreadleI64:
    return DLKind::Int;
  case TreadleU8:
  case TreadleU16:
  case TreadleU32:
  case TreadleU64:
    return DLKind::Unsigned;
  case TreadleF16:
  case TreadleF32:
  case TreadleF64:
    return DLKind::Float;
  case TreadleBF16:
    return DLKind::BFloat;
  case TreadleC64:
  case TreadleC128:
    return DLKind::Complex;
  default:
    return std::nullopt;
  }
}

void *capi::exportToDLPack(Tensor &tensor) {
  if (!tensor.waitForDefinition().ok())
    return nullptr;
  const Shape &shape = tensor.getShape();
  absl::StatusOr<std::shared_ptr<Buffer>> buffer = tensor.getBuffer();
  std::optional<DLKind> kind = findKind(shape.getElementType());
  if (!buffer.ok() || !(*buffer)->isOnHost() || (*buffer)->isHeldExternally() ||
      !kind || !shape.getLayout().empty() || shape.getByteSize() == 0)
    return nullptr;
  absl::StatusOr<std::shared_ptr<std::byte>> memory = tensor.view();
  if (!memory.ok())
    return nullptr;
  auto *lent = new LentTensor{*std::move(memory), shape};
  lent->managed = {
      .data = lent->memory.get(),
      .rank = static_cast<int32_t>(shape.getDimensions().size()),
      .kind = *kind,
      .bits = static_cast<uint8_t>(8 * getElementBytes(shape.getElementType())),
      .sizes = lent->shape.getDimensions().data(),
      .context = lent,
      .release = [](ManagedTensor *managed) {
        delete static_cast<LentTensor *>(managed->context);
      }};
  return &lent->managed;
}
