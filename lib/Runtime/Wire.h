//===- Wire.h - The wire form of protocol buffers -------------------------===//
//
// The runtime reads and writes a few fields of XLA's messages, and may not link
// the protobuf library.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_RUNTIME_WIRE_H
#define TREADLE_RUNTIME_WIRE_H

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace treadle::wire {

struct Field {
  uint64_t number = 0;
  bool isInteger = false;
  uint64_t integer = 0;
  absl::string_view bytes;
};

absl::StatusOr<uint64_t> takeVarint(absl::string_view &message);
absl::Status forEachField(absl::string_view message,
                          absl::FunctionRef<absl::Status(const Field &)> visit);
/// The last field of this number. An absent one reads as zero and as empty.
absl::StatusOr<Field> findField(absl::string_view message, uint64_t number);

void appendVarint(std::string &message, uint64_t value);
void appendInteger(std::string &message, uint64_t number, uint64_t value);
void appendBytes(std::string &message, uint64_t number,
                 absl::string_view bytes);

} // namespace treadle::wire

#endif // TREADLE_RUNTIME_WIRE_H
