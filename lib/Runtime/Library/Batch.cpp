//===- Batch.cpp - A LAPACK routine on each matrix of a batch -------------===//

#include "Runtime/Library/Batch.h"

#include "Runtime/Library/BlasBuffers.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

#include <climits>

namespace treadle::library {

static TreadleElementType getElementType(char letter, TreadleElementType own) {
  bool isDouble = own == TreadleF64 || own == TreadleC128;
  switch (letter) {
  case 'R':
    return isDouble ? TreadleF64 : TreadleF32;
  case 'C':
    return isDouble ? TreadleC128 : TreadleC64;
  case 'I':
    return TreadleI32;
  default:
    return own;
  }
}

absl::StatusOr<Batch> Batch::match(const CallSite &site,
                                   absl::string_view signature,
                                   bool hasWorkspace) {
  std::vector<Shape> arrays = site.operands;
  arrays.insert(arrays.end(), site.results.begin(), site.results.end());
  absl::Status mismatch = absl::InvalidArgumentError(
      absl::StrCat("expected batches of \"", signature, "\", but got ",
                   Shape::tuple(site.operands).toString(), " -> ",
                   Shape::tuple(site.results).toString()));
  std::vector<absl::string_view> words = absl::StrSplit(signature, ' ');
  if (words.size() != arrays.size() + 1 || words[site.operands.size()] != "->")
    return mismatch;
  std::erase(words, "->");

  Batch batch;
  batch.sizes.fill(-1);
  auto bind = [&](char letter, int64_t size) {
    int &known = batch.sizes[letter - 'a'];
    if (known < 0 && size <= INT_MAX)
      known = static_cast<int>(size);
    return known == size;
  };
  absl::Span<const int64_t> outer;
  for (size_t i = 0; i < arrays.size(); ++i) {
    absl::Span<const int64_t> shape = arrays[i].getDimensions();
    absl::string_view letters = words[i].substr(1);
    if (shape.size() < letters.size() ||
        arrays[i].getElementType() !=
            getElementType(words[i][0], arrays[0].getElementType()))
      return mismatch;
    int64_t elements = 1;
    for (char letter : letters) {
      if (!bind(letter, shape.back()))
        return mismatch;
      elements *= shape.back();
      shape.remove_suffix(1);
    }
    if (i != 0 && shape != outer)
      return mismatch;
    // LAPACK counts in 32 bits, and a workspace may be a few times a matrix.
    if (int bits = hasWorkspace ? 28 : 31; elements >> bits != 0)
      return absl::UnimplementedError(
          absl::StrCat("expected matrices of less than 2^", bits,
                       " elements, but got ", arrays[i].toString()));
    outer = shape;
    batch.bytes.push_back(elements *
                          getElementBytes(arrays[i].getElementType()));
  }
  int m = batch.getSize('m'), n = batch.getSize('n');
  if (!bind('k', std::min(m, n)) || !bind('p', std::max(n - 1, 0)))
    return mismatch;
  for (int64_t size : outer)
    batch.count *= size;
  return batch;
}

CallHandler forEachProblem(Batch batch, void (*solve)(const Problem &)) {
  constexpr size_t kBytesWorthSharing = 1 << 13;
  return [batch = std::move(batch), solve](const CallFrame &frame) {
    frame.parallelFor(
        batch.getCount(), kBytesWorthSharing / (batch.getBytes(0) + 64) + 1,
        [&](int64_t begin, int64_t end) {
          BlasPermit permit;
          for (int64_t i = begin; i < end && !frame.isCancelled(); ++i)
            solve({batch, frame, i});
        });
    return absl::OkStatus();
  };
}

CallHandler forEachProblemInTurn(Batch batch, void (*solve)(const Problem &)) {
  return [batch = std::move(batch), solve](const CallFrame &frame) {
    for (int64_t i = 0; i < batch.getCount() && !frame.isCancelled(); ++i)
      solve({batch, frame, i});
    return absl::OkStatus();
  };
}

} // namespace treadle::library
