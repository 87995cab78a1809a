//===- Index.cpp - Symbolic positions in tensors --------------------------===//

#include "treadle/Dialect/Treadle/IR/Index.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace mlir;
using namespace treadle;

using Kind = IndexAtom::Kind;

template <typename T>
static int order(T lhs, T rhs) {
  return lhs < rhs ? -1 : static_cast<int>(lhs > rhs);
}

static Index fromAtom(IndexAtom atom) {
  if (atom.min == atom.max)
    return atom.min;
  return Index(Index::Term{std::make_shared<IndexAtom>(std::move(atom)), 1});
}

int IndexAtom::compare(const IndexAtom &other) const {
  if (this == &other)
    return 0;
  if (int result = order(std::pair(kind, number), {other.kind, other.number}))
    return result;
  return dividend.compare(other.dividend);
}

bool IndexAtom::isVarying() const {
  if (kind == Kind::Variable)
    return isa<VectorType>(value.getType());
  return kind == Kind::Lane || dividend.isVarying();
}

Index Index::variable(Value value, int64_t id, int64_t min, int64_t max) {
  return fromAtom({Kind::Variable, min, max, id, value, {}});
}

Index Index::lane(int64_t lanes) {
  return fromAtom({Kind::Lane, 0, lanes - 1, lanes, {}, {}});
}

namespace treadle {
Index operator+(const Index &lhs, const Index &rhs) {
  Index sum(lhs.constant + rhs.constant);
  ArrayRef<Index::Term> left = lhs.terms, right = rhs.terms;
  while (!left.empty() && !right.empty()) {
    int first = left.front().atom->compare(*right.front().atom);
    if (first != 0) {
      sum.terms.push_back((first < 0 ? left : right).consume_front());
      continue;
    }
    Index::Term term = left.consume_front();
    term.factor += right.consume_front().factor;
    if (term.factor != 0)
      sum.terms.push_back(term);
  }
  llvm::append_range(sum.terms, left.empty() ? right : left);
  return sum;
}
} // namespace treadle

Index Index::operator*(int64_t factor) const {
  if (factor == 0)
    return 0;
  Index product = *this;
  product.constant *= factor;
  for (Term &term : product.terms)
    term.factor *= factor;
  return product;
}

/// Returns (quotient, rest) such that `index` is divisor * quotient + rest, and
/// the least value of the rest lies in [0, divisor).
static std::pair<Index, Index> splitMultiples(const Index &index,
                                              int64_t divisor) {
  Index quotient;
  for (const Index::Term &term : index.getTerms())
    if (term.factor % divisor == 0)
      quotient = quotient + Index({term.atom, term.factor / divisor});
  Index rest = index - quotient * divisor;
  int64_t shift = llvm::divideFloorSigned(rest.getMin(), divisor);
  return {quotient + shift, rest - shift * divisor};
}

std::pair<Index, Index> Index::divide(int64_t divisor) const {
  auto [whole, rest] = splitMultiples(*this, divisor);
  if (rest.getMax() < divisor)
    return {whole, rest};

  // Small terms cannot carry into the quotient: (16 i + lane) / 64 is i / 4.
  // This is what keeps vectors contiguous through a reshape.
  for (const Term &term : rest.terms) {
    int64_t common = std::gcd(term.factor, divisor);
    if (common == 1)
      continue;
    auto [high, low] = splitMultiples(rest, common);
    if (low.getMax() >= common)
      continue;
    auto [quotient, remainder] = high.divide(divisor / common);
    return {whole + quotient, remainder * common + low};
  }

  IndexAtom quotient{Kind::Quotient, 0,  rest.getMax() / divisor,
                     divisor,        {}, rest};
  const Term &only = rest.terms.front();
  if (only.atom->kind == Kind::Quotient && rest == Index({only.atom, 1})) {
    quotient.number *= only.atom->number;
    quotient.dividend = only.atom->dividend;
  }
  return {whole + fromAtom(quotient),
          fromAtom({Kind::Remainder, 0, divisor - 1, divisor, {}, rest})};
}

Index Index::floorDiv(int64_t divisor) const { return divide(divisor).first; }

Index Index::mod(int64_t divisor) const { return divide(divisor).second; }

int Index::compare(const Index &other) const {
  if (int result = order(std::pair(constant, terms.size()),
                         {other.constant, other.terms.size()}))
    return result;
  for (auto [lhs, rhs] : llvm::zip_equal(terms, other.terms)) {
    if (int result = order(lhs.factor, rhs.factor))
      return result;
    if (int result = lhs.atom->compare(*rhs.atom))
      return result;
  }
  return 0;
}

int64_t Index::getMin() const {
  int64_t min = constant;
  for (const Term &term : terms)
    min += term.factor * (term.factor > 0 ? term.atom->min : term.atom->max);
  return min;
}

int64_t Index::getMax() const {
  int64_t max = constant;
  for (const Term &term : terms)
    max += term.factor * (term.factor > 0 ? term.atom->max : term.atom->min);
  return max;
}

int64_t Index::countAtoms() const {
  int64_t count = 0;
  for (const Term &term : terms)
    count += 1 + term.atom->dividend.countAtoms();
  return count;
}

Index Index::filter(function_ref<bool(const Term &)> keep) const {
  Index kept;
  llvm::copy_if(terms, std::back_inserter(kept.terms), keep);
  return kept;
}

bool Index::anyLeaf(function_ref<bool(const IndexAtom &)> test) const {
  return llvm::any_of(terms, [&](const Term &term) {
    const IndexAtom &atom = *term.atom;
    return atom.dividend.isConstant() ? test(atom)
                                      : atom.dividend.anyLeaf(test);
  });
}

bool Index::isVarying() const {
  return anyLeaf([](const IndexAtom &atom) { return atom.isVarying(); });
}

std::optional<int64_t> Index::getLaneStride() const {
  int64_t stride = 0;
  for (const Term &term : terms) {
    if (term.atom->kind == Kind::Lane)
      stride = term.factor;
    else if (term.atom->isVarying())
      return std::nullopt;
  }
  return stride;
}

std::optional<int64_t> Index::getValueInLane(int64_t lane) const {
  int64_t sum = constant;
  for (const auto &[atom, factor] : terms) {
    std::optional<int64_t> dividend = atom->dividend.getValueInLane(lane);
    if (atom->kind == Kind::Variable || !dividend)
      return std::nullopt;
    sum += factor * (atom->kind == Kind::Lane       ? lane
                     : atom->kind == Kind::Quotient ? *dividend / atom->number
                                                    : *dividend % atom->number);
  }
  return sum;
}

/// Undoes delinearize: c * (x / c) + x % c becomes x.
static Index recombine(const Index &index) {
  for (const Index::Term &term : index.getTerms()) {
    if (term.atom->kind != Kind::Remainder)
      continue;
    const Index &dividend = term.atom->dividend;
    int64_t divisor = term.atom->number;
    auto isQuotient = [&](const Index::Term &other) {
      return other.factor == divisor * term.factor &&
             other.atom->kind == Kind::Quotient &&
             Index({other.atom, 1}) == dividend.floorDiv(divisor);
    };
    const auto *quotient = llvm::find_if(index.getTerms(), isQuotient);
    if (quotient != index.getTerms().end())
      return recombine(index - Index(term) - Index(*quotient) +
                       dividend * term.factor);
  }
  return index;
}

/// Adds by halves, as each sum copies the terms of its operands.
static Index sumCoordinates(ArrayRef<Index> index, ArrayRef<int64_t> shape,
                            int64_t stride) {
  if (shape.size() <= 1)
    return shape.empty() || shape.front() == 1 ? 0 : index.front() * stride;
  size_t half = shape.size() / 2;
  return sumCoordinates(index.take_front(half), shape.take_front(half),
                        stride * llvm::product_of(shape.drop_front(half))) +
         sumCoordinates(index.drop_front(half), shape.drop_front(half), stride);
}

Index treadle::linearize(ArrayRef<Index> index, ArrayRef<int64_t> shape) {
  assert(index.size() == shape.size() && "expected one coordinate a dimension");
  return recombine(sumCoordinates(index, shape, 1));
}

Indices treadle::delinearize(const Index &position, ArrayRef<int64_t> shape) {
  Indices index(shape.size());
  // The outermost dimension whose size is not 1 needs no `mod`.
  size_t outermost =
      llvm::find_if(shape, [](int64_t size) { return size != 1; }) -
      shape.begin();
  Index rest = position;
  for (size_t dim = shape.size(); dim-- > outermost;) {
    index[dim] = dim == outermost ? rest : rest.mod(shape[dim]);
    if (dim != outermost)
      rest = rest.floorDiv(shape[dim]);
  }
  return index;
}
