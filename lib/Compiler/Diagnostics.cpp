//===- Diagnostics.cpp - Turn diagnostics into the text of an error -------===//

#include "Compiler/Diagnostics.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle {
namespace {

/// What a location says about the user's source.
struct Origin {
  /// The innermost call comes first.
  llvm::SetVector<FileLineColRange> frames;
  /// The front end's name for the op, such as "jit(f)/add".
  StringRef name;
};

Origin getOrigin(Location location) {
  Origin origin;
  location->walk([&](Location nested) {
    if (auto frame = dyn_cast<FileLineColRange>(nested))
      origin.frames.insert(frame);
    if (auto named = dyn_cast<NameLoc>(nested);
        named && origin.name.empty() && origin.frames.empty())
      origin.name = named.getName();
    return WalkResult::advance();
  });
  return origin;
}

/// Names are their authors' text, and must not drive the reader's terminal.
void printPlainly(raw_ostream &os, StringRef text, bool hasLines = false) {
  for (unsigned char c : text)
    if ((c >= ' ' && c != 0x7f) || (hasLines && c == '\n'))
      os << c;
    else
      os << '\\' << llvm::toHex(c);
}

void print(raw_ostream &os, FileLineColRange frame) {
  printPlainly(os, frame.getFilename());
  // Bytecode has no lines.
  if (frame.getStartLine() != 0)
    os << ':' << frame.getStartLine() << ':' << frame.getStartColumn();
}

} // namespace

DiagnosticLog::DiagnosticLog(MLIRContext *context, StringRef programName)
    : programName(programName),
      handler(context, [this](Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
          return;
        record(diagnostic, "error");
        for (const Diagnostic &note : diagnostic.getNotes())
          record(note, "note");
      }) {}

void DiagnosticLog::record(const Diagnostic &diagnostic, StringRef severity) {
  constexpr size_t kMostCallers = 8;
  Origin origin = getOrigin(diagnostic.getLocation());
  llvm::raw_string_ostream os(text);
  if (!text.empty())
    os << '\n';
  if (origin.frames.empty())
    printPlainly(os, programName);
  else
    print(os, origin.frames.front());
  printPlainly(os << ": " << severity << ": ", diagnostic.str(),
               /*hasLines=*/true);
  if (!origin.name.empty())
    printPlainly(os << "\n  in ", origin.name);
  if (origin.frames.empty())
    return;
  for (FileLineColRange caller :
       origin.frames.getArrayRef().drop_front().take_front(kMostCallers))
    print(os << "\n  called from ", caller);
}

llvm::Error DiagnosticLog::takeError() {
  if (text.empty())
    return llvm::createStringError(programName +
                                   ": error: cannot compile the program");
  return llvm::createStringError(std::exchange(text, {}));
}

} // namespace treadle
