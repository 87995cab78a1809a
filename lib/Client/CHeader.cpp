//===- CHeader.cpp - The C header of a compiled program -------------------===//

#include "Client/CHeader.h"

#include "Runtime/DynamicSizes.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace treadle;

/// The placeholders are the name, the signature, the parameters, the body, the
/// ABI's version, the macros and the weights.
static constexpr char kHeaderTemplate[] = R"( Do not edit. */

#ifndef TREADLE_PROGRAM_{0}_H
#define TREADLE_PROGRAM_{0}_H

#include <treadle/CAPI/Runtime.h>

#if TREADLE_LATEST_ABI_VERSION < {4}
#error "{0} was compiled for version {4} of Treadle's ABI"
#endif

#ifdef __cplusplus
extern "C" {{
#endif

/* For treadleProgramLoad.{6} */
extern const TreadleExecutable {0}_executable;

/* For each array: its position in a launch, the size of each static dimension,
 * the range of each dynamic one, and the most elements that it can have. */
{5}
/* Runs the loaded program, and waits. Arrays are dense, and row-major unless
 * braces list their dimensions, fastest first. A dynamic one is followed by its
 * true shape, which the call fills in for a result.
{1} */
static inline TreadleStatus *{0}_call(
    const TreadleProgram *program{2}) {{
{3}}

#ifdef __cplusplus
}
#endif

#endif
)";

static StringRef getCType(int elementType) {
  static constexpr std::pair<int, StringLiteral> kTypes[] = {
      {TreadleBool, "bool"},    {TreadleI8, "int8_t"},
      {TreadleI16, "int16_t"},  {TreadleI32, "int32_t"},
      {TreadleI64, "int64_t"},  {TreadleU8, "uint8_t"},
      {TreadleU16, "uint16_t"}, {TreadleU32, "uint32_t"},
      {TreadleU64, "uint64_t"}, {TreadleF32, "float"},
      {TreadleF64, "double"}};
  for (auto [code, name] : kTypes)
    if (code == elementType)
      return name;
  return "void";
}

/// Quotes a user's name so that it stays within one line of a comment. Stars
/// could end the comment, question marks could form a trigraph, and "../" could
/// be taken for a path.
static std::string quoteInComment(StringRef name) {
  std::string text = "\"";
  for (char c : name)
    text += isPrint(c) && !StringRef("*?\\\"").contains(c) &&
                    !(c == '/' && text.back() == '.')
                ? std::string(1, c)
                : "\\x" + toHex(StringRef(&c, 1));
  return text + '"';
}

namespace {

/// The arguments, or the results.
struct ArrayList {
  /// A prefix keeps a name from being a keyword or a system header's macro.
  StringRef role, prefix, qualifier;
  ArrayRef<TreadleTensorType> types;
  const TreadleTensorType *leastTypes;
  const TreadleShardLayout *shards;
  const char *const *names;
};

class HeaderWriter {
public:
  explicit HeaderWriter(StringRef program, bool isDynamic)
      : program(program), isDynamic(isDynamic) {}

  void add(const ArrayList &list);

  std::string signature, parameters, body, macros;

private:
  std::string chooseIdentifier(const ArrayList &list, size_t position);
  void addMacros(StringRef array, size_t position, const Shape &least,
                 const Shape &bound);

  StringRef program;
  bool isDynamic;
  /// In capitals, as the macros have them.
  StringSet<> taken;
};

} // namespace

/// Spells "params['w'][0]" as in_params_w_0, and "result['y']" as out_y.
std::string HeaderWriter::chooseIdentifier(const ArrayList &list,
                                           size_t position) {
  StringRef name = list.names ? list.names[position] : "";
  name.consume_back(":0");
  if (list.role == "result" &&
      (name.starts_with("result[") || name.starts_with("result.") ||
       name == "result"))
    name.consume_front("result");
  std::string identifier = list.prefix.str();
  for (StringRef rest = name; !(rest = rest.drop_until(isAlnum)).empty();
       rest = rest.drop_while(isAlnum))
    identifier += "_" + rest.take_while(isAlnum).str();
  if (identifier == list.prefix)
    identifier = formatv("{0}{1}", list.role, position);
  auto isFree = [&] {
    std::string capitals = StringRef(identifier).upper();
    return !taken.contains(capitals) && !taken.contains(capitals + "_SHAPE");
  };
  while (!isFree())
    identifier += formatv("_{0}", position);
  taken.insert(StringRef(identifier).upper());
  taken.insert(StringRef(identifier).upper() + "_SHAPE");
  return identifier;
}

void HeaderWriter::addMacros(StringRef array, size_t position,
                             const Shape &least, const Shape &bound) {
  auto define = [&](const Twine &suffix, int64_t value) {
    macros += formatv("#define {0}_{1}_{2} {3}\n", program.upper(),
                      array.upper(), suffix.str(), value);
  };
  define("POSITION", static_cast<int64_t>(position));
  int64_t elements = 1;
  for (auto [i, low, high] :
       enumerate(least.getDimensions(), bound.getDimensions())) {
    if (low != high)
      define("MIN_" + Twine(i), low);
    define((low != high ? "MAX_" : "SIZE_") + Twine(i), high);
    elements *= high;
  }
  define("ELEMENTS", elements);
}

void HeaderWriter::add(const ArrayList &list) {
  std::string arrays, shapes;
  for (auto [position, type] : enumerate(list.types)) {
    // A sharded program declares its shards, but is called on whole arrays.
    TreadleTensorType whole = type;
    if (list.shards)
      whole = {type.elementType,
               static_cast<int32_t>(list.shards[position].rank),
               list.shards[position].dimensions, type.layout};
    Shape bound = *Shape::array(whole);
    Shape least =
        list.leastTypes ? *Shape::array(list.leastTypes[position]) : bound;
    std::string array = chooseIdentifier(list, position);
    StringRef name = list.names ? list.names[position] : "";
    signature +=
        formatv(" *   {0}: {1}{2}\n", array, describeRange(least, bound),
                name.empty() ? "" : ", " + quoteInComment(name));
    addMacros(array, position, least, bound);
    parameters += formatv(",\n    {0}{1} *{2}", list.qualifier,
                          getCType(type.elementType), array);
    if (least != bound)
      parameters += formatv(", {0}int64_t {1}_shape[{2}]", list.qualifier,
                            array, type.rank);
    arrays += array + ", ";
    shapes += least != bound ? array + "_shape, " : "NULL, ";
  }
  // C has no empty arrays.
  body += formatv("  {0}void *{1}s[] = {{{2}NULL};\n", list.qualifier,
                  list.role, arrays);
  if (isDynamic)
    body += formatv("  {0}int64_t *{1}Shapes[] = {{{2}NULL};\n", list.qualifier,
                    list.role, shapes);
}

static std::string describeWeights(const TreadleExecutable &executable) {
  std::string text;
  StringSet<> listed;
  for (const TreadleWeight &weight :
       ArrayRef(executable.weights, executable.numWeights))
    if (listed.insert(weight.name).second)
      text += formatv(" *   {0}: {1}\n", quoteInComment(weight.name),
                      Shape::array(*weight.type)->toString());
  return text.empty()
             ? ""
             : " Then treadleProgramBind must give it these weights:\n" + text;
}

std::string treadle::formatHeader(StringRef name,
                                  const TreadleExecutable &executable) {
  bool isDynamic = executable.leastArgumentTypes || executable.leastResultTypes;
  HeaderWriter writer(name, isDynamic);
  writer.add({"argument", "in", "const ",
              ArrayRef(executable.argumentTypes, executable.numArguments),
              executable.leastArgumentTypes, executable.argumentShards,
              executable.argumentNames});
  writer.add({"result", "out", "",
              ArrayRef(executable.resultTypes, executable.numResults),
              executable.leastResultTypes, executable.resultShards,
              executable.resultNames});
  writer.body += formatv(
      isDynamic ? "  return treadleProgramCallWithShapes(\n      program, {0}, "
                  "arguments, argumentShapes, {1}, results, resultShapes);\n"
                : "  return treadleProgramCall(program, {0}, arguments, {1}, "
                  "results);\n",
      executable.numArguments, executable.numResults);
  return (kHeaderMark + formatv(kHeaderTemplate, name, writer.signature,
                                writer.parameters, writer.body,
                                executable.abiVersion, writer.macros,
                                describeWeights(executable)))
      .str();
}
