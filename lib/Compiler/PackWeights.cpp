//===- PackWeights.cpp - Transpose weights once, when they are bound ------===//
//
// The passes before this one ask for a layout by transposing. Where they have
// done that to a weight, the runtime can do it instead, and keep the result.
//
//===----------------------------------------------------------------------===//

#include "Compiler/Interface.h"
#include "Compiler/Passes.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"

#include <map>

using namespace mlir;

namespace treadle {
#define GEN_PASS_DEF_PACKWEIGHTSPASS
#include "Compiler/Passes.h.inc"

namespace {

/// One loop of a walk through a weight, with its stride in elements.
struct WalkAxis {
  int64_t size, stride;
  auto operator<=>(const WalkAxis &) const = default;
};

/// The order in which a view has a weight's elements, outermost loop first.
/// Loops that can be merged are, so equal orders have equal walks, and the
/// weight's own order has just one loop. A reshape does not change it.
using Walk = std::vector<WalkAxis>;

/// Returns the walk of the op's result. There is none if a reshape has put the
/// ends of the dimensions where they do not divide the loops.
std::optional<Walk> transposeWalk(Walk walk, TransposeOp op) {
  SmallVector<Walk> dimensions;
  auto next = walk.begin();
  for (int64_t left : getShape(op.getInput())) {
    Walk &loops = dimensions.emplace_back();
    while (left > 1) {
      int64_t size = std::min(left, next->size);
      if (left % size != 0 || next->size % size != 0)
        return std::nullopt;
      left /= size;
      next->size /= size;
      loops.push_back({size, next->stride * next->size});
      if (next->size == 1)
        ++next;
    }
  }
  Walk result;
  for (int64_t dimension : op.getPermutation())
    for (WalkAxis axis : dimensions[dimension])
      if (!result.empty() && result.back().stride == axis.size * axis.stride)
        result.back() = {result.back().size * axis.size, axis.stride};
      else
        result.push_back(axis);
  return result;
}

/// The views of one weight, and the ops that read those.
struct WeightUses {
  explicit WeightUses(BlockArgument weight) {
    SmallVector<std::pair<Value, Walk>> pending = {
        {weight, {{getNumElements(weight), 1}}}};
    while (!pending.empty()) {
      auto [value, walk] = pending.pop_back_val();
      for (OpOperand &use : value.getUses()) {
        Operation *user = use.getOwner();
        std::optional<Walk> next;
        if (isa<ReshapeOp>(user))
          next = walk;
        else if (auto transpose = dyn_cast<TransposeOp>(user))
          next = transposeWalk(walk, transpose);
        if (next) {
          views.push_back(user);
          pending.emplace_back(user->getResult(0), *std::move(next));
        } else if (walk.size() > 1) {
          packed[walk].push_back(&use);
        } else {
          isReadPlainly = true;
        }
      }
    }
  }

  /// Each comes after its operand.
  SmallVector<Operation *> views;
  std::map<Walk, SmallVector<OpOperand *>> packed;
  bool isReadPlainly = false;
};

/// In the file, the loops are dimensions in the order of their strides.
SmallVector<int64_t> getLayoutOfWalk(const Walk &walk) {
  return llvm::map_to_vector(llvm::reverse(walk),
                             [&](WalkAxis axis) -> int64_t {
                               return llvm::count_if(walk, [&](WalkAxis other) {
                                 return other.stride > axis.stride;
                               });
                             });
}

struct PackWeightsPass : impl::PackWeightsPassBase<PackWeightsPass> {
  void pack(BlockArgument weight, DictionaryAttr attributes,
            WeightEditor &editor) {
    WeightUses uses(weight);
    bool isTaken = uses.isReadPlainly;
    for (const auto &[walk, readers] : uses.packed) {
      Type type = getTypeLike(
          weight, llvm::map_to_vector(walk, std::mem_fn(&WalkAxis::size)));
      NamedAttrList list(attributes);
      list.set(kLayoutAttrName,
               DenseI64ArrayAttr::get(&getContext(), getLayoutOfWalk(walk)));
      Value stored = weight;
      if (std::exchange(isTaken, true))
        stored = editor.add(type, list.getDictionary(&getContext()),
                            weight.getLoc());
      else
        editor.replace(weight, type, list.getDictionary(&getContext()));
      for (OpOperand *use : readers) {
        OpBuilder builder(use->get().getDefiningOp());
        use->set(TensorBuilder(builder, use->get().getLoc())
                     .reshape(stored, getShape(use->get())));
      }
      ++numPacked;
    }
    for (Operation *view : llvm::reverse(uses.views))
      if (view->use_empty())
        view->erase();
  }

  void runOnOperation() override {
    auto main = getOperation().lookupSymbol<func::FuncOp>("main");
    if (!main || main.isExternal())
      return;
    SmallVector<BlockArgument> weights;
    for (BlockArgument argument : main.getArguments())
      if (unsigned number = argument.getArgNumber();
          main.getArgAttr(number, kWeightAttrName) &&
          !main.getArgAttr(number, kLayoutAttrName) &&
          isTensorType(argument.getType()) && getNumElements(argument) > 1)
        weights.push_back(argument);
    if (weights.empty())
      return markAllAnalysesPreserved();
    WeightEditor editor(main);
    for (BlockArgument weight : weights)
      pack(weight, main.getArgAttrDict(weight.getArgNumber()), editor);
    editor.finish();
  }
};

} // namespace
} // namespace treadle
