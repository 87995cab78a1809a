//===- RefTensor.cpp - A tensor of the reference evaluator ----------------===//

#include "Check/Reference/RefTensor.h"

#include "Dialect/Treadle/Arrays/Sizes.h"

using namespace mlir;

namespace treadle::check {

/// Calls `visit` with each row-major position within `sizes`, and its offset.
template <typename Visit>
static void forEachOffset(IntegersRef sizes, IntegersRef strides,
                          int64_t offset, Visit visit) {
  int64_t count = product(sizes), length = sizes.empty() ? 1 : sizes.back();
  int64_t step = sizes.empty() ? 0 : strides.back();
  Integers index(sizes.size());
  for (int64_t at = 0; at < count;) {
    for (int64_t column = 0; column < length; ++column)
      visit(at++, offset + column * step);
    for (int64_t dim = std::ssize(sizes) - 2; dim >= 0; --dim) {
      offset += strides[dim];
      if (++index[dim] < sizes[dim])
        break;
      offset -= std::exchange(index[dim], 0) * strides[dim];
    }
  }
}

std::vector<int64_t> listOffsets(IntegersRef sizes, IntegersRef strides) {
  std::vector<int64_t> offsets;
  forEachOffset(sizes, strides, 0,
                [&](int64_t, int64_t offset) { offsets.push_back(offset); });
  return offsets;
}

void sortPositions(MutableArrayRef<int64_t> positions,
                   function_ref<bool(int64_t, int64_t)> precedes) {
  size_t half = positions.size() / 2;
  if (half == 0)
    return;
  sortPositions(positions.take_front(half), precedes);
  sortPositions(positions.drop_front(half), precedes);
  Integers runs(positions);
  std::merge(runs.begin(), runs.begin() + half, runs.begin() + half, runs.end(),
             positions.begin(), precedes);
}

RefTensor::RefTensor(const Format &format, IntegersRef shape)
    : format(format), shape(shape), size(product(shape)), low(new Word[size]),
      high(low) {}

void RefTensor::separateEnds() {
  high.reset(new Word[size]);
  std::memcpy(high.get(), low.get(), size * sizeof(Word));
}

RefTensor RefTensor::filled(const Format &format, IntegersRef shape,
                            Interval value) {
  RefTensor result(format, shape);
  for (int64_t at = 0; at < result.size; ++at)
    result.set(at, value);
  return result;
}

RefTensor RefTensor::load(Type type, const void *data,
                          const Rounding &rounding) {
  RefTensor result(type);
  const Format &format = result.format;
  auto read = [&]<typename Bits>(Bits bits) {
    for (int64_t at = 0; at < result.size; ++at) {
      std::memcpy(&bits, static_cast<const char *>(data) + at * sizeof(bits),
                  sizeof(bits));
      // Padding that was never written may hold a byte that is no boolean.
      bool isUnknown =
          format.width == 1 && bits > 1 && rounding.mode == Rounding::Bounded;
      result.set(at, isUnknown ? format.anything
                               : rounding.read(format, format.decode(bits)));
    }
  };
  size_t bytes = format.getBytes();
  bytes == 1   ? read(uint8_t())
  : bytes == 2 ? read(uint16_t())
  : bytes == 4 ? read(uint32_t())
               : read(uint64_t());
  return result;
}

/// A denormal that was loaded is the end of its interval that is not zero.
std::string RefTensor::store() const {
  std::string bytes;
  for (int64_t at = 0; at < size; ++at) {
    uint64_t bits = format.encode(low[at] == 0 ? high[at] : low[at]);
    bytes.append(reinterpret_cast<const char *>(&bits), format.getBytes());
  }
  return bytes;
}

Integers RefTensor::getStrides() const {
  Integers strides(shape.size(), 1);
  for (int64_t dim = std::ssize(shape) - 1; dim > 0; --dim)
    strides[dim - 1] = strides[dim] * shape[dim];
  return strides;
}

RefTensor RefTensor::reshape(IntegersRef sizes) const {
  assert(product(sizes) == size);
  RefTensor result = *this;
  result.shape.assign(sizes.begin(), sizes.end());
  return result;
}

RefTensor RefTensor::view(IntegersRef sizes, IntegersRef strides,
                          int64_t offset) const {
  RefTensor result(format, sizes);
  auto copy = [&](const Word *source, Word *target) {
    forEachOffset(sizes, strides, offset,
                  [=](int64_t to, int64_t from) { target[to] = source[from]; });
  };
  copy(low.get(), result.low.get());
  if (!hasOnlyPoints()) {
    result.high.reset(new Word[result.size]);
    copy(high.get(), result.high.get());
  }
  return result;
}

void RefTensor::place(const RefTensor &part, IntegersRef strides,
                      int64_t offset) {
  forEachOffset(part.shape, strides, offset,
                [&](int64_t from, int64_t to) { set(to, part[from]); });
}

RefTensor RefTensor::transpose(IntegersRef permutation) const {
  if (llvm::is_sorted(permutation))
    return *this;
  return view(lookUp(shape, permutation), lookUp(getStrides(), permutation));
}

RefTensor RefTensor::reverse(IntegersRef dimensions) const {
  Integers strides = getStrides();
  int64_t offset = 0;
  for (int64_t dim : dimensions) {
    offset += (shape[dim] - 1) * strides[dim];
    strides[dim] = -strides[dim];
  }
  return view(shape, strides, offset);
}

RefTensor RefTensor::pad(Interval value, IntegersRef before, IntegersRef after,
                         IntegersRef between) const {
  // Negative padding leaves only the elements from `first` on, `kept` of them.
  Integers sizes, first, kept;
  for (auto [length, ahead, behind, gap] :
       llvm::zip(shape, before, after, between)) {
    sizes.push_back(std::max<int64_t>(
        ahead + length + std::max<int64_t>(length - 1, 0) * gap + behind, 0));
    auto countCut = [&](int64_t padding) {
      return padding < 0 ? llvm::divideCeilSigned(-padding, gap + 1) : 0;
    };
    first.push_back(countCut(ahead));
    kept.push_back(
        std::max<int64_t>(length - first.back() - countCut(behind), 0));
  }
  RefTensor result = filled(format, sizes, value);
  Integers own = getStrides(), strides = result.getStrides();
  int64_t from = 0, to = 0;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    from += first[dim] * own[dim];
    to += (before[dim] + first[dim] * (between[dim] + 1)) * strides[dim];
    strides[dim] *= between[dim] + 1;
  }
  result.place(view(kept, own, from), strides, to);
  return result;
}

} // namespace treadle::check
