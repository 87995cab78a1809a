//===- Promises.cpp - Fail a compilation that breaks a promise ------------===//
//
// A promise is about the finished program, but is made on ops that are inlined,
// rewritten and fused long before that. Their locations are all that every pass
// keeps. So the first pass of the pipeline moves each promise into the
// locations of the ops that it covers, and the pass after buffer planning reads
// it there.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/IR/Promises.h"

#include "Compiler/Passes.h"
#include "Dialect/Exec/IR/Liveness.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "treadle/CallTargets.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle {
#define GEN_PASS_DEF_SCOPEPROMISESPASS
#define GEN_PASS_DEF_VERIFYPROMISESPASS
#include "Compiler/Passes.h.inc"

static constexpr StringLiteral kNoLoopCopies = "no_loop_copies";
static constexpr StringLiteral kNoCommunication = "no_communication";
static constexpr StringLiteral kMaxArenaBytes = "max_arena_bytes";
/// In a location, a promise also has this entry, which tells it from equal
/// ones. It is the location of its op, or its file and line in JAX.
static constexpr StringLiteral kOrigin = "promised_at";

//===----------------------------------------------------------------------===//
// From attributes to locations
//===----------------------------------------------------------------------===//

static FailureOr<DictionaryAttr> makePromise(Location loc, Attribute terms,
                                             Attribute origin) {
  auto isKnown = [](NamedAttribute term) {
    if (term.getName() == kMaxArenaBytes) {
      auto bytes = dyn_cast<IntegerAttr>(term.getValue());
      return bytes && bytes.getType().isSignlessInteger(64) &&
             bytes.getInt() >= 0;
    }
    return isa<UnitAttr>(term.getValue()) &&
           (term.getName() == kNoLoopCopies ||
            term.getName() == kNoCommunication);
  };
  auto dictionary = dyn_cast<DictionaryAttr>(terms);
  if (!dictionary || !llvm::all_of(dictionary, isKnown))
    return emitError(loc) << "expected a promise to be a dictionary of "
                          << kNoLoopCopies << ", " << kNoCommunication
                          << " and " << kMaxArenaBytes << " = BYTES, but got "
                          << terms;
  NamedAttrList entries(dictionary);
  entries.set(kOrigin, origin);
  return entries.getDictionary(loc.getContext());
}

/// Reads a front end's form, as in "no_loop_copies,max_arena_bytes=1024".
static Attribute parseTerms(Builder b, StringRef text) {
  NamedAttrList terms;
  for (StringRef term : llvm::split(text, ',')) {
    auto [name, number] = term.split('=');
    int64_t bytes = 0;
    if (name.empty() || (!number.empty() && number.getAsInteger(10, bytes)))
      return b.getStringAttr(text);
    terms.set(name, number.empty() ? Attribute(b.getUnitAttr())
                                   : b.getI64IntegerAttr(bytes));
  }
  return terms.getDictionary(b.getContext());
}

namespace {
class PromiseScopes {
public:
  LogicalResult take(Operation *op);
  /// Returns whether there was any promise.
  bool writeLocations();

private:
  LogicalResult add(Operation *op, Attribute terms, Attribute origin);
  /// Does nothing unless `name` is that of a promise.
  LogicalResult addNamed(Operation *op, StringRef name);

  llvm::SetVector<std::pair<Operation *, DictionaryAttr>> covered;
};
} // namespace

LogicalResult PromiseScopes::add(Operation *op, Attribute terms,
                                 Attribute origin) {
  FailureOr<DictionaryAttr> promise = makePromise(op->getLoc(), terms, origin);
  if (succeeded(promise))
    op->walk([&](Operation *inner) { covered.insert({inner, *promise}); });
  return promise;
}

LogicalResult PromiseScopes::addNamed(Operation *op, StringRef name) {
  if (!name.consume_front(kPromisePrefix))
    return success();
  Builder b(op);
  auto [terms, place] = name.split(':');
  return add(op, parseTerms(b, terms), b.getStringAttr(place));
}

LogicalResult PromiseScopes::take(Operation *op) {
  if (Attribute terms = op->removeDiscardableAttr(kPromiseAttrName);
      terms && failed(add(op, terms, op->getLoc())))
    return failure();
  // JAX never marks a sharding constraint, so only its scopes tell.
  if (op->getName().getStringRef() == "sdy.sharding_constraint") {
    SmallVector<StringRef> scopes;
    op->getLoc()->walk([&](Location nested) {
      if (auto named = dyn_cast<NameLoc>(nested))
        named.getName().getValue().split(scopes, '/');
      return WalkResult::advance();
    });
    // A transformation puts its name around a scope's, as in "jvp(scope)".
    for (StringRef scope : scopes)
      if (failed(addNamed(op,
                          scope.substr(scope.find(kPromisePrefix)).rtrim(')'))))
        return failure();
  }
  auto marks = op->getAttrOfType<DictionaryAttr>("mhlo.frontend_attributes");
  for (NamedAttribute mark :
       marks ? marks.getValue() : ArrayRef<NamedAttribute>()) {
    // Of the ops that one primitive becomes, JAX marks only the last.
    Operation *part = op;
    do {
      if (failed(addNamed(part, mark.getName())))
        return failure();
      part = part->getPrevNode();
    } while (part && part->getLoc() == op->getLoc() &&
             !isa<UnknownLoc>(op->getLoc()) &&
             !part->hasAttr("mhlo.frontend_attributes"));
  }
  return success();
}

bool PromiseScopes::writeLocations() {
  for (auto [op, promise] : covered)
    op->setLoc(FusedLoc::get(op->getContext(), op->getLoc(), promise));
  return !covered.empty();
}

/// Calls `visit` with the metadata of each fused location within `loc`.
template <typename Attr>
static void forEachMetadata(Location loc, function_ref<void(Attr)> visit) {
  loc->walk([&](Location nested) {
    if (auto fused = dyn_cast<FusedLocWith<Attr>>(nested))
      visit(fused.getMetadata());
    return WalkResult::advance();
  });
}

//===----------------------------------------------------------------------===//
// Verification
//===----------------------------------------------------------------------===//

/// The promises that have the term `name`, and cover an op of a program.
static SetVector<DictionaryAttr> findPromises(Operation *op, StringRef name) {
  SetVector<DictionaryAttr> promises;
  for (; op; op = op->getParentOp())
    forEachMetadata<DictionaryAttr>(op->getLoc(), [&](DictionaryAttr promise) {
      if (promise.contains(kOrigin) && promise.contains(name))
        promises.insert(promise);
    });
  return promises;
}

static InFlightDiagnostic reportBroken(Location loc, DictionaryAttr promise,
                                       StringRef term) {
  InFlightDiagnostic error = emitError(loc) << "the promise " << term;
  Attribute origin = promise.get(kOrigin);
  if (auto scope = dyn_cast<StringAttr>(origin))
    error << " of " << scope.getValue();
  else if (auto place = dyn_cast<LocationAttr>(origin))
    error.attachNote(place) << "the promise is made here";
  error << " is broken: ";
  return error;
}

/// A scalar is exempt, as a loop keeps that in a register.
static LogicalResult verifyNoLoopCopy(exec::DispatchOp op, FusionOp fusion) {
  if (!llvm::hasSingleElement(fusion.getBody().front()) ||
      getNumElements(fusion.getResult(0)) == 1 ||
      (!op->getParentOfType<exec::WhileOp>() &&
       !op->getParentOfType<exec::RepeatOp>()))
    return success();
  SetVector<DictionaryAttr> promises = findPromises(op, kNoLoopCopies);
  if (promises.empty())
    return success();
  InFlightDiagnostic error =
      reportBroken(op.getLoc(), promises.front(), kNoLoopCopies)
      << describeTensor(fusion.getResult(0))
      << " is copied on each trip of a loop";
  forEachMetadata<StringAttr>(op.getLoc(), [&](StringAttr reason) {
    error << ", as " << reason.getValue();
  });
  return error;
}

static LogicalResult verifyNoCommunication(exec::CallOp op) {
  static constexpr StringRef kTargets[] = {
      TREADLE_ALL_GATHER,           TREADLE_ALL_REDUCE, TREADLE_ALL_TO_ALL,
      TREADLE_COLLECTIVE_BROADCAST, TREADLE_PERMUTE,    TREADLE_RECEIVE_FROM,
      TREADLE_REDUCE_SCATTER,       TREADLE_SEND_TO};
  if (!llvm::is_contained(kTargets, op.getTarget()))
    return success();
  SetVector<DictionaryAttr> promises = findPromises(op, kNoCommunication);
  if (promises.empty())
    return success();
  TypeRange types = op.getReads().empty() ? op.getType().getResults()
                                          : op.getType().getInputs();
  auto names = llvm::map_range(types, [](Type t) { return describeTensor(t); });
  return reportBroken(op.getLoc(), promises.front(), kNoCommunication)
         << op.getTarget().split('.').second << " moves "
         << llvm::join(names, ", ") << " between devices";
}

/// A scope is charged for the temporaries that its ops write. One that has them
/// all is charged for the gaps between them too.
static LogicalResult verifyArenaBytes(exec::ProgramOp program) {
  constexpr size_t kMaxListedTensors = 8;
  exec::Liveness liveness(program);
  llvm::MapVector<DictionaryAttr, std::vector<exec::LiveRange>> charged;
  for (const exec::LiveRange &range : liveness.ranges) {
    SetVector<DictionaryAttr> promises;
    for (OpOperand &use : range.buffer->getUses())
      if (exec::isWrite(use))
        promises.insert_range(findPromises(use.getOwner(), kMaxArenaBytes));
    for (DictionaryAttr promise : promises)
      charged[promise].push_back(range);
  }
  for (auto &[promise, ranges] : charged) {
    auto limit = promise.getAs<IntegerAttr>(kMaxArenaBytes);
    exec::Peak peak = exec::findPeak(ranges);
    int64_t bytes = ranges.size() == liveness.ranges.size()
                        ? program.getArenaBytes()
                        : peak.bytes;
    if (!limit || limit.getValue().getLimitedValue(INT64_MAX) >=
                      static_cast<uint64_t>(bytes))
      continue;
    InFlightDiagnostic error = reportBroken(liveness.steps[peak.step]->getLoc(),
                                            promise, kMaxArenaBytes)
                               << "temporaries take " << bytes
                               << " bytes here, which is more than "
                               << limit.getValue().getLimitedValue();
    for (exec::TemporaryOp buffer :
         ArrayRef(peak.alive).take_front(kMaxListedTensors))
      error.attachNote(buffer.getLoc())
          << describeTensor(buffer.getTensorType()) << " takes "
          << exec::getBufferBytes(buffer) << " bytes";
    return error;
  }
  return success();
}

static LogicalResult verifyPromises(ModuleOp module) {
  if (!isa<FusedLocWith<UnitAttr>>(module.getLoc()))
    return emitError(module.getLoc(),
                     "the program's promises were in its locations, which it "
                     "has lost; print it with --mlir-print-debuginfo");
  if (failed(exec::checkIsPlanned(module)))
    return failure();
  SymbolTable symbols(module);
  bool isBroken = false;
  for (auto program : module.getOps<exec::ProgramOp>()) {
    program.walk([&](exec::DispatchOp op) {
      auto kernel = symbols.lookup<exec::KernelOp>(op.getKernel());
      isBroken |= failed(verifyNoLoopCopy(op, kernel.getFusion()));
    });
    program.walk([&](exec::CallOp op) {
      isBroken |= failed(verifyNoCommunication(op));
    });
    isBroken |= failed(verifyArenaBytes(program));
  }
  return failure(isBroken);
}

namespace {
struct ScopePromisesPass : impl::ScopePromisesPassBase<ScopePromisesPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    PromiseScopes scopes;
    if (module.walk([&](Operation *op) { return WalkResult(scopes.take(op)); })
            .wasInterrupted())
      return signalPassFailure();
    if (!scopes.writeLocations())
      return markAllAnalysesPreserved();
    // The mark in the location shows later that the locations have been kept.
    auto mark = UnitAttr::get(&getContext());
    module->setAttr(kHasPromisesAttrName, mark);
    module->setLoc(FusedLoc::get(&getContext(), module.getLoc(), mark));
  }
};

struct VerifyPromisesPass : impl::VerifyPromisesPassBase<VerifyPromisesPass> {
  void runOnOperation() override {
    if (getOperation()->removeDiscardableAttr(kHasPromisesAttrName) &&
        failed(verifyPromises(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace treadle
