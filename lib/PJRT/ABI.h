//===- ABI.h - The parts of the PJRT C interface that we use --------------===//
//
// A plugin is a table of functions, PJRT_Api. Each takes a pointer to one
// struct, which holds its inputs and then its outputs, and returns null or an
// error. A name that starts with PJRT_ is that of xla/pjrt/c/pjrt_c_api.h or of
// its extensions, and has the same layout or number. Fields are in the same
// order but have our own names, and those after the last one that we use are
// left out.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_PJRT_ABI_H
#define TREADLE_PJRT_ABI_H

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming): the names are PJRT's.
namespace treadle::pjrt {

/// The lowest version in which a plugin can report shardings and the layouts of
/// arguments. JAX asks for more entries from plugins of later ones.
constexpr int kMajorVersion = 0;
constexpr int kMinorVersion = 93;

/// The position of each function in PJRT_Api.
enum Entry {
  PJRT_Error_Destroy = 0,
  PJRT_Error_Message = 1,
  PJRT_Error_GetCode = 2,
  PJRT_Plugin_Initialize = 3,
  PJRT_Plugin_Attributes = 4,
  PJRT_Event_Destroy = 5,
  PJRT_Event_IsReady = 6,
  PJRT_Event_Error = 7,
  PJRT_Event_Await = 8,
  PJRT_Event_OnReady = 9,
  PJRT_Client_Create = 10,
  PJRT_Client_Destroy = 11,
  PJRT_Client_PlatformName = 12,
  PJRT_Client_ProcessIndex = 13,
  PJRT_Client_PlatformVersion = 14,
  PJRT_Client_Devices = 15,
  PJRT_Client_AddressableDevices = 16,
  PJRT_Client_LookupDevice = 17,
  PJRT_Client_LookupAddressableDevice = 18,
  PJRT_Client_AddressableMemories = 19,
  PJRT_Client_Compile = 20,
  PJRT_Client_DefaultDeviceAssignment = 21,
  PJRT_Client_BufferFromHostBuffer = 22,
  PJRT_DeviceDescription_Id = 23,
  PJRT_DeviceDescription_ProcessIndex = 24,
  PJRT_DeviceDescription_Attributes = 25,
  PJRT_DeviceDescription_Kind = 26,
  PJRT_DeviceDescription_DebugString = 27,
  PJRT_DeviceDescription_ToString = 28,
  PJRT_Device_GetDescription = 29,
  PJRT_Device_IsAddressable = 30,
  PJRT_Device_LocalHardwareId = 31,
  PJRT_Device_AddressableMemories = 32,
  PJRT_Device_DefaultMemory = 33,
  PJRT_Device_MemoryStats = 34,
  PJRT_Memory_Id = 35,
  PJRT_Memory_Kind = 36,
  PJRT_Memory_DebugString = 37,
  PJRT_Memory_ToString = 38,
  PJRT_Memory_AddressableByDevices = 39,
  PJRT_Executable_Destroy = 40,
  PJRT_Executable_Name = 41,
  PJRT_Executable_NumReplicas = 42,
  PJRT_Executable_NumPartitions = 43,
  PJRT_Executable_NumOutputs = 44,
  PJRT_Executable_SizeOfGeneratedCodeInBytes = 45,
  PJRT_Executable_GetCostAnalysis = 46,
  PJRT_Executable_OutputMemoryKinds = 47,
  PJRT_Executable_OptimizedProgram = 48,
  PJRT_Executable_Serialize = 49,
  PJRT_LoadedExecutable_Destroy = 50,
  PJRT_LoadedExecutable_GetExecutable = 51,
  PJRT_LoadedExecutable_AddressableDevices = 52,
  PJRT_LoadedExecutable_Delete = 53,
  PJRT_LoadedExecutable_IsDeleted = 54,
  PJRT_LoadedExecutable_Execute = 55,
  PJRT_Executable_DeserializeAndLoad = 56,
  PJRT_Buffer_Destroy = 58,
  PJRT_Buffer_ElementType = 59,
  PJRT_Buffer_Dimensions = 60,
  PJRT_Buffer_UnpaddedDimensions = 61,
  PJRT_Buffer_DynamicDimensionIndices = 62,
  PJRT_Buffer_OnDeviceSizeInBytes = 64,
  PJRT_Buffer_Device = 65,
  PJRT_Buffer_Memory = 66,
  PJRT_Buffer_Delete = 67,
  PJRT_Buffer_IsDeleted = 68,
  PJRT_Buffer_CopyToDevice = 69,
  PJRT_Buffer_ToHostBuffer = 70,
  PJRT_Buffer_IsOnCpu = 71,
  PJRT_Buffer_ReadyEvent = 72,
  PJRT_Buffer_UnsafePointer = 73,
  PJRT_Buffer_IncreaseExternalReferenceCount = 74,
  PJRT_Buffer_DecreaseExternalReferenceCount = 75,
  PJRT_Buffer_OpaqueDeviceMemoryDataPointer = 76,
  PJRT_CopyToDeviceStream_Destroy = 77,
  PJRT_CopyToDeviceStream_AddChunk = 78,
  PJRT_CopyToDeviceStream_TotalBytes = 79,
  PJRT_CopyToDeviceStream_GranuleSize = 80,
  PJRT_CopyToDeviceStream_CurrentBytes = 81,
  PJRT_Executable_OutputElementTypes = 90,
  PJRT_Executable_OutputDimensions = 91,
  PJRT_Buffer_CopyToMemory = 92,
  PJRT_Client_CreateViewOfDeviceBuffer = 93,
  PJRT_Executable_Fingerprint = 94,
  PJRT_Client_TopologyDescription = 95,
  PJRT_Executable_GetCompiledMemoryStats = 96,
  PJRT_Memory_Kind_Id = 97,
  PJRT_Client_UpdateGlobalProcessInfo = 113,
  PJRT_LoadedExecutable_GetDeviceAssignment = 117,
  PJRT_Device_GetAttributes = 128,
};
constexpr size_t kEntryCount = 129;

// These are opaque to the caller. Handles.h defines most of them.
struct PJRT_Buffer;
struct PJRT_Client;
struct PJRT_Device;
struct PJRT_Error;
struct PJRT_Event;
struct PJRT_LoadedExecutable;
struct PJRT_Layouts_MemoryLayout;
struct PJRT_Memory;
struct PJRT_CopyToDeviceStream;

/// Nearly every struct begins with `struct_size` and `extension_start`.
struct Header {
  size_t structSize;
  void *extensions;
};

struct PJRT_Api_Version : Header {
  int major;
  int minor;
};

/// The `extensions` of PJRT_Api are a linked list of these.
struct PJRT_Extension_Base {
  static constexpr int kLayouts = 4;
  static constexpr int kShardings = 19;

  size_t structSize;
  int kind;
  const PJRT_Extension_Base *next;
};

using Function = PJRT_Error *(*)(Header *);

struct PJRT_Layouts_Extension : PJRT_Extension_Base {
  Function PJRT_Layouts_MemoryLayout_Destroy;
  Function PJRT_Layouts_MemoryLayout_Serialize;
  Function PJRT_Layouts_PJRT_Client_GetDefaultLayout;
  Function PJRT_Layouts_PJRT_Buffer_MemoryLayout;
  Function PJRT_Layouts_PJRT_Topology_GetDefaultLayout;
  Function PJRT_Layouts_PJRT_Executable_GetOutputLayouts;
  Function PJRT_Layouts_PJRT_Executable_GetParameterLayouts;
};

struct PJRT_Shardings_Extension : PJRT_Extension_Base {
  Function PJRT_Shardings_PJRT_Executable_ParameterShardings;
  Function PJRT_Shardings_PJRT_Executable_OutputShardings;
};

struct PJRT_Api : Header {
  PJRT_Api_Version version;
  Function entries[kEntryCount];
};

template <typename T>
struct List {
  const T *data;
  size_t size;

  const T *begin() const { return data; }
  const T *end() const { return data + size; }
};
using Text = List<char>;

/// Most of PJRT's *_Args structs hold one handle, perhaps one input, and at
/// most one result. These three templates stand for all of those.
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

struct PJRT_NamedValue : Header {
  static constexpr int kString = 0;
  static constexpr int kInt64 = 1;
  static constexpr int kInt64List = 2;
  static constexpr int kFloat = 3;

  Text name;
  int kind;
  union {
    const int64_t *integers;
    const char *text;
    int64_t integer;
    float number;
  };
  size_t count;
};

struct PJRT_Plugin_Attributes_Args : Header {
  List<PJRT_NamedValue> attributes;
};

/// Unlike a List, this has its size first.
struct Attributes {
  size_t size;
  const PJRT_NamedValue *data;
};

struct PJRT_Event_OnReady_Args : Command<PJRT_Event> {
  /// Owns the error that it is given.
  void (*callback)(PJRT_Error *error, void *state);
  void *state;
};

struct PJRT_Client_Create_Args : Header {
  List<PJRT_NamedValue> options;
  void *keyValueStore[4];
  PJRT_Client *client;
};

struct OptionalCount {
  int64_t value;
  bool isSet;
};

/// The outputs of PJRT_Device_MemoryStats_Args.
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

/// A tiled layout, whose `values` are the dimensions from minor to major, or
/// else strides in bytes.
struct PJRT_Buffer_MemoryLayout : Header {
  static constexpr int kTiled = 0;

  Header inner;
  List<int64_t> values;
  const int64_t *tileDimensions;
  const size_t *tileRanks;
  size_t tileCount;
  int kind;
};

struct PJRT_Client_BufferFromHostBuffer_Args : Command<PJRT_Client> {
  /// A `hostLifetime`: `data` stays as it is until `doneWithHost` completes.
  static constexpr int kImmutableZeroCopy = 2;

  const void *data;
  int elementType;
  List<int64_t> dimensions;
  List<int64_t> strides;
  int hostLifetime;
  PJRT_Device *device;
  PJRT_Memory *memory;
  const PJRT_Buffer_MemoryLayout *deviceLayout;
  PJRT_Event *doneWithHost;
  PJRT_Buffer *buffer;
};

struct PJRT_Client_CreateViewOfDeviceBuffer_Args : Command<PJRT_Client> {
  void *data;
  List<int64_t> dimensions;
  int elementType;
  const PJRT_Buffer_MemoryLayout *layout;
  PJRT_Device *device;
  /// May be null. It must not be called if the call fails.
  void (*release)(void *data, void *state);
  void *state;
  intptr_t stream;
  PJRT_Buffer *buffer;
  PJRT_Memory *memory;
};

struct PJRT_Buffer_ToHostBuffer_Args : Command<PJRT_Buffer> {
  const PJRT_Buffer_MemoryLayout *hostLayout;
  /// If this is null, the call only sets `size`.
  void *data;
  size_t size;
  PJRT_Event *done;
};

struct PJRT_Program : Header {
  Text code;
  Text format;
};

struct PJRT_Client_Compile_Args : Command<PJRT_Client> {
  const PJRT_Program *program;
  /// A CompileOptionsProto.
  Text options;
  PJRT_LoadedExecutable *executable;
};

/// The outputs of PJRT_Executable_OutputDimensions_Args.
struct OutputDimensions {
  size_t outputCount;
  /// The dimensions of every output, one after another.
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

/// `self` is a client or a topology, whose calls have the same layout.
struct PJRT_Layouts_PJRT_Client_GetDefaultLayout_Args : Command<void> {
  int elementType;
  List<int64_t> dimensions;
  const PJRT_Layouts_MemoryLayout *layout;
};

struct LayoutList {
  size_t count;
  const PJRT_Layouts_MemoryLayout *const *data;
};

template <typename T>
struct Owned {
  List<T> items;
  void *owner;
  void (*release)(void *owner);
};
using OwnedBytes = Owned<char>;

struct PJRT_Executable_DeserializeAndLoad_Args : Command<PJRT_Client> {
  Text bytes;
  PJRT_LoadedExecutable *executable;
  /// If not empty, a CompileOptionsProto that replaces the stored one.
  Text options;
};

struct PJRT_Client_DefaultDeviceAssignment_Args : Command<PJRT_Client> {
  int replicas;
  int partitions;
  size_t size;
  /// The ids are stored by replica, and then by partition.
  int *devices;
};

struct MemoryUse {
  int64_t code, arguments, results, aliased, temporaries;
};

/// The outputs of PJRT_Executable_GetCompiledMemoryStats_Args.
struct CompiledMemoryStats {
  MemoryUse device;
  MemoryUse host;
  int64_t peak;
};

struct PJRT_Chunk {
  void *data;
  size_t size;
  void (*release)(void *data, void *state);
  void *state;
};

using PJRT_CallbackError = PJRT_Error *(*)(int code, const char *message,
                                           size_t size);

struct PJRT_SendCallbackInfo {
  int64_t channel;
  void *state;
  /// Owns the chunk's data.
  PJRT_Error *(*function)(PJRT_Chunk *chunk, PJRT_CallbackError *makeError,
                          size_t totalSize, bool isLast, void *state);
};

struct PJRT_RecvCallbackInfo {
  int64_t channel;
  void *state;
  /// The callback owns the stream, and may fill it later.
  void (*function)(PJRT_CopyToDeviceStream *receiver, void *state);
};

/// Here and in the next struct, the outer lists have an element for each
/// device.
struct PJRT_ExecuteOptions : Header {
  const PJRT_SendCallbackInfo *const *sends;
  const PJRT_RecvCallbackInfo *const *receives;
  size_t sendCount;
  size_t receiveCount;
  int launchId;
  List<int64_t> nonDonatableInputs;
};

struct PJRT_LoadedExecutable_Execute_Args : Command<PJRT_LoadedExecutable> {
  const PJRT_ExecuteOptions *options;
  PJRT_Buffer *const *const *arguments;
  size_t deviceCount;
  size_t argumentCount;
  PJRT_Buffer **const *results;
  /// May be null.
  PJRT_Event **done;
  PJRT_Device *device;
};

} // namespace treadle::pjrt
// NOLINTEND(readability-identifier-naming)

#endif // TREADLE_PJRT_ABI_H
