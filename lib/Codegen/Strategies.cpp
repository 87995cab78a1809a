//===- Strategies.cpp - Choose among the ways to build a kernel -----------===//

#include "Codegen/Strategies.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

namespace {
struct NameCollector : KernelStrategies {
  void addParallelLoop(StringRef name, ArrayRef<int64_t>, Body) override {
    names.emplace(name);
  }

  std::set<std::string> names;
};
} // namespace

LogicalResult codegen::checkStrategyNames(
    Operation *root, ForcedStrategies forced, ArrayRef<StringLiteral> builtIn,
    function_ref<void(Operation *, KernelStrategies &)> addStrategies) {
  if (forced.empty())
    return success();
  NameCollector known;
  for (StringRef name : builtIn)
    known.names.emplace(name);
  root->walk([&](Operation *op) { addStrategies(op, known); });
  for (const std::string &name : forced)
    if (!known.names.contains(name))
      return emitError(root->getLoc(), "unknown kernel strategy '")
             << name << "'; expected one of " << llvm::join(known.names, ", ");
  return success();
}
