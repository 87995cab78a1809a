//===- ExternalCall.h - Functions that programs call ----------------------===//

#ifndef TREADLE_RUNTIME_EXTERNALCALL_H
#define TREADLE_RUNTIME_EXTERNALCALL_H

#include "treadle/Runtime/Shape.h"
#include "treadle/Runtime/Stream.h"

#include "absl/functional/function_ref.h"

#include <functional>
#include <map>

namespace treadle {

class Run;

/// An entry of a call's `config`.
struct CallAttribute {
  TreadleAttributeKind kind;
  TreadleElementType elementType;
  std::string bytes;
};

/// One `treadle.external_call` of a program. Its arrays are row-major.
struct CallSite {
  /// These fail, with the attribute's name, if it is missing or of another
  /// type. `T` is bool, float, double, or an integer of a fixed width.
  template <typename T>
  absl::StatusOr<T> getScalar(absl::string_view name) const;
  template <typename T>
  absl::StatusOr<std::vector<T>> getArray(absl::string_view name) const;
  absl::StatusOr<absl::string_view> getString(absl::string_view name) const;

  std::string target;
  /// The attribute "config", which is all there is if the op's is a string.
  std::string config;
  /// As in "model.py:12:8", or empty.
  std::string location;
  std::vector<Shape> operands;
  std::vector<Shape> results;
  std::map<std::string, CallAttribute> attributes = {};
};

/// One call. A result has memory of its own unless it aliases an operand.
class CallFrame {
public:
  CallFrame(const CallSite &site, Run &run, void *const *buffers)
      : site(site), run(run), buffers(buffers) {}

  template <typename T = void>
  const T *getOperand(size_t index) const {
    return static_cast<const T *>(buffers[index]);
  }
  template <typename T = void>
  T *getResult(size_t index) const {
    return static_cast<T *>(buffers[site.operands.size() + index]);
  }
  /// The operands and then the results.
  void *const *getBuffers() const { return buffers; }

  /// Divides [0, units) between the device's threads, in pieces of at least
  /// `grain`. Does nothing once the run is cancelled. `body` must not call this
  /// again, or wait for another piece. An exception on any thread is rethrown
  /// here, once all pieces have ended.
  void
  parallelFor(int64_t units, int64_t grain,
              absl::FunctionRef<void(int64_t begin, int64_t end)> body) const;
  /// A long call should poll this, and return early once it is true.
  bool isCancelled() const;
  Stream &getStream() const;

  const CallSite &site;
  Run &run;

private:
  void *const *buffers;
};

/// Several runs may call a handler at once. Denormals are not flushed while it
/// runs. A failure, or an exception, ends the run.
using CallHandler = std::function<absl::Status(const CallFrame &)>;
/// Checks a site when its executable is loaded, and prepares what it can.
using CallBinder = std::function<absl::StatusOr<CallHandler>(const CallSite &)>;

/// Makes a target known to executables that are loaded from now on. A second
/// registration is AlreadyExists. A binder for "cpu" also serves platforms that
/// lack their own, with the arrays copied through the host.
absl::Status registerCall(absl::string_view target, CallBinder binder,
                          absl::string_view platform = "cpu");

/// The host's end of StableHLO's `send` and `recv`, for one run.
class HostChannels {
public:
  virtual ~HostChannels() = default;

  /// Takes the frame's operands.
  virtual absl::Status send(int64_t channel, const CallFrame &frame) = 0;
  /// Fills the frame's results.
  virtual absl::Status receive(int64_t channel, const CallFrame &frame) = 0;
};

} // namespace treadle

#endif // TREADLE_RUNTIME_EXTERNALCALL_H
