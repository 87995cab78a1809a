//===- PlatformIndex.cpp - Keeps one platform of a jax.export -------------===//
//
// JAX passes the index to every function, and lowers an op that differs between
// platforms to a `case` of a `case` of it. The other branches must go before
// the conversion, as they may call libraries that Treadle lacks.
//
//===----------------------------------------------------------------------===//

#include "Import/JaxExport.h"
#include "Import/StableHLO.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace treadle {

/// This bounds the copies of a function. An export that is called by another
/// numbers the platforms in its own way.
static constexpr int64_t kMaxPlatforms = 16;

/// Whether the op is the one that text calls `name`, in any version.
static bool isOp(Operation *op, StringRef name) {
  auto found = getImportedOps().find(op->getName().getStringRef());
  return found != getImportedOps().end() &&
         found->second.row == getImportedOps().at(name).row;
}

static StringRef getText(Operation *op, StringRef name) {
  Attribute value = op->getAttr(name);
  if (auto symbol = dyn_cast_if_present<FlatSymbolRefAttr>(value))
    return symbol.getValue();
  auto text = dyn_cast_if_present<StringAttr>(value);
  return text ? text.getValue() : "";
}

static bool takesPlatformIndex(Operation *function) {
  auto list = function->getAttrOfType<ArrayAttr>("arg_attrs");
  if (!list || list.empty() || function->getNumRegions() != 1 ||
      function->getRegion(0).getNumArguments() == 0)
    return false;
  auto attributes = dyn_cast<DictionaryAttr>(list[0]);
  auto name = attributes ? attributes.getAs<StringAttr>("jax.global_constant")
                         : nullptr;
  auto type = dyn_cast<RankedTensorType>(
      function->getRegion(0).getArgument(0).getType());
  return name && name == "_platform_index" && type && type.getRank() == 0 &&
         (type.getElementType().isInteger(32) ||
          type.getElementType().isInteger(64));
}

/// The value of a scalar, if it is a constant that can be an index.
static std::optional<int64_t> findIndex(Value value) {
  // Nothing has verified that a value does not depend on itself.
  for (int steps = 0; steps < 64; ++steps) {
    Operation *op = value.getDefiningOp();
    if (!op) {
      op = value.getParentBlock()->getParentOp();
      unsigned position = cast<BlockArgument>(value).getArgNumber();
      if (!isOp(op, "sdy.manual_computation") ||
          position >= op->getNumOperands())
        return std::nullopt;
      value = op->getOperand(position);
      continue;
    }
    // Such a small index survives a conversion between these two types.
    Type element = getElementTypeOrSelf(value);
    if (!element.isInteger(32) && !element.isInteger(64))
      return std::nullopt;
    if (isOp(op, "stablehlo.constant") || isOp(op, "sdy.constant")) {
      flattenTextAttributes(op);
      auto number = op->getAttrOfType<DenseIntElementsAttr>("value");
      if (!number || number.size() != 1 || (*number.begin()).uge(kMaxPlatforms))
        return std::nullopt;
      return (*number.begin()).getZExtValue();
    }
    if (op->getNumOperands() != 1 || !(isOp(op, "stablehlo.convert") ||
                                       isOp(op, "sdy.sharding_constraint") ||
                                       isa<UnrealizedConversionCastOp>(op)))
      return std::nullopt;
    value = op->getOperand(0);
  }
  return std::nullopt;
}

/// Whether the values that are defined in the op's regions are used only there,
/// and its own results are not.
static bool isSelfContained(Operation *op) {
  auto isInside = [&](Operation *user) { return op->isProperAncestor(user); };
  bool isContained = llvm::none_of(op->getUsers(), isInside);
  op->walk([&](Block *block) {
    for (Value argument : block->getArguments())
      isContained &= llvm::all_of(argument.getUsers(), isInside);
    for (Operation &inner : *block)
      isContained &= llvm::all_of(inner.getUsers(), isInside);
  });
  return isContained;
}

/// Replaces a `case` of a constant by its branch. One that is malformed is left
/// for the conversion to report.
static bool inlineBranch(Operation *op) {
  std::optional<int64_t> index;
  if (isOp(op, "stablehlo.case") && op->getNumOperands() == 1)
    index = findIndex(op->getOperand(0));
  if (!index || op->getNumRegions() == 0)
    return false;
  Region &branch =
      op->getRegion(std::min<int64_t>(*index, op->getNumRegions() - 1));
  if (!branch.hasOneBlock() || branch.getNumArguments() != 0 ||
      branch.front().empty())
    return false;
  Operation *end = &branch.front().back();
  if (!isOp(end, "stablehlo.return") || end->getNumResults() != 0 ||
      end->getNumRegions() != 0 ||
      !llvm::equal(end->getOperandTypes(), op->getResultTypes()) ||
      llvm::is_contained(op->getUsers(), op) || !isSelfContained(op))
    return false;
  op->replaceAllUsesWith(end->getOperands());
  end->erase();
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         branch.front().getOperations());
  op->dropAllReferences();
  op->erase();
  return true;
}

namespace {
class PlatformFixer {
public:
  explicit PlatformFixer(ModuleOp module) : module(module) {
    for (Operation &op : module.getOps())
      functions[getText(&op, "sym_name")] = &op;
  }

  Operation *findFunction(StringRef name) const {
    Operation *function = functions.lookup(name);
    return function && takesPlatformIndex(function) ? function : nullptr;
  }

  /// Fixes the index in `main`, and in copies of the functions that it calls.
  void run(Operation *main, int64_t index);

  /// The first op that does more with the index than pass it on.
  std::optional<Location> firstChoice;

private:
  void fixIndex(Operation *function, int64_t index);
  void simplify(Region &region);
  void redirectCall(Operation *call);

  ModuleOp module;
  llvm::StringMap<Operation *> functions;
  DenseMap<std::pair<Operation *, int64_t>, StringAttr> copies;
  SmallVector<Operation *> pending;
};
} // namespace

void PlatformFixer::fixIndex(Operation *function, int64_t index) {
  Block &body = function->getRegion(0).front();
  BlockArgument argument = body.getArgument(0);
  for (OpOperand &use : argument.getUses())
    if (!firstChoice && (use.getOperandNumber() != 0 ||
                         !findFunction(getText(use.getOwner(), "callee"))))
      firstChoice = use.getOwner()->getLoc();
  auto builder = OpBuilder::atBlockBegin(&body);
  auto type = cast<RankedTensorType>(argument.getType());
  Attribute value =
      DenseElementsAttr::get(type, APInt(type.getElementTypeBitWidth(), index));
  Operation *constant = builder.create(
      function->getLoc(), builder.getStringAttr("stablehlo.constant"), {}, type,
      builder.getNamedAttr("value", value));
  argument.replaceAllUsesWith(constant->getResult(0));
  pending.push_back(function);
}

void PlatformFixer::redirectCall(Operation *call) {
  StringRef name = getText(call, "callee");
  Operation *callee = findFunction(name);
  std::optional<int64_t> index;
  if (callee && call->getNumOperands() != 0)
    index = findIndex(call->getOperand(0));
  if (!index || name == "main")
    return;
  StringAttr &copyName = copies[{callee, *index}];
  if (!copyName) {
    std::string fresh = (name + "." + Twine(*index)).str();
    while (functions.contains(fresh))
      fresh += '_';
    copyName = StringAttr::get(module.getContext(), fresh);
    Operation *copy = functions[fresh] = callee->clone();
    copy->setAttr("sym_name", copyName);
    module.push_back(copy);
    fixIndex(copy, *index);
    // A call of the copy itself needs no further one.
    SmallVector<Attribute> attributes(
        copy->getAttrOfType<ArrayAttr>("arg_attrs").getValue());
    attributes[0] = DictionaryAttr::get(module.getContext());
    copy->setAttr("arg_attrs", ArrayAttr::get(module.getContext(), attributes));
  }
  call->setAttr("callee", FlatSymbolRefAttr::get(copyName));
}

void PlatformFixer::simplify(Region &region) {
  for (Block &block : region)
    for (Operation *op = block.empty() ? nullptr : &block.front(); op;) {
      Operation *previous = op->getPrevNode();
      if (inlineBranch(op)) {
        op = previous        ? previous->getNextNode()
             : block.empty() ? nullptr
                             : &block.front();
        continue;
      }
      if (isOp(op, "stablehlo.call"))
        redirectCall(op);
      for (Region &inner : op->getRegions())
        simplify(inner);
      op = op->getNextNode();
    }
}

void PlatformFixer::run(Operation *main, int64_t index) {
  fixIndex(main, index);
  while (!pending.empty())
    simplify(pending.pop_back_val()->getRegion(0));

  main->getRegion(0).eraseArgument(0);
  auto list = main->getAttrOfType<ArrayAttr>("arg_attrs");
  main->setAttr("arg_attrs", ArrayAttr::get(main->getContext(),
                                            list.getValue().drop_front()));
  auto declared = main->getAttrOfType<TypeAttr>("function_type");
  auto type = declared ? dyn_cast<FunctionType>(declared.getValue()) : nullptr;
  if (type && type.getNumInputs() != 0)
    main->setAttr("function_type",
                  TypeAttr::get(type.clone(type.getInputs().drop_front(),
                                           type.getResults())));
}

/// Whether the module calls one of the kernels that come with JAX's own plugin
/// for CUDA, such as those of cuSOLVER.
static bool needsJaxGpuKernels(ModuleOp module) {
  auto check = [](Operation *op) {
    StringRef target = getText(op, "call_target_name");
    for (StringRef prefix :
         {"cu_", "cublas", "cuhybrid", "cusolver", "cusparse"})
      if (target.starts_with(prefix))
        return WalkResult::interrupt();
    return WalkResult::advance();
  };
  return module.walk(check).wasInterrupted();
}

static int64_t choosePlatform(ModuleOp module, ArrayRef<StringRef> platforms,
                              StringRef target) {
  SmallVector<StringRef> preferred = {"treadle", "cpu", "treadle_cuda", "tpu"};
  if (target == "cuda")
    preferred = {"treadle_cuda", "treadle", "cuda", "cpu", "tpu"};
  if (target == "cuda" && needsJaxGpuKernels(module))
    llvm::erase(preferred, "cuda");
  for (StringRef name : preferred)
    if (const auto *found = llvm::find(platforms, name);
        found != platforms.end())
      return found - platforms.begin();
  return 0;
}

LogicalResult fixPlatformIndex(ModuleOp module, ArrayRef<StringRef> platforms,
                               StringRef target) {
  PlatformFixer fixer(module);
  Operation *main = fixer.findFunction("main");
  if (!main)
    return success();
  module.getContext()->getOrLoadDialect("stablehlo");
  fixer.run(main, choosePlatform(module, platforms, target));
  if (platforms.empty() && fixer.firstChoice)
    return emitError(*fixer.firstChoice)
           << "this differs between the platforms of a jax.export, and the "
              "module alone does not say which they are: save "
              "exported.serialize() instead, or export for one platform";
  return success();
}

} // namespace treadle
