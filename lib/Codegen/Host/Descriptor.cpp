//===- Descriptor.cpp - The TreadleExecutable that the runtime reads ------===//

#include "Codegen/Host/Descriptor.h"

#include "Codegen/Host/DataBuilder.h"
#include "Codegen/KernelSummary.h"
#include "Codegen/SourceSummary.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

static_assert(exec::kBufferAlignment == TREADLE_ALIGNMENT);

int64_t Descriptor::addCall(StringRef target, Location loc,
                            DictionaryAttr config, FunctionType type) {
  calls.push_back({target, loc, config,
                   type ? type : FunctionType::get(loc.getContext(), {}, {})});
  return std::ssize(calls) - 1;
}

int64_t Descriptor::addKernelText(const std::string &text) {
  auto [entry, isNew] = textOffsets.try_emplace(text, std::ssize(kernelText));
  if (isNew)
    kernelText += text + '\0';
  return entry->second;
}

int64_t Descriptor::addKernelSite(exec::KernelOp kernel, Location loc) {
  auto [common, isNew] = siteOfKernel.try_emplace(kernel);
  if (isNew) {
    auto toInteger = [](double count) {
      return static_cast<int64_t>(std::min(count, 0x1p62));
    };
    Work work = countWork(kernel.getFusion());
    common->second = {
        .description = addKernelText(describeKernel(kernel.getFusion())),
        .location = 0,
        .flops = toInteger(work.flops + work.wideFlops + work.transcendentals),
        .bytes = toInteger(work.bytes)};
  }
  kernelSites.emplace_back(common->second).location =
      addKernelText(describeSource(loc));
  return std::ssize(kernelSites) - 1;
}

void Descriptor::addScratchNeed(int64_t bytes, int64_t threads) {
  if (bytes != 0)
    scratchNeeds[threads] = std::max(scratchNeeds[threads], bytes);
}

/// The innermost place in the user's source.
static std::string describeLocation(Location loc) {
  auto place = loc->findInstanceOf<FileLineColRange>();
  return place ? describePlace(place) : "";
}

static ArrayRef<int64_t> getListOrEmpty(DenseI64ArrayAttr list) {
  return list ? list.asArrayRef() : ArrayRef<int64_t>();
}

/// A tensor that has a layout is the row-major view of the described array.
static void setTensorType(DataBuilder &data,
                          DataBuilder::Fields<TreadleTensorType> &fields,
                          ShapedType tensor, ArrayRef<int64_t> layout = {}) {
  SmallVector<int64_t> shape(tensor.getShape());
  for (auto [dimension, size] :
       llvm::zip(layout, llvm::reverse(tensor.getShape())))
    shape[dimension] = size;
  fields.set(&TreadleTensorType::elementType,
             getElementCode(tensor.getElementType()));
  fields.set(&TreadleTensorType::rank, tensor.getRank());
  fields.set(&TreadleTensorType::dimensions, data.array<int64_t>(shape));
  fields.set(&TreadleTensorType::layout, data.array(layout));
}

static Value emitTypes(DataBuilder &data, ArrayRef<Type> types) {
  return data.structs<TreadleTensorType>(
      types.size(), [&](auto &fields, size_t i) {
        setTensorType(data, fields, cast<ShapedType>(types[i]));
      });
}

static Value emitTypes(DataBuilder &data,
                       ArrayRef<exec::ParameterAttr> parameters) {
  return data.structs<TreadleTensorType>(
      parameters.size(), [&](auto &fields, size_t i) {
        setTensorType(data, fields, parameters[i].getType(),
                      getListOrEmpty(parameters[i].getLayout()));
      });
}

static bool isDynamic(exec::ParameterAttr parameter) {
  return static_cast<bool>(parameter.getLeastShape());
}

static Value emitLeastTypes(DataBuilder &data,
                            ArrayRef<exec::ParameterAttr> parameters) {
  if (llvm::none_of(parameters, isDynamic))
    return data.null();
  return data.structs<TreadleTensorType>(
      parameters.size(), [&](auto &fields, size_t i) {
        RankedTensorType type = parameters[i].getType();
        if (DenseI64ArrayAttr least = parameters[i].getLeastShape())
          type = type.clone(least.asArrayRef());
        setTensorType(data, fields, type,
                      getListOrEmpty(parameters[i].getLayout()));
      });
}

static void setWeights(DataBuilder &data,
                       DataBuilder::Fields<TreadleExecutable> &fields,
                       ArrayRef<exec::ParameterAttr> inputs) {
  SmallVector<size_t> positions;
  for (auto [position, input] : llvm::enumerate(inputs))
    if (input.getWeight())
      positions.push_back(position);
  fields.set(&TreadleExecutable::numWeights, positions.size());
  fields.set(&TreadleExecutable::weights,
             data.structs<TreadleWeight>(
                 positions.size(), [&](auto &weight, size_t i) {
                   exec::ParameterAttr input = inputs[positions[i]];
                   weight.set(&TreadleWeight::name, input.getName());
                   weight.set(&TreadleWeight::position, positions[i]);
                   weight.set(&TreadleWeight::type,
                              emitTypes(data, Type(input.getWeight())));
                   weight.set(&TreadleWeight::packedType,
                              emitTypes(data, ArrayRef(input)));
                 }));
}

/// Leaves out the weights and the list of sizes, which callers do not pass.
static SmallVector<exec::ParameterAttr>
getVisible(ArrayRef<exec::ParameterAttr> parameters) {
  return llvm::filter_to_vector(
      parameters.drop_back(llvm::any_of(parameters, isDynamic) ? 1 : 0),
      [](exec::ParameterAttr parameter) { return !parameter.getWeight(); });
}

static Value emitShards(DataBuilder &data,
                        ArrayRef<exec::ParameterAttr> parameters) {
  using Layout = TreadleShardLayout;
  if (parameters.empty() || !parameters.front().getShards())
    return data.null();
  return data.structs<Layout>(parameters.size(), [&](auto &fields, size_t i) {
    exec::ShardsAttr shards = parameters[i].getShards();
    ArrayRef<int64_t> partial = getListOrEmpty(shards.getPartial());
    fields.set(&Layout::rank, shards.getWhole().getRank());
    fields.set(&Layout::dimensions,
               data.array<int64_t>(shards.getWhole().getShape()));
    fields.set(&Layout::grid, data.array<int64_t>(shards.getGrid()));
    fields.set(&Layout::shardOfPartition,
               data.array<int64_t>(shards.getShard()));
    fields.set(&Layout::numPartials,
               partial.empty() ? 1 : *llvm::max_element(partial) + 1);
    fields.set(&Layout::partialOfPartition, data.array(partial));
  });
}

/// Null if every string is empty.
static Value emitStrings(DataBuilder &data,
                         ArrayRef<exec::ParameterAttr> parameters,
                         StringRef (exec::ParameterAttr::*get)() const) {
  auto texts = llvm::map_to_vector(parameters, std::mem_fn(get));
  return llvm::all_of(texts, std::mem_fn(&StringRef::empty))
             ? data.null()
             : data.strings(texts);
}

static void setAttribute(DataBuilder &data,
                         DataBuilder::Fields<TreadleCallAttribute> &fields,
                         NamedAttribute named) {
  auto set = [&](TreadleAttributeKind kind, TreadleElementType type,
                 int64_t count, StringRef bytes) {
    fields.set(&TreadleCallAttribute::name, named.getName().getValue());
    fields.set(&TreadleCallAttribute::kind, kind);
    fields.set(&TreadleCallAttribute::elementType, type);
    fields.set(&TreadleCallAttribute::count, count);
    fields.set(&TreadleCallAttribute::data, data.string(bytes));
  };
  Attribute value = named.getValue();
  if (auto text = dyn_cast<StringAttr>(value))
    return set(TreadleStringAttribute, TreadleU8, text.size(), text);
  if (auto array = dyn_cast<DenseArrayAttr>(value))
    return set(TreadleArrayAttribute, getElementCode(array.getElementType()),
               array.size(),
               {array.getRawData().data(), array.getRawData().size()});
  Type element = cast<TypedAttr>(value).getType();
  set(TreadleScalarAttribute, getElementCode(element), 1,
      getBytes(DenseElementsAttr::get(getRankZeroType(element), value)));
}

static Value emitCalls(DataBuilder &data, ArrayRef<Descriptor::Call> calls) {
  using Call = TreadleExternalCall;
  return data.structs<Call>(calls.size(), [&](auto &fields, size_t i) {
    ArrayRef<NamedAttribute> config = calls[i].config.getValue();
    FunctionType type = calls[i].type;
    fields.set(&Call::target, calls[i].target);
    fields.set(&Call::location, describeLocation(calls[i].loc) + '\n' +
                                    describeSource(calls[i].loc));
    fields.set(&Call::numAttributes, config.size());
    fields.set(&Call::attributes,
               data.structs<TreadleCallAttribute>(
                   config.size(), [&](auto &attribute, size_t j) {
                     setAttribute(data, attribute, config[j]);
                   }));
    fields.set(&Call::numOperands, type.getNumInputs());
    fields.set(&Call::operandTypes, emitTypes(data, type.getInputs()));
    fields.set(&Call::numResults, type.getNumResults());
    fields.set(&Call::resultTypes, emitTypes(data, type.getResults()));
  });
}

static void setSignature(DataBuilder &data,
                         DataBuilder::Fields<TreadleExecutable> &fields,
                         exec::ProgramOp program) {
  using E = TreadleExecutable;
  SmallVector<exec::ParameterAttr> parameters = program.getParameters();
  auto allInputs = ArrayRef(parameters).take_front(program.getInputs().size());
  auto inputs = getVisible(allInputs);
  auto outputs = getVisible(ArrayRef(parameters).drop_front(allInputs.size()));
  bool hasWeights = llvm::any_of(allInputs, [](exec::ParameterAttr input) {
    return static_cast<bool>(input.getWeight());
  });
  SmallVector<TreadleAlias> aliases;
  for (auto [number, input] : llvm::enumerate(inputs))
    if (input.getAliases() >= 0)
      aliases.push_back({static_cast<int64_t>(number), input.getAliases(),
                         input.getMustAlias()});

  fields.set(&E::numArguments, inputs.size());
  fields.set(&E::argumentTypes, emitTypes(data, inputs));
  fields.set(&E::argumentShards, emitShards(data, inputs));
  fields.set(&E::argumentNesting,
             hasWeights ? "" : program.getArgumentNesting().value_or(""));
  fields.set(&E::leastArgumentTypes, emitLeastTypes(data, inputs));
  fields.set(
      &E::equalSizes,
      data.array(getListOrEmpty(
          allInputs.empty() ? nullptr : allInputs.back().getEqualSizes())));
  setWeights(data, fields, allInputs);
  fields.set(&E::argumentNames,
             emitStrings(data, inputs, &exec::ParameterAttr::getName));
  fields.set(&E::numResults, outputs.size());
  fields.set(&E::resultTypes, emitTypes(data, outputs));
  fields.set(&E::resultShards, emitShards(data, outputs));
  fields.set(&E::resultNesting, program.getResultNesting().value_or(""));
  fields.set(&E::leastResultTypes, emitLeastTypes(data, outputs));
  fields.set(&E::resultNames,
             emitStrings(data, outputs, &exec::ParameterAttr::getName));
  fields.set(&E::resultMemoryKinds,
             emitStrings(data, outputs, &exec::ParameterAttr::getMemoryKind));
  fields.set(&E::numAliases, aliases.size());
  fields.set(&E::aliases, data.array<TreadleAlias>(aliases));
  fields.set(&E::replicas, program.getReplicas());
  fields.set(&E::partitions, program.getPartitions());
  fields.set(&E::partition, program.getPartition().value_or(-1));
  fields.set(&E::deviceAssignment,
             data.array(getListOrEmpty(program.getDeviceAssignmentAttr())));
}

void Descriptor::emit(ModuleOp module, exec::ProgramOp program,
                      LLVM::LLVMFuncOp entry, const Target &target) const {
  using E = TreadleExecutable;
  SmallVector<TreadleScratchNeed> needs;
  for (auto [threads, bytes] : scratchNeeds)
    needs.push_back({bytes, threads});

  DataBuilder data(module);
  LLVM::GlobalOp global = data.defineStructs<E>(1, [&](auto &fields, size_t) {
    fields.set(&E::abiVersion, TREADLE_LATEST_ABI_VERSION);
    fields.set(&E::name, module.getSymName().value_or("main"));
    fields.set(&E::location, describeLocation(program.getLoc()));
    fields.set(&E::platform, platform);
    fields.set(&E::targetCpu, target.cpu);
    fields.set(&E::targetFeatures, target.enabledFeatures);
    setSignature(data, fields, program);
    fields.set(&E::entry, data.address(entry.getSymName()));
    fields.set(&E::numCalls, calls.size());
    fields.set(&E::calls, emitCalls(data, calls));
    fields.set(&E::arenaBytes, program.getArenaBytes());
    fields.set(&E::scratchBytes, scratchBytes);
    fields.set(&E::numScratchNeeds, needs.size());
    fields.set(&E::scratchNeeds, data.array<TreadleScratchNeed>(needs));
    fields.set(&E::estimatedCycles, estimatedCycles);
    fields.set(&E::numKernelSites, kernelSites.size());
    fields.set(&E::kernelSites, data.array<TreadleKernelSite>(kernelSites));
    fields.set(&E::kernelText, kernelText);
  });
  global.setSymName(TREADLE_EXECUTABLE_SYMBOL);
  global.setLinkage(LLVM::Linkage::External);
}

void codegen::addDescriptorName(ModuleOp module, StringRef name) {
  if (module.lookupSymbol(name))
    return;
  auto descriptor =
      module.lookupSymbol<LLVM::GlobalOp>(TREADLE_EXECUTABLE_SYMBOL);
  LLVM::GlobalOp named = descriptor.clone();
  named.setSymName(name);
  module.push_back(named);
  // So that several executables can be linked into one program.
  descriptor.setLinkage(LLVM::Linkage::Weak);
}
