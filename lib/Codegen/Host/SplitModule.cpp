//===- SplitModule.cpp - Split a module into parts that compile alone -----===//

#include "Codegen/Host/SplitModule.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace treadle::codegen::host {
namespace {

// Costs are in ops, which take some 15 microseconds each to compile.
constexpr int64_t kFunctionCost = 30;
constexpr int64_t kMathFunctionCost = 20;
constexpr int64_t kColdOpsPerCost = 4;
/// Each part is an object file that has to be set up, written and linked.
constexpr int64_t kSmallestPartCost = 400;
constexpr int64_t kMaxParts = 32;

/// A function or a global.
struct Symbol {
  Operation *op = nullptr;
  int64_t cost = 0;
  bool isCold = false;
  /// A declaration or an inlined function: each part that uses it has a copy.
  bool isCopied = false;
  llvm::SmallSetVector<StringAttr, 4> uses;
  size_t part = 0;
};

using Symbols = llvm::MapVector<StringAttr, Symbol>;

Symbol analyze(Operation *root) {
  Symbol symbol;
  symbol.op = root;
  root->walk([&](Operation *op) {
    if (auto call = dyn_cast<LLVM::CallOp>(op); call && call.getCalleeAttr())
      symbol.uses.insert(call.getCalleeAttr().getAttr());
    if (auto address = dyn_cast<LLVM::AddressOfOp>(op))
      symbol.uses.insert(address.getGlobalNameAttr().getAttr());
    if (isa<math::MathDialect>(op->getDialect()) && !isa<math::FmaOp>(op))
      symbol.cost += kMathFunctionCost;
    else if (!op->hasTrait<OpTrait::ConstantLike>())
      ++symbol.cost;
  });
  auto function = dyn_cast<LLVM::LLVMFuncOp>(root);
  auto global = dyn_cast<LLVM::GlobalOp>(root);
  symbol.isCopied =
      function
          ? function.isExternal() || function.getAlwaysInline()
          : global && !global.getValueOrNull() && !global.getInitializerBlock();
  symbol.isCold = !function || function.getOptimizeNone();
  symbol.cost = symbol.isCold ? symbol.cost / kColdOpsPerCost + 1
                              : symbol.cost + kFunctionCost;
  return symbol;
}

/// Makes `symbol` use, and pay for, all that its inlined callees do.
void addInlinedCallees(Symbol &symbol, Symbols &symbols) {
  for (size_t i = 0; i < symbol.uses.size(); ++i) {
    Symbol &used = symbols.find(symbol.uses[i])->second;
    if (!used.isCopied || &used == &symbol)
      continue;
    symbol.cost += used.cost;
    symbol.uses.insert_range(used.uses);
  }
}

/// Sets the part of each of `members`, and adds those parts to `parts`.
void distribute(SmallVector<Symbol *> members, int64_t partCost, bool isCold,
                std::vector<Part> &parts) {
  llvm::sort(members, [](Symbol *a, Symbol *b) {
    return std::pair(-a->cost, a) < std::pair(-b->cost, b);
  });
  int64_t remaining = 0;
  for (Symbol *member : members)
    remaining += member->cost;
  std::optional<int64_t> filled;
  for (Symbol *member : members) {
    if (!filled || (*filled >= partCost && remaining >= partCost / 2)) {
      parts.push_back({ModuleOp::create(member->op->getLoc()), isCold, {}});
      filled = 0;
    }
    member->part = parts.size() - 1;
    *filled += member->cost;
    remaining -= member->cost;
  }
}

std::vector<Part> assignParts(Symbols &symbols, bool single) {
  SmallVector<Symbol *> hot, cold, microkernels;
  int64_t totalCost = 0, coldCost = 0;
  for (auto &[name, symbol] : symbols) {
    if (symbol.isCopied)
      continue;
    if (!single && symbol.op->hasAttr(kMicrokernelAttrName)) {
      microkernels.push_back(&symbol);
      continue;
    }
    addInlinedCallees(symbol, symbols);
    (symbol.isCold ? cold : hot).push_back(&symbol);
    totalCost += symbol.cost;
    coldCost += symbol.isCold ? symbol.cost : 0;
  }
  if (single || coldCost < kSmallestPartCost / kColdOpsPerCost) {
    llvm::append_range(hot, cold);
    cold.clear();
  }
  int64_t partCost = single
                         ? totalCost + 1
                         : std::max(kSmallestPartCost, totalCost / kMaxParts);
  std::vector<Part> parts;
  for (Symbol *symbol : microkernels) {
    symbol->part = parts.size();
    parts.push_back({ModuleOp::create(symbol->op->getLoc()), /*isCold=*/false,
                     SymbolTable::getSymbolName(symbol->op).str()});
  }
  distribute(cold, partCost, /*isCold=*/true, parts);
  distribute(hot, partCost, /*isCold=*/false, parts);
  return parts;
}

void setLinkage(Operation *op, LLVM::Visibility visibility) {
  auto set = [&](auto symbol) {
    symbol.setLinkage(LLVM::Linkage::External);
    symbol.setVisibility_(visibility);
    symbol.setDsoLocal(visibility == LLVM::Visibility::Hidden);
  };
  if (auto function = dyn_cast<LLVM::LLVMFuncOp>(op))
    set(function);
  else
    set(cast<LLVM::GlobalOp>(op));
}

/// Exports `definition` to the other parts, and returns a declaration of it.
Operation *declare(Operation *definition) {
  setLinkage(definition, LLVM::Visibility::Hidden);
  Operation *declaration = definition->cloneWithoutRegions();
  if (auto global = dyn_cast<LLVM::GlobalOp>(declaration))
    global.removeValueAttr();
  // A hidden declaration would be assumed to lie within 2 GiB, but the JIT
  // maps each object on its own.
  setLinkage(declaration, LLVM::Visibility::Default);
  return declaration;
}

} // namespace

std::vector<Part> splitModule(ModuleOp module, bool single) {
  Symbols symbols;
  for (Operation &op : module.getOps())
    symbols.insert({SymbolTable::getSymbolName(&op), analyze(&op)});
  std::vector<Part> parts = assignParts(symbols, single);
  for (Part &part : parts)
    (*part.module)->setAttrs(module->getAttrDictionary());

  DenseSet<std::pair<size_t, StringAttr>> imported;
  for (auto &[name, symbol] : symbols) {
    if (symbol.isCopied)
      continue;
    Block *body = parts[symbol.part].module->getBody();
    symbol.op->moveBefore(body, body->end());
    for (StringAttr use : symbol.uses) {
      Symbol &used = symbols.find(use)->second;
      if ((used.isCopied || used.part != symbol.part) &&
          imported.insert({symbol.part, use}).second)
        body->push_back(used.isCopied ? used.op->clone() : declare(used.op));
    }
  }
  return parts;
}

} // namespace treadle::codegen::host
