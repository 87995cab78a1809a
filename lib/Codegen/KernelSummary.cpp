//===- KernelSummary.cpp - What reports say about a kernel ----------------===//

#include "Codegen/KernelSummary.h"

#include "Dialect/Treadle/Transforms/FusionAnalysis.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

static constexpr size_t kMaxListedOps = 6;

std::string codegen::describeKernel(FusionOp fusion) {
  std::string text;
  llvm::raw_string_ostream os(text);
  Operation *main = getAnchorOp(fusion);
  llvm::SmallSetVector<StringRef, 8> names;
  auto addNames = [&](FusionOp stage) {
    for (auto op : stage.getBody().getOps<IndexingOpInterface>())
      if (op != main && op.getIndexing().cost != 0)
        names.insert(op->getName().stripDialect());
  };
  addNames(fusion);
  llvm::for_each(fusion.getBody().getOps<FusionOp>(), addNames);

  if (main) {
    os << main->getName().stripDialect();
    for (Value operand :
         main->getOperands().take_front(isa<ContractOp>(main) ? 2 : 1))
      os << ' ' << describeTensor(operand);
  } else {
    os << (fusion.getTiles() ? "tiles" : names.empty() ? "copy" : "loop");
  }
  if (!names.empty())
    os << " + "
       << llvm::join(names.getArrayRef().take_front(kMaxListedOps), ", ")
       << (names.size() > kMaxListedOps ? ", ..." : "");
  os << " ->";
  for (Value result : fusion.getResults())
    os << ' ' << describeTensor(result);
  return text;
}
