//===- ABI.h - The C interface of XLA's foreign functions -----------------===//
//
// A handler is a function of one call frame, and reaches the runtime only
// through the table in that frame. These structs have the layouts and numbers
// of xla/ffi/api/c_api.h, with our own names.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_PJRT_FFI_ABI_H
#define TREADLE_PJRT_FFI_ABI_H

#include <cstddef>
#include <cstdint>

namespace treadle::ffi {

/// Handlers of the versions 0.1 to 0.6 are served. Each version has added to
/// the end of the table, but the calls for state have their form since 0.3.
constexpr int kOldestVersion = 1;
constexpr int kOldestVersionWithState = 3;
constexpr int kNewestVersion = 6;

/// The runtime defines these, and a handler only passes them around.
struct Failure;
struct Future;
class Invocation;

/// Most structs begin with their size and a list of extensions.
struct Prefix {
  size_t size;
  void *extensions = nullptr;
};

struct Version {
  Prefix prefix = {sizeof(Version)};
  int major = 0, minor = 0;
};

/// A handler that finds this in its frame only describes itself.
struct MetadataRequest {
  struct Metadata {
    size_t size = sizeof(Metadata);
    Version version;
    uint32_t traits = 0;
    int64_t stateType = 0;
  };

  size_t size = sizeof(MetadataRequest);
  int kind = 1;
  void *next = nullptr;
  Metadata *metadata;
};

/// An element type is a number of XLA's PrimitiveType.
constexpr int kTokenType = 17;

struct ArrayView {
  Prefix prefix = {sizeof(ArrayView)};
  int elementType;
  void *data = nullptr;
  int64_t rank;
  const int64_t *dimensions;
};

/// The kind of every operand and result.
constexpr int kArrayViewKind = 1;

struct ArrayList {
  Prefix prefix = {sizeof(ArrayList)};
  int64_t count = 0;
  const int *kinds = nullptr;
  ArrayView *const *arrays = nullptr;
};

// NOLINTNEXTLINE(performance-enum-size): the size is part of the interface.
enum class ValueKind : int { Array = 1, Dictionary, Scalar, String };

struct StringValue {
  const char *data;
  size_t size;
};

struct ScalarValue {
  int elementType;
  const void *data;
};

struct ArrayValue {
  int elementType;
  size_t count;
  const void *data;
};

/// The entries are sorted by name.
struct DictionaryValue {
  Prefix prefix = {sizeof(DictionaryValue)};
  int64_t count = 0;
  const ValueKind *kinds = nullptr;
  const StringValue *const *names = nullptr;
  const void *const *values = nullptr;
};

// NOLINTNEXTLINE(performance-enum-size): the size is part of the interface.
enum class Stage : int { Instantiate, Prepare, Initialize, Execute };
constexpr int kNumStages = 4;

struct Table;

struct Frame {
  /// Handlers test this size for equality, and it leaves out the last field.
  Prefix prefix = {sizeof(Frame) - sizeof(void *)};
  const Table *table = nullptr;
  Invocation *invocation = nullptr;
  Stage stage = Stage::Execute;
  ArrayList operands = {};
  ArrayList results = {};
  DictionaryValue attributes = {};
  /// A handler sets this if its work goes on after it has returned.
  Future *future = nullptr;
};

using Handler = Failure *(Frame *);

struct TypeInfo {
  Prefix prefix;
  void (*destroy)(void *);
};

/// Each function of the table takes one of these, with its inputs and then its
/// outputs.
struct CreateErrorCall : Prefix {
  const char *message;
  int code;
};
struct ErrorCall : Prefix {
  Failure *error;
  const char *message;
  /// Older handlers leave this out.
  int code;
};
struct StateCall : Prefix {
  Invocation *invocation;
  Stage stage;
  const int64_t *type;
  void *state;
};
struct AllocateCall : Prefix {
  Invocation *invocation;
  size_t bytes, alignment;
  void *data;
};
struct FreeCall : Prefix {
  Invocation *invocation;
  size_t bytes;
  void *data;
};
struct ScheduleCall : Prefix {
  Invocation *invocation;
  void (*task)(void *);
  void *data;
};
struct FutureCall : Prefix {
  Future *future;
  /// Only `failFuture` has this, and takes it over.
  Failure *error;
};
template <typename T>
struct QueryCall : Prefix {
  Invocation *invocation;
  T answer;
};
struct Coordinates {
  int32_t replica, partition, replicas, partitions;
};

struct Table {
  Prefix prefix = {sizeof(Table)};
  Version version = {.minor = kNewestVersion};
  /// The functions that handlers inside XLA call with its C++ objects.
  const void *internal;
  Failure *(*createError)(CreateErrorCall &);
  void (*describeError)(ErrorCall &);
  void (*destroyError)(ErrorCall &);
  Failure *(*registerHandler)(Prefix &);
  Failure *(*getStream)(Prefix &);
  Failure *(*registerType)(Prefix &);
  Failure *(*getUserData)(Prefix &);
  Failure *(*setState)(StateCall &);
  Failure *(*getState)(StateCall &);
  Failure *(*allocate)(AllocateCall &);
  Failure *(*free)(FreeCall &);
  Failure *(*schedule)(ScheduleCall &);
  Failure *(*countThreads)(QueryCall<int64_t *> &);
  Failure *(*createFuture)(FutureCall &);
  Failure *(*completeFuture)(FutureCall &);
  Failure *(*failFuture)(FutureCall &);
  Failure *(*getRunId)(QueryCall<int64_t> &);
  Failure *(*getDeviceOrdinal)(QueryCall<int32_t> &);
  Failure *(*findExtension)(Prefix &);
  Failure *(*getOptions)(QueryCall<const DictionaryValue *> &);
  Failure *(*getCoordinates)(QueryCall<Coordinates> &);
};

} // namespace treadle::ffi

#endif // TREADLE_PJRT_FFI_ABI_H
