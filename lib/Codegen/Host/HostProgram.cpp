//===- HostProgram.cpp - The function that calls the kernels --------------===//
//
// The entry point runs once, so it is compiled without optimisation. Each
// outermost loop is a function of its own, which is optimised.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Host/HostProgram.h"

#include "Codegen/LLVMLowering.h"
#include "treadle/Runtime/ExecutableABI.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

/// A guess at the instructions that a library spends on each element, as in the
/// factorisation of a small matrix.
static constexpr double kCallCostPerElement = 200;

/// LLVM's time grows faster than a function does, so a long entry point is cut.
static constexpr size_t kOpsPerSection = 512;

HostBuilder::HostBuilder(HostProgram &program, Location loc, const Twine &name,
                         Role role)
    : b(loc, loc.getContext()), pointer(b.getType<LLVM::LLVMPointerType>()),
      function(createFunction(
          loc, role == Role::Entry ? b.getI32Type() : Type(), pointer)),
      runsOnce(role != Role::Loop), context(function.getArgument(0)),
      program(program) {
  function.setSymName(name.str());
  function.setNoInline(true);
  function.setOptimizeNone(runsOnce);
  program.symbols.insert(function);
  b.setInsertionPointToEnd(&function.front());
  arguments = loadField(offsetof(TreadleContext, arguments));
  results = loadField(offsetof(TreadleContext, results));
  arena = loadField(offsetof(TreadleContext, arena));
}

Value HostBuilder::number(int64_t value) {
  return LLVM::ConstantOp::create(b, b.getI64Type(), value);
}

Value HostBuilder::loadPointer(Value base, int64_t bytes) {
  return LLVM::LoadOp::create(b, pointer, offset(base, bytes));
}

Value HostBuilder::offset(Value base, int64_t bytes) {
  if (bytes == 0)
    return base;
  // An index that is an attribute has only 29 bits.
  LLVM::GEPArg index = llvm::isInt<LLVM::kGEPConstantBitWidth>(bytes)
                           ? LLVM::GEPArg(static_cast<int32_t>(bytes))
                           : LLVM::GEPArg(number(bytes));
  return LLVM::GEPOp::create(b, pointer, b.getI8Type(), base, ArrayRef(index));
}

Value HostBuilder::getAddress(Value buffer) {
  if (auto temporary = buffer.getDefiningOp<exec::TemporaryOp>())
    return offset(arena, temporary.getOffset());
  if (auto constant = buffer.getDefiningOp<exec::ConstantOp>())
    return program.getConstantAddress(*this, constant);
  int64_t position = cast<BlockArgument>(buffer).getArgNumber();
  int64_t result = position - std::ssize(program.main.getInputs());
  return result < 0 ? loadPointer(arguments, position * sizeof(void *))
                    : loadPointer(results, result * sizeof(void *));
}

Value HostBuilder::allocateTable(int64_t size) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&function.front());
  return LLVM::AllocaOp::create(b, pointer, pointer, number(size));
}

Value HostBuilder::storeTable(ValueRange addresses, bool needsOwnTable) {
  int64_t size = std::max<int64_t>(std::ssize(addresses), 1);
  if (!needsOwnTable && size > tableSize)
    table = allocateTable(tableSize = 2 * size);
  Value buffers = needsOwnTable ? allocateTable(size) : table;
  for (auto [slot, address] : llvm::enumerate(addresses))
    LLVM::StoreOp::create(
        b, address,
        offset(buffers, static_cast<int64_t>(slot * sizeof(void *))));
  return buffers;
}

Value HostBuilder::storeBuffers(Operation *op, bool needsOwnTable) {
  SmallVector<Value> addresses;
  for (Value buffer : op->getOperands())
    addresses.push_back(getAddress(buffer));
  return storeTable(addresses, needsOwnTable);
}

void HostBuilder::callRuntime(int64_t index, Value buffers) {
  LLVM::CallOp::create(
      b,
      LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(),
                                  {pointer, b.getI64Type(), pointer}),
      ValueRange{loadField(offsetof(TreadleContext, call)), context,
                 number(index), buffers});
}

Value HostBuilder::isCancelled() {
  auto flag = LLVM::LoadOp::create(
      b, b.getI32Type(),
      loadPointer(context, offsetof(TreadleContext, cancelled)),
      alignof(int32_t));
  flag.setOrdering(LLVM::AtomicOrdering::monotonic);
  return LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::ne, flag,
                              LLVM::ZeroOp::create(b, flag.getType()));
}

/// Takes an `exec.while` or an `exec.repeat`.
void HostBuilder::buildLoop(Operation *loop) {
  if (runsOnce) {
    HostBuilder callee(program, loop->getLoc(),
                       "while_" + Twine(program.numLoops++), Role::Loop);
    callee.buildLoop(loop);
    LLVM::ReturnOp::create(callee.b, ValueRange());
    LLVM::CallOp::create(b, callee.function, context);
    return;
  }

  auto repeat = dyn_cast<exec::RepeatOp>(loop);
  SmallVector<Value> counter;
  if (repeat)
    counter.push_back(number(0));
  TypeRange types = ValueRange(counter).getTypes();
  SmallVector<Location> locations(counter.size(), b.getLoc());
  auto op = scf::WhileOp::create(b, types, counter);
  OpBuilder::InsertionGuard guard(b);
  ValueRange before =
      b.createBlock(&op.getBefore(), {}, types, locations)->getArguments();
  Value more;
  if (repeat) {
    more = LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::slt, before.front(),
                                number(repeat.getTripCount()));
  } else {
    Block &condition = cast<exec::WhileOp>(loop).getBefore().front();
    buildBlock(condition);
    Value flag = cast<exec::ConditionOp>(condition.back()).getFlag();
    more = LLVM::TruncOp::create(
        b, b.getI1Type(),
        LLVM::LoadOp::create(b, b.getI8Type(), program.fetch(*this, flag)));
  }
  // The kernels after a cancelled loop still run, on state that is valid.
  Value stop = LLVM::ZeroOp::create(b, b.getI1Type());
  scf::ConditionOp::create(
      b, LLVM::SelectOp::create(b, isCancelled(), stop, more), before);

  Block *after = b.createBlock(&op.getAfter(), {}, types, locations);
  buildBlock(loop->getRegions().back().front());
  SmallVector<Value> next;
  for (Value iteration : after->getArguments())
    next.push_back(LLVM::AddOp::create(b, iteration, number(1)));
  scf::YieldOp::create(b, next);
}

void HostBuilder::buildSwitch(exec::SwitchOp op) {
  Value address = program.fetch(*this, op.getSelector());
  Type type = b.getIntegerType(8 * exec::getBufferBytes(op.getSelector()));
  Value selector = arith::IndexCastOp::create(
      b, b.getIndexType(), LLVM::LoadOp::create(b, type, address));
  MutableArrayRef<Region> sources = op.getBranches();
  auto cases = llvm::to_vector(llvm::seq<int64_t>(sources.size() - 1));
  auto lowered =
      scf::IndexSwitchOp::create(b, TypeRange(), selector, cases, cases.size());
  for (Region &source : sources) {
    OpBuilder::InsertionGuard guard(b);
    b.createBlock(&source == &sources.back()
                      ? &lowered.getDefaultRegion()
                      : &lowered.getCaseRegions()[source.getRegionNumber()]);
    buildBlock(source.front());
    scf::YieldOp::create(b);
  }
}

void HostBuilder::buildCall(exec::CallOp call) {
  FunctionType type = call.getType();
  for (Type tensor :
       llvm::concat<const Type>(type.getInputs(), type.getResults()))
    program.cost +=
        kCallCostPerElement *
        static_cast<double>(cast<ShapedType>(tensor).getNumElements());
  program.mayBlock |= call.getHasEffects();
  callRuntime(program.descriptor.addCall(call.getTarget(), call.getLoc(),
                                         call.getConfig(), type),
              storeBuffers(call));
}

/// The ops that define buffers need no code, as each use computes its address.
void HostBuilder::buildOp(Operation &op) {
  b.setLoc(op.getLoc());
  TypeSwitch<Operation *>(&op)
      .Case([&](exec::DispatchOp dispatch) {
        program.dispatch(*this, dispatch,
                         program.symbols.lookup<exec::KernelOp>(
                             dispatch.getKernelAttr().getAttr()));
      })
      .Case([&](exec::CallOp call) { buildCall(call); })
      .Case([&](exec::SwitchOp branches) { buildSwitch(branches); })
      .Case<exec::WhileOp, exec::RepeatOp>([&](auto loop) { buildLoop(loop); });
}

void HostBuilder::buildBlock(Block &block) {
  for (Operation &op : block)
    buildOp(op);
}

void HostBuilder::buildEntry() {
  program.beginEntry(*this);
  SmallVector<Operation *> steps;
  for (Operation &op : *program.main.getBody())
    if (op.getNumResults() == 0)
      steps.push_back(&op);
  ArrayRef<Operation *> rest = steps;
  for (int64_t number = 0; rest.size() > kOpsPerSection; ++number) {
    HostBuilder section(program, rest.front()->getLoc(),
                        "section_" + Twine(number), Role::Section);
    for (Operation *op : rest.take_front(kOpsPerSection))
      section.buildOp(*op);
    LLVM::ReturnOp::create(section.b, ValueRange());
    LLVM::CallOp::create(b, section.function, context);
    rest = rest.drop_front(kOpsPerSection);
  }
  for (Operation *op : rest)
    buildOp(*op);

  static_assert(TreadleRunOk == 0 && TreadleRunCancelled == 1);
  Value status = program.numLoops == 0
                     ? Value(LLVM::ZeroOp::create(b, b.getI32Type()))
                     : LLVM::ZExtOp::create(b, b.getI32Type(), isCancelled());
  LLVM::ReturnOp::create(b, status);
}

/// A splat is short in the IR, but the executable holds every element of it.
static LogicalResult checkSplats(exec::ProgramOp program) {
  int64_t bytes = 0;
  WalkResult walk = program.walk([&](exec::ConstantOp constant) -> WalkResult {
    if (constant.getValue().isSplat())
      bytes += exec::getBufferBytes(constant);
    if (bytes <= INT32_MAX)
      return WalkResult::advance();
    return constant.emitOpError("expected splats of less than 2 GiB in all; "
                                "a kernel can fill a temporary instead");
  });
  return failure(walk.wasInterrupted());
}

LogicalResult HostProgram::lower(const Target &target) {
  main = symbols.lookup<exec::ProgramOp>("main");
  if (!main)
    return emitError(module.getLoc(), "expected an exec.program named 'main'");
  for (auto kernel : module.getOps<exec::KernelOp>())
    if (failed(addKernel(kernel)))
      return failure();
  if (failed(checkSplats(main)))
    return failure();
  main.walk([&](exec::ConstantOp constant) { addConstant(constant); });

  HostBuilder entry(*this, main.getLoc(), "treadle_entry",
                    HostBuilder::Role::Entry);
  entry.buildEntry();
  finish();

  bool isUnbounded = numLoops != 0 || mayBlock || cost >= 0x1p62;
  descriptor.estimatedCycles =
      isUnbounded ? INT64_MAX : static_cast<int64_t>(cost / 2);
  module->setAttr(kEstimatedCyclesAttrName, Builder(module).getI64IntegerAttr(
                                                descriptor.estimatedCycles));
  descriptor.emit(module, main, entry.function, target);
  for (Operation &op : llvm::make_early_inc_range(module.getOps()))
    if (isa<exec::KernelOp, exec::ProgramOp>(op))
      op.erase();
  return success();
}
