//===- ArrayReader.cpp - Reads the bytes of a stored array in order -------===//

#include "Runtime/Weights/ArrayReader.h"

#include "Runtime/StatusMacros.h"
#include "Runtime/System/OS.h"

#include <cstring>

using namespace treadle;
using namespace treadle::weights;

/// This much of a file is in memory beside the copy. It also fits zlib's 32-bit
/// counts.
static constexpr size_t kChunkBytes = size_t{1} << 20;

ArrayReader::ArrayReader(const StoredArray &array)
    : array(array), rest(array.bytes) {}

ArrayReader::~ArrayReader() {
  if (inflater)
    inflateEnd(inflater.get());
  if (array.isMapped)
    os::releaseFilePages(
        array.bytes.substr(0, array.bytes.size() - rest.size()));
}

absl::StatusOr<size_t> ArrayReader::inflateSome(void *data, size_t size) {
  if (!inflater) {
    inflater = std::make_unique<z_stream>();
    // A negative size of window says that the stream has no header.
    if (inflateInit2(inflater.get(), -MAX_WBITS) != Z_OK)
      return absl::ResourceExhaustedError("out of memory to inflate it");
  }
  inflater->next_out = static_cast<Bytef *>(data);
  inflater->avail_out = size;
  for (int code = Z_OK; code != Z_STREAM_END && inflater->avail_out == size;) {
    size_t offered = std::min(rest.size(), kChunkBytes);
    inflater->next_in = reinterpret_cast<const Bytef *>(rest.data());
    inflater->avail_in = offered;
    code = inflate(inflater.get(), Z_NO_FLUSH);
    rest.remove_prefix(offered - inflater->avail_in);
    if (code != Z_OK && code != Z_STREAM_END)
      return absl::DataLossError(
          absl::StrCat("cannot be inflated: ",
                       inflater->msg ? inflater->msg : "it is truncated"));
  }
  return size - inflater->avail_out;
}

absl::StatusOr<size_t> ArrayReader::readSome(void *data, size_t size) {
  absl::string_view before = rest;
  const void *given = data;
  size = std::min(size, kChunkBytes);
  if (array.isDeflated) {
    TREADLE_ASSIGN_OR_RETURN(size, inflateSome(data, size));
  } else {
    size = std::min(size, rest.size());
    given = rest.data();
    rest.remove_prefix(size);
    if (data)
      std::memcpy(data, given, size);
  }
  if (array.checksum)
    checksum = crc32(checksum, static_cast<const Bytef *>(given), size);
  if (size == kChunkBytes && array.isMapped)
    os::releaseFilePages(before.substr(0, before.size() - rest.size()));
  return size;
}

absl::Status ArrayReader::read(void *data, size_t size) {
  for (size_t done = 0; done != size;) {
    TREADLE_ASSIGN_OR_RETURN(
        size_t count,
        readSome(data ? static_cast<char *>(data) + done : data, size - done));
    if (count == 0)
      return absl::DataLossError(absl::StrCat("truncated: expected ", size,
                                              " more bytes, but got ", done));
    done += count;
  }
  return absl::OkStatus();
}

absl::Status ArrayReader::finish() {
  char extra = 0;
  TREADLE_ASSIGN_OR_RETURN(size_t count, readSome(&extra, 1));
  if (count != 0)
    return absl::DataLossError("longer than the archive says");
  if (array.checksum && *array.checksum != checksum)
    return absl::DataLossError(absl::StrCat("CRC error: expected the checksum ",
                                            absl::Hex(*array.checksum),
                                            ", but got ", absl::Hex(checksum)));
  return absl::OkStatus();
}
