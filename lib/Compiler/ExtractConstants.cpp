//===- ExtractConstants.cpp - Turn large constants into weights -----------===//

#include "Codegen/Host/DataBuilder.h"
#include "Compiler/Interface.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

using namespace mlir;

namespace treadle {

/// A smaller constant takes less than a page of the code, where it can still be
/// folded.
static constexpr int64_t kMinExtractedBytes = 4096;

static bool isWorthExtracting(DenseElementsAttr value) {
  // Safetensors has no c128.
  return !value.isSplat() &&
         countBytes(value.getType()) >= kMinExtractedBytes &&
         codegen::getElementCode(value.getElementType()) != TreadleC128;
}

static ExtractedConstant describeConstant(DenseElementsAttr value) {
  std::string bytes = codegen::getBytes(value), type;
  llvm::raw_string_ostream(type) << value.getType();
  llvm::BLAKE3 hash;
  hash.update(type);
  hash.update(bytes);
  return {ExtractedConstant::kNamePrefix.str() +
              llvm::toHex(hash.final<12>(), /*LowerCase=*/true),
          codegen::getElementCode(value.getElementType()),
          value.getType().getShape().vec(), std::move(bytes)};
}

static void extractFrom(func::FuncOp main,
                        std::vector<ExtractedConstant> &constants) {
  WeightEditor editor(main);
  Builder builder(main);
  DenseMap<Attribute, Value> weights;
  main.walk([&](ConstantOp op) {
    if (op->use_empty() || !isWorthExtracting(op.getValue()) ||
        op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>() != main)
      return;
    Value &weight = weights[op.getValue()];
    if (!weight) {
      constants.push_back(describeConstant(op.getValue()));
      weight = editor.add(
          op.getType(),
          builder.getDictionaryAttr(
              {builder.getNamedAttr(
                   kNameAttrName, builder.getStringAttr(constants.back().name)),
               builder.getNamedAttr(kWeightAttrName,
                                    TypeAttr::get(op.getType()))}),
          op.getLoc());
    }
    op.replaceAllUsesWith(weight);
    op.erase();
  });
  editor.finish();
}

llvm::Expected<std::string>
extractConstants(Program program, CompileOptions &options,
                 std::vector<ExtractedConstant> &constants) {
  if (options.partitions != 1)
    return llvm::createStringError("error: constants cannot become weights in "
                                   "a program for several devices");
  std::string bytecode;
  bool isWritten = false;
  // By then every call has been inlined, and no constant has been packed.
  if (llvm::Error error =
          inspectAfterStage(program, "shard", options, [&](Operation *module) {
            extractFrom(
                cast<ModuleOp>(module).lookupSymbol<func::FuncOp>("main"),
                constants);
            llvm::raw_string_ostream stream(bytecode);
            isWritten = succeeded(writeBytecodeToFile(module, stream));
          }))
    return error;
  if (!isWritten)
    return llvm::createStringError(
        "error: the program cannot be written as bytecode");
  options.entry.clear();
  options.describeArguments = nullptr;
  options.resultNames.clear();
  options.argumentLayouts.clear();
  options.resultLayouts.clear();
  return bytecode;
}

} // namespace treadle
