//===- BytecodeEntries.cpp - Guard the reading of attributes and types ----===//
//
// The numbers are the codes of the builtin dialect's encoding, in the order of
// mlir/IR/BuiltinDialectBytecode.td.
//
//===----------------------------------------------------------------------===//

#include "Import/Bytecode.h"
#include "Import/Fields.h"
#include "Import/Limits.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace treadle {

/// This holds null after a failure, and nothing if the entry is safe to leave
/// to the builtin dialect's own decoder.
template <typename T>
using Decoded = std::optional<T>;

/// Checks that an entry's lists are really in the file, and then leaves the
/// entry to MLIR.
template <typename T>
static Decoded<T> vouchFor(Fields &in, StringRef layout) {
  return in.finish(in.record(layout)) ? std::nullopt : Decoded<T>(T());
}

static Attribute readDenseArray(Fields &in) {
  Type element = in.type();
  uint64_t size = in.natural();
  ArrayRef<char> data = in.blob();
  if (!element.isIntOrFloat() || size > data.size() ||
      size * llvm::divideCeil(element.getIntOrFloatBitWidth(), 8) !=
          data.size())
    return in.refuse("an array of ", size, " of ", element, " cannot have ",
                     data.size(), " bytes");
  return DenseArrayAttr::get(element, size, data);
}

static Decoded<Attribute> decodeBuiltin(Fields &in, Attribute) {
  switch (in.natural()) {
  case 0:
    return in.finish(in.record("A"));
  case 1:
    return in.finish(in.dictionary());
  case 5: // A nested symbol
    return vouchFor<Attribute>(in, "aA");
  case 8:
  case 9:
    return in.finish(in.number());
  case 12: // Fused locations
  case 13:
    return vouchFor<Attribute>(in, "A");
  case 17:
    return in.finish(readDenseArray(in));
  case 18:
    return in.finish(in.tensor());
  case 19:
  case 20:
    return in.refuse("sparse elements and those of strings are not supported");
  case 22: // A range in a file
    in.attribute();
    if (in.list(&Fields::natural).size() > 4)
      return in.refuse("a location has more than four numbers");
    return vouchFor<Attribute>(in, "");
  default:
    return std::nullopt;
  }
}

static Type readIntegerType(Fields &in) {
  uint64_t packed = in.natural(), width = packed >> 2, sign = packed & 3;
  if (width == 0 || width > IntegerType::kMaxWidth ||
      sign > IntegerType::Unsigned)
    return in.refuse("expected the type of an integer");
  return IntegerType::get(in.getContext(), width,
                          IntegerType::SignednessSemantics(sign));
}

static Decoded<Type> decodeBuiltin(Fields &in, Type) {
  switch (in.natural()) {
  case 0:
    return in.finish(readIntegerType(in));
  case 2:
    return in.finish(in.function());
  case 9:
    return in.finish(in.complex());
  case 10: // A memref, or a vector
  case 19:
    return vouchFor<Type>(in, "I");
  case 11:
    return vouchFor<Type>(in, "aI");
  case 13:
    return in.finish(in.shaped());
  case 14:
    return in.finish(in.shaped(/*isBuffer=*/false, in.attribute()));
  case 15:
    return in.finish<Type>(in.getTupleType(in.list(&Fields::type)));
  case 18:
    return in.finish<Type>(UnrankedTensorType::get(in.element()));
  case 20:
    return in.refuse("scalable vectors are not supported");
  default:
    return std::nullopt;
  }
}

/// MLIR's own decoder of these trusts the lengths of their lists. The fields
/// are those of VHLO's types.
static Type readQuantizedType(Fields &in) {
  constexpr uint64_t kPerTensor = 4, kPerAxis = 5;
  uint64_t code = in.natural();
  if (code != kPerTensor && code != kPerAxis)
    return in.refuse("expected a quantised type to have one scale, or a list "
                     "of them along one axis");
  return in.finish(in.quantized(code == kPerAxis));
}

static Decoded<Attribute> decode(const BytecodeDialectInterface &dialect,
                                 DialectBytecodeReader &reader, Attribute) {
  return dialect.readAttribute(reader);
}

static Decoded<Type> decode(const BytecodeDialectInterface &dialect,
                            DialectBytecodeReader &reader, Type) {
  if (dialect.getDialect()->getNamespace() != "quant")
    return dialect.readType(reader);
  Fields in(reader);
  return readQuantizedType(in);
}

namespace {
/// MLIR's reader defers a deeply nested entry, and retries it later. If the
/// entry contains itself, it would retry for ever, so this class counts the
/// attempts.
class Watchdog {
public:
  template <typename T, typename Decode>
  LogicalResult watch(DialectBytecodeReader &reader, T &entry, Decode decode) {
    llvm::SaveAndRestore deeper(depth, depth + 1);
    if (depth > kMaxBracketDepth || ++attempts > 16 * kMaxAttributeDepth)
      return std::exchange(hasReported, true)
                 ? failure()
                 : reader.emitError("an attribute or a type contains itself, "
                                    "or is nested more than ")
                       << kMaxAttributeDepth << " deep";
    Decoded<T> decoded = decode();
    if (decoded && (entry = *decoded))
      attempts = 0;
    return success(!decoded || entry);
  }

private:
  int depth = 0;
  /// The number of attempts since an entry was last read successfully.
  int attempts = 0;
  bool hasReported = false;
};
} // namespace

/// MLIR tries these callbacks in order, each from the start of the entry.
template <typename T>
static auto makeCallbacks(const std::shared_ptr<Watchdog> &watchdog) {
  using Callback = AttrTypeBytecodeReader<T>;
  auto builtin = [=](DialectBytecodeReader &reader, StringRef name, T &entry) {
    Fields in(reader);
    return name != "builtin" ? success() : watchdog->watch(reader, entry, [&] {
      return decodeBuiltin(in, T());
    });
  };
  auto any = [=](DialectBytecodeReader &reader, StringRef name, T &entry) {
    const auto *dialect = dyn_cast_if_present<BytecodeDialectInterface>(
        reader.getContext()->getLoadedDialect(name));
    return !dialect ? success() : watchdog->watch(reader, entry, [&] {
      return decode(*dialect, reader, T());
    });
  };
  return std::array{Callback::fromCallable(std::move(builtin)),
                    Callback::fromCallable(std::move(any))};
}

void guardEntries(BytecodeReaderConfig &config) {
  auto watchdog = std::make_shared<Watchdog>();
  for (auto &callback : makeCallbacks<Attribute>(watchdog))
    config.attachAttributeCallback(std::move(callback));
  for (auto &callback : makeCallbacks<Type>(watchdog))
    config.attachTypeCallback(std::move(callback));
}

} // namespace treadle
