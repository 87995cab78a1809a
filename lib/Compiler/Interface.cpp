//===- Interface.cpp - A program's entry, names, sizes and weights --------===//

#include "Compiler/Interface.h"

#include "Compiler/Passes.h"
#include "Conversion/Passes.h"
#include "Conversion/StableHLO/Converter.h"
#include "Dialect/PlainText.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "Dialect/Treadle/Transforms/StorageTypes.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle {
#define GEN_PASS_DEF_APPLYNAMESPASS
#include "Compiler/Passes.h.inc"

static constexpr StringLiteral kArgumentNamesAttrName =
    "treadle.argument_names";
static constexpr StringLiteral kResultNamesAttrName = "treadle.result_names";
static constexpr StringLiteral kWeightsAttrName = "treadle.weights";

//===----------------------------------------------------------------------===//
// The entry function
//===----------------------------------------------------------------------===//

/// Functions of StableHLO are not yet symbols, and nothing has been verified.
static StringRef getFunctionName(Operation &op) {
  auto name = op.getAttrOfType<StringAttr>("sym_name");
  return name && op.getNumRegions() == 1 ? name.getValue() : "";
}

/// Exchanges the names of two functions, as either may call the other.
static void swapNames(ModuleOp module, StringRef first, StringRef second) {
  auto swap = [&](StringAttr name) {
    return name == first    ? StringAttr::get(module.getContext(), second)
           : name == second ? StringAttr::get(module.getContext(), first)
                            : name;
  };
  module.getBodyRegion().walk([&](Operation *op) {
    for (StringRef key :
         {"sym_name", "callee", "decomposition", "called_computations"})
      if (Attribute value = op->getAttr(key))
        op->setAttr(key, value.replace(swap));
  });
}

/// Gives null for a module without functions, which a later pass refuses.
static FailureOr<Operation *> chooseEntry(ModuleOp module, StringRef entry) {
  StringRef wanted = entry.empty() ? "main" : entry;
  Operation *chosen = nullptr;
  SmallVector<Operation *> others;
  for (Operation &op : module.getOps())
    if (StringRef name = getFunctionName(op); name == wanted && !chosen)
      chosen = &op;
    else if (!name.empty())
      others.push_back(&op);
  if (!chosen && (!others.empty() || !entry.empty())) {
    auto names = llvm::map_range(others, [](Operation *op) {
      return "'" + escapeControls(getFunctionName(*op).str()) + "'";
    });
    return emitError(module.getLoc())
           << "expected the program to define a function '"
           << escapeControls(wanted.str()) << "', but it has "
           << (others.empty() ? "none" : llvm::join(names, ", "))
           << (entry.empty() ? "; choose one as the entry" : "");
  }
  if (wanted != "main") {
    swapNames(module, wanted, "main");
    Builder builder(module);
    chosen->setAttr("sym_visibility", builder.getStringAttr("public"));
    for (Operation *op : others)
      op->setAttr("sym_visibility", builder.getStringAttr("private"));
  }
  return chosen;
}

//===----------------------------------------------------------------------===//
// Arguments and results
//===----------------------------------------------------------------------===//

/// An attribute of one argument or result, or null.
static Attribute findAttribute(Operation *function, StringRef list,
                               size_t position, StringRef name) {
  auto all = function->getAttrOfType<ArrayAttr>(list);
  auto entries = all && position < all.size()
                     ? dyn_cast<DictionaryAttr>(all[position])
                     : nullptr;
  return entries ? entries.get(name) : nullptr;
}

static std::string getText(Attribute attribute) {
  auto text = dyn_cast_if_present<StringAttr>(attribute);
  return text ? text.str() : "";
}

/// A name that two arrays have would tell a caller nothing.
static void clearRepeated(MutableArrayRef<std::string> names) {
  llvm::StringMap<int> counts;
  for (const std::string &name : names)
    ++counts[name];
  for (std::string &name : names)
    if (counts[name] > 1)
      name.clear();
}

static bool hasTuples(TypeRange types) {
  return llvm::any_of(types, llvm::IsaPred<TupleType>);
}

/// JAX names an argument by its location.
static std::string getOwnName(Operation *function, unsigned position) {
  auto loc =
      dyn_cast<NameLoc>(function->getRegion(0).getArgument(position).getLoc());
  return loc ? loc.getName().str() : "";
}

static std::vector<std::string> listArgumentNames(Operation *function) {
  llvm::StringMap<Operation *> functions;
  for (Operation &op : *function->getBlock())
    if (StringRef name = getFunctionName(op); !name.empty())
      functions[name] = &op;
  std::vector<std::string> names;
  for (BlockArgument argument : function->getRegion(0).getArguments()) {
    std::string &name =
        names.emplace_back(getOwnName(function, argument.getArgNumber()));
    // An export with symbolic shapes has a wrapper without names, which passes
    // its arguments on to the user's function.
    for (OpOperand &use : argument.getUses())
      if (Operation *callee = functions.lookup(
              stablehlo::getName(use.getOwner()->getAttr("callee")));
          name.empty() && callee &&
          use.getOperandNumber() < callee->getRegion(0).getNumArguments())
        name = getOwnName(callee, use.getOperandNumber());
  }
  return names;
}

static std::vector<ProgramArgument> listArguments(Operation *function,
                                                  bool keepsNames) {
  Block &body = function->getRegion(0).front();
  auto find = [&](size_t position, StringRef name) {
    return findAttribute(function, "arg_attrs", position, name);
  };
  std::vector<std::string> names =
      keepsNames ? listArgumentNames(function)
                 : std::vector<std::string>(body.getNumArguments());
  clearRepeated(names);

  std::vector<ProgramArgument> arguments;
  bool listsSizes = false;
  for (auto [i, type] : llvm::enumerate(body.getArgumentTypes())) {
    SmallVector<Type> leaves = {type};
    if (auto tuple = dyn_cast<TupleType>(type)) {
      leaves.clear();
      tuple.getFlattenedTypes(leaves);
      names[i].clear();
    }
    listsSizes |= static_cast<bool>(find(i, kLeastShapeAttrName));
    for (Type leaf : leaves) {
      ProgramArgument &argument = arguments.emplace_back();
      Attribute own = find(i, kNameAttrName);
      argument.name = own ? getText(own) : names[i];
      argument.isWeight = static_cast<bool>(find(i, kWeightAttrName));
      if (auto tensor = dyn_cast<RankedTensorType>(leaf))
        argument.declaredSizes = tensor.getShape().vec();
    }
  }
  if (listsSizes && !arguments.empty())
    arguments.pop_back();
  return arguments;
}

static std::vector<std::string> listResultNames(Operation *function,
                                                const CompileOptions &options) {
  Block &body = function->getRegion(0).front();
  if (body.empty() || hasTuples(body.back().getOperandTypes()))
    return {};
  std::vector<std::string> names = options.resultNames;
  for (size_t i = names.size();
       options.keepsNames && i < body.back().getNumOperands(); ++i)
    names.push_back(
        getText(findAttribute(function, "res_attrs", i, "jax.result_info")));
  clearRepeated(names);
  return names;
}

using SizesField = std::vector<int64_t> ProgramArgument::*;
static constexpr std::pair<StringLiteral, SizesField> kRangeAttributes[] = {
    {kLeastInputShapesAttrName, &ProgramArgument::leastSizes},
    {kInputShapesAttrName, &ProgramArgument::greatestSizes}};

/// Starts from the ranges that the program's text gives, if it gives any.
static void readRanges(ModuleOp module,
                       MutableArrayRef<ProgramArgument> arguments) {
  if (!module->hasAttr(kLeastInputShapesAttrName))
    return;
  for (auto [name, field] : kRangeAttributes)
    if (auto shapes = module->getAttrOfType<ArrayAttr>(name))
      for (auto [shape, argument] : llvm::zip(shapes, arguments))
        if (auto sizes = dyn_cast<DenseI64ArrayAttr>(shape))
          argument.*field = sizes.asArrayRef().vec();
}

static void writeRanges(ModuleOp module, ArrayRef<ProgramArgument> arguments) {
  bool hasSizes = false, hasRanges = module->hasAttr(kLeastInputShapesAttrName);
  for (const ProgramArgument &argument : arguments) {
    hasSizes |= !argument.greatestSizes.empty();
    hasRanges |= argument.leastSizes != argument.greatestSizes;
  }
  Builder builder(module);
  for (auto [name, field] : kRangeAttributes) {
    if (name == kInputShapesAttrName ? !hasSizes : !hasRanges)
      continue;
    SmallVector<Attribute> shapes;
    for (const ProgramArgument &argument : arguments)
      shapes.push_back(builder.getDenseI64ArrayAttr(argument.*field));
    module->setAttr(name, builder.getArrayAttr(shapes));
  }
}

static void writeNames(ModuleOp module, StringRef attribute,
                       ArrayRef<std::string> names) {
  if (!llvm::all_of(names, std::mem_fn(&std::string::empty)))
    module->setAttr(attribute, Builder(module).getStrArrayAttr(
                                   llvm::to_vector_of<StringRef>(names)));
}

static LogicalResult askCaller(Location loc, const CompileOptions &options,
                               MutableArrayRef<ProgramArgument> arguments) {
  if (options.describeArguments)
    if (llvm::Error error = options.describeArguments(arguments))
      return emitError(loc, toString(std::move(error)));
  return success();
}

LogicalResult attachInterface(ModuleOp module, const CompileOptions &options) {
  FailureOr<Operation *> main = chooseEntry(module, options.entry);
  if (failed(main) || !*main || (*main)->getRegion(0).empty())
    return main;
  std::vector<ProgramArgument> arguments =
      listArguments(*main, options.keepsNames);
  readRanges(module, arguments);
  if (failed(askCaller((*main)->getLoc(), options, arguments)))
    return failure();
  writeRanges(module, arguments);
  SmallVector<std::string> names;
  SmallVector<int64_t> weights;
  for (auto [position, argument] : llvm::enumerate(arguments)) {
    names.push_back(argument.name);
    if (argument.isWeight)
      weights.push_back(static_cast<int64_t>(position));
  }
  writeNames(module, kArgumentNamesAttrName, names);
  writeNames(module, kResultNamesAttrName, listResultNames(*main, options));
  if (!weights.empty())
    module->setAttr(kWeightsAttrName, Builder(module).getI64ArrayAttr(weights));
  return success();
}

LogicalResult checkInterface(exec::ProgramOp program,
                             const CompileOptions &options) {
  if (!options.entry.empty() && options.entry != "main")
    return program.emitError("the program's buffers are planned, so its entry "
                             "is 'main', and cannot be '")
           << escapeControls(options.entry) << "'";
  std::vector<ProgramArgument> arguments;
  bool listsSizes = false;
  for (auto input : program.getInputs().getAsRange<exec::ParameterAttr>()) {
    listsSizes |= static_cast<bool>(input.getLeastShape());
    arguments.push_back({.name = input.getName().str(),
                         .declaredSizes = input.getType().getShape().vec(),
                         .isWeight = static_cast<bool>(input.getWeight())});
  }
  // Every size is declared, so the caller can only agree or fail.
  return askCaller(program.getLoc(), options,
                   MutableArrayRef(arguments).drop_back(listsSizes ? 1 : 0));
}

namespace {
struct ApplyNamesPass : impl::ApplyNamesPassBase<ApplyNamesPass> {
  ArrayRef<Attribute> take(StringRef name) {
    auto list =
        dyn_cast_if_present<ArrayAttr>(getOperation()->removeAttr(name));
    return list ? list.getValue() : ArrayRef<Attribute>();
  }

  static void setNames(ArrayRef<Attribute> names,
                       MutableArrayRef<DictionaryAttr> all) {
    for (auto [name, attributes] : llvm::zip(names, all)) {
      if (getText(name).empty())
        continue;
      NamedAttrList list(attributes);
      list.set(kNameAttrName, name);
      attributes = list.getDictionary(name.getContext());
    }
  }

  void runOnOperation() override {
    auto main = getOperation().lookupSymbol<func::FuncOp>("main");
    ArrayRef<Attribute> argumentNames = take(kArgumentNamesAttrName),
                        resultNames = take(kResultNamesAttrName),
                        weights = take(kWeightsAttrName);
    if (!main ||
        argumentNames.size() + resultNames.size() + weights.size() == 0)
      return markAllAnalysesPreserved();
    SmallVector<DictionaryAttr> arguments, results;
    main.getAllArgAttrs(arguments);
    main.getAllResultAttrs(results);
    setNames(argumentNames, arguments);
    setNames(resultNames, results);
    FunctionType declared = getDeclaredType(main);
    for (Attribute weight : weights) {
      auto number = dyn_cast<IntegerAttr>(weight);
      uint64_t position =
          number ? number.getValue().getLimitedValue() : UINT64_MAX;
      if (position >= arguments.size()) {
        main.emitError("expected the position of an argument in '")
            << kWeightsAttrName << "', but got " << weight;
        return signalPassFailure();
      }
      NamedAttrList list(arguments[position]);
      if (!list.get(kWeightAttrName))
        list.set(kWeightAttrName, TypeAttr::get(declared.getInput(position)));
      if (!list.get(kMustAliasAttrName))
        list.erase(kAliasesAttrName);
      arguments[position] = list.getDictionary(&getContext());
    }
    main.setAllArgAttrs(arguments);
    main.setAllResultAttrs(results);
    if (failed(verifySignature(main)))
      signalPassFailure();
  }
};
} // namespace

//===----------------------------------------------------------------------===//
// Editing weights
//===----------------------------------------------------------------------===//

WeightEditor::WeightEditor(func::FuncOp function)
    : function(function), declaredTypes(getDeclaredType(function).getInputs()) {
  function.getAllArgAttrs(attributes);
  listsSizes = llvm::any_of(attributes, [](DictionaryAttr entries) {
    return entries.contains(kLeastShapeAttrName);
  });
}

BlockArgument WeightEditor::add(Type type, DictionaryAttr entries,
                                Location loc) {
  unsigned position = attributes.size() - (listsSizes ? 1 : 0);
  attributes.insert(attributes.begin() + position, entries);
  declaredTypes.insert(declaredTypes.begin() + position, type);
  return function.front().insertArgument(position, type, loc);
}

void WeightEditor::replace(BlockArgument argument, Type type,
                           DictionaryAttr entries) {
  argument.setType(type);
  attributes[argument.getArgNumber()] = entries;
  declaredTypes[argument.getArgNumber()] = type;
}

void WeightEditor::finish() {
  MLIRContext *context = function.getContext();
  if (function->hasAttr(kDeclaredTypeAttrName))
    function->setAttr(
        kDeclaredTypeAttrName,
        TypeAttr::get(FunctionType::get(
            context, declaredTypes, getDeclaredType(function).getResults())));
  function.setFunctionType(FunctionType::get(
      context, function.front().getArgumentTypes(), function.getResultTypes()));
  function.setAllArgAttrs(attributes);
}

} // namespace treadle
