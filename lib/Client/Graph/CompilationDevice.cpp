//===- CompilationDevice.cpp - Lowers kernels -----------------------------===//

#include "Client/Graph/Workspace.h"
#include "Conversion/Graph/LowerGraph.h"
#include "Import/GraphDef/GraphDef.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Bytecode/BytecodeReader.h"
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
  return {
      status.code(),
      absl::StrReplaceAll(status.message(),
                          {{kGraphPlaceholder, escapeControls(kernel.graph)},
                           {kNodePlaceholder, escapeControls(kernel.name)}})};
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

absl::StatusOr<CompilationDevice::Lowered>
CompilationDevice::lower(const OpKernel &kernel,
                         absl::Span<const std::string> inputTypes,
                         GetConstant getConstant) const {
  if (!kernel.code)
    return absl::InvalidArgumentError("the kernel has no code");
  Workspace work(kGraphPlaceholder);
  Block holder;
  if (failed(readBytecodeFile(
          {*kernel.code, kGraphPlaceholder}, &holder,
          ParserConfig(&work.context, /*verifyAfterParse=*/false))))
    return work.takeError();
  auto module = cast<ModuleOp>(holder.front());
  size_t expected = module.front().getRegion(0).getNumArguments();
  if (inputTypes.size() != expected)
    return absl::InvalidArgumentError(absl::StrCat(
        kGraphPlaceholder, ": expected ", expected, " inputs for '",
        kNodePlaceholder, "', but got ", inputTypes.size()));

  graph::LoweringOptions options;
  options.registry = registry;
  for (const std::string &text : inputTypes)
    if (!options.arguments.emplace_back(parseType(text, &work.context)))
      return work.takeError();
  options.getConstant = [&](size_t leaf, RankedTensorType leafType) {
    std::optional<absl::string_view> bytes = getConstant(leaf);
    return bytes ? graph::toElements(leafType, {bytes->data(), bytes->size()})
                 : DenseElementsAttr();
  };
  if (failed(graph::checkOpTypes(module, *registry)))
    return work.takeError(absl::StatusCode::kUnimplemented);
  FailureOr<graph::Signature> signature = graph::lowerGraph(module, options);
  if (failed(signature))
    return work.takeError();

  Lowered lowered{toBytecode(module),
                  {signature->constants.begin(), signature->constants.end()},
                  {},
                  {signature->written.begin(), signature->written.end()}};
  for (Type result : signature->results) {
    auto &[text, leaves] = lowered.outputs.emplace_back();
    llvm::raw_string_ostream(text) << result;
    leaves = graph::getLeaves(result).size();
  }
  return lowered;
}

} // namespace treadle
