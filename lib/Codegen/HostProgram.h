//===- HostProgram.h - The function that calls the kernels ----------------===//

#ifndef TREADLE_CODEGEN_HOSTPROGRAM_H
#define TREADLE_CODEGEN_HOSTPROGRAM_H

#include "Codegen/ProgramInterface.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace treadle::codegen {

/// On a loop whose number of trips is known. Its condition is never computed.
inline constexpr llvm::StringLiteral kTripsAttrName = "treadle.trips";

class HostProgram;

/// Builds a function that takes a TreadleContext.
class HostBuilder {
public:
  /// A section is a run of the entry point's ops.
  enum class Role : uint8_t { Entry, Section, Loop };

  HostBuilder(HostProgram &program, mlir::Location loc, const llvm::Twine &name,
              Role role);

  mlir::LogicalResult buildEntry(mlir::func::FuncOp main);

  mlir::Value number(int64_t value);
  mlir::Value offset(mlir::Value base, int64_t bytes);
  /// The pointer at that offset in the context.
  mlir::Value loadField(int64_t bytes) { return loadPointer(context, bytes); }
  mlir::Value getAddress(mlir::Value tensor);
  /// Stack memory for `size` pointers.
  mlir::Value allocateTable(int64_t size);
  /// The next call may reuse the table, unless this one needs its own.
  mlir::Value storeTable(mlir::ValueRange addresses,
                         bool needsOwnTable = false);
  /// A table of the addresses of the op's operands and then its results.
  mlir::Value storeBuffers(mlir::Operation *op, bool needsOwnTable = false);
  /// Makes one of the descriptor's external calls.
  void callRuntime(int64_t index, mlir::Value buffers);

  mlir::ImplicitLocOpBuilder b;
  const mlir::Type pointer;
  mlir::LLVM::LLVMFuncOp function;
  const bool runsOnce;
  const mlir::Value context;

private:
  using Ops = llvm::iterator_range<mlir::Block::iterator>;

  mlir::LogicalResult buildSections(Ops ops);
  mlir::LogicalResult buildOps(Ops ops);
  mlir::LogicalResult buildBlock(mlir::Block &block) {
    return buildOps(block.without_terminator());
  }
  mlir::LogicalResult buildOp(mlir::Operation *op);
  mlir::LogicalResult buildLoop(WhileOp loop);
  mlir::LogicalResult buildBranches(mlir::Operation *op);
  mlir::Value loadPointer(mlir::Value base, int64_t bytes);
  mlir::Value isCancelled();

  HostProgram &program;
  mlir::Value arguments, results, arena;
  mlir::Value table;
  int64_t tableSize = 0;
};

/// What the functions of a program share. A target says how kernels are started
/// and where constants lie.
class HostProgram {
public:
  virtual ~HostProgram() = default;

  /// Replaces the module's `main`, whose buffers must be planned.
  mlir::LogicalResult emit(mlir::ModuleOp module);

protected:
  friend class HostBuilder;

  virtual void beginEntry(HostBuilder &, mlir::func::FuncOp /*main*/) {}
  virtual mlir::LogicalResult startKernel(HostBuilder &host,
                                          FusionOp fusion) = 0;
  virtual void defineConstant(ConstantOp constant) = 0;
  virtual mlir::Value getConstantAddress(HostBuilder &host,
                                         ConstantOp constant) = 0;
  /// Where the host can read the scalar that a branch or loop depends on.
  virtual mlir::Value fetch(HostBuilder &host, mlir::Value scalar) {
    return host.getAddress(scalar);
  }
  virtual void finish(HostBuilder & /*entry*/) {}

  /// The module's new contents.
  mlir::Block symbols;
  ProgramInterface interface;
  int64_t scratchBytes = 0;
  /// Of one run on the host, roughly in instructions.
  double cost = 0;
  /// A run may wait for a device, so it must not take the caller's thread.
  bool mayBlock = false;

private:
  llvm::DenseMap<mlir::Value, BufferAttr> places;
  llvm::DenseMap<int64_t, ConstantOp> constants;
  int64_t numLoops = 0;
};

/// An internal function that has yet to be named and put in a module.
mlir::LLVM::LLVMFuncOp createFunction(mlir::Location loc, mlir::Type result,
                                      llvm::ArrayRef<mlir::Type> arguments);

/// The elements as they lie in memory.
std::string getBytes(ConstantOp constant);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_HOSTPROGRAM_H
