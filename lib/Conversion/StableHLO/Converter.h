//===- Converter.h - One imported op, as it is converted ------------------===//

#ifndef TREADLE_CONVERSION_STABLEHLO_CONVERTER_H
#define TREADLE_CONVERSION_STABLEHLO_CONVERTER_H

#include "Dialect/Treadle/Arrays/Elementwise.h"
#include "Dialect/Treadle/Bounded/BoundedShapes.h"
#include "Dialect/Treadle/IR/Constraints.h"
#include "Dialect/Treadle/IR/TensorBuilder.h"

namespace treadle::stablehlo {

class ModuleConverter;
class ShardingReader;

/// A list attribute may have this many entries, which is enough for the padding
/// of any tensor.
constexpr int64_t kMaxListLength = 256;

/// Reads one imported op, which nothing has verified, and builds its
/// replacement. A read that fails reports the op's first error and returns a
/// harmless value, so a conversion stops early only to avoid using such a value
/// as an index. The ops that it builds are verified afterwards. So it may pass
/// attributes on unchecked, but only to builders that are given their result
/// types and infer nothing.
class Converter : public TensorBuilder {
public:
  Converter(ModuleConverter &module, mlir::OpBuilder &builder,
            mlir::Operation *source)
      : TensorBuilder(builder, source->getLoc()), source(source),
        module(module), home(builder.getInsertionBlock()) {
    markAdapted();
  }

  mlir::Operation *const source;
  /// The converted operands and the result types, with tuples flattened.
  Values operands;
  llvm::SmallVector<mlir::Type> types;

  /// The type of the first result.
  mlir::RankedTensorType type();

  bool hasOperands(size_t count);
  Array array(size_t operand) { return {*this, operands[operand]}; }
  /// The elements of a small tensor of integers that depends only on constants
  /// and shapes.
  std::optional<Integers> tryEvaluate(mlir::Value tensor);
  /// Like `tryEvaluate`, for an operand, but fails if its value is not known.
  Integers evaluate(size_t operand);
  /// Like `evaluate`, for an operand whose value may vary between runs.
  Extents readExtents(mlir::Value tensor);

  BoundedShapes &getShapes();
  bool hasDynamicOperand();
  /// Verifies the ops that have been built since the last mark, and adapts them
  /// to dynamic sizes, which may replace some of `results`.
  void adaptBuilt(Values &results);
  /// Says that the ops built so far are right for dynamic sizes as they are.
  void markAdapted();

  template <typename Attr>
  Attr attribute(llvm::StringRef name, llvm::StringRef kind) {
    auto value = source->getAttrOfType<Attr>(name);
    if (!value)
      fail("expected attribute '" + name + "' to be " + kind);
    return value;
  }
  int64_t integer(llvm::StringRef name);
  llvm::StringRef string(llvm::StringRef name);
  /// The elements of a tensor or of nested lists, in row-major order. Text
  /// leaves an empty list out.
  Integers listOfAtMost(llvm::StringRef name, int64_t most);
  /// Like `listOfAtMost`, for a list that describes dimensions.
  Integers list(llvm::StringRef name) {
    return listOfAtMost(name, kMaxListLength);
  }
  /// Returns the list, or `count` copies of `fallback` if it is empty.
  Integers list(llvm::StringRef name, size_t count, int64_t fallback);

  ShardingReader &getShardings();
  /// Reads a Shardy sharding for a value of the source. Returns null after an
  /// error.
  ShardingAttr readSharding(mlir::Attribute sharding, mlir::Value value);

  /// Converts every region of the source into that of `target`.
  Values withRegions(mlir::Operation *target);
  /// Converts the source as a loop on its operands.
  Values convertLoop();
  /// Converts one of the source's `count` regions in place, and gives what it
  /// returns.
  Values inlineRegion(mlir::ValueRange arguments, unsigned region = 0,
                      unsigned count = 1);
  /// Converts the source's one region into a block that is no part of the
  /// program, and may be dropped.
  Values convertInto(mlir::Block &scratch);
  Values call(llvm::StringRef callee, mlir::ValueRange arguments);

  /// Reports an error, unless the op has had one already.
  Values fail(const llvm::Twine &message);

private:
  bool hasRegions(unsigned count);

  ModuleConverter &module;
  /// Where the replacement goes, and its last op at the mark, if it had one.
  mlir::Block *home;
  mlir::Operation *mark = nullptr;
};

bool isToken(mlir::Type type);
/// Returns the tensor type that stands for a token.
mlir::Type getTokenTensor(mlir::MLIRContext *context);

/// The number of tensors in a type, which may be a tuple.
size_t countLeaves(mlir::Type type);

/// The op's name in StableHLO text.
std::string getSourceName(mlir::Operation *op);

/// The name in an attribute that is a string or a symbol. Empty for any other.
llvm::StringRef getName(mlir::Attribute attribute);

/// A field of one of StableHLO's records, which is an array in bytecode and a
/// dictionary in text. Null if it is absent.
mlir::Attribute getField(mlir::Attribute record, size_t position,
                         llvm::StringRef key);

/// The bound that a type gives each dynamic dimension, or else -1.
Integers getDeclaredBounds(mlir::Type type);
/// Appends those of each tensor in a type, which may be a tuple.
void flattenBounds(mlir::Type type, llvm::SmallVectorImpl<Integers> &bounds);

/// Returns whether `actual` is `declared`, or refines its dynamic sizes.
bool allows(mlir::Type declared, mlir::Type actual);

} // namespace treadle::stablehlo

#endif // TREADLE_CONVERSION_STABLEHLO_CONVERTER_H
