//===- Feeds.cpp - A device's infeed and outfeed --------------------------===//

#include "Runtime/Feeds.h"

#include "Runtime/StatusMacros.h"
#include "Runtime/StridedCopy.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using Clock = std::chrono::steady_clock;

/// Cancellation only sets a flag, so a waiting thread wakes this often to check
/// it.
static constexpr std::chrono::milliseconds kFeedPollInterval(10);

/// A program feeds tuples as their leaves, so only those are compared.
static bool haveSameLeaves(absl::Span<const Shape> left,
                           absl::Span<const Shape> right) {
  return std::ranges::equal(left, right, &Shape::isCompatible);
}

static std::string describeLeaves(const std::vector<Shape> &leaves) {
  return (leaves.size() == 1 ? leaves[0] : Shape::tuple(leaves)).toString();
}

absl::Status Feeds::await(std::unique_lock<std::mutex> &lock,
                          const FeedOptions &options, absl::string_view what,
                          absl::FunctionRef<bool()> isReady) {
  Clock::time_point start = Clock::now();
  while (!isReady()) {
    if (isClosed)
      return absl::CancelledError("the device has been destroyed");
    if (options.cancellation)
      TREADLE_RETURN_IF_ERROR(options.cancellation->getCancellation());
    if (options.timeout && Clock::now() - start >= *options.timeout)
      return absl::DeadlineExceededError(absl::StrCat(
          "waited ",
          std::chrono::duration<double, std::milli>(*options.timeout).count(),
          " ms for ", what));
    changed.wait_for(lock, kFeedPollInterval);
  }
  return absl::OkStatus();
}

void Feeds::close() {
  std::lock_guard lock(mutex);
  isClosed = true;
  changed.notify_all();
}

absl::Status Feeds::push(Literal literal) {
  TREADLE_RETURN_IF_ERROR(literal.check());
  std::lock_guard lock(mutex);
  inbound.push_back(std::move(literal));
  changed.notify_all();
  return absl::OkStatus();
}

absl::Status Feeds::infeed(const CallFrame &frame, const FeedOptions &options) {
  std::unique_lock lock(mutex);
  TREADLE_RETURN_IF_ERROR(await(lock, options, "the host to feed a value",
                                [&] { return !inbound.empty(); }));
  Literal literal = std::move(inbound.front());
  inbound.pop_front();
  lock.unlock();

  std::vector<Shape> shapes = literal.shape.getLeaves();
  if (!haveSameLeaves(shapes, frame.site.results))
    return absl::InvalidArgumentError(
        absl::StrCat("expected ", describeLeaves(frame.site.results),
                     ", but the host fed ", literal.shape.toString()));
  for (size_t i = 0; i < shapes.size(); ++i)
    copyStrided(shapes[i], literal.leaves[i].data(), shapes[i].getStrides(),
                frame.getResult<std::byte>(i), shapes[i].getRowMajorStrides());
  return absl::OkStatus();
}

absl::Status Feeds::outfeed(const CallFrame &frame,
                            const FeedOptions &options) {
  Offer offer{frame};
  std::unique_lock lock(mutex);
  outbound.push_back(&offer);
  changed.notify_all();
  absl::Status status = await(lock, options, "the host to take a value",
                              [&] { return offer.isTaken; });
  std::erase(outbound, &offer);
  return status;
}

absl::StatusOr<Literal> Feeds::pop(const Shape &shape,
                                   const FeedOptions &options) {
  std::unique_lock lock(mutex);
  TREADLE_RETURN_IF_ERROR(
      await(lock, options, "an outfeed", [&] { return !outbound.empty(); }));
  Offer &offer = *outbound.front();
  std::vector<Shape> shapes = shape.getLeaves();
  if (!haveSameLeaves(shapes, offer.frame.site.operands))
    return absl::InvalidArgumentError(absl::StrCat(
        "expected an outfeed of ", shape.toString(), ", but the next is ",
        describeLeaves(offer.frame.site.operands)));
  Literal literal = Literal::create(shape);
  for (size_t i = 0; i < shapes.size(); ++i)
    copyStrided(shapes[i], offer.frame.getOperand<std::byte>(i),
                shapes[i].getRowMajorStrides(), literal.leaves[i].data(),
                shapes[i].getStrides());
  offer.isTaken = true;
  outbound.pop_front();
  changed.notify_all();
  return literal;
}

absl::Status treadle::transferToInfeed(Device &device, Literal literal) {
  return device.getFeeds()->push(std::move(literal));
}

absl::StatusOr<Literal>
treadle::transferFromOutfeed(Device &device, const Shape &shape,
                             const FeedOptions &options) {
  // The device may be destroyed during the wait.
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
  std::shared_ptr<Feeds> feeds = device.getFeeds();
  return feeds->pop(shape, options);
}
