//===- Sequences.cpp - Sequences, optionals and loops' outputs ------------===//
//
// The length of a sequence is known at compile time, and its items may differ
// in shape. An optional is its contents, or else is like an absent input.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/GraphLowering.h"
#include "Conversion/Graph/ONNX/Families.h"

using namespace mlir;

namespace treadle::graph::onnx {

constexpr int64_t kMaxSequenceLength = 1 << 16;
/// A loop that may end early has room for all its trips only up to so many, and
/// so many elements in all.
constexpr int64_t kMaxSpareItems = 1 << 12, kMaxSpareElements = 1 << 24;

static Expression makeSequence(ArrayRef<Array> items) {
  return withSequence(llvm::to_vector_of<Value>(items));
}

static Arrays getItems(Node &n) {
  const Expression &input = n.expression(0);
  if (!n.require(input.sequence != nullptr,
                 "expected input 0 to be a sequence"))
    return {};
  return llvm::map_to_vector(*input.sequence,
                             [&](Value item) { return Array(n, item); });
}

/// Reads a position below `end`, which is the last by default. A negative one
/// counts from `length`.
static std::optional<size_t> getPosition(Node &n, size_t input, int64_t length,
                                         int64_t end) {
  int64_t given = has(n, input) ? n.integer(input) : end - 1;
  int64_t position = given < 0 ? given + length : given;
  if (n.require(position >= 0 && position < end,
                "the position " + Twine(given) +
                    " is out of range for a sequence of " + Twine(length)))
    return position;
  return std::nullopt;
}

static Expression lowerSplitToSequence(Node &n) {
  Array x = n[0];
  int64_t axis = x.axis(n.get<int64_t>("axis", 0)), size = x.size(axis);
  if (has(n, 1) && n[1].rank() > 0)
    return makeSequence(splitAxis(x, axis, n.integers(1)));
  int64_t each = has(n, 1) ? n.integer(1) : 1;
  if (!n.require(each > 0 && size / each <= kMaxSequenceLength,
                 "expected at most " + Twine(kMaxSequenceLength) + " parts"))
    return {};
  Integers sizes(size / each, each);
  if (size % each != 0)
    sizes.push_back(size % each);
  Arrays parts = splitAxis(x, axis, sizes);
  if (!has(n, 1) && !getFlag(n, "keepdims", true))
    for (Array &part : parts)
      part = dropAxis(part, axis);
  return makeSequence(parts);
}

static Array joinItems(Node &n, int64_t axis, bool isNewAxis) {
  Arrays items = getItems(n);
  if (items.empty())
    return n.fail("the shape of an empty sequence's items is not known");
  return isNewAxis ? stack(items, axis) : concatenate(items, axis);
}

/// The inputs are a sequence, more sequences or tensors, and then the values
/// that the body captures.
static Outputs lowerSequenceMap(Node &n) {
  size_t length = getItems(n).size();
  size_t numMapped = n.getNumInputs() - n.get<int64_t>("captures", 0);
  SmallVector<SmallVector<Value>> results(n.getSource().getOutputs().size());
  for (size_t item = 0; item < length && !n.hasFailed(); ++item) {
    Outputs arguments(n.getExpressions().begin(), n.getExpressions().end());
    for (Expression &argument :
         MutableArrayRef<Expression>(arguments).take_front(numMapped))
      if (argument.sequence && n.require(argument.sequence->size() == length,
                                         "expected sequences of one length"))
        argument = Array(n, (*argument.sequence)[item]);
    Outputs outputs = n.getGraph().call(n, n.get<CalleeAttr>("body"), arguments,
                                        n.getScope().block);
    n.require(outputs.size() == results.size() &&
                  llvm::all_of(outputs, [](auto &one) { return one.value; }),
              "expected the body to give a tensor for each output");
    for (auto [sequence, output] : llvm::zip(results, outputs))
      sequence.push_back(output.value);
  }
  Outputs outputs;
  for (ArrayRef<Value> sequence : results)
    outputs.push_back(withSequence(sequence));
  return outputs;
}

//===----------------------------------------------------------------------===//
// The importer turns Loop and Scan into a While, with the ops below.
//===----------------------------------------------------------------------===//

/// Returns the axis of one of Scan's inputs or outputs, and whether it is taken
/// backwards.
static std::pair<int64_t, bool> getScanOrder(Node &n) {
  auto get = [&](StringRef name) -> int64_t {
    Integers list = n.get(name, Integers());
    size_t position = n.get<int64_t>("position", 0);
    n.require(list.empty() || position < list.size(),
              "expected " + name + " for each tensor that is scanned");
    return position < list.size() ? list[position] : 0;
  };
  return {get("axes"), get("directions") != 0};
}

/// Takes a number of trips. A list has room for them all, so it can be carried
/// by a compiled loop. A sequence takes no room in advance.
static Expression beginScanOutput(Node &n) {
  int64_t trips = std::max<int64_t>(n.integer(0), 0);
  if (trips > (getFlag(n, "is_exact") ? INT32_MAX : kMaxSpareItems))
    return withSequence({});
  Builder &b = n.getBuilder();
  return withList(ListType::get(b.getContext(), trips,
                                UnrankedTensorType::get(b.getF32Type()), false),
                  full(n, {}, b.getI32Type(), 0),
                  n.getGraph().makeZeroStorage(n.getLoc()));
}

static Expression appendScanOutput(Node &n) {
  const Expression &before = n.expression(0);
  Array item = n[1];
  if (!before.list) {
    Arrays items = getItems(n);
    items.push_back(item);
    return makeSequence(items);
  }
  ListType list = before.list->declared;
  RankedTensorType type =
      n.getTensorType(join(list.getCapacity(), item.shape()), item.element());
  if (n.hasFailed())
    return {};
  Array length(n, before.list->length);
  // Asking for the length makes the host follow the loop.
  if (!getFlag(n, "is_exact") && !before.list->storage->value &&
      type.getNumElements() > kMaxSpareElements)
    return n.reals(length).empty() ? Expression() : makeSequence(item);
  Array all(n, before.list->storage->get(type));
  if (n.require(all.type() == type,
                "a scan output changes its shape or type between trips") &&
      all.count() > 0)
    all = dynamicUpdate(all, expandDims(item, 0), length);
  return withList(list, length + 1, toStorage(all));
}

/// Takes the number of trips that were made.
static Array endScanOutput(Node &n) {
  const std::shared_ptr<const List> &list = n.expression(0).list;
  bool isEmpty = list ? !list->storage->value : getItems(n).empty();
  auto empty = dyn_cast_if_present<DenseElementsAttr>(n.find("empty"));
  if (isEmpty && !empty)
    return n.fail("the loop made no trips, and its body does not declare the "
                  "type of this scan output");
  Array all = isEmpty ? constant(n, empty)
              : list  ? sliceAxis({n, list->storage->value}, 0, 0,
                                  std::max<int64_t>(n.integer(1), 0))
                      : joinItems(n, 0, /*isNewAxis=*/true);
  auto [axis, isReversed] = getScanOrder(n);
  return moveAxis(isReversed ? reverse(all, 0) : all, 0, axis);
}

static void addLoopOps(OpRegistry &ops) {
  std::string order = "axes directions position";
  add(ops, "_BeginScanOutput", 1, "is_exact", beginScanOutput);
  add(ops, "_AppendScanOutput", 2, "is_exact", appendScanOutput);
  add(ops, "_EndScanOutput", 2, order + " empty", endScanOutput);
  // This gives the tensor in the order of the trips, and their number. It takes
  // the number that an earlier input has given.
  add(ops, "_BeginScanInput", {1, 2}, order, [](Node &n) -> Outputs {
    auto [axis, isReversed] = getScanOrder(n);
    Array x = moveAxis(n[0], axis, 0);
    n.require(!has(n, 1) || n.integer(1) == x.size(0),
              "expected the scan inputs to have one length");
    return {isReversed ? reverse(x, 0) : x,
            full(n, {}, n.getBuilder().getI64Type(), x.size(0))};
  });
  add(ops, "_ReadScanInput", 2, "", [](Node &n) {
    Array x = n.ofLeastRank(0, 1);
    Sizes item = x.shape().drop_front();
    // The body is lowered even if it never runs.
    return x.count() == 0 ? full(n, item, x.element(), 0)
                          : dropAxis(dynamicSlice(x, n[1], join(1, item)), 0);
  });
  // A second input is the default. Within a function, only the call shows
  // whether the first is left out.
  add(ops, "_Scalar", {1, 2}, "",
      [](Node &n) { return reshape(n[!has(n, 0) && has(n, 1) ? 1 : 0], {}); });
}

void addSequenceOps(OpRegistry &ops) {
  ops.beginFamily("Sequences and optionals");
  add(ops, "SequenceEmpty", 0, "dtype",
      [](Node &) { return withSequence({}); });
  add(ops, "SequenceConstruct", {1, kMany}, "",
      [](Node &n) { return makeSequence(n.inputs()); });
  add(ops, "SequenceLength", 1, "", [](Node &n) {
    return full(n, {}, n.getBuilder().getI64Type(), getItems(n).size());
  });
  add(ops, "SequenceAt", 2, "", [](Node &n) -> Outputs {
    Arrays items = getItems(n);
    auto position = getPosition(n, 1, items.size(), items.size());
    return position ? items[*position] : Outputs();
  });
  add(ops, "SequenceInsert", {2, 3}, "", [](Node &n) {
    Arrays items = getItems(n);
    if (auto position = getPosition(n, 2, items.size(), items.size() + 1))
      items.insert(items.begin() + *position, n[1]);
    return makeSequence(items);
  });
  add(ops, "SequenceErase", {1, 2}, "", [](Node &n) {
    Arrays items = getItems(n);
    if (auto position = getPosition(n, 1, items.size(), items.size()))
      items.erase(items.begin() + *position);
    return makeSequence(items);
  });
  add(ops, "SplitToSequence", {1, 2}, "axis keepdims", lowerSplitToSequence);
  add(ops, "ConcatFromSequence", 1, "axis new_axis", [](Node &n) {
    return joinItems(n, n.get<int64_t>("axis"), getFlag(n, "new_axis"));
  });
  add(ops, "SequenceMap", {1, kMany}, "body", lowerSequenceMap);

  auto getContents = [](Node &n) {
    Expression absent;
    absent.constant = TypeAttr::get(n.getBuilder().getNoneType());
    return has(n, 0) ? n.expression(0) : absent;
  };
  add(ops, "Optional _Absent", {0, 1}, "type", getContents);
  add(ops, "OptionalHasElement", {0, 1}, "", [](Node &n) {
    return full(n, {}, n.getBuilder().getI1Type(), has(n, 0));
  });
  add(ops, "OptionalGetElement", 1, "", [](Node &n) {
    n.require(has(n, 0), "the optional is empty");
    return n.expression(0);
  });
  addLoopOps(ops);
}

} // namespace treadle::graph::onnx
