//===- ProgramOp.cpp - A program's signature and its buffer plan ----------===//

#include "Dialect/Exec/IR/Liveness.h"
#include "Dialect/Exec/IR/Ops.h"
#include "Dialect/Treadle/IR/Signature.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <map>

using namespace mlir;

namespace treadle::exec {

ParameterAttr ProgramOp::getParameter(unsigned position) {
  size_t numInputs = getInputs().size();
  return cast<ParameterAttr>(position < numInputs
                                 ? getInputs()[position]
                                 : getOutputs()[position - numInputs]);
}

SmallVector<ParameterAttr> ProgramOp::getParameters() {
  auto parameters = llvm::to_vector(getInputs().getAsRange<ParameterAttr>());
  llvm::append_range(parameters, getOutputs().getAsRange<ParameterAttr>());
  return parameters;
}

//===----------------------------------------------------------------------===//
// Syntax
//===----------------------------------------------------------------------===//

void ProgramOp::getAsmBlockArgumentNames(Region &region,
                                         OpAsmSetValueNameFn setName) {
  for (BlockArgument buffer : region.getArguments().drop_front(
           std::min<size_t>(getInputs().size(), region.getNumArguments())))
    setName(buffer, "result" + std::to_string(buffer.getArgNumber() -
                                              getInputs().size()));
}

ParseResult ProgramOp::parse(OpAsmParser &parser, OperationState &state) {
  Builder &b = parser.getBuilder();
  SmallVector<OpAsmParser::Argument> buffers;
  auto parseParameters = [&](ArrayAttr &list) -> ParseResult {
    SmallVector<Attribute> parameters;
    auto parseOne = [&]() -> ParseResult {
      OpAsmParser::Argument &buffer = buffers.emplace_back();
      buffer.type = b.getType<BufferType>();
      ParameterAttr parameter;
      if (parser.parseArgument(buffer) || parser.parseColon() ||
          parser.parseCustomAttributeWithFallback(parameter))
        return failure();
      parameters.push_back(parameter);
      return success();
    };
    if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseOne))
      return failure();
    list = b.getArrayAttr(parameters);
    return success();
  };
  Properties &properties = state.getOrAddProperties<Properties>();
  Region &body = *state.addRegion();
  if (parser.parseSymbolName(properties.sym_name) ||
      parseParameters(properties.inputs) || parser.parseArrow() ||
      parseParameters(properties.outputs) || parser.parseKeyword("arena") ||
      parser.parseAttribute(properties.arena_bytes, b.getI64Type()))
    return failure();
  SMLoc place = parser.getCurrentLocation();
  if (parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      failed(verifyInherentAttrs(state.name, state.attributes,
                                 [&] { return parser.emitError(place); })) ||
      parser.parseRegion(body, buffers))
    return failure();
  if (body.empty())
    body.emplaceBlock();
  return success();
}

void ProgramOp::print(OpAsmPrinter &printer) {
  auto printParameters = [&](ValueRange buffers, ArrayAttr parameters) {
    printer << '(';
    llvm::interleaveComma(
        llvm::zip(buffers, parameters.getAsRange<ParameterAttr>()), printer,
        [&](auto pair) {
          printer << std::get<0>(pair) << ": ";
          printer.printStrippedAttrOrType(std::get<1>(pair));
        });
    printer << ')';
  };
  ValueRange buffers = getBody()->getArguments();
  printer << ' ';
  printer.printSymbolName(getSymName());
  printParameters(buffers, getInputs());
  printer << " -> ";
  printParameters(buffers.drop_front(getInputs().size()), getOutputs());
  printer << " arena " << getArenaBytes();
  SmallVector<StringRef> elided = {getSymNameAttrName(), getInputsAttrName(),
                                   getOutputsAttrName(),
                                   getArenaBytesAttrName()};
  if (getReplicas() == 1)
    elided.push_back(getReplicasAttrName());
  if (getPartitions() == 1)
    elided.push_back(getPartitionsAttrName());
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(), elided);
  printer << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false);
}

//===----------------------------------------------------------------------===//
// The signature
//===----------------------------------------------------------------------===//

static bool isValidArray(ParameterAttr parameter) {
  DenseI64ArrayAttr layout = parameter.getLayout();
  return isTensorType(parameter.getType()) &&
         (!layout || (layout.size() == parameter.getType().getRank() &&
                      isPermutationVector(layout.asArrayRef())));
}

/// The runtime checks the numbers in these lists when it loads the executable.
static bool fitsPartitions(ParameterAttr parameter, int64_t partitions) {
  ShardsAttr shards = parameter.getShards();
  if (!shards)
    return partitions == 1;
  return partitions > 1 &&
         shards.getWhole().getElementType() ==
             parameter.getType().getElementType() &&
         shards.getWhole().getRank() == shards.getGrid().size() &&
         shards.getShard().size() == partitions &&
         (!shards.getPartial() || shards.getPartial().size() == partitions);
}

/// Whether the last of the parameters lists the dynamic sizes of the others, if
/// they have any.
static bool listsSizes(ArrayRef<ParameterAttr> parameters) {
  int64_t count = 0;
  bool hasAny = false;
  for (ParameterAttr parameter : parameters) {
    DenseI64ArrayAttr least = parameter.getLeastShape();
    hasAny |= static_cast<bool>(least);
    if (least &&
        !llvm::equal(least.asArrayRef(), parameter.getType().getShape(),
                     [&](int64_t size, int64_t bound) {
                       count += size < bound;
                       return size >= 0 && size <= bound;
                     }))
      return false;
  }
  if (!hasAny)
    return true;
  ParameterAttr last = parameters.back();
  return count != 0 && !last.getWeight() && !last.getLeastShape() &&
         last.getAliases() == -1 &&
         last.getType().getElementType().isInteger(64) &&
         last.getType().getShape() == ArrayRef(count) &&
         (!last.getEqualSizes() || last.getEqualSizes().size() == count);
}

static LogicalResult verifySizesAndWeights(ProgramOp program,
                                           ArrayRef<ParameterAttr> parameters) {
  size_t numInputs = program.getInputs().size();
  if (!listsSizes(parameters.take_front(numInputs)) ||
      !listsSizes(parameters.drop_front(numInputs)))
    return program.emitOpError(
        "expected least shapes within their types, and a last parameter that "
        "lists the dynamic sizes (program_c9)");
  for (auto [position, parameter] : llvm::enumerate(parameters))
    if (Type weight = parameter.getWeight();
        weight && (position >= numInputs || parameter.getLeastShape() ||
                   parameter.getShards() || parameter.getAliases() != -1 ||
                   !haveSameBytes(weight, parameter.getType())))
      return program.emitOpError("expected a weight to be a static, whole and "
                                 "borrowed argument of its size, but got ")
             << parameter << " (program_c10)";
  return success();
}

LogicalResult ProgramOp::verify() {
  SmallVector<ParameterAttr> parameters = getParameters();
  Block &body = *getBody();
  if (body.getNumArguments() != parameters.size() ||
      !llvm::all_of(body.getArgumentTypes(), llvm::IsaPred<BufferType>))
    return emitOpError("expected a buffer for each parameter (program_c1)");
  for (ParameterAttr parameter : parameters) {
    if (!isValidArray(parameter))
      return emitOpError("expected a static tensor and an order of its "
                         "dimensions, but got ")
             << parameter << " (program_c1)";
    if (!fitsPartitions(parameter, getPartitions()))
      return emitOpError("expected shards for ")
             << getPartitions() << " partitions, but got " << parameter
             << " (program_c3)";
  }
  if (auto assignment = getDeviceAssignment();
      assignment && assignment->size() != llvm::SaturatingMultiply<uint64_t>(
                                              getReplicas(), getPartitions()))
    return emitOpError("expected a device for each replica and partition "
                       "(program_c3)");
  if (getPartition() >= getPartitions())
    return emitOpError("expected a partition below ")
           << getPartitions() << ", but got " << *getPartition()
           << " (program_c3)";

  size_t numInputs = getInputs().size();
  DenseSet<int64_t> aliased;
  for (auto [position, parameter] : llvm::enumerate(parameters)) {
    int64_t result = parameter.getAliases();
    if (result == -1 && !parameter.getMustAlias())
      continue;
    if (position >= numInputs || result < 0 ||
        std::cmp_greater_equal(result, getOutputs().size()) ||
        !aliased.insert(result).second ||
        countBytes(parameter.getType()) !=
            countBytes(parameters[numInputs + result].getType()) ||
        !body.getArgument(position).use_empty())
      return emitOpError("expected parameter ")
             << position
             << " to be an unused argument that aliases a result of its own, "
                "and of its size (program_c2)";
  }
  return verifySizesAndWeights(*this, parameters);
}

//===----------------------------------------------------------------------===//
// The buffer plan
//===----------------------------------------------------------------------===//

/// A result that nothing writes would show the caller stale memory.
static LogicalResult verifyResultsAreWritten(ProgramOp program) {
  DenseSet<int64_t> aliased;
  for (auto input : program.getInputs().getAsRange<ParameterAttr>())
    aliased.insert(input.getAliases());
  for (auto [number, result] :
       llvm::enumerate(program.getBody()->getArguments().drop_front(
           program.getInputs().size())))
    if (getBufferBytes(result) != 0 && !aliased.contains(number) &&
        llvm::none_of(result.getUses(), isWrite))
      return program.emitOpError("never writes result ")
             << number << " (program_c8)";
  return success();
}

static LogicalResult verifyTemporary(const LiveRange &range,
                                     int64_t arenaBytes) {
  TemporaryOp buffer = range.buffer;
  if (buffer.getOffset() % kBufferAlignment != 0 ||
      buffer.getOffset() > arenaBytes - range.bytes)
    return buffer.emitOpError("expected an offset that is a multiple of ")
           << kBufferAlignment << ", with " << range.bytes
           << " bytes after it in an arena of " << arenaBytes << ", but got "
           << buffer.getOffset() << " (program_c5)";
  // An op lists what it reads before what it writes.
  if (isWrite(
          *llvm::find_if(range.firstUser->getOpOperands(),
                         [&](OpOperand &use) { return use.get() == buffer; })))
    return success();
  return range.firstUser
      ->emitOpError("reads a temporary that nothing has written (program_c6)")
      .attachNote(buffer.getLoc())
      .append("the temporary is defined here");
}

LogicalResult ProgramOp::verifyRegions() {
  WalkResult walk = getRegion().walk<WalkOrder::PreOrder>([](Operation *op) {
    if (isa<CallOp, ConditionOp, ConstantOp, DispatchOp, RepeatOp, SwitchOp,
            TemporaryOp, WhileOp>(op))
      return WalkResult::advance();
    return WalkResult(op->emitOpError("cannot be in a program (program_c4)"));
  });
  if (walk.wasInterrupted())
    return failure();

  // Visit the temporaries as they become live. `holders` has, by offset, the
  // last one to have been put at each place, so its entries are disjoint. A new
  // temporary evicts those that it overlaps, all of which must be dead.
  Liveness liveness(*this);
  std::map<int64_t, const LiveRange *> holders;
  for (const LiveRange &range : liveness.ranges) {
    if (failed(verifyTemporary(range, getArenaBytes())))
      return failure();
    TemporaryOp buffer = range.buffer;
    int64_t begin = buffer.getOffset(), end = begin + range.bytes;
    auto next = holders.lower_bound(end);
    while (next != holders.begin()) {
      auto [otherBegin, other] = *std::prev(next);
      if (otherBegin + other->bytes <= begin)
        break;
      if (other->last >= range.first)
        return buffer
            .emitOpError("overlaps a temporary that is live at the same time "
                         "(program_c7)")
            .attachNote(other->buffer->getLoc())
            .append("that one has the bytes from ", otherBegin, " to ",
                    otherBegin + other->bytes);
      holders.erase(otherBegin);
    }
    holders[begin] = &range;
  }
  return verifyResultsAreWritten(*this);
}

} // namespace treadle::exec
