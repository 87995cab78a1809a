//===- HostProgram.cpp - The function that calls the kernels --------------===//
//
// The entry point runs once, so it is compiled without optimisation. Each
// outermost loop is a function of its own, which is optimised.
//
//===----------------------------------------------------------------------===//

#include "Codegen/HostProgram.h"

#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "treadle/Runtime/ExecutableABI.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

/// A guess at what a library does, as in a factorisation of a small matrix.
static constexpr double kCallCostPerElement = 200;

/// LLVM's time grows faster than a function does, so a long entry point is cut.
static constexpr int64_t kOpsPerSection = 512;

LLVM::LLVMFuncOp codegen::createFunction(Location loc, Type result,
                                         ArrayRef<Type> arguments) {
  OpBuilder builder(loc.getContext());
  auto function = LLVM::LLVMFuncOp::create(
      builder, loc, "unnamed",
      LLVM::LLVMFunctionType::get(
          result ? result : builder.getType<LLVM::LLVMVoidType>(), arguments),
      LLVM::Linkage::Internal);
  function.addEntryBlock(builder);
  return function;
}

std::string codegen::getBytes(ConstantOp constant) {
  DenseElementsAttr value = constant.getValue();
  std::string bytes;
  if (value.getElementType().isInteger(1)) {
    llvm::append_range(bytes, value.getValues<bool>());
  } else {
    ArrayRef<char> raw = value.getRawData();
    while (std::cmp_less(bytes.size(), getByteSize(constant)))
      bytes.append(raw.data(), raw.size());
  }
  return bytes;
}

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
  program.symbols.push_back(function);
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

Value HostBuilder::getAddress(Value tensor) {
  BufferAttr place = program.places.at(tensor);
  int64_t slot = place.getPosition() * int64_t{sizeof(void *)};
  switch (place.getKind()) {
  case BufferKind::Argument:
    return loadPointer(arguments, slot);
  case BufferKind::Result:
    return loadPointer(results, slot);
  case BufferKind::Arena:
    return offset(arena, place.getPosition());
  case BufferKind::Constant:
    return program.getConstantAddress(
        *this, program.constants.at(place.getPosition()));
  }
  llvm_unreachable("unknown kind of buffer");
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
  for (Value tensor : llvm::concat<Value>(op->getOperands(), op->getResults()))
    addresses.push_back(getAddress(tensor));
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

LogicalResult HostBuilder::buildLoop(WhileOp loop) {
  if (runsOnce) {
    HostBuilder callee(program, loop.getLoc(),
                       "while_" + Twine(program.numLoops++), Role::Loop);
    if (failed(callee.buildLoop(loop)))
      return failure();
    LLVM::ReturnOp::create(callee.b, ValueRange());
    LLVM::CallOp::create(b, callee.function, context);
    return success();
  }
  for (Region &region : loop->getRegions())
    for (auto [state, result] :
         llvm::zip(region.getArguments(), loop.getResults()))
      program.places.insert({state, program.places.at(result)});

  auto trips = loop->getAttrOfType<IntegerAttr>(kTripsAttrName);
  SmallVector<Value> counter;
  if (trips)
    counter.push_back(number(0));
  TypeRange types = ValueRange(counter).getTypes();
  SmallVector<Location> locations(counter.size(), b.getLoc());
  auto op = scf::WhileOp::create(b, types, counter);
  OpBuilder::InsertionGuard guard(b);
  ValueRange before =
      b.createBlock(&op.getBefore(), {}, types, locations)->getArguments();
  Value more;
  if (trips) {
    more = LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::slt, before.front(),
                                number(trips.getInt()));
  } else {
    Block &condition = loop.getCond().front();
    if (failed(buildBlock(condition)))
      return failure();
    more = LLVM::TruncOp::create(
        b, b.getI1Type(),
        LLVM::LoadOp::create(
            b, b.getI8Type(),
            program.fetch(*this, condition.back().getOperand(0))));
  }
  // The kernels after a cancelled loop still run, on state that is valid.
  Value stop = LLVM::ZeroOp::create(b, b.getI1Type());
  scf::ConditionOp::create(
      b, LLVM::SelectOp::create(b, isCancelled(), stop, more), before);

  Block *after = b.createBlock(&op.getAfter(), {}, types, locations);
  if (failed(buildBlock(loop.getBody().front())))
    return failure();
  SmallVector<Value> next;
  for (Value trip : after->getArguments())
    next.push_back(LLVM::AddOp::create(b, trip, number(1)));
  scf::YieldOp::create(b, next);
  return success();
}

LogicalResult HostBuilder::buildBranches(Operation *op) {
  Value address = program.fetch(*this, op->getOperand(0));
  // A switch has its default first.
  SmallVector<int64_t> cases;
  SmallVector<Region *> regions = {&op->getRegions().back()};
  for (Region &region : op->getRegions().drop_back()) {
    cases.push_back(isa<IfOp>(op) ? 1 : region.getRegionNumber());
    regions.push_back(&region);
  }
  Value selector = arith::IndexCastOp::create(
      b, b.getIndexType(),
      LLVM::LoadOp::create(b, b.getIntegerType(isa<IfOp>(op) ? 8 : 32),
                           address));
  auto branches =
      scf::IndexSwitchOp::create(b, TypeRange(), selector, cases, cases.size());
  for (auto [target, source] : llvm::zip(branches->getRegions(), regions)) {
    OpBuilder::InsertionGuard guard(b);
    b.createBlock(&target);
    if (failed(buildBlock(source->front())))
      return failure();
    scf::YieldOp::create(b);
  }
  return success();
}

LogicalResult HostBuilder::buildOp(Operation *op) {
  if (auto loop = dyn_cast<WhileOp>(op))
    return buildLoop(loop);
  if (isa<IfOp, CaseOp>(op))
    return buildBranches(op);
  if (auto fusion = dyn_cast<FusionOp>(op)) {
    if (llvm::any_of(fusion.getResults(), getNumElements))
      return program.startKernel(*this, fusion);
  } else if (auto constant = dyn_cast<ConstantOp>(op)) {
    program.constants[program.places.at(constant).getPosition()] = constant;
    program.defineConstant(constant);
  } else if (auto call = dyn_cast<ExternalCallOp>(op)) {
    for (Value tensor :
         llvm::concat<Value>(op->getOperands(), op->getResults()))
      program.cost +=
          kCallCostPerElement * static_cast<double>(getNumElements(tensor));
    callRuntime(program.interface.addCall(call), storeBuffers(call));
  } else if (!isa<ReshapeOp>(op)) {
    return op->emitOpError("must be in a fusion");
  }
  return success();
}

LogicalResult HostBuilder::buildSections(Ops ops) {
  Block::iterator begin = ops.begin();
  int64_t count = 0, numSections = 0;
  for (Operation &op : ops) {
    if (++count % kOpsPerSection != 0)
      continue;
    HostBuilder section(program, begin->getLoc(),
                        "section_" + Twine(numSections++), Role::Section);
    if (failed(section.buildOps(
            {std::exchange(begin, op.getIterator()), op.getIterator()})))
      return failure();
    LLVM::ReturnOp::create(section.b, ValueRange());
    LLVM::CallOp::create(b, section.function, context);
  }
  return buildOps({begin, ops.end()});
}

LogicalResult HostBuilder::buildOps(Ops ops) {
  for (Operation &op : ops) {
    b.setLoc(op.getLoc());
    auto buffers = op.getAttrOfType<ArrayAttr>(kBuffersAttrName);
    for (OpResult result : op.getResults()) {
      unsigned slot = result.getResultNumber();
      if (!buffers || slot >= buffers.size() || !isa<BufferAttr>(buffers[slot]))
        return op.emitOpError("must have a buffer for each result in '")
               << kBuffersAttrName << "'";
      program.places[result] = cast<BufferAttr>(buffers[slot]);
    }
    if (failed(buildOp(&op)))
      return failure();
  }
  return success();
}

LogicalResult HostBuilder::buildEntry(func::FuncOp main) {
  Block &body = main.front();
  program.beginEntry(*this, main);
  for (BlockArgument argument : body.getArguments())
    program.places[argument] = BufferAttr::get(
        b.getContext(), BufferKind::Argument, argument.getArgNumber());
  if (failed(buildSections(body.without_terminator())))
    return failure();
  static_assert(TreadleRunOk == 0 && TreadleRunCancelled == 1);
  Value status = program.numLoops == 0
                     ? Value(LLVM::ZeroOp::create(b, b.getI32Type()))
                     : LLVM::ZExtOp::create(b, b.getI32Type(), isCancelled());
  LLVM::ReturnOp::create(b, status);
  return success();
}

LogicalResult HostProgram::emit(ModuleOp module) {
  auto main = module.lookupSymbol<func::FuncOp>("main");
  if (!main || main.isExternal() || !main->hasAttr(kArenaBytesAttrName))
    return emitError(module.getLoc(),
                     "expected a function 'main' whose buffers are planned");
  HostBuilder entry(*this, main.getLoc(), "treadle_entry",
                    HostBuilder::Role::Entry);
  if (failed(entry.buildEntry(main)))
    return failure();
  finish(entry);

  Builder builder(module);
  bool isUnbounded =
      numLoops != 0 || mayBlock || interface.hasEffects() || cost >= 0x1p62;
  interface.attachTo(module, main);
  module->setAttr(kArenaBytesAttrName, main->getAttr(kArenaBytesAttrName));
  module->setAttr("treadle.scratch_bytes",
                  builder.getI64IntegerAttr(scratchBytes));
  module->setAttr(
      "treadle.estimated_cycles",
      builder.getI64IntegerAttr(isUnbounded ? INT64_MAX
                                            : static_cast<int64_t>(cost / 2)));
  module.getBody()->clear();
  module.getBody()->getOperations().splice(module.end(),
                                           symbols.getOperations());
  return success();
}
