//===- DataBuilder.cpp - C data as globals of the LLVM dialect ------------===//

#include "Codegen/Host/DataBuilder.h"

#include "Dialect/Treadle/IR/Signature.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

TreadleElementType codegen::getElementCode(Type type) {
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
  llvm_unreachable("not an element type of the dialect");
}

std::string codegen::getBytes(DenseElementsAttr value) {
  std::string bytes;
  if (value.getElementType().isInteger(1)) {
    llvm::append_range(bytes, value.getValues<bool>());
    return bytes;
  }
  // A splat stores one element.
  ArrayRef<char> raw = value.getRawData();
  for (int64_t size = countBytes(value.getType()); std::ssize(bytes) < size;)
    bytes.append(raw.data(), raw.size());
  return bytes;
}

Value DataBuilder::integer(int64_t value, size_t bytes) {
  return LLVM::ConstantOp::create(b, b.getIntegerType(8 * bytes), value);
}

Value DataBuilder::null() {
  return LLVM::ZeroOp::create(b, b.getType<LLVM::LLVMPointerType>());
}

Value DataBuilder::address(StringRef symbol) {
  return LLVM::AddressOfOp::create(b, b.getType<LLVM::LLVMPointerType>(),
                                   symbol);
}

Value DataBuilder::string(StringRef text) {
  StringAttr terminated = b.getStringAttr(text.str() + '\0');
  StringRef &name = globalOfString[terminated];
  if (name.empty())
    name = define(LLVM::LLVMArrayType::get(b.getI8Type(), terminated.size()),
                  terminated)
               .getSymName();
  return address(name);
}

Value DataBuilder::strings(ArrayRef<StringRef> texts) {
  if (texts.empty())
    return null();
  return address(defineElements([&](SmallVectorImpl<Value> &values) {
                   for (StringRef text : texts)
                     values.push_back(string(text));
                 }).getSymName());
}

Value DataBuilder::pack(ArrayRef<Value> fields) {
  auto type = LLVM::LLVMStructType::getLiteral(
      b.getContext(), llvm::to_vector(ValueRange(fields).getTypes()));
  Value value = LLVM::ZeroOp::create(b, type);
  for (auto [position, field] : llvm::enumerate(fields))
    value = LLVM::InsertValueOp::create(b, value, field, int64_t(position));
  return value;
}

/// LLVM copies a constant for each value that is inserted into it. So the
/// elements are packed in a tree of small structs, which has the layout of
/// their array.
LLVM::GlobalOp DataBuilder::defineElements(
    function_ref<void(SmallVectorImpl<Value> &)> build) {
  constexpr size_t kMaxFields = 32;
  OpBuilder::InsertionGuard guard(b);
  auto initializer = std::make_unique<Block>();
  b.setInsertionPointToStart(initializer.get());
  SmallVector<Value> level;
  build(level);
  while (level.size() != 1) {
    SmallVector<Value> above;
    for (size_t i = 0; i == 0 || i < level.size(); i += kMaxFields)
      above.push_back(
          pack(ArrayRef(level).drop_front(i).take_front(kMaxFields)));
    level = std::move(above);
  }
  LLVM::ReturnOp::create(b, level.front());

  LLVM::GlobalOp global = define(level.front().getType(), Attribute());
  global.getInitializerRegion().push_back(initializer.release());
  return global;
}

LLVM::GlobalOp DataBuilder::define(Type type, Attribute value) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(module.getBody());
  return LLVM::GlobalOp::create(
      b, type, /*isConstant=*/true, LLVM::Linkage::Private,
      "treadle_data_" + std::to_string(numGlobals++), value, alignof(int64_t));
}
