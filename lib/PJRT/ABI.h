//===- ABI.h - The parts of the PJRT C interface that we use --------------===//
//
// A plugin is a table of functions. Each takes a pointer to one struct, which
// holds its inputs and then its outputs, and returns null or an error. Only the
// layouts and the numbers here are PJRT's. Fields that follow the last one that
// we use are left out.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_PJRT_ABI_H
#define TREADLE_PJRT_ABI_H

#include <cstddef>
#include <cstdint>

namespace treadle::pjrt {

/// The lowest version in which a plugin can report shardings and the layouts of
/// arguments. JAX asks for more entries from plugins of later ones.
constexpr int majorVersion = 0;
constexpr int minorVersion = 93;

/// Places in the table.
enum class Entry {
  ErrorDestroy = 0,
  ErrorMessage = 1,
  ErrorCode = 2,
  PluginInitialize = 3,
  PluginAttributes = 4,
  EventDestroy = 5,
  EventIsReady = 6,
  EventError = 7,
  EventAwait = 8,
  EventOnReady = 9,
  ClientCreate = 10,
  ClientDestroy = 11,
  ClientPlatformName = 12,
  ClientProcessIndex = 13,
  ClientPlatformVersion = 14,
  ClientDevices = 15,
  ClientAddressableDevices = 16,
  ClientLookupDevice = 17,
  ClientLookupAddressableDevice = 18,
  ClientAddressableMemories = 19,
  ClientCompile = 20,
  ClientDefaultAssignment = 21,
  ClientBufferFromHost = 22,
  DescriptionId = 23,
  DescriptionProcessIndex = 24,
  DescriptionAttributes = 25,
  DescriptionKind = 26,
  DescriptionDebugString = 27,
  DescriptionToString = 28,
  DeviceDescription = 29,
  DeviceIsAddressable = 30,
  DeviceLocalHardwareId = 31,
  DeviceAddressableMemories = 32,
  DeviceDefaultMemory = 33,
  DeviceMemoryStats = 34,
  MemoryId = 35,
  MemoryKind = 36,
  MemoryDebugString = 37,
  MemoryToString = 38,
  MemoryDevices = 39,
  ExecutableDestroy = 40,
  ExecutableName = 41,
  ExecutableNumReplicas = 42,
  ExecutableNumPartitions = 43,
  ExecutableNumOutputs = 44,
  ExecutableCodeSize = 45,
  ExecutableCostAnalysis = 46,
  ExecutableOutputMemoryKinds = 47,
  ExecutableOptimizedProgram = 48,
  ExecutableSerialize = 49,
  LoadedDestroy = 50,
  LoadedGetExecutable = 51,
  LoadedDevices = 52,
  LoadedDelete = 53,
  LoadedIsDeleted = 54,
  LoadedExecute = 55,
  ExecutableDeserialize = 56,
  BufferDestroy = 58,
  BufferElementType = 59,
  BufferDimensions = 60,
  BufferUnpaddedDimensions = 61,
  BufferDynamicDimensions = 62,
  BufferSize = 64,
  BufferDevice = 65,
  BufferMemory = 66,
  BufferDelete = 67,
  BufferIsDeleted = 68,
  BufferCopyToDevice = 69,
  BufferToHost = 70,
  BufferIsOnCpu = 71,
  BufferReadyEvent = 72,
  BufferUnsafePointer = 73,
  BufferAddExternalReference = 74,
  BufferDropExternalReference = 75,
  BufferDataPointer = 76,
  ReceiverDestroy = 77,
  ReceiverAddChunk = 78,
  ReceiverTotalBytes = 79,
  ReceiverGranuleSize = 80,
  ReceiverCurrentBytes = 81,
  ExecutableOutputTypes = 90,
  ExecutableOutputDimensions = 91,
  BufferCopyToMemory = 92,
  ExecutableFingerprint = 94,
  ClientTopology = 95,
  ExecutableMemoryStats = 96,
  MemoryKindId = 97,
  ClientUpdateProcesses = 113,
  LoadedDeviceAssignment = 117,
  DeviceAttributes = 128,
};
constexpr size_t entryCount = 129;

// The caller sees these only as pointers. See Handles.h.
struct BufferHandle;
struct ClientHandle;
struct DeviceHandle;
struct ErrorHandle;
struct EventHandle;
struct ExecutableHandle;
struct LayoutHandle;
struct MemoryHandle;
struct ReceiverHandle;

/// How nearly every struct begins.
struct Header {
  size_t structSize;
  void *extensions;
};

struct Version : Header {
  int major;
  int minor;
};

/// The table's `extensions` are a list of these.
struct Extension {
  static constexpr int layouts = 4;
  static constexpr int shardings = 19;

  size_t structSize;
  int kind;
  const Extension *next;
};

using Function = ErrorHandle *(*)(Header *);

struct LayoutsExtension : Extension {
  Function destroy;
  Function serialize;
  Function getDefault;
  Function getOfBuffer;
  Function getDefaultOfTopology;
  Function getOfResults;
  Function getOfArguments;
};

struct ShardingsExtension : Extension {
  Function getArgumentShardings;
  Function getResultShardings;
};

struct Table : Header {
  Version version;
  Function entries[entryCount];
};

template <typename T>
struct List {
  const T *data;
  size_t size;

  const T *begin() const { return data; }
  const T *end() const { return data + size; }
};
using Text = List<char>;

/// Most calls take one handle and perhaps one input, and give at most one
/// result.
template <typename Self>
struct Command : Header {
  Self *self;
};
template <typename Self, typename Result>
struct Query : Command<Self> {
  Result result;
};
template <typename Self, typename Input, typename Result>
struct Lookup : Command<Self> {
  Input input;
  Result result;
};

struct Attribute : Header {
  static constexpr int wholeNumber = 1;
  static constexpr int integerList = 2;
  static constexpr int real = 3;

  Text name;
  int kind;
  union {
    const int64_t *integers;
    int64_t integer;
    float number;
  };
  size_t count;
};

struct PluginAttributesCall : Header {
  List<Attribute> attributes;
};

/// Unlike a List, this has its size first.
struct Attributes {
  size_t size;
  const Attribute *data;
};

struct OnReadyCall : Command<EventHandle> {
  /// Owns the error that it is given.
  void (*callback)(ErrorHandle *error, void *state);
  void *state;
};

struct ClientCreateCall : Header {
  List<Attribute> options;
  void *keyValueStore[4];
  ClientHandle *client;
};

struct OptionalCount {
  int64_t value;
  bool isSet;
};

struct MemoryStats {
  int64_t bytesInUse;
  OptionalCount peakBytesInUse;
  OptionalCount allocations;
  OptionalCount largestAllocation;
  OptionalCount bytesLimit;
  OptionalCount bytesReserved;
  OptionalCount peakBytesReserved;
  OptionalCount bytesReservable;
  OptionalCount largestFreeBlock;
  OptionalCount poolBytes;
  OptionalCount peakPoolBytes;
};

/// An order of dimensions, or else strides in bytes.
struct Layout : Header {
  static constexpr int byOrder = 0;

  Header inner;
  List<int64_t> values;
  const int64_t *tileDimensions;
  const size_t *tileRanks;
  size_t tileCount;
  int kind;
};

struct FromHostCall : Command<ClientHandle> {
  const void *data;
  int elementType;
  List<int64_t> dimensions;
  List<int64_t> strides;
  int hostLifetime;
  DeviceHandle *device;
  MemoryHandle *memory;
  const Layout *deviceLayout;
  EventHandle *doneWithHost;
  BufferHandle *buffer;
};

struct ToHostCall : Command<BufferHandle> {
  const Layout *hostLayout;
  /// Null to ask for `size`.
  void *data;
  size_t size;
  EventHandle *done;
};

struct SourceProgram : Header {
  Text code;
  Text format;
};

struct CompileCall : Command<ClientHandle> {
  const SourceProgram *program;
  /// A CompileOptionsProto.
  Text options;
  ExecutableHandle *executable;
};

struct OutputDimensions {
  size_t outputCount;
  /// Those of every output, one after another.
  const int64_t *dimensions;
  const size_t *ranks;
};

/// A string for each array, such as the wire form of its OpSharding. Null if
/// there are none.
struct StringList {
  size_t count;
  const char *const *data;
  const size_t *sizes;
};

/// It is asked of a client, or of a topology.
struct DefaultLayoutCall : Command<void> {
  int elementType;
  List<int64_t> dimensions;
  const LayoutHandle *layout;
};

struct LayoutList {
  size_t count;
  const LayoutHandle *const *data;
};

template <typename T>
struct Owned {
  List<T> items;
  void *owner;
  void (*release)(void *owner);
};
using OwnedBytes = Owned<char>;

struct DeserializeCall : Command<ClientHandle> {
  Text bytes;
  ExecutableHandle *executable;
  /// If not empty, a CompileOptionsProto that replaces the stored one.
  Text options;
};

struct DefaultAssignmentCall : Command<ClientHandle> {
  int replicas;
  int partitions;
  size_t size;
  /// One replica after another.
  int *devices;
};

struct MemoryUse {
  int64_t code, arguments, results, aliased, temporaries;
};

struct CompiledMemoryStats {
  MemoryUse device;
  MemoryUse host;
  int64_t peak;
};

struct Chunk {
  void *data;
  size_t size;
  void (*release)(void *data, void *state);
  void *state;
};

using MakeError = ErrorHandle *(*)(int code, const char *message, size_t size);

struct SendCallback {
  int64_t channel;
  void *state;
  /// Owns the chunk's data.
  ErrorHandle *(*function)(Chunk *chunk, MakeError *makeError, size_t totalSize,
                           bool isLast, void *state);
};

struct ReceiveCallback {
  int64_t channel;
  void *state;
  /// Owns the receiver, and may fill it later.
  void (*function)(ReceiverHandle *receiver, void *state);
};

/// Here and in ExecuteCall, the outer lists have an element for each device.
struct ExecuteOptions : Header {
  const SendCallback *const *sends;
  const ReceiveCallback *const *receives;
  size_t sendCount;
  size_t receiveCount;
  int launchId;
  List<int64_t> undonatedArguments;
};

struct ExecuteCall : Command<ExecutableHandle> {
  const ExecuteOptions *options;
  BufferHandle *const *const *arguments;
  size_t deviceCount;
  size_t argumentCount;
  BufferHandle **const *results;
  /// May be null.
  EventHandle **done;
  DeviceHandle *device;
};

} // namespace treadle::pjrt

#endif // TREADLE_PJRT_ABI_H
