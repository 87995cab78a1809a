//===- Values.cpp - Between the runtime's tensors and MLIR's --------------===//

#include "Client/Graph/Values.h"

#include "Runtime/StatusMacros.h"
#include "treadle/Dialect/Graph/IR/Ops.h"

#include "absl/strings/str_cat.h"

using namespace mlir;

namespace treadle {

/// The element types that TensorFlow and the runtime both have.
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
    {TreadleF8E4M3FN, "f8E4M3FN"}};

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

absl::StatusOr<std::shared_ptr<const HostTensor>>
toHostTensor(Attribute constant, const std::shared_ptr<Allocator> &allocator) {
  auto leading = dyn_cast<graph::LeadingAttr>(constant);
  auto given =
      dyn_cast<DenseElementsAttr>(leading ? leading.getElements() : constant);
  ShapedType type = leading ? leading.getWhole() : given.getType();
  std::string element;
  llvm::raw_string_ostream(element) << type.getElementType();
  const auto *row = llvm::find_if(kSpellings, [&](const auto &candidate) {
    return element == candidate.second;
  });
  if (!given || row == std::end(kSpellings))
    return absl::InvalidArgumentError(
        absl::StrCat("tensors of ", element, " are not supported"));
  TREADLE_ASSIGN_OR_RETURN(Shape shape,
                           Shape::array(row->first, {type.getShape().data(),
                                                     type.getShape().size()}));
  auto buffer = std::make_shared<Buffer>(allocator, shape.getByteSize());
  TREADLE_ASSIGN_OR_RETURN(std::byte * data, buffer->materialize());

  size_t written = 0, width = getElementBytes(row->first);
  if (row->first == TreadleBool) {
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
