# Programs embed this without the compiler, so it uses no MLIR or LLVM.
add_library(TreadleRuntime SHARED
  ArrayNames.cpp
  Assignment.cpp
  Buffer.cpp
  CachingAllocator.cpp
  CallRegistry.cpp
  CallSite.cpp
  Device.cpp
  DynamicSizes.cpp
  Event.cpp
  Executable.cpp
  Feeds.cpp
  Fork.cpp
  HostCall.cpp
  Launch.cpp
  LaunchTeam.cpp
  Literal.cpp
  Partitions.cpp
  PendingRun.cpp
  Placement.cpp
  Platform.cpp
  Run.cpp
  Shape.cpp
  Shards.cpp
  Stream.cpp
  StridedCopy.cpp
  Tensor.cpp
  Trace.cpp
  TraceReport.cpp
  TraceText.cpp
  Transfer.cpp
  Upgrade.cpp
  Wire.cpp
  XSpace.cpp
  ../CAPI/Calls.cpp
  ../CAPI/Profile.cpp
  ../CAPI/Runtime.cpp
  Collectives/Collective.cpp
  Collectives/Combine.cpp
  Collectives/InPlace.cpp
  Collectives/Message.cpp
  Collectives/Mpi.cpp
  Collectives/Processes.cpp
  Collectives/Team.cpp
  CPU/CpuDevice.cpp
  CPU/CpuStream.cpp
  CPU/DeviceThreads.cpp
  CPU/HostAllocator.cpp
  CPU/LoopGroup.cpp
  CPU/MachineLimits.cpp
  CPU/ThreadCount.cpp
  CPU/ThreadGovernor.cpp
  CPU/ThreadPool.cpp
  CPU/WorkerPlacement.cpp
  Routines/Concatenate.cpp
  Routines/Sort.cpp
  System/Cgroups.cpp
  System/Files.cpp
  System/Topology.cpp
  System/Linux.cpp
  System/SharedObject.cpp
  System/X86.cpp
  Weights/ArrayReader.cpp
  Weights/NpyHeader.cpp
  Weights/Npz.cpp
  Weights/Safetensors.cpp
  Weights/Weights.cpp
  Weights/WeightsFile.cpp)
if(TREADLE_HAS_CUDA)
  target_sources(TreadleRuntime PRIVATE
    CUDA/BlasLt.cpp
    CUDA/Calls.cpp
    CUDA/CudaDevice.cpp
    CUDA/CudaStream.cpp
    CUDA/Driver.cpp
    CUDA/Graph.cpp
    CUDA/LaunchQueue.cpp
    CUDA/Libraries.cpp
    CUDA/Module.cpp
    CUDA/Nccl.cpp
    CUDA/Staging.cpp)
  target_include_directories(TreadleRuntime SYSTEM PRIVATE ${TREADLE_CUDA_INCLUDE_DIR})
else()
  target_sources(TreadleRuntime PRIVATE CUDA/NoToolkit.cpp)
endif()
# The bundled Abseil comes first, so the shared one is left to users of the C++ API.
target_link_libraries(TreadleRuntime
  PRIVATE ${TREADLE_BUNDLED} TreadleVectorMath absl::str_format nlohmann_json::nlohmann_json
  PUBLIC absl::any_invocable absl::inlined_vector absl::span absl::status
         absl::statusor absl::strings Threads::Threads)
target_include_directories(TreadleRuntime SYSTEM PRIVATE ${ZLIB_INCLUDE_DIRS})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
target_link_options(TreadleRuntime PRIVATE LINKER:--version-script=${exports} LINKER:--gc-sections
  LINKER:--as-needed LINKER:--no-undefined LINKER:-Bsymbolic-functions)
set_target_properties(TreadleRuntime PROPERTIES LINK_DEPENDS ${exports})
# A wheel cannot hold the symbolic links of a versioned library.
if(NOT SKBUILD)
  set_target_properties(TreadleRuntime PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()
