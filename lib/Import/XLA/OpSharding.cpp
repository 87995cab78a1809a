//===- OpSharding.cpp - To and from XLA's OpSharding ----------------------===//
//
// A tiled OpSharding is a grid of devices, with a dimension for each of the
// tensor's and then some along which it is replicated, manual or
// unreduced.
//
//===----------------------------------------------------------------------===//

#include "Import/XLA/OpSharding.h"
#include "Import/Limits.h"
#include "Import/XLA/OpSharding.pb.h"
#include "treadle/Dialect/Treadle/IR/Aliases.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using llvm::createStringError;
using llvm::Expected;

namespace treadle {

using Message = schema::OpSharding;

/// Returns the numbers 0, 1, ... laid out in `shape`, transposed by
/// `permutation`, and flattened again.
static Integers transposeIota(ArrayRef<int64_t> shape,
                              ArrayRef<int64_t> permutation) {
  Integers strides = computeStrides(shape), positions = {0};
  for (int64_t axis : permutation) {
    Integers finer;
    for (int64_t position : positions)
      for (int64_t step = 0; step < shape[axis]; ++step)
        finer.push_back(position + step * strides[axis]);
    positions = std::move(finer);
  }
  return positions;
}

//===----------------------------------------------------------------------===//
// HLO's text
//===----------------------------------------------------------------------===//

static bool consume(StringRef &text, StringRef token) {
  return (text = text.ltrim()).consume_front(token);
}

template <typename Field>
static bool parseNumbers(StringRef &text, Field *field, StringRef closing) {
  do {
    if ((text = text.ltrim()).consumeInteger(10, *field->Add()))
      return false;
  } while (consume(text, ","));
  return consume(text, closing);
}

static bool parseTiles(StringRef &text, Message &message) {
  message.set_type(Message::OTHER);
  if (!parseNumbers(text, message.mutable_tile_assignment_dimensions(), "]"))
    return false;
  if (!consume(text, "<=[")) {
    if (!parseNumbers(text, message.mutable_tile_assignment_devices(), ""))
      return false;
  } else if (!parseNumbers(text, message.mutable_iota_reshape_dims(), "]") ||
             (consume(text, "T(") &&
              !parseNumbers(text, message.mutable_iota_transpose_perm(), ")")))
    return false;
  message.set_replicate_on_last_tile_dim(
      consume(text, "last_tile_dim_replicate"));
  if (!consume(text, "last_tile_dims={"))
    return true;
  do {
    bool isManual = consume(text, "manual");
    if (!isManual && !consume(text, "replicated"))
      return false;
    message.add_last_tile_dims(isManual ? Message::MANUAL
                                        : Message::REPLICATED);
  } while (consume(text, ","));
  return consume(text, "}");
}

static bool parseText(StringRef &text, Message &message, bool isLeaf = false) {
  if (!consume(text, "{"))
    return false;
  if (consume(text, "manual")) {
    message.set_type(Message::MANUAL);
  } else if (consume(text, "unknown")) {
    message.set_type(Message::UNKNOWN);
  } else if (consume(text, "maximal") && consume(text, "device=")) {
    message.set_type(Message::MAXIMAL);
    return parseNumbers(text, message.mutable_tile_assignment_devices(), "}");
  } else if (consume(text, "devices=[")) {
    if (!parseTiles(text, message))
      return false;
  } else if (!consume(text, "replicated")) {
    message.set_type(Message::TUPLE);
    do {
      if (isLeaf || !parseText(text, *message.add_tuple_shardings(), true))
        return false;
    } while (consume(text, ","));
  }
  return consume(text, "}");
}

//===----------------------------------------------------------------------===//
// Decoding
//===----------------------------------------------------------------------===//

static std::optional<int64_t> countDevices(ArrayRef<int64_t> sizes) {
  int64_t count = 1;
  for (int64_t size : sizes)
    if (size < 1 || llvm::MulOverflow(count, size, count) ||
        count > MeshAttr::kMaxDevices)
      return std::nullopt;
  return count;
}

/// Groups consecutive axes of `order` so that each group makes up one dimension
/// of the grid. Returns nothing if an axis would have to be split.
static std::optional<SmallVector<Integers>> groupAxes(ArrayRef<int64_t> grid,
                                                      ArrayRef<int64_t> sizes,
                                                      ArrayRef<int64_t> order) {
  SmallVector<Integers> groups;
  for (int64_t wanted : grid) {
    Integers &group = groups.emplace_back();
    int64_t size = 1;
    for (; size < wanted; order = order.drop_front()) {
      group.push_back(order.front());
      size *= sizes[order.front()];
    }
    if (size != wanted)
      return std::nullopt;
  }
  return groups;
}

static Expected<ShardingAttr> decodeTiled(const Message &message,
                                          MLIRContext *context) {
  auto grid = llvm::to_vector(message.tile_assignment_dimensions());
  auto devices = llvm::to_vector(message.tile_assignment_devices());
  Integers sizes = llvm::to_vector(message.iota_reshape_dims());
  Integers order = llvm::to_vector_of<int64_t>(message.iota_transpose_perm());
  auto lastTypes = llvm::to_vector(message.last_tile_dims());
  if (message.replicate_on_last_tile_dim())
    lastTypes.push_back(Message::REPLICATED);
  if (order.empty())
    order = llvm::to_vector(llvm::seq<int64_t>(sizes.size()));

  std::optional<int64_t> count = countDevices(grid);
  if (!count || grid.size() < lastTypes.size())
    return createStringError("expected a grid of 1 to 2^20 tiles");
  if (grid.size() - lastTypes.size() > kMaxRank ||
      lastTypes.size() > kMaxRank || sizes.size() > kMaxRank)
    return createStringError("expected a grid of rank at most " +
                             Twine(kMaxRank));
  if (devices.empty() == sizes.empty())
    return createStringError("expected either a list of devices or an iota");
  if (sizes.empty() ? std::cmp_not_equal(devices.size(), *count)
                    : countDevices(sizes) != count)
    return createStringError("expected " + Twine(*count) +
                             " devices, one for each tile");
  if (order.size() != sizes.size() ||
      !std::is_permutation(order.begin(), order.end(),
                           llvm::seq<int64_t>(sizes.size()).begin()))
    return createStringError("expected a permutation of the iota's dimensions");

  // Where possible, the iota's dimensions become the mesh's axes. Shardings
  // that only permute them then have the same mesh.
  std::optional<SmallVector<Integers>> groups;
  if (!sizes.empty() && !(groups = groupAxes(grid, sizes, order)))
    devices.assign(transposeIota(sizes, order));
  if (!groups) {
    sizes = llvm::filter_to_vector(grid, [](int64_t size) { return size > 1; });
    groups = groupAxes(grid, sizes,
                       llvm::to_vector(llvm::seq<int64_t>(sizes.size())));
  }
  if (llvm::equal(devices, llvm::seq(*count)))
    devices.clear();

  SmallVector<StringAttr> axes, manual, unreduced;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    axes.push_back(StringAttr::get(context, "axis" + Twine(axis)));
  SmallVector<SplitAttr> dimensions;
  size_t rank = grid.size() - lastTypes.size();
  for (auto [position, group] : llvm::enumerate(*groups)) {
    auto names =
        llvm::map_to_vector(group, [&](int64_t axis) { return axes[axis]; });
    if (position < rank)
      dimensions.push_back(SplitAttr::get(context, names, /*isOpen=*/false));
    else if (lastTypes[position - rank] == Message::MANUAL)
      manual.append(names);
    else if (lastTypes[position - rank] == Message::UNREDUCED)
      unreduced.append(names);
    else if (lastTypes[position - rank] != Message::REPLICATED)
      return createStringError(
          "expected the last dimensions to be replicated, manual or unreduced");
  }
  DenseSet<int64_t> seen;
  for (int64_t device : devices)
    if (device < 0 || device > INT32_MAX || !seen.insert(device).second)
      return createStringError("expected distinct device ids, but got " +
                               Twine(device));
  auto mesh = MeshAttr::get(context, StringAttr::get(context, "mesh"), axes,
                            sizes, devices);
  return ShardingAttr::get(context, ShardingKind::OnMesh, 0, mesh, dimensions,
                           {}, manual, unreduced);
}

static Expected<ShardingAttr> decodeLeaf(const Message &message,
                                         MLIRContext *context) {
  const auto &devices = message.tile_assignment_devices();
  switch (message.type()) {
  case Message::REPLICATED:
    return ShardingAttr::get(context, ShardingKind::Replicated);
  case Message::MANUAL:
    return ShardingAttr::get(context, ShardingKind::Manual);
  case Message::UNKNOWN:
    return ShardingAttr::get(context, ShardingKind::Open);
  case Message::MAXIMAL:
    if (devices.size() != 1 || devices[0] < 0 || devices[0] > INT32_MAX)
      return createStringError("expected a maximal sharding to name a device");
    return ShardingAttr::get(context, ShardingKind::Pinned, devices[0]);
  case Message::OTHER:
    return decodeTiled(message, context);
  default:
    return createStringError("unknown type of sharding " +
                             Twine(message.type()));
  }
}

Expected<OpSharding> OpSharding::decode(StringRef bytes, MLIRContext *context) {
  Message root;
  if (!root.ParseFromString(bytes.str())) {
    root.Clear();
    if (!parseText(bytes, root) || !bytes.trim().empty())
      return createStringError("the bytes are not an OpSharding");
  }
  context->loadDialect<TreadleDialect>();
  OpSharding sharding{{}, root.type() == Message::TUPLE};
  // A few bytes of iota can stand for a long list of devices.
  int64_t tiles = 0;
  for (SmallVector<const Message *> pending = {&root}; !pending.empty();) {
    const Message &message = *pending.pop_back_val();
    tiles +=
        countDevices(llvm::to_vector(message.iota_reshape_dims())).value_or(0);
    if (tiles > 4 * MeshAttr::kMaxDevices)
      return createStringError("expected at most 2^22 tiles in a tuple");
    if (message.type() == Message::TUPLE)
      for (const Message &entry : llvm::reverse(message.tuple_shardings()))
        pending.push_back(&entry);
    else if (llvm::Error error = decodeLeaf(message, context)
                                     .moveInto(sharding.leaves.emplace_back()))
      return error;
  }
  return sharding;
}

//===----------------------------------------------------------------------===//
// Encoding
//===----------------------------------------------------------------------===//

static void encodeTiled(ShardingAttr sharding, Message &message) {
  MeshAttr mesh = sharding.getMesh();
  Integers order;
  auto addDimension = [&](ArrayRef<StringAttr> axes) {
    int64_t size = 1;
    for (StringAttr axis : axes) {
      order.push_back(*mesh.findAxis(axis));
      size *= mesh.getSizes()[order.back()];
    }
    message.add_tile_assignment_dimensions(size);
  };
  for (SplitAttr split : sharding.getDimensions())
    addDimension(split.getAxes());
  for (auto [axes, type] :
       {std::pair(sharding.getManualAxes(), Message::MANUAL),
        {sharding.getUnreducedAxes(), Message::UNREDUCED}}) {
    if (axes.empty())
      continue;
    addDimension(axes);
    message.add_last_tile_dims(type);
  }
  bool hasTypes = !message.last_tile_dims().empty();
  auto rest = llvm::filter_to_vector(mesh.getAxes(), [&](StringAttr axis) {
    return !llvm::is_contained(order, int64_t(*mesh.findAxis(axis)));
  });
  if (!rest.empty()) {
    addDimension(rest);
    message.set_replicate_on_last_tile_dim(!hasTypes);
    if (hasTypes)
      message.add_last_tile_dims(Message::REPLICATED);
  }

  ArrayRef<int64_t> devices = mesh.getDevices();
  if (devices.empty() && !order.empty()) {
    message.mutable_iota_reshape_dims()->Add(mesh.getSizes().begin(),
                                             mesh.getSizes().end());
    message.mutable_iota_transpose_perm()->Add(order.begin(), order.end());
    return;
  }
  for (int64_t position : transposeIota(mesh.getSizes(), order))
    message.add_tile_assignment_devices(devices.empty() ? position
                                                        : devices[position]);
}

static void encodeLeaf(ShardingAttr sharding, Message &message) {
  switch (sharding.getKind()) {
  case ShardingKind::Replicated:
    return;
  case ShardingKind::Open:
    return message.set_type(Message::UNKNOWN);
  case ShardingKind::Manual:
    return message.set_type(Message::MANUAL);
  case ShardingKind::Pinned:
    message.set_type(Message::MAXIMAL);
    message.add_tile_assignment_dimensions(1);
    return message.add_tile_assignment_devices(sharding.getDevice());
  case ShardingKind::OnMesh:
    message.set_type(Message::OTHER);
    return encodeTiled(sharding, message);
  }
}

std::string OpSharding::encode() const {
  Message root;
  if (isTuple)
    root.set_type(Message::TUPLE);
  for (ShardingAttr leaf : leaves)
    encodeLeaf(leaf, isTuple ? *root.add_tuple_shardings() : root);
  return root.SerializeAsString();
}

} // namespace treadle
