//===- ShardingOps.cpp - Annotations and collectives ----------------------===//

#include "treadle/Dialect/Treadle/IR/ShardingOps.h"
#include "Dialect/Treadle/IR/Combiners.h"

#include "Dialect/Treadle/IR/Constraints.h"
#include "Dialect/Treadle/IR/Syntax.h"

using namespace mlir;

namespace treadle {

DenseIntElementsAttr getGroupsAttr(MLIRContext *context,
                                   ArrayRef<int64_t> devices, int64_t size) {
  int64_t count = size == 0 ? 0 : std::ssize(devices) / size;
  return DenseIntElementsAttr::get(
      RankedTensorType::get({count, size}, IntegerType::get(context, 64)),
      devices);
}

/// `[[0, 1], [2, 3]]`
static ParseResult parseGroups(OpAsmParser &parser,
                               DenseIntElementsAttr &groups) {
  constexpr auto kSquare = AsmParser::Delimiter::Square;
  SmallVector<int64_t> devices;
  std::optional<size_t> size;
  auto parseGroup = [&]() -> ParseResult {
    SMLoc start = parser.getCurrentLocation();
    size_t before = devices.size();
    if (parser.parseCommaSeparatedList(kSquare, [&] {
          return parser.parseInteger(devices.emplace_back());
        }))
      return failure();
    if (size && *size != devices.size() - before)
      return parser.emitError(start, "expected groups of one size");
    size = devices.size() - before;
    return success();
  };
  if (parser.parseCommaSeparatedList(kSquare, parseGroup))
    return failure();
  groups = getGroupsAttr(parser.getContext(), devices, size.value_or(2));
  return success();
}

static void printGroups(OpAsmPrinter &printer, Operation *,
                        DenseIntElementsAttr groups) {
  auto devices = llvm::to_vector(groups.getValues<int64_t>());
  int64_t size = groups.getType().getDimSize(1);
  printer << '[';
  for (int64_t first = 0; first < groups.size(); first += size)
    printer << (first ? ", [" : "[") << ArrayRef(devices).slice(first, size)
            << ']';
  printer << ']';
}

} // namespace treadle

#define GET_OP_CLASSES
#include "treadle/Dialect/Treadle/IR/ShardingOps.cpp.inc"

namespace treadle {

void TreadleDialect::addShardingOps() {
  addOperations<
#define GET_OP_LIST
#include "treadle/Dialect/Treadle/IR/ShardingOps.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// Before partitioning
//===----------------------------------------------------------------------===//

LogicalResult ConstrainOp::verify() {
  return success(!getSharding().isOnMesh() ||
                 Constraint(*this, "constrain_c1")
                     .equal("the rank of the sharding",
                            getSharding().getDimensions().size(),
                            getType().getRank()));
}

/// Checks the shardings of the types `whole`, and appends the types of their
/// shards along the manual axes.
static bool cutManually(ManualOp op, TypeRange whole, ArrayAttr shardings,
                        MeshAttr &mesh, SmallVectorImpl<Type> &shards) {
  Constraint fits(op, "manual_c1"), leads(op, "manual_c3");
  if (!fits.equal("the number of shardings", shardings.size(), whole.size()))
    return false;
  for (auto [type, sharding] :
       llvm::zip(whole, shardings.getAsRange<ShardingAttr>())) {
    if (!sharding.isOnMesh() || (mesh && mesh != sharding.getMesh()))
      return fits.fail("shardings on one mesh", "another");
    mesh = sharding.getMesh();
    SmallVector<int64_t> shape(cast<ShapedType>(type).getShape());
    if (!fits.equal("the rank of a sharding", sharding.getDimensions().size(),
                    shape.size()))
      return false;
    for (auto [size, split] : llvm::zip(shape, sharding.getDimensions())) {
      bool isPastFreeAxis = false;
      for (StringAttr axis : split.getAxes()) {
        if (!llvm::is_contained(op.getAxes(), axis)) {
          isPastFreeAxis = true;
          continue;
        }
        int64_t count = mesh.getSizes()[*mesh.findAxis(axis)];
        if (isPastFreeAxis || size % count != 0)
          return leads.fail("manual axes that come first and divide " +
                                toString(TypeRange(type)),
                            "\"" + axis.getValue() + "\"");
        size /= count;
      }
    }
    shards.push_back(cast<ShapedType>(type).clone(shape));
  }
  return true;
}

LogicalResult ManualOp::verify() {
  MeshAttr mesh;
  SmallVector<Type> arguments, yielded;
  if (!cutManually(*this, getInputs().getTypes(), getInShardings(), mesh,
                   arguments) ||
      !cutManually(*this, getResultTypes(), getOutShardings(), mesh, yielded))
    return failure();
  DenseSet<StringAttr> seen;
  for (StringAttr axis : getAxes().getAsRange<StringAttr>())
    if (!seen.insert(axis).second || (mesh && !mesh.findAxis(axis)))
      return success(Constraint(*this, "manual_c2")
                         .fail("distinct axes of the mesh",
                               "\"" + axis.getValue() + "\""));
  return success(Constraint(*this, "manual_c4")
                     .region("the body", getBody(), arguments, yielded));
}

//===----------------------------------------------------------------------===//
// Between devices
//===----------------------------------------------------------------------===//

LogicalResult PartitionIdOp::verify() {
  Type number = IntegerType::get(getContext(), 32, IntegerType::Unsigned);
  return success(Constraint(*this, "partition_id_c1")
                     .equal("the result", TypeRange(getType()),
                            TypeRange(getRankZeroType(number))));
}

/// Checks that every `step`th device, starting at `first`, is distinct. With
/// `mayPad`, an entry of -1 stands for no device.
static bool areDistinct(const Constraint &constraint,
                        DenseIntElementsAttr groups, int64_t first,
                        int64_t step, bool mayPad = false) {
  DenseSet<int64_t> seen;
  auto devices = groups.getValues<int64_t>();
  for (int64_t i = first; i < groups.size(); i += step)
    if (!(mayPad && devices[i] == -1) &&
        (devices[i] < 0 || devices[i] > INT32_MAX ||
         !seen.insert(devices[i]).second))
      return constraint.fail("distinct devices", Twine(devices[i]));
  return true;
}

static bool verifyGroups(Operation *op, DenseIntElementsAttr groups) {
  Constraint constraint(op, "collective_c1");
  return constraint.within("the number of devices", groups.size(), 1) &&
         areDistinct(constraint, groups, 0, 1, /*mayPad=*/isa<AllReduceOp>(op));
}

static bool verifyPairs(Operation *op, DenseIntElementsAttr pairs) {
  Constraint constraint(op, "permute_c1");
  return constraint.equal("the size of a pair", pairs.getType().getDimSize(1),
                          2) &&
         areDistinct(constraint, pairs, 0, 2) &&
         areDistinct(constraint, pairs, 1, 2);
}

static bool verifyCombiner(Operation *op, Combiner combiner) {
  Type element = getElementTypeOrSelf(op->getOperand(0));
  bool isBitwise = combiner >= Combiner::And;
  return (isComplex(element) ? combiner == Combiner::Add
                             : !isBitwise || element.isInteger()) ||
         Constraint(op, "collective_c2")
             .fail("a way to combine " + toString(TypeRange(element)),
                   stringifyCombiner(combiner));
}

static bool verifyExchange(Operation *op, DenseIntElementsAttr groups,
                           std::optional<int64_t> cut,
                           std::optional<int64_t> join) {
  if (!verifyGroups(op, groups))
    return false;
  int64_t members = groups.getType().getDimSize(1);
  SmallVector<int64_t> shape(getShape(op->getOperand(0)));
  Constraint fits(op, "collective_c3");
  for (std::optional<int64_t> dimension : {cut, join})
    if (dimension &&
        !fits.within("a dimension", *dimension, 0, std::ssize(shape) - 1))
      return false;
  if (cut && shape[*cut] % members != 0)
    return fits.fail("a multiple of " + Twine(members) + " to cut",
                     Twine(shape[*cut]));
  if (cut)
    shape[*cut] /= members;
  if (join)
    shape[*join] = std::min<uint64_t>(
        llvm::SaturatingMultiply<uint64_t>(shape[*join], members),
        kElementLimit);
  return Constraint(op, "collective_c4")
      .equal("the result", op->getResultTypes(),
             TypeRange(withShape(op->getOperands(), shape)));
}

LogicalResult AllReduceOp::verify() {
  return success(verifyGroups(*this, getGroups()) &&
                 verifyCombiner(*this, getCombiner()));
}

LogicalResult ReduceScatterOp::verify() {
  return success(verifyExchange(*this, getGroups(), getDimension(), {}) &&
                 verifyCombiner(*this, getCombiner()));
}

LogicalResult AllGatherOp::verify() {
  return success(verifyExchange(*this, getGroups(), {}, getDimension()));
}

LogicalResult AllToAllOp::verify() {
  return success(verifyExchange(*this, getGroups(), getCut(), getJoin()));
}

LogicalResult CollectiveBroadcastOp::verify() {
  return success(verifyGroups(*this, getGroups()));
}

LogicalResult PermuteOp::verify() {
  return success(verifyPairs(*this, getGroups()));
}

LogicalResult SendOp::verify() {
  return success(verifyPairs(*this, getGroups()));
}

LogicalResult ReceiveOp::verify() {
  return success(verifyPairs(*this, getGroups()));
}

} // namespace treadle
