//===- Families.h - The lowerings of ONNX's ops ---------------------------===//
//
// The importer calls an op type "onnx.Conv", or by its own domain, as in
// "com.microsoft.FastGelu". It gives each node the attribute `opset`, and as
// many outputs as the file lists. An optional input that is left out is an
// empty expression, or is missing from the end.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CONVERSION_GRAPH_ONNX_FAMILIES_H
#define TREADLE_CONVERSION_GRAPH_ONNX_FAMILIES_H

#include "Conversion/Graph/Layers.h"
#include "treadle/Conversion/Graph/OpRegistry.h"

namespace treadle::graph::onnx {

/// How many inputs an op takes, with the optional ones and without.
struct Arity {
  Arity(size_t count) : least(count), most(count) {}
  Arity(size_t least, size_t most) : least(least), most(most) {}

  size_t least, most;
};
constexpr size_t kMany = SIZE_MAX;

/// Adds op types, each in the default domain unless it has a dot. `attributes`
/// are those that the lowering follows, and a node with any other is refused.
/// Both lists are separated by spaces.
void add(OpRegistry &ops, llvm::StringRef types, Arity arity,
         llvm::StringRef attributes, OpRegistry::Lowering lower);

/// Adds every family.
void addOps(OpRegistry &ops);

void addCastOps(OpRegistry &ops);
void addDataDependentOps(OpRegistry &ops);
void addElementwiseOps(OpRegistry &ops);
void addIndexingOps(OpRegistry &ops);
void addProductOps(OpRegistry &ops);
void addRandomOps(OpRegistry &ops);
void addReductionOps(OpRegistry &ops);
void addSequenceOps(OpRegistry &ops);
void addShapeOps(OpRegistry &ops);

/// The version of the op's domain that the model imports.
inline int64_t getOpset(Node &n) { return n.get<int64_t>("opset"); }
/// Whether an optional input is given.
bool has(Node &n, size_t position);
/// Whether the graph reads an output.
bool isUsed(Node &n, size_t output);
/// ONNX has integers where others have booleans.
inline bool getFlag(Node &n, llvm::StringRef name, bool fallback = false) {
  return n.get<int64_t>(name, fallback) != 0;
}
/// Reads an attribute that is one of TensorProto's data types.
Type getElementType(Node &n, llvm::StringRef name, Type fallback = {});
/// These read lists, which are empty if the attribute is absent.
llvm::SmallVector<double> getReals(Node &n, llvm::StringRef name);
llvm::SmallVector<llvm::StringRef> getStrings(Node &n, llvm::StringRef name);
/// Reads a list that early opsets give as an attribute, and later ones as an
/// optional input.
std::optional<Integers> findIntegers(Node &n, size_t position,
                                     llvm::StringRef name);
/// Counts negative axes from the end. Fails unless they exist and are distinct.
Integers resolveAxes(Node &n, Sizes axes, int64_t rank);

/// As `matmul`, but either operand may be a vector.
Array multiplyAsNumPy(Array lhs, Array rhs);
/// Converts as `Cast` does. With `saturates`, an 8-bit float takes its greatest
/// finite value in place of one that is out of range.
Array castTo(Array x, Type element, bool saturates = true);

} // namespace treadle::graph::onnx

#endif // TREADLE_CONVERSION_GRAPH_ONNX_FAMILIES_H
