//===- Attention.h - Scores that are computed again, and never stored -----===//
//
// The scores of attention are far larger than the queries and keys that they
// come from. So each kernel that needs them computes them again, a block at a
// time, as FlashAttention does.
//
// No particular formula is matched. Here the scores are every tensor that
// elementwise ops, reshapes and transposes make from a contraction with a short
// K, which is their producer. Their consumers are reductions and contractions
// that sum away one side of them. That takes in any scale, mask or bias, and
// the backward pass, where a second producer gives the scores' gradient.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CODEGEN_CUDA_ATTENTION_H
#define TREADLE_CODEGEN_CUDA_ATTENTION_H

#include "Codegen/CUDA/Microkernels.h"

#include "llvm/ADT/SetVector.h"

namespace treadle::codegen::cuda {

/// A position in the scores, by the batch, M and N of their first producer.
struct ScorePoint {
  Index batch, m, n;
};

/// The index of one such position in each tensor of scores.
using ScoreIndices = llvm::DenseMap<mlir::Value, Indices>;

struct Consumer {
  mlir::Operation *op;
  mlir::OpOperand *scores;
  /// Whether it sums along N. Its rows are the side that it keeps.
  bool keepsM;

  /// For a contraction, the operand that is not the scores.
  mlir::OpOperand &getOther() const {
    return op->getOpOperand(1 - scores->getOperandNumber());
  }
  /// The index of its result, given that of its scores. A contraction has
  /// several results for each row, of which this is number `column`.
  Indices getResultIndex(const ScoreIndices &indices,
                         const Index &column) const;
};

/// A softmax that can be computed online: in one pass, with a running maximum.
/// The sums are rescaled whenever that grows, and the division comes last.
struct OnlineSoftmax {
  ReduceOp max, sum;
  /// Subtracts the maximum.
  SubOp shift;
  /// These may be null.
  ContractOp weighted;
  DivOp division;
};

/// Consumers that one kernel computes together, and how it is cut.
struct ConsumerGroup {
  /// An operand of a contraction. Its matrix has a row for each of `width`
  /// positions of the head, and a column for each of a side of the scores.
  struct Operand {
    mlir::OpOperand *operand;
    /// The scores that the contraction produces or consumes.
    mlir::Value scores;
    int64_t width;

    ContractOp getOwner() const {
      return mlir::cast<ContractOp>(operand->getOwner());
    }
    Microkernel getMicrokernel() const {
      return {getOwner(), allowsMma(getOwner())};
    }
    int64_t getPaddedWidth() const {
      return llvm::divideCeilSigned(width, kFragmentSide) * kFragmentSide;
    }
    Indices getIndex(const ScoreIndices &indices, const Index &position) const;
  };
  /// A block keeps one operand of each producer, and streams the other.
  struct Producer {
    Operand kept;
    size_t stream;
  };

  bool contains(mlir::Operation *op) const {
    return llvm::any_of(
        consumers, [&](const Consumer &member) { return member.op == op; });
  }

  llvm::SmallVector<Consumer> consumers;
  std::optional<OnlineSoftmax> softmax;
  llvm::SmallVector<Producer> producers;
  /// The distinct operands that go by as the kernel sweeps along the rows.
  llvm::SmallVector<Operand> streams;
  /// The stream of each consumer that is a contraction.
  llvm::SmallDenseMap<mlir::Operation *, size_t> streamOf;
  /// The rows of a block, and the columns of each step.
  int64_t blockRows = 0, stepColumns = 0;
};

class Scores {
public:
  /// Gives nothing if the contraction's scores would be stored all the same, or
  /// if a consumer has no kernel.
  static std::optional<Scores> find(ContractOp producer);

  ScoreIndices locate(const ScorePoint &point) const;
  /// Takes the first consumer that remains, and those that can join it.
  ConsumerGroup takeGroup();

  int64_t batch, m, n;
  /// Its ops have one result each.
  llvm::SetVector<mlir::Value> tensors;
  /// Those that no group has taken.
  llvm::SmallVector<Consumer> consumers;

private:
  bool collect(ContractOp producer,
               llvm::SmallVectorImpl<mlir::OpOperand *> &exits);
  bool addConsumer(mlir::OpOperand &use);
  bool isTotalOf(mlir::Value value, Indices index, const Consumer &total) const;
  std::optional<OnlineSoftmax> matchSoftmax(ConsumerGroup &group) const;
  bool findOperands(ConsumerGroup &group) const;
  bool chooseBlocking(ConsumerGroup &group) const;
  bool plan(ConsumerGroup &group) const {
    return findOperands(group) && chooseBlocking(group);
  }

  /// A point whose coordinates are variables, and its indices.
  ScorePoint any;
  ScoreIndices anyIndices;
};

/// A fusion that is one group of consumers with their scores.
struct Attention {
  static std::optional<Attention> match(FusionOp fusion);

  Scores scores;
  ConsumerGroup group;
};

/// An output of such a fusion is a consumer's result, perhaps converted. This
/// gives the consumer.
mlir::Operation *getOutputSource(mlir::Value output);

void addStrategies(Strategies &strategies, const Attention &attention);

} // namespace treadle::codegen::cuda

#endif // TREADLE_CODEGEN_CUDA_ATTENTION_H
