//===- OpDevice.h - Runs TensorFlow's ops one by one ----------------------===//

#ifndef TREADLE_CLIENT_OPDEVICE_H
#define TREADLE_CLIENT_OPDEVICE_H

#include "treadle/Client/Client.h"

#include <deque>

namespace treadle {

namespace graph {
class OpRegistry;
} // namespace graph

class KernelCache;
class StoredValue;
class Variable;

/// A node with its attributes, or a whole graph. It is made by a Graph.
struct OpKernel {
  /// The names of the graph and the node, and the op type. A whole graph has
  /// only the first.
  std::string graph, name, type;
  /// A module of the graph dialect. Nodes that differ only in their names and
  /// devices have the same one.
  std::shared_ptr<const std::string> code;
  std::string digest;
  /// Whether its caller cuts it where a shape depends on data. If not, the
  /// inputs that decide the shape are compiled in, whatever they are.
  bool mayBeCut = false;
};

/// What an edge carries: a tensor, a variable, a list, or strings.
struct OpValue {
  OpValue() = default;
  OpValue(Device &device, std::shared_ptr<Tensor> tensor);
  OpValue(std::shared_ptr<Variable> variable) : variable(std::move(variable)) {}
  explicit OpValue(std::shared_ptr<const StoredValue> stored);

  bool isTensor() const { return type.starts_with("tensor"); }

  /// The type in the graph dialect's syntax. It is empty for a variable.
  std::string type;
  /// A tensor is its own leaf. A list has its length, and then its items.
  std::vector<std::shared_ptr<Tensor>> leaves;
  /// Where the leaves are.
  Device *device = nullptr;
  std::shared_ptr<Variable> variable;
  /// A tensor that is one of a model's own arrays has no leaves and no device
  /// until DeviceContext::bring uploads it. A kernel that is a graph, and not a
  /// single node, does not need that: it is bound to a packed copy.
  std::shared_ptr<const StoredValue> stored;
};

/// A tensor that ops can replace. A run that fails leaves it as it was.
/// Thread-safe.
class Variable {
public:
  /// It has no value until an op gives it one.
  Variable() = default;
  explicit Variable(OpValue tensor) : values{std::move(tensor)} {}

  std::optional<OpValue> read();

private:
  friend class OpDevice;
  std::optional<OpValue> readLocked();

  std::mutex mutex;
  /// The last value that is known to have been written, followed by those that
  /// are still pending.
  std::deque<OpValue> values;
};

/// One run of a kernel.
struct OpContext {
  std::vector<OpValue> inputs;
  std::vector<OpValue> outputs = {};
  /// The definition event of the outputs, and of the variables that it writes.
  std::shared_ptr<Event> done = {};
};

/// Lowers nodes to IR, as XLA's XlaCompilationDevice does. Its tensors are
/// symbolic, so it has no memory and no pending work.
class CompilationDevice {
public:
  struct Lowered {
    /// The treadle dialect, as bytecode.
    std::string program;
    /// The leaves of the inputs that were compiled in or have become weights,
    /// and so are not arguments.
    std::vector<size_t> constants;
    /// The type of each output, and how many of the results are its leaves.
    std::vector<std::pair<std::string, size_t>> outputs;
    /// The variables whose new values are the last results.
    std::vector<size_t> written;
    /// Whether the program must be bound to the stored leaves' weights.
    bool hasWeights = false;
    /// Each output that is a variable, and the input that it is.
    std::vector<std::pair<size_t, size_t>> handles = {};
  };
  /// Returns the bytes of a leaf of the inputs, or nothing if they are not
  /// available.
  using GetConstant =
      absl::FunctionRef<std::optional<absl::string_view>(size_t leaf)>;

  /// The leaves of the inputs whose values are the same on every run.
  struct StoredLeaves {
    std::map<size_t, const StoredValue *> values;
    /// Those that are larger than this become weights, and the others
    /// constants. A variable that the kernel writes stays an argument.
    size_t maxConstantBytes;
  };

  /// The registry must outlive it. By default, it is the built-in one.
  explicit CompilationDevice(std::string type = "XLA_CPU_JIT",
                             const graph::OpRegistry *registry = nullptr);

  const std::string &getType() const { return type; }
  std::string getName() const { return "/device:" + type + ":0"; }
  const graph::OpRegistry &getRegistry() const { return *registry; }

  /// All the programs of one kernel and one nonzero `owner` continue the same
  /// sequences of seeded random numbers.
  absl::StatusOr<Lowered> lower(const OpKernel &kernel,
                                absl::Span<const std::string> inputTypes,
                                GetConstant getConstant,
                                const StoredLeaves &stored = {},
                                uint64_t owner = 0) const;

  // The members below mirror XLA's XlaCompilationDevice, for code that is
  // ported from it. Nothing in Treadle calls them.

  AllocatorStatistics getAllocatorStatistics() const { return {}; }
  absl::Status sync() const { return absl::OkStatus(); }
  /// Always InvalidArgument: a constant is lowered like any other op.
  absl::StatusOr<TensorHandle> makeTensorFromProto(absl::string_view) const;

private:
  std::string type;
  const graph::OpRegistry *registry;
};

/// The streams on which a device's nodes run. Each copy calls back exactly
/// once, perhaps from a stream's thread.
class DeviceContext {
public:
  using Done = absl::AnyInvocable<void(const absl::Status &)>;

  explicit DeviceContext(Device &device) : device(device) {}

  Stream &getComputeStream() const { return device.getComputeStream(); }
  Stream &getTransferStream() const { return device.getTransferStream(); }

  /// Gives `target` storage if it has none, and defines it.
  void copyToDevice(std::shared_ptr<const HostTensor> source, Tensor &target,
                    Done done) const;
  void copyFromDevice(Device &from, std::shared_ptr<Tensor> source,
                      Tensor &target, Done done) const;
  /// `data` must stay valid until the callback.
  void copyToHost(std::shared_ptr<Tensor> source, void *data, Done done) const;

  /// Returns the value itself if it is on this device, and otherwise a copy,
  /// which may still be pending. A stored array is uploaded only once.
  absl::StatusOr<OpValue> bring(OpValue value) const;

private:
  absl::Status startCopy(Stream &stream, const TensorHandle &source,
                         Tensor &target) const;
  Stream &getStreamFrom(Device &from) const;

  Device &device;
};

struct KernelCacheStatistics {
  size_t entries = 0, bytes = 0, hits = 0, compilations = 0, evictions = 0;
};

struct OpDeviceOptions {
  std::string platform = "cpu";
  /// By default, "XLA_CPU" or "XLA_GPU", and that with "_JIT".
  std::string type = {};
  int ordinal = 0;
  std::string compilationDeviceType = {};
  std::string namePrefix = "/job:localhost/replica:0/task:0";
  /// By default, all OpDevices of a platform use one client.
  std::shared_ptr<Client> client = {};
  const graph::OpRegistry *registry = nullptr;
  std::optional<std::string> targetCpu = {};
  /// Beyond either bound, the least recently used programs are dropped.
  size_t cacheEntries = 4096;
  size_t cacheBytes = size_t{2} << 30;
  /// This is called for each kernel, with the time that it took to compile and
  /// enqueue.
  std::function<void(const OpKernel &, std::chrono::nanoseconds)> trace = {};
  /// Over how many of the platform's devices a kernel is divided, as its nodes'
  /// shardings say. Its inputs and outputs are whole, and on this device.
  int partitions = 1;
};

/// Runs nodes one at a time. It compiles each kernel the first time that it
/// sees its inputs' shapes. Thread-safe.
class OpDevice {
public:
  struct Metadata {
    std::string toString() const;

    int ordinal;
    std::string platform;
    std::shared_ptr<Client> client;
    std::string compilationDeviceType;
    size_t memoryLimit;
  };
  struct AllocatorAttributes {
    bool onHost = false;
  };
  /// The op types that a device supports. They stay registered while this
  /// object exists.
  struct Registration {
    std::vector<std::string> types;
  };

  static absl::StatusOr<std::unique_ptr<OpDevice>>
  create(OpDeviceOptions options = {});
  ~OpDevice();

  /// As in "/job:localhost/replica:0/task:0/device:XLA_CPU:0".
  const std::string &getName() const { return name; }
  const Metadata &getMetadata() const { return metadata; }
  Device &getDevice() const { return device; }
  const CompilationDevice &getCompilationDevice() const { return lowering; }
  std::shared_ptr<Allocator> getAllocator(AllocatorAttributes attributes) const;
  const DeviceContext &getContext() const { return context; }

  /// Registers each op that the compilation device can lower. Running any other
  /// fails with Unimplemented.
  [[nodiscard]] std::shared_ptr<const Registration> registerKernels();

  /// Copies the inputs to this device, and enqueues the kernel. It blocks only
  /// to compile, and to fetch the inputs that must be compile-time constants.
  absl::Status compute(const OpKernel &kernel, OpContext &op);
  /// Calls back exactly once, when the kernel has run or failed.
  void computeAsync(const OpKernel &kernel, OpContext &op,
                    DeviceContext::Done done);
  /// Waits for all that has been enqueued on the device. Gives the first
  /// failure of a kernel since the last call.
  absl::Status sync();

  KernelCacheStatistics getCacheStatistics() const;

  // The members below mirror XLA's XlaDevice, for code that is
  // ported from it. Nothing in Treadle calls them.

  /// Returns the context of each of a graph's nodes, which is the same for all.
  std::vector<const DeviceContext *> fillContextMap(size_t numNodes) const;
  /// Takes a binary TensorProto. The tensor is complete on return.
  absl::StatusOr<TensorHandle>
  makeTensorFromProto(absl::string_view bytes, AllocatorAttributes attributes);

private:
  OpDevice(OpDeviceOptions options, Device &device);

  /// No other in the process ever has the same.
  const uint64_t id;
  absl::Status launch(const OpKernel &kernel, OpContext &op);
  void track(std::shared_ptr<Event> event);

  const OpDeviceOptions options;
  Device &device;
  const std::string name;
  const Metadata metadata;
  const CompilationDevice lowering;
  const DeviceContext context;
  const std::unique_ptr<KernelCache> cache;

  std::mutex mutex;
  std::weak_ptr<const Registration> registration;
  std::deque<std::shared_ptr<Event>> pending;
  absl::Status firstFailure;
};

} // namespace treadle

#endif // TREADLE_CLIENT_OPDEVICE_H
