//===- Hlo.cpp - Recognises XLA's own format, which is not read -----------===//

#include "Import/Hlo.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/LEB128.h"

using llvm::StringRef;

/// Takes a protocol buffer's string or message with this field number from the
/// front of `bytes`. One that is truncated gives what is left of it.
static std::optional<StringRef> consumeField(StringRef &bytes, int number) {
  constexpr int kHasLength = 2;
  if (bytes.empty() || bytes.front() != (number << 3 | kHasLength))
    return std::nullopt;
  unsigned width = 0;
  uint64_t size =
      llvm::decodeULEB128(bytes.bytes_begin() + 1, &width, bytes.bytes_end());
  StringRef field = bytes.substr(1 + width, std::min(size, bytes.size()));
  bytes = bytes.substr(1 + width + field.size());
  return field;
}

static bool consumeName(StringRef &bytes, int number) {
  std::optional<StringRef> name = consumeField(bytes, number);
  return name && !name->empty() && llvm::all_of(*name, llvm::isPrint);
}

/// A module has its name, its entry's name and computations. Each of those has
/// a name and instructions, and so on. A node of a GraphDef also starts with
/// two names, but then has only more of them.
static bool isHloModule(StringRef bytes) {
  if (!consumeName(bytes, 1) || !consumeName(bytes, 2))
    return false;
  StringRef computation = consumeField(bytes, 3).value_or("");
  if (!consumeName(computation, 1))
    return false;
  StringRef instruction = consumeField(computation, 2).value_or("");
  return consumeName(instruction, 1) && consumeName(instruction, 2);
}

bool treadle::isHlo(StringRef contents) {
  StringRef text = contents;
  text.consume_front("\xEF\xBB\xBF");
  while ((text = text.ltrim()).starts_with("//"))
    text = text.split('\n').second;
  return text.starts_with("HloModule ") || isHloModule(contents) ||
         isHloModule(consumeField(contents, 1).value_or(""));
}
