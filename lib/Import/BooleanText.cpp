//===- BooleanText.cpp - Boolean constants as newer MLIRs print them ------===//

#include "Import/BooleanText.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <optional>

using llvm::StringRef;

/// The number of elements, if `rest` begins like `"> : tensor<3x5xi1>`.
static std::optional<uint64_t> countBooleans(StringRef rest) {
  for (StringRef token : {"\"", ">", ":", "tensor", "<"}) {
    if (!rest.consume_front(token))
      return std::nullopt;
    rest = rest.ltrim();
  }
  uint64_t count = 1;
  for (uint64_t size = 0;
       !rest.consumeInteger(10, size) && rest.consume_front("x");)
    count = llvm::SaturatingMultiply(count, size);
  return rest.starts_with("i1>") ? std::optional(count) : std::nullopt;
}

void treadle::packBooleanConstants(llvm::MutableArrayRef<char> text) {
  static constexpr StringRef kOpening = "dense<\"0x";
  StringRef all(text.data(), text.size());
  for (size_t start = 0;
       (start = all.find(kOpening, start)) != StringRef::npos;) {
    start += kOpening.size();
    StringRef digits = all.slice(start, all.find('"', start));
    std::optional<uint64_t> count =
        countBooleans(all.substr(start + digits.size()));
    std::string bytes;
    if (!count || *count < 2 || digits.size() % 2 != 0 ||
        digits.size() / 2 != *count || !llvm::tryGetFromHex(digits, bytes))
      continue;
    llvm::SmallVector<uint8_t> bits(llvm::divideCeil(*count, 8));
    for (auto [i, byte] : llvm::enumerate(bytes))
      bits[i / 8] |= (byte != 0) << i % 8;
    std::string packed = llvm::toHex(bits) + '"';
    packed.resize(digits.size() + 1, ' ');
    llvm::copy(packed, &text[start]);
  }
}
