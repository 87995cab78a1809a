//===- Packed.cpp - Codes that are narrower than a byte -------------------===//

#include "Conversion/Graph/ONNX/Networks.h"
#include "Conversion/Graph/Resampling.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <numeric>

using namespace mlir;

namespace treadle::graph::onnx {

/// Cuts the last axis into rows of `width`, after padding or cropping it.
static Array cutIntoRows(Array x, int64_t rows, int64_t width) {
  x = padAxis(x, 0, -1, 0, times(rows, width) - x.size(-1));
  return reshape(x, join(without(x.shape(), x.rank() - 1), rows, width));
}

/// Merges the axes from `first` on.
static Array mergeFrom(Array x, int64_t first) {
  first = x.axis(first);
  return reshape(x, join(x.shape().take_front(first),
                         product(x.shape().drop_front(first))));
}

/// Gives a new axis to the fields of each unsigned word, the lowest first.
static Array splitFields(Array words, int64_t bits, int64_t count,
                         int64_t axis = -1) {
  words = expandDims(words, axis);
  Integers shape = join(count, Integers(-axis - 1, 1));
  Array shifts = iota(words.builder(), shape, 0, words.element()) * bits;
  return (words >> shifts) & int64_t(llvm::maxUIntN(bits));
}

/// The bytes of a row as codes of a width that divides 8.
static Array unpackBytes(Array bytes, int64_t bits) {
  return bits == 8 ? bytes : mergeFrom(splitFields(bytes, bits, 8 / bits), -2);
}

/// Reads rows of `from`-bit words as rows of `count` words of `to` bits.
static Array regroupBits(Array words, int64_t from, int64_t to, int64_t count) {
  int64_t unit = std::gcd(from, to);
  Array fields = cutIntoRows(
      mergeFrom(splitFields(words, unit, from / unit), -2), count, to / unit);
  return sum(fields << iota(words.builder(), to / unit, 0, words.element()) *
                           unit,
             -1);
}

//===----------------------------------------------------------------------===//
// Pack and Unpack
//===----------------------------------------------------------------------===//

namespace {
/// A group of codes is the digits of one number of `width` bits.
struct Packing {
  explicit Packing(Node &n) : axis(n.get<int64_t>("axis", -1)) {
    bool hasBits = bool(n.find("bits"));
    auto bits = n.get<int64_t>("bits", 1);
    radix = hasBits ? 1 << std::clamp<int64_t>(bits, 0, 9)
                    : n.get<int64_t>("radix");
    int64_t digits = hasBits ? 1 : n.get<int64_t>("group_size"), limit = 1;
    bool isValid = radix >= 2 && radix <= 256 && digits > 0 &&
                   !(hasBits && (n.find("radix") || n.find("group_size")));
    for (int64_t digit = 0; isValid && digit < digits; ++digit) {
      powers.push_back(limit);
      isValid = !llvm::MulOverflow(limit, radix, limit);
    }
    n.require(isValid, "expected 1 to 8 bits, or else a radix from 2 to 256 "
                       "and groups that fit in 63 bits");
    width = llvm::Log2_64_Ceil(limit);
  }

  int64_t countGroups(int64_t codes) const {
    return llvm::divideCeilSigned(codes, std::ssize(powers));
  }
  int64_t countWords(int64_t codes, int64_t bits) const {
    return llvm::divideCeilSigned(times(countGroups(codes), width), bits);
  }
  /// Moves the axis to the end, and widens the elements to hold a group.
  Array read(Array x) const {
    return toUnsigned(moveAxis(x, axis, -1), width <= 32 ? 32 : 64);
  }

  int64_t axis, radix, width;
  Integers powers;
};
} // namespace

static bool requireWords(Node &n, Type word) {
  return n.require(word.isUnsignedInteger(8) || word.isUnsignedInteger(32),
                   "expected words of ui8 or ui32, but got " + toString(word));
}

static bool requireBytes(Array x) {
  return x.builder().require(x.element().isUnsignedInteger(8),
                             "expected ui8, but got " + toString(x.element()));
}

static Outputs lowerPackCodes(Node &n) {
  Packing packing(n);
  Type word = getElementType(n, "output_type", n[0].element());
  if (!requireBytes(n.ofLeastRank(0, 1)) || !requireWords(n, word))
    return {};
  Array codes = packing.read(n[0]);
  int64_t count = codes.size(-1), bits = word.getIntOrFloatBitWidth();
  codes = cutIntoRows(codes, packing.countGroups(count), packing.powers.size());
  Array groups = sum(codes * constant(n, packing.powers, codes.element()), -1);
  Array words =
      regroupBits(groups, packing.width, bits, packing.countWords(count, bits));
  return moveAxis(convert(words, word), -1, packing.axis);
}

static Outputs lowerUnpackCodes(Node &n) {
  Packing packing(n);
  Array x = n.ofLeastRank(0, 1);
  int64_t count = n.integer(1);
  if (!requireWords(n, x.element()) ||
      !n.require(count >= 0 && packing.countWords(count, x.width()) ==
                                   x.size(packing.axis),
                 Twine(x.size(packing.axis)) + " words do not hold " +
                     Twine(count) + " codes"))
    return {};
  Array groups =
      expandDims(regroupBits(packing.read(x), x.width(), packing.width,
                             packing.countGroups(count)),
                 -1);
  Array digits =
      groups / constant(n, packing.powers, groups.element()) % packing.radix;
  return moveAxis(toUnsigned(sliceAxis(mergeFrom(digits, -2), -1, 0, count), 8),
                  -1, packing.axis);
}

//===----------------------------------------------------------------------===//
// The blocks of GGUF
//===----------------------------------------------------------------------===//

namespace {
/// A matrix of bytes, with a row for each block. Each function reads a field of
/// all blocks, from the byte `at` on, and gives f32 unless it says otherwise.
struct Blocks {
  Array real(Array x) const {
    return convert(x, x.builder().getBuilder().getF32Type());
  }
  /// These stay bytes.
  Array raw(int64_t at, int64_t count) const {
    return sliceAxis(bytes, 1, at, at + count);
  }
  Array signedBytes(int64_t at, int64_t count) const {
    return real(
        bitcast(raw(at, count), bytes.builder().getBuilder().getI8Type()));
  }
  Array half(int64_t at) const {
    Array bits = regroupBits(toUnsigned(raw(at, 2), 16), 8, 16, 1);
    return real(bitcast(bits, bytes.builder().getBuilder().getF16Type()));
  }
  /// Codes of `bits` bits. Each `run` of bytes gives all of its lowest fields,
  /// then all of the next ones, and so on.
  Array codes(int64_t at, int64_t count, int64_t bits, int64_t run) const {
    return real(
        mergeFrom(splitFields(cutIntoRows(raw(at, count), count / run, run),
                              bits, 8 / bits, -2),
                  1));
  }
  /// Codes of 4 bits, in runs of 16 bytes, that are indices into a table.
  Array lookUp(int64_t at, int64_t count, ArrayRef<double> table) const {
    Array indices = codes(at, count, 4, 16);
    Array values = constant(bytes.builder(), table, indices.element());
    return gather(values, toUnsigned(indices, 8));
  }
  /// The eight scales or the eight minima, of 6 bits each, of Q4_K and Q5_K.
  Array sixBits(bool areMinima) const {
    Array first = raw(areMinima ? 8 : 4, 4), shared = raw(12, 4);
    Array low = areMinima ? shared >> 4 : shared & 15;
    return real(concatenate({first & 63, low | (first >> 6 << 4)}, 1));
  }

  Array bytes;
};

struct BlockFormat {
  StringRef name;
  int64_t elements, bytes;
  Array (*decode)(const Blocks &b);
};
} // namespace

/// Spreads the factors of the parts of a block over its 256 elements.
static Array byPart(Array factors) {
  return repeatEach(factors, 1, 256 / factors.size(1));
}

static Array scaleWithMinima(const Blocks &b, Array codes) {
  Array scaled = byPart(b.half(0) * b.sixBits(false)) * codes;
  return scaled - byPart(b.half(2) * b.sixBits(true));
}

static constexpr double kNonlinearLevels[] = {
    -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

static Array decodeMicroscaled(const Blocks &b) {
  // The levels are twice those of a 4-bit float, so the scale is 2^(e - 128).
  Array exponent = toUnsigned(b.raw(0, 1), 32);
  Array scale =
      select(exponent < 2, (exponent + 1) << 21, (exponent - 1) << 23);
  Array levels = b.lookUp(
      1, 16, {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12});
  return levels * bitcast(scale, levels.element());
}

static constexpr BlockFormat kBlockFormats[] = {
    {"gguf:q4_0", 32, 18,
     [](const Blocks &b) { return (b.codes(2, 16, 4, 16) - 8) * b.half(0); }},
    {"gguf:q4_1", 32, 20,
     [](const Blocks &b) {
       return b.codes(4, 16, 4, 16) * b.half(0) + b.half(2);
     }},
    {"gguf:q5_0", 32, 22,
     [](const Blocks &b) {
       return (b.codes(6, 16, 4, 16) + b.codes(2, 4, 1, 1) * 16 - 16) *
              b.half(0);
     }},
    {"gguf:q5_1", 32, 24,
     [](const Blocks &b) {
       return (b.codes(8, 16, 4, 16) + b.codes(4, 4, 1, 1) * 16) * b.half(0) +
              b.half(2);
     }},
    {"gguf:q8_0", 32, 34,
     [](const Blocks &b) { return b.signedBytes(2, 32) * b.half(0); }},
    {"gguf:q8_1", 32, 36,
     [](const Blocks &b) { return b.signedBytes(4, 32) * b.half(0); }},
    {"gguf:q2_k", 256, 84,
     [](const Blocks &b) {
       return byPart(b.real(b.raw(0, 16) & 15) * b.half(80)) *
                  b.codes(16, 64, 2, 32) -
              byPart(b.real(b.raw(0, 16) >> 4) * b.half(82));
     }},
    {"gguf:q3_k", 256, 110,
     [](const Blocks &b) {
       Array scales = b.codes(96, 8, 4, 8) + b.codes(104, 4, 2, 4) * 16 - 32;
       return byPart(scales * b.half(108)) *
              (b.codes(32, 64, 2, 32) + b.codes(0, 32, 1, 32) * 4 - 4);
     }},
    {"gguf:q4_k", 256, 144,
     [](const Blocks &b) {
       return scaleWithMinima(b, b.codes(16, 128, 4, 32));
     }},
    {"gguf:q5_k", 256, 176,
     [](const Blocks &b) {
       return scaleWithMinima(b, b.codes(48, 128, 4, 32) +
                                     b.codes(16, 32, 1, 32) * 16);
     }},
    {"gguf:q6_k", 256, 210,
     [](const Blocks &b) {
       return byPart(b.signedBytes(192, 16) * b.half(208)) *
              (b.codes(0, 128, 4, 64) + b.codes(128, 64, 2, 32) * 16 - 32);
     }},
    {"gguf:iq4_nl", 32, 18,
     [](const Blocks &b) {
       return b.lookUp(2, 16, kNonlinearLevels) * b.half(0);
     }},
    {"gguf:iq4_xs", 256, 136,
     [](const Blocks &b) {
       Array scales = b.codes(4, 4, 4, 1) + b.codes(2, 2, 2, 1) * 16 - 32;
       return byPart(scales * b.half(0)) * b.lookUp(8, 128, kNonlinearLevels);
     }},
    {"gguf:mxfp4", 32, 17, decodeMicroscaled}};

static Outputs lowerDequantizePacked(Node &n) {
  const BlockFormat &format = kBlockFormats[n.choose(
      "format", llvm::map_to_vector(kBlockFormats, [](const BlockFormat &one) {
        return one.name;
      }))];
  Type element = getElementType(n, "output_dtype", n.getBuilder().getF32Type());
  Integers shape = n.get<Integers>("shape");
  n.getTensorType(shape, element);
  int64_t count = product(shape) / format.elements;
  if (!n.require(!shape.empty() && shape.back() % format.elements == 0,
                 "expected rows of a multiple of " + Twine(format.elements) +
                     " elements") ||
      !requireShape(n[0], count * format.bytes, "the bytes") ||
      !requireBytes(n[0]))
    return {};
  return convert(
      reshape(format.decode({reshape(n[0], {count, format.bytes})}), shape),
      element);
}

//===----------------------------------------------------------------------===//
// Products with packed weights
//===----------------------------------------------------------------------===//

/// The weights are [N, blocks along K, bytes of a block]. The product's kernel
/// unpacks them as it reads them.
static Outputs lowerMatMulNBits(Node &n) {
  Array x = getWide(n, 0, 1);
  auto bits = n.get<int64_t>("bits", 4), block = n.get<int64_t>("block_size");
  auto depth = n.get<int64_t>("K"), columns = n.get<int64_t>("N");
  refuseInputs(n, 4);
  refuseFlags(n, {"weight_prepacked"});
  if (!n.require(
          (bits == 2 || bits == 4 || bits == 8) && block >= 16 &&
              llvm::isPowerOf2_64(block),
          "expected 2, 4 or 8 bits, and blocks of a power of 2 from 16") ||
      !n.require(depth == x.size(-1) && columns >= 0,
                 "cannot multiply " + toString(x.shape()) + " by " +
                     toString({depth, columns})) ||
      !requireBytes(n[1]))
    return {};
  int64_t blocks = llvm::divideCeilSigned(depth, block);
  Array codes =
      unpackBytes(reshape(n[1], {columns, blocks, block / 8 * bits}), bits);
  Array zero = scalarLike(x, 1 << (bits - 1));
  if (has(n, 3)) {
    zero = n[3];
    if (zero.element().isUnsignedInteger(8))
      zero = sliceAxis(
          unpackBytes(reshape(zero, {columns,
                                     llvm::divideCeilSigned(blocks * bits, 8)}),
                      bits),
          1, 0, blocks);
    zero = convert(reshape(zero, {columns, blocks, 1}), x.element());
  }
  Array weights = convert(codes, x.element()) - zero;
  weights = weights * reshape(getWide(n, 2), {columns, blocks, 1});
  weights = sliceAxis(mergeFrom(weights, 1), 1, 0, depth);
  Integers rows = range(2, x.rank() + 1);
  Array y = contract(x, treadle::join(rows, 0), weights, {1, 0},
                     treadle::join(rows, 1));
  return convert(addOptional(y, 5), n[0].element());
}

void addPackedOps(OpRegistry &ops) {
  add(ops, "Pack", 1, "axis bits group_size output_type radix", lowerPackCodes);
  add(ops, "Unpack", 2, "axis bits group_size radix", lowerUnpackCodes);
  add(ops, "DequantizePacked", 1, "format output_dtype shape",
      lowerDequantizePacked);
  // `accuracy_level` is a least accuracy, and f32 is the highest.
  add(ops, "com.microsoft.MatMulNBits", {3, 6},
      "K N accuracy_level bits block_size weight_prepacked", lowerMatMulNBits);
}

} // namespace treadle::graph::onnx
