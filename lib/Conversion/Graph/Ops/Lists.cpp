//===- Lists.cpp - TensorList and TensorArray -----------------------------===//
//
// Both are lowered as immutable values. A TensorArray's value travels on its
// `flow` edge, which is the last input of each of its ops, and its handle is
// ignored.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Graph/GraphLowering.h"
#include "Conversion/Graph/Ops/Families.h"

using namespace mlir;

namespace treadle::graph {
namespace {

/// Builds the new value of a list within the lowering of one node.
class ListEditor {
public:
  /// A list of `length` zeros.
  ListEditor(Node &n, TensorType item, int64_t length, int64_t capacity,
             bool grows)
      : n(n) {
    n.getTensorType({}, item.getElementType());
    n.require(capacity >= 0 && llvm::isInt<32>(capacity),
              "a list cannot have " + Twine(capacity) + " items");
    if (n.hasFailed())
      item = getRankZeroType(n.getBuilder().getF32Type());
    list = {ListType::get(item.getContext(), n.hasFailed() ? 1 : capacity, item,
                          grows),
            toLength(length), n.getGraph().makeZeroStorage(n.getLoc())};
  }

  ListEditor(Node &n, size_t input) : n(n) {
    const Expression &expression = n.expression(input);
    list = n.require(expression.list != nullptr,
                     "expected input " + Twine(input) + " to be a list")
               ? *expression.list
               : ListEditor(n, getRankZeroType(n.getBuilder().getF32Type()), 1,
                            1, false)
                     .list;
  }

  /// A list of the slices of a tensor.
  ListEditor(Array items, bool grows)
      : ListEditor(Node::of(items), items.type().clone(getItemShape(items)),
                   items.size(0), items.size(0), grows) {
    setItems(items);
  }

  operator Outputs() const { return get(); }
  Expression get() const {
    return withList(list.declared, list.length, list.storage);
  }

  ListType getType() const { return list.getType(); }
  Array getLength() const { return {n, list.length}; }
  int64_t getKnownLength() const {
    Integers length = n.integers(getLength());
    return length.empty() ? 0 : length[0];
  }

  /// Adds to what is known of the items' shape.
  ListEditor &refine(TensorType shape) {
    TensorType item = getType().getItem();
    if (failed(verifyCompatibleShape(item, shape)))
      n.fail("expected items like " + toString(item) + ", but got " +
             toString(shape.cloneWith(std::nullopt, item.getElementType())));
    if (n.hasFailed() || !shape.hasRank())
      return *this;
    Integers sizes(shape.getShape());
    for (auto [axis, size] : llvm::enumerate(sizes))
      if (item.hasRank() && !item.isDynamicDim(axis))
        size = item.getDimSize(axis);
    redeclare(getType().getCapacity(), item.clone(sizes));
    return *this;
  }

  /// Returns the tensor that holds the items, with the full capacity.
  Array getStorage() {
    ListType type = getType();
    if (!type.getItem().hasStaticShape())
      return n.fail("the shape of the list's items is not known yet");
    RankedTensorType all =
        n.getTensorType(join(type.getCapacity(), type.getItem().getShape()),
                        type.getItem().getElementType());
    return n.hasFailed() ? n.getPlaceholder(all)
                         : Array(n, list.storage->get(all));
  }

  Array getItems() { return sliceAxis(getStorage(), 0, 0, getKnownLength()); }

  Array read(Array index) {
    Array all = getStorage();
    // The body of a loop over an empty list is lowered although it never runs,
    // so this needs a value.
    if (all.size(0) == 0)
      return full(n, getItemShape(all), all.element(), 0);
    return dropAxis(
        dynamicSlice(all, reshape(index, {}), join(1, getItemShape(all))), 0);
  }

  ListEditor &write(Array index, Array item) {
    Array all = refine(item.type()).getStorage();
    if (all.size(0) > 0)
      setItems(dynamicUpdate(all, expandDims(item, 0), reshape(index, {})));
    return *this;
  }

  ListEditor &scatter(Array indices, Array items) {
    refine(items.type().clone(getItemShape(items)));
    Array all = getStorage();
    // A TensorArray is unstacked by scattering to every index in turn.
    bool isAll = all.type() == items.type() &&
                 n.getGraph().evaluator.isCheapConstant(indices) &&
                 n.integers(indices) == range(all.size(0));
    setItems(isAll ? items : treadle::scatter(all, indices, items, overwrite));
    return *this;
  }

  /// Makes sure that the list has items at `indices`.
  ListEditor &extendOver(Array indices) {
    int64_t length = getKnownLength();
    for (int64_t index : n.integers(indices))
      length = std::max(length, plus(index, 1));
    return resize(length);
  }

  ListEditor &resize(int64_t length) {
    if (length != getType().getCapacity() || length != getKnownLength()) {
      if (list.storage->value)
        setItems(padAxis(getItems(), 0, 0, 0, length - getKnownLength()));
      else
        list = ListEditor(n, getType().getItem(), length, length,
                          getType().getGrows())
                   .list;
    }
    list.length = toLength(length);
    return *this;
  }

  ListEditor &push(Array item) {
    refine(item.type());
    int64_t capacity = getType().getCapacity();
    if (!getType().getGrows())
      check(getLength() < capacity, "the list is full");
    else if (getKnownLength() == capacity)
      setItems(padAxis(getStorage(), 0, 0, 0, capacity + 1));
    write(getLength(), item);
    list.length = getLength() + 1;
    return *this;
  }

  Array pop() {
    list.length = getLength() - 1;
    return read(getLength());
  }

  void setItems(Array items) {
    if (n.hasFailed())
      return;
    redeclare(items.size(0), items.type().clone(getItemShape(items)));
    list.storage = toStorage(items);
  }

  void clear() { list.storage = n.getGraph().makeZeroStorage(n.getLoc()); }
  bool hasItems() const { return static_cast<bool>(list.storage->value); }

private:
  static Sizes getItemShape(Array items) {
    return items.shape().drop_front(items.rank() > 0);
  }
  Array toLength(int64_t length) const {
    return full(n, {}, n.getBuilder().getI32Type(), length);
  }
  void redeclare(int64_t capacity, TensorType item) {
    list.declared =
        ListType::get(item.getContext(), capacity, item, getType().getGrows());
  }

  Node &n;
  List list;
};

} // namespace

/// An `element_shape` input, in which -1 is an unknown size or an unknown rank.
static TensorType getItemType(Node &n, size_t input) {
  auto element = n.get<Type>("element_dtype", n.getBuilder().getF32Type());
  if (n[input].rank() == 0)
    return UnrankedTensorType::get(element);
  Integers sizes = n.integers(input);
  for (int64_t &size : sizes)
    size = size < 0 ? ShapedType::kDynamic : size;
  return RankedTensorType::get(sizes, element);
}

/// Returns the list in input 0. The op's `element_shape` is used only if the
/// list's own item shape is not known.
static ListEditor getShapedList(Node &n, size_t shapeInput) {
  ListEditor list(n, 0);
  if (!list.getType().getItem().hasStaticShape())
    list.refine(getItemType(n, shapeInput));
  return list;
}

static Outputs concatenateItems(Array items) {
  Node &n = Node::of(items);
  int64_t count = items.size(0), length = items.size(1);
  if (n.hasFailed())
    return {};
  return {reshape(items, join(count * length, items.shape().drop_front(2))),
          full(n, {count}, n.getBuilder().getI64Type(), length)};
}

static Array splitItems(Node &n, size_t valueInput, size_t lengthsInput) {
  Array value = n.ofLeastRank(valueInput, 1);
  Integers lengths = n.integers(lengthsInput);
  n.require(llvm::all_equal(lengths), "expected items of one length");
  return reshape(
      value, join({int64_t(lengths.size()), lengths.empty() ? 0 : lengths[0]},
                  value.shape().drop_front()));
}

Outputs addLists(Node &n) {
  ListEditor total(n, 0);
  for (size_t input = 1; input < n.getNumInputs(); ++input) {
    ListEditor term(n, input);
    total.refine(term.getType().getItem());
    if (term.hasItems())
      total.setItems(total.getStorage() + term.getStorage());
  }
  return total;
}

Outputs makeZerosLikeList(Node &n) {
  ListEditor list(n, 0);
  list.refine(list.getType().getItem()).clear();
  return list;
}

static void addTensorListOps(OpRegistry &ops) {
  ops.add("TensorListReserve", 2, [](Node &n) -> Outputs {
    return ListEditor(n, getItemType(n, 0), n.integer(1), n.integer(1), false);
  });
  ops.add("EmptyTensorList", 2, [](Node &n) -> Outputs {
    int64_t bound = n.integer(1);
    return ListEditor(n, getItemType(n, 0), 0, std::max<int64_t>(bound, 0),
                      /*grows=*/bound < 0);
  });
  ops.add("TensorListFromTensor", 2,
          [](Node &n) -> Outputs { return ListEditor(n[0], false); });
  ops.add("TensorListSplit", 3, [](Node &n) -> Outputs {
    return ListEditor(splitItems(n, 0, 2), false);
  });
  ops.add(
      "TensorListScatter TensorListScatterV2", kVariadic,
      [](Node &n) -> Outputs {
        int64_t length =
            n.getNumInputs() > 3 ? std::max<int64_t>(n.integer(3), 0) : 0;
        ListEditor list(n, UnrankedTensorType::get(n[0].element()), length,
                        length, false);
        return (length > 0 ? list : list.extendOver(n[1])).scatter(n[1], n[0]);
      });
  ops.add("TensorListScatterIntoExistingList", 3, [](Node &n) -> Outputs {
    ListEditor list(n, 0);
    if (n.getGraph().evaluator.isCheapConstant(n[2]))
      list.extendOver(n[2]);
    return list.scatter(n[2], n[1]);
  });
  ops.add("TensorListSetItem", 3, [](Node &n) -> Outputs {
    ListEditor list(n, 0);
    if (n.get("resize_if_index_out_of_bounds", false))
      list.extendOver(n[1]);
    return list.write(n[1], n[2]);
  });
  ops.add("TensorListResize", 2, [](Node &n) -> Outputs {
    return ListEditor(n, 0).resize(n.integer(1));
  });
  ops.add("TensorListPushBack", 2,
          [](Node &n) -> Outputs { return ListEditor(n, 0).push(n[1]); });
  ops.add(
      "TensorListPopBack", 2,
      [](Node &n) {
        ListEditor list = getShapedList(n, 1);
        Array item = list.pop();
        return Outputs{list.get(), item};
      },
      "output_handle tensor");
  ops.add("TensorListGetItem", 3,
          [](Node &n) { return getShapedList(n, 2).read(n[1]); });
  ops.add("TensorListGather", 3, [](Node &n) {
    return gather(getShapedList(n, 2).getStorage(), n[1]);
  });
  ops.add("TensorListStack", 2, [](Node &n) {
    ListEditor list = getShapedList(n, 1);
    auto count = n.get<int64_t>("num_elements", -1);
    return count < 0 ? list.getItems()
                     : sliceAxis(list.getStorage(), 0, 0, count);
  });
  ops.add(
      "TensorListConcat TensorListConcatV2", kVariadic,
      [](Node &n) { return concatenateItems(ListEditor(n, 0).getItems()); },
      "tensor lengths");
  ops.add("TensorListLength", 1,
          [](Node &n) { return ListEditor(n, 0).getLength(); });
  ops.add("TensorListElementShape", 1, [](Node &n) {
    TensorType item = ListEditor(n, 0).getType().getItem();
    auto type = n.get<Type>("shape_type");
    if (!item.hasRank())
      return full(n, {}, type, -1);
    Integers sizes(item.getShape());
    llvm::replace(sizes, ShapedType::kDynamic, int64_t{-1});
    return constant(n, sizes, type);
  });
}

static ListEditor getFlow(Node &n) { return {n, n.getNumInputs() - 1}; }

static ListEditor getShapedFlow(Node &n) {
  ListEditor list = getFlow(n);
  return list.refine(n.get("element_shape", list.getType().getItem()));
}

/// Returns the TensorArray, extended to hold the indices in input 1 if it may
/// grow.
static ListEditor getGrownFlow(Node &n) {
  ListEditor list = getFlow(n);
  return list.getType().getGrows() ? list.extendOver(n[1]) : list;
}

static void addTensorArrayOps(OpRegistry &ops) {
  ops.add(
      "TensorArrayV3", 1,
      [](Node &n) {
        auto element = n.get<Type>("dtype");
        auto shape = n.get<TensorType>("element_shape",
                                       UnrankedTensorType::get(element));
        Expression handle;
        handle.constant = n.getBuilder().getUnitAttr();
        ListEditor list(n, shape.cloneWith(std::nullopt, element), n.integer(0),
                        n.integer(0), n.get("dynamic_size", false));
        return Outputs{handle, list.get()};
      },
      "handle flow");
  ops.add("TensorArrayWriteV3", 4,
          [](Node &n) -> Outputs { return getGrownFlow(n).write(n[1], n[2]); });
  ops.add("TensorArrayScatterV3", 4, [](Node &n) -> Outputs {
    return getGrownFlow(n).scatter(n[1], n[2]);
  });
  ops.add("TensorArraySplitV3", 4, [](Node &n) -> Outputs {
    return ListEditor(splitItems(n, 1, 2), getFlow(n).getType().getGrows());
  });
  ops.add("TensorArrayReadV3", 3,
          [](Node &n) { return getFlow(n).read(n[1]); });
  ops.add("TensorArrayGatherV3", 3,
          [](Node &n) { return gather(getShapedFlow(n).getStorage(), n[1]); });
  ops.add(
      "TensorArrayConcatV3", 2,
      [](Node &n) { return concatenateItems(getFlow(n).getItems()); },
      "value lengths");
  ops.add("TensorArraySizeV3", 2,
          [](Node &n) { return getFlow(n).getLength(); });
  ops.add("TensorArrayCloseV3", 1, [](Node &) { return Outputs(); });
}

/// The gradient of a conditional receives the tensors of the forward branch in
/// optionals. An optional is lowered as a list with a capacity of one.
static void addOptionalOps(OpRegistry &ops) {
  ops.add("OptionalFromValue", 1, [](Node &n) -> Outputs {
    return ListEditor(expandDims(n[0], 0), false);
  });
  ops.add("OptionalNone", 0, [](Node &n) -> Outputs {
    return ListEditor(n, UnrankedTensorType::get(n.getBuilder().getF32Type()),
                      0, 1, false);
  });
  ops.add("OptionalHasValue", 1,
          [](Node &n) { return ListEditor(n, 0).getLength() > 0; });
  ops.add("OptionalGetValue", 1,
          [](Node &n) { return pick(ListEditor(n, 0).getStorage(), 0, 0); });
}

void addListOps(OpRegistry &ops) {
  ops.beginFamily("Lists");
  addTensorListOps(ops);
  addTensorArrayOps(ops);
  addOptionalOps(ops);
}

} // namespace treadle::graph
