//===- TraceText.h - The words that every form of a trace uses ------------===//

#ifndef TREADLE_RUNTIME_TRACETEXT_H
#define TREADLE_RUNTIME_TRACETEXT_H

#include "Runtime/Trace.h"

#include "absl/strings/string_view.h"

#include <map>
#include <string>

namespace treadle::trace {

/// Escapes control characters and what is not UTF-8. A file's name may hold any
/// bytes, but must break neither a table's row, nor JSON, nor a protocol
/// buffer.
std::string toPlainText(absl::string_view text);

const char *getKindName(Kind kind);

/// Names each track, as in "cpu:0, stream 3" or "thread 4711".
std::map<int64_t, std::string> nameTracks(const Recording &recording);

} // namespace treadle::trace

#endif // TREADLE_RUNTIME_TRACETEXT_H
