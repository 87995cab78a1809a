//===- ProgramSignature.cpp - What callers need to know about a program ---===//

#include "Conversion/Exec/ProgramSignature.h"

#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "Dialect/Treadle/Transforms/StorageTypes.h"

using namespace mlir;
using namespace treadle;

static exec::ShardsAttr getShardsAttr(Builder b, const ShardLayout &shards) {
  return b.getAttr<exec::ShardsAttr>(
      b.getDenseI64ArrayAttr(shards.wholeShape),
      b.getDenseI64ArrayAttr(shards.grid),
      b.getDenseI64ArrayAttr(shards.shardOfPartition),
      shards.numPartials > 1 ? b.getDenseI64ArrayAttr(shards.partialOfPartition)
                             : DenseI64ArrayAttr());
}

static Attribute getParameterAttr(Type type, DictionaryAttr attributes,
                                  exec::ShardsAttr shards) {
  if (!attributes)
    attributes = DictionaryAttr::get(type.getContext());
  auto getText = [&](StringRef name) {
    auto text = attributes.getAs<StringAttr>(name);
    return text ? text.getValue() : "";
  };
  auto alias = attributes.getAs<IntegerAttr>(kAliasesAttrName);
  return exec::ParameterAttr::get(
      type.getContext(), cast<RankedTensorType>(type),
      attributes.getAs<DenseI64ArrayAttr>(kLayoutAttrName), shards,
      getText(kNameAttrName), getText(kMemoryKindAttrName),
      alias ? static_cast<int64_t>(alias.getValue().getZExtValue()) : -1,
      alias && attributes.contains(kMustAliasAttrName));
}

exec::ProgramOp treadle::buildEmptyProgram(OpBuilder &builder,
                                           func::FuncOp function,
                                           int64_t arenaBytes) {
  Operation *module = function->getParentOp();
  int64_t partitions = countPartitions(module);
  FunctionType type = getDeclaredType(function);
  SmallVector<Attribute> inputs, outputs;
  for (auto [i, input] : llvm::enumerate(type.getInputs()))
    inputs.push_back(getParameterAttr(
        input, function.getArgAttrDict(i),
        partitions > 1 ? getShardsAttr(builder, getArgumentShards(function, i))
                       : nullptr));
  for (auto [i, output] : llvm::enumerate(type.getResults()))
    outputs.push_back(getParameterAttr(
        output, function.getResultAttrDict(i),
        partitions > 1 ? getShardsAttr(builder, getResultShards(function, i))
                       : nullptr));

  IntegerAttr partition;
  if (auto given = module->getAttrOfType<IntegerAttr>(kPartitionAttrName))
    partition =
        builder.getI64IntegerAttr(given.getValue().getLimitedValue(INT32_MAX));
  SmallVector<int64_t> assignment = getDeviceAssignment(module);
  auto program = exec::ProgramOp::create(
      builder, function.getLoc(), function.getSymName(),
      builder.getArrayAttr(inputs), builder.getArrayAttr(outputs), arenaBytes,
      function->getAttrOfType<StringAttr>(kArgumentNestingAttrName),
      function->getAttrOfType<StringAttr>(kResultNestingAttrName),
      countReplicas(module), partitions, partition,
      assignment.empty() ? nullptr : builder.getDenseI64ArrayAttr(assignment));
  Block &body = program.getRegion().emplaceBlock();
  for (size_t i = 0; i < inputs.size() + outputs.size(); ++i)
    body.addArgument(builder.getType<exec::BufferType>(), function.getLoc());
  return program;
}

void treadle::dropSignatureAttributes(Operation *module) {
  for (StringRef name :
       {kAssignmentAttrName, kPartitionAttrName, kPartitionedAttrName,
        kPartitionsAttrName, kReplicasAttrName})
    module->removeAttr(name);
}
