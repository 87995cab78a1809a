//===- Batch.h - A LAPACK routine on each matrix of a batch ---------------===//

#ifndef TREADLE_RUNTIME_LIBRARY_BATCH_H
#define TREADLE_RUNTIME_LIBRARY_BATCH_H

#include "treadle/Runtime/ExternalCall.h"

#include <array>

namespace treadle::library {

/// The arrays and sizes of one call site, as a signature names them.
///
/// A signature reads "Tmn Tr -> Tmn I". Each word is an array, as a type and
/// then the letters of the sizes that it has after the batch's. `T` is the
/// routine's type, `R` and `C` are its real and complex forms, and `I` is i32.
/// A matrix is column-major, so the array has its two sizes the other way
/// round. `k` is always min(m, n), and `p` is n - 1.
class Batch {
public:
  static absl::StatusOr<Batch>
  match(const CallSite &site, absl::string_view signature, bool hasWorkspace);

  int getSize(char letter) const { return sizes[letter - 'a']; }
  int64_t getCount() const { return count; }
  /// The size of one problem's part of an array. Results follow the operands.
  size_t getBytes(size_t array) const { return bytes[array]; }

  /// A letter for each of the routine's options.
  std::string options;

private:
  std::array<int, 26> sizes;
  int64_t count = 1;
  std::vector<size_t> bytes;
};

/// One member of a batch.
struct Problem {
  template <typename T>
  const T *in(size_t operand) const {
    return reinterpret_cast<const T *>(frame.getOperand<char>(operand) +
                                       index * batch.getBytes(operand));
  }
  template <typename T>
  T *out(size_t result) const {
    return reinterpret_cast<T *>(frame.getResult<char>(result) +
                                 index * getResultBytes(result));
  }
  /// Returns a result, initialised with an operand of the same size.
  template <typename T>
  T *inOut(size_t operand, size_t result) const {
    if (in<T>(operand) != out<T>(result))
      std::copy_n(in<T>(operand), getResultBytes(result) / sizeof(T),
                  out<T>(result));
    return out<T>(result);
  }
  /// Returns a result filled with zeros, for a routine that writes only part.
  template <typename T>
  T *cleared(size_t result) const {
    std::fill_n(out<char>(result), getResultBytes(result), 0);
    return out<T>(result);
  }

  size_t getResultBytes(size_t result) const {
    return batch.getBytes(frame.site.operands.size() + result);
  }
  int size(char letter) const { return batch.getSize(letter); }
  /// LAPACK's leading dimensions are never zero.
  int leading(char letter) const { return std::max(size(letter), 1); }
  const char *option(size_t position) const { return &batch.options[position]; }

  const Batch &batch;
  const CallFrame &frame;
  int64_t index;
};

/// Returns a handler that divides the batch's problems between threads.
CallHandler forEachProblem(Batch batch, void (*solve)(const Problem &));
/// Returns a handler that leaves the threads, and the permits, to `solve`.
CallHandler forEachProblemInTurn(Batch batch, void (*solve)(const Problem &));

} // namespace treadle::library

#endif // TREADLE_RUNTIME_LIBRARY_BATCH_H
