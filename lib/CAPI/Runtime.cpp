//===- Runtime.cpp - Loads and runs executables from C --------------------===//

#include "CAPI/Handles.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using capi::guard;

TreadleStatus *capi::guard(std::initializer_list<Required> parameters,
                           absl::FunctionRef<absl::Status()> body) {
  absl::Status status;
  for (auto [pointer, name] : parameters)
    if (!pointer)
      status.Update(
          absl::InvalidArgumentError(absl::StrCat("'", name, "' is null")));
  if (status.ok())
    status = catchExceptions(body);
  return status.ok() ? nullptr
                     : new TreadleStatus{status.raw_code(),
                                         std::string(status.message())};
}

/// A list that is empty may be null.
static capi::Required list(const void *data, size_t count, const char *name) {
  return {count == 0 ? name : data, name};
}

static absl::StatusOr<Device *> findDevice(const Platform &platform,
                                           int ordinal) {
  return ordinal == -1 ? &platform.getDefaultDevice()
                       : platform.getDevice(ordinal);
}

static absl::StatusOr<Shape> readTuple(const TreadleTensorType *types,
                                       size_t count) {
  std::vector<Shape> leaves;
  for (const TreadleTensorType &type : absl::MakeSpan(types, count)) {
    TREADLE_ASSIGN_OR_RETURN(Shape leaf, Shape::array(type));
    leaves.push_back(std::move(leaf));
  }
  return Shape::tuple(std::move(leaves));
}

static absl::Status checkArrays(const void *const *data,
                                absl::Span<const Shape> shapes,
                                const char *what) {
  for (size_t i = 0; i < shapes.size(); ++i)
    if (!data[i] && shapes[i].getByteSize() != 0)
      return absl::InvalidArgumentError(absl::StrCat(what, " ", i, " is null"));
  return absl::OkStatus();
}

static absl::Status checkCount(const char *what, size_t actual,
                               size_t expected) {
  if (actual == expected)
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "wrong number of ", what, ": expected ", expected, ", but got ", actual));
}

static std::chrono::nanoseconds toDuration(double seconds) {
  // A timeout is capped at about thirty years, so that its deadline does not
  // overflow.
  constexpr double kMaxSeconds = 1e9;
  return std::chrono::duration_cast<std::chrono::nanoseconds>(
      std::chrono::duration<double>(seconds > 0 ? std::min(seconds, kMaxSeconds)
                                                : 0));
}

int treadleStatusGetCode(const TreadleStatus *status) {
  return status ? status->code : 0;
}

const char *treadleStatusGetMessage(const TreadleStatus *status) {
  return status ? status->message.c_str() : "";
}

void treadleStatusDestroy(TreadleStatus *status) { delete status; }

//===----------------------------------------------------------------------===//
// Platforms
//===----------------------------------------------------------------------===//

TreadleStatus *treadlePlatformCreate(const char *name,
                                     const TreadlePlatformOptions *options,
                                     TreadlePlatform **platform) {
  return guard({{name, "name"}, {platform, "platform"}}, [&]() -> absl::Status {
    PlatformOptions converted;
    if (options && options->threads != 0)
      converted.threads = options->threads;
    if (options && options->cpuDevices != 0)
      converted.cpuDevices = options->cpuDevices;
    if (options && options->memoryLimit != 0)
      converted.memoryLimit = options->memoryLimit;
    TREADLE_ASSIGN_OR_RETURN(auto created, Platform::create(name, converted));
    *platform = new TreadlePlatform{std::move(created)};
    return absl::OkStatus();
  });
}

int treadlePlatformGetDeviceCount(const TreadlePlatform *platform) {
  return platform ? platform->platform->getDeviceCount() : 0;
}

void treadlePlatformDestroy(TreadlePlatform *platform) { delete platform; }

TreadleStatus *treadleTransferToInfeed(TreadlePlatform *platform, int device,
                                       size_t count,
                                       const TreadleTensorType *types,
                                       const void *const *data) {
  auto body = [&]() -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(Device * target,
                             findDevice(*platform->platform, device));
    TREADLE_ASSIGN_OR_RETURN(Shape shape, readTuple(types, count));
    TREADLE_RETURN_IF_ERROR(
        checkArrays(data, shape.getTupleElements(), "array"));
    Literal literal = Literal::create(std::move(shape));
    for (size_t i = 0; i < count; ++i)
      std::copy_n(static_cast<const std::byte *>(data[i]),
                  literal.leaves[i].size(), literal.leaves[i].data());
    return transferToInfeed(*target, std::move(literal));
  };
  return guard({{platform, "platform"},
                list(types, count, "types"),
                list(data, count, "data")},
               body);
}

TreadleStatus *treadleTransferFromOutfeed(TreadlePlatform *platform, int device,
                                          size_t count,
                                          const TreadleTensorType *types,
                                          void *const *data,
                                          double timeoutSeconds) {
  auto body = [&]() -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(Device * source,
                             findDevice(*platform->platform, device));
    TREADLE_ASSIGN_OR_RETURN(Shape shape, readTuple(types, count));
    TREADLE_RETURN_IF_ERROR(
        checkArrays(data, shape.getTupleElements(), "array"));
    FeedOptions options;
    if (timeoutSeconds >= 0)
      options.timeout = toDuration(timeoutSeconds);
    TREADLE_ASSIGN_OR_RETURN(Literal literal,
                             transferFromOutfeed(*source, shape, options));
    for (size_t i = 0; i < count; ++i)
      std::ranges::copy(literal.leaves[i], static_cast<std::byte *>(data[i]));
    return absl::OkStatus();
  };
  return guard({{platform, "platform"},
                list(types, count, "types"),
                list(data, count, "data")},
               body);
}

//===----------------------------------------------------------------------===//
// Programs
//===----------------------------------------------------------------------===//

TreadleStatus *treadleProgramLoad(TreadlePlatform *platform,
                                  const TreadleExecutable *executable,
                                  TreadleProgram **program) {
  auto body = [&]() -> absl::Status {
    std::shared_ptr<const TreadleExecutable> unowned(executable, [](auto *) {});
    TREADLE_ASSIGN_OR_RETURN(auto loaded,
                             Executable::load(unowned, platform->platform));
    *program = new TreadleProgram{platform->platform, std::move(loaded)};
    return absl::OkStatus();
  };
  return guard({{platform, "platform"},
                {executable, "executable"},
                {program, "program"}},
               body);
}

TreadleStatus *treadleProgramLoadFile(TreadlePlatform *platform,
                                      const char *path,
                                      TreadleProgram **program) {
  auto body = [&]() -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(auto loaded,
                             Executable::loadFile(path, platform->platform));
    *program = new TreadleProgram{platform->platform, std::move(loaded)};
    return absl::OkStatus();
  };
  return guard({{platform, "platform"}, {path, "path"}, {program, "program"}},
               body);
}

const TreadleExecutable *
treadleProgramGetExecutable(const TreadleProgram *program) {
  return program ? &program->executable->getDescriptor() : nullptr;
}

int64_t treadleProgramFindArgument(const TreadleProgram *program,
                                   const char *name) {
  auto found =
      program && name ? program->executable->findArgument(name) : std::nullopt;
  return found ? static_cast<int64_t>(*found) : -1;
}

int64_t treadleProgramFindResult(const TreadleProgram *program,
                                 const char *name) {
  auto found =
      program && name ? program->executable->findResult(name) : std::nullopt;
  return found ? static_cast<int64_t>(*found) : -1;
}

void treadleProgramDestroy(TreadleProgram *program) { delete program; }

TreadleStatus *treadleProgramCall(const TreadleProgram *program,
                                  size_t numArguments,
                                  const void *const *arguments,
                                  size_t numResults, void *const *results) {
  return treadleProgramCallWithShapes(program, numArguments, arguments, nullptr,
                                      numResults, results, nullptr);
}

TreadleStatus *treadleProgramCallWithShapes(
    const TreadleProgram *program, size_t numArguments,
    const void *const *arguments, const int64_t *const *argumentShapes,
    size_t numResults, void *const *results, int64_t *const *resultShapes) {
  auto body = [&] {
    return program->executable->call(
        {arguments, numArguments}, {results, numResults},
        {argumentShapes, argumentShapes ? numArguments : 0},
        {resultShapes, resultShapes ? numResults : 0});
  };
  return guard({{program, "program"},
                list(arguments, numArguments, "arguments"),
                list(results, numResults, "results")},
               body);
}

TreadleStatus *treadleProgramLaunch(const TreadleProgram *program, int device,
                                    size_t numArguments,
                                    TreadleTensor *const *arguments,
                                    const bool *donated, size_t numResults,
                                    TreadleTensor **results,
                                    TreadleEvent **done) {
  auto body = [&]() -> absl::Status {
    TREADLE_RETURN_IF_ERROR(checkCount(
        "results", numResults, program->executable->getResultLeaves().size()));
    TREADLE_ASSIGN_OR_RETURN(Device * target,
                             findDevice(*program->platform, device));
    std::vector<Argument> converted;
    converted.reserve(numArguments);
    for (size_t i = 0; i < numArguments; ++i)
      converted.emplace_back(arguments[i] ? arguments[i]->tensor : nullptr,
                             donated && donated[i] ? Ownership::Donate
                                                   : Ownership::Borrow);
    TREADLE_ASSIGN_OR_RETURN(
        Launch launch,
        program->executable->runAsync(converted, {.deviceOrdinal = device}));
    for (size_t i = 0; i < numResults; ++i)
      results[i] = new TreadleTensor{program->platform, *target,
                                     std::move(launch.results[i])};
    if (done)
      *done = new TreadleEvent{std::move(launch.done)};
    return absl::OkStatus();
  };
  return guard({{program, "program"},
                list(arguments, numArguments, "arguments"),
                list(results, numResults, "results")},
               body);
}

//===----------------------------------------------------------------------===//
// Weights
//===----------------------------------------------------------------------===//

TreadleStatus *treadleWeightsOpen(const char *path, TreadleWeights **weights) {
  return guard({{path, "path"}, {weights, "weights"}}, [&]() -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(Weights opened, Weights::open(path));
    *weights = new TreadleWeights{std::move(opened)};
    return absl::OkStatus();
  });
}

TreadleStatus *treadleProgramBind(const TreadleProgram *program,
                                  const TreadleWeights *weights,
                                  TreadleProgram **bound) {
  auto body = [&]() -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(
        auto executable, program->executable->withWeights(weights->weights));
    *bound = new TreadleProgram{program->platform, std::move(executable)};
    return absl::OkStatus();
  };
  return guard({{program, "program"}, {weights, "weights"}, {bound, "bound"}},
               body);
}

void treadleWeightsDestroy(TreadleWeights *weights) { delete weights; }

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

TreadleStatus *treadleTensorUpload(TreadlePlatform *platform, int device,
                                   const TreadleTensorType *type,
                                   const void *data, const int64_t *strides,
                                   TreadleTensor **tensor) {
  auto body = [&]() -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(Device * target,
                             findDevice(*platform->platform, device));
    TREADLE_ASSIGN_OR_RETURN(Shape shape, Shape::array(*type));
    TREADLE_ASSIGN_OR_RETURN(
        auto uploaded,
        upload(*target, shape, data,
               absl::MakeSpan(strides, strides ? type->rank : 0)));
    *tensor =
        new TreadleTensor{platform->platform, *target, std::move(uploaded)};
    return absl::OkStatus();
  };
  return guard({{platform, "platform"}, {type, "type"}, {tensor, "tensor"}},
               body);
}

TreadleStatus *treadleTensorWrap(TreadlePlatform *platform, int device,
                                 const TreadleTensorType *type, void *data,
                                 TreadleEvent **released,
                                 TreadleTensor **tensor) {
  auto body = [&]() -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(Device * target,
                             findDevice(*platform->platform, device));
    TREADLE_ASSIGN_OR_RETURN(Shape shape, Shape::array(*type));
    auto event = std::make_shared<Event>();
    TREADLE_ASSIGN_OR_RETURN(auto wrapped, wrap(*target, shape, data, [event] {
                               event->complete(absl::OkStatus());
                             }));
    *released = new TreadleEvent{std::move(event)};
    *tensor =
        new TreadleTensor{platform->platform, *target, std::move(wrapped)};
    return absl::OkStatus();
  };
  return guard({{platform, "platform"},
                {type, "type"},
                {released, "released"},
                {tensor, "tensor"}},
               body);
}

TreadleStatus *treadleTensorCopy(TreadleTensor *tensor, int device,
                                 TreadleTensor **copy) {
  return guard({{tensor, "tensor"}, {copy, "copy"}}, [&]() -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(Device * target,
                             findDevice(*tensor->platform, device));
    auto result = std::make_shared<Tensor>(tensor->tensor->getShape());
    TREADLE_RETURN_IF_ERROR(
        treadle::copy(target->getTransferStream(), tensor->tensor, *result));
    *copy = new TreadleTensor{tensor->platform, *target, std::move(result)};
    return absl::OkStatus();
  });
}

TreadleStatus *treadleTensorDownload(TreadleTensor *tensor, void *data,
                                     size_t bytes) {
  return guard({{tensor, "tensor"}, list(data, bytes, "data")},
               [&]() -> absl::Status {
                 const Shape &shape = tensor->tensor->getShape();
                 TREADLE_RETURN_IF_ERROR(
                     checkCount("bytes", bytes, shape.getByteSize()));
                 TREADLE_RETURN_IF_ERROR(tensor->tensor->waitForDefinition());
                 TREADLE_ASSIGN_OR_RETURN(
                     auto done, download(tensor->device.getTransferStream(),
                                         tensor->tensor, data,
                                         shape.getRowMajorStrides()));
                 return done->wait();
               });
}

TreadleStatus *treadleTensorView(TreadleTensor *tensor, void **data,
                                 TreadleView **view) {
  auto body = [&]() -> absl::Status {
    TREADLE_RETURN_IF_ERROR(tensor->tensor->waitForDefinition());
    TREADLE_ASSIGN_OR_RETURN(auto memory, tensor->tensor->view());
    *data = memory.get();
    *view = new TreadleView{std::move(memory)};
    return absl::OkStatus();
  };
  return guard({{tensor, "tensor"}, {data, "data"}, {view, "view"}}, body);
}

void treadleViewDestroy(TreadleView *view) { delete view; }

TreadleTensorType treadleTensorGetType(const TreadleTensor *tensor) {
  if (!tensor)
    return {};
  const Shape &shape = tensor->tensor->getShape();
  return {shape.getElementType(),
          static_cast<int32_t>(shape.getDimensions().size()),
          shape.getDimensions().data(),
          shape.getLayout().empty() ? nullptr : shape.getLayout().data()};
}

int treadleTensorGetDevice(const TreadleTensor *tensor) {
  return tensor ? tensor->device.getOrdinal() : -1;
}

TreadleEvent *treadleTensorGetEvent(const TreadleTensor *tensor) {
  return tensor ? new TreadleEvent{tensor->tensor->getDefinitionEvent()}
                : nullptr;
}

void treadleTensorDestroy(TreadleTensor *tensor) { delete tensor; }

//===----------------------------------------------------------------------===//
// Events
//===----------------------------------------------------------------------===//

TreadleStatus *treadleEventWait(const TreadleEvent *event) {
  return guard({{event, "event"}}, [&] {
    return event->event ? event->event->wait() : absl::OkStatus();
  });
}

bool treadleEventWaitFor(const TreadleEvent *event, double seconds) {
  return !event || !event->event || event->event->waitFor(toDuration(seconds));
}

void treadleEventCancel(TreadleEvent *event) {
  if (event && event->event)
    event->event->cancel();
}

void treadleEventDestroy(TreadleEvent *event) { delete event; }
