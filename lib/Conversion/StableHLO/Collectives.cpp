//===- Collectives.cpp - Ops between devices ------------------------------===//

#include "Conversion/StableHLO/Conversions.h"
#include "Conversion/StableHLO/Shardings.h"
#include "Dialect/Treadle/IR/ShardLayout.h"
#include "treadle/Dialect/Treadle/IR/ShardingOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace treadle::stablehlo {

namespace {
/// What the ids in an op's groups refer to. StableHLO calls this the process
/// group mode.
enum class Numbering : uint8_t {
  Replicas,
  Partitions,
  /// Replicas, each with all its partitions.
  WholeReplicas,
  Devices,
};
} // namespace

static bool hasChannel(Converter &c) {
  return c.source->hasAttr("channel_id") && c.integer("channel_id") > 0;
}

/// For the ops that have `use_global_device_ids`.
static Numbering getWideNumbering(Converter &c) {
  Attribute global = c.source->getAttr("use_global_device_ids");
  auto flag = dyn_cast_if_present<IntegerAttr>(global);
  if (flag ? !flag.getValue().isZero() : isa_and_present<UnitAttr>(global))
    return Numbering::Devices;
  return hasChannel(c) ? Numbering::WholeReplicas : Numbering::Replicas;
}

static Numbering getNarrowNumbering(Converter &c) {
  return hasChannel(c) ? Numbering::Partitions : Numbering::Replicas;
}

static ArrayRef<Attribute> getListField(Attribute record, size_t position,
                                        StringRef key) {
  auto list = dyn_cast_if_present<ArrayAttr>(getField(record, position, key));
  return list ? list.getValue() : ArrayRef<Attribute>();
}

/// Groups can be given as a mesh and some of its axes. The members of a group
/// differ only along those, of which the first changes slowest. Gives the same
/// groups as a matrix, or null after an error.
static DenseElementsAttr expandMeshAxes(Converter &c, Attribute groups) {
  Attribute mesh = getField(groups, 0, "mesh");
  if (StringRef symbol = getName(mesh); !symbol.empty())
    mesh = c.getShardings().findMesh(symbol);
  auto refuse = [&](const Twine &message) {
    c.fail(message);
    return DenseElementsAttr();
  };
  if (!getField(mesh, 0, "axes") || !getField(groups, 1, "axes"))
    return refuse("expected 'replica_groups' to be a matrix of integers, or a "
                  "mesh and some of its axes");

  SmallVector<StringRef> names;
  SmallVector<int64_t> sizes;
  int64_t count = 1;
  for (Attribute axis : getListField(mesh, 0, "axes")) {
    auto size = dyn_cast_if_present<IntegerAttr>(getField(axis, 1, "size"));
    names.push_back(getName(getField(axis, 0, "name")));
    sizes.push_back(size ? size.getValue().getLimitedValue(INT32_MAX) : 0);
    count *= sizes.back();
    if (count < 1 || count > MeshAttr::kMaxDevices ||
        std::ssize(sizes) > kMaxListLength)
      return refuse("expected a mesh of 1 to " + Twine(MeshAttr::kMaxDevices) +
                    " devices");
  }
  SmallVector<int64_t> devices = llvm::to_vector(llvm::seq(count));
  if (Attribute given = getField(mesh, 1, "device_ids")) {
    c.source->setAttr("device_ids", given);
    devices = c.listOfAtMost("device_ids", count);
    if (devices.empty())
      devices = llvm::to_vector(llvm::seq(count));
    if (std::ssize(devices) != count)
      return refuse("expected a device for each place of the mesh");
  }

  SmallVector<int64_t> within;
  int64_t groupSize = 1;
  for (Attribute axis : getListField(groups, 1, "axes")) {
    StringRef name = getName(getField(axis, 0, "name"));
    int64_t position = llvm::find(names, name) - names.begin();
    if (getField(axis, 1, "sub_axis_info"))
      return refuse("is not supported with a sub-axis in 'replica_groups'");
    if (position == std::ssize(names) || llvm::is_contained(within, position))
      return refuse("expected distinct axes of the mesh, but got '" + name +
                    "'");
    within.push_back(position);
    groupSize *= sizes[position];
  }
  auto order = llvm::filter_to_vector(
      llvm::seq<int64_t>(std::ssize(sizes)),
      [&](int64_t axis) { return !llvm::is_contained(within, axis); });
  order.append(within);
  SmallVector<int64_t> strides = applyPermutation(computeStrides(sizes), order);
  SmallVector<int64_t> steps = computeStrides(applyPermutation(sizes, order));
  auto members = llvm::map_to_vector(llvm::seq(count), [&](int64_t number) {
    return devices[mlir::linearize(mlir::delinearize(number, steps), strides)];
  });
  return getGroupsAttr(c.source->getContext(), members, groupSize);
}

/// Groups of devices, or null after an error.
static DenseIntElementsAttr readGroups(Converter &c, Numbering numbering,
                                       StringRef name = "replica_groups") {
  int64_t replicas = countReplicas(c.source),
          partitions = countPartitions(c.source);
  if (int64_t all = replicas * partitions;
      all < 1 || all > MeshAttr::kMaxDevices) {
    c.fail("expected 1 to " + Twine(MeshAttr::kMaxDevices) +
           " devices, but got " + Twine(all));
    return {};
  }
  int64_t count = numbering == Numbering::Partitions ? partitions
                  : numbering == Numbering::Devices  ? replicas * partitions
                                                     : replicas;
  bool isPairs = name != "replica_groups";
  auto matrix = c.source->getAttrOfType<DenseElementsAttr>(name);
  if (Attribute given = c.source->getAttr(name);
      given && !matrix && !isPairs && count > 1)
    if ((matrix = expandMeshAxes(c, given)))
      c.source->setAttr(name, matrix);
  if (!matrix && count > 1)
    c.fail("expected '" + name + "' to be a matrix of integers");
  Integers ids =
      matrix ? c.listOfAtMost(name, 2 * MeshAttr::kMaxDevices) : Integers();
  if (ids.empty() && !isPairs)
    ids = llvm::to_vector(llvm::seq(count));
  int64_t size = isPairs ? 2 : ids.size();
  if (matrix && !matrix.empty() && matrix.getType().getRank() == 2)
    size = matrix.getType().getDimSize(1);
  // Only an all-reduce has groups of several sizes, which are padded with -1.
  bool mayPad = getSourceName(c.source) == "stablehlo.all_reduce";
  int64_t padding = mayPad ? llvm::count(ids, -1) : 0;
  for (int64_t id : ids)
    if (id == -1 && !mayPad && !isPairs)
      c.fail("expected '" + name + "' to be groups of one size");
    else if (id < (mayPad ? -1 : 0) || id >= count)
      c.fail("expected '" + name + "' to hold numbers below " + Twine(count) +
             ", but got " + Twine(id));
  if (std::ssize(ids) - padding > 2 * count || ids.size() % size != 0)
    c.fail("expected '" + name + "' to be groups of distinct numbers");
  int64_t copies = replicas * partitions / count;
  if (std::ssize(ids) * copies > 2 * MeshAttr::kMaxDevices)
    c.fail("expected '" + name + "' to have less padding");
  if (c.hasFailed())
    return {};

  SmallVector<int64_t> devices;
  bool isJoined = numbering == Numbering::WholeReplicas;
  for (size_t first = 0; first < ids.size(); first += size)
    for (int64_t other : llvm::seq(copies))
      for (int64_t id : ArrayRef(ids).slice(first, size))
        devices.push_back(numbering == Numbering::Devices || id == -1 ? id
                          : numbering == Numbering::Partitions
                              ? other * partitions + id
                              : id * partitions + other);
  return getGroupsAttr(c.source->getContext(), devices,
                       isJoined ? size * copies : size);
}

/// With explicit meshes, JAX puts sharding constraints even on the scalars in a
/// body. Bytecode adds casts around them.
static bool isAnnotation(Operation *op) {
  return op && op->getNumOperands() == 1 &&
         (op->getName().getStringRef() == "sdy.sharding_constraint" ||
          isa<UnrealizedConversionCastOp>(op));
}

static Value skipAnnotations(Value value) {
  // The source is not verified, so its ops may form a cycle.
  for (llvm::SmallPtrSet<Operation *, 4> seen;
       isAnnotation(value.getDefiningOp()) &&
       seen.insert(value.getDefiningOp()).second;)
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// Returns the op whose result a body returns, if the body has no other op but
/// annotations.
static Operation *findOnlyComputation(Region &body) {
  if (!body.hasOneBlock() || body.front().empty() ||
      body.front().back().getNumOperands() != 1 ||
      llvm::count_if(llvm::drop_end(body.front()),
                     [](Operation &op) { return !isAnnotation(&op); }) != 1)
    return nullptr;
  return skipAnnotations(body.front().back().getOperand(0)).getDefiningOp();
}

/// A group of one combines nothing, so any body will do.
static Combiner readCombiner(Converter &c, DenseIntElementsAttr groups) {
  if (c.source->getNumRegions() == 0 || !groups ||
      groups.getType().getDimSize(1) == 1)
    return Combiner::Add;
  Region &body = c.source->getRegion(0);
  std::optional<Combiner> combiner;
  if (Operation *only = findOnlyComputation(body)) {
    Operation &op = *only;
    auto operands = llvm::map_to_vector(op.getOperands(), skipAnnotations);
    if (op.getNumOperands() == body.getNumArguments() &&
        std::is_permutation(operands.begin(), operands.end(),
                            body.args_begin()))
      combiner = llvm::StringSwitch<std::optional<Combiner>>(getSourceName(&op))
                     .Case("stablehlo.add", Combiner::Add)
                     .Case("stablehlo.multiply", Combiner::Mul)
                     .Case("stablehlo.minimum", Combiner::Min)
                     .Case("stablehlo.maximum", Combiner::Max)
                     .Case("stablehlo.and", Combiner::And)
                     .Case("stablehlo.or", Combiner::Or)
                     .Case("stablehlo.xor", Combiner::Xor)
                     .Default(std::nullopt);
  }
  if (!combiner)
    c.fail("expected a body of one add, multiply, minimum, maximum, and, or or "
           "xor of its arguments");
  return combiner.value_or(Combiner::Add);
}

static bool isAlone(Converter &c) {
  return countReplicas(c.source) * countPartitions(c.source) == 1;
}

/// Builds one op for each operand, or none if the program has only one device.
/// The op's body may widen the elements.
template <typename Op, typename... Attributes>
static Values forEachOperand(Converter &c, Attributes... attributes) {
  if (c.operands.size() != c.types.size())
    c.fail("expected a result for each operand");
  if (c.hasFailed())
    return {};
  Values results;
  for (auto [operand, type] : llvm::zip(c.operands, c.types)) {
    if (c.source->getNumRegions() != 0)
      operand = c.convert(operand, getElementTypeOrSelf(type));
    results.push_back(isAlone(c) ? operand
                                 : c.make<Op>(type, operand, attributes...));
  }
  return results;
}

Values allReduce(Converter &c) {
  DenseIntElementsAttr groups = readGroups(c, getWideNumbering(c));
  return forEachOperand<AllReduceOp>(c, readCombiner(c, groups), groups);
}

Values reduceScatter(Converter &c) {
  DenseIntElementsAttr groups = readGroups(c, getWideNumbering(c));
  return forEachOperand<ReduceScatterOp>(
      c, readCombiner(c, groups), c.integer("scatter_dimension"), groups);
}

Values allGather(Converter &c) {
  return forEachOperand<AllGatherOp>(c, c.integer("all_gather_dim"),
                                     readGroups(c, getWideNumbering(c)));
}

Values allToAll(Converter &c) {
  return forEachOperand<AllToAllOp>(c, c.integer("split_dimension"),
                                    c.integer("concat_dimension"),
                                    readGroups(c, getNarrowNumbering(c)));
}

Values collectivePermute(Converter &c) {
  DenseIntElementsAttr pairs =
      readGroups(c, getNarrowNumbering(c), "source_target_pairs");
  return pairs && pairs.empty() ? zero(c) : forEachOperand<PermuteOp>(c, pairs);
}

Values collectiveBroadcast(Converter &c) {
  if (!isAlone(c) && c.source->hasAttr("has_dynamic_root") &&
      c.operands.size() != c.types.size())
    return c.fail("is not supported with a dynamic root");
  return forEachOperand<CollectiveBroadcastOp>(
      c, readGroups(c, getNarrowNumbering(c)));
}

Values collectiveReduce(Converter &c) {
  return isAlone(c) ? allReduce(c)
                    : c.fail("is not supported on several devices");
}

Values partitionId(Converter &c) {
  return countPartitions(c.source) == 1
             ? zero(c)
             : Values{c.make<PartitionIdOp>(c.type())};
}

} // namespace treadle::stablehlo
