//===- WeightsFile.h - Named arrays in a safetensors or npz file ----------===//

#ifndef TREADLE_RUNTIME_WEIGHTSFILE_H
#define TREADLE_RUNTIME_WEIGHTSFILE_H

#include "treadle/Runtime/Tensor.h"

namespace treadle {

/// A row-major, little-endian array in memory that someone else has read.
struct LentArray {
  std::string name;
  Shape shape;
  /// They need not be aligned.
  absl::string_view bytes;
  /// It keeps the bytes valid and unchanged.
  std::shared_ptr<const void> owner;
  /// Whether they are in a read-only mapping of a file. Only then can their
  /// pages be returned to the system.
  bool isMapped = false;
};

/// A file that is mapped into memory, so it must not be changed in place while
/// it or its arrays are in use. Renaming another file over it is safe. Every
/// error begins with the path, and then names the array. Thread-safe, and cheap
/// to copy.
class WeightsFile {
public:
  /// Tells the format from the contents. Reads the list of arrays and refuses a
  /// file that is truncated or inconsistent, but touches no elements.
  static absl::StatusOr<WeightsFile> open(const std::string &path);

  /// Takes the arrays of a file in some other format. `path` is for messages.
  static absl::StatusOr<WeightsFile> borrow(const std::string &path,
                                            std::vector<LentArray> arrays);

  const std::string &getPath() const;
  /// In the order of the arrays in the file.
  absl::Span<const std::string> getNames() const;
  bool contains(absl::string_view name) const;

  /// Fails if the array is missing, or of a type that Treadle lacks. An npz
  /// file does not say which small type an array has, so it is given as f8e5m2
  /// unless another one is expected.
  absl::StatusOr<Shape> getShape(absl::string_view name) const;
  /// Refuses an array that is missing, or that differs from `expected` in more
  /// than its layout.
  absl::Status check(absl::string_view name, const Shape &expected) const;

  /// Returns a row-major array, after `check` if there is an `expected`. It is
  /// the file's own memory, which cannot be written, if it is stored plainly:
  /// uncompressed, little-endian, row-major and aligned for its element type.
  /// Otherwise it is a copy. Either may outlive this object. Reading an array
  /// again gives the same buffer, for as long as anyone holds that.
  absl::StatusOr<HostTensor> read(absl::string_view name,
                                  const Shape *expected = nullptr) const;
  /// Like `read`, for a caller that only copies the bytes, and so does not need
  /// them to be aligned.
  absl::StatusOr<std::shared_ptr<Buffer>>
  readUnaligned(absl::string_view name) const;
  /// Returns a row-major copy that belongs to the caller. `allocator` gives
  /// host memory.
  absl::StatusOr<HostTensor>
  copy(absl::string_view name,
       const std::shared_ptr<Allocator> &allocator) const;

  /// Returns the pages of an array to the system, as after it has been packed.
  /// The array stays valid: whatever touches it reads it from the file again.
  void release(absl::string_view name) const;

private:
  struct Contents;
  explicit WeightsFile(std::shared_ptr<Contents> contents)
      : contents(std::move(contents)) {}

  std::shared_ptr<Contents> contents;
};

struct NamedArray {
  std::string name;
  /// Must be row-major.
  Shape shape;
  const void *data;
};

/// Writes arrays so that `WeightsFile::read` copies none of them but booleans.
/// It replaces the file in one step, so a failure leaves it as it was. A small
/// type that safetensors lacks is stored as U8, and named in the metadata. The
/// format has no c128.
absl::Status writeSafetensors(const std::string &path,
                              absl::Span<const NamedArray> arrays);

} // namespace treadle

#endif // TREADLE_RUNTIME_WEIGHTSFILE_H
