//===- Feeds.h - A device's infeed and outfeed ----------------------------===//

#ifndef TREADLE_RUNTIME_FEEDS_H
#define TREADLE_RUNTIME_FEEDS_H

#include "treadle/Runtime/ExternalCall.h"
#include "treadle/Runtime/Transfer.h"

#include <deque>

namespace treadle {

/// Two queues between the host and running programs. Thread-safe.
class Feeds {
public:
  absl::Status push(Literal literal);
  absl::StatusOr<Literal> pop(const Shape &shape, const FeedOptions &options);

  /// A running program calls these two, and the host calls the two above.
  absl::Status infeed(const CallFrame &frame, const FeedOptions &options);
  absl::Status outfeed(const CallFrame &frame, const FeedOptions &options);

  /// Ends every wait, now and later.
  void close();

private:
  /// An outfeed that is waiting for the host. The host copies directly from its
  /// frame.
  struct Offer {
    const CallFrame &frame;
    bool isTaken = false;
  };

  absl::Status await(std::unique_lock<std::mutex> &lock,
                     const FeedOptions &options, absl::string_view what,
                     absl::FunctionRef<bool()> isReady);

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Literal> inbound;
  std::deque<Offer *> outbound;
  bool isClosed = false;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_FEEDS_H
