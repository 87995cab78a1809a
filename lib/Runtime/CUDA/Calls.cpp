//===- Calls.cpp - What the entry point of a CUDA executable calls --------===//

#include "Runtime/CUDA/Calls.h"

#include "Runtime/Collectives/Collective.h"
#include "Runtime/Run.h"
#include "Runtime/StatusMacros.h"
#include "treadle/CallTargets.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::cuda;

namespace {

/// A value that the first run on each device creates, and the executable keeps.
template <typename T>
class PerDevice {
public:
  template <typename Create>
  absl::StatusOr<T *> get(const CallFrame &frame, Create create) {
    std::lock_guard lock(mutex);
    std::shared_ptr<T> &value =
        values[frame.getStream().getDevice().getUniqueId()];
    if (!value) {
      TREADLE_ASSIGN_OR_RETURN(value, create());
    }
    return value.get();
  }

private:
  std::mutex mutex;
  std::map<UniqueDeviceId, std::shared_ptr<T>> values;
};

} // namespace

RunState &cuda::getRunState(const CallFrame &frame) {
  return *static_cast<RunState *>(frame.run.deviceState);
}

static absl::StatusOr<CallHandler> bindLoad(const CallSite &site) {
  TREADLE_RETURN_IF_ERROR(site.getString("ptx").status());
  return [modules = std::make_shared<PerDevice<Module>>()](
             const CallFrame &frame) -> absl::Status {
    RunState &state = getRunState(frame);
    TREADLE_ASSIGN_OR_RETURN(Module * module, modules->get(frame, [&] {
      return Module::load(state.stream.context,
                          frame.site.attributes.at("ptx").bytes);
    }));
    state.launches.setModule(*module);
    return absl::OkStatus();
  };
}

static absl::StatusOr<std::shared_ptr<Buffer>>
uploadConstants(CudaStream &stream, const std::string &bytes) {
  auto buffer =
      std::make_shared<Buffer>(stream.getDevice().getAllocator(), bytes.size());
  TREADLE_ASSIGN_OR_RETURN(std::byte * target, buffer->materialize());
  TREADLE_RETURN_IF_ERROR(
      stream.copy(target, bytes.data(), bytes.size(), CopyDirection::ToDevice));
  // Wait for the copy, since runs on other streams will read the buffer too.
  TREADLE_ASSIGN_OR_RETURN(CUstream handle, stream.getHandle());
  TREADLE_RETURN_IF_ERROR(TREADLE_CUDA(cuStreamSynchronize, handle));
  return buffer;
}

static absl::StatusOr<CallHandler> bindConstants(const CallSite &site) {
  TREADLE_RETURN_IF_ERROR(site.getString("bytes").status());
  return [copies = std::make_shared<PerDevice<Buffer>>()](
             const CallFrame &frame) -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(Buffer * copy, copies->get(frame, [&] {
      return uploadConstants(getRunState(frame).stream,
                             frame.site.attributes.at("bytes").bytes);
    }));
    TREADLE_ASSIGN_OR_RETURN(frame.run.constants, copy->materialize());
    return absl::OkStatus();
  };
}

static absl::StatusOr<Matmul> readMatmul(const CallSite &site,
                                         int64_t numBuffers) {
  // Each list starts with its defaults.
  std::array<std::vector<int64_t>, 4> lists = {{{0, 0, 0, 0, 1, -1, 0},
                                                {0, 0, 0, 0, 0, 0},
                                                {0, 0, 0, 0, 0, 1},
                                                {0, 0, 0, 0, 0, 2}}};
  auto list = lists.begin();
  for (const char *name : {"matmul", "lhs", "rhs", "result"}) {
    TREADLE_ASSIGN_OR_RETURN(auto given, site.getArray<int64_t>(name));
    if (given.size() != 4 && given.size() != list->size())
      return absl::InvalidArgumentError(absl::StrCat(
          "expected 4 or ", list->size(), " numbers in '", name, "'"));
    std::ranges::copy(given, list->begin());
    if (int64_t buffer = (*list)[5];
        buffer >= numBuffers || buffer < (list == lists.begin() ? -1 : 0))
      return absl::InvalidArgumentError(
          absl::StrCat("'", name, "' names a buffer that the call lacks"));
    ++list;
  }
  TREADLE_ASSIGN_OR_RETURN(int64_t allowsTF32,
                           site.getScalar<int64_t>("allows_tf32"));
  auto getMatrix = [&](size_t i) {
    const std::vector<int64_t> &own = lists[i];
    return StridedMatrix{own[0], own[1], own[2], own[3], own[4], own[5]};
  };
  const std::vector<int64_t> &own = lists[0];
  return Matmul{own[0],       own[1],       own[2],      own[3],
                own[4],       own[5],       own[6] != 0, allowsTF32 != 0,
                getMatrix(1), getMatrix(2), getMatrix(3)};
}

static absl::StatusOr<CallHandler> bindLaunch(const CallSite &site) {
  auto kernel = std::make_shared<Kernel>();
  TREADLE_ASSIGN_OR_RETURN(absl::string_view name, site.getString("function"));
  kernel->name = std::string(name);
  for (auto [attribute, field] : {std::pair("blocks", &Kernel::blocks),
                                  {"threads", &Kernel::threads},
                                  {"shared_bytes", &Kernel::sharedBytes},
                                  {"steps", &Kernel::steps},
                                  {"num_buffers", &Kernel::numBuffers}}) {
    TREADLE_ASSIGN_OR_RETURN((*kernel).*field,
                             site.getScalar<int64_t>(attribute));
  }
  if (site.attributes.contains("matmul")) {
    TREADLE_ASSIGN_OR_RETURN(kernel->matmul,
                             readMatmul(site, kernel->numBuffers));
  }
  return [kernel](const CallFrame &frame) {
    RunState &state = getRunState(frame);
    if (state.launches.isDue(*kernel))
      TREADLE_RETURN_IF_ERROR(state.stream.getHandle().status());
    state.launches.add(*kernel, frame.getBuffers());
    return absl::OkStatus();
  };
}

static absl::StatusOr<CallHandler> bindRead(const CallSite &site) {
  if (site.operands.size() != 1 || site.results != site.operands)
    return absl::InvalidArgumentError("expected an operand and a result alike");
  return [](const CallFrame &frame) {
    return getRunState(frame).stream.copy(
        frame.getResult(0), frame.getOperand(0),
        frame.site.operands[0].getByteSize(), CopyDirection::ToHost);
  };
}

absl::Status cuda::registerCalls() {
  static const auto &outcome = *new absl::Status([] {
    absl::Status status = registerCall(TREADLE_CUDA_LOAD, bindLoad, "cuda");
    status.Update(registerCall(TREADLE_CUDA_CONSTANTS, bindConstants, "cuda"));
    status.Update(registerCall(TREADLE_CUDA_LAUNCH, bindLaunch, "cuda"));
    status.Update(registerCall(TREADLE_CUDA_READ, bindRead, "cuda"));
    status.Update(
        registerCall(TREADLE_FINISH_COLLECTIVE, bindFinishCollective, "cuda"));
    for (const auto &[target, kind] : Collective::getTargets())
      status.Update(registerCall(target, bindGpuCollective, "cuda"));
    return status;
  }());
  return outcome;
}
