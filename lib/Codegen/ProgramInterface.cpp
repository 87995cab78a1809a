//===- ProgramInterface.cpp - What an executable's descriptor is made from ===//

#include "Codegen/ProgramInterface.h"

#include "Codegen/KernelSummary.h"
#include "Dialect/PlainText.h"
#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "Dialect/Treadle/Transforms/StorageTypes.h"
#include "treadle/Runtime/ExecutableABI.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

/// The innermost place in the user's source.
static StringAttr describeLocation(Location loc) {
  std::string text;
  if (auto place = loc->findInstanceOf<FileLineColRange>()) {
    text = escapeControls(place.getFilename());
    // Bytecode has no lines.
    if (place.getStartLine() != 0)
      text += llvm::formatv(":{0}:{1}", place.getStartLine(),
                            place.getStartColumn());
  }
  return StringAttr::get(loc.getContext(), text);
}

int64_t ProgramInterface::addCall(ExternalCallOp call) {
  effects |= call.getHasEffects();
  return addCall(call.getTarget(), call.getLoc(), call.getConfig(),
                 getDeclaredType(call));
}

int64_t ProgramInterface::addCall(StringRef target, Location loc,
                                  StringRef config, FunctionType type) {
  Builder b(loc.getContext());
  calls.push_back(b.getArrayAttr(
      {b.getStringAttr(target), describeLocation(loc), b.getStringAttr(config),
       TypeAttr::get(type ? type : b.getFunctionType({}, {}))}));
  return std::ssize(calls) - 1;
}

static constexpr size_t kConfigField = 2;

StringRef codegen::getCallConfig(Attribute call) {
  return cast<StringAttr>(cast<ArrayAttr>(call)[kConfigField]);
}

Attribute codegen::withCallConfig(Attribute call, StringRef config) {
  SmallVector<Attribute> fields(cast<ArrayAttr>(call).getValue());
  fields[kConfigField] = StringAttr::get(call.getContext(), config);
  return ArrayAttr::get(call.getContext(), fields);
}

int64_t ProgramInterface::addKernelSite(FusionOp fusion) {
  auto addText = [&](const std::string &text) {
    auto [entry, isNew] = textOffsets.try_emplace(text, std::ssize(kernelText));
    if (isNew)
      kernelText += text + '\0';
    return entry->second;
  };
  auto toInteger = [](double count) {
    return static_cast<int64_t>(std::min(count, 0x1p62));
  };
  Work work = countWork(fusion);
  std::array fields = {
      addText(describeKernel(fusion)),
      addText(describeSource(getKernelLocation(fusion))),
      toInteger(work.flops + work.wideFlops + work.transcendentals),
      toInteger(work.bytes)};
  static_assert(sizeof(fields) == sizeof(TreadleKernelSite));
  llvm::append_range(kernelSites, fields);
  return std::ssize(kernelSites) / std::ssize(fields) - 1;
}

void ProgramInterface::addScratchNeed(int64_t bytes, int64_t threads) {
  if (bytes != 0)
    scratchNeeds[threads] = std::max(scratchNeeds[threads], bytes);
}

/// Lists a string attribute of each argument or result, if any has it.
static void listStrings(ModuleOp module, StringRef listName,
                        ArrayAttr dictionaries, StringRef name) {
  if (!dictionaries)
    return;
  SmallVector<StringRef> strings;
  for (auto attributes : dictionaries.getAsRange<DictionaryAttr>()) {
    auto string = attributes.getAs<StringAttr>(name);
    strings.push_back(string ? string.getValue() : "");
  }
  if (!llvm::all_of(strings, std::mem_fn(&StringRef::empty)))
    module->setAttr(listName, Builder(module).getStrArrayAttr(strings));
}

static ArrayAttr describeShards(func::FuncOp main) {
  Builder b(main);
  SmallVector<Attribute> all;
  auto add = [&](const ShardLayout &shards) {
    all.push_back(b.getArrayAttr(
        {b.getDenseI64ArrayAttr(shards.wholeShape),
         b.getDenseI64ArrayAttr(shards.tiles),
         b.getDenseI64ArrayAttr(shards.tileOfPartition),
         b.getDenseI64ArrayAttr(shards.terms > 1 ? shards.termOfPartition
                                                 : ArrayRef<int64_t>())}));
  };
  for (unsigned argument : llvm::seq(main.getNumArguments()))
    add(getArgumentShards(main, argument));
  for (unsigned result : llvm::seq(main.getNumResults()))
    add(getResultShards(main, result));
  return b.getArrayAttr(all);
}

void ProgramInterface::attachTo(ModuleOp module, func::FuncOp main) const {
  Builder b(module);
  if (module->hasAttr(kPartitionedAttrName) && countPartitions(module) > 1)
    module->setAttr(kShardsAttrName, describeShards(main));
  SmallVector<int64_t> aliases;
  SmallVector<Attribute> layouts;
  auto addLayout = [&](Attribute layout) {
    layouts.push_back(layout ? layout : b.getDenseI64ArrayAttr({}));
  };
  for (unsigned argument : llvm::seq(main.getNumArguments())) {
    addLayout(main.getArgAttr(argument, kLayoutAttrName));
    if (std::optional<unsigned> result = getAliasedResult(main, argument))
      aliases.append({argument, *result,
                      main.getArgAttr(argument, kMustAliasAttrName) ? 1 : 0});
  }
  for (unsigned result : llvm::seq(main.getNumResults()))
    addLayout(main.getResultAttr(result, kLayoutAttrName));

  module->setAttr(kSignatureAttrName, TypeAttr::get(getDeclaredType(main)));
  module->setAttr(kLocationAttrName, describeLocation(main.getLoc()));
  module->setAttr(kAliasTableAttrName, b.getDenseI64ArrayAttr(aliases));
  module->setAttr(kLayoutsAttrName, b.getArrayAttr(layouts));
  module->setAttr(kCallsAttrName, b.getArrayAttr(calls));
  if (!kernelSites.empty()) {
    module->setAttr(kKernelSitesAttrName, b.getDenseI64ArrayAttr(kernelSites));
    module->setAttr(kKernelTextAttrName, b.getStringAttr(kernelText));
  }
  SmallVector<int64_t> needs;
  for (auto [threads, bytes] : scratchNeeds)
    needs.append({bytes, threads});
  if (!needs.empty())
    module->setAttr(kScratchNeedsAttrName, b.getDenseI64ArrayAttr(needs));
  listStrings(module, kArgumentNamesAttrName, main.getArgAttrsAttr(),
              kNameAttrName);
  listStrings(module, kMemoryKindsAttrName, main.getResAttrsAttr(),
              kMemoryKindAttrName);
  for (StringRef name : {kArgumentNestingAttrName, kResultNestingAttrName})
    if (Attribute nesting = main->getAttr(name))
      module->setAttr(name, nesting);
}
