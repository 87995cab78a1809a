//===- Diagnostics.cpp - Turn diagnostics into the text of an error -------===//

#include "Compiler/Diagnostics.h"

#include "Codegen/SourceSummary.h"
#include "Dialect/PlainText.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/SetVector.h"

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
    os << escapeControls(programName);
  else
    os << codegen::describePlace(origin.frames.front());
  os << ": " << severity << ": "
     << escapeControls(diagnostic.str(), /*hasLines=*/true);
  if (!origin.name.empty())
    os << "\n  in " << escapeControls(origin.name);
  if (origin.frames.empty())
    return;
  for (FileLineColRange caller :
       origin.frames.getArrayRef().drop_front().take_front(kMostCallers))
    os << "\n  called from " << codegen::describePlace(caller);
}

llvm::Error DiagnosticLog::takeError() {
  if (text.empty())
    return llvm::createStringError(programName +
                                   ": error: cannot compile the program");
  return llvm::createStringError(std::exchange(text, {}));
}

} // namespace treadle
