//===- Values.cpp - Between the runtime's tensors and MLIR's --------------===//

#include "Client/Graph/Values.h"

#include "Runtime/StatusMacros.h"
#include "treadle/Dialect/Graph/IR/Ops.h"

#include "absl/strings/str_cat.h"

using namespace mlir;

namespace treadle {

constexpr std::pair<TreadleElementType, const char *> kSpellings[] = {
    {TreadleBool, "i1"},
    {TreadleI8, "i8"},
    {TreadleI16, "i16"},
    {TreadleI32, "i32"},
    {TreadleI64, "i64"},
    {TreadleU8, "ui8"},
    {TreadleU16, "ui16"},
    {TreadleU32, "ui32"},
    {TreadleU64, "ui64"},
    {TreadleF16, "f16"},
    {TreadleBF16, "bf16"},
    {TreadleF32, "f32"},
    {TreadleF64, "f64"},
    {TreadleC64, "complex<f32>"},
    {TreadleC128, "complex<f64>"},
    {TreadleI4, "i4"},
    {TreadleU4, "ui4"},
    {TreadleF8E5M2, "f8E5M2"},
    {TreadleI2, "i2"},
    {TreadleU2, "ui2"},
    {TreadleF8E4M3FN, "f8E4M3FN"},
    {TreadleF8E4M3B11FNUZ, "f8E4M3B11FNUZ"},
    {TreadleF8E5M2FNUZ, "f8E5M2FNUZ"},
    {TreadleF8E4M3FNUZ, "f8E4M3FNUZ"},
    {TreadleF8E4M3, "f8E4M3"},
    {TreadleF8E3M4, "f8E3M4"},
    {TreadleF8E8M0FNU, "f8E8M0FNU"},
    {TreadleF4E2M1FN, "f4E2M1FN"},
    {TreadleF6E2M3FN, "f6E2M3FN"},
    {TreadleF6E3M2FN, "f6E3M2FN"},
};

std::optional<TreadleElementType> findElementType(Type element) {
  std::string text;
  llvm::raw_string_ostream(text) << element;
  for (auto [type, spelling] : kSpellings)
    if (text == spelling)
      return type;
  return std::nullopt;
}

absl::StatusOr<Shape> toShape(ShapedType type) {
  if (auto element = findElementType(type.getElementType()))
    return Shape::array(*element,
                        {type.getShape().data(), type.getShape().size()});
  std::string text;
  llvm::raw_string_ostream(text)
      << "tensors of " << type.getElementType() << " are not supported";
  return absl::InvalidArgumentError(text);
}

std::string spellType(const Shape &shape) {
  std::string text = "tensor<";
  for (int64_t size : shape.getDimensions())
    absl::StrAppend(&text, size, "x");
  for (auto [type, spelling] : kSpellings)
    if (!shape.isTuple() && type == shape.getElementType())
      return absl::StrCat(text, spelling, ">");
  return text + "!graph.named<\"unknown\">>";
}

std::string spellVariableType(absl::string_view contents) {
  return absl::StrCat("!graph.variable<", contents.empty() ? "none" : contents,
                      ">");
}

OpValue::OpValue(Device &device, std::shared_ptr<Tensor> tensor)
    : type(spellType(tensor->getShape())), leaves{std::move(tensor)},
      device(&device) {}

OpValue::OpValue(std::shared_ptr<const StoredValue> array)
    : type(array->type), stored(std::move(array)) {}

static std::atomic<uint64_t> lastStoredId = 0;

StoredValue::StoredValue(Weights all, std::string own)
    : weights(std::move(all)), name(std::move(own)),
      shape(*weights.getFile().getShape(name)), type(spellType(shape)),
      id(++lastStoredId) {}

absl::StatusOr<std::shared_ptr<Tensor>>
StoredValue::uploadTo(Device &device) const {
  std::lock_guard lock(mutex);
  std::shared_ptr<Tensor> &copy = copies[device.getUniqueId()];
  if (!copy) {
    TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Buffer> bytes, read());
    TREADLE_ASSIGN_OR_RETURN(std::byte * data, bytes->materialize());
    TREADLE_ASSIGN_OR_RETURN(copy, upload(device, shape, data));
    weights.getFile().release(name);
  }
  return copy;
}

absl::StatusOr<std::shared_ptr<const HostTensor>>
toHostTensor(Attribute constant, const std::shared_ptr<Allocator> &allocator) {
  auto leading = dyn_cast<graph::LeadingAttr>(constant);
  auto given =
      dyn_cast<DenseElementsAttr>(leading ? leading.getElements() : constant);
  ShapedType type = leading ? leading.getWhole() : given.getType();
  TREADLE_ASSIGN_OR_RETURN(Shape shape, toShape(type));
  if (!given)
    return absl::InvalidArgumentError("expected a tensor of numbers");
  auto buffer = std::make_shared<Buffer>(allocator, shape.getByteSize());
  TREADLE_ASSIGN_OR_RETURN(std::byte * data, buffer->materialize());

  size_t written = 0, width = getElementBytes(shape.getElementType());
  if (shape.getElementType() == TreadleBool) {
    for (bool flag : given.getValues<bool>())
      data[written++] = std::byte{flag};
  } else if (shape.getByteSize() > 0) {
    written = given.getRawData().size();
    std::memcpy(data, given.getRawData().data(), written);
  }
  for (; written < shape.getByteSize(); written += width)
    std::memcpy(data + written, data + written - width, width);
  return std::make_shared<const HostTensor>(HostTensor{shape, buffer});
}

absl::StatusOr<std::string> fetchBytes(const OpValue &value) {
  if (value.stored) {
    TREADLE_ASSIGN_OR_RETURN(auto buffer, value.stored->read());
    TREADLE_ASSIGN_OR_RETURN(std::byte * data, buffer->materialize());
    return std::string(reinterpret_cast<char *>(data), buffer->getSize());
  }
  const std::shared_ptr<Tensor> &tensor = value.leaves[0];
  // Wait first: if the tensor failed for lack of memory, its copy must not be
  // allocated either.
  TREADLE_RETURN_IF_ERROR(tensor->waitForDefinition());
  std::string bytes(tensor->getShape().getByteSize(), '\0');
  TREADLE_ASSIGN_OR_RETURN(std::shared_ptr<Event> done,
                           download(value.device->getTransferStream(), tensor,
                                    bytes.data(),
                                    tensor->getShape().getRowMajorStrides()));
  TREADLE_RETURN_IF_ERROR(done->wait());
  return bytes;
}

} // namespace treadle
