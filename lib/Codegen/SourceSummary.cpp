//===- SourceSummary.cpp - What reports say about an op's origin ----------===//

#include "Codegen/SourceSummary.h"

#include "Dialect/PlainText.h"
#include "Dialect/Treadle/IR/Promises.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

#include <optional>

using namespace mlir;
using namespace treadle;

namespace {
/// The parts of a location. Each list has the innermost first.
struct CallStack {
  SmallVector<FileLineColRange, 16> frames;
  SmallVector<StringRef, 16> names;
  /// A file that has no lines, such as bytecode.
  StringRef file;
};
} // namespace

/// This runs for every kernel, and `Location::walk` is several times as slow.
static CallStack flattenLocation(Location loc) {
  CallStack stack;
  SmallVector<Location, 16> pending{loc};
  SmallPtrSet<Attribute, 32> seen;
  while (!pending.empty()) {
    LocationAttr next = pending.pop_back_val();
    if (!seen.insert(next).second)
      continue;
    if (auto call = dyn_cast<CallSiteLoc>(next)) {
      pending.append({call.getCaller(), call.getCallee()});
    } else if (auto named = dyn_cast<NameLoc>(next)) {
      stack.names.push_back(named.getName());
      pending.push_back(named.getChildLoc());
    } else if (auto fused = dyn_cast<FusedLoc>(next)) {
      llvm::append_range(pending, llvm::reverse(fused.getLocations()));
    } else if (auto frame = dyn_cast<FileLineColRange>(next)) {
      if (frame.getStartLine() != 0)
        stack.frames.push_back(frame);
      else
        stack.file = frame.getFilename();
    }
  }
  return stack;
}

/// For a file of an installed Python package, returns its path from the
/// package's folder on.
static std::optional<StringRef> findInstalledPath(FileLineColRange frame) {
  StringRef path = frame.getFilename();
  for (StringRef folder : {"/site-packages/", "/dist-packages/"})
    if (size_t start = path.find(folder); start != StringRef::npos)
      return path.substr(start + folder.size());
  return std::nullopt;
}

static std::string describeFrame(FileLineColRange frame) {
  StringRef file = findInstalledPath(frame).value_or(
      llvm::sys::path::filename(frame.getFilename()));
  return (file + ":" + Twine(frame.getStartLine())).str();
}

/// JAX names an op by a path of scopes that ends with its primitive, as in
/// "jit(f)/jvp(layer)/while/body/add". This keeps the scopes that users named,
/// each within its transformations, which tell a backward pass from a forward
/// one.
static void appendNamedScopes(StringRef name,
                              SmallVectorImpl<StringRef> &scopes) {
  static constexpr StringRef kScopesOfJax[] = {
      "", "checkpoint", "closed_call", "rematted_computation", "shard_map"};
  while (name.contains('/')) {
    auto [scope, rest] = name.split('/');
    StringRef bare = scope.substr(scope.rfind('(') + 1).rtrim(')');
    // The scope of a control op is followed by that of one of its regions.
    if (bare == "while" || (bare == "cond" && rest.starts_with("branch_")))
      rest = rest.split('/').second;
    else if (!scope.contains("jit(") && !scope.contains(kPromisePrefix) &&
             !llvm::is_contained(kScopesOfJax, bare))
      scopes.push_back(scope);
    name = rest;
  }
}

std::string codegen::describePlace(FileLineColRange place) {
  std::string file = escapeControls(place.getFilename());
  // Bytecode has no lines.
  if (place.getStartLine() == 0)
    return file;
  return (file + ":" + Twine(place.getStartLine()) + ":" +
          Twine(place.getStartColumn()))
      .str();
}

std::string codegen::describeSource(Location loc) {
  CallStack stack = flattenLocation(loc);
  if (stack.frames.empty())
    return escapeControls(!stack.names.empty()  ? stack.names.front()
                          : !stack.file.empty() ? stack.file
                                                : "unknown");
  std::string text = describeFrame(stack.frames.front());
  if (auto callers = ArrayRef(stack.frames).drop_front(); !callers.empty()) {
    const auto *own = llvm::find_if_not(callers, findInstalledPath);
    text +=
        " from " + describeFrame(own == callers.end() ? callers.front() : *own);
  }
  SmallVector<StringRef> scopes;
  for (StringRef name : llvm::reverse(stack.names))
    appendNamedScopes(name, scopes);
  if (!scopes.empty())
    text += " in " + llvm::join(scopes, "/");
  return escapeControls(text);
}
