//===- PropagateLayouts.cpp - Keep channels last between convolutions -----===//
//
// Tensors that are linked by ops which work in any order of dimensions form a
// web, and share a layout. A web moves one dimension to the end if fewer
// elements then have to be transposed at its edges.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Treadle/IR/Combiners.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace treadle {
#define GEN_PASS_DEF_PROPAGATELAYOUTSPASS
#include "treadle/Dialect/Treadle/Transforms/Passes.h.inc"
} // namespace treadle

using namespace mlir;
using namespace treadle;

/// Fewer channels would leave most of a vector empty.
static constexpr int64_t kMinInnermostChannels = 8;

static int64_t getRank(Value tensor) { return std::ssize(getShape(tensor)); }

static bool worksInAnyLayout(Operation *op) {
  return isa_and_present<ElementwiseOpInterface, SliceOp, PadOp, ConcatenateOp,
                         ReverseOp, ReduceWindowOp, SelectAndScatterOp>(op) &&
         getRank(op->getResult(0)) >= 3 &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           return llvm::is_contained({int64_t{0}, getRank(op->getResult(0))},
                                     getRank(operand));
         });
}

/// Such a tensor is never stored, so it links none of its readers.
static bool hasNoLayout(Value tensor) {
  if (auto constant = tensor.getDefiningOp<ConstantOp>())
    return constant.getValue().isSplat();
  return isa_and_present<BroadcastOp, IotaOp>(tensor.getDefiningOp());
}

//===----------------------------------------------------------------------===//
// Choosing
//===----------------------------------------------------------------------===//

/// Whether the tensor is made without a transposition, if `last` is innermost.
static bool suitsProducer(Value tensor, int64_t last) {
  Operation *op = tensor.getDefiningOp();
  if (auto convolution = dyn_cast_if_present<ConvolutionOp>(op))
    return convolution.getResultLayout().back() == last;
  if (auto transpose = dyn_cast_if_present<TransposeOp>(op))
    return transpose.getPermutation()[last] == getRank(tensor) - 1;
  return worksInAnyLayout(op) || last == getRank(tensor) - 1;
}

static bool suitsReader(OpOperand &use, int64_t last) {
  Operation *op = use.getOwner();
  if (auto convolution = dyn_cast<ConvolutionOp>(op)) {
    if (&use == &convolution.getKernelMutable())
      return convolution.getKernelLayout().back() == last;
    // The gradient of a kernel has the channels as its batch.
    return convolution.getInputLayout().back() == last ||
           convolution.getInputLayout().front() == last;
  }
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return transpose.getPermutation().back() == last;
  return worksInAnyLayout(op) || isa<ReduceOp>(op) ||
         last == getRank(use.get()) - 1;
}

static double countTransposed(ArrayRef<Value> web, int64_t last) {
  double elements = 0;
  for (Value tensor : web) {
    int64_t times = !suitsProducer(tensor, last);
    for (OpOperand &use : tensor.getUses())
      times += !suitsReader(use, last);
    elements += static_cast<double>(times) *
                static_cast<double>(getNumElements(tensor));
  }
  return elements;
}

/// The dimensions that the web's convolutions take for their channels, but for
/// any that a window spans: its elements have to keep their order.
static SetVector<int64_t> findChannels(ArrayRef<Value> web) {
  SetVector<int64_t> channels;
  auto offer = [&](Value tensor, int64_t dimension) {
    if (getShape(tensor)[dimension] >= kMinInnermostChannels)
      channels.insert(dimension);
  };
  for (Value tensor : web) {
    if (auto producer = tensor.getDefiningOp<ConvolutionOp>())
      offer(tensor, producer.getResultLayout().back());
    for (Operation *user : tensor.getUsers())
      if (auto reader = dyn_cast<ConvolutionOp>(user);
          reader && reader.getInput() == tensor)
        offer(tensor, reader.getInputLayout().back());
  }
  for (Value tensor : web)
    if (Operation *op = tensor.getDefiningOp())
      TypeSwitch<Operation *>(op).Case<ReduceWindowOp, SelectAndScatterOp>(
          [&](auto pooling) {
            channels.remove_if([&](int64_t dimension) {
              return pooling.getSizes()[dimension] != 1;
            });
          });
  return channels;
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

namespace {

/// Changes a web in place, so that one of its dimensions comes last.
class WebRewriter {
public:
  WebRewriter(int64_t rank, int64_t moved)
      : order(llvm::to_vector(llvm::seq(rank))) {
    std::rotate(&order[moved], &order[moved] + 1, order.end());
    places = invertPermutationVector(order);
  }

  void rewrite(ArrayRef<Value> web);

private:
  SmallVector<int64_t> reorder(ArrayRef<int64_t> entries) const {
    return applyPermutation(entries, order);
  }
  SmallVector<int64_t> renumber(ArrayRef<int64_t> dimensions) const {
    return llvm::map_to_vector(dimensions,
                               [&](int64_t old) { return places[old]; });
  }
  void adaptLinkingOp(Operation *op);
  bool adaptReduction(ReduceOp op);
  bool adaptReader(OpOperand &use);

  /// The old dimension at each new place, and the new place of each old one.
  SmallVector<int64_t> order, places;
};

} // namespace

void WebRewriter::adaptLinkingOp(Operation *op) {
  OpBuilder builder(op);
  TensorBuilder b(builder, op->getLoc());
  for (OpOperand &operand : op->getOpOperands())
    if (getRank(operand.get()) != 0 && hasNoLayout(operand.get()))
      operand.set(b.transpose(operand.get(), order));

  if (auto reverse = dyn_cast<ReverseOp>(op))
    return reverse.setDimensions(renumber(reverse.getDimensions()));
  if (auto concatenate = dyn_cast<ConcatenateOp>(op))
    return concatenate.setDimension(places[concatenate.getDimension()]);
  if (isa<ElementwiseOpInterface>(op))
    return;
  // Every attribute of the others has an entry for each dimension.
  for (StringAttr name : op->getName().getAttributeNames())
    op->setAttr(name, builder.getDenseI64ArrayAttr(
                          reorder(op->getAttrOfType<DenseI64ArrayAttr>(name))));
}

/// Succeeds if neither the results nor the terms of an ordered fold would move.
bool WebRewriter::adaptReduction(ReduceOp op) {
  SmallVector<int64_t> kept, reduced;
  for (auto [old, place] : llvm::enumerate(places))
    (llvm::is_contained(op.getDimensions(), old) ? reduced : kept)
        .push_back(place);
  if (op.getInputs().size() != 1 || !llvm::is_sorted(kept) ||
      (!llvm::is_sorted(reduced) && !getCombiner(op.getBody())))
    return false;
  llvm::sort(reduced);
  op.setDimensions(reduced);
  return true;
}

/// Fails if the reader needs the old layout.
bool WebRewriter::adaptReader(OpOperand &use) {
  if (auto reduce = dyn_cast<ReduceOp>(use.getOwner()))
    return adaptReduction(reduce);
  auto convolution = dyn_cast<ConvolutionOp>(use.getOwner());
  if (!convolution)
    return worksInAnyLayout(use.getOwner());
  if (&use == &convolution.getKernelMutable())
    convolution.setKernelLayout(renumber(convolution.getKernelLayout()));
  else
    convolution.setInputLayout(renumber(convolution.getInputLayout()));
  return true;
}

void WebRewriter::rewrite(ArrayRef<Value> web) {
  for (Value tensor : web) {
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(tensor.getUses()));
    OpBuilder builder(tensor.getContext());
    builder.setInsertionPointAfterValue(tensor);
    TensorBuilder b(builder, tensor.getLoc());

    Operation *producer = tensor.getDefiningOp();
    auto convolution = dyn_cast_if_present<ConvolutionOp>(producer);
    Value before = tensor, after = tensor;
    if (convolution || worksInAnyLayout(producer)) {
      if (convolution)
        convolution.setResultLayout(renumber(convolution.getResultLayout()));
      else if (tensor == producer->getResult(0))
        adaptLinkingOp(producer);
      tensor.setType(getTypeLike(tensor, reorder(getShape(tensor))));
      before = b.transpose(tensor, places);
    } else {
      after = b.transpose(tensor, order);
    }
    for (OpOperand *use : uses)
      use->set(adaptReader(*use) ? after : before);
    if (before != tensor && before.use_empty())
      before.getDefiningOp()->erase();
  }
}

namespace {
struct PropagateLayouts
    : treadle::impl::PropagateLayoutsPassBase<PropagateLayouts> {
  void runOnOperation() override {
    if (!getOperation()
             .walk([](ConvolutionOp) { return WalkResult::interrupt(); })
             .wasInterrupted())
      return markAllAnalysesPreserved();

    llvm::EquivalenceClasses<Value> links;
    SetVector<Value> tensors;
    getOperation().walk([&](Operation *op) {
      bool isLink = worksInAnyLayout(op);
      if (!isLink && !isa<ConvolutionOp>(op))
        return;
      for (Value tensor : llvm::concat<Value>(ValueRange(op->getOperands()),
                                              ValueRange(op->getResults())))
        if (getRank(tensor) >= 3 && !hasNoLayout(tensor)) {
          tensors.insert(tensor);
          links.unionSets(tensor, isLink ? op->getResult(0) : tensor);
        }
    });
    llvm::MapVector<Value, SmallVector<Value>> webs;
    for (Value tensor : tensors)
      webs[links.getLeaderValue(tensor)].push_back(tensor);

    for (ArrayRef<Value> web : llvm::make_second_range(webs)) {
      int64_t rank = getRank(web.front()), best = rank - 1;
      for (int64_t channel : findChannels(web))
        if (countTransposed(web, channel) < countTransposed(web, best))
          best = channel;
      if (best != rank - 1)
        WebRewriter(rank, best).rewrite(web);
    }
  }
};
} // namespace
