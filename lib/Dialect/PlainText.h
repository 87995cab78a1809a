//===- PlainText.h - Users' names in messages and reports -----------------===//

#ifndef TREADLE_DIALECT_PLAINTEXT_H
#define TREADLE_DIALECT_PLAINTEXT_H

#include "llvm/ADT/StringExtras.h"

namespace treadle {

/// A name is its author's text, and must not drive the reader's terminal.
inline std::string escapeControls(llvm::StringRef text, bool hasLines = false) {
  std::string plain;
  for (unsigned char c : text)
    if ((c >= ' ' && c != 0x7f) || (hasLines && c == '\n'))
      plain += c;
    else
      plain += '\\' + llvm::toHex(c);
  return plain;
}

} // namespace treadle

#endif // TREADLE_DIALECT_PLAINTEXT_H
