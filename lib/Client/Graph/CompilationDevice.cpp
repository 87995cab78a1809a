//===- CompilationDevice.cpp - Lowers kernels -----------------------------===//

#include "Client/Graph/Values.h"
#include "Client/Graph/Workspace.h"
#include "Conversion/Graph/LowerGraph.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "Import/GraphDef/GraphDef.h"
#include "Runtime/StatusMacros.h"
#include "treadle/CallTargets.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;

namespace treadle {

std::string getDigest(absl::string_view bytes) {
  llvm::BLAKE3 hash;
  hash.update(StringRef(bytes.data(), bytes.size()));
  auto digest = hash.final();
  return {digest.begin(), digest.end()};
}

OpKernel makeKernel(ModuleOp module, std::string graph, std::string name,
                    std::string type) {
  auto code = std::make_shared<const std::string>(toBytecode(module));
  return {std::move(graph), std::move(name), std::move(type), code,
          getDigest(*code)};
}

absl::Status withNames(const absl::Status &status, const OpKernel &kernel) {
  if (status.ok())
    return status;
  absl::Status named(
      status.code(),
      absl::StrReplaceAll(status.message(),
                          {{kGraphPlaceholder, escapeControls(kernel.graph)},
                           {kNodePlaceholder, escapeControls(kernel.name)}}));
  if (auto cut = status.GetPayload(kCutPayload))
    named.SetPayload(kCutPayload, *cut);
  return named;
}

OwningOpRef<ModuleOp> readKernel(const OpKernel &kernel, Workspace &work) {
  Block holder;
  if (failed(readBytecodeFile(
          {*kernel.code, kGraphPlaceholder}, &holder,
          ParserConfig(&work.context, /*verifyAfterParse=*/false))))
    return nullptr;
  auto module = cast<ModuleOp>(holder.front());
  module->remove();
  return module;
}

CompilationDevice::CompilationDevice(std::string type,
                                     const graph::OpRegistry *registry)
    : type(std::move(type)),
      registry(registry ? registry : &graph::OpRegistry::getBuiltin()) {}

absl::StatusOr<TensorHandle>
CompilationDevice::makeTensorFromProto(absl::string_view) const {
  return absl::InvalidArgumentError(
      absl::StrCat(getName(), " holds no data, so it cannot make a tensor"));
}

static absl::StatusOr<DenseElementsAttr> readElements(const StoredValue &value,
                                                      RankedTensorType type) {
  TREADLE_ASSIGN_OR_RETURN(auto buffer, value.read());
  TREADLE_ASSIGN_OR_RETURN(std::byte * data, buffer->materialize());
  DenseElementsAttr elements = graph::toElements(
      type, {reinterpret_cast<char *>(data), buffer->getSize()});
  value.weights.getFile().release(value.name);
  return elements;
}

/// Makes constants and weights of the lowered function's stored arguments, and
/// adds them to the leaves that a caller does not pass.
static absl::Status bindStored(func::FuncOp main, ArrayRef<Type> inputs,
                               const CompilationDevice::StoredLeaves &stored,
                               graph::Signature &signature) {
  auto builder = OpBuilder::atBlockBegin(&main.front());
  SmallVector<DictionaryAttr> attributes;
  main.getAllArgAttrs(attributes);
  BitVector erased(main.getNumArguments());
  SmallVector<size_t> absent;
  size_t leaf = 0;
  unsigned position = 0;
  for (auto [input, inputType] : llvm::enumerate(inputs)) {
    bool isWritten = llvm::binary_search(signature.written, input);
    for (RankedTensorType type : graph::getLeaves(inputType)) {
      absent.push_back(leaf++);
      if (llvm::binary_search(signature.constants, absent.back()))
        continue;
      BlockArgument argument = main.getArgument(position++);
      auto found = stored.values.find(absent.back());
      if (isWritten || found == stored.values.end()) {
        absent.pop_back();
        continue;
      }
      const StoredValue &value = *found->second;
      if (value.shape.getByteSize() > stored.maxConstantBytes) {
        NamedAttrList list(attributes[argument.getArgNumber()]);
        list.set(kNameAttrName, builder.getStringAttr(value.name));
        list.set(kWeightAttrName, TypeAttr::get(type));
        attributes[argument.getArgNumber()] =
            list.getDictionary(main.getContext());
        continue;
      }
      TREADLE_ASSIGN_OR_RETURN(auto elements, readElements(value, type));
      argument.replaceAllUsesWith(
          ConstantOp::create(builder, argument.getLoc(), elements));
      erased.set(argument.getArgNumber());
    }
  }
  main.setAllArgAttrs(attributes);
  signature.constants = std::move(absent);
  return succeeded(main.eraseArguments(erased))
             ? absl::OkStatus()
             : absl::InternalError("cannot remove the stored arguments");
}

/// A kernel is compiled again for new shapes, in a loop that has been cut even
/// for each trip. A seeded node would then repeat its first numbers each time,
/// unless all those programs share its counter.
static void nameRandomSequences(ModuleOp module, const std::string &kernel) {
  module.walk([&](ExternalCallOp call) {
    if (call.getTarget() != TREADLE_RANDOM_STATE)
      return;
    NamedAttrList config(
        dyn_cast_if_present<DictionaryAttr>(call.getConfigAttr()));
    auto seeds = dyn_cast_if_present<DenseI64ArrayAttr>(config.get("seeds"));
    if (!seeds || seeds.asArrayRef() == ArrayRef<int64_t>{0, 0})
      return;
    std::string node = kernel;
    llvm::raw_string_ostream(node) << " " << call.getLoc();
    config.set("sequence", StringAttr::get(call.getContext(),
                                           llvm::toHex(getDigest(node))));
    call.setConfigAttr(config.getDictionary(call.getContext()));
  });
}

absl::StatusOr<CompilationDevice::Lowered> CompilationDevice::lower(
    const OpKernel &kernel, absl::Span<const std::string> inputTypes,
    GetConstant getConstant, const StoredLeaves &stored, uint64_t owner) const {
  if (!kernel.code)
    return absl::InvalidArgumentError("the kernel has no code");
  Workspace work(kGraphPlaceholder);
  OwningOpRef<ModuleOp> code = readKernel(kernel, work);
  if (!code)
    return work.takeError();
  ModuleOp module = *code;
  size_t expected = module.front().getRegion(0).getNumArguments();
  if (inputTypes.size() != expected)
    return absl::InvalidArgumentError(absl::StrCat(
        kGraphPlaceholder, ": expected ", expected, " inputs for '",
        kNodePlaceholder, "', but got ", inputTypes.size()));

  graph::LoweringOptions options;
  options.registry = registry;
  graph::NodeOp cut;
  options.cutBefore = kernel.mayBeCut ? &cut : nullptr;
  for (const std::string &text : inputTypes)
    if (!options.arguments.emplace_back(parseType(text, &work.context)))
      return work.takeError();
  options.getConstant = [&](size_t leaf, RankedTensorType leafType) {
    if (auto found = stored.values.find(leaf); found != stored.values.end())
      return readElements(*found->second, leafType).value_or(nullptr);
    std::optional<absl::string_view> bytes = getConstant(leaf);
    return bytes ? graph::toElements(leafType, {bytes->data(), bytes->size()})
                 : DenseElementsAttr();
  };
  if (failed(graph::checkOpTypes(module, *registry)))
    return work.takeError(absl::StatusCode::kUnimplemented);
  FailureOr<graph::Signature> signature = graph::lowerGraph(module, options);
  if (failed(signature)) {
    absl::Status error = work.takeError();
    if (cut) {
      std::string position = std::to_string(
          std::distance(cut->getBlock()->begin(), cut->getIterator()));
      error.SetPayload(kCutPayload, absl::Cord(absl::string_view(position)));
    }
    return error;
  }

  if (owner != 0)
    nameRandomSequences(module, absl::StrCat(owner, " ", kernel.digest));
  auto main = module.lookupSymbol<func::FuncOp>("main");
  if (!stored.values.empty())
    TREADLE_RETURN_IF_ERROR(
        bindStored(main, options.arguments, stored, *signature));

  Lowered lowered{toBytecode(module),
                  {signature->constants.begin(), signature->constants.end()},
                  {},
                  {signature->written.begin(), signature->written.end()}};
  llvm::append_range(lowered.handles, signature->handles);
  lowered.hasWeights =
      llvm::any_of(llvm::seq(main.getNumArguments()), [&](unsigned position) {
        return static_cast<bool>(main.getArgAttr(position, kWeightAttrName));
      });
  for (Type result : signature->results) {
    auto &[text, leaves] = lowered.outputs.emplace_back();
    llvm::raw_string_ostream(text) << result;
    leaves = graph::getLeaves(result).size();
  }
  return lowered;
}

} // namespace treadle
