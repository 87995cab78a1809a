//===- Xla.cpp - Ops that TensorFlow has only for XLA ---------------------===//

#include "Conversion/Graph/Ops/Families.h"
#include "Conversion/Passes.h"
#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Import/JaxExport.h"
#include "Import/ReadModule.h"
#include "Import/StableHLO.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle::graph {

/// The versions of the calling convention that this follows.
constexpr int64_t kFirstModuleVersion = 4, kLastModuleVersion = 10;

static ArrayRef<Attribute> getList(Node &n, StringRef name) {
  auto list = dyn_cast_if_present<ArrayAttr>(n.find(name));
  return list ? list.getValue() : ArrayRef<Attribute>();
}

/// Returns the platforms that the module was lowered for, in lower case. As in
/// TensorFlow, it must be meant for one that can run it, unless it says that
/// this is not to be checked.
static SmallVector<std::string> readPlatforms(Node &n) {
  SmallVector<std::string> platforms;
  for (Attribute platform : getList(n, "platforms"))
    if (auto name = dyn_cast<StringAttr>(platform))
      platforms.push_back(name.strref().lower());
  auto isOurs = [](StringRef name) {
    return llvm::is_contained({"cpu", "cuda", "treadle", "treadle_cuda"}, name);
  };
  n.require(platforms.empty() || llvm::any_of(platforms, isOurs) ||
                llvm::is_contained(getList(n, "disabled_checks"),
                                   n.getBuilder().getStringAttr("platform")),
            "expected a module for cpu or cuda, but it is only for " +
                llvm::join(platforms, ", ") +
                "; convert it again for one of those, or disable its check "
                "of the platform");
  return platforms;
}

/// Converts the node's StableHLO for the shapes of its inputs, and returns the
/// bytecode of one function. The work has a context of its own, as the graph's
/// may be running a pass, and then cannot load the dialects of the reader.
static std::string convertModule(Node &n, ArrayRef<Array> inputs) {
  DialectRegistry dialects;
  dialects.insert<TreadleDialect>();
  registerStableHLOReader(dialects);
  MLIRContext context(dialects, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  ScopedDiagnosticHandler report(&context, [&](Diagnostic &error) {
    if (error.getSeverity() == DiagnosticSeverity::Error)
      n.fail("in its StableHLO: " + error.str());
  });

  SmallVector<std::string> platforms = readPlatforms(n);
  if (n.hasFailed())
    return {};
  // The reader of bytecode needs aligned memory.
  auto source = llvm::MemoryBuffer::getMemBufferCopy(n.get<StringRef>("module"),
                                                     "module");
  OwningOpRef<ModuleOp> module = readModule(*source, &context);
  if (!module || failed(fixPlatformIndex(
                     *module, llvm::to_vector_of<StringRef>(platforms), "cpu")))
    return {};

  Builder builder(&context);
  module.get()->setAttr(
      kInputShapesAttrName,
      builder.getArrayAttr(
          llvm::map_to_vector(inputs, [&](Array input) -> Attribute {
            return builder.getDenseI64ArrayAttr(input.shape());
          })));
  PassManager convert(&context), flatten(&context);
  convert.addPass(createConvertStableHLOToTreadlePass());
  flatten.addPass(createInlinePass());
  if (failed(convert.run(*module)) || failed(verify(*module)) ||
      failed(flatten.run(*module)) ||
      !n.require(countPartitions(*module) * countReplicas(*module) == 1,
                 "expected a module for one device"))
    return {};
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  (void)writeBytecodeToFile(*module, stream);
  return bytes;
}

/// This is what `jax2tf` makes. The module's ops become part of the program.
static Outputs lowerCallModule(Node &n) {
  Arrays inputs = n.getNumInputs() == 0 ? Arrays() : n.inputs();
  auto version = n.get<int64_t>("version");
  n.require(version >= kFirstModuleVersion && version <= kLastModuleVersion,
            "expected a version from " + Twine(kFirstModuleVersion) + " to " +
                Twine(kLastModuleVersion) + ", but got " + Twine(version));
  n.require(getList(n, "dim_args_spec").empty(),
            "attribute 'dim_args_spec' is not supported");
  if (!n.require(getList(n, "function_list").empty() &&
                     !n.get("has_token_input_output", false),
                 "a module that calls back into TensorFlow is not supported"))
    return {};
  std::string bytes = convertModule(n, inputs);
  if (!n.require(!bytes.empty(), "cannot read its StableHLO"))
    return {};
  OwningOpRef<ModuleOp> module =
      parseSourceString<ModuleOp>(bytes, n.getBuilder().getContext());
  if (!n.require(static_cast<bool>(module), "cannot read its StableHLO"))
    return {};

  Block &body = module->lookupSymbol<func::FuncOp>("main").front();
  auto arguments = llvm::to_vector_of<Value>(inputs);
  TypeRange given = ValueRange(arguments).getTypes();
  if (!n.require(llvm::equal(body.getArgumentTypes(), given),
                 "expected inputs of the types " +
                     toString(TypeRange(body.getArgumentTypes())) +
                     ", but got " + toString(given)))
    return {};
  IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  for (Operation &op : body.without_terminator())
    n.getBuilder().clone(op, mapping)->walk([&](Operation *copy) {
      copy->setLoc(n.getLoc());
    });

  Outputs outputs;
  SmallVector<Attribute> elements;
  for (Value result : body.back().getOperands()) {
    outputs.push_back(Array(n, mapping.lookup(result)));
    elements.push_back(TypeAttr::get(getElementTypeOrSelf(result)));
  }
  n.require(getList(n, "Tout") == ArrayRef(elements),
            "expected results of fixed shapes, and of the types that attribute "
            "'Tout' says, but got " +
                toString(TypeRange(body.back().getOperandTypes())));
  return outputs;
}

/// The entries of a vector that has a position for each axis of input 0.
static Arrays readStarts(Node &n, size_t input) {
  requireShape(n[input], n[0].rank(), "the starts");
  return llvm::map_to_vector(range(n[0].rank()), [&](int64_t axis) {
    return pick(n[input], 0, axis);
  });
}

void addXlaOps(OpRegistry &ops) {
  ops.beginFamily("Structure");
  ops.add("XlaCallModule", kVariadic, lowerCallModule);
  ops.beginFamily("Slices");
  ops.add("XlaDynamicSlice", 3, [](Node &n) {
    return dynamicSlice(n[0], readStarts(n, 1), n.integers(2, n[0].rank()));
  });
  ops.add("XlaDynamicUpdateSlice", 3,
          [](Node &n) { return dynamicUpdate(n[0], n[1], readStarts(n, 2)); });
}

} // namespace treadle::graph
