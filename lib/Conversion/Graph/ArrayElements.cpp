//===- ArrayElements.cpp - Constants and elementwise ops ------------------===//

#include "Conversion/Graph/Arrays.h"

#include "llvm/ADT/APSInt.h"

using namespace mlir;

namespace treadle::graph {

std::string toString(Type type) {
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return text;
}

Integers range(int64_t count) { return range(0, count); }

Integers range(int64_t begin, int64_t end) {
  return llvm::to_vector(llvm::seq(begin, std::max(begin, end)));
}

Integers join(Sizes first, Sizes second, Sizes third) {
  Integers all(first);
  llvm::append_range(all, second);
  llvm::append_range(all, third);
  return all;
}

bool requireShape(Array array, Sizes shape, const Twine &what) {
  if (array.shape() != shape)
    array.node().fail("expected " + what + " to have the shape " +
                      toString(shape) + ", but got " + toString(array.shape()));
  return !array.node().hasFailed();
}

static int64_t saturate(__int128 size) {
  constexpr int64_t kHuge = int64_t(1) << 60;
  return std::clamp<__int128>(size, -kHuge, kHuge);
}

int64_t plus(int64_t lhs, int64_t rhs) { return saturate(__int128(lhs) + rhs); }

int64_t times(int64_t lhs, int64_t rhs) {
  return saturate(__int128(lhs) * rhs);
}

int64_t product(Sizes sizes) {
  return llvm::accumulate(sizes, int64_t{1}, times);
}

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

static APFloat toFloat(FloatType type, double value) {
  APFloat number(value);
  bool isInexact = false;
  number.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                 &isInexact);
  return number;
}

static DenseElementsAttr getElements(RankedTensorType type,
                                     ArrayRef<double> values) {
  Type element = type.getElementType();
  if (auto complex = dyn_cast<ComplexType>(element)) {
    auto part = cast<FloatType>(complex.getElementType());
    return DenseElementsAttr::get(
        type, llvm::map_to_vector(values, [&](double value) {
          return std::complex(toFloat(part, value), toFloat(part, 0));
        }));
  }
  if (auto real = dyn_cast<FloatType>(element))
    return DenseElementsAttr::get(
        type, llvm::map_to_vector(
                  values, [&](double value) { return toFloat(real, value); }));
  return DenseElementsAttr::get(
      type, llvm::map_to_vector(values, [&](double value) -> APInt {
        llvm::APSInt number(element.getIntOrFloatBitWidth(),
                            element.isUnsignedInteger() ||
                                element.isInteger(1));
        bool isExact = false;
        APFloat(value).convertToInteger(number, APFloat::rmTowardZero,
                                        &isExact);
        return number;
      }));
}

Array constant(Node &n, DenseElementsAttr value) {
  return n.build<ConstantOp>(value.getType().getShape(), value.getElementType(),
                             value);
}

Array constant(Node &n, Sizes values, Type element) {
  RankedTensorType type = n.getTensorType(values.size(), element);
  if (!type.getElementType().isInteger())
    return constant(n, llvm::to_vector_of<double>(values), element);
  return constant(n, DenseElementsAttr::get(
                         type, llvm::map_to_vector(values, [&](int64_t value) {
                           return APInt(64, value).trunc(
                               type.getElementTypeBitWidth());
                         })));
}

Array constant(Node &n, ArrayRef<double> values, Type element) {
  return constant(n,
                  getElements(n.getTensorType(values.size(), element), values));
}

Array full(Node &n, Sizes shape, Type element, double value) {
  RankedTensorType type = n.getTensorType(shape, element);
  return constant(
      n, getElements(type, ArrayRef(value).take_front(type.getNumElements())));
}

Array fullLike(Array x, double value) {
  return full(x.node(), x.shape(), x.element(), value);
}

Array scalarLike(Array x, double value) {
  return full(x.node(), {}, x.element(), value);
}

Array iota(Node &n, Sizes shape, int64_t axis, Type element) {
  return n.build<IotaOp>(shape, element ? element : n.getBuilder().getI32Type(),
                         axis < 0 ? axis + int64_t(shape.size()) : axis);
}

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

Integers broadcastShapes(Node &n, Sizes lhs, Sizes rhs) {
  Integers shape(lhs.size() > rhs.size() ? lhs : rhs);
  for (auto [size, left, right] : llvm::zip(
           llvm::reverse(shape), llvm::reverse(lhs), llvm::reverse(rhs))) {
    if (left != right && left != 1 && right != 1)
      n.fail("the shapes " + toString(lhs) + " and " + toString(rhs) +
             " do not broadcast");
    size = left == 1 ? right : left;
  }
  return shape;
}

std::pair<Array, Array> align(const ArrayOrNumber &lhs,
                              const ArrayOrNumber &rhs) {
  Array x = lhs.beside(rhs), y = rhs.beside(lhs);
  if (x.element() != y.element())
    x.node().fail("expected operands of one type, but got " +
                  toString(x.element()) + " and " + toString(y.element()));
  Integers shape = broadcastShapes(x.node(), x.shape(), y.shape());
  // The order of the ops must not be left to the C++ compiler.
  x = broadcastTo(x, shape);
  return {x, broadcastTo(y, shape)};
}

static Array compare(const ArrayOrNumber &lhs, const ArrayOrNumber &rhs,
                     Direction direction) {
  auto [x, y] = align(lhs, rhs);
  return x.node().build<CompareOp>(x.shape(), x.node().getBuilder().getI1Type(),
                                   x, y, direction);
}

using T = const ArrayOrNumber &;

Array operator+(T lhs, T rhs) { return apply<AddOp>(lhs, rhs); }
Array operator-(T lhs, T rhs) { return apply<SubOp>(lhs, rhs); }
Array operator*(T lhs, T rhs) { return apply<MulOp>(lhs, rhs); }
Array operator/(T lhs, T rhs) { return apply<DivOp>(lhs, rhs); }
Array operator%(T lhs, T rhs) { return apply<RemOp>(lhs, rhs); }
Array operator&(T lhs, T rhs) { return apply<AndOp>(lhs, rhs); }
Array operator|(T lhs, T rhs) { return apply<OrOp>(lhs, rhs); }
Array operator<<(T lhs, T rhs) { return apply<ShiftLeftOp>(lhs, rhs); }
Array operator<(T lhs, T rhs) { return compare(lhs, rhs, Direction::LT); }
Array operator<=(T lhs, T rhs) { return compare(lhs, rhs, Direction::LE); }
Array operator>(T lhs, T rhs) { return compare(lhs, rhs, Direction::GT); }
Array operator>=(T lhs, T rhs) { return compare(lhs, rhs, Direction::GE); }
Array equal(T lhs, T rhs) { return compare(lhs, rhs, Direction::EQ); }
Array notEqual(T lhs, T rhs) { return compare(lhs, rhs, Direction::NE); }
Array max(T lhs, T rhs) { return apply<MaxOp>(lhs, rhs); }
Array min(T lhs, T rhs) { return apply<MinOp>(lhs, rhs); }
Array pow(T lhs, T rhs) { return apply<PowOp>(lhs, rhs); }
Array clamp(Array x, T low, T high) { return max(min(x, high), low); }

Array operator>>(T lhs, T rhs) {
  return (lhs.array ? lhs.array : rhs.array)->element().isUnsignedInteger()
             ? apply<ShiftRightLogicalOp>(lhs, rhs)
             : apply<ShiftRightArithmeticOp>(lhs, rhs);
}

Array select(Array condition, T onTrue, T onFalse) {
  auto [x, y] = align(onTrue, onFalse);
  Integers shape = broadcastShapes(x.node(), condition.shape(), x.shape());
  for (Array *operand : {&condition, &x, &y})
    *operand = broadcastTo(*operand, shape);
  return x.node().build<SelectOp>(shape, x.element(), condition, x, y);
}

Array operator-(Array x) { return apply<NegOp>(x); }
Array abs(Array x) { return apply<AbsOp>(x); }
Array exp(Array x) { return apply<ExpOp>(x); }
Array floor(Array x) { return apply<FloorOp>(x); }
Array log(Array x) { return apply<LogOp>(x); }
Array rsqrt(Array x) { return apply<RsqrtOp>(x); }
Array sigmoid(Array x) { return apply<LogisticOp>(x); }
Array sqrt(Array x) { return apply<SqrtOp>(x); }
Array tanh(Array x) { return apply<TanhOp>(x); }

Array convert(Array x, Type element) {
  return x.element() == element
             ? x
             : x.node().build<ConvertOp>(x.shape(), element, x);
}

Array bitcast(Array x, Type element) {
  return x.element() == element
             ? x
             : x.node().build<BitcastOp>(x.shape(), element, x);
}

Array widen(Array x) {
  return x.isFloat() && x.element().getIntOrFloatBitWidth() < 32
             ? convert(x, x.node().getBuilder().getF32Type())
             : x;
}

} // namespace treadle::graph
