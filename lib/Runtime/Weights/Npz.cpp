//===- Npz.cpp - Lists the arrays in one of NumPy's archives --------------===//
//
// An npz file is a zip archive of npy files. Its directory is read here because
// libzip neither says where a member's bytes are, which mapping needs, nor can
// be linked statically. The offsets are those of PKWARE's APPNOTE, section 4.3.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Weights/Formats.h"

#include "Runtime/StatusMacros.h"
#include "Runtime/Weights/ArrayReader.h"

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

#include <cstring>

using namespace treadle;
using namespace treadle::weights;

/// This is far more than NumPy's 64 dimensions need.
static constexpr uint32_t kMaxNpyHeaderBytes = 1 << 16;
/// This limits the total size of the deflated arrays in a file.
static constexpr uint64_t kMaxInflatedBytes = uint64_t{64} << 30;
/// Deflate cannot expand its input by more than this factor.
static constexpr uint64_t kMaxInflation = 1032;

namespace {
/// A record of the archive, whose fields are little-endian integers.
struct ZipRecord {
  uint64_t get(size_t offset, size_t width) const {
    uint64_t value = 0;
    std::memcpy(&value, bytes.data() + offset, width);
    return value;
  }

  absl::string_view bytes;
};

/// What the directory says of a member.
struct ZipMember {
  absl::string_view name;
  uint64_t flags, method, checksum, size, storedSize, offset;
};
} // namespace

static absl::StatusOr<absl::string_view> getPart(absl::string_view whole,
                                                 uint64_t offset, uint64_t size,
                                                 absl::string_view what) {
  if (offset <= whole.size() && size <= whole.size() - offset)
    return whole.substr(offset, size);
  return absl::DataLossError(absl::StrCat(
      "truncated: expected ", size, " bytes of ", what, " at offset ", offset,
      ", but the end is at ", whole.size()));
}

static absl::StatusOr<ZipRecord> getRecord(absl::string_view file,
                                           uint64_t offset, uint64_t size,
                                           absl::string_view signature,
                                           absl::string_view what) {
  TREADLE_ASSIGN_OR_RETURN(absl::string_view bytes,
                           getPart(file, offset, size, what));
  if (!absl::StartsWith(bytes, signature))
    return absl::DataLossError(
        absl::StrCat("damaged: expected ", what, " at offset ", offset));
  return ZipRecord{bytes};
}

/// Returns the offset of the directory, and the number of its entries.
static absl::StatusOr<std::pair<uint64_t, uint64_t>>
findDirectory(absl::string_view file) {
  constexpr size_t kEndBytes = 22, kLocatorBytes = 20, kMaxComment = 0xffff;
  size_t from = file.size() - std::min(file.size(), kEndBytes + kMaxComment);
  size_t end =
      file.size() < kEndBytes
          ? absl::string_view::npos
          : file.substr(from).rfind("PK\5\6", file.size() - from - kEndBytes);
  if (end == absl::string_view::npos)
    return absl::InvalidArgumentError(absl::StrCat(
        "not an npz file, or a truncated one: its ", file.size(),
        " bytes neither end with the directory of a zip archive nor begin with "
        "the header of safetensors"));
  end += from;
  ZipRecord record{file.substr(end)};
  if (end < kLocatorBytes || file.substr(end - kLocatorBytes, 4) != "PK\6\7")
    return std::pair(record.get(16, 4), record.get(10, 2));

  ZipRecord locator{file.substr(end - kLocatorBytes)};
  TREADLE_ASSIGN_OR_RETURN(record, getRecord(file, locator.get(8, 8), 56,
                                             "PK\6\6", "zip64's last record"));
  return std::pair(record.get(48, 8), record.get(32, 8));
}

/// A field of all ones has its value in an extra field of zip64.
static absl::Status readZip64Fields(absl::string_view extra,
                                    ZipMember &member) {
  while (extra.size() >= 4) {
    ZipRecord head{extra};
    TREADLE_ASSIGN_OR_RETURN(
        absl::string_view values,
        getPart(extra, 4, head.get(2, 2), "an extra field"));
    extra.remove_prefix(4 + values.size());
    if (head.get(0, 2) != 1)
      continue;
    for (uint64_t *field : {&member.size, &member.storedSize, &member.offset}) {
      if (*field != UINT32_MAX || values.size() < 8)
        continue;
      *field = ZipRecord{values}.get(0, 8);
      values.remove_prefix(8);
    }
  }
  return absl::OkStatus();
}

/// Reads the entry at `offset`, and moves that to the next one.
static absl::StatusOr<ZipMember> readEntry(absl::string_view file,
                                           uint64_t &offset) {
  constexpr size_t kEntryBytes = 46;
  TREADLE_ASSIGN_OR_RETURN(
      ZipRecord entry,
      getRecord(file, offset, kEntryBytes, "PK\1\2", "a directory's entry"));
  uint64_t nameBytes = entry.get(28, 2), extraBytes = entry.get(30, 2);
  TREADLE_ASSIGN_OR_RETURN(
      absl::string_view text,
      getPart(file, offset + kEntryBytes, nameBytes + extraBytes, "a name"));
  offset += kEntryBytes + text.size() + entry.get(32, 2);
  ZipMember member{.name = text.substr(0, nameBytes),
                   .flags = entry.get(8, 2),
                   .method = entry.get(10, 2),
                   .checksum = entry.get(16, 4),
                   .size = entry.get(24, 4),
                   .storedSize = entry.get(20, 4),
                   .offset = entry.get(42, 4)};
  TREADLE_RETURN_IF_ERROR(readZip64Fields(text.substr(nameBytes), member));
  return member;
}

static absl::Status locateMember(absl::string_view file,
                                 const ZipMember &member, uint64_t &budget,
                                 StoredArray &array) {
  constexpr size_t kHeaderBytes = 30;
  constexpr uint64_t kIsEncrypted = 1, kStored = 0, kDeflated = 8;
  if (member.flags & kIsEncrypted)
    return absl::UnimplementedError("it is encrypted");
  if (member.method != kStored && member.method != kDeflated)
    return absl::UnimplementedError(absl::StrCat(
        "expected the zip method 0 (stored) or 8 (deflated), but got ",
        member.method));
  array.isDeflated = member.method == kDeflated;
  array.checksum = member.checksum;

  TREADLE_ASSIGN_OR_RETURN(ZipRecord header,
                           getRecord(file, member.offset, kHeaderBytes,
                                     "PK\3\4", "a member's header"));
  uint64_t start =
      member.offset + kHeaderBytes + header.get(26, 2) + header.get(28, 2);
  TREADLE_ASSIGN_OR_RETURN(array.bytes,
                           getPart(file, start, member.storedSize, "data"));
  if (!array.isDeflated && member.size != member.storedSize)
    return absl::DataLossError(absl::StrCat("said to have ", member.size,
                                            " bytes, but is stored in ",
                                            member.storedSize));
  // Members may overlap, so those that are stored count as well.
  uint64_t counted =
      array.isDeflated ? member.size : member.size / kMaxInflation;
  if (counted > budget)
    return absl::InvalidArgumentError(absl::StrCat(
        "said to have ", member.size,
        " bytes, but a file's compressed arrays have at most 64 GiB, and at "
        "most ",
        kMaxInflation, " times its own size"));
  budget -= counted;
  return absl::OkStatus();
}

static absl::StatusOr<NpyHeader> readPreamble(StoredArray &array,
                                              uint64_t size) {
  ArrayReader reader(array);
  std::string start(kNpyMagic.size() + 2, '\0');
  TREADLE_RETURN_IF_ERROR(reader.read(start.data(), start.size()));
  if (!absl::StartsWith(start, kNpyMagic))
    return absl::InvalidArgumentError("not a NumPy array");
  int version = static_cast<uint8_t>(start[kNpyMagic.size()]);
  if (version < 1 || version > 3)
    return absl::UnimplementedError(absl::StrCat(
        "expected version 1, 2 or 3 of the npy format, but got ", version));

  uint32_t length = 0;
  size_t lengthBytes = version == 1 ? 2 : 4;
  TREADLE_RETURN_IF_ERROR(reader.read(&length, lengthBytes));
  if (length > kMaxNpyHeaderBytes)
    return absl::InvalidArgumentError(
        absl::StrCat("expected a header of at most ", kMaxNpyHeaderBytes,
                     " bytes, but got ", length));
  std::string text(length, '\0');
  TREADLE_RETURN_IF_ERROR(reader.read(text.data(), length));
  TREADLE_ASSIGN_OR_RETURN(NpyHeader header, parseNpyHeader(text));

  array.preambleBytes = start.size() + lengthBytes + length;
  array.hasAnySmallType = header.shape.getElementType() == kSmallType;
  if (size < array.preambleBytes)
    return absl::DataLossError("longer than the archive says");
  TREADLE_RETURN_IF_ERROR(
      checkByteSize(header.shape, size - array.preambleBytes));
  return header;
}

absl::StatusOr<std::vector<StoredArray>>
weights::listNpz(absl::string_view file) {
  TREADLE_ASSIGN_OR_RETURN(auto directory, findDirectory(file));
  auto [offset, count] = directory;
  uint64_t budget = std::min(file.size() * kMaxInflation, kMaxInflatedBytes);
  std::vector<StoredArray> arrays;
  for (uint64_t i = 0; i < count; ++i) {
    TREADLE_ASSIGN_OR_RETURN(ZipMember member, readEntry(file, offset));
    StoredArray &array = arrays.emplace_back();
    array.name = std::string(absl::StripSuffix(member.name, ".npy"));
    if (absl::Status status = locateMember(file, member, budget, array);
        !status.ok())
      return addName(array.name, status);
    array.header = readPreamble(array, member.size);
    if (absl::IsDataLoss(array.header.status()))
      return addName(array.name, array.header.status());
  }
  return arrays;
}
