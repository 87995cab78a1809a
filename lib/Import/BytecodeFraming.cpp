//===- BytecodeFraming.cpp - Check the structure of bytecode --------------===//
//
// This walks the format of https://mlir.llvm.org/docs/BytecodeFormat and builds
// nothing. It leaves alone whatever MLIR's reader checks itself.
//
//===----------------------------------------------------------------------===//

#include "Import/Bytecode.h"
#include "Import/Limits.h"

#include "mlir/Bytecode/Encoding.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::bytecode;

namespace treadle {
namespace {

/// After the first fault, the input counts as exhausted and every number reads
/// as 0.
class FramingChecker {
public:
  explicit FramingChecker(StringRef file) : file(file), rest(file) {}

  llvm::Error run();

private:
  struct ValueUses {
    uint64_t count = 0;
    /// The number of uses that the value's use-list order assumes.
    uint64_t needed = 0;
  };
  /// The values of the innermost region that are yet to be defined.
  struct Undefined {
    size_t next = 0, end = 0;
  };

  bool expect(bool holds, const Twine &otherwise);
  StringRef take(uint64_t size);
  uint8_t byte() { return llvm::sum_of(take(1).bytes()); }
  uint64_t number();
  /// Checks a count of items that take at least a byte each against the bytes
  /// that are left.
  uint64_t bound(uint64_t count);
  uint64_t count() { return bound(number()); }
  std::pair<uint8_t, StringRef> section();

  void checkStrings();
  void checkDialects();
  void checkEntries(StringRef data);
  void checkRegion(int depth);
  void checkBlock(int depth);
  void checkOp(int depth);
  void defineValues(uint64_t count, bool haveOrders);

  StringRef file, rest;
  std::string fault;
  uint64_t version = 0;
  std::vector<StringRef> strings;
  /// This is indexed by the value numbers that operands use.
  std::vector<ValueUses> values;
  Undefined undefined;
};

} // namespace

bool FramingChecker::expect(bool holds, const Twine &otherwise) {
  if (!holds && fault.empty())
    fault = (otherwise + " (at byte " + Twine(rest.data() - file.data()) + ")")
                .str();
  return fault.empty();
}

StringRef FramingChecker::take(uint64_t size) {
  if (!expect(size <= rest.size(), "the bytecode is truncated or damaged"))
    return {};
  return std::exchange(rest, rest.drop_front(size)).take_front(size);
}

/// The trailing zeros of the first byte count the bytes that follow.
uint64_t FramingChecker::number() {
  uint8_t first = byte();
  int more = llvm::countr_zero(first);
  uint64_t value = 0;
  for (uint8_t next : llvm::reverse(take(more).bytes()))
    value = value << 8 | next;
  return first == 0 ? value : value << (7 - more) | first >> (more + 1);
}

uint64_t FramingChecker::bound(uint64_t count) {
  return expect(count <= rest.size(), "the bytecode is damaged: it counts " +
                                          Twine(count) + " items in " +
                                          Twine(rest.size()) + " bytes")
             ? count
             : 0;
}

std::pair<uint8_t, StringRef> FramingChecker::section() {
  constexpr uint8_t kIsAligned = 0x80;
  uint8_t kind = byte();
  uint64_t size = number();
  if (kind & kIsAligned)
    if (uint64_t alignment = number();
        expect(llvm::isPowerOf2_64(alignment) && llvm::isUInt<32>(alignment),
               "the bytecode is damaged: a section has no valid alignment"))
      take(llvm::offsetToAlignedAddr(rest.data(), llvm::Align(alignment)));
  return {kind & ~kIsAligned, take(size)};
}

/// The section starts with the strings' sizes, in reverse order.
void FramingChecker::checkStrings() {
  StringRef data = rest;
  strings.resize(count());
  for (StringRef &string : llvm::reverse(strings)) {
    uint64_t size = count();
    if (!expect(size != 0 && size <= data.size(),
                "the bytecode is damaged: a string has no end"))
      return;
    string = data.take_back(size).drop_back();
    data = data.drop_back(size);
  }
}

void FramingChecker::checkDialects() {
  std::vector<StringRef> dialects(count());
  for (StringRef &dialect : dialects) {
    uint64_t name = number();
    if (version >= kDialectVersioning) {
      if (name & 1)
        section();
      name >>= 1;
    }
    dialect = name < strings.size() ? strings[name] : "";
  }
  if (version >= kElideUnknownBlockArgLocation)
    count();

  // Where these ops are registered, their attributes are written in a form that
  // changes with each release, and that only those ops can read.
  while (fault.empty() && !rest.empty()) {
    uint64_t dialect = number();
    bool isUnversioned =
        dialect < dialects.size() &&
        llvm::is_contained({"chlo", "mhlo", "stablehlo"}, dialects[dialect]);
    for (uint64_t left = count(); left > 0; --left)
      if (bool wasRegistered =
              (number() & 1) || version < kNativePropertiesEncoding;
          wasRegistered && isUnversioned && fault.empty())
        fault = ("this is plain MLIR bytecode of the dialect '" +
                 dialects[dialect] +
                 "', which has no stable encoding and is not supported; save "
                 "the program as text, or as a portable "
                 "artifact with `stablehlo.serialize_portable_artifact`")
                    .str();
  }
}

void FramingChecker::checkEntries(StringRef data) {
  uint64_t numAttributes = count(), numTypes = count();
  for (uint64_t left : {numAttributes, numTypes}) {
    while (left > 0 && fault.empty()) {
      number();
      uint64_t group = count();
      expect(group <= left, "the bytecode is damaged: it has surplus entries");
      for (; group > 0 && fault.empty(); --group, --left) {
        uint64_t flaggedSize = number();
        StringRef entry = data.take_front(flaggedSize >> 1);
        data = data.drop_front(entry.size());
        if (bool isText = !(flaggedSize & 1); isText)
          if (std::optional<ExcessNesting> excess = findExcessNesting(entry))
            expect(false, excess->reason);
      }
    }
  }
}

void FramingChecker::defineValues(uint64_t total, bool haveOrders) {
  if (!expect(total <= undefined.end - undefined.next,
              "the bytecode is damaged: a region has surplus values"))
    return;
  size_t first = std::exchange(undefined.next, undefined.next + total);
  if (!haveOrders)
    return;
  for (uint64_t left = total > 1 ? count() : 1; left > 0; --left) {
    uint64_t which = total > 1 ? number() : 0;
    if (!expect(which < total, "the bytecode is damaged: it orders the uses "
                               "of a value that is not there"))
      return;
    uint64_t &needed = values[first + which].needed;
    for (uint64_t uses = bound(number() >> 1); uses > 0; --uses)
      needed = std::max(needed, llvm::SaturatingAdd(number(), uint64_t{1}));
  }
}

void FramingChecker::checkOp(int depth) {
  using namespace OpEncodingMask;
  auto skipList = [&] {
    uint64_t size = count();
    for (uint64_t left = size; left > 0; --left)
      number();
    return size;
  };
  number();
  uint8_t parts = byte();
  // The location, the attributes and the properties.
  for (int left =
           1 + llvm::popcount<uint8_t>(parts & (kHasAttrs | kHasProperties));
       left > 0; --left)
    number();
  uint64_t numResults = parts & kHasResults ? skipList() : 0;
  for (uint64_t left = parts & kHasOperands ? count() : 0; left > 0; --left)
    if (uint64_t value = number();
        expect(value < values.size(),
               "the bytecode is damaged: an operand is not defined"))
      ++values[value].count;
  if (parts & kHasSuccessors)
    skipList();
  defineValues(numResults,
               parts & kHasUseListOrders && version >= kUseListOrdering);

  uint64_t flaggedCount = parts & kHasInlineRegions ? number() : 0;
  uint64_t numRegions = bound(flaggedCount >> 1);
  std::optional<llvm::SaveAndRestore<std::vector<ValueUses>>> scope;
  std::optional<llvm::SaveAndRestore<StringRef>> contents;
  if (bool isIsolated = flaggedCount & 1; isIsolated && numRegions != 0) {
    scope.emplace(values, std::vector<ValueUses>());
    if (version >= kLazyLoading)
      contents.emplace(rest, section().second);
  }
  for (; numRegions > 0; --numRegions)
    checkRegion(depth + 1);
}

void FramingChecker::checkBlock(int depth) {
  uint64_t flaggedCount = number();
  if (flaggedCount & 1) {
    uint64_t numArguments = count();
    // Each argument is a type index, whose low bit says whether a location
    // follows.
    for (uint64_t left = numArguments; left > 0; --left)
      if (number() & 1 || version < kElideUnknownBlockArgLocation)
        number();
    defineValues(numArguments, version >= kUseListOrdering && byte());
  }
  for (uint64_t left = bound(flaggedCount >> 1); left > 0; --left)
    checkOp(depth);
}

void FramingChecker::checkRegion(int depth) {
  expect(depth <= kMaxBracketDepth,
         "regions are nested more than " + Twine(kMaxBracketDepth) + " deep");
  uint64_t numBlocks = count();
  if (numBlocks == 0)
    return;
  size_t first = values.size();
  values.resize(first + count());
  llvm::SaveAndRestore outer(undefined, {first, values.size()});
  for (; numBlocks > 0; --numBlocks)
    checkBlock(depth);
  expect(undefined.next == undefined.end,
         "the bytecode is damaged: a region lacks values");
  for (const ValueUses &uses : ArrayRef(values).drop_front(first))
    expect(uses.needed <= uses.count,
           "the bytecode is damaged: it orders uses that are not there");
  values.resize(first);
}

llvm::Error FramingChecker::run() {
  take(4);
  // MLIR's reader refuses a later version by its number.
  if ((version = number()) > kVersion)
    return llvm::Error::success();
  // The producer's name.
  take(std::min(rest.find('\0'), rest.size()) + 1);
  std::array<StringRef, Section::kNumSections> sections;
  while (fault.empty() && !rest.empty())
    if (auto [kind, contents] = section();
        expect(kind < sections.size(),
               "the bytecode is damaged: a section is of no known kind"))
      sections[kind] = contents;

  auto enter = [&](Section::ID kind) {
    return !(rest = sections[kind]).empty();
  };
  if (enter(Section::kString))
    checkStrings();
  if (enter(Section::kDialect))
    checkDialects();
  if (enter(Section::kProperties))
    count();
  if (enter(Section::kAttrTypeOffset))
    checkEntries(sections[Section::kAttrType]);
  if (enter(Section::kIR))
    checkBlock(0);
  return fault.empty() ? llvm::Error::success()
                       : llvm::createStringError(fault);
}

llvm::Error checkFraming(StringRef bytecode) {
  return FramingChecker(bytecode).run();
}

} // namespace treadle
