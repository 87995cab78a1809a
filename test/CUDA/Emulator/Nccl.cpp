//===- Nccl.cpp - A stand-in for libnccl.so.2 -----------------------------===//
//
// It models one thread that drives all the GPUs of a communicator within a
// group. Where the real library would hang, because some call has no partner,
// it refuses the group.
//
//===----------------------------------------------------------------------===//

#include "Engine.h"
#include "Memory.h"
#include "NarrowFloats.h"

#include <algorithm>
#include <cstring>
#include <map>

using namespace treadle::emulator;

namespace {

enum Result { Success = 0, InvalidArgument = 4, InvalidUsage = 5 };
enum Type { I8, U8, I32, U32, I64, U64, F16, F32, F64, BF16, TypeCount };
enum Operator { Sum, Product, Maximum, Minimum, OperatorCount };
enum class Kind { AllReduce, ReduceScatter, AllGather, Send, Receive };

struct Communicator {
  /// Those that were made together lie in one array.
  const Communicator *getFirst() const { return this - rank; }

  int rank, size;
  CUcontext context;
  int device;
};

struct Call {
  size_t getBytes() const {
    static constexpr size_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2};
    return count * sizes[type];
  }

  Kind kind;
  const void *operand, *result;
  size_t count;
  int type;
  /// Or the peer's rank.
  int operation;
  const Communicator *communicator;
  CUstream stream;
};

/// One from each rank, or a send and its receive.
using Calls = std::vector<Call>;

} // namespace

static thread_local std::optional<Calls> openGroup;

static int getVersion() { return static_cast<int>(getSetting("NCCL", 22300)); }

static std::byte *reach(const Call &call, const void *address, size_t bytes) {
  std::byte *memory = translate(reinterpret_cast<Address>(address), bytes,
                                call.communicator->device);
  if (!memory)
    raiseFault(CUDA_ERROR_ILLEGAL_ADDRESS, "a collective is out of bounds");
  return memory;
}

template <typename T>
static T applyOperator(int operation, T left, T right) {
  using Wrapping = typename std::conditional_t<std::is_integral_v<T>,
                                               std::type_identity<uint64_t>,
                                               std::type_identity<T>>::type;
  if (operation == Maximum || operation == Minimum)
    return (left < right) == (operation == Maximum) ? right : left;
  return operation == Sum ? Wrapping(left) + Wrapping(right)
                          : Wrapping(left) * Wrapping(right);
}

template <typename T>
static void accumulateAs(std::vector<std::byte> &total, const std::byte *next,
                         auto apply) {
  auto *values = reinterpret_cast<T *>(total.data());
  for (size_t i = 0; i < total.size() / sizeof(T); ++i)
    values[i] = apply(values[i], reinterpret_cast<const T *>(next)[i]);
}

static void accumulate(const Call &call, std::vector<std::byte> &total,
                       const std::byte *next) {
  auto apply = [&](auto left, auto right) {
    return applyOperator(call.operation, left, right);
  };
  switch (call.type) {
  case I8:
    return accumulateAs<int8_t>(total, next, apply);
  case U8:
    return accumulateAs<uint8_t>(total, next, apply);
  case I32:
    return accumulateAs<int32_t>(total, next, apply);
  case U32:
    return accumulateAs<uint32_t>(total, next, apply);
  case I64:
    return accumulateAs<int64_t>(total, next, apply);
  case U64:
    return accumulateAs<uint64_t>(total, next, apply);
  case F32:
    return accumulateAs<float>(total, next, apply);
  case F64:
    return accumulateAs<double>(total, next, apply);
  default:
    return accumulateAs<uint16_t>(
        total, next, [&](uint16_t left, uint16_t right) {
          bool isHalf = call.type == F16;
          auto *decode = isHalf ? decodeHalf : decodeBFloat;
          float value = apply(decode(left), decode(right));
          return isHalf ? roundToHalf(value) : roundToBFloat(value);
        });
  }
}

static void perform(const Calls &calls) {
  Kind kind = calls[0].kind;
  size_t bytes = calls[0].getBytes();
  size_t operandBytes =
      bytes * (kind == Kind::ReduceScatter ? calls.size() : 1);
  std::vector<std::byte> outcome;
  for (const Call &call : calls) {
    if (call.kind == Kind::Receive)
      continue;
    std::byte *operand = reach(call, call.operand, operandBytes);
    if (!operand)
      return;
    if (outcome.empty() || kind == Kind::AllGather)
      outcome.insert(outcome.end(), operand, operand + operandBytes);
    else
      accumulate(call, outcome, operand);
  }
  size_t resultBytes = kind == Kind::AllGather ? outcome.size() : bytes;
  for (const Call &call : calls) {
    size_t start =
        kind == Kind::ReduceScatter ? call.communicator->rank * bytes : 0;
    if (call.kind != Kind::Send)
      if (std::byte *result = reach(call, call.result, resultBytes))
        std::memcpy(result, &outcome[start], resultBytes);
  }
}

/// It runs once all its streams have come to it, and holds them until then.
static void submitTogether(const Calls &calls) {
  count("collectives");
  if (getVersion() < 22300)
    raiseFault(CUDA_ERROR_ILLEGAL_ADDRESS,
               "NCCL before 2.23 writes straight to a peer's memory");
  const std::shared_ptr<Queue> &first = calls[0].stream->queue;
  for (const Call &call : calls)
    submit(first, nullptr, mark(call.stream->queue));
  submit(first, [calls] {
    perform(calls);
    return true;
  });
  Marker done = mark(first);
  for (const Call &call : calls)
    submit(call.stream->queue, nullptr, done);
}

static int record(const Call &call) {
  bool hasPeer = call.kind == Kind::Send || call.kind == Kind::Receive;
  if (!openGroup)
    return InvalidUsage;
  if (!call.communicator || !call.stream || call.stream->captured ||
      call.stream->context != call.communicator->context || call.type < 0 ||
      call.type >= TypeCount || call.operation < 0 ||
      call.operation >= (hasPeer ? call.communicator->size : OperatorCount))
    return InvalidArgument;
  openGroup->push_back(call);
  return Success;
}

/// Pairs up the calls as NCCL does: by their order on each communicator.
static std::optional<std::vector<Calls>> match(const Calls &calls) {
  // The communicators, the two ranks of a transfer, and then each side's calls.
  std::map<std::tuple<const Communicator *, int, int>, std::vector<Calls>>
      lanes;
  for (const Call &call : calls) {
    const auto &[rank, size, context, device] = *call.communicator;
    bool sends = call.kind == Kind::Send, receives = call.kind == Kind::Receive;
    std::vector<Calls> &sides = lanes[{call.communicator->getFirst(),
                                       sends      ? rank
                                       : receives ? call.operation
                                                  : -1,
                                       sends      ? call.operation
                                       : receives ? rank
                                                  : -1}];
    sides.resize(sends || receives ? 2 : size);
    sides[sends ? 0 : receives ? 1 : rank].push_back(call);
  }
  std::vector<Calls> matched;
  for (const auto &[key, sides] : lanes) {
    if (std::ranges::any_of(sides, [&](const Calls &side) {
          return side.size() != sides[0].size();
        }))
      return std::nullopt;
    for (size_t i = 0; i < sides[0].size(); ++i) {
      const Call &model = sides[0][i];
      matched.emplace_back();
      for (const Calls &side : sides) {
        const Call &call = matched.back().emplace_back(side[i]);
        if (call.count != model.count || call.type != model.type ||
            (model.kind != Kind::Send &&
             (call.kind != model.kind || call.operation != model.operation)))
          return std::nullopt;
      }
    }
  }
  return matched;
}

extern "C" {

const char *ncclGetErrorString(int result) {
  return result == InvalidUsage ? "invalid usage" : "invalid argument";
}

int ncclGetVersion(int *version) {
  *version = getVersion();
  return Success;
}

int ncclCommInitAll(Communicator **all, int size, const int *devices) {
  if (getSetting("COMMUNICATORS", 1) == 0)
    return InvalidArgument;
  std::vector<Communicator> made;
  for (int rank = 0; rank < size; ++rank) {
    CUcontext context = nullptr;
    if (cuDevicePrimaryCtxRetain(&context, devices[rank]) != CUDA_SUCCESS ||
        std::count(devices, devices + size, devices[rank]) != 1)
      return InvalidArgument;
    made.push_back({rank, size, context, devices[rank]});
  }
  count("communicators");
  auto &kept = *new std::vector(std::move(made));
  for (int rank = 0; rank < size; ++rank)
    all[rank] = &kept[rank];
  return Success;
}

int ncclGroupStart() {
  return std::exchange(openGroup, Calls()) ? InvalidUsage : Success;
}

int ncclGroupEnd() {
  std::optional<Calls> group = std::exchange(openGroup, std::nullopt);
  auto matched = group ? match(*group) : std::nullopt;
  if (!matched)
    return InvalidUsage;
  std::ranges::for_each(*matched, submitTogether);
  return Success;
}

int ncclAllReduce(const void *operand, void *result, size_t count, int type,
                  int operation, Communicator *communicator, CUstream stream) {
  return record({Kind::AllReduce, operand, result, count, type, operation,
                 communicator, stream});
}

int ncclReduceScatter(const void *operand, void *result, size_t count, int type,
                      int operation, Communicator *communicator,
                      CUstream stream) {
  return record({Kind::ReduceScatter, operand, result, count, type, operation,
                 communicator, stream});
}

int ncclAllGather(const void *operand, void *result, size_t count, int type,
                  Communicator *communicator, CUstream stream) {
  return record(
      {Kind::AllGather, operand, result, count, type, 0, communicator, stream});
}

int ncclSend(const void *operand, size_t count, int type, int peer,
             Communicator *communicator, CUstream stream) {
  return record(
      {Kind::Send, operand, nullptr, count, type, peer, communicator, stream});
}

int ncclRecv(void *result, size_t count, int type, int peer,
             Communicator *communicator, CUstream stream) {
  return record({Kind::Receive, nullptr, result, count, type, peer,
                 communicator, stream});
}
}
