//===- WeightsFile.cpp - Named arrays in a safetensors or npz file --------===//

#include "treadle/Runtime/WeightsFile.h"

#include "Runtime/ArrayNames.h"
#include "Runtime/CPU/HostAllocator.h"
#include "Runtime/ScalarBytes.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/StridedCopy.h"
#include "Runtime/System/OS.h"
#include "Runtime/Weights/ArrayReader.h"

#include "absl/algorithm/container.h"

#include <map>

using namespace treadle;
using namespace treadle::weights;

struct WeightsFile::Contents {
  absl::Status list();
  absl::Status index();
  /// Returns the position of an array that has a valid header.
  absl::StatusOr<size_t> find(absl::string_view name) const;
  absl::Status addPlace(absl::string_view name,
                        const absl::Status &status) const {
    return {status.code(),
            absl::StrCat(path, ": ", addName(name, status).message())};
  }

  std::string path;
  std::vector<StoredArray> arrays;
  std::vector<std::string> names;
  std::map<absl::string_view, size_t> positions;

  std::mutex mutex;
  /// What `read` last gave for each array.
  std::vector<std::weak_ptr<Buffer>> buffers;
};

absl::Status WeightsFile::Contents::list() {
  TREADLE_ASSIGN_OR_RETURN(auto mapping, os::mapFile(path));
  TREADLE_ASSIGN_OR_RETURN(arrays, isSafetensors(*mapping)
                                       ? listSafetensors(*mapping)
                                       : listNpz(*mapping));
  for (StoredArray &array : arrays)
    array.owner = mapping;
  os::releaseFilePages(*mapping);
  return index();
}

absl::Status WeightsFile::Contents::index() {
  for (const StoredArray &array : arrays) {
    if (!positions.emplace(array.name, names.size()).second)
      return addName(array.name,
                     absl::InvalidArgumentError("two arrays have this name"));
    names.push_back(array.name);
  }
  buffers.resize(arrays.size());
  return absl::OkStatus();
}

absl::StatusOr<size_t>
WeightsFile::Contents::find(absl::string_view name) const {
  auto found = positions.find(name);
  if (found != positions.end()) {
    const absl::Status &status = arrays[found->second].header.status();
    if (!status.ok())
      return addPlace(name, status);
    return found->second;
  }
  // Names that sort next to the missing one are the likeliest to be meant.
  constexpr size_t kMaxShown = 8;
  auto first = positions.lower_bound(name), last = first;
  for (size_t count = 0; count < std::min(kMaxShown, names.size()); ++count)
    if (first != positions.begin() &&
        (count % 2 == 0 || last == positions.end()))
      --first;
    else
      ++last;
  std::string shown;
  for (auto next = first; next != last; ++next)
    absl::StrAppend(&shown, next == first ? "" : ", ", escapeName(next->first));
  if (names.size() > kMaxShown)
    shown = absl::StrCat(names.size(), " arrays, among them ", shown);
  return addPlace(name, absl::NotFoundError(
                            absl::StrCat("missing: the file holds ",
                                         names.empty() ? "no arrays" : shown)));
}

absl::StatusOr<WeightsFile> WeightsFile::open(const std::string &path) {
  auto contents = std::make_shared<Contents>();
  contents->path = path;
  if (absl::Status status = catchExceptions([&] { return contents->list(); });
      !status.ok())
    return absl::Status(status.code(),
                        absl::StrCat(path, ": ", status.message()));
  return WeightsFile(std::move(contents));
}

absl::StatusOr<WeightsFile> WeightsFile::borrow(const std::string &path,
                                                std::vector<LentArray> arrays) {
  auto contents = std::make_shared<Contents>();
  contents->path = path;
  for (LentArray &lent : arrays) {
    if (absl::Status status = checkByteSize(lent.shape, lent.bytes.size());
        !status.ok())
      return contents->addPlace(lent.name, status);
    StoredArray &array = contents->arrays.emplace_back();
    array.name = std::move(lent.name);
    array.bytes = lent.bytes;
    array.header = NpyHeader{std::move(lent.shape)};
    array.owner = std::move(lent.owner);
    array.isMapped = lent.isMapped;
  }
  if (absl::Status status = contents->index(); !status.ok())
    return absl::Status(status.code(),
                        absl::StrCat(path, ": ", status.message()));
  return WeightsFile(std::move(contents));
}

const std::string &WeightsFile::getPath() const { return contents->path; }

absl::Span<const std::string> WeightsFile::getNames() const {
  return contents->names;
}

bool WeightsFile::contains(absl::string_view name) const {
  return contents->positions.contains(name);
}

absl::StatusOr<Shape> WeightsFile::getShape(absl::string_view name) const {
  TREADLE_ASSIGN_OR_RETURN(size_t position, contents->find(name));
  return contents->arrays[position].header->shape;
}

/// The shape of an array, with the small type that is expected if the file
/// leaves that open.
static Shape resolveShape(const StoredArray &array, const Shape *expected) {
  const Shape &shape = array.header->shape;
  if (!array.hasAnySmallType || !expected || expected->isTuple() ||
      expected->getElementType() < kSmallType)
    return shape;
  return *Shape::array(expected->getElementType(), shape.getDimensions());
}

absl::Status WeightsFile::check(absl::string_view name,
                                const Shape &expected) const {
  TREADLE_ASSIGN_OR_RETURN(size_t position, contents->find(name));
  Shape shape = resolveShape(contents->arrays[position], &expected);
  if (shape.isCompatible(expected))
    return absl::OkStatus();
  return contents->addPlace(name, absl::InvalidArgumentError(absl::StrCat(
                                      "expected ", expected.toString(),
                                      ", but got ", shape.toString())));
}

/// Brings the elements into the form that kernels expect.
static void normalizeElements(const NpyHeader &header,
                              absl::Span<std::byte> data) {
  size_t width = getScalarBytes(header.shape.getElementType());
  if (header.isBigEndian)
    for (std::byte *element = data.begin(); element != data.end();
         element += width)
      std::reverse(element, element + width);
  if (header.shape.getElementType() == TreadleBool)
    for (std::byte &element : data)
      element = std::min(element, std::byte{1});
}

static absl::StatusOr<std::shared_ptr<Buffer>>
decodeArray(const StoredArray &array,
            const std::shared_ptr<Allocator> &allocator) {
  const Shape &shape = array.header->shape;
  size_t size = shape.getByteSize();
  auto stored = std::make_shared<Buffer>(allocator, size);
  TREADLE_ASSIGN_OR_RETURN(std::byte * data, stored->materialize());
  ArrayReader reader(array);
  std::string preamble(array.preambleBytes, '\0');
  TREADLE_RETURN_IF_ERROR(reader.read(preamble.data(), preamble.size()));
  TREADLE_RETURN_IF_ERROR(reader.read(data, size));
  TREADLE_RETURN_IF_ERROR(reader.finish());
  normalizeElements(*array.header, {data, size});
  if (!array.header->isColumnMajor)
    return stored;

  std::vector<int64_t> firstIsFastest(shape.getDimensions().size());
  absl::c_iota(firstIsFastest, 0);
  TREADLE_ASSIGN_OR_RETURN(Strides strides, shape.getStrides(firstIsFastest));
  auto reordered = std::make_shared<Buffer>(allocator, size);
  TREADLE_ASSIGN_OR_RETURN(std::byte * target, reordered->materialize());
  copyStrided(shape, data, strides, target, shape.getRowMajorStrides());
  return reordered;
}

static absl::StatusOr<std::shared_ptr<Buffer>>
mapOrDecodeArray(const StoredArray &array, bool needsAlignment) {
  const NpyHeader &header = *array.header;
  TreadleElementType type = header.shape.getElementType();
  // A file may hold any byte for true, where kernels expect 1.
  if (array.isDeflated || header.isBigEndian || header.isColumnMajor ||
      type == TreadleBool)
    return decodeArray(array, std::make_shared<HostAllocator>());
  const char *data = array.bytes.data() + array.preambleBytes;
  if (needsAlignment &&
      reinterpret_cast<uintptr_t>(data) % getElementBytes(type) != 0)
    return decodeArray(array, std::make_shared<HostAllocator>());
  if (array.checksum) {
    ArrayReader reader(array);
    TREADLE_RETURN_IF_ERROR(reader.read(nullptr, array.bytes.size()));
    TREADLE_RETURN_IF_ERROR(reader.finish());
  }
  return std::make_shared<Buffer>(
      reinterpret_cast<std::byte *>(const_cast<char *>(data)),
      header.shape.getByteSize(), [owner = array.owner] {});
}

absl::StatusOr<HostTensor> WeightsFile::read(absl::string_view name,
                                             const Shape *expected) const {
  TREADLE_ASSIGN_OR_RETURN(size_t position, contents->find(name));
  if (expected)
    TREADLE_RETURN_IF_ERROR(check(name, *expected));
  const StoredArray &array = contents->arrays[position];
  std::lock_guard lock(contents->mutex);
  std::shared_ptr<Buffer> buffer = contents->buffers[position].lock();
  if (!buffer) {
    auto loaded = mapOrDecodeArray(array, /*needsAlignment=*/true);
    if (!loaded.ok())
      return contents->addPlace(name, loaded.status());
    contents->buffers[position] = buffer = *std::move(loaded);
  }
  return HostTensor{resolveShape(array, expected), std::move(buffer)};
}

absl::StatusOr<std::shared_ptr<Buffer>>
WeightsFile::readUnaligned(absl::string_view name) const {
  TREADLE_ASSIGN_OR_RETURN(size_t position, contents->find(name));
  auto buffer = mapOrDecodeArray(contents->arrays[position],
                                 /*needsAlignment=*/false);
  return buffer.ok() ? buffer : contents->addPlace(name, buffer.status());
}

absl::StatusOr<HostTensor>
WeightsFile::copy(absl::string_view name,
                  const std::shared_ptr<Allocator> &allocator) const {
  TREADLE_ASSIGN_OR_RETURN(size_t position, contents->find(name));
  const StoredArray &array = contents->arrays[position];
  auto buffer = decodeArray(array, allocator);
  if (!buffer.ok())
    return contents->addPlace(name, buffer.status());
  return HostTensor{array.header->shape, *std::move(buffer)};
}

void WeightsFile::release(absl::string_view name) const {
  if (auto found = contents->positions.find(name);
      found != contents->positions.end() &&
      contents->arrays[found->second].isMapped)
    os::releaseFilePages(contents->arrays[found->second].bytes);
}
