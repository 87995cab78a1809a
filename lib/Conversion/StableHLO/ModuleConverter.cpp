//===- ModuleConverter.cpp - Functions, regions and values ----------------===//

#include "Conversion/StableHLO/ModuleConverter.h"
#include "Conversion/Passes.h"
#include "Conversion/Quantized/Quantized.h"
#include "Conversion/StableHLO/Conversions.h"
#include "Import/Limits.h"
#include "Import/StableHLO.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace treadle::stablehlo {

/// A few tuples or inlined calls can expand to more values than fit in memory.
constexpr int64_t kMaxAddedValues = 1 << 21;

/// A number of operands that is only a lower bound.
static constexpr int atLeast(int count) { return ~count; }

namespace {
struct Row {
  int operands;
  Conversion *convert;
};
} // namespace

static constexpr Row kRows[] = {
#define STABLEHLO_OP(NAME, VERSIONS, OPERANDS, ATTRIBUTES, CONVERSION)         \
  {OPERANDS, CONVERSION},
#define CHLO_OP(NAME, OPERANDS, ATTRIBUTES, CONVERSION) {OPERANDS, CONVERSION},
#define SHARDY_OP(NAME, OPERANDS, ATTRIBUTES, CONVERSION)                      \
  {OPERANDS, CONVERSION},
#include "Import/StableHLOOps.def"
};

static bool isNamed(Operation &op, StringRef name) {
  return op.getName().getStringRef() == name;
}

static bool isReturn(Operation &op) {
  return isNamed(op, "vhlo.return_v1") || isNamed(op, "stablehlo.return") ||
         isNamed(op, "sdy.return") || isa<func::ReturnOp>(op);
}

LogicalResult ModuleConverter::bind(ValueRange sources, ValueRange targets,
                                    Location loc) {
  if ((valuesLeft -= 1 + int64_t(targets.size())) < -kMaxAddedValues)
    return emitError(loc)
           << "flattening tuples and inlining calls adds more than "
           << kMaxAddedValues << " ops and values";
  for (Value source : sources) {
    size_t count = countLeaves(source.getType());
    leaves[source] = targets.take_front(count);
    targets = targets.drop_front(count);
  }
  return success();
}

LogicalResult ModuleConverter::lookUpOperands(Operation *op, Values &operands) {
  for (Value operand : op->getOperands()) {
    auto found = leaves.find(operand);
    if (found == leaves.end())
      return emitError(op->getLoc())
             << "'" << getSourceName(op)
             << "' op uses a value before it is defined";
    llvm::append_range(operands, found->second);
  }
  return success();
}

static Row findRow(Operation *op) {
  // Bytecode has casts between `vhlo` and `sdy` ops. Both sides are decoded to
  // the same builtin type.
  if (isa<UnrealizedConversionCastOp>(op))
    return {atLeast(0), identity};
  auto found = getImportedOps().find(op->getName().getStringRef());
  return found == getImportedOps().end() ? Row{atLeast(0), unsupported}
                                         : kRows[found->second.row];
}

LogicalResult ModuleConverter::convertOp(Operation *op) {
  llvm::SaveAndRestore inside(currentOp, op);
  Converter converter(*this, builder, op);
  Row row = findRow(op);
  if (failed(lookUpOperands(op, converter.operands)))
    return failure();
  for (Type type : op->getResultTypes())
    if (failed(flatten(type, op->getLoc(), converter.types)))
      return failure();
  if (row.operands >= 0)
    converter.hasOperands(row.operands);
  else if (std::ssize(converter.operands) < ~row.operands)
    converter.fail("expected at least " + Twine(~row.operands) +
                   " operands, but got " + Twine(converter.operands.size()));
  if (converter.hasFailed())
    return failure();

  Block *block = builder.getInsertionBlock();
  Operation *before = block->empty() ? nullptr : &block->back();
  SmallVector<Type> declared = converter.types;
  if (polymorphic)
    prepareExtents(converter);
  if (!converter.hasFailed())
    refineResultTypes(converter);
  if (converter.hasFailed())
    return failure();
  Values results = convertAccurately(converter, row.convert);
  // An op of static types can still take its sizes from data.
  if ((polymorphic || shapes->isAnyDynamic()) && !converter.hasFailed())
    finishExtents(converter, declared, results);
  if (converter.hasFailed())
    return failure();
  auto built = llvm::make_range(
      before ? std::next(before->getIterator()) : block->begin(), block->end());
  for (Operation &one : built)
    if (failed(one.getName().verifyInvariants(&one)))
      return failure();
  TypeRange types = ValueRange(results).getTypes();
  if (!llvm::equal(declared, types, allows)) {
    converter.fail("expected results " + toString(types) + ", but got " +
                   toString(TypeRange(declared)));
    return failure();
  }
  if (failed(shardings.annotate(converter, built, results)))
    return failure();
  return bind(op->getResults(), results, op->getLoc());
}

FailureOr<Values> ModuleConverter::inlineRegion(Region &source,
                                                ValueRange arguments) {
  SmallVector<Type> types;
  if (failed(flattenArguments(source, types)))
    return failure();
  if (!llvm::equal(types, arguments.getTypes(), allows))
    return emitError(source.getLoc())
           << "expected a region to take " << toString(arguments.getTypes())
           << ", but got " << toString(TypeRange(types));
  Block &block = source.front();
  if (block.empty() || !isReturn(block.back()))
    return emitError(source.getLoc(), "expected a region to end in a return");

  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (depth > kMaxBracketDepth)
    return emitError(source.getLoc())
           << "regions and inlined calls are nested more than "
           << kMaxBracketDepth << " deep";
  if (failed(bind(block.getArguments(), arguments, source.getLoc())))
    return failure();
  for (Operation &op : llvm::drop_end(block))
    if (failed(convertOp(&op)))
      return failure();
  Values results;
  if (failed(lookUpOperands(&block.back(), results)))
    return failure();
  // The values are out of scope from here on.
  for (Value argument : block.getArguments())
    leaves.erase(argument);
  for (Operation &op : block)
    for (Value result : op.getResults())
      leaves.erase(result);
  return results;
}

LogicalResult ModuleConverter::convertRegion(Region &source, Region &target) {
  SmallVector<Type> types;
  if (failed(flattenArguments(source, types)))
    return failure();
  // A function's type has the bounds of its arguments.
  Operation *parent = target.getParentOp();
  if (auto function = dyn_cast<func::FuncOp>(parent))
    types.assign(function.getArgumentTypes().begin(),
                 function.getArgumentTypes().end());
  if (!llvm::all_of(types, isTensorType))
    return emitError(source.getLoc())
           << "expected a region to take tensors of known shapes, but got "
           << toString(TypeRange(types));
  SmallVector<Location> locations;
  for (BlockArgument argument : source.getArguments())
    locations.append(countLeaves(argument.getType()), argument.getLoc());
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(&target, {}, types, locations);
  Values arguments(block->getArguments());
  if (polymorphic && isa<func::FuncOp>(parent)) {
    ArrayBuilder b(builder, parent->getLoc(), /*verifies=*/true);
    arguments = shapes->beginFunction(b, arguments, current->leastShapes);
    if (b.hasFailed())
      return failure();
  }
  FailureOr<Values> results = inlineRegion(source, arguments);
  if (failed(results))
    return failure();
  Location loc = source.front().back().getLoc();
  if (auto function = dyn_cast<func::FuncOp>(parent)) {
    func::ReturnOp::create(builder, loc, *results);
    function.setType(
        builder.getFunctionType(types, ValueRange(*results).getTypes()));
  } else {
    YieldOp::create(builder, loc, *results);
  }
  return success();
}

FailureOr<Values> ModuleConverter::inlineCall(StringRef name,
                                              ValueRange arguments,
                                              Location loc) {
  Function &function = functions[name];
  if (function.isBeingInlined)
    return emitError(loc) << "recursive call of '" << name
                          << "' is not supported";
  llvm::SaveAndRestore inside(function.isBeingInlined, true);
  return inlineRegion(function.source->getRegion(0), arguments);
}

/// Gives an entry point's arguments the shapes that the caller names, or else
/// the bounds that their types have.
LogicalResult ModuleConverter::specialize(Function &function,
                                          MutableArrayRef<Type> inputs) {
  auto findShape = [&](StringRef name, size_t argument) {
    auto list = module->getAttrOfType<ArrayAttr>(name);
    auto shape = list && argument < list.size()
                     ? dyn_cast<DenseI64ArrayAttr>(list[argument])
                     : nullptr;
    return shape ? Integers(shape.asArrayRef()) : Integers();
  };
  SmallVector<Integers> declared;
  for (Type type : function.source->getRegion(0).getArgumentTypes())
    flattenBounds(type, declared);
  Location loc = function.source->getLoc();
  for (auto [i, type, bounds] : llvm::enumerate(inputs, declared)) {
    auto tensor = cast<ShapedType>(type);
    Integers &least = function.leastShapes.emplace_back(tensor.getShape());
    if (isTensorType(type))
      continue;
    Integers greatest = findShape(kInputShapesAttrName, i);
    if (greatest.empty()) {
      for (auto [size, bound] : llvm::zip(least, bounds)) {
        greatest.push_back(ShapedType::isStatic(size) ? size : bound);
        size = std::max<int64_t>(size, 0);
      }
      if (llvm::is_contained(greatest, -1))
        return emitError(loc) << "argument " << i << " has the dynamic type "
                              << type << ", so compiling needs its sizes or "
                              << "their ranges, as --shape gives them";
    } else {
      least = findShape(kLeastInputShapesAttrName, i);
      if (least.empty())
        least = greatest;
    }
    auto isWithin = [&](auto sizes) {
      auto [low, high, bound] = sizes;
      return low >= 0 && low <= high && (bound < 0 || high <= bound);
    };
    for (const Integers &shape : {least, greatest})
      if (!llvm::all_of(llvm::zip(shape, greatest, bounds), isWithin) ||
          !allows(type, tensor.clone(shape)) ||
          !isTensorType(tensor.clone(shape)))
        return emitError(loc)
               << "expected argument " << i << " to be like " << type
               << (llvm::all_of(bounds, [](int64_t bound) { return bound < 0; })
                       ? ""
                       : " with the bounds " + toString(bounds))
               << ", but got the shape " << toString(shape);
    type = tensor.clone(greatest);
  }
  return success();
}

static bool isPrivate(Operation *function) {
  auto visibility = function->getAttrOfType<StringAttr>("sym_visibility");
  return visibility && visibility.getValue() == "private";
}

/// Adds the current function's call sites, because the ops in one of JAX's
/// library functions do not say which line of the user's called it.
Location ModuleConverter::withCallers(Location loc) const {
  return current && current->callers ? CallSiteLoc::get(loc, current->callers)
                                     : loc;
}

/// Checks every function that `root` calls, before any type is checked. An
/// error about an unsupported op is more useful than one about the unsupported
/// type that it returns.
LogicalResult ModuleConverter::refuseUnsupportedOps(Function &root,
                                                    LocationAttr caller) {
  SmallVector<Function *> unchecked;
  auto reach = [&](Function &function, LocationAttr call) {
    if (std::exchange(function.isReached, true))
      return;
    function.numCallers = current ? current->numCallers + 1 : 0;
    // Printing a location recurses, so a long chain of calls is cut.
    if (call)
      function.callers = function.numCallers % kMaxBracketDepth == 0
                             ? Location(call)
                             : withCallers(call);
    unchecked.push_back(&function);
  };
  auto check = [&](Operation *op) {
    if (StringRef callee = getName(op->getAttr("callee")); hasFunction(callee))
      reach(functions[callee], op->getLoc());
    if (findRow(op).convert != unsupported || isReturn(*op))
      return WalkResult::advance();
    Converter converter(*this, builder, op);
    unsupported(converter);
    return WalkResult::interrupt();
  };
  reach(root, caller);
  while (!unchecked.empty()) {
    llvm::SaveAndRestore inside(current, unchecked.pop_back_val());
    if (current->source->getRegion(0)
            .walk<WalkOrder::PreOrder>(check)
            .wasInterrupted())
      return failure();
  }
  return success();
}

/// The signature is taken from the body, which places errors better than the
/// declared one does.
func::FuncOp ModuleConverter::require(StringRef name, LocationAttr caller) {
  Function &function = functions[name];
  if (function.target)
    return function.target;
  if (failed(refuseUnsupportedOps(function, caller)))
    return {};
  Region &body = function.source->getRegion(0);
  SmallVector<Type> inputs, outputs;
  if (failed(flattenArguments(body, inputs)) ||
      failed(specialize(function, inputs)))
    return {};
  if (!body.front().empty())
    for (Value result : body.front().back().getOperands())
      if (failed(flatten(result.getType(), result.getLoc(), outputs)))
        return {};
  function.target =
      func::FuncOp::create(function.source->getLoc(), name,
                           builder.getFunctionType(inputs, outputs));
  if (isPrivate(function.source))
    function.target.setPrivate();
  module.push_back(function.target);
  pending.push_back(&function);
  return function.target;
}

/// The body has to agree with the declared type, which is not used otherwise.
static LogicalResult checkDeclaredType(Operation &function) {
  auto attribute = function.getAttrOfType<TypeAttr>("function_type");
  auto type =
      attribute ? dyn_cast<FunctionType>(attribute.getValue()) : nullptr;
  Region &body = function.getRegion(0);
  if (!type || body.empty() || body.front().empty() ||
      !isReturn(body.front().back()))
    return success();
  Operation &end = body.front().back();
  if (!llvm::equal(type.getInputs(), body.getArgumentTypes()))
    return emitError(function.getLoc())
           << "expected the body to take "
           << toString(TypeRange(type.getInputs())) << ", but got "
           << toString(TypeRange(body.getArgumentTypes()));
  if (!llvm::equal(type.getResults(), end.getOperandTypes()))
    return emitError(end.getLoc())
           << "expected the function to return "
           << toString(TypeRange(type.getResults())) << ", but got "
           << toString(TypeRange(end.getOperandTypes()));
  return success();
}

LogicalResult ModuleConverter::collectFunctions() {
  for (Operation &op : module.getOps()) {
    if (isNamed(op, "sdy.mesh"))
      continue;
    auto name = op.getAttrOfType<StringAttr>("sym_name");
    if (!(isNamed(op, "vhlo.func_v1") || isa<func::FuncOp>(op)) || !name ||
        op.getNumRegions() != 1)
      return emitError(op.getLoc())
             << "expected a function with a name and a body, but got '"
             << getSourceName(&op) << "'";
    if (std::exchange(functions[name].source, &op))
      return emitError(op.getLoc())
             << "function " << name << " is defined twice";
    if (failed(checkDeclaredType(op)))
      return failure();
  }
  return success();
}

/// Returns whether the module is StableHLO. Text that only passes its arguments
/// on has no op to show that, but it has attributes or types that do.
bool ModuleConverter::survey() {
  bool hasImported = false, hasOthers = false;
  bool hasSigns = module->hasAttr("mhlo.num_partitions");
  auto inspect = [&](TypeRange types) {
    valuesLeft += 1 + int64_t(types.size());
    for (Type type : types) {
      if (isTensorType(type))
        continue;
      hasSigns |= isa<TupleType, OpaqueType, TensorType>(type);
      type.walk(
          [&](ShapedType tensor) { polymorphic |= !tensor.hasStaticShape(); });
    }
  };
  module.getBodyRegion().walk([&](Operation *op) {
    hasImported |= isImported(op);
    setsSizes |= op->getName().getStringRef().contains("set_dimension_size");
    hasOthers |= !isa<func::FuncOp, func::CallOp, func::ReturnOp>(op);
    flattenTextAttributes(op);
    inspect(op->getResultTypes());
    for (Region &region : op->getRegions())
      inspect(region.getArgumentTypes());
  });
  return hasImported || (hasSigns && !hasOthers);
}

/// Refuses `treadle.` attributes in StableHLO, as the conversion would silently
/// drop them.
static LogicalResult refuseOwnAttributes(ModuleOp module) {
  auto check = [](Operation *op, ArrayRef<NamedAttribute> attributes) {
    for (NamedAttribute attribute : attributes)
      if (attribute.getName().strref().starts_with("treadle."))
        return failed(emitError(op->getLoc())
                      << "attribute '" << attribute.getName().strref()
                      << "' is not supported in StableHLO");
    return false;
  };
  WalkResult walk = module.getBodyRegion().walk([&](Operation *op) {
    bool isRefused = check(op, op->getAttrs());
    if (op->getNumRegions() != 0)
      for (StringRef name : {"arg_attrs", "res_attrs"})
        if (auto list = op->getAttrOfType<ArrayAttr>(name))
          for (Attribute entry : list)
            if (auto attributes = dyn_cast<DictionaryAttr>(entry))
              isRefused = isRefused || check(op, attributes.getValue());
    return isRefused ? WalkResult::interrupt() : WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

/// The verifiers of the converted ops do much of the checking. Their messages
/// must name the op that the user wrote.
std::string ModuleConverter::nameSourceOp(StringRef message) const {
  size_t end = message.find("' op ");
  // BoundedShapes names no op.
  if (currentOp && polymorphic && end == StringRef::npos)
    return "'" + getSourceName(currentOp) + "' op " + message.str();
  if (!currentOp || !message.starts_with("'treadle.") || end == StringRef::npos)
    return message.str();
  return "'" + getSourceName(currentOp) + message.drop_front(end).str();
}

LogicalResult ModuleConverter::run() {
  if (!survey())
    return success();
  // Passes each error on with its callers, and without notes: they would print
  // ops that the user never wrote.
  ScopedDiagnosticHandler addCallers(
      module.getContext(), [&](Diagnostic &error) {
        Diagnostic placed(withCallers(error.getLocation()),
                          error.getSeverity());
        error = std::move(placed << Twine(nameSourceOp(error.str())));
        return failure();
      });
  if (failed(lowerQuantizedTypes(module)))
    return failure();
  if (failed(refuseOwnAttributes(module)) || failed(shardings.begin(module)) ||
      failed(collectFunctions()))
    return failure();
  SmallVector<Operation *> imported(llvm::make_pointer_range(module.getOps()));
  bool hasMain = hasFunction("main");
  for (auto &[name, function] : functions)
    if ((hasMain ? name == "main" : !isPrivate(function.source)) &&
        !require(name, {}))
      return failure();
  while (!pending.empty()) {
    current = pending.pop_back_val();
    shapes = createShapes();
    if (failed(convertRegion(current->source->getRegion(0),
                             current->target.getBody())))
      return failure();
    if (current->target.isPublic() &&
        failed(convertSignature(current->source, current->target)))
      return failure();
    if (failed(shardings.annotate(current->source, current->target)))
      return failure();
    if (polymorphic && failed(shapes->finishFunction(current->target)))
      return failure();
  }
  // The source is not verified, so a function may use another's values. Drop
  // all uses before erasing any.
  for (Operation *op : imported)
    op->dropAllReferences();
  for (Operation *op : imported)
    op->erase();
  for (NamedAttribute attribute : module->getDiscardableAttrDictionary())
    if (!attribute.getName().strref().starts_with("treadle."))
      module->removeDiscardableAttr(attribute.getName());
  return success();
}

} // namespace treadle::stablehlo

namespace treadle {

#define GEN_PASS_DEF_CONVERTSTABLEHLOTOTREADLEPASS
#include "Conversion/Passes.h.inc"

namespace {
struct ConvertStableHLOToTreadlePass
    : impl::ConvertStableHLOToTreadlePassBase<ConvertStableHLOToTreadlePass> {
  void runOnOperation() override {
    if (failed(stablehlo::ModuleConverter(getOperation()).run()))
      signalPassFailure();
  }
};
} // namespace

} // namespace treadle
