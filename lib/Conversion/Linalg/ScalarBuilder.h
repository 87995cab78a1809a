//===- ScalarBuilder.h - Elements as scalars, in arith and scf ------------===//

#ifndef TREADLE_CONVERSION_LINALG_SCALARBUILDER_H
#define TREADLE_CONVERSION_LINALG_SCALARBUILDER_H

#include "treadle/Dialect/Treadle/IR/Ops.h"

namespace treadle {

/// Reads elements straight from tensors. The elements are signless, whatever
/// the tensors' types say.
class ScalarBuilder : public ElementBuilder {
public:
  ScalarBuilder(mlir::OpBuilder &builder, mlir::Location loc)
      : builder(builder), loc(loc) {}

  /// Whether `apply` can evaluate an op of a body.
  static bool canApply(mlir::Operation *op);

  mlir::OpBuilder &getOpBuilder() override { return builder; }
  mlir::Value read(mlir::Value tensor, llvm::ArrayRef<Index> index) override;
  void unify(llvm::MutableArrayRef<mlir::Value>) override {}
  mlir::Value materialize(const Index &index) override;
  Index readIndex(mlir::Value tensor, llvm::ArrayRef<Index> index, int64_t min,
                  int64_t max) override;
  mlir::Value choose(llvm::ArrayRef<Condition> conditions,
                     llvm::function_ref<mlir::Value()> inside,
                     llvm::function_ref<mlir::Value()> outside) override;
  Elements
  fold(llvm::ArrayRef<int64_t> shape, mlir::ValueRange initial,
       llvm::function_ref<Elements(llvm::ArrayRef<Index>, mlir::ValueRange)>
           step) override;
  Elements apply(mlir::Region &body, mlir::ValueRange arguments) override;

  template <typename Op, typename... Args>
  Op make(Args &&...args) {
    return Op::create(builder, loc, std::forward<Args>(args)...);
  }

  Elements readEach(mlir::ValueRange tensors, llvm::ArrayRef<Index> index);
  /// The tensors with one element of each replaced.
  Elements writeEach(mlir::ValueRange elements, mlir::ValueRange tensors,
                     llvm::ArrayRef<Index> index);
  Elements selectEach(mlir::Value condition, mlir::ValueRange onTrue,
                      mlir::ValueRange onFalse);
  /// `choose` for several values, of any type.
  Elements chooseEach(llvm::ArrayRef<Condition> conditions,
                      llvm::function_ref<Elements()> inside,
                      llvm::function_ref<Elements()> outside);
  mlir::Value zero(mlir::Type scalar);
  /// A tensor like this one, whose elements are yet to be written.
  mlir::Value makeEmpty(mlir::Value like);

  /// A value of type `index` that lies in [min, max].
  Index variable(mlir::Value value, int64_t min, int64_t max);
  /// The value of type `index`.
  mlir::Value getValue(const Index &index);

protected:
  /// Reads from a tensor that is no part of a body.
  virtual mlir::Value load(mlir::Value tensor, llvm::ArrayRef<Index> index);

  mlir::OpBuilder &builder;
  mlir::Location loc;

private:
  Elements getValues(llvm::ArrayRef<Index> index);
  Elements applyBranches(mlir::Operation *op);

  int64_t numVariables = 0;
  /// The bodies that have been applied, and their tensors of rank 0.
  llvm::SmallPtrSet<mlir::Region *, 2> bodies;
  llvm::DenseMap<mlir::Value, mlir::Value> scalars;
};

} // namespace treadle

#endif // TREADLE_CONVERSION_LINALG_SCALARBUILDER_H
