//===- Limits.cpp - How large and how deep an input may be ----------------===//

#include "Import/Limits.h"

#include "treadle/Dialect/Treadle/IR/Ops.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace treadle {

namespace {
/// What a bracket opens. All but the first are angle brackets.
enum class Bracket : uint8_t { Plain, Angle, Affine, DialectBody };
} // namespace

/// `before` ends with the last token, which may touch the bracket.
static Bracket classifyAngle(StringRef before, bool touches) {
  StringRef sigil = before;
  while (!sigil.empty() && (llvm::isAlnum(sigil.back()) ||
                            StringRef("$._-").contains(sigil.back())))
    sigil = sigil.drop_back();
  if (touches && (sigil.ends_with("#") || sigil.ends_with("!")))
    return Bracket::DialectBody;
  return before.ends_with("affine_map") || before.ends_with("affine_set")
             ? Bracket::Affine
             : Bracket::Angle;
}

/// An affine set uses `<` and `>` as comparisons, so angle brackets need not
/// come in pairs.
static void closeBracket(SmallVectorImpl<Bracket> &open, bool isAngle) {
  if (isAngle && !open.empty() && open.back() != Bracket::Plain)
    open.pop_back();
  for (bool isClosed = isAngle; !isClosed && !open.empty();)
    isClosed = open.pop_back_val() == Bracket::Plain;
}

std::optional<ExcessNesting> findExcessNesting(StringRef text) {
  SmallVector<Bracket> open;
  size_t tokenEnd = 0;
  std::optional<size_t> affineStart;
  for (size_t at = 0; at < text.size(); ++at) {
    if (affineStart && at - *affineStart > kMaxAffineTextBytes)
      return {{*affineStart, "an affine map or set has more than " +
                                 std::to_string(kMaxAffineTextBytes) +
                                 " characters"}};
    char c = text[at];
    if (c == '/' && text.substr(at, 2) == "//") {
      StringRef comment = text.slice(at, text.find_first_of("\r\n", at));
      // MLIR looks for the end of a dialect's attribute or type without
      // skipping comments.
      if (llvm::is_contained(open, Bracket::DialectBody) &&
          comment.find_first_of("()[]{}<>\"") != StringRef::npos)
        return {{at, "a comment within a dialect's attribute or type cannot "
                     "have brackets or quotes"}};
      at += comment.size();
      continue;
    }
    if (c == '"') {
      while (++at < text.size() && text[at] != '"' && text[at] != '\n')
        at += text[at] == '\\';
    } else if (c == '-' && text.substr(at, 2) == "->") {
      ++at;
    } else if (c == '(' || c == '[' || c == '{' || c == '<') {
      open.push_back(
          c == '<' ? classifyAngle(text.take_front(tokenEnd), tokenEnd == at)
                   : Bracket::Plain);
      if (std::ssize(open) > kMaxBracketDepth)
        return {{at, "brackets are nested more than " +
                         std::to_string(kMaxBracketDepth) + " deep"}};
      if (open.back() == Bracket::Affine && !affineStart)
        affineStart = at;
    } else if (c == ')' || c == ']' || c == '}' || c == '>') {
      closeBracket(open, /*isAngle=*/c == '>');
      if (affineStart && !llvm::is_contained(open, Bracket::Affine))
        affineStart.reset();
    }
    if (c > ' ')
      tokenEnd = at + 1;
  }
  return std::nullopt;
}

namespace {
/// Measures attributes and types as trees. They are stored as DAGs, so a few
/// bytes can expand to a tree of any size.
class TreeChecker {
public:
  /// This describes the first violation, and is empty if there is none.
  std::string fault;

  template <typename T>
  void check(T root) {
    measure(root, 1);
  }

private:
  static constexpr int64_t kMaxTypeParts = int64_t{1} << 20;
  static constexpr int64_t kMaxAttributeParts = int64_t{1} << 24;

  struct Tree {
    int height = 1;
    int64_t parts = 1;
  };

  void refuse(const Twine &reason) {
    if (fault.empty())
      fault = reason.str();
  }

  void checkItself(Attribute attribute, Tree &tree) {
    // Whatever walks or prints a location visits each part once.
    if (isa<LocationAttr>(attribute))
      tree.parts = 1;
    if (tree.parts > kMaxAttributeParts)
      refuse("an attribute has more than 2^24 parts");
  }

  void checkItself(Type type, const Tree &tree) {
    if (tree.parts > kMaxTypeParts)
      refuse("a type has more than 2^20 parts");
    auto shaped = dyn_cast<ShapedType>(type);
    if (!fault.empty() || !shaped || !shaped.hasRank())
      return;
    if (shaped.getRank() > kMaxRank)
      return refuse("expected a rank of at most " + Twine(kMaxRank) +
                    ", but got " + Twine(shaped.getRank()));
    uint64_t elements = 1;
    for (int64_t size : shaped.getShape())
      elements = llvm::SaturatingMultiply<uint64_t>(elements,
                                                    std::max<int64_t>(size, 1));
    if (elements >= kElementLimit)
      llvm::raw_string_ostream(fault)
          << "expected fewer than 2^48 elements, but got '" << type << "'";
  }

  template <typename T>
  Tree measure(T node, int depth) {
    if (!node || !fault.empty())
      return {};
    auto known = trees.find(node.getAsOpaquePointer());
    Tree tree = known == trees.end() ? Tree() : known->second;
    if (depth + tree.height - 1 > kMaxAttributeDepth)
      refuse("an attribute or a type is nested more than " +
             Twine(kMaxAttributeDepth) + " deep");
    if (known != trees.end())
      return tree;
    auto add = [&](auto child) {
      Tree part = measure(child, depth + 1);
      tree = {std::max(tree.height, part.height + 1), tree.parts + part.parts};
    };
    node.walkImmediateSubElements(add, add);
    if constexpr (std::is_same_v<T, Attribute>)
      if (auto elements = dyn_cast<ElementsAttr>(node))
        add(Type(elements.getType()));
    checkItself(node, tree);
    return trees[node.getAsOpaquePointer()] = tree;
  }

  DenseMap<const void *, Tree> trees;
};
} // namespace

LogicalResult checkLimits(Operation *root) {
  TreeChecker checker;
  WalkResult walked = root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    checker.check<Attribute>(op->getLoc());
    Location place = checker.fault.empty() ? op->getLoc()
                                           : UnknownLoc::get(op->getContext());
    checker.check<Attribute>(op->getRawDictionaryAttrs());
    checker.check(op->getPropertiesAsAttribute());
    for (Type type : op->getResultTypes())
      checker.check(type);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (BlockArgument argument : block.getArguments()) {
          checker.check(argument.getType());
          checker.check<Attribute>(argument.getLoc());
        }
    return checker.fault.empty() ? WalkResult::advance()
                                 : emitError(place, checker.fault);
  });
  return failure(walked.wasInterrupted());
}

} // namespace treadle
