//===- StableHLOTable.cpp - The op table, by name -------------------------===//

#include "Import/StableHLO.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle {

static SmallVector<ImportedAttribute, 0> getAttributesAt(StringRef list,
                                                         int version) {
  SmallVector<ImportedAttribute, 0> attributes;
  for (StringRef entry : llvm::split(list, ' ')) {
    auto [keyed, fallback] = entry.split('=');
    auto [bounded, key] = keyed.split(':');
    StringRef name = bounded.take_front(bounded.find_first_of("<>"));
    StringRef bound = bounded.drop_front(name.size());
    bool exists = bound.empty() || (bound[0] == '>' ? version > bound[1] - '0'
                                                    : version < bound[1] - '0');
    if (!exists || name.empty())
      continue;
    attributes.push_back({name, key.empty() ? name : key, std::nullopt});
    if (int64_t number = 0; llvm::to_integer(fallback, number))
      attributes.back().fallback = number;
  }
  return attributes;
}

const llvm::StringMap<ImportedOp> &getImportedOps() {
  struct Row {
    StringRef dialect, name;
    int versions;
    StringRef attributes;
  };
  static constexpr Row kOpRows[] = {
#define STABLEHLO_OP(NAME, VERSIONS, OPERANDS, ATTRIBUTES, CONVERSION)         \
  {"stablehlo.", NAME, VERSIONS, ATTRIBUTES},
#define CHLO_OP(NAME, OPERANDS, ATTRIBUTES, CONVERSION)                        \
  {"chlo.", NAME, 0, ATTRIBUTES},
#define SHARDY_OP(NAME, OPERANDS, ATTRIBUTES, CONVERSION)                      \
  {"sdy.", NAME, 0, ATTRIBUTES},
#include "Import/StableHLOOps.def"
  };
  static const llvm::StringMap<ImportedOp> ops = [] {
    llvm::StringMap<ImportedOp> byName;
    for (auto [position, row] : llvm::enumerate(kOpRows)) {
      byName[(row.dialect + row.name).str()] = {
          position, getAttributesAt(row.attributes, row.versions)};
      for (int version = 1; version <= row.versions; ++version)
        byName[("vhlo." + row.name + "_v" + Twine(version)).str()] = {
            position, getAttributesAt(row.attributes, version)};
    }
    // In text, a call belongs to the `func` dialect.
    byName["func.call"] = byName.lookup("stablehlo.call");
    // torch-mlir and XLA write these beside StableHLO. A copy gives the leaves
    // of its operand, as a tuple does.
    byName["arith.constant"] = byName.lookup("stablehlo.constant");
    byName["mhlo.copy"] = byName.lookup("stablehlo.tuple");
    for (std::string name :
         {"acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "sinh"})
      byName["mhlo." + name] = byName.lookup("chlo." + name);
    ImportedOp &topK = byName["mhlo.topk"] = byName.lookup("chlo.top_k");
    topK.attributes.push_back({"largest", "largest", std::nullopt});
    return byName;
  }();
  return ops;
}

} // namespace treadle
