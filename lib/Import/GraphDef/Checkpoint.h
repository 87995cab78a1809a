//===- Checkpoint.h - The tensors in a checkpoint of TensorFlow's ---------===//

#ifndef TREADLE_IMPORT_GRAPHDEF_CHECKPOINT_H
#define TREADLE_IMPORT_GRAPHDEF_CHECKPOINT_H

#include "Import/GraphDef/Schema.pb.h"
#include "Import/Model.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <map>

namespace treadle::graph {

/// Maps a regular file, or reads a small one. An error begins with the path.
llvm::Expected<std::shared_ptr<llvm::MemoryBuffer>>
mapModelFile(const llvm::Twine &path);

/// PREFIX.index lists the tensors, whose elements are in the shards
/// PREFIX.data-00000-of-00002 and so on. Every error names the file at fault.
class Checkpoint {
public:
  static llvm::Expected<Checkpoint> open(std::string prefix);

  /// Compares the tensor with its checksum. It is the shard's own memory,
  /// unless it was saved in slices. `slice` is empty or, as in "4 5 0,2:-", the
  /// whole shape and then the start and the length in each dimension.
  llvm::Expected<StoredBytes> read(llvm::StringRef key, llvm::StringRef slice,
                                   mlir::MLIRContext &context);

private:
  llvm::Error refuse(llvm::StringRef key, const llvm::Twine &problem) const;
  /// `name` is what messages call the entry, since the key of a slice is not
  /// text.
  llvm::Expected<schema::BundleEntry> findEntry(llvm::StringRef key,
                                                llvm::StringRef name) const;
  llvm::Expected<StoredBytes> readPlain(llvm::StringRef name,
                                        const schema::BundleEntry &entry,
                                        mlir::RankedTensorType type);

  std::string prefix;
  std::shared_ptr<llvm::MemoryBuffer> index;
  llvm::StringMap<llvm::StringRef> entries;
  int numShards = 0;
  std::map<int, std::shared_ptr<llvm::MemoryBuffer>> shards;
  int64_t mappedBytes = 0;
};

} // namespace treadle::graph

#endif // TREADLE_IMPORT_GRAPHDEF_CHECKPOINT_H
