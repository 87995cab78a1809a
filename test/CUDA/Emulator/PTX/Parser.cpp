//===- Parser.cpp - From the text of PTX to kernels -----------------------===//
//
// A call is inlined, by parsing its callee again in its place. The parameters
// of a call are in local memory.
//
//===----------------------------------------------------------------------===//

#include "PTX/Statement.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <cstring>

using namespace treadle::emulator;
using llvm::StringRef;
using Flow = Instruction::Flow;

namespace {

struct Token {
  StringRef text;
  unsigned line;
};

/// As in `.param .align 16 .b8 name[16]`, or `.reg .b32 %r<5>`.
struct Declaration {
  StringRef name;
  size_t bytes = 0, alignment = 1;
  /// For a numbered family of registers.
  std::optional<size_t> count = {};
};

struct Symbol {
  /// The value is the address of a variable, or the slot of a register.
  enum class Kind : uint8_t { Variable, Register };
  Kind kind;
  uint64_t value;
};

struct Function {
  /// The results, and then the arguments.
  llvm::SmallVector<Declaration> formals;
  size_t body;
};

class Parser {
public:
  Parser(StringRef text, Program &program, int device);
  void parseModule();
  unsigned getLine() const { return tokens[next - 1].line; }

private:
  StringRef peek() const { return tokens[next].text; }
  StringRef take();
  bool accept(StringRef text) { return peek() == text && !take().empty(); }
  void expect(StringRef text);
  uint64_t takeNumber();
  /// Parses entries with commas between them, and then `end`.
  void parseList(StringRef end, llvm::function_ref<void()> parseEntry);
  void skipBody();

  Declaration parseDeclaration(Declaration like = {});
  void parseGlobal();
  void parseFunction();
  void parseKernel();
  /// A `ret` ends the kernel, unless the body is a callee's.
  void parseBody(bool isCallee);
  void parseVariables(bool areRegisters);
  void parseCall();
  void parseInstruction(StringRef opcode, Instruction &instruction);
  Symbol lookUp(StringRef name);
  Slot addUniform(uint64_t value);
  Slot parseValue();
  Argument parseArgument();

  Program &program;
  int device;
  std::vector<Token> tokens;
  size_t next = 0;
  std::vector<llvm::StringMap<Symbol>> scopes{1};
  llvm::StringMap<Function> functions;
  Kernel *kernel = nullptr;
  std::map<uint64_t, Slot> literals;
};

} // namespace

Parser::Parser(StringRef text, Program &program, int device)
    : program(program), device(device) {
  auto isInWord = [](char c) {
    return llvm::isAlnum(c) || StringRef("._$%-\"").contains(c);
  };
  unsigned number = 0;
  for (StringRef line : llvm::split(text, '\n')) {
    ++number;
    line = line.split("//").first;
    while (!(line = line.ltrim()).empty()) {
      size_t length = std::max<size_t>(line.take_while(isInWord).size(), 1);
      tokens.push_back({line.take_front(length), number});
      line = line.drop_front(length);
    }
  }
  tokens.push_back({"", number});
  scopes.front() = {
      {"%tid.x", {Symbol::Kind::Register, kThreadSlot}},
      {"%ctaid.x", {Symbol::Kind::Register, uint64_t(kBlockSlot)}},
      {"_", {Symbol::Kind::Register, kSinkSlot}}};
}

StringRef Parser::take() {
  if (peek().empty())
    throw std::invalid_argument("unexpected end");
  return tokens[next++].text;
}

void Parser::expect(StringRef text) {
  if (StringRef found = take(); found != text)
    throw std::invalid_argument(
        ("expected '" + text + "', but got '" + found + "'").str());
}

/// A float is written as its bits, after `0f` or `0d`.
uint64_t Parser::takeNumber() {
  StringRef text = take();
  bool isNegative = text.consume_front("-");
  bool isFloat = text.consume_front("0f") || text.consume_front("0d");
  uint64_t value = 0;
  if (text.rtrim('U').getAsInteger(isFloat ? 16 : 0, value))
    throw std::invalid_argument(("expected a number, but got " + text).str());
  return isNegative ? -value : value;
}

void Parser::parseList(StringRef end, llvm::function_ref<void()> parseEntry) {
  if (accept(end))
    return;
  do
    parseEntry();
  while (accept(","));
  expect(end);
}

void Parser::skipBody() {
  int depth = 0;
  do {
    StringRef text = take();
    depth += text == "{" ? 1 : text == "}" ? -1 : 0;
  } while (depth != 0);
}

/// A later name in a list has the type of the one before it.
Declaration Parser::parseDeclaration(Declaration like) {
  Declaration declared = like;
  while (peek().starts_with(".")) {
    StringRef word = take().drop_front();
    if (word == "align")
      declared.alignment = takeNumber();
    else if (std::optional<Type> type = Type::parse(word))
      declared.bytes = (type->bits + 7) / 8;
    else if (word != "param" && word != "ptr" && word != "global")
      throw std::invalid_argument(("no emulation of ." + word).str());
  }
  declared.alignment = std::max(declared.alignment, declared.bytes);
  declared.name = take();
  if (accept("[")) {
    declared.bytes *= peek() == "]" ? 0 : takeNumber();
    expect("]");
  } else if (accept("<")) {
    declared.count = takeNumber();
    expect(">");
  }
  return declared;
}

void Parser::parseGlobal() {
  bool isBytes = tokens[next + 2].text == ".b8";
  Declaration declared = parseDeclaration();
  std::optional<Address> address = reserve(declared.bytes, device);
  if (!isBytes || !address)
    throw std::invalid_argument("expected a small array of bytes");
  commit(*address);
  program.globals.push_back(*address);
  scopes.front()[declared.name] = {Symbol::Kind::Variable, *address};
  std::vector<uint8_t> bytes;
  if (accept("=")) {
    expect("{");
    parseList("}", [&] { bytes.push_back(takeNumber()); });
  }
  bytes.resize(declared.bytes);
  std::memcpy(translate(*address, bytes.size(), device), bytes.data(),
              bytes.size());
  expect(";");
}

void Parser::parseFunction() {
  Function function{};
  auto parseFormal = [&] { function.formals.push_back(parseDeclaration()); };
  if (accept("("))
    parseList(")", parseFormal);
  StringRef name = take();
  expect("(");
  parseList(")", parseFormal);
  if (accept(";"))
    return;
  function.body = next;
  functions[name] = function;
  skipBody();
}

void Parser::parseKernel() {
  std::string name = take().str();
  kernel = &program.kernels[name];
  kernel->name = name;
  literals.clear();
  scopes.emplace_back();
  expect("(");
  parseList(")", [&] {
    Declaration declared = parseDeclaration();
    Slot slot = addUniform(0);
    kernel->parameters.push_back({slot, declared.bytes});
    scopes.back()[declared.name] = {Symbol::Kind::Variable,
                                    kParameterBase + Address{8} * ~slot};
  });
  while (peek() != "{") {
    if (accept(".minnctapersm")) {
      takeNumber();
      continue;
    }
    expect(".maxntid");
    kernel->maxThreads = takeNumber();
    while (accept(","))
      kernel->maxThreads *= takeNumber();
  }
  parseBody(/*isCallee=*/false);
  kernel->code.push_back({Flow::Exit});
  scopes.pop_back();
}

/// Kernels come last, as they may call functions that are defined after them.
void Parser::parseModule() {
  std::vector<size_t> entries;
  while (!peek().empty()) {
    StringRef word = take();
    if (word == ".version" || word == ".target" || word == ".address_size") {
      take();
    } else if (word == ".extern") {
      expect(".shared");
      scopes.front()[parseDeclaration().name] = {Symbol::Kind::Variable,
                                                 kSharedBase};
      expect(";");
    } else if (word == ".global") {
      parseGlobal();
    } else if (word == ".func") {
      parseFunction();
    } else if (word == ".entry") {
      entries.push_back(next);
      while (peek() != "{")
        take();
      skipBody();
    } else if (word != ".visible") {
      throw std::invalid_argument(("no emulation of " + word).str());
    }
  }
  for (size_t entry : entries) {
    next = entry;
    parseKernel();
  }
}

void Parser::parseVariables(bool areRegisters) {
  Declaration declared;
  parseList(";", [&] {
    declared = parseDeclaration(declared);
    if (!areRegisters) {
      size_t start = llvm::alignTo(kernel->localBytes, declared.alignment);
      kernel->localBytes = start + declared.bytes;
      scopes.back()[declared.name] = {Symbol::Kind::Variable, start};
      return;
    }
    for (size_t i = 0; i < declared.count.value_or(1); ++i)
      scopes.back()[declared.name.str() +
                    (declared.count ? std::to_string(i) : "")] = {
          Symbol::Kind::Register, uint64_t(kernel->numRegisters++)};
  });
}

void Parser::parseCall() {
  llvm::SmallVector<Symbol> actuals;
  const Function *callee = nullptr;
  parseList(";", [&] {
    if (accept("("))
      return parseList(")", [&] { actuals.push_back(lookUp(take())); });
    auto found = functions.find(take());
    callee = found == functions.end() ? nullptr : &found->second;
  });
  if (!callee || callee->formals.size() != actuals.size())
    throw std::invalid_argument("expected a call of a function of this module");
  size_t rest = std::exchange(next, callee->body);
  scopes.emplace_back();
  for (auto [formal, actual] : llvm::zip(callee->formals, actuals))
    scopes.back()[formal.name] = actual;
  parseBody(/*isCallee=*/true);
  scopes.pop_back();
  next = rest;
}

void Parser::parseBody(bool isCallee) {
  std::vector<Instruction> &code = kernel->code;
  llvm::StringMap<size_t> labels;
  std::vector<std::pair<size_t, StringRef>> branches;
  size_t depth = scopes.size();
  do {
    Instruction instruction{.line = tokens[next].line};
    if (accept("@")) {
      instruction.isGuardNegated = accept("!");
      instruction.guard = parseValue();
    }
    StringRef word = take();
    if (word == "{") {
      scopes.emplace_back();
    } else if (word == "}") {
      scopes.pop_back();
    } else if (accept(":")) {
      labels[word] = code.size();
    } else if (word == ".reg" || word == ".local" || word == ".param") {
      parseVariables(word == ".reg");
    } else if (word == ".pragma") {
      parseList(";", [&] { take(); });
    } else if (word == "call.uni" && !instruction.guard) {
      parseCall();
    } else if (word == "bra" || word == "bra.uni" || word == "ret") {
      instruction.flow = word == "ret" && !isCallee ? Flow::Exit : Flow::Branch;
      branches.emplace_back(code.size(), word == "ret" ? "" : take());
      expect(";");
      code.push_back(instruction);
    } else {
      parseInstruction(word, instruction);
      code.push_back(std::move(instruction));
    }
  } while (scopes.size() != depth);
  labels[""] = code.size();
  for (auto [branch, label] : branches) {
    if (!labels.contains(label))
      throw std::invalid_argument(("there is no label " + label).str());
    code[branch].target = labels[label];
  }
}

Symbol Parser::lookUp(StringRef name) {
  for (const llvm::StringMap<Symbol> &scope : llvm::reverse(scopes))
    if (auto found = scope.find(name); found != scope.end())
      return found->second;
  throw std::invalid_argument((name + " is not declared").str());
}

Slot Parser::addUniform(uint64_t value) {
  kernel->uniforms.push_back(value);
  return ~static_cast<Slot>(kernel->uniforms.size() - 1);
}

Slot Parser::parseValue() {
  bool isNumber = peek().find_first_of("-0123456789") == 0;
  Symbol symbol =
      isNumber ? Symbol{Symbol::Kind::Variable, takeNumber()} : lookUp(take());
  if (symbol.kind != Symbol::Kind::Variable)
    return static_cast<Slot>(symbol.value);
  auto [literal, isNew] = literals.try_emplace(symbol.value);
  if (isNew)
    literal->second = addUniform(symbol.value);
  return literal->second;
}

Argument Parser::parseArgument() {
  Argument argument;
  auto addValue = [&] { argument.slots.push_back(parseValue()); };
  if (accept("{")) {
    parseList("}", addValue);
  } else if (accept("[")) {
    addValue();
    argument.offset = accept("+") ? static_cast<int64_t>(takeNumber()) : 0;
    expect("]");
  } else {
    do
      addValue();
    while (accept("|"));
  }
  return argument;
}

static Action decode(Statement &statement) {
  for (auto *family :
       {decodeMove, decodeConversion, decodeAccess, decodeCollective})
    if (Action action = family(statement))
      return action;
  Type type = statement.takeType();
  return (type.isInteger() ? decodeInteger : decodeFloat)(statement, type);
}

void Parser::parseInstruction(StringRef opcode, Instruction &instruction) {
  Statement statement{*kernel, opcode.split('.').first};
  opcode.split('.').second.split(statement.modifiers, '.');
  parseList(";", [&] { statement.arguments.push_back(parseArgument()); });
  if (opcode == "bar.sync" && statement.arguments.size() == 1 &&
      statement.getLiteral(0) == 0) {
    instruction.flow = Flow::Barrier;
    kernel->hasBarrier = true;
    return;
  }
  instruction.action = decode(statement);
  instruction.flow = statement.flow;
  if (!instruction.action || !statement.modifiers.empty())
    throw std::invalid_argument(("no emulation of " + opcode).str());
}

llvm::Expected<std::shared_ptr<Program>> Program::parse(StringRef ptx,
                                                        int device) {
  auto program = std::make_shared<Program>();
  Parser parser(ptx, *program, device);
  try {
    parser.parseModule();
  } catch (const std::logic_error &error) {
    return llvm::createStringError("line " + llvm::Twine(parser.getLine()) +
                                   ": " + error.what());
  }
  return program;
}

Program::~Program() { llvm::for_each(globals, release); }
