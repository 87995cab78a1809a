//===- Propagate.cpp - Spread shardings from the annotations --------------===//
//
// This is factor-based sharding propagation, as in Shardy. Each tensor is a
// node of a graph. A link is either an op with its sharding rule, or an edge
// between two nodes that hold the same tensor, such as a loop's init and its
// state. A worklist visits the links. Each visit offers the axes that one node
// has to the matching dimensions of the others. Axes are only ever added, so a
// fixed point is reached.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/IR/ControlFlow.h"
#include "Dialect/Treadle/Sharding/Annotations.h"
#include "treadle/Dialect/Treadle/Sharding/Passes.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/Support/DebugLog.h"

#include <deque>

namespace treadle {
#define GEN_PASS_DEF_PROPAGATESHARDINGSPASS
#include "treadle/Dialect/Treadle/Sharding/Passes.h.inc"
} // namespace treadle

using namespace mlir;

namespace treadle::sharding {
namespace {

struct Link;

/// A tensor, or the place where one enters or leaves a function or a region.
struct Node {
  ArrayRef<int64_t> shape;
  Layout layout;
  ShardingAttr annotation;
  SmallVector<bool, 4> isClosed;
  Axes forbidden;
  /// `forbidden` refers to the present mesh, so the node must not change mesh.
  bool keepsMesh = false;
  /// Set for the arguments and results of a public function, whose callers
  /// cannot hold uneven shards.
  bool mustDivide = false;
  /// The annotation that each dimension has its axes from.
  SmallVector<LocationAttr, 4> origins;
  SmallVector<Link *, 2> links;

  ShardingAttr getSharding(MLIRContext *context) const {
    bool isKept = annotation && !annotation.isOnMesh() &&
                  annotation.getKind() != ShardingKind::Open;
    return isKept ? annotation : layout.toAttribute(context);
  }
  Location getOrigin(MLIRContext *context) const {
    SmallVector<Location> known;
    for (LocationAttr origin : origins)
      if (origin)
        known.push_back(origin);
    return FusedLoc::get(context, known);
  }
};

/// An op with its rule, or else two nodes that hold the same tensor.
struct Link {
  /// An entry is null for a tensor that takes no part in propagation.
  SmallVector<Node *, 3> nodes;
  std::optional<ShardingRule> rule = {};
  /// The second node is inside a manual region, which hides these axes.
  Axes manual = {};
  /// The second node is unreduced if the first is.
  bool carriesSums = false;
  /// Whether the link takes part in the first round.
  bool isEarly = true;
  bool isQueued = false;
};

class Propagation {
public:
  explicit Propagation(ModuleOp module)
      : module(module), context(module.getContext()), symbols(module) {}

  void run();

private:
  Node *addNode(Type type, ShardingAttr annotation, Location loc);
  Link &addLink(Link link);
  void join(Node *from, Node *to, bool carriesSums = false);
  void addSignature(func::FuncOp function);
  void addOp(Operation *op);
  void addManual(ManualOp op);
  void addExit(Operation *terminator);

  void enqueue(Link *link);
  void offer(Node &node, size_t dimension, MeshAttr mesh, AxesRef axes,
             LocationAttr origin, bool mayBeEmpty = false);
  void spreadAlongEdge(Link &link);
  void spreadAlongFactors(Link &link);

  void record(Operation *op);
  void record(func::FuncOp function);

  ModuleOp module;
  MLIRContext *context;
  SymbolTable symbols;
  std::deque<Node> nodes;
  std::deque<Link> links;
  DenseMap<Value, Node *> nodeOf;
  /// The nodes for the inputs of each manual region, and for the results of
  /// each manual region and function.
  DenseMap<Operation *, SmallVector<Node *>> entries, exits;
  DenseMap<int64_t, Node *> firstOfGroup;
  std::deque<Link *> queue;
  bool isEarlyRound = true;
};

} // namespace

//===----------------------------------------------------------------------===//
// The graph
//===----------------------------------------------------------------------===//

Node *Propagation::addNode(Type type, ShardingAttr annotation, Location loc) {
  if (!isTensorType(type))
    return nullptr;
  Node &node = nodes.emplace_back();
  node.shape = cast<ShapedType>(type).getShape();
  node.layout = Layout(annotation, node.shape.size());
  node.annotation = annotation;
  node.isClosed.assign(node.shape.size(), annotation && annotation.getKind() !=
                                                            ShardingKind::Open);
  for (AxesRef axes : node.layout.dimensions)
    node.origins.push_back(axes.empty() ? LocationAttr() : LocationAttr(loc));
  if (!annotation || !annotation.isOnMesh())
    return &node;
  for (auto [isClosed, split] :
       llvm::zip(node.isClosed, annotation.getDimensions()))
    isClosed = !split.getIsOpen();
  node.forbidden = findAxes(node.layout.mesh, annotation.getReplicatedAxes());
  node.keepsMesh = !node.forbidden.empty();
  return &node;
}

Link &Propagation::addLink(Link link) {
  Link &added = links.emplace_back(std::move(link));
  for (Node *node : added.nodes)
    if (node)
      node->links.push_back(&added);
  return added;
}

void Propagation::join(Node *from, Node *to, bool carriesSums) {
  if (from && to && from->shape == to->shape)
    addLink({.nodes = {from, to}, .carriesSums = carriesSums});
}

void Propagation::addSignature(func::FuncOp function) {
  auto add = [&](Type type, ShardingAttr annotation, Location loc) {
    Node *node = addNode(type, annotation, loc);
    if (node)
      node->mustDivide = function.isPublic();
    return node;
  };
  for (auto [i, argument] : llvm::enumerate(function.getArguments()))
    nodeOf[argument] =
        add(argument.getType(), getArgumentAnnotation(function, i),
            argument.getLoc());
  for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
    exits[function].push_back(
        add(type, getResultAnnotation(function, i),
            NameLoc::get(StringAttr::get(context, "result " + Twine(i)),
                         function.getLoc())));
}

void Propagation::addManual(ManualOp op) {
  auto addEdge = [&](Value outer, Attribute attribute) {
    Node *edge =
        addNode(outer.getType(), cast<ShardingAttr>(attribute), op.getLoc());
    edge->forbidden.append(getManualAxes(op, edge->layout.mesh));
    edge->keepsMesh = true;
    return edge;
  };
  for (auto [input, sharding, argument] : llvm::zip(
           op.getInputs(), op.getInShardings(), op.getBody().getArguments())) {
    Node *edge = entries[op].emplace_back(addEdge(input, sharding));
    join(nodeOf.lookup(input), edge);
    nodeOf[argument] = addNode(argument.getType(), {}, op.getLoc());
    addLink({.nodes = {edge, nodeOf[argument]},
             .manual = getManualAxes(op, edge->layout.mesh)});
  }
  for (auto [result, sharding] :
       llvm::zip(op.getResults(), op.getOutShardings()))
    nodeOf[result] = exits[op].emplace_back(addEdge(result, sharding));
}

void Propagation::addExit(Operation *terminator) {
  Operation *parent = terminator->getParentOp();
  auto manual = dyn_cast<ManualOp>(parent);
  for (auto [i, value] : llvm::enumerate(terminator->getOperands())) {
    Node *node = nodeOf.lookup(value);
    if (OpResult result = getForwardedResult(terminator->getOpOperand(i)))
      join(node, nodeOf[result], /*carriesSums=*/true);
    else if (isa<func::ReturnOp>(terminator))
      join(node, exits[parent][i]);
    else if (Node *edge = manual && node ? exits[parent][i] : nullptr)
      addLink({.nodes = {edge, node},
               .manual = getManualAxes(manual, edge->layout.mesh)});
  }
}

/// Whether a partition can compute any shard of the result without
/// communication. Such a tensor gets no node, as that would tie together the
/// shardings of users that have nothing else in common.
static bool isFreeToMake(Operation *op) {
  return (isa<IndexingOpInterface>(op) && op->getNumOperands() == 0) ||
         (isa<BroadcastOp>(op) && getNumElements(op->getOperand(0)) == 1);
}

static bool onlyMovesElements(const ShardingRule &rule) {
  int64_t elements = ShapedType::getNumElements(rule.shapes.back());
  return rule.windows.empty() &&
         llvm::all_of(rule.shapes,
                      [&](ArrayRef<int64_t> shape) {
                        return ShapedType::getNumElements(shape) == elements;
                      }) &&
         llvm::all_of(rule.factors, [](const ShardingRule::Factor &factor) {
           return factor.kind == FactorKind::Parallel;
         });
}

void Propagation::addOp(Operation *op) {
  if (op->hasTrait<OpTrait::IsTerminator>())
    return addExit(op);
  if (auto manual = dyn_cast<ManualOp>(op))
    return addManual(manual);
  // `shard_alike` asks for exactly such a tie between users, so it needs a
  // node.
  if (isFreeToMake(op) && !getAnnotation(op, 0) &&
      llvm::none_of(op->getUsers(), llvm::IsaPred<ShardAlikeOp>))
    return;
  SmallVector<Node *, 3> all;
  for (Value operand : op->getOperands())
    all.push_back(nodeOf.lookup(operand));
  for (auto [i, result] : llvm::enumerate(op->getResults()))
    all.push_back(nodeOf[result] = addNode(result.getType(),
                                           getAnnotation(op, i), op->getLoc()));
  ArrayRef<Node *> operands = ArrayRef(all).take_front(op->getNumOperands()),
                   results = ArrayRef(all).drop_front(op->getNumOperands());

  if (isa<ConstrainOp>(op)) {
    join(results[0], operands[0], op->getOperand(0).hasOneUse());
  } else if (isa<BarrierOp>(op)) {
    for (auto [operand, result] : llvm::zip(operands, results))
      join(operand, result);
  } else if (auto alike = dyn_cast<ShardAlikeOp>(op)) {
    Node *&first = firstOfGroup[alike.getGroup()];
    join(first, operands[0]);
    first = first ? first : operands[0];
  } else if (isa<RegionBranchOpInterface>(op)) {
    // A loop's block arguments share the node of the matching result.
    for (auto [use, init] : llvm::zip(op->getOpOperands(), operands)) {
      Node *state = nodeOf.lookup(getForwardedResult(use));
      join(init, state, /*carriesSums=*/true);
      for (Value value : getForwardedValues(use))
        nodeOf[value] = state;
    }
  } else if (auto call = dyn_cast<func::CallOp>(op)) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (!callee || callee.isExternal())
      return;
    for (auto [operand, argument] : llvm::zip(operands, callee.getArguments()))
      join(operand, nodeOf[argument]);
    for (auto [exit, result] : llvm::zip(exits[callee], results))
      join(exit, result);
  } else if (llvm::all_of(op->getOperandTypes(), isTensorType) &&
             llvm::all_of(op->getResultTypes(), isTensorType)) {
    if (auto rule = findShardingRule(op); rule && !rule->factors.empty()) {
      bool isEarly = onlyMovesElements(*rule);
      addLink({.nodes = all, .rule = std::move(rule), .isEarly = isEarly});
    }
  }
}

//===----------------------------------------------------------------------===//
// Spreading
//===----------------------------------------------------------------------===//

void Propagation::enqueue(Link *link) {
  if ((link->isEarly || !isEarlyRound) && !std::exchange(link->isQueued, true))
    queue.push_back(link);
}

static bool canUseMesh(const Node &node, MeshAttr mesh) {
  return node.layout.mesh == mesh || (node.layout.isWhole() && !node.keepsMesh);
}

/// Adds to a dimension as many of `axes` as it can take. With `mayBeEmpty`, it
/// may get more shards than it has elements.
void Propagation::offer(Node &node, size_t dimension, MeshAttr mesh,
                        AxesRef axes, LocationAttr origin, bool mayBeEmpty) {
  Axes &own = node.layout.dimensions[dimension];
  if (node.isClosed[dimension] || !isPrefix(own, axes) ||
      !canUseMesh(node, mesh))
    return;
  size_t before = own.size();
  int64_t size = node.shape[dimension];
  for (unsigned axis : axes.drop_front(before)) {
    int64_t numShards = countShards(mesh, own) * mesh.getSizes()[axis];
    if (node.layout.uses(axis) || llvm::is_contained(node.forbidden, axis) ||
        (numShards > size && !mayBeEmpty) ||
        (node.mustDivide && size % numShards != 0))
      break;
    own.push_back(axis);
  }
  if (own.size() == before)
    return;
  node.layout.mesh = mesh;
  node.origins[dimension] = origin;
  LDBG("treadle-propagate-shardings")
      << "dimension " << dimension << " of a tensor has "
      << countShards(mesh, own) << " shards, because of " << origin;
  for (Link *link : node.links)
    enqueue(link);
}

void Propagation::spreadAlongEdge(Link &link) {
  Node &first = *link.nodes[0], &second = *link.nodes[1];
  Layout seen = first.layout.without(link.manual);
  auto isTaken = [&](unsigned axis) { return second.layout.uses(axis); };
  if (link.carriesSums && !seen.summed.empty() && !second.annotation &&
      second.layout.summed.empty() && canUseMesh(second, seen.mesh) &&
      llvm::none_of(seen.summed, isTaken)) {
    second.layout.mesh = seen.mesh;
    second.layout.summed = seen.summed;
    for (Link *other : second.links)
      enqueue(other);
  }
  for (auto [i, axes] : llvm::enumerate(seen.dimensions)) {
    offer(second, i, seen.mesh, axes, first.origins[i]);
    Axes outer(AxesRef(first.layout.dimensions[i]).drop_back(axes.size()));
    outer.append(second.layout.dimensions[i]);
    if (!second.layout.dimensions[i].empty())
      offer(first, i, second.layout.mesh, outer, second.origins[i]);
  }
}

void Propagation::spreadAlongFactors(Link &link) {
  const ShardingRule &rule = *link.rule;
  // Moving the smaller tensors costs less, so the larger ones choose first.
  SmallVector<unsigned> sources;
  for (auto [tensor, node] : llvm::enumerate(link.nodes))
    if (node && !node->layout.isWhole())
      sources.push_back(tensor);
  if (sources.empty())
    return;
  auto getRank = [&](unsigned tensor) {
    return std::pair(-ShapedType::getNumElements(rule.shapes[tensor]), tensor);
  };
  llvm::sort(sources,
             [&](unsigned a, unsigned b) { return getRank(a) < getRank(b); });

  MeshAttr mesh = link.nodes[sources[0]]->layout.mesh;
  FactorAxes best(rule.factors.size());
  SmallVector<LocationAttr> origins(rule.factors.size());
  for (unsigned source : sources) {
    const Node &node = *link.nodes[source];
    if (node.layout.mesh != mesh)
      continue;
    FactorAxes own = toFactors(rule, source, node.layout);
    for (auto [factors, origin] :
         llvm::zip(rule.factorsOf[source], node.origins)) {
      for (unsigned factor : factors) {
        if (own[factor] != best[factor] &&
            isPrefix(best[factor], own[factor])) {
          best[factor] = own[factor];
          origins[factor] = origin;
        }
      }
    }
  }
  // A dimension that is read through a window may get more shards than it has
  // elements. A thin slice, such as the row that `roll` wraps around, then
  // stays on one device instead of being replicated.
  BitVector isWindowed(rule.factors.size());
  for (const ShardingRule::Window &window : rule.windows)
    for (unsigned factor :
         rule.factorsOf[window.of.tensor][window.of.dimension])
      isWindowed.set(factor);
  // If two dimensions are offered the same axis, the major one takes it. That
  // is usually a batch dimension, which the following ops can keep sharded.
  for (auto [tensor, node] : llvm::enumerate(link.nodes))
    for (auto [i, factors] : llvm::enumerate(rule.factorsOf[tensor]))
      if (node && !factors.empty())
        offer(*node, i, mesh,
              toDimension(rule, {unsigned(tensor), int64_t(i)}, mesh, best),
              origins[factors.front()], isWindowed[factors.front()]);
}

//===----------------------------------------------------------------------===//
// The outcome
//===----------------------------------------------------------------------===//

void Propagation::record(Operation *op) {
  auto getShardings = [&](ArrayRef<Node *> list) {
    return ArrayAttr::get(
        context, llvm::map_to_vector(list, [&](Node *node) -> Attribute {
          return node->getSharding(context);
        }));
  };
  auto results = llvm::map_to_vector(
      op->getResults(), [&](Value result) { return nodeOf.lookup(result); });
  if (auto manual = dyn_cast<ManualOp>(op)) {
    manual.setInShardingsAttr(getShardings(entries[op]));
    manual.setOutShardingsAttr(getShardings(results));
    return;
  }
  if (llvm::is_contained(results, nullptr) ||
      llvm::none_of(results, [](Node *node) {
        return node->annotation || !node->layout.isWhole();
      }))
    return;
  if (auto constraint = dyn_cast<ConstrainOp>(op))
    return constraint.setShardingAttr(results[0]->getSharding(context));
  op->setDiscardableAttr(ShardingAttr::kAttributeName, getShardings(results));
  op->setDiscardableAttr(
      kOriginAttrName,
      ArrayAttr::get(context,
                     llvm::map_to_vector(results, [&](Node *node) -> Attribute {
                       return LocationAttr(node->getOrigin(context));
                     })));
}

void Propagation::record(func::FuncOp function) {
  auto update = [&](ArrayAttr old, ArrayRef<Node *> list) {
    SmallVector<DictionaryAttr> updated;
    for (auto [i, node] : llvm::enumerate(list)) {
      NamedAttrList attributes(old ? cast<DictionaryAttr>(old[i]) : nullptr);
      if (node)
        attributes.set(ShardingAttr::kAttributeName,
                       node->getSharding(context));
      if (node && !node->annotation && !node->layout.isWhole())
        attributes.set(kOriginAttrName, LocationAttr(node->getOrigin(context)));
      updated.push_back(attributes.getDictionary(context));
    }
    return updated;
  };
  function.setAllArgAttrs(
      update(function.getArgAttrsAttr(),
             llvm::map_to_vector(function.getArguments(), [&](Value argument) {
               return nodeOf.lookup(argument);
             })));
  function.setAllResultAttrs(
      update(function.getResAttrsAttr(), exits[function]));
}

void Propagation::run() {
  auto functions = llvm::filter_to_vector(
      module.getOps<func::FuncOp>(),
      [](func::FuncOp function) { return !function.isExternal(); });
  for (func::FuncOp function : functions)
    addSignature(function);
  for (func::FuncOp function : functions)
    function.getBody().walk<WalkOrder::PreOrder>(
        [&](Operation *op) { addOp(op); });

  // Ops that only move elements leave no choice, so they go first.
  for (bool isEarly : {true, false}) {
    isEarlyRound = isEarly;
    for (Link &link : links)
      enqueue(&link);
    for (; !queue.empty(); queue.pop_front()) {
      Link &link = *queue.front();
      link.isQueued = false;
      if (link.rule)
        spreadAlongFactors(link);
      else
        spreadAlongEdge(link);
    }
  }

  for (func::FuncOp function : functions) {
    record(function);
    function.getBody().walk([&](Operation *op) { record(op); });
  }
}

} // namespace treadle::sharding

namespace {
struct PropagateShardingsPass
    : treadle::impl::PropagateShardingsPassBase<PropagateShardingsPass> {
  void runOnOperation() override {
    using namespace treadle::sharding;
    const Survey &survey = getAnalysis<Survey>();
    if (!survey.isValid)
      return signalPassFailure();
    if (survey.meshes.empty())
      return markAllAnalysesPreserved();
    unifyMeshes(getOperation(), survey.meshes.getArrayRef());
    Propagation(getOperation()).run();
  }
};
} // namespace
