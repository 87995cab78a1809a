//===- Message.h - Bytes on their way from one device to another ----------===//

#ifndef TREADLE_RUNTIME_COLLECTIVES_MESSAGE_H
#define TREADLE_RUNTIME_COLLECTIVES_MESSAGE_H

#include "treadle/Runtime/Buffer.h"
#include "treadle/Runtime/ExecutableABI.h"

namespace treadle {

/// A header and its payload, in one block that MPI can send as it is. It owns
/// the block, so a run that fails can leave without waiting for a transfer.
class Message {
public:
  enum class Kind : int32_t {
    Collective,
    /// A message between a send and a receive. Other collectives may overtake
    /// it.
    Transfer,
    /// The remaining kinds go from process to process. This one says that all
    /// the sender's runs have succeeded.
    Success,
    /// The payload is the error's message, and the signature its code.
    Failure,
    /// The process is ending.
    Shutdown
  };
  /// Identifies a team, and is equal in all of its processes.
  struct Address {
    /// A hash of its devices.
    uint64_t devices = 0;
    /// How many teams of these devices came before.
    uint64_t launch = 0;
    auto operator<=>(const Address &) const = default;
  };
  struct alignas(TREADLE_ALIGNMENT) Header {
    Kind kind;
    /// These are members of the team.
    int32_t source = 0, target = 0;
    uint64_t signature = 0;
    uint64_t payloadBytes = 0;
    Address team = {};
  };

  static absl::StatusOr<Message> create(const Header &header);

  Header &getHeader() const { return *header; }
  std::byte *getPayload() const {
    return reinterpret_cast<std::byte *>(header + 1);
  }
  /// Returns the size, including the header, in words of eight bytes.
  size_t getWordCount() const { return block->getSize() / sizeof(uint64_t); }

private:
  Message() = default;

  std::unique_ptr<Buffer> block;
  Header *header = nullptr;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_COLLECTIVES_MESSAGE_H
