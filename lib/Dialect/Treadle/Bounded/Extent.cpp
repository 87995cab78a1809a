//===- Extent.cpp - Sizes that are known only at run time -----------------===//

#include "Dialect/Treadle/Bounded/Extent.h"

#include "Dialect/Treadle/Arrays/Views.h"

#include "llvm/IR/ConstantRange.h"

using namespace mlir;

namespace treadle {

/// Trying this many values of an extent's elements takes about a millisecond.
constexpr uint64_t kMaxEnumeratedValues = 1 << 15;

static int64_t wrappingMultiply(int64_t lhs, int64_t rhs) {
  return int64_t(uint64_t(lhs) * uint64_t(rhs));
}

static int64_t wrappingAdd(int64_t lhs, int64_t rhs) {
  return int64_t(uint64_t(lhs) + uint64_t(rhs));
}

//===----------------------------------------------------------------------===//
// Polynomials
//===----------------------------------------------------------------------===//

Extent Extent::ofAtom(int atom) {
  Extent extent;
  extent.add({atom}, 1);
  return extent;
}

void Extent::add(const Monomial &monomial, int64_t coefficient) {
  int64_t &sum = terms[monomial];
  sum = wrappingAdd(sum, coefficient);
  if (sum == 0)
    terms.erase(monomial);
}

Extent operator+(const Extent &lhs, const Extent &rhs) {
  Extent sum = lhs;
  for (const auto &[monomial, coefficient] : rhs.terms)
    sum.add(monomial, coefficient);
  return sum;
}

Extent operator*(const Extent &lhs, const Extent &rhs) {
  Extent product;
  for (const auto &[left, leftCoefficient] : lhs.terms) {
    for (const auto &[right, rightCoefficient] : rhs.terms) {
      Extent::Monomial both;
      std::ranges::merge(left, right, std::back_inserter(both));
      product.add(both, wrappingMultiply(leftCoefficient, rightCoefficient));
    }
  }
  return product;
}

std::optional<int64_t> Extent::getConstant() const {
  if (terms.empty())
    return 0;
  const auto &[last, coefficient] = *terms.rbegin();
  return last.empty() ? std::optional(coefficient) : std::nullopt;
}

std::optional<int> Extent::getAtom() const {
  if (terms.size() != 1)
    return std::nullopt;
  const auto &[monomial, coefficient] = *terms.begin();
  return monomial.size() == 1 && coefficient == 1 ? std::optional(monomial[0])
                                                  : std::nullopt;
}

Extent multiplyAll(ArrayRef<Extent> factors) {
  Extent product = 1;
  for (const Extent &factor : factors)
    product = product * factor;
  return product;
}

//===----------------------------------------------------------------------===//
// Atoms
//===----------------------------------------------------------------------===//

Extent ExtentAlgebra::getElement(Value tensor, int64_t position, Range range) {
  auto [entry, isNew] = elements.try_emplace({tensor, position}, atoms.size());
  if (isNew)
    atoms.push_back({Kind::Element, range, {}, {}, tensor, position});
  return simplify(Extent::ofAtom(entry->second));
}

Extent ExtentAlgebra::getAtom(Kind kind, const Extent &lhs, const Extent &rhs,
                              Range range) {
  auto [entry, isNew] = functions.try_emplace({kind, lhs, rhs}, atoms.size());
  Extent extent = Extent::ofAtom(entry->second);
  if (isNew) {
    atoms.push_back({kind, range, lhs, rhs, {}, 0, /*isOpaque=*/false});
    atoms.back().isOpaque =
        countValues(findOpaque(findAtoms(extent, /*stopsAtOpaque=*/true))) >
        kMaxEnumeratedValues;
  }
  return simplify(extent);
}

Extent ExtentAlgebra::floorDiv(const Extent &lhs, int64_t divisor) {
  Extent quotient, rest;
  for (const auto &[monomial, coefficient] : lhs.getTerms()) {
    if (coefficient % divisor == 0)
      quotient.add(monomial, coefficient / divisor);
    else
      rest.add(monomial, coefficient);
  }
  Range range = getRange(rest);
  return quotient + getAtom(Kind::FloorDiv, rest, divisor,
                            {llvm::divideFloorSigned(range.min, divisor),
                             llvm::divideFloorSigned(range.max, divisor)});
}

Extent ExtentAlgebra::divide(const Extent &lhs, const Extent &rhs) {
  Range range = getRange(lhs);
  if (std::optional<int64_t> divisor = rhs.getConstant();
      divisor && range.min >= 0)
    return floorDiv(lhs, *divisor);
  // A reshape that infers one size divides a product by some of its factors.
  if (rhs.getTerms().size() == 1) {
    const auto &[factors, divisor] = *rhs.getTerms().begin();
    Extent quotient;
    for (const auto &[monomial, coefficient] : lhs.getTerms()) {
      Extent::Monomial others;
      std::ranges::set_difference(monomial, factors,
                                  std::back_inserter(others));
      quotient.add(others, divisor > 0 ? coefficient / divisor : 0);
    }
    if (quotient * rhs == lhs)
      return quotient;
  }
  return getAtom(
      Kind::Div, lhs, rhs,
      {std::min<int64_t>(range.min, 0), std::max<int64_t>(range.max, 0)});
}

Extent ExtentAlgebra::remainder(const Extent &lhs, const Extent &rhs) {
  if (divide(lhs, rhs) * rhs == lhs)
    return 0;
  Range range = getRange(lhs);
  int64_t most = getMax(rhs) - 1;
  return getAtom(Kind::Rem, lhs, rhs,
                 {std::clamp<int64_t>(range.min, -most, 0),
                  std::clamp<int64_t>(range.max, 0, most)});
}

std::set<Extent> ExtentAlgebra::findChoices(Kind kind,
                                            const Extent &extent) const {
  std::set<Extent> choices;
  llvm::DenseSet<int> seen;
  for (SmallVector<const Extent *> pending = {&extent}; !pending.empty();) {
    const Extent *next = pending.pop_back_val();
    std::optional<int> atom = next->getAtom();
    if (!atom || atoms[*atom].kind != kind)
      choices.insert(*next);
    else if (seen.insert(*atom).second)
      pending.append({&atoms[*atom].lhs, &atoms[*atom].rhs});
  }
  return choices;
}

/// Ranges cannot show that `max(max(a, b), a)` is `max(a, b)` if those have
/// many values. Without that, the demand in a program with a loop would never
/// settle.
Extent ExtentAlgebra::choose(Kind kind, const Extent &lhs, const Extent &rhs,
                             Range range) {
  std::set<Extent> left = findChoices(kind, lhs),
                   right = findChoices(kind, rhs);
  if (std::ranges::includes(left, right, std::less<>()))
    return lhs;
  if (std::ranges::includes(right, left, std::less<>()))
    return rhs;
  return getAtom(kind, lhs, rhs, range);
}

Extent ExtentAlgebra::min(const Extent &lhs, const Extent &rhs) {
  if (neverExceeds(lhs, rhs))
    return lhs;
  if (neverExceeds(rhs, lhs))
    return rhs;
  Range left = getRange(lhs), right = getRange(rhs);
  return choose(Kind::Min, std::min(lhs, rhs), std::max(lhs, rhs),
                {std::min(left.min, right.min), std::min(left.max, right.max)});
}

Extent ExtentAlgebra::max(const Extent &lhs, const Extent &rhs) {
  if (neverExceeds(lhs, rhs))
    return rhs;
  if (neverExceeds(rhs, lhs))
    return lhs;
  Range left = getRange(lhs), right = getRange(rhs);
  return choose(Kind::Max, std::min(lhs, rhs), std::max(lhs, rhs),
                {std::max(left.min, right.min), std::max(left.max, right.max)});
}

Extent ExtentAlgebra::isLess(const Extent &lhs, const Extent &rhs) {
  Range range = getRange(lhs - rhs);
  if (range.max < 0 || range.min >= 0)
    return range.max < 0;
  return getAtom(Kind::Negative, lhs - rhs, 0, {0, 1});
}

Extent ExtentAlgebra::isEqual(const Extent &lhs, const Extent &rhs) {
  return isAtMost(lhs, rhs) * isAtMost(rhs, lhs);
}

/// As a polynomial, it would grow exponentially along a chain of ops.
Extent ExtentAlgebra::broadcast(const Extent &lhs, const Extent &rhs) {
  Range left = getRange(lhs), right = getRange(rhs);
  if (rhs == 1 || left.min > 1 || left.max < 1)
    return lhs;
  if (lhs == 1 || right.min > 1 || right.max < 1)
    return rhs;
  return choose(Kind::Broadcast, lhs, rhs,
                {std::min(left.min, right.min), std::max(left.max, right.max)});
}

//===----------------------------------------------------------------------===//
// Ranges
//===----------------------------------------------------------------------===//

std::set<int> ExtentAlgebra::findAtoms(const Extent &extent,
                                       bool stopsAtOpaque) const {
  std::set<int> used;
  SmallVector<const Extent *> pending = {&extent};
  while (!pending.empty())
    for (const auto &[monomial, coefficient] :
         pending.pop_back_val()->getTerms())
      for (int atom : monomial)
        if (used.insert(atom).second &&
            !(stopsAtOpaque && atoms[atom].isOpaque))
          pending.append({&atoms[atom].lhs, &atoms[atom].rhs});
  return used;
}

SmallVector<int> ExtentAlgebra::findOpaque(const std::set<int> &used) const {
  return llvm::filter_to_vector(used,
                                [&](int atom) { return atoms[atom].isOpaque; });
}

uint64_t ExtentAlgebra::countValues(ArrayRef<int> inputs) const {
  uint64_t count = 1;
  for (int atom : inputs) {
    auto [least, most] = atoms[atom].range;
    count = llvm::SaturatingMultiply<uint64_t>(
        count, llvm::SaturatingAdd<uint64_t>(uint64_t(most) - least, 1));
  }
  return count;
}

/// Takes the values of the opaque atoms, and fills in those of the others.
int64_t ExtentAlgebra::evaluate(const Extent &extent, const std::set<int> &used,
                                Assignment &values) const {
  auto sum = [&](const Extent &polynomial) {
    int64_t total = 0;
    for (const auto &[monomial, coefficient] : polynomial.getTerms()) {
      int64_t product = coefficient;
      for (int atom : monomial)
        product = wrappingMultiply(product, values[atom]);
      total = wrappingAdd(total, product);
    }
    return total;
  };
  for (int atom : used) {
    if (atoms[atom].isOpaque)
      continue;
    int64_t lhs = sum(atoms[atom].lhs), rhs = sum(atoms[atom].rhs);
    int64_t divisor = std::max<int64_t>(rhs, 1), &value = values[atom];
    switch (atoms[atom].kind) {
      // clang-format off
    case Kind::Element: break;
    case Kind::Div: value = lhs / divisor; break;
    case Kind::Rem: value = lhs % divisor; break;
    case Kind::FloorDiv: value = llvm::divideFloorSigned(lhs, divisor); break;
    case Kind::Min: value = std::min(lhs, rhs); break;
    case Kind::Max: value = std::max(lhs, rhs); break;
    case Kind::Negative: value = lhs < 0; break;
    case Kind::Broadcast: value = lhs == 1 ? rhs : lhs; break;
      // clang-format on
    }
  }
  return sum(extent);
}

/// Whether each atom is an unknown of its own that occurs once, which makes
/// interval arithmetic exact.
bool ExtentAlgebra::hasIndependentFactors(const Extent &extent) const {
  llvm::SmallDenseSet<int> seen;
  for (const auto &[monomial, coefficient] : extent.getTerms())
    for (int atom : monomial)
      if (!atoms[atom].isOpaque || !seen.insert(atom).second)
        return false;
  return true;
}

ExtentAlgebra::Range ExtentAlgebra::estimateRange(const Extent &extent) const {
  auto toBits = [](int64_t value) { return APInt(64, value, true); };
  llvm::ConstantRange sum(toBits(0));
  for (const auto &[monomial, coefficient] : extent.getTerms()) {
    llvm::ConstantRange product(toBits(coefficient));
    for (int atom : monomial)
      product = product.smul_fast(llvm::ConstantRange::getNonEmpty(
          toBits(atoms[atom].range.min), toBits(atoms[atom].range.max) + 1));
    sum = sum.add(product);
  }
  return {sum.getSignedMin().getSExtValue(), sum.getSignedMax().getSExtValue()};
}

/// Interval arithmetic is far off where terms cancel, as in the padding of a
/// strided window.
std::optional<ExtentAlgebra::Range>
ExtentAlgebra::enumerateRange(const Extent &extent) const {
  std::set<int> used = findAtoms(extent, /*stopsAtOpaque=*/true);
  SmallVector<int> inputs = findOpaque(used);
  uint64_t count = countValues(inputs);
  if (count > kMaxEnumeratedValues)
    return std::nullopt;
  Assignment values(atoms.size());
  for (int atom : inputs)
    values[atom] = atoms[atom].range.min;
  Range range = {INT64_MAX, INT64_MIN};
  for (; count != 0; --count) {
    int64_t value = evaluate(extent, used, values);
    range = {std::min(range.min, value), std::max(range.max, value)};
    for (int atom : inputs) {
      bool carries = values[atom] == atoms[atom].range.max;
      values[atom] = carries ? atoms[atom].range.min : values[atom] + 1;
      if (!carries)
        break;
    }
  }
  return range;
}

ExtentAlgebra::Range ExtentAlgebra::getRange(const Extent &extent) {
  if (std::optional<int64_t> constant = extent.getConstant())
    return {*constant, *constant};
  auto [entry, isNew] = ranges.try_emplace(extent);
  if (isNew) {
    entry->second = estimateRange(extent);
    if (!hasIndependentFactors(extent))
      entry->second = enumerateRange(extent).value_or(entry->second);
  }
  return entry->second;
}

//===----------------------------------------------------------------------===//
// Assumptions
//===----------------------------------------------------------------------===//

/// A condition on one unknown moves the ends of its range inwards.
void ExtentAlgebra::assume(const Extent &condition) {
  std::set<int> used = findAtoms(condition, /*stopsAtOpaque=*/true);
  SmallVector<int> inputs = findOpaque(used);
  if (inputs.size() != 1 || countValues(inputs) > kMaxEnumeratedValues)
    return;
  Assignment values(atoms.size());
  auto holds = [&](int64_t value) {
    values[inputs[0]] = value;
    return evaluate(condition, used, values) != 0;
  };
  auto &[least, most] = atoms[inputs[0]].range;
  while (least < most && !holds(least))
    ++least;
  while (least < most && !holds(most))
    --most;
  ranges.clear();
}

void ExtentAlgebra::assumeEqual(const Extent &lhs, const Extent &rhs) {
  assume(isEqual(lhs, rhs));
  for (auto [later, earlier] : {std::pair(&lhs, &rhs), std::pair(&rhs, &lhs)}) {
    std::optional<int> atom = later->getAtom();
    std::set<int> used = findAtoms(*earlier);
    if (!atom || atoms[*atom].kind != Kind::Element ||
        (!used.empty() && *used.rbegin() >= *atom))
      continue;
    atoms[*atom].replacement = *earlier;
    Range range = atoms[*atom].range;
    assume(isAtMost(range.min, *earlier) * isAtMost(*earlier, range.max));
    return;
  }
}

Extent ExtentAlgebra::simplify(const Extent &extent) {
  Extent sum;
  for (const auto &[monomial, coefficient] : extent.getTerms()) {
    Extent product = coefficient;
    for (int atom : monomial) {
      const std::optional<Extent> &other = atoms[atom].replacement;
      product = product * (other ? simplify(*other) : Extent::ofAtom(atom));
    }
    sum = sum + product;
  }
  Range range = getRange(sum);
  return range.min == range.max ? range.min : sum;
}

//===----------------------------------------------------------------------===//
// Code
//===----------------------------------------------------------------------===//

bool ExtentAlgebra::allSources(const Extent &extent,
                               function_ref<bool(Value)> test) const {
  return llvm::all_of(findAtoms(extent), [&](int atom) {
    return atoms[atom].kind != Kind::Element || test(atoms[atom].tensor);
  });
}

Array ExtentAlgebra::build(ArrayBuilder &b, const Extent &extent) {
  Type i64 = b.getBuilder().getI64Type();
  std::map<int, Array> built;
  auto sum = [&](const Extent &polynomial) {
    std::optional<Array> total;
    for (const auto &[monomial, coefficient] : polynomial.getTerms()) {
      std::optional<Array> product;
      if (coefficient != 1 || monomial.empty())
        product = full(b, {}, i64, coefficient);
      for (int atom : monomial)
        product = product ? *product * built.at(atom) : built.at(atom);
      total = total ? *total + *product : *product;
    }
    return total ? *total : full(b, {}, i64, 0);
  };
  auto buildAtom = [&](const Atom &atom) {
    if (atom.kind == Kind::Element) {
      Array x(b, atom.tensor);
      return convert(x.rank() == 0 ? x : pick(reshape(x, -1), 0, atom.position),
                     i64);
    }
    Array lhs = sum(atom.lhs);
    if (atom.kind == Kind::Negative)
      return convert(lhs < 0, i64);
    Array rhs = sum(atom.rhs);
    if (atom.kind == Kind::Broadcast)
      return select(lhs == 1, rhs, lhs);
    if (atom.kind == Kind::FloorDiv && getMin(atom.lhs) < 0)
      lhs = select(lhs < 0, lhs - rhs + 1, lhs);
    return atom.kind == Kind::Min   ? treadle::min(lhs, rhs)
           : atom.kind == Kind::Max ? treadle::max(lhs, rhs)
           : atom.kind == Kind::Rem ? lhs % rhs
                                    : lhs / rhs;
  };
  for (int atom : findAtoms(extent))
    built.emplace(atom, buildAtom(atoms[atom]));
  return sum(extent);
}

} // namespace treadle
