//===- CHeader.h - The C header of a compiled program ---------------------===//

#ifndef TREADLE_CLIENT_CHEADER_H
#define TREADLE_CLIENT_CHEADER_H

#include "treadle/Runtime/ExecutableABI.h"

#include "llvm/ADT/StringRef.h"

namespace treadle {

/// Every such header begins with this.
inline constexpr llvm::StringLiteral kHeaderMark =
    "/* Written by treadle-compile.";

/// `name` is a C identifier, with which all the header's own names begin.
std::string formatHeader(llvm::StringRef name,
                         const TreadleExecutable &executable);

} // namespace treadle

#endif // TREADLE_CLIENT_CHEADER_H
