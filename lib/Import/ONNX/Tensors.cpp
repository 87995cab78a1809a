//===- Tensors.cpp - ONNX's element types and tensors ---------------------===//

#include "Import/ONNX/Tensors.h"

#include "Import/Limits.h"
#include "Import/ONNX/ModelSchema.pb.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using llvm::createStringError;

namespace treadle::graph::onnx {

constexpr int64_t kStringCode = 8;

Type importElementType(Builder &b, int64_t code) {
  constexpr const char *kSpellings[] = {
      nullptr,        "f32",  "ui8",      "i8",         "ui16",
      "i16",          "i32",  "i64",      nullptr,      "i1",
      "f16",          "f64",  "ui32",     "ui64",       "complex<f32>",
      "complex<f64>", "bf16", "f8E4M3FN", "f8E4M3FNUZ", "f8E5M2",
      "f8E5M2FNUZ",   "ui4",  "i4",       "f4E2M1FN",   "f8E8M0FNU",
      "ui2",          "i2",   "f6E2M3FN", "f6E3M2FN"};
  return code >= 0 && code < std::ssize(kSpellings) && kSpellings[code]
             ? parseType(kSpellings[code], b.getContext())
             : Type();
}

std::string describeDataType(int64_t code) {
  return code == kStringCode ? "the type string"
                             : "the data type " + std::to_string(code);
}

/// The bits that an element takes in a file.
static size_t getStoredBits(Type element) {
  if (auto complex = dyn_cast<ComplexType>(element))
    return size_t{2} * complex.getElementType().getIntOrFloatBitWidth();
  return element.isInteger(1) ? 8 : element.getIntOrFloatBitWidth();
}

/// Returns the field that has the elements if they are not raw bytes.
static std::string packTypedField(const schema::Tensor &tensor, Type element) {
  size_t width = llvm::divideCeil(getStoredBits(element), 8);
  auto pack = [](const auto &values, size_t bytesEach) {
    std::string bytes;
    for (const auto &value : values)
      bytes.append(reinterpret_cast<const char *>(&value), bytesEach);
    return bytes;
  };
  if (auto complex = dyn_cast<ComplexType>(element))
    element = complex.getElementType();
  return element.isF32()                 ? pack(tensor.floats(), 4)
         : element.isF64()               ? pack(tensor.doubles(), 8)
         : element.isSignlessInteger(64) ? pack(tensor.int64s(), 8)
         : element.isUnsignedInteger() && width >= 4
             ? pack(tensor.uint64s(), width)
             : pack(tensor.int32s(), width);
}

/// Gives each element of a stream of bits a byte. The low bits come first.
static std::string unpack(StringRef bytes, size_t count, size_t bits) {
  std::string elements(count, '\0');
  for (size_t i = 0; i < count; ++i) {
    size_t byte = i * bits / 8;
    unsigned pair = uint8_t(bytes[byte]);
    if (byte + 1 < bytes.size())
      pair |= uint8_t(bytes[byte + 1]) << 8;
    elements[i] = char((pair >> (i * bits % 8)) & ((1U << bits) - 1));
  }
  return elements;
}

static void own(TensorData &data, std::string bytes) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  data = {data.type, *owner, owner};
}

llvm::Expected<TensorData> TensorReader::take(schema::Tensor &tensor) {
  Type element = importElementType(b, tensor.data_type());
  if (!element)
    return createStringError(describeDataType(tensor.data_type()) +
                             " is not supported");
  if (tensor.has_segment())
    return createStringError("a tensor in segments is not supported");
  SmallVector<int64_t> sizes(tensor.sizes().begin(), tensor.sizes().end());
  if (sizes.size() > kMaxRank)
    return createStringError("expected a rank of at most " + Twine(kMaxRank) +
                             ", but got " + Twine(sizes.size()));
  if (llvm::any_of(sizes, [](int64_t size) { return size < 0; }) ||
      !isTensorType(RankedTensorType::get(sizes, element)))
    return createStringError(
        "expected a tensor of known shape, with fewer than 2^48 elements");

  TensorData data{RankedTensorType::get(sizes, element), {}, {}};
  size_t count = data.type.getNumElements(), bits = getStoredBits(element);
  // Only as raw bytes are 6-bit floats packed.
  if (bits == 6 && !tensor.is_external() && !tensor.has_raw())
    bits = 8;
  size_t size = llvm::divideCeil(count * bits, 8);
  if (!tensor.is_external())
    own(data, tensor.has_raw() ? std::move(*tensor.mutable_raw())
                               : packTypedField(tensor, element));
  else if (llvm::Error error = mapExternal(tensor, size, data))
    return error;
  if (data.bytes.size() != size)
    return createStringError("expected " + Twine(size) +
                             " bytes of data, but got " +
                             Twine(data.bytes.size()));

  if (bits < 8) {
    own(data, unpack(data.bytes, count, bits));
  } else if (element.isIntOrFloat() && element.getIntOrFloatBitWidth() < 8) {
    std::string elements = data.bytes.str();
    for (char &byte : elements)
      byte = char(element.isInteger(1) ? byte != 0 : byte & 0x3f);
    own(data, std::move(elements));
  }
  return data;
}

/// If the model's own file is a link, as it is in a download cache, then the
/// folder that it leads to is also the model's.
llvm::Expected<std::string>
TensorReader::findInFolder(StringRef location) const {
  namespace fs = llvm::sys::fs;
  namespace paths = llvm::sys::path;
  if (path.empty())
    return createStringError("a model in memory has no folder to look in");
  if (location.empty() || location.contains('\0') ||
      paths::is_absolute(location) ||
      llvm::is_contained(llvm::split(location, '/'), ".."))
    return createStringError("expected a relative path without '..'");
  auto resolve = [](const Twine &link) {
    SmallString<128> real;
    return fs::real_path(link, real) ? "" : real.str().str();
  };
  SmallString<128> model(path);
  std::ignore = fs::make_absolute(model);
  StringRef folder = paths::parent_path(model);
  std::string file = resolve(folder + "/" + location);
  if (!fs::is_regular_file(file))
    return createStringError("there is no such file beside the model");
  for (const std::string &home :
       {resolve(folder), paths::parent_path(resolve(model)).str()})
    if (!home.empty() &&
        StringRef(file).starts_with(home.ends_with('/') ? home : home + "/"))
      return file;
  return createStringError("it is a link that leaves the model's folder");
}

llvm::Error TensorReader::mapExternal(const schema::Tensor &tensor, size_t size,
                                      TensorData &data) {
  StringRef location;
  uint64_t offset = 0, length = size;
  for (const schema::Tensor::Entry &entry : tensor.external_data()) {
    StringRef key = entry.key(), value = entry.value();
    if (key == "location")
      location = value;
    else if ((key == "offset" && value.getAsInteger(10, offset)) ||
             (key == "length" && value.getAsInteger(10, length)))
      return createStringError("expected the " + key +
                               " of its external data to be a number");
  }
  auto refuse = [&](const Twine &reason) {
    return createStringError("cannot read its data from '" + location +
                             "': " + reason);
  };
  std::shared_ptr<llvm::MemoryBuffer> &file = files[location];
  if (!file) {
    llvm::Expected<std::string> found = findInFolder(location);
    if (!found)
      return refuse(toString(found.takeError()));
    auto opened = llvm::MemoryBuffer::getFile(*found, /*IsText=*/false,
                                              /*RequiresNullTerminator=*/false);
    if (!opened)
      return refuse(opened.getError().message());
    file = std::move(*opened);
  }
  if (offset > file->getBufferSize() || length > file->getBufferSize() - offset)
    return refuse("the file is truncated: it has " +
                  Twine(file->getBufferSize()) + " bytes, but " +
                  Twine(length) + " are wanted from offset " + Twine(offset));
  data = {data.type, file->getBuffer().substr(offset, length), file,
          file->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap};
  return llvm::Error::success();
}

} // namespace treadle::graph::onnx
