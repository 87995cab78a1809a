//===- ArrayReader.h - Reads the bytes of a stored array in order ---------===//

#ifndef TREADLE_RUNTIME_WEIGHTS_ARRAYREADER_H
#define TREADLE_RUNTIME_WEIGHTS_ARRAYREADER_H

#include "Runtime/Weights/Formats.h"

#define ZLIB_CONST
#include <zlib.h>

namespace treadle::weights {

/// Inflates the bytes if they need it, and computes their checksum. It releases
/// the file's pages as it passes them, so that a copy does not take twice the
/// memory.
class ArrayReader {
public:
  explicit ArrayReader(const StoredArray &array);
  ArrayReader(const ArrayReader &) = delete;
  ~ArrayReader();

  /// With a null `data`, skips bytes that are not deflated.
  absl::Status read(void *data, size_t size);
  /// Checks that nothing is left, and compares the checksum.
  absl::Status finish();

private:
  /// Returns the number of bytes that it gave, which is 0 only at the end.
  absl::StatusOr<size_t> readSome(void *data, size_t size);
  absl::StatusOr<size_t> inflateSome(void *data, size_t size);

  const StoredArray &array;
  absl::string_view rest;
  std::unique_ptr<z_stream> inflater;
  uint32_t checksum = 0;
};

} // namespace treadle::weights

#endif // TREADLE_RUNTIME_WEIGHTS_ARRAYREADER_H
