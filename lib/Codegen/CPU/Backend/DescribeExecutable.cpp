//===- DescribeExecutable.cpp - Emit the TreadleExecutable ----------------===//

#include "Codegen/CPU/Passes.h"
#include "Codegen/ProgramInterface.h"
#include "Dialect/Treadle/IR/ShardLayout.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "treadle/Runtime/ExecutableABI.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle::codegen::cpu {
#define GEN_PASS_DEF_DESCRIBEEXECUTABLEPASS
#include "Codegen/CPU/Passes.h.inc"

namespace {

std::optional<TreadleElementType> getElementCode(Type type) {
  Builder b(type.getContext());
  auto unsignedType = [&](unsigned width) {
    return b.getIntegerType(width, /*isSigned=*/false);
  };
  const std::pair<Type, TreadleElementType> codes[] = {
      {b.getI1Type(), TreadleBool},
      {b.getI8Type(), TreadleI8},
      {b.getI16Type(), TreadleI16},
      {b.getI32Type(), TreadleI32},
      {b.getI64Type(), TreadleI64},
      {unsignedType(8), TreadleU8},
      {unsignedType(16), TreadleU16},
      {unsignedType(32), TreadleU32},
      {unsignedType(64), TreadleU64},
      {b.getF16Type(), TreadleF16},
      {b.getF32Type(), TreadleF32},
      {b.getF64Type(), TreadleF64},
      {b.getBF16Type(), TreadleBF16},
      {ComplexType::get(b.getF32Type()), TreadleC64},
      {ComplexType::get(b.getF64Type()), TreadleC128},
      {b.getI4Type(), TreadleI4},
      {unsignedType(4), TreadleU4},
      {b.getI2Type(), TreadleI2},
      {unsignedType(2), TreadleU2},
      {b.getType<Float8E5M2Type>(), TreadleF8E5M2},
      {b.getType<Float8E4M3FNType>(), TreadleF8E4M3FN},
      {b.getType<Float8E4M3B11FNUZType>(), TreadleF8E4M3B11FNUZ},
      {b.getType<Float8E5M2FNUZType>(), TreadleF8E5M2FNUZ},
      {b.getType<Float8E4M3FNUZType>(), TreadleF8E4M3FNUZ},
      {b.getType<Float8E4M3Type>(), TreadleF8E4M3},
      {b.getType<Float8E3M4Type>(), TreadleF8E3M4},
      {b.getType<Float8E8M0FNUType>(), TreadleF8E8M0FNU},
      {b.getType<Float4E2M1FNType>(), TreadleF4E2M1FN},
      {b.getType<Float6E2M3FNType>(), TreadleF6E2M3FN},
      {b.getType<Float6E3M2FNType>(), TreadleF6E3M2FN}};
  for (auto [candidate, code] : codes)
    if (candidate == type)
      return code;
  return std::nullopt;
}

/// Builds the constants of a descriptor. Values go into the initializer of the
/// global that is being defined.
class DescriptorBuilder {
public:
  explicit DescriptorBuilder(ModuleOp module)
      : module(module), b(module.getLoc(), module.getContext()) {}

  Value i64(int64_t value) {
    return LLVM::ConstantOp::create(b, b.getI64Type(), value);
  }

  Value string(StringRef text) {
    StringAttr terminated = b.getStringAttr(text.str() + '\0');
    return share(terminated,
                 LLVM::LLVMArrayType::get(b.getI8Type(), terminated.size()));
  }

  /// A pointer to an array, or null if it is empty.
  Value integers(ArrayRef<int64_t> values) {
    if (values.empty())
      return null();
    return share(b.getI64TensorAttr(values),
                 LLVM::LLVMArrayType::get(b.getI64Type(), values.size()));
  }

  Value address(StringRef symbol) {
    return LLVM::AddressOfOp::create(
        b, LLVM::LLVMPointerType::get(b.getContext()), symbol);
  }

  /// A pointer to an array of TreadleTensorType. A tensor that has a layout is
  /// the row-major view of the array that is described.
  Value tensorTypes(TypeRange types, ArrayRef<Attribute> layouts = {}) {
    return table(types.size(), [&](size_t i) -> SmallVector<Value> {
      auto tensor = cast<RankedTensorType>(types[i]);
      SmallVector<int64_t> shape(tensor.getShape());
      ArrayRef<int64_t> layout;
      if (!layouts.empty())
        layout = cast<DenseI64ArrayAttr>(layouts[i]);
      for (auto [dimension, size] :
           llvm::zip(layout, llvm::reverse(tensor.getShape())))
        shape[dimension] = size;
      return {i32(*getElementCode(tensor.getElementType())),
              i32(tensor.getRank()), integers(shape), integers(layout)};
    });
  }

  /// A pointer to an array of strings, or null if it is empty.
  Value strings(ArrayRef<Attribute> texts) {
    return table(texts.size(), [&](size_t i) -> SmallVector<Value> {
      return {string(cast<StringAttr>(texts[i]))};
    });
  }

  /// A pointer to an array of TreadleShardLayout.
  Value shardLayouts(ArrayRef<Attribute> shards) {
    return table(shards.size(), [&](size_t i) -> SmallVector<Value> {
      auto getList = [&](size_t field) {
        return cast<DenseI64ArrayAttr>(cast<ArrayAttr>(shards[i])[field])
            .asArrayRef();
      };
      ArrayRef<int64_t> terms = getList(3);
      return {i64(getList(0).size()),
              integers(getList(0)),
              integers(getList(1)),
              integers(getList(2)),
              i64(terms.empty() ? 1 : *llvm::max_element(terms) + 1),
              integers(terms)};
    });
  }

  /// A pointer to an array of TreadleExternalCall.
  Value externalCalls(ArrayRef<Attribute> calls) {
    return table(calls.size(), [&](size_t i) -> SmallVector<Value> {
      auto call = cast<ArrayAttr>(calls[i]);
      StringRef config = cast<StringAttr>(call[2]);
      auto type = cast<FunctionType>(cast<TypeAttr>(call[3]).getValue());
      return {string(cast<StringAttr>(call[0])),
              string(cast<StringAttr>(call[1])),
              i64(config.size()),
              string(config),
              i64(type.getNumInputs()),
              tensorTypes(type.getInputs()),
              i64(type.getNumResults()),
              tensorTypes(type.getResults())};
    });
  }

  LLVM::GlobalOp defineStruct(StringRef name,
                              function_ref<SmallVector<Value>()> buildFields) {
    OpBuilder::InsertionGuard guard(b);
    auto initializer = std::make_unique<Block>();
    b.setInsertionPointToStart(initializer.get());
    SmallVector<Value> fields = buildFields();
    auto type = LLVM::LLVMStructType::getLiteral(
        b.getContext(), llvm::to_vector(ValueRange(fields).getTypes()));
    Value value = LLVM::ZeroOp::create(b, type);
    for (auto [position, field] : llvm::enumerate(fields))
      value = LLVM::InsertValueOp::create(b, value, field, int64_t(position));
    LLVM::ReturnOp::create(b, value);

    LLVM::GlobalOp global = define(name, type, Attribute());
    global.getInitializerRegion().push_back(initializer.release());
    return global;
  }

private:
  Value i32(int64_t value) {
    return LLVM::ConstantOp::create(b, b.getI32Type(), value);
  }

  Value null() {
    return LLVM::ZeroOp::create(b, LLVM::LLVMPointerType::get(b.getContext()));
  }

  std::string takeName() {
    return "treadle_data_" + std::to_string(numGlobals++);
  }

  /// Flat fields have the same layout as an array of structs.
  Value table(size_t rows, function_ref<SmallVector<Value>(size_t)> buildRow) {
    if (rows == 0)
      return null();
    return address(defineStruct(takeName(), [&] {
                     SmallVector<Value> fields;
                     for (size_t row = 0; row < rows; ++row)
                       fields.append(buildRow(row));
                     return fields;
                   }).getSymName());
  }

  Value share(Attribute value, Type type) {
    StringRef &name = shared[value];
    if (name.empty())
      name = define(takeName(), type, value).getSymName();
    return address(name);
  }

  LLVM::GlobalOp define(StringRef name, Type type, Attribute value) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(module.getBody());
    return LLVM::GlobalOp::create(b, type, /*isConstant=*/true,
                                  LLVM::Linkage::Private, name, value,
                                  alignof(int64_t));
  }

  ModuleOp module;
  ImplicitLocOpBuilder b;
  DenseMap<Attribute, StringRef> shared;
  int64_t numGlobals = 0;
};

std::string getEnabledFeatures(const Target &target) {
  SmallVector<StringRef> features;
  StringRef(target.features).split(features, ',');
  llvm::erase_if(features,
                 [](StringRef name) { return name.starts_with("-"); });
  return llvm::join(features, ",");
}

FailureOr<FunctionType> getSignature(ModuleOp module) {
  auto attribute = module->getAttrOfType<TypeAttr>(kSignatureAttrName);
  auto signature =
      attribute ? dyn_cast<FunctionType>(attribute.getValue()) : FunctionType();
  if (!signature)
    return emitError(module.getLoc(),
                     "expected a function type in 'treadle.signature'");
  for (Type type : llvm::concat<const Type>(signature.getInputs(),
                                            signature.getResults())) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor || !tensor.hasStaticShape() ||
        !getElementCode(tensor.getElementType()))
      return emitError(module.getLoc(), "an executable cannot take or return ")
             << type;
  }
  return signature;
}

LogicalResult describe(ModuleOp module, const Target &target) {
  FailureOr<FunctionType> signature = getSignature(module);
  if (failed(signature))
    return failure();
  auto entry = module.lookupSymbol<LLVM::LLVMFuncOp>("treadle_entry");
  if (!entry)
    return emitError(module.getLoc(), "expected a function 'treadle_entry'");
  entry.setLinkage(LLVM::Linkage::Internal);

  SmallVector<int64_t> sizes;
  for (StringRef name : {"treadle.arena_bytes", "treadle.scratch_bytes",
                         "treadle.estimated_cycles"}) {
    auto size = module->getAttrOfType<IntegerAttr>(name);
    if (!size)
      return emitError(module.getLoc(), "expected an integer in '")
             << name << "'";
    sizes.push_back(size.getInt());
  }

  auto getText = [&](StringRef name) {
    auto text = module->getAttrOfType<StringAttr>(name);
    return text ? text.getValue() : "";
  };
  auto getList = [&](StringRef name) {
    auto list = module->getAttrOfType<ArrayAttr>(name);
    return list ? list.getValue() : ArrayRef<Attribute>();
  };
  auto getCount = [&](StringRef name, int64_t otherwise) {
    auto count = module->getAttrOfType<IntegerAttr>(name);
    return count ? count.getInt() : otherwise;
  };
  ArrayRef<Attribute> shards = getList(kShardsAttrName);
  ArrayRef<Attribute> layouts = getList(kLayoutsAttrName);
  ArrayRef<Attribute> calls = getList(kCallsAttrName);
  auto getTable = [&](StringRef name) {
    auto table = module->getAttrOfType<DenseI64ArrayAttr>(name);
    return table ? table.asArrayRef() : ArrayRef<int64_t>();
  };
  ArrayRef<int64_t> aliases = getTable(kAliasTableAttrName);
  ArrayRef<int64_t> sites = getTable(kKernelSitesAttrName);
  ArrayRef<int64_t> needs = getTable(kScratchNeedsAttrName);

  StringRef platform = getText(kPlatformAttrName);

  DescriptorBuilder b(module);
  LLVM::GlobalOp descriptor = b.defineStruct(TREADLE_EXECUTABLE_SYMBOL, [&] {
    SmallVector<Value> fields = {
        b.i64(TREADLE_LATEST_ABI_VERSION),
        b.string(module.getSymName().value_or("main")),
        b.string(getText(kLocationAttrName)),
        b.string(platform.empty() ? "cpu" : platform),
        b.string(target.cpu),
        b.string(getEnabledFeatures(target)),
        b.i64(signature->getNumInputs()),
        b.tensorTypes(signature->getInputs(), layouts),
        b.i64(signature->getNumResults()),
        b.tensorTypes(signature->getResults(),
                      layouts.take_back(signature->getNumResults())),
        b.string(getText(kArgumentNestingAttrName)),
        b.string(getText(kResultNestingAttrName)),
        b.i64(aliases.size() * sizeof(int64_t) / sizeof(TreadleAlias)),
        b.integers(aliases),
        b.i64(calls.size()),
        b.externalCalls(calls),
        b.i64(getCount(kReplicasAttrName, 1)),
        b.i64(getCount(kPartitionsAttrName, 1)),
        b.i64(getCount(kPartitionAttrName, -1)),
        b.shardLayouts(shards.take_front(signature->getNumInputs())),
        b.shardLayouts(shards.take_back(signature->getNumResults()))};
    for (int64_t size : sizes)
      fields.push_back(b.i64(size));
    fields.append(
        {b.address(entry.getSymName()),
         b.i64(sites.size() * sizeof(int64_t) / sizeof(TreadleKernelSite)),
         b.integers(sites), b.string(getText(kKernelTextAttrName)),
         b.integers(getDeviceAssignment(module)),
         b.i64(needs.size() * sizeof(int64_t) / sizeof(TreadleScratchNeed)),
         b.integers(needs), b.strings(getList(kArgumentNamesAttrName)),
         b.strings(getList(kMemoryKindsAttrName))});
    return fields;
  });
  descriptor.setLinkage(LLVM::Linkage::External);
  if (StringRef symbol = getText(kSymbolAttrName);
      !symbol.empty() && symbol != TREADLE_EXECUTABLE_SYMBOL) {
    LLVM::GlobalOp named = descriptor.clone();
    named.setSymName(symbol);
    module.push_back(named);
    // So that several executables can be linked into one program.
    descriptor.setLinkage(LLVM::Linkage::Weak);
  }
  return success();
}

struct DescribeExecutablePass
    : impl::DescribeExecutablePassBase<DescribeExecutablePass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Target> target = getTarget(targetCpu, getOperation());
    if (failed(target) || failed(describe(getOperation(), *target)))
      signalPassFailure();
  }
};

} // namespace
} // namespace treadle::codegen::cpu
