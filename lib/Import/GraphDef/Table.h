//===- Table.h - The sorted table that indexes a checkpoint ---------------===//

#ifndef TREADLE_IMPORT_GRAPHDEF_TABLE_H
#define TREADLE_IMPORT_GRAPHDEF_TABLE_H

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

namespace treadle::graph {

/// The last bytes of every table.
inline constexpr llvm::StringLiteral kTableMagic =
    "\x57\xfb\x80\x8b\x24\x75\x47\xdb";

/// Reads a table in LevelDB's format. The values point into `file`.
llvm::Expected<llvm::StringMap<llvm::StringRef>>
readTable(llvm::StringRef file);

/// Compares the bytes with their CRC-32C, in the masked form that is stored.
bool matchesChecksum(llvm::StringRef bytes, uint32_t stored);

} // namespace treadle::graph

#endif // TREADLE_IMPORT_GRAPHDEF_TABLE_H
