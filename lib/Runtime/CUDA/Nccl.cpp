//===- Nccl.cpp - Collectives between GPUs, by NCCL if it loads -----------===//
//
// The members' host threads arrive at a rendezvous, and the last one submits
// the calls of all as one NCCL group. So no GPU is ever left waiting for a peer
// that has failed, and no thread waits for a GPU.
//
//===----------------------------------------------------------------------===//

#include "Runtime/CUDA/Calls.h"
#include "Runtime/CUDA/Libraries.h"
#include "Runtime/Collectives/Collective.h"
#include "Runtime/Collectives/Team.h"
#include "Runtime/Run.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/str_cat.h"

#include <dlfcn.h>

using namespace treadle;
using namespace treadle::cuda;
using Kind = Collective::Kind;

/// Earlier versions write straight into a peer's buffers, which a GPU cannot
/// reach if they come from a pool.
static constexpr int kMinNcclVersion = 22300;

namespace {

/// The numbers and signatures are those of NCCL 2.23 and later, whose header is
/// no part of the CUDA Toolkit.
struct Nccl {
  enum Type { I8, U8, I32, U32, I64, U64, F16, F32, F64, BF16 };
  enum Operation { Sum, Product, Maximum, Minimum };
  using Communicator = void *;
  using Reduce = int (*)(const void *operand, void *result, size_t resultCount,
                         Type, Operation, Communicator, CUstream);
  using Transfer = int (*)(void *data, size_t count, Type, int peer,
                           Communicator, CUstream);

  absl::Status check(int result) const {
    return result == 0 ? absl::OkStatus()
                       : absl::InternalError(absl::StrCat(
                             "NCCL has failed: ", getErrorString(result)));
  }

  const char *(*getErrorString)(int result);
  int (*commInitAll)(Communicator *all, int count, const int *devices);
  int (*groupStart)();
  int (*groupEnd)();
  Reduce allReduce, reduceScatter;
  int (*allGather)(const void *operand, void *result, size_t operandCount, Type,
                   Communicator, CUstream);
  Transfer send, receive;
  int version;
};

struct NcclReduction {
  Nccl::Type type;
  size_t elementBytes;
  Nccl::Operation operation;
};

struct GpuCollective {
  absl::Status operator()(const CallFrame &frame) const;
  absl::Status submitAll(absl::Span<const Exchange *const> all) const;
  absl::Status submit(const Exchange &own, size_t array,
                      Nccl::Communicator communicator, CUstream stream) const;

  const Nccl &nccl;
  Collective collective;
  std::vector<NcclReduction> reductions;
  CallHandler onHost;
};

} // namespace

static int getNcclVersion(void *file) {
  auto get = reinterpret_cast<int (*)(int *)>(dlsym(file, "ncclGetVersion"));
  int version = 0;
  return get && get(&version) == 0 ? version : 0;
}

static std::optional<Nccl> loadNccl() {
  void *file = openNvidiaLibrary("libnccl.so.2", [](void *candidate) {
    return getNcclVersion(candidate) >= kMinNcclVersion;
  });
  if (!file)
    return std::nullopt;
  auto find = [&]<typename T>(T &pointer, const char *name) {
    pointer = reinterpret_cast<T>(dlsym(file, name));
    return pointer != nullptr;
  };
  Nccl nccl{};
  nccl.version = getNcclVersion(file);
  if (find(nccl.getErrorString, "ncclGetErrorString") &&
      find(nccl.commInitAll, "ncclCommInitAll") &&
      find(nccl.groupStart, "ncclGroupStart") &&
      find(nccl.groupEnd, "ncclGroupEnd") &&
      find(nccl.allReduce, "ncclAllReduce") &&
      find(nccl.reduceScatter, "ncclReduceScatter") &&
      find(nccl.allGather, "ncclAllGather") && find(nccl.send, "ncclSend") &&
      find(nccl.receive, "ncclRecv"))
    return nccl;
  return std::nullopt;
}

static const std::optional<Nccl> &getNccl() {
  static const std::optional<Nccl> nccl = loadNccl();
  return nccl;
}

std::string cuda::describeNccl() {
  const std::optional<Nccl> &nccl = getNccl();
  if (!nccl)
    return "no NCCL";
  return absl::StrCat("NCCL ", nccl->version / 10000, ".",
                      nccl->version / 100 % 100, ".", nccl->version % 100);
}

/// NCCL does not promise that a minimum or maximum keeps a NaN.
static std::optional<NcclReduction> findNcclReduction(TreadleElementType type,
                                                      ReductionKind kind) {
  static const std::map<TreadleElementType, Nccl::Type> types = {
      {TreadleBool, Nccl::U8}, {TreadleI8, Nccl::I8},
      {TreadleU8, Nccl::U8},   {TreadleI32, Nccl::I32},
      {TreadleU32, Nccl::U32}, {TreadleI64, Nccl::I64},
      {TreadleU64, Nccl::U64}, {TreadleF16, Nccl::F16},
      {TreadleF32, Nccl::F32}, {TreadleBF16, Nccl::BF16},
      {TreadleF64, Nccl::F64}, {TreadleC64, Nccl::F32},
      {TreadleC128, Nccl::F64}};
  auto found = types.find(type);
  if (found == types.end())
    return std::nullopt;
  bool isComplex = type == TreadleC64 || type == TreadleC128;
  auto use = [&](Nccl::Operation operation) {
    return NcclReduction{
        found->second, getElementBytes(type) / (isComplex ? 2 : 1), operation};
  };
  bool isBool = type == TreadleBool, isInteger = found->second < Nccl::F16;
  if ((isInteger && kind == ReductionKind::Maximum) ||
      (isBool && (kind == ReductionKind::Add || kind == ReductionKind::Or)))
    return use(Nccl::Maximum);
  if ((isInteger && kind == ReductionKind::Minimum) ||
      (isBool && kind == ReductionKind::And))
    return use(Nccl::Minimum);
  if (kind == ReductionKind::Add || kind == ReductionKind::Multiply)
    return use(kind == ReductionKind::Add ? Nccl::Sum : Nccl::Product);
  return std::nullopt;
}

absl::Status GpuCollective::submit(const Exchange &own, size_t array,
                                   Nccl::Communicator communicator,
                                   CUstream stream) const {
  Exchange::Bytes operand = own.getOperand(array),
                  result = own.getResult(array);
  if (result.empty())
    return absl::OkStatus();
  if (collective.reduces()) {
    auto [type, elementBytes, operation] = reductions[array];
    Nccl::Reduce reduce = collective.kind == Kind::AllReduce
                              ? nccl.allReduce
                              : nccl.reduceScatter;
    return nccl.check(reduce(operand.data(), result.data(),
                             result.size() / elementBytes, type, operation,
                             communicator, stream));
  }
  if (collective.kind == Kind::AllGather)
    return nccl.check(nccl.allGather(operand.data(), result.data(),
                                     operand.size(), Nccl::U8, communicator,
                                     stream));
  absl::Status status;
  auto move = [&](Nccl::Transfer transfer, Exchange::Bytes bytes, int peer) {
    status.Update(nccl.check(transfer(bytes.data(), bytes.size(), Nccl::U8,
                                      peer, communicator, stream)));
  };
  for (int peer = 0; peer < own.getSize(); ++peer) {
    if (collective.kind == Kind::AllToAll) {
      move(nccl.send, own.getRun(operand, peer), peer);
      move(nccl.receive, own.getRun(result, peer), peer);
      continue;
    }
    if (own.group.sources[peer] == own.rank)
      move(nccl.send, operand, peer);
    if (own.group.sources[own.rank] == peer)
      move(nccl.receive, result, peer);
  }
  return status;
}

absl::Status
GpuCollective::submitAll(absl::Span<const Exchange *const> all) const {
  std::vector<int> devices;
  std::vector<CUstream> streams;
  for (const Exchange *member : all) {
    RunState &state = getRunState(member->frame);
    devices.push_back(state.device);
    streams.push_back(state.collectiveStream);
  }

  // GPUs that received two collectives in opposite orders would deadlock.
  static std::mutex order;
  std::lock_guard lock(order);
  // Communicators are never destroyed, as creating them takes up to seconds.
  static auto &byDevices =
      *new std::map<std::vector<int>, std::vector<Nccl::Communicator>>;
  if (!byDevices.contains(devices)) {
    std::vector<Nccl::Communicator> made(devices.size());
    // It fails, for one, if NCCL was built for a newer driver.
    if (absl::Status status = nccl.check(
            nccl.commInitAll(made.data(), devices.size(), devices.data()));
        !status.ok()) {
      warnOnce(absl::StrCat(status.message(),
                            ", so collectives go through the host"));
      made.clear();
    }
    byDevices[devices] = std::move(made);
  }
  const std::vector<Nccl::Communicator> &communicators = byDevices[devices];
  for (const Exchange *member : all)
    getRunState(member->frame).hasCommunicator = !communicators.empty();
  if (communicators.empty())
    return absl::OkStatus();

  // They must also run in that order, even if they are on different streams.
  static auto &lastByDevice = *new std::map<int, CUevent>;
  auto forEachMember = [&](auto act) {
    absl::Status status;
    for (size_t rank = 0; rank < all.size(); ++rank)
      status.Update(getRunState(all[rank]->frame).stream.context->run([&] {
        return act(streams[rank], lastByDevice[devices[rank]]);
      }));
    return status;
  };
  TREADLE_RETURN_IF_ERROR(forEachMember([](CUstream stream, CUevent &last) {
    return last ? TREADLE_CUDA(cuStreamWaitEvent, stream, last, 0)
                : createEvent(last);
  }));

  TREADLE_RETURN_IF_ERROR(nccl.check(nccl.groupStart()));
  absl::Status status;
  for (size_t array = 0; array < all[0]->getArrayCount(); ++array)
    for (size_t rank = 0; rank < all.size(); ++rank)
      status.Update(
          submit(*all[rank], array, communicators[rank], streams[rank]));
  status.Update(nccl.check(nccl.groupEnd()));
  status.Update(forEachMember([](CUstream stream, CUevent last) {
    return TREADLE_CUDA(cuEventRecord, last, stream);
  }));
  return status;
}

absl::Status GpuCollective::operator()(const CallFrame &frame) const {
  TREADLE_ASSIGN_OR_RETURN(std::optional<Exchange> exchange,
                           findExchange(collective, frame));
  if (exchange && !exchange->team.areLocal(exchange->group.members))
    return callThroughHost(onHost, frame);

  // Getting the stream launches the queued kernels. That must happen on this
  // thread, where their context is current.
  TREADLE_ASSIGN_OR_RETURN(CUstream stream,
                           getRunState(frame).stream.getHandle());
  if (!exchange || exchange->getsZeros())
    for (size_t i = 0; i < frame.site.results.size(); ++i)
      if (size_t bytes = frame.site.results[i].getByteSize())
        TREADLE_RETURN_IF_ERROR(
            TREADLE_CUDA(cuMemsetD8Async, toDevicePointer(frame.getResult(i)),
                         0, bytes, stream));
  if (!exchange)
    return absl::OkStatus();
  RunState &state = getRunState(frame);
  state.collectiveStream = stream;
  if (std::optional<size_t> slot = collective.slot) {
    TREADLE_RETURN_IF_ERROR(frame.run.finishCollective(*slot));
    TREADLE_ASSIGN_OR_RETURN(state.collectiveStream, state.stream.fork(*slot));
    frame.run.finishers[*slot] = [&own = state.stream, slot] {
      return own.join(*slot);
    };
  }
  Team &team = exchange->team;
  Rendezvous &rendezvous =
      team.findRendezvous(exchange->getMember(), exchange->group.members);
  TREADLE_RETURN_IF_ERROR(team.arrive(
      rendezvous, *exchange, [&] { return submitAll(rendezvous.exchanges); }));
  return state.hasCommunicator ? absl::OkStatus()
                               : callThroughHost(onHost, frame);
}

absl::StatusOr<CallHandler> cuda::bindGpuCollective(const CallSite &site) {
  const std::optional<Nccl> &nccl = getNccl();
  if (!nccl)
    warnOnce(
        "there is no NCCL 2.23 or later, so collectives go through the "
        "host; `pip install nvidia-nccl-cu13` or `nvidia-nccl-cu12` has it");
  TREADLE_ASSIGN_OR_RETURN(Collective collective, Collective::read(site));
  CallHandler onHost = std::bind_front(exchangeOnHost, collective);
  // NCCL's send blocks until the matching receive, and ours must not.
  bool isPossible =
      nccl && collective.kind != Kind::Send && collective.kind != Kind::Receive;
  std::vector<NcclReduction> reductions;
  for (size_t i = 0; i < collective.combiners.size() && isPossible; ++i) {
    auto reduction = findNcclReduction(site.operands[i].getElementType(),
                                       collective.reduction);
    isPossible = reduction.has_value();
    if (reduction)
      reductions.push_back(*reduction);
  }
  if (isPossible)
    return GpuCollective{*nccl, std::move(collective), std::move(reductions),
                         std::move(onHost)};
  return [onHost = std::move(onHost)](const CallFrame &frame) {
    return callThroughHost(onHost, frame);
  };
}
