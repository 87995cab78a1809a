//===- Hlo.h - Recognises XLA's own format, which is not read -------------===//

#ifndef TREADLE_IMPORT_HLO_H
#define TREADLE_IMPORT_HLO_H

#include "llvm/ADT/StringRef.h"

namespace treadle {

/// Whether this begins like HLO text, an HloModuleProto or an HloProto.
bool isHlo(llvm::StringRef contents);

} // namespace treadle

#endif // TREADLE_IMPORT_HLO_H
