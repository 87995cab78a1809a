//===- Attributes.cpp - The values of nodes' attributes -------------------===//

#include "Import/GraphDef/Attributes.h"
#include "Import/GraphDef/GraphDef.h"
#include "Import/Limits.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

using namespace mlir;
using llvm::createStringError;
using llvm::Expected;

namespace treadle::graph {

static Type importType(Builder &b, int code) {
  using namespace schema;
  constexpr int kReference = 100;
  auto type = static_cast<schema::DataType>(code % kReference);
  switch (type) {
  case DT_BOOL:
    return b.getI1Type();
  case DT_INT4:
    return b.getI4Type();
  case DT_INT8:
    return b.getI8Type();
  case DT_INT16:
    return b.getI16Type();
  case DT_INT32:
    return b.getI32Type();
  case DT_INT64:
    return b.getI64Type();
  case DT_UINT4:
    return b.getIntegerType(4, /*isSigned=*/false);
  case DT_UINT8:
    return b.getIntegerType(8, /*isSigned=*/false);
  case DT_UINT16:
    return b.getIntegerType(16, /*isSigned=*/false);
  case DT_UINT32:
    return b.getIntegerType(32, /*isSigned=*/false);
  case DT_UINT64:
    return b.getIntegerType(64, /*isSigned=*/false);
  case DT_FLOAT8_E5M2:
    return b.getType<Float8E5M2Type>();
  case DT_FLOAT8_E4M3FN:
    return b.getType<Float8E4M3FNType>();
  case DT_HALF:
    return b.getF16Type();
  case DT_BFLOAT16:
    return b.getBF16Type();
  case DT_FLOAT:
    return b.getF32Type();
  case DT_DOUBLE:
    return b.getF64Type();
  case DT_COMPLEX64:
    return ComplexType::get(b.getF32Type());
  case DT_COMPLEX128:
    return ComplexType::get(b.getF64Type());
  default:
    return b.getType<NamedType>(
        DataType_IsValid(type)
            ? StringRef(DataType_Name(type)).drop_front(3).lower()
            : "type " + std::to_string(code));
  }
}

static llvm::Error checkRank(const schema::TensorShapeProto &shape) {
  if (shape.dim_size() <= kMaxRank)
    return llvm::Error::success();
  return createStringError("expected a rank of at most " + Twine(kMaxRank) +
                           ", but got " + Twine(shape.dim_size()));
}

static Expected<Attribute> importShape(Builder &b,
                                       const schema::TensorShapeProto &shape) {
  if (llvm::Error error = checkRank(shape))
    return error;
  if (shape.unknown_rank())
    return TypeAttr::get(UnrankedTensorType::get(b.getType<DataType>()));
  SmallVector<int64_t> sizes;
  for (const auto &dimension : shape.dim()) {
    if (dimension.size() < -1)
      return createStringError("expected a size or -1, but got " +
                               Twine(dimension.size()));
    sizes.push_back(dimension.size() < 0 ? ShapedType::kDynamic
                                         : dimension.size());
  }
  return TypeAttr::get(RankedTensorType::get(sizes, b.getType<DataType>()));
}

Expected<TensorType> importTensorType(Builder &b, int dataType,
                                      const schema::TensorShapeProto &shape) {
  Expected<Attribute> sizes = importShape(b, shape);
  if (!sizes)
    return sizes.takeError();
  return cast<TensorType>(cast<TypeAttr>(*sizes).getValue())
      .cloneWith(std::nullopt, importType(b, dataType));
}

Expected<RankedTensorType>
importStaticType(Builder &b, int dataType,
                 const schema::TensorShapeProto &shape) {
  if (llvm::Error error = checkRank(shape))
    return error;
  SmallVector<int64_t> sizes;
  for (const auto &dimension : shape.dim())
    sizes.push_back(dimension.size());
  if (shape.unknown_rank() ||
      llvm::any_of(sizes, [](int64_t size) { return size < 0; }) ||
      !isTensorType(RankedTensorType::get(sizes, b.getF32Type())))
    return createStringError(
        "expected a tensor of known shape, with fewer than 2^48 elements");
  if (dataType == schema::DT_INVALID)
    return createStringError("expected the tensor to have a data type");
  return RankedTensorType::get(sizes, importType(b, dataType));
}

/// The low `width` bytes of each value, which is little-endian.
template <typename T>
static std::string pack(const google::protobuf::RepeatedField<T> &values,
                        size_t width = sizeof(T)) {
  std::string bytes;
  for (const T &value : values)
    bytes.append(reinterpret_cast<const char *>(&value), width);
  return bytes;
}

static std::string packTypedField(const schema::TensorProto &tensor, Type type,
                                  size_t width) {
  if (isa<ComplexType>(type))
    return width == 8 ? pack(tensor.scomplex_val())
                      : pack(tensor.dcomplex_val());
  if (isa<FloatType>(type))
    return width == 1   ? tensor.float8_val()
           : width == 2 ? pack(tensor.half_val(), 2)
           : width == 4 ? pack(tensor.float_val())
                        : pack(tensor.double_val());
  if (type.isInteger(1))
    return pack(tensor.bool_val());
  if (width == 8)
    return type.isUnsignedInteger() ? pack(tensor.uint64_val())
                                    : pack(tensor.int64_val());
  return type.isUnsignedInteger(32) ? pack(tensor.uint32_val())
                                    : pack(tensor.int_val(), width);
}

DenseElementsAttr toElements(RankedTensorType type, StringRef bytes) {
  if (!type.getElementType().isInteger(1))
    return DenseElementsAttr::getFromRawBuffer(type,
                                               {bytes.data(), bytes.size()});
  SmallVector<bool> flags(bytes.begin(), bytes.end());
  return DenseElementsAttr::get(type, flags);
}

static Expected<Attribute> importTensor(Builder &b,
                                        const schema::TensorProto &tensor) {
  RankedTensorType type;
  if (llvm::Error error =
          importStaticType(b, tensor.dtype(), tensor.tensor_shape())
              .moveInto(type))
    return error;
  Type element = type.getElementType();
  if (isa<NamedType>(element)) {
    SmallVector<StringRef> strings(tensor.string_val().begin(),
                                   tensor.string_val().end());
    return b.getAttr<LeadingAttr>(b.getStrArrayAttr(strings), type);
  }

  auto complex = dyn_cast<ComplexType>(element);
  size_t width = complex ? complex.getElementType().getIntOrFloatBitWidth() / 4
                         : llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
  size_t size = type.getNumElements() * width;
  if (StringRef content = tensor.tensor_content(); !content.empty()) {
    if (content.size() != size)
      return createStringError("expected " + Twine(size) +
                               " bytes of content, but got " +
                               Twine(content.size()));
    return toElements(type, content);
  }

  std::string given = packTypedField(tensor, element, width);
  given.resize(std::min(size, std::max(width, given.size() / width * width)));
  if (given.size() <= width)
    return toElements(type, given);
  // TensorFlow repeats the last value to fill a tensor. Expanding that must not
  // take much more memory than the file did.
  if (size > 4 * given.size() + 1024)
    return b.getAttr<LeadingAttr>(
        toElements(RankedTensorType::get(given.size() / width, element), given),
        type);
  for (std::string last = given.substr(given.size() - width);
       given.size() < size;)
    given += last;
  return toElements(type, given);
}

Expected<Attribute> importTensor(StringRef bytes, MLIRContext &context) {
  schema::TensorProto tensor;
  if (bytes.size() > INT32_MAX ||
      !tensor.ParseFromArray(bytes.data(), bytes.size()))
    return createStringError("the bytes are not a TensorProto");
  context.loadDialect<GraphDialect>();
  Builder builder(&context);
  return importTensor(builder, tensor);
}

static Expected<Attribute> importCallee(Builder &b,
                                        const schema::NameAttrList &callee) {
  Expected<DictionaryAttr> bindings = importAttributes(b, callee.attr());
  if (!bindings)
    return bindings.takeError();
  return b.getAttr<CalleeAttr>(b.getStringAttr(callee.name()), *bindings);
}

static Expected<Attribute> importList(Builder &b,
                                      const schema::ListValue &list) {
  SmallVector<Attribute> items;
  for (const std::string &item : list.s())
    items.push_back(b.getStringAttr(item));
  for (int64_t item : list.i())
    items.push_back(b.getI64IntegerAttr(item));
  for (float item : list.f())
    items.push_back(b.getF32FloatAttr(item));
  for (bool item : list.b())
    items.push_back(b.getBoolAttr(item));
  for (int item : list.type())
    items.push_back(TypeAttr::get(importType(b, item)));
  for (const schema::TensorShapeProto &item : list.shape())
    if (llvm::Error error = importShape(b, item).moveInto(items.emplace_back()))
      return error;
  for (const schema::TensorProto &item : list.tensor())
    if (llvm::Error error =
            importTensor(b, item).moveInto(items.emplace_back()))
      return error;
  for (const schema::NameAttrList &item : list.func())
    if (llvm::Error error =
            importCallee(b, item).moveInto(items.emplace_back()))
      return error;
  return b.getArrayAttr(items);
}

Expected<Attribute> importValue(Builder &b, const schema::AttrValue &value) {
  switch (value.value_case()) {
  case schema::AttrValue::kS:
    return b.getStringAttr(value.s());
  case schema::AttrValue::kI:
    return b.getI64IntegerAttr(value.i());
  case schema::AttrValue::kF:
    return b.getF32FloatAttr(value.f());
  case schema::AttrValue::kB:
    return b.getBoolAttr(value.b());
  case schema::AttrValue::kType:
    return TypeAttr::get(importType(b, value.type()));
  case schema::AttrValue::kShape:
    return importShape(b, value.shape());
  case schema::AttrValue::kTensor:
    return importTensor(b, value.tensor());
  case schema::AttrValue::kPlaceholder:
    return b.getAttr<UnboundAttr>(b.getStringAttr(value.placeholder()));
  case schema::AttrValue::kFunc:
    return importCallee(b, value.func());
  case schema::AttrValue::kList:
  // Old writers left an empty list out altogether.
  case schema::AttrValue::VALUE_NOT_SET:
    return importList(b, value.list());
  }
  llvm_unreachable("unknown kind of attribute");
}

Expected<DictionaryAttr> importAttributes(Builder &b, const AttrEntries &list) {
  SmallVector<NamedAttribute> attributes;
  llvm::SmallDenseSet<StringRef> seen;
  // As in any map, the last entry for a key counts.
  for (const schema::AttrEntry &entry : llvm::reverse(list)) {
    if (entry.key().empty() || !seen.insert(entry.key()).second)
      continue;
    Expected<Attribute> value = importValue(b, entry.value());
    if (!value)
      return createStringError("attribute '" + entry.key() +
                               "': " + llvm::toString(value.takeError()));
    attributes.emplace_back(entry.key(), *value);
  }
  return b.getDictionaryAttr(attributes);
}

} // namespace treadle::graph
