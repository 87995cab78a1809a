//===- HostProgram.h - The function that calls the kernels ----------------===//

#ifndef TREADLE_CODEGEN_HOST_HOSTPROGRAM_H
#define TREADLE_CODEGEN_HOST_HOSTPROGRAM_H

#include "Codegen/Host/Descriptor.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace treadle::codegen {

/// On a module that has a descriptor: a copy of its `estimatedCycles`. It only
/// decides how hard LLVM optimises.
inline constexpr llvm::StringLiteral kEstimatedCyclesAttrName =
    "treadle.estimated_cycles";

class HostProgram;

/// Builds a function that takes a TreadleContext, from ops of a program.
class HostBuilder {
public:
  /// A section is a function for some consecutive ops of a long entry point.
  enum class Role : uint8_t { Entry, Section, Loop };

  HostBuilder(HostProgram &program, mlir::Location loc, const llvm::Twine &name,
              Role role);

  void buildEntry();

  mlir::Value number(int64_t value);
  mlir::Value offset(mlir::Value base, int64_t bytes);
  /// The pointer at that offset in the context.
  mlir::Value loadField(int64_t bytes) { return loadPointer(context, bytes); }
  mlir::Value getAddress(mlir::Value buffer);
  /// Stack memory for `size` pointers.
  mlir::Value allocateTable(int64_t size);
  /// The next call may reuse the table, unless this one needs its own.
  mlir::Value storeTable(mlir::ValueRange addresses,
                         bool needsOwnTable = false);
  /// A table of the addresses of the buffers that the op reads and then writes.
  mlir::Value storeBuffers(mlir::Operation *op, bool needsOwnTable = false);
  /// Makes one of the descriptor's external calls.
  void callRuntime(int64_t index, mlir::Value buffers);

  mlir::ImplicitLocOpBuilder b;
  const mlir::Type pointer;
  mlir::LLVM::LLVMFuncOp function;
  const bool runsOnce;
  const mlir::Value context;

private:
  void buildOp(mlir::Operation &op);
  void buildBlock(mlir::Block &block);
  void buildLoop(mlir::Operation *loop);
  void buildSwitch(exec::SwitchOp op);
  void buildCall(exec::CallOp call);
  mlir::Value loadPointer(mlir::Value base, int64_t bytes);
  mlir::Value isCancelled();

  HostProgram &program;
  mlir::Value arguments, results, arena;
  mlir::Value table;
  int64_t tableSize = 0;
};

/// Lowers an `exec.program` to host code. A platform's subclass says how
/// kernels are started and where constants lie.
class HostProgram {
public:
  explicit HostProgram(mlir::ModuleOp module)
      : module(module), symbols(module) {}
  virtual ~HostProgram() = default;

  /// Replaces the program `main` and its kernels with the entry point and the
  /// descriptor.
  mlir::LogicalResult lower(const Target &target);

protected:
  friend class HostBuilder;

  /// Checks that the platform can start the kernel, before any dispatch of it.
  virtual mlir::LogicalResult addKernel(exec::KernelOp kernel) = 0;
  virtual void addConstant(exec::ConstantOp constant) = 0;
  virtual void beginEntry(HostBuilder &) {}
  virtual void dispatch(HostBuilder &host, exec::DispatchOp op,
                        exec::KernelOp kernel) = 0;
  virtual mlir::Value getConstantAddress(HostBuilder &host,
                                         exec::ConstantOp constant) = 0;
  /// Where the host can read the scalar that a branch or loop depends on.
  virtual mlir::Value fetch(HostBuilder &host, mlir::Value buffer) {
    return host.getAddress(buffer);
  }
  virtual void finish() {}

  mlir::ModuleOp module;
  mlir::SymbolTable symbols;
  exec::ProgramOp main;
  Descriptor descriptor;
  /// Of one run on the host, roughly in instructions.
  double cost = 0;
  /// A run may wait for a device or for the host, so it must not take the
  /// caller's thread.
  bool mayBlock = false;

private:
  int64_t numLoops = 0;
};

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_HOST_HOSTPROGRAM_H
