//===- Shardings.cpp - Reads Shardy's and XLA's annotations ---------------===//
//
// The decoders give each Shardy attribute as an array of its fields, which
// nothing has verified.
//
//===----------------------------------------------------------------------===//

#include "Conversion/StableHLO/Shardings.h"

#include "Conversion/StableHLO/Conversions.h"
#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Import/XLA/OpSharding.h"
#include "treadle/Dialect/Treadle/IR/ShardingOps.h"

#include <set>

using namespace mlir;

namespace treadle::stablehlo {
namespace {

/// Reads the fields of Shardy's attributes. A malformed field reads as empty,
/// and sets `isMalformed`.
class ShardyRecords {
public:
  ShardyRecords(MLIRContext *context, Location loc) : b(context), loc(loc) {}

  /// A mesh is its axes and devices, and an axis its name and size.
  MeshAttr readMesh(StringRef name, Attribute record);
  /// A sharding is a mesh, dimensions, and replicated and unreduced axes.
  ShardingAttr readSharding(MeshAttr mesh, ArrayRef<Attribute> fields);
  ArrayRef<Attribute> list(Attribute record, size_t least = 0);

  bool isMalformed = false;

private:
  /// A sub-axis. Shardy's `"x":(m)k` is the part of axis x from `begin` = m to
  /// `end` = m * k.
  struct Part {
    StringAttr axis;
    int64_t begin, end;
  };

  template <typename Attr>
  Attr field(Attribute record, size_t position) {
    ArrayRef<Attribute> fields = list(record, position + 1);
    Attr value = fields.empty() ? Attr() : dyn_cast<Attr>(fields[position]);
    isMalformed |= !value;
    return value;
  }
  int64_t number(Attribute record, size_t position) {
    auto value = field<IntegerAttr>(record, position);
    return value ? value.getValue().getLimitedValue(INT32_MAX) : 1;
  }
  SmallVector<Part> readAxes(MeshAttr mesh, Attribute references);
  MeshAttr cutAxes(MeshAttr mesh);
  SmallVector<StringAttr> nameAxes(ArrayRef<Part> parts);

  Builder b;
  Location loc;
  /// Where sub-axes begin and end.
  DenseMap<StringAttr, std::set<int64_t>> cuts;
};

} // namespace

ArrayRef<Attribute> ShardyRecords::list(Attribute record, size_t least) {
  auto fields = dyn_cast_if_present<ArrayAttr>(record);
  if (fields && fields.size() >= least)
    return fields.getValue();
  isMalformed = true;
  return {};
}

MeshAttr ShardyRecords::readMesh(StringRef name, Attribute record) {
  SmallVector<StringAttr> axes;
  SmallVector<int64_t> sizes;
  for (Attribute axis : list(field<ArrayAttr>(record, 0))) {
    axes.push_back(field<StringAttr>(axis, 0));
    sizes.push_back(number(axis, 1));
  }
  auto devices = field<DenseI64ArrayAttr>(record, 1);
  if (isMalformed)
    return {};
  return MeshAttr::getChecked([&] { return emitError(loc); }, b.getContext(),
                              b.getStringAttr(name), ArrayRef(axes),
                              ArrayRef(sizes), devices.asArrayRef());
}

SmallVector<ShardyRecords::Part> ShardyRecords::readAxes(MeshAttr mesh,
                                                         Attribute references) {
  SmallVector<Part> parts;
  for (Attribute reference : list(references)) {
    auto name = field<StringAttr>(reference, 0);
    auto sub = field<Attribute>(reference, 1);
    if (isMalformed)
      return {};
    std::optional<size_t> axis = mesh.findAxis(name);
    Part &part =
        parts.emplace_back(Part{name, 1, axis ? mesh.getSizes()[*axis] : 1});
    int64_t size = part.end;
    if (axis && isa<ArrayAttr>(sub)) {
      part.begin = number(sub, 0);
      part.end = part.begin * number(sub, 1);
      isMalformed |= part.begin >= part.end || part.end > size;
    }
    cuts[name].insert({1, part.begin, part.end, size});
  }
  return parts;
}

/// Each sub-axis becomes axes of a finer mesh.
MeshAttr ShardyRecords::cutAxes(MeshAttr mesh) {
  SmallVector<StringAttr> axes;
  SmallVector<int64_t> sizes;
  for (auto [axis, size] : llvm::zip(mesh.getAxes(), mesh.getSizes())) {
    axes.append(nameAxes(Part{axis, 1, size}));
    if (cuts[axis].size() <= 2) {
      sizes.push_back(size);
      continue;
    }
    for (auto [begin, end] :
         llvm::zip(cuts[axis], llvm::drop_begin(cuts[axis]))) {
      isMalformed |= end % begin != 0;
      sizes.push_back(end / begin);
    }
  }
  if (isMalformed)
    return {};
  return MeshAttr::getChecked([&] { return emitError(loc); }, b.getContext(),
                              mesh.getName(), ArrayRef(axes), ArrayRef(sizes),
                              mesh.getDevices());
}

SmallVector<StringAttr> ShardyRecords::nameAxes(ArrayRef<Part> parts) {
  SmallVector<StringAttr> names;
  for (const Part &part : parts) {
    const std::set<int64_t> &all = cuts[part.axis];
    if (all.size() <= 2) {
      names.push_back(part.axis);
      continue;
    }
    for (auto [begin, end] : llvm::zip(all, llvm::drop_begin(all)))
      if (begin >= part.begin && end <= part.end)
        names.push_back(b.getStringAttr(part.axis.getValue() + ":(" +
                                        Twine(begin) + ")" +
                                        Twine(end / begin)));
  }
  return names;
}

ShardingAttr ShardyRecords::readSharding(MeshAttr mesh,
                                         ArrayRef<Attribute> fields) {
  SmallVector<std::pair<SmallVector<Part>, bool>> dimensions;
  for (Attribute dimension : list(fields[1]))
    dimensions.emplace_back(readAxes(mesh, field<ArrayAttr>(dimension, 0)),
                            number(dimension, 1) == 0);
  SmallVector<Part> replicated = readAxes(mesh, fields[2]), unreduced;
  if (fields.size() > 3)
    unreduced = readAxes(mesh, fields[3]);
  if (fields.size() > 4 && number(b.getArrayAttr(fields), 4) != 0) {
    emitError(loc, "only a sum can be left unreduced");
    return {};
  }
  if (isMalformed || !(mesh = cutAxes(mesh)))
    return {};
  SmallVector<SplitAttr> splits;
  for (auto &[parts, isOpen] : dimensions)
    splits.push_back(SplitAttr::get(b.getContext(), nameAxes(parts), isOpen));
  return ShardingAttr::getChecked(
      [&] { return emitError(loc); }, b.getContext(), ShardingKind::OnMesh,
      int64_t{0}, mesh, ArrayRef<SplitAttr>(splits),
      ArrayRef<StringAttr>(nameAxes(replicated)), ArrayRef<StringAttr>(),
      ArrayRef<StringAttr>(nameAxes(unreduced)));
}

//===----------------------------------------------------------------------===//
// The reader
//===----------------------------------------------------------------------===//

LogicalResult ShardingReader::begin(ModuleOp module) {
  int64_t needed = 1;
  for (Operation &op : module.getOps()) {
    if (op.getName().getStringRef() != "sdy.mesh")
      continue;
    StringRef name = getName(op.getAttr("sym_name"));
    ShardyRecords records(op.getContext(), op.getLoc());
    MeshAttr mesh = records.readMesh(name, meshes[name] = op.getAttr("mesh"));
    if (records.isMalformed)
      return emitError(op.getLoc(), "expected 'sdy.mesh' to have axes");
    if (!mesh)
      return failure();
    needed = std::max(needed, mesh.getNumDevices());
    active |= mesh.getDevices().size() == 1 && mesh.getDevices()[0] != 0;
  }

  auto getDeclared = [&](StringRef name) -> int64_t {
    auto count = module->getAttrOfType<IntegerAttr>(name);
    return count ? count.getValue().getLimitedValue(INT32_MAX) : 1;
  };
  int64_t partitions = getDeclared("mhlo.num_partitions"),
          replicas = getDeclared("mhlo.num_replicas");
  if (!module->hasAttr(kPartitionsAttrName) && std::max(partitions, needed) > 1)
    module->setAttr(kPartitionsAttrName,
                    Builder(module).getI64IntegerAttr(
                        partitions > 1 ? partitions : needed));
  for (auto [what, declared, given] :
       {std::tuple("partitions", partitions, countPartitions(module)),
        {"replicas", replicas, countReplicas(module)}})
    if (declared != 1 && declared != given)
      return emitError(module.getLoc())
             << "the program has " << declared << ' ' << what
             << ", but is compiled for " << given;
  active |= needed > 1 || countPartitions(module) > 1;
  return success();
}

FailureOr<ShardingAttr> ShardingReader::read(Attribute sharding, Type type,
                                             Location loc) {
  if (ShardingAttr before = known.lookup({sharding, type}))
    return before;
  MLIRContext *context = loc.getContext();
  ShardyRecords records(context, loc);
  SmallVector<Attribute> fields(records.list(sharding, 3));
  if (records.isMalformed)
    return emitError(loc, "expected a sharding, but got ") << sharding;
  StringRef name = getName(fields[0]);
  if (!name.empty() && !meshes.contains(name))
    return emitError(loc) << "expected a mesh, but '" << name << "' is none";
  MeshAttr mesh = name.empty() ? records.readMesh("mesh", fields[0])
                               : records.readMesh(name, meshes[name]);
  // A token is held as an empty vector.
  if (isToken(type)) {
    Builder b(context);
    fields[1] = b.getArrayAttr(
        b.getArrayAttr({b.getArrayAttr({}), b.getBoolAttr(true)}));
  }
  ShardingAttr read = mesh ? records.readSharding(mesh, fields) : nullptr;
  if (records.isMalformed)
    return emitError(loc, "expected a sharding, but got ") << sharding;
  if (!read)
    return failure();
  if (!mesh.getDevices().empty() && mesh.getAxes().empty())
    read =
        ShardingAttr::get(context, ShardingKind::Pinned, mesh.getDevices()[0]);
  else if (mesh.getAxes().empty())
    read = ShardingAttr::get(
        context, llvm::any_of(read.getDimensions(),
                              [](SplitAttr split) { return split.getIsOpen(); })
                     ? ShardingKind::Open
                     : ShardingKind::Replicated);
  if (!isToken(type) &&
      failed(read.verifyFor(type, [&] { return emitError(loc); })))
    return failure();
  return known[{sharding, type}] = read;
}

FailureOr<ShardingReader::Shardings>
ShardingReader::readAll(DictionaryAttr attributes, bool isList, TypeRange types,
                        Location loc) {
  Shardings all;
  if (!attributes || types.empty())
    return all;
  if (Attribute given = attributes.get("sdy.sharding")) {
    ShardyRecords records(loc.getContext(), loc);
    ArrayRef<Attribute> list = isList ? records.list(given, 1) : given;
    if (list.size() != types.size() && list.size() != 1)
      return emitError(loc) << "expected " << types.size()
                            << " shardings, but got " << list.size();
    for (auto [i, type] : llvm::enumerate(types)) {
      FailureOr<ShardingAttr> one = read(list[i % list.size()], type, loc);
      if (failed(one))
        return failure();
      all.push_back(*one);
    }
    return all;
  }

  auto text = attributes.getAs<StringAttr>("mhlo.sharding");
  if (!text)
    return all;
  llvm::Expected<OpSharding> decoded =
      OpSharding::decode(text, loc.getContext());
  if (!decoded)
    return emitError(loc, "'mhlo.sharding': ") << toString(decoded.takeError());
  if (decoded->isTuple && decoded->leaves.size() != types.size())
    return emitError(loc) << "expected " << types.size()
                          << " shardings, but got " << decoded->leaves.size();
  for (auto [i, type] : llvm::enumerate(types))
    if (failed(all.emplace_back(decoded->leaves[decoded->isTuple ? i : 0])
                   .verifyFor(type, [&] { return emitError(loc); })))
      return failure();
  return all;
}

static SmallVector<Type> getLeafTypes(TypeRange types) {
  SmallVector<Type> leaves;
  TupleType::get(types.front().getContext(), types).getFlattenedTypes(leaves);
  return leaves;
}

LogicalResult ShardingReader::annotate(Converter &c,
                                       iterator_range<Block::iterator> built,
                                       Values &results) {
  if (!active || results.empty())
    return success();
  FailureOr<Shardings> all =
      readAll(c.source->getAttrDictionary(), /*isList=*/true,
              getLeafTypes(c.source->getResultTypes()), c.source->getLoc());
  if (failed(all) || all->empty())
    return all;
  ShardingAttr first = all->front();
  bool isWhere = first.getKind() == ShardingKind::Pinned ||
                 first.getKind() == ShardingKind::Manual;
  if (isWhere && !built.empty()) {
    for (Operation &op : built)
      op.setDiscardableAttr(ShardingAttr::kAttributeName,
                            c.getBuilder().getArrayAttr(SmallVector<Attribute>(
                                std::max(op.getNumResults(), 1u), first)));
    return success();
  }
  for (auto [result, sharding] : llvm::zip(results, *all))
    result = c.make<ConstrainOp>(result, sharding);
  return success();
}

/// Inlining would lose a function's attributes, so those of any but an entry
/// point become ops.
LogicalResult ShardingReader::annotate(Operation *source, func::FuncOp target) {
  if (!active)
    return success();
  auto forEach = [&](StringRef name, ValueRange values, auto apply) {
    auto list = source->getAttrOfType<ArrayAttr>(name);
    unsigned leaf = 0;
    for (auto [attributes, value] :
         llvm::zip(list ? list.getValue() : ArrayRef<Attribute>(), values)) {
      SmallVector<Type> types = getLeafTypes(value.getType());
      FailureOr<Shardings> all =
          readAll(dyn_cast<DictionaryAttr>(attributes), /*isList=*/false, types,
                  value.getLoc());
      if (failed(all))
        return false;
      for (auto [i, sharding] : llvm::enumerate(*all))
        apply(leaf + i, sharding);
      leaf += types.size();
    }
    return true;
  };
  auto onArgument = [&](unsigned i, ShardingAttr sharding) {
    if (target.isPublic())
      return target.setArgAttr(i, ShardingAttr::kAttributeName, sharding);
    Value argument = target.getArgument(i);
    OpBuilder builder(target.getBody());
    auto constraint =
        ConstrainOp::create(builder, argument.getLoc(), argument, sharding);
    argument.replaceAllUsesExcept(constraint, constraint);
  };
  auto onResult = [&](unsigned i, ShardingAttr sharding) {
    if (target.isPublic())
      return target.setResultAttr(i, ShardingAttr::kAttributeName, sharding);
    Operation &end = target.front().back();
    OpBuilder builder(&end);
    end.setOperand(i, ConstrainOp::create(builder, end.getLoc(),
                                          end.getOperand(i), sharding));
  };
  Block &body = source->getRegion(0).front();
  return success(forEach("arg_attrs", body.getArguments(), onArgument) &&
                 forEach("res_attrs", body.back().getOperands(), onResult));
}

//===----------------------------------------------------------------------===//
// Shardy's ops
//===----------------------------------------------------------------------===//

Values constrain(Converter &c) {
  if (!c.getShardings().isActive())
    return c.operands;
  ShardingAttr sharding =
      c.readSharding(c.source->getAttr("sharding"), c.source->getOperand(0));
  return sharding ? Values{c.make<ConstrainOp>(c.operands[0], sharding)}
                  : Values();
}

Values shardAlike(Converter &c) {
  if (c.getShardings().isActive())
    c.make<ShardAlikeOp>(c.operands[0], c.integer("group_id"));
  return {};
}

Values manualComputation(Converter &c) {
  // The one device's shard is the whole tensor.
  if (!c.getShardings().isActive())
    return c.inlineRegion(c.operands);
  auto readList = [&](StringRef name, ValueRange values) {
    SmallVector<Attribute> list;
    auto given = c.attribute<ArrayAttr>(name, "a list of shardings");
    if (given && given.size() != values.size())
      c.fail("expected " + Twine(values.size()) + " " + name);
    for (size_t i = 0; !c.hasFailed() && i < values.size(); ++i)
      list.push_back(c.readSharding(given[i], values[i]));
    return c.hasFailed() ? nullptr : c.getBuilder().getArrayAttr(list);
  };
  ArrayAttr in = readList("in_shardings", c.source->getOperands());
  ArrayAttr out = readList("out_shardings", c.source->getResults());
  auto axes = c.attribute<ArrayAttr>("manual_axes", "a list of axes");
  if (c.hasFailed())
    return {};
  return c.withRegions(
      c.make<ManualOp>(TypeRange(c.types), c.operands, axes, in, out));
}

/// Before Shardy, XLA marked the start and the end of manual sharding by these
/// two custom calls, without a region.
Values changeShardShape(Converter &c) {
  if (c.getShardings().isActive())
    return c.fail("changes to or from manual sharding, which is supported only "
                  "as 'sdy.manual_computation'; in JAX, leave "
                  "'jax_use_shardy_partitioner' on");
  return c.operands;
}

} // namespace treadle::stablehlo
