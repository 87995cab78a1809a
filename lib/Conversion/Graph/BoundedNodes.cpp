//===- BoundedNodes.cpp - Nodes whose sizes depend on data ----------------===//

#include "Conversion/Graph/BoundedNodes.h"

#include "Conversion/Graph/ATen/Families.h"
#include "Import/Limits.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle::graph {

/// A bound can be far above the true size. Past this, the graph is better
/// compiled for its data.
constexpr int64_t kMaxBoundedElements = 1 << 28;

static bool isOneOf(StringRef type, StringRef names) {
  return llvm::is_contained(llvm::split(names, ' '), type);
}

BoundedNodes::BoundedNodes(Evaluator &evaluator)
    : shapes([&evaluator](Value tensor) {
        return evaluator.isCheapConstant(tensor)
                   ? cantFail(evaluator.evaluate(tensor))
                   : nullptr;
      }),
      evaluator(evaluator) {}

bool BoundedNodes::makesSizes(StringRef type) {
  return isOneOf(type, "Where Unique UniqueWithCounts");
}

bool BoundedNodes::joinsSizes(StringRef type) {
  return isOneOf(type, "Case If StatelessCase StatelessIf");
}

bool BoundedNodes::hasDynamic(ArrayRef<Expression> expressions) const {
  return llvm::any_of(expressions, [&](const Expression &expression) {
    return shapes.isDynamic(expression.value);
  });
}

Outputs BoundedNodes::adapt(Node &n, function_ref<Outputs()> build) {
  Block *block = n.getBuilder().getInsertionBlock();
  Operation *mark = block->empty() ? nullptr : &block->back();
  Outputs outputs = build();
  auto values = llvm::to_vector(llvm::map_range(
      outputs, [](const Expression &output) { return output.value; }));
  shapes.adaptAfter(n, mark, values);
  for (auto [output, value] : llvm::zip(outputs, values))
    output.value = value;
  return outputs;
}

//===----------------------------------------------------------------------===//
// Ops that make sizes
//===----------------------------------------------------------------------===//

Array BoundedNodes::shorten(Array x, Array count) {
  Extents extents = shapes.getExtents(x);
  extents[0] = shapes.algebra.getElement(count, 0, {0, x.size(0)});
  return shapes.withExtents(x, extents);
}

/// For each element that is kept, how many are kept before it. Otherwise -1.
static Array numberKept(Array isKept, Type index) {
  return select(isKept, scan(convert(isKept, index), 0, Combiner::Add), 0) - 1;
}

Outputs BoundedNodes::lowerWhere(Node &n) {
  Type i64 = n.getBuilder().getI64Type();
  Array x = n[0];
  Outputs found = adapt(n, [&]() -> Outputs {
    Array isKept = reshape(x != 0, -1);
    Array positions = iota(n, x.count(), 0, i64);
    Array kept = scatter(fullLike(positions, 0), numberKept(isKept, i64),
                         positions, overwrite);
    Arrays coordinates;
    for (int64_t axis : range(x.rank()))
      coordinates.push_back(kept / product(x.shape().drop_front(axis + 1)) %
                            x.size(axis));
    return {stack(coordinates, 1), sum(convert(isKept, i64), 0)};
  });
  if (n.hasFailed())
    return {};
  return shorten({n, found[0].value}, {n, found[1].value});
}

/// A stable sort brings equal elements together, with the first of them first.
Outputs BoundedNodes::lowerUnique(Node &n) {
  Array x = n.ofRank(0, 1);
  Outputs outputs = adapt(n, [&]() -> Outputs {
    auto [sorted, order] = sortLast(x, x.count(), /*descending=*/false);
    Array positions =
        shapes.withExtents(iota(n, x.count(), 0), shapes.getExtents(x));
    Array startsRun =
        (positions == 0) | (sorted != gather(sorted, positions - 1));
    Array runStarts = scan(select(startsRun, positions, 0), 0, Combiner::Max);
    Array firsts = scatter(order, order, gather(order, runStarts), overwrite);
    Array isFirst = firsts == positions;
    Array numbers = numberKept(isFirst, positions.element());
    Array members = gather(numbers, firsts);
    Type index = n.get<Type>("out_idx", positions.element());
    return {scatter(fullLike(x, 0), numbers, x, overwrite),
            convert(members, index),
            scatter(full(n, x.count(), index, 0), members,
                    full(n, {}, index, 1), apply<AddOp>),
            sum(convert(isFirst, positions.element()), 0)};
  });
  if (n.hasFailed())
    return {};
  Array count(n, outputs.pop_back_val().value);
  for (size_t output : {0, 2})
    outputs[output] = shorten({n, outputs[output].value}, count);
  if (n.getOpType() == "Unique")
    outputs.pop_back();
  return outputs;
}

//===----------------------------------------------------------------------===//
// Ops that read sizes
//===----------------------------------------------------------------------===//

Outputs BoundedNodes::lowerMean(Node &n) {
  Array x = n[0];
  Integers axes = n.integers(1);
  Extents reduced(x.rank(), 1);
  for (int64_t axis : axes)
    reduced[x.axis(axis)] = shapes.getExtents(x)[x.axis(axis)];
  if (!requireInexact(x))
    return {};
  return adapt(n, [&] {
    Array total = sum(widen(x), axes, n.get("keep_dims", false));
    Array count = shapes.algebra.build(n, multiplyAll(reduced));
    return convert(total / convert(count, total.element()), x.element());
  });
}

std::optional<Extents> BoundedNodes::readDynamicShape(Array shape) {
  if (!shape.element().isInteger() || shape.count() > kMaxRank ||
      shapes.isDynamic(shape))
    return std::nullopt;
  Extents extents;
  for (int64_t i : range(shape.count())) {
    extents.push_back(shapes.reader.read(shape, i));
    if (!shapes.algebra.allSources(extents.back(), [&](Value source) {
          return counts.contains(source);
        }))
      return std::nullopt;
  }
  if (llvm::all_of(extents, std::mem_fn(&Extent::isConstant)))
    return std::nullopt;
  return extents;
}

bool BoundedNodes::checkShape(Node &n, ArrayRef<Extent> shape) {
  return n.require(llvm::all_of(shape,
                                [&](const Extent &size) {
                                  return shapes.algebra.getMin(size) >= 0;
                                }) &&
                       product(shapes.getBounds(shape)) <= kMaxBoundedElements,
                   "expected a shape with a small bound");
}

Outputs BoundedNodes::lowerReshape(Node &n, Extents shape) {
  if (Extent *unknown = llvm::find(shape, -1); unknown != shape.end()) {
    *unknown = 1;
    Extent others = multiplyAll(shape);
    if (!n.require(shapes.algebra.getMin(others) > 0, "cannot infer a size"))
      return {};
    *unknown =
        shapes.algebra.divide(multiplyAll(shapes.getExtents(n[0])), others);
  }
  if (!checkShape(n, shape))
    return {};
  return shapes.reshape(n[0], shape);
}

//===----------------------------------------------------------------------===//
// Ops that pass sizes on
//===----------------------------------------------------------------------===//

/// The inputs are broadcast first, as only a run shows which sizes are 1.
Outputs BoundedNodes::lowerElementwise(Node &n,
                                       MutableArrayRef<Expression> inputs,
                                       const OpRegistry::Entry &entry) {
  SmallVector<Expression *> tensors;
  Values values;
  for (Expression &input : inputs)
    if (input.value && !getShape(input.value).empty())
      values.push_back(tensors.emplace_back(&input)->value);
  Extents extents = shapes.broadcastTogether(n, values);
  for (auto [tensor, value] : llvm::zip(tensors, values))
    *tensor = Array(n, value);
  Outputs outputs = adapt(n, [&] { return entry.lower(n); });
  for (Expression &output : outputs)
    if (n.require(output.value &&
                      getShape(output.value).size() == extents.size(),
                  "expected outputs of the inputs' shape"))
      output = shapes.withExtents({n, output.value}, extents);
  return outputs;
}

namespace {
/// Op types whose lowerings build the same ops for any size.
struct Rule {
  StringLiteral types;
  /// The inputs that may be dynamic, as a mask.
  unsigned dynamic;
  /// The inputs that have one length. They can have no other dynamic size.
  unsigned paired = 0;
  /// The one of those that holds indices, and the rank from which its first
  /// dimension is a batch of them.
  unsigned indices = 0;
  size_t leastRank = 1;
};
} // namespace

constexpr Rule kRules[] = {
    {"All Any ArgMax ArgMin BiasAddGrad Cumprod Cumsum EuclideanNorm "
     "ExpandDims L2Loss LogSoftmax Max Min OneHot Pad PadV2 Prod ReverseV2 "
     "Softmax Sum Transpose",
     0b1},
    {"Gather GatherV2 MatMul", 0b11},
    {"GatherNd ResourceGather", 0b10},
    {"SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits "
     "UnsortedSegmentMax "
     "UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum",
     0b11, 0b11, 1},
    {"ResourceScatterAdd ResourceScatterDiv ResourceScatterMax "
     "ResourceScatterMin ResourceScatterMul ResourceScatterSub "
     "ResourceScatterUpdate",
     0b110, 0b110, 1},
    {"ScatterNd", 0b11, 0b11, 0, 2},
    {"TensorScatterAdd TensorScatterSub TensorScatterUpdate", 0b110, 0b110, 1,
     2}};

static bool isInMask(unsigned mask, size_t input) {
  return (mask >> input & 1) != 0;
}

/// Whether the rule covers an input with these extents.
static bool covers(const Rule &rule, size_t input, ArrayRef<Extent> extents) {
  auto areStatic = [](ArrayRef<Extent> sizes) {
    return llvm::all_of(sizes, std::mem_fn(&Extent::isConstant));
  };
  if (!isInMask(rule.paired, input))
    return isInMask(rule.dynamic, input) || areStatic(extents);
  if (input == rule.indices && extents.size() < rule.leastRank)
    return false;
  return extents.empty() || areStatic(extents.drop_front());
}

Outputs BoundedNodes::lowerByRule(Node &n, MutableArrayRef<Expression> inputs,
                                  const OpRegistry::Entry &entry) {
  StringRef type = n.getOpType();
  auto values = llvm::to_vector(llvm::map_range(
      inputs, [](const Expression &input) { return input.value; }));
  SmallVector<BoundedShapes::Dimension> same;
  const Rule *rule = llvm::find_if(
      kRules, [&](const Rule &row) { return isOneOf(type, row.types); });
  bool hasRule =
      rule != std::end(kRules) && n.get<int64_t>("batch_dims", 0) == 0;
  for (auto [i, value] : llvm::enumerate(values)) {
    if (!hasRule || !value)
      continue;
    hasRule = covers(*rule, i, shapes.getExtents(value));
    if (isInMask(rule->paired, i))
      same.push_back({i, 0});
  }
  // This op repeats a single row, where the rule would require equal lengths.
  if (type == "SoftmaxCrossEntropyWithLogits")
    hasRule &= llvm::all_of(values, [&](Value value) {
      return value && getShape(value).size() == 2 &&
             shapes.getExtents(value)[0] != 1;
    });
  if (type == "MatMul" && values[0] && values[1])
    same = {{0, !n.get("transpose_a", false)},
            {1, n.get("transpose_b", false)}};
  // Without axes, it would drop a dimension that only this run has as 1.
  hasRule |= type == "Squeeze" && !n.get<Integers>("squeeze_dims", {}).empty();
  hasRule |= type == "BiasAdd" && !shapes.isDynamic(values[1]) &&
             n.get<StringRef>("data_format", "NHWC") == "NHWC" &&
             shapes.getExtents(values[0]).back().isConstant();
  if (type == "ConcatV2" && !shapes.isDynamic(values.back())) {
    Array first = n.inputs(0, 1).front();
    int64_t axis = first.axis(n.integer(values.size() - 1));
    if (!n.hasFailed())
      shapes.equateShapes(n, MutableArrayRef(values).drop_back(), axis);
    hasRule = true;
  }
  if (type == "Pack" && n.inputs().size() == values.size() && !n.hasFailed()) {
    shapes.equateShapes(n, values);
    hasRule = true;
  }
  if (type == "Unpack") {
    int64_t axis = n[0].axis(n.get<int64_t>("axis", 0));
    hasRule = !n.hasFailed() && shapes.getExtents(n[0])[axis].isConstant();
  }
  if (!n.require(hasRule, "does not support a size that depends on data"))
    return {};
  if (isOneOf(type, "ArgMax ArgMin")) {
    int64_t axis = n[0].axis(n.integer(1));
    if (!n.hasFailed())
      shapes.require(n, shapes.algebra.isLess(0, shapes.getExtents(n[0])[axis]),
                     "the axis to reduce is empty");
  }
  shapes.equate(n, values, same);
  for (auto [input, value] : llvm::zip(inputs, values))
    input.value = value;
  return adapt(n, [&] { return entry.lower(n); });
}

static bool isElementwise(StringRef type, StringRef family) {
  if (family == "Arithmetic" || family == "Functions" ||
      family == "Logic and casts")
    return !isOneOf(type, "Bitcast Select");
  return isOneOf(type,
                 "Elu EluGrad LeakyRelu LeakyReluGrad OnesLike Relu Relu6 "
                 "Relu6Grad ReluGrad Selu SeluGrad Sigmoid SigmoidGrad "
                 "Softplus SoftplusGrad Softsign SoftsignGrad Tanh "
                 "TanhGrad ZerosLike");
}

Outputs BoundedNodes::lower(Node &n, MutableArrayRef<Expression> inputs,
                            const OpRegistry::Entry &entry) {
  StringRef type = n.getOpType();
  // PyTorch's nodes know the extents of their results, and need no rules.
  if (type.starts_with(aten::kPrefix))
    return entry.lower(n);
  bool isDynamic = hasDynamic(inputs);
  bool hasSizes =
      holdsSizes(inputs) || (isDynamic && isOneOf(type, "Shape ShapeN Size"));
  auto dispatch = [&]() -> Outputs {
    if (std::optional<Outputs> outputs = lowerWithSizes(n, inputs, entry))
      return *outputs;
    if (makesSizes(type) && n[0].count() > 1 &&
        (isDynamic || !evaluator.isCheapConstant(n[0])))
      return type == "Where" ? lowerWhere(n) : lowerUnique(n);
    if (isOneOf(type, "BroadcastTo Fill Reshape")) {
      Array x = n[type == "Fill"], given = n[type != "Fill"];
      std::optional<Extents> shape = readDynamicShape(given);
      if (!shape && isDynamic && !shapes.isDynamic(given))
        shape = llvm::to_vector_of<Extent, 4>(n.integers(given));
      if (shape && type == "Reshape")
        return lowerReshape(n, *shape);
      if (int64_t rank = shape ? std::ssize(*shape) : -1; rank >= x.rank())
        return checkShape(n, *shape)
                   ? shapes.broadcast(x, *shape, range(rank - x.rank(), rank))
                   : x;
    }
    // A condition that is no scalar is true unless it is empty, which its bound
    // does not show.
    if (!isDynamic || (joinsSizes(type) && !hasDynamic(inputs[0])) ||
        isOneOf(type, "_Feed Assert Identity IdentityN PartitionedCall "
                      "PreventGradient Rank Snapshot "
                      "StatefulPartitionedCall StopGradient"))
      return entry.lower(n);
    if (type == "Mean" && !hasDynamic(inputs[1]))
      return lowerMean(n);
    return isElementwise(type, entry.family)
               ? lowerElementwise(n, inputs, entry)
               : lowerByRule(n, inputs, entry);
  };
  Outputs outputs = dispatch();
  for (Expression &output : outputs) {
    if (hasSizes)
      noteSizes(n, output);
    if (!shapes.isDynamic(output.value))
      continue;
    Extents extents = shapes.getExtents(output.value);
    if (checkShape(n, extents))
      output = shapes.withExtents({n, output.value}, extents);
    for (const Extent &extent : extents)
      shapes.algebra.allSources(extent, [&](Value source) {
        counts.insert(source);
        return true;
      });
  }
  return outputs;
}

} // namespace treadle::graph
