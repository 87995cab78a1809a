//===- Statement.cpp - One instruction, between parsing and decoding ------===//

#include "PTX/Statement.h"

using namespace treadle::emulator;
using llvm::StringRef;

std::optional<Type> Type::parse(StringRef name) {
  if (name == "pred")
    return Type{Kind::Unsigned, 1};
  if (name == "tf32")
    return Type{Kind::TF32, 32};
  Type type{Kind::Unsigned, 0, name.consume_back("x2")};
  if (name.consume_front("bf"))
    type.kind = Kind::BFloat;
  else if (name.consume_front("f"))
    type.kind = Kind::Float;
  else if (name.consume_front("s"))
    type.kind = Kind::Signed;
  else if (!name.consume_front("u") && !name.consume_front("b"))
    return std::nullopt;
  if (name.getAsInteger(10, type.bits) ||
      !llvm::is_contained({8U, 16U, 32U, 64U}, type.bits) ||
      (type.isPair && (type.bits != 16 || type.isInteger())))
    return std::nullopt;
  return type;
}

bool Statement::take(StringRef modifier) {
  auto *found = llvm::find(modifiers, modifier);
  if (found == modifiers.end())
    return false;
  modifiers.erase(found);
  return true;
}

StringRef Statement::takeOneOf(llvm::ArrayRef<StringRef> choices) {
  for (StringRef choice : choices)
    if (take(choice))
      return choice;
  return {};
}

Type Statement::takeType() {
  for (StringRef modifier : modifiers)
    if (std::optional<Type> type = Type::parse(modifier)) {
      take(modifier);
      return *type;
    }
  throw std::invalid_argument("expected a type");
}

llvm::ArrayRef<Slot> Statement::get(size_t argument, size_t count) const {
  if (argument >= arguments.size() || arguments[argument].slots.size() != count)
    throw std::invalid_argument("unexpected operands");
  return arguments[argument].slots;
}
