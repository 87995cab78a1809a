//===- Formats.h - Where each format keeps its arrays ---------------------===//

#ifndef TREADLE_RUNTIME_WEIGHTS_FORMATS_H
#define TREADLE_RUNTIME_WEIGHTS_FORMATS_H

#include "Runtime/ArrayNames.h"
#include "Runtime/Weights/NpyHeader.h"

#include "absl/strings/str_cat.h"

namespace treadle::weights {

/// The bytes of one array in a file, and how to decode them.
struct StoredArray {
  std::string name;
  /// These are always within the file.
  absl::string_view bytes;
  /// A fault of one array leaves the others readable.
  absl::StatusOr<NpyHeader> header;
  /// How many bytes come before the elements, once they are inflated.
  uint64_t preambleBytes = 0;
  bool isDeflated = false;
  /// The CRC-32 of the inflated bytes, if the format has one.
  std::optional<uint32_t> checksum;
  /// Whether the header's type stands for any small type.
  bool hasAnySmallType = false;
  /// It keeps the bytes valid, also for the arrays that are used in place.
  std::shared_ptr<const void> owner = {};
  /// Releasing the pages of any other memory would erase it.
  bool isMapped = true;
};

bool isSafetensors(absl::string_view file);
absl::StatusOr<std::vector<StoredArray>>
listSafetensors(absl::string_view file);
absl::StatusOr<std::vector<StoredArray>> listNpz(absl::string_view file);

/// Puts a name from a file, which may hold any bytes, before a message.
inline absl::Status addName(absl::string_view name,
                            const absl::Status &status) {
  return {status.code(),
          absl::StrCat(escapeName(name), ": ", status.message())};
}

} // namespace treadle::weights

#endif // TREADLE_RUNTIME_WEIGHTS_FORMATS_H
