//===- Safetensors.cpp - Lists and writes the arrays of safetensors -------===//
//
// The file is the length of a header in 8 bytes, the header, and the elements
// of every array with no gaps. The header is a JSON object:
//
//   {"w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}
//
//===----------------------------------------------------------------------===//

#include "Runtime/Weights/Formats.h"

#include "Runtime/StatusMacros.h"
#include "Runtime/System/OS.h"
#include "treadle/Runtime/WeightsFile.h"

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"

#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

using namespace treadle;
using namespace treadle::weights;
using Json = nlohmann::json;

static constexpr size_t kLengthBytes = 8;
/// The format's own limit.
static constexpr uint64_t kMaxJsonBytes = 100'000'000;
static constexpr char kMetadataKey[] = "__metadata__";
/// With an array's name, this is the key of its true type in the metadata.
static constexpr char kTypeKeyPrefix[] = "treadle.type.";

static constexpr std::pair<absl::string_view, TreadleElementType> kDtypes[] = {
    {"BOOL", TreadleBool},
    {"I8", TreadleI8},
    {"I16", TreadleI16},
    {"I32", TreadleI32},
    {"I64", TreadleI64},
    {"U8", TreadleU8},
    {"U16", TreadleU16},
    {"U32", TreadleU32},
    {"U64", TreadleU64},
    {"F16", TreadleF16},
    {"F32", TreadleF32},
    {"F64", TreadleF64},
    {"BF16", TreadleBF16},
    {"C64", TreadleC64},
    {"F8_E5M2", TreadleF8E5M2},
    {"F8_E4M3", TreadleF8E4M3FN},
    {"F8_E5M2FNUZ", TreadleF8E5M2FNUZ},
    {"F8_E4M3FNUZ", TreadleF8E4M3FNUZ},
    {"F8_E8M0", TreadleF8E8M0FNU}};

/// As in "i4".
static std::string getTypeName(const Shape &shape) {
  std::string text = shape.toString();
  return text.substr(0, text.find('['));
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

bool weights::isSafetensors(absl::string_view file) {
  // The same byte of a zip archive is its first member's method.
  return file.size() > kLengthBytes && file[kLengthBytes] == '{';
}

static const Json &getField(const Json &object, const std::string &key) {
  static const Json kMissing;
  auto found = object.find(key);
  return found == object.end() ? kMissing : *found;
}

static absl::StatusOr<std::vector<int64_t>> getSizes(const Json &entry,
                                                     const char *key) {
  const Json &list = getField(entry, key);
  if (!list.is_array() || !absl::c_all_of(list, [](const Json &size) {
        return size.is_number_unsigned() && size.get<int64_t>() >= 0;
      }))
    return absl::InvalidArgumentError(absl::StrCat(
        "expected '", key, "' to be a list of integers from 0 to 2^63 - 1"));
  return list.get<std::vector<int64_t>>();
}

static absl::StatusOr<int> getElementType(const Json &dtype,
                                          const Json &trueType) {
  if (!dtype.is_string())
    return absl::InvalidArgumentError("expected 'dtype' to be a string");
  const auto &name = dtype.get_ref<const std::string &>();
  if (name == "U8" && trueType.is_string()) {
    for (int type = kSmallType; Shape::array(type, {}).ok(); ++type)
      if (trueType == getTypeName(*Shape::array(type, {})))
        return type;
    return absl::UnimplementedError(absl::StrCat(
        "expected a small type in the metadata, but got '",
        absl::Utf8SafeCEscape(trueType.get_ref<const std::string &>()), "'"));
  }
  for (auto [known, type] : kDtypes)
    if (known == name)
      return type;
  return absl::UnimplementedError(absl::StrCat(
      "the element type '", absl::Utf8SafeCEscape(name), "' is not supported"));
}

static absl::Status describeArray(const Json &entry, const Json &metadata,
                                  absl::string_view file, uint64_t dataStart,
                                  StoredArray &array) {
  TREADLE_ASSIGN_OR_RETURN(std::vector<int64_t> dimensions,
                           getSizes(entry, "shape"));
  TREADLE_ASSIGN_OR_RETURN(std::vector<int64_t> offsets,
                           getSizes(entry, "data_offsets"));
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    return absl::InvalidArgumentError(
        "expected 'data_offsets' to be a start and an end, in that order");
  if (dataStart + offsets[1] > file.size())
    return absl::DataLossError(
        absl::StrCat("truncated: expected a file of at least ",
                     dataStart + offsets[1], " bytes, but got ", file.size()));
  array.bytes = file.substr(dataStart + offsets[0], offsets[1] - offsets[0]);

  absl::StatusOr<int> type =
      getElementType(getField(entry, "dtype"),
                     getField(metadata, kTypeKeyPrefix + array.name));
  if (!type.ok()) {
    array.header = type.status();
    return absl::OkStatus();
  }
  TREADLE_ASSIGN_OR_RETURN(Shape shape, getStoredShape(*type, dimensions));
  TREADLE_RETURN_IF_ERROR(checkByteSize(shape, array.bytes.size()));
  array.header = NpyHeader{std::move(shape)};
  return absl::OkStatus();
}

/// Sorts the arrays by their place, and checks that they tile the data. That
/// also finds a name that is given twice, as only one of the two was kept.
static absl::Status checkTiling(std::vector<StoredArray> &arrays,
                                absl::string_view data) {
  absl::c_sort(arrays, [](const StoredArray &a, const StoredArray &b) {
    return std::pair(a.bytes.data(), a.bytes.size()) <
           std::pair(b.bytes.data(), b.bytes.size());
  });
  size_t end = 0;
  for (const StoredArray &array : arrays) {
    size_t start = array.bytes.data() - data.data();
    if (start != end)
      return addName(array.name,
                     absl::DataLossError(absl::StrCat(
                         "expected its data to start at offset ", end,
                         ", where the last array ends, but got ", start)));
    end += array.bytes.size();
  }
  if (end == data.size())
    return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(
      "expected ", end, " bytes after the header, but got ", data.size()));
}

absl::StatusOr<std::vector<StoredArray>>
weights::listSafetensors(absl::string_view file) {
  uint64_t length = 0;
  std::memcpy(&length, file.data(), kLengthBytes);
  if (length > kMaxJsonBytes)
    return absl::InvalidArgumentError(
        absl::StrCat("expected a header of at most ", kMaxJsonBytes,
                     " bytes, but got ", length));
  uint64_t dataStart = kLengthBytes + length;
  if (dataStart > file.size())
    return absl::DataLossError(
        absl::StrCat("truncated: expected a header that ends at byte ",
                     dataStart, ", but the file has ", file.size()));
  Json header;
  try {
    header = Json::parse(file.data() + kLengthBytes, file.data() + dataStart);
  } catch (const Json::exception &error) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the header is not JSON: ",
        absl::CHexEscape(absl::string_view(error.what()).substr(0, 300))));
  }

  const Json &metadata = getField(header, kMetadataKey);
  std::vector<StoredArray> arrays;
  for (const auto &item : header.items()) {
    if (item.key() == kMetadataKey)
      continue;
    StoredArray &array = arrays.emplace_back();
    array.name = item.key();
    if (absl::Status status =
            describeArray(item.value(), metadata, file, dataStart, array);
        !status.ok())
      return addName(array.name, status);
  }
  TREADLE_RETURN_IF_ERROR(checkTiling(arrays, file.substr(dataStart)));
  return arrays;
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

static absl::Status addEntry(const NamedArray &array, uint64_t offset,
                             Json &header) {
  const Shape &shape = array.shape;
  if (array.name == kMetadataKey || header.contains(array.name))
    return absl::InvalidArgumentError("this name is taken");
  if (!shape.getLayout().empty() || shape.getElementType() == TreadleC128)
    return absl::UnimplementedError(
        absl::StrCat("safetensors cannot hold ", shape.toString()));
  const auto *known = absl::c_find_if(kDtypes, [&](const auto &dtype) {
    return dtype.second == shape.getElementType();
  });
  bool isKnown = known != std::end(kDtypes);
  if (!isKnown)
    header[kMetadataKey][kTypeKeyPrefix + array.name] = getTypeName(shape);
  absl::Span<const int64_t> sizes = shape.getDimensions();
  header[array.name] = {
      {"dtype", isKnown ? std::string(known->first) : "U8"},
      {"shape", std::vector(sizes.begin(), sizes.end())},
      {"data_offsets", {offset, offset + shape.getByteSize()}}};
  return absl::OkStatus();
}

static absl::Status writeArrays(const std::string &path,
                                absl::Span<const NamedArray> given) {
  // The format allows no padding. With the most divisible sizes first, each
  // array is as well aligned as its own size, up to a cache line.
  std::vector<NamedArray> arrays(given.begin(), given.end());
  std::ranges::sort(arrays, {}, [](const NamedArray &array) {
    size_t size = array.shape.getByteSize();
    return std::pair(-std::countr_zero(size | TREADLE_ALIGNMENT),
                     absl::string_view(array.name));
  });
  Json header = Json::object();
  std::vector<absl::string_view> parts(2);
  uint64_t offset = 0;
  for (const NamedArray &array : arrays) {
    if (absl::Status status = addEntry(array, offset, header); !status.ok())
      return addName(array.name, status);
    parts.emplace_back(static_cast<const char *>(array.data),
                       array.shape.getByteSize());
    offset += array.shape.getByteSize();
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::exception &) {
    return absl::InvalidArgumentError("the name of an array is not UTF-8");
  }
  text.append(-(kLengthBytes + text.size()) % TREADLE_ALIGNMENT, ' ');
  uint64_t length = text.size();
  parts[0] = {reinterpret_cast<const char *>(&length), kLengthBytes};
  parts[1] = text;
  return os::replaceFile(path, parts);
}

absl::Status treadle::writeSafetensors(const std::string &path,
                                       absl::Span<const NamedArray> arrays) {
  absl::Status status = writeArrays(path, arrays);
  if (status.ok())
    return status;
  return {status.code(),
          absl::StrCat("cannot write ", path, ": ", status.message())};
}
