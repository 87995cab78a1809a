//===- Npz.cpp - Reads and writes NumPy's archives of arrays --------------===//

#include "Client/Npz.h"

#include "Client/NpyHeader.h"
#include "Runtime/StatusMacros.h"
#include "Runtime/StridedCopy.h"

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

#include <filesystem>
#include <zip.h>

using namespace treadle;

namespace {
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Member = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;
} // namespace

static constexpr absl::string_view kNpyMagic = "\x93NUMPY";
/// This is far more than NumPy's 64 dimensions need.
static constexpr uint32_t kMaxHeaderBytes = 1 << 16;
/// This limits the total size of the arrays in a file.
static constexpr uint64_t kMaxArrayBytes = uint64_t{64} << 30;
/// Deflate cannot expand its input by more than this factor.
static constexpr uint64_t kMaxInflation = 1032;

std::string treadle::getArrayName(absl::Span<const std::string> names,
                                  size_t position) {
  return names.empty() ? absl::StrCat("arr_", position) : names[position];
}

static absl::Status addPlace(absl::string_view place,
                             const absl::Status &status) {
  return {status.code(), absl::StrCat(place, ": ", status.message())};
}

static absl::StatusOr<Archive> openArchive(const std::string &path, int flags) {
  int code = 0;
  if (zip_t *archive = zip_open(path.c_str(), flags, &code))
    return Archive(archive, zip_discard);
  if (code == ZIP_ER_NOZIP)
    return absl::InvalidArgumentError("not an npz file, or a truncated one");
  if (code == ZIP_ER_OPNOTSUPP || code == ZIP_ER_RDONLY)
    return absl::InvalidArgumentError("not a regular file");
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  absl::Cleanup release = [&] { zip_error_fini(&error); };
  return absl::InvalidArgumentError(zip_error_strerror(&error));
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

namespace {
/// Reads one member of an archive from front to back.
struct MemberReader {
  absl::Status read(void *data, size_t size) {
    for (auto *next = static_cast<char *>(data); size != 0;) {
      zip_int64_t count =
          zip_fread(member.get(), next, std::min<size_t>(size, 1 << 30));
      if (count < 0)
        return absl::DataLossError(zip_file_strerror(member.get()));
      if (count == 0)
        return absl::DataLossError(
            absl::StrCat("truncated: expected ", size, " more bytes"));
      next += count;
      size -= count;
      remaining -= count;
    }
    return absl::OkStatus();
  }

  /// libzip compares the checksum only when a read reaches the end.
  absl::Status finish() const {
    char extra = 0;
    zip_int64_t count = zip_fread(member.get(), &extra, 1);
    if (count == 0)
      return absl::OkStatus();
    return absl::DataLossError(count < 0 ? zip_file_strerror(member.get())
                                         : "longer than the archive says");
  }

  Member member;
  uint64_t remaining;
};
} // namespace

static absl::StatusOr<NpyHeader> readHeader(MemberReader &reader) {
  std::string start(kNpyMagic.size() + 2, '\0');
  TREADLE_RETURN_IF_ERROR(reader.read(start.data(), start.size()));
  if (!absl::StartsWith(start, kNpyMagic))
    return absl::InvalidArgumentError("not a NumPy array");
  int version = static_cast<uint8_t>(start[kNpyMagic.size()]);
  if (version < 1 || version > 3)
    return absl::UnimplementedError(absl::StrCat(
        "expected version 1, 2 or 3 of the npy format, but got ", version));

  uint32_t length = 0;
  TREADLE_RETURN_IF_ERROR(reader.read(&length, version == 1 ? 2 : 4));
  if (length > kMaxHeaderBytes)
    return absl::InvalidArgumentError(
        absl::StrCat("expected a header of at most ", kMaxHeaderBytes,
                     " bytes, but got ", length));
  std::string text(length, '\0');
  TREADLE_RETURN_IF_ERROR(reader.read(text.data(), length));
  return parseNpyHeader(text);
}

/// Brings the elements into the form that kernels expect.
static void normalizeElements(const NpyHeader &header,
                              absl::Span<std::byte> data) {
  size_t width = getElementBytes(header.shape.getElementType());
  if (header.shape.getElementType() == TreadleC64 ||
      header.shape.getElementType() == TreadleC128)
    width /= 2;
  if (header.isBigEndian)
    for (std::byte *element = data.begin(); element != data.end();
         element += width)
      std::reverse(element, element + width);
  if (header.shape.getElementType() == TreadleBool)
    for (std::byte &element : data)
      element = std::min(element, std::byte{1});
}

static absl::StatusOr<HostTensor>
readArray(MemberReader &reader, const std::shared_ptr<Allocator> &allocator) {
  TREADLE_ASSIGN_OR_RETURN(NpyHeader header, readHeader(reader));
  const Shape &shape = header.shape;
  size_t size = shape.getByteSize();
  if (size != reader.remaining)
    return absl::DataLossError(
        absl::StrCat("expected ", size, " bytes of data for ", shape.toString(),
                     ", but got ", reader.remaining));
  auto stored = std::make_shared<Buffer>(allocator, size);
  TREADLE_ASSIGN_OR_RETURN(std::byte * data, stored->materialize());
  TREADLE_RETURN_IF_ERROR(reader.read(data, size));
  TREADLE_RETURN_IF_ERROR(reader.finish());
  normalizeElements(header, {data, size});
  if (!header.isColumnMajor)
    return HostTensor{shape, std::move(stored)};

  std::vector<int64_t> firstIsFastest(shape.getDimensions().size());
  absl::c_iota(firstIsFastest, 0);
  TREADLE_ASSIGN_OR_RETURN(Strides strides, shape.getStrides(firstIsFastest));
  auto reordered = std::make_shared<Buffer>(allocator, size);
  TREADLE_ASSIGN_OR_RETURN(std::byte * target, reordered->materialize());
  copyStrided(shape, data, strides, target, shape.getRowMajorStrides());
  return HostTensor{shape, std::move(reordered)};
}

static std::string listMembers(zip_t *archive) {
  constexpr zip_int64_t kMaxShown = 8;
  zip_int64_t count = zip_get_num_entries(archive, 0);
  std::string names;
  for (zip_int64_t i = 0; i < std::min(count, kMaxShown); ++i)
    absl::StrAppend(&names, i == 0 ? "" : ", ",
                    absl::Utf8SafeCEscape(
                        absl::NullSafeStringView(zip_get_name(archive, i, 0))));
  return count > kMaxShown ? names + ", ..." : names;
}

static absl::StatusOr<HostTensor>
readMember(zip_t *archive, const std::string &name, uint64_t &bytesLeft,
           const std::shared_ptr<Allocator> &allocator) {
  zip_stat_t facts;
  if (zip_stat(archive, name.c_str(), 0, &facts) != 0)
    return absl::NotFoundError(absl::StrCat(
        "missing: expected arrays saved by position, but the file holds ",
        listMembers(archive)));
  if (facts.size > bytesLeft)
    return absl::InvalidArgumentError(absl::StrCat(
        "said to have ", facts.size,
        " bytes, but a file's arrays have at most 64 GiB, and at most ",
        kMaxInflation, " times its own size"));
  bytesLeft -= facts.size;
  MemberReader reader{
      Member(zip_fopen_index(archive, facts.index, 0), zip_fclose), facts.size};
  if (!reader.member)
    return absl::DataLossError(zip_strerror(archive));
  return readArray(reader, allocator);
}

absl::StatusOr<HostTensors>
treadle::readNpz(const std::string &path,
                 const std::shared_ptr<Allocator> &allocator,
                 std::vector<std::string> *names) {
  absl::StatusOr<Archive> archive = openArchive(path, ZIP_RDONLY);
  if (!archive.ok())
    return addPlace(path, archive.status());
  std::error_code unknownSize;
  uint64_t bytesLeft =
      std::min(std::filesystem::file_size(path, unknownSize), kMaxArrayBytes);
  bytesLeft = std::min(bytesLeft * kMaxInflation, kMaxArrayBytes);
  HostTensors arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive->get(), 0); ++i) {
    std::string member = names ? std::string(absl::NullSafeStringView(
                                     zip_get_name(archive->get(), i, 0)))
                               : getArrayName({}, i) + ".npy";
    absl::string_view name = absl::StripSuffix(member, ".npy");
    absl::StatusOr<HostTensor> array =
        readMember(archive->get(), member, bytesLeft, allocator);
    if (!array.ok())
      return addPlace(absl::StrCat(path, ": ", absl::Utf8SafeCEscape(name)),
                      array.status());
    if (names)
      names->emplace_back(name);
    arrays.push_back(std::make_shared<HostTensor>(*std::move(array)));
  }
  return arrays;
}

void treadle::adoptSmallTypes(HostTensors &arrays,
                              absl::Span<const Shape> expected) {
  for (size_t i = 0; i < std::min(arrays.size(), expected.size()); ++i)
    if (arrays[i]->shape.getElementType() == kSmallType &&
        expected[i].getElementType() >= kSmallType)
      arrays[i] = std::make_shared<HostTensor>(
          HostTensor{*Shape::array(expected[i].getElementType(),
                                   arrays[i]->shape.getDimensions()),
                     arrays[i]->buffer});
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

/// Returns the part of an .npy file that precedes its data, padded to a
/// multiple of 64 bytes.
static std::string formatPreamble(const Shape &shape) {
  std::string header = formatNpyHeader(shape);
  size_t unpadded = kNpyMagic.size() + 4 + header.size() + 1;
  header.append(-unpadded % 64, ' ').push_back('\n');
  std::string versionAndLength = {1, 0, static_cast<char>(header.size()),
                                  static_cast<char>(header.size() >> 8)};
  return absl::StrCat(kNpyMagic, versionAndLength, header);
}

/// Writes an archive without members, for which libzip would delete the file
/// instead.
static absl::Status writeEmptyArchive(const std::string &path) {
  static constexpr char kEndRecord[22] = {'P', 'K', 5, 6};
  std::unique_ptr<zip_source_t, decltype(&zip_source_free)> file(
      zip_source_file_create(path.c_str(), 0, -1, nullptr), zip_source_free);
  if (!file)
    return absl::InvalidArgumentError("cannot be opened");
  if (zip_source_begin_write(file.get()) < 0 ||
      zip_source_write(file.get(), kEndRecord, sizeof(kEndRecord)) < 0 ||
      zip_source_commit_write(file.get()) < 0)
    return absl::InvalidArgumentError(
        zip_error_strerror(zip_source_error(file.get())));
  return absl::OkStatus();
}

static absl::Status writeArchive(const std::string &path,
                                 const HostTensors &arrays,
                                 absl::Span<const std::string> names) {
  // libzip reads these when the archive is closed.
  std::vector<std::string> preambles(arrays.size());
  TREADLE_ASSIGN_OR_RETURN(Archive archive,
                           openArchive(path, ZIP_CREATE | ZIP_TRUNCATE));
  if (arrays.empty())
    return writeEmptyArchive(path);
  auto reportFailure = [&] {
    return absl::InvalidArgumentError(zip_strerror(archive.get()));
  };

  for (size_t i = 0; i < arrays.size(); ++i) {
    preambles[i] = formatPreamble(arrays[i]->shape);
    TREADLE_ASSIGN_OR_RETURN(std::byte * data,
                             arrays[i]->buffer->materialize());
    zip_buffer_fragment_t parts[] = {
        {reinterpret_cast<zip_uint8_t *>(preambles[i].data()),
         preambles[i].size()},
        {reinterpret_cast<zip_uint8_t *>(data),
         arrays[i]->shape.getByteSize()}};
    zip_source_t *source =
        zip_source_buffer_fragment(archive.get(), parts, std::size(parts), 0);
    std::string member = getArrayName(names, i) + ".npy";
    if (zip_file_add(archive.get(), member.c_str(), source, 0) < 0) {
      zip_source_free(source);
      return reportFailure();
    }
    zip_set_file_compression(archive.get(), i, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive.get()) != 0)
    return reportFailure();
  std::ignore = archive.release();
  return absl::OkStatus();
}

absl::Status treadle::writeNpz(const std::string &path,
                               const HostTensors &arrays,
                               absl::Span<const std::string> names) {
  absl::Status status = writeArchive(path, arrays, names);
  return status.ok() ? status
                     : addPlace(absl::StrCat("cannot write ", path), status);
}
