//===- Tensors.h - ONNX's element types and tensors -----------------------===//

#ifndef TREADLE_IMPORT_ONNX_TENSORS_H
#define TREADLE_IMPORT_ONNX_TENSORS_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace treadle::graph::onnx {

namespace schema {
class Tensor;
} // namespace schema

/// Returns null for strings, and for a code that is not known.
mlir::Type importElementType(mlir::Builder &b, int64_t code);
/// Names such a code for a message.
std::string describeDataType(int64_t code);

struct TensorData {
  mlir::RankedTensorType type;
  /// Row-major, with a byte for each element that is smaller than one.
  llvm::StringRef bytes;
  std::shared_ptr<const void> owner;
  bool isMapped = false;
};

class TensorReader {
public:
  /// `path` is the model's file, or is empty if the model is in memory.
  TensorReader(mlir::MLIRContext &context, llvm::StringRef path)
      : b(&context), path(path) {}

  /// Moves the elements out of the message.
  llvm::Expected<TensorData> take(schema::Tensor &tensor);

private:
  llvm::Error mapExternal(const schema::Tensor &tensor, size_t size,
                          TensorData &data);
  llvm::Expected<std::string> findInFolder(llvm::StringRef location) const;

  mlir::Builder b;
  std::string path;
  llvm::StringMap<std::shared_ptr<llvm::MemoryBuffer>> files;
};

} // namespace treadle::graph::onnx

#endif // TREADLE_IMPORT_ONNX_TENSORS_H
