//===- Arguments.cpp - Matches what a caller gives to arguments -----------===//

#include "Client/Arguments.h"

#include "Runtime/ArrayNames.h"
#include "Runtime/StatusMacros.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

#include <set>

using namespace treadle;
using Arguments = llvm::MutableArrayRef<ProgramArgument>;

static std::vector<std::string>
listNames(llvm::ArrayRef<ProgramArgument> arguments) {
  std::vector<std::string> names;
  for (const ProgramArgument &argument : arguments)
    names.push_back(argument.name);
  return names;
}

//===----------------------------------------------------------------------===//
// ARG=SIZES
//===----------------------------------------------------------------------===//

/// Takes only digits, unlike SimpleAtoi.
static bool parseNumber(absl::string_view text, int64_t &number) {
  return std::ranges::all_of(text, absl::ascii_isdigit) &&
         absl::SimpleAtoi(text, &number);
}

static absl::Status parseSizes(absl::string_view text,
                               ProgramArgument &argument) {
  argument.leastSizes.clear();
  argument.greatestSizes.clear();
  if (text.empty())
    return absl::OkStatus();
  for (absl::string_view size : absl::StrSplit(text, 'x')) {
    size_t dots = size.find("..");
    int64_t &least = argument.leastSizes.emplace_back();
    int64_t &greatest = argument.greatestSizes.emplace_back();
    if (!parseNumber(size.substr(0, dots), least) ||
        !parseNumber(dots == absl::string_view::npos ? size
                                                     : size.substr(dots + 2),
                     greatest))
      return absl::InvalidArgumentError(
          absl::StrCat("expected a number or a range such as 1..64, but got ",
                       quoteName(size)));
    if (least > greatest)
      return absl::InvalidArgumentError(absl::StrCat(
          "the least size ", least, " is more than the greatest, ", greatest));
  }
  // No element has more than 16 bytes.
  if (!Shape::array(TreadleC128, argument.greatestSizes).ok())
    return absl::InvalidArgumentError(
        "the array would be too large to address");
  return absl::OkStatus();
}

/// Refuses sizes that contradict the argument's type.
static absl::Status checkDeclared(const ProgramArgument &argument,
                                  size_t position) {
  if (!argument.declaredSizes)
    return absl::OkStatus();
  const std::vector<int64_t> &declared = *argument.declaredSizes;
  std::string name = labelArray("argument", position, argument.name);
  if (declared.size() != argument.leastSizes.size())
    return absl::InvalidArgumentError(
        absl::StrCat(name, " has ", declared.size(), " dimensions, but ",
                     argument.leastSizes.size(), " sizes are given"));
  for (size_t i = 0; i < declared.size(); ++i) {
    int64_t least = argument.leastSizes[i],
            greatest = argument.greatestSizes[i];
    if (declared[i] >= 0 && (least != declared[i] || greatest != declared[i]))
      return absl::InvalidArgumentError(absl::StrCat(
          "dimension ", i, " of ", name, " has the static size ", declared[i],
          ", but is given ", least == greatest ? "" : absl::StrCat(least, ".."),
          greatest));
  }
  return absl::OkStatus();
}

static absl::StatusOr<size_t> findPosition(absl::string_view key,
                                           Arguments arguments) {
  std::vector<std::string> names = listNames(arguments);
  int64_t position = 0;
  if (parseNumber(key, position) && position < std::ssize(arguments))
    return position;
  if (std::optional<size_t> found = findMeant(names, key))
    return *found;
  std::erase(names, "");
  return absl::InvalidArgumentError(
      absl::StrCat("expected a position below ", arguments.size(),
                   names.empty() ? ", as the arguments have no names"
                                 : " or one of the names " + quoteNames(names),
                   ", but got ", quoteName(key)));
}

absl::Status treadle::applyShapes(absl::Span<const std::string> shapes,
                                  Arguments arguments) {
  std::vector<bool> isGiven(arguments.size());
  auto apply = [&](absl::string_view shape) -> absl::Status {
    size_t equals = shape.rfind('=');
    if (equals == absl::string_view::npos)
      return absl::InvalidArgumentError(
          "expected ARG=SIZES, as in 0=1..64x128");
    TREADLE_ASSIGN_OR_RETURN(size_t position,
                             findPosition(shape.substr(0, equals), arguments));
    if (isGiven[position])
      return absl::InvalidArgumentError(
          labelArray("argument", position, arguments[position].name) +
          " has been given a shape already");
    isGiven[position] = true;
    TREADLE_RETURN_IF_ERROR(
        parseSizes(shape.substr(equals + 1), arguments[position]));
    return checkDeclared(arguments[position], position);
  };
  for (const std::string &shape : shapes)
    if (absl::Status status = apply(shape); !status.ok())
      return absl::InvalidArgumentError(
          absl::StrCat("the shape ", quoteName(shape), ": ", status.message()));
  return absl::OkStatus();
}

//===----------------------------------------------------------------------===//
// Weights and inputs
//===----------------------------------------------------------------------===//

/// Specialises an argument to an array, unless it has been given sizes.
static void specialize(ProgramArgument &argument, const Shape &shape) {
  if (argument.greatestSizes.empty())
    argument.leastSizes = argument.greatestSizes = {
        shape.getDimensions().begin(), shape.getDimensions().end()};
}

static absl::Status markWeights(const Weights &weights, Arguments arguments) {
  // IR from an earlier compilation has had its weights chosen.
  if (llvm::any_of(arguments, std::mem_fn(&ProgramArgument::isWeight)))
    return absl::OkStatus();
  TREADLE_ASSIGN_OR_RETURN(std::vector<std::string> arrays,
                           weights.match(listNames(arguments)));
  for (auto [position, argument] : llvm::enumerate(arguments)) {
    const std::string &array = arrays[position];
    if (array.empty())
      continue;
    argument.isWeight = true;
    if (array == namePosition(position))
      argument.name = array;
    TREADLE_ASSIGN_OR_RETURN(Shape shape, weights.getFile().getShape(array));
    specialize(argument, shape);
  }
  return absl::OkStatus();
}

bool treadle::arePositions(absl::Span<const std::string> names) {
  std::set<absl::string_view> all(names.begin(), names.end());
  for (size_t i = 0; i < names.size(); ++i)
    if (!all.contains(namePosition(i)))
      return false;
  return true;
}

absl::StatusOr<std::vector<std::optional<size_t>>>
treadle::matchInputs(llvm::ArrayRef<ProgramArgument> arguments,
                     absl::Span<const std::string> given) {
  ArrayNames names(given);
  bool isByPosition = arePositions(given);
  std::vector<std::optional<size_t>> matches;
  std::vector<std::string> wanted;
  std::map<size_t, size_t> argumentOfArray;
  for (auto [position, argument] : llvm::enumerate(arguments)) {
    if (argument.isWeight)
      continue;
    wanted.push_back(argument.name.empty() ? namePosition(position)
                                           : argument.name);
    matches.push_back(isByPosition ? names.find("", matches.size())
                                   : names.find(argument.name, position));
    if (!matches.back())
      continue;
    if (size_t first =
            argumentOfArray.emplace(*matches.back(), position).first->second;
        first != position)
      return absl::InvalidArgumentError(absl::StrCat(
          "the input ", quoteName(given[*matches.back()]), " could be ",
          labelArray("argument", first, arguments[first].name), " or ",
          labelArray("argument", position, argument.name),
          "; give the array the argument's whole name"));
  }
  if (isByPosition) {
    if (wanted.size() != arguments.size() && !given.empty() &&
        given.size() != wanted.size())
      return absl::InvalidArgumentError(
          absl::StrCat("expected ", wanted.size(),
                       " inputs, for the arguments that the weights lack (",
                       quoteNames(wanted), "), but got ", given.size()));
    return matches;
  }
  for (const ProgramArgument &argument : arguments)
    if (std::optional<size_t> found = names.find(argument.name);
        argument.isWeight && found && !argumentOfArray.contains(*found))
      return absl::InvalidArgumentError(
          absl::StrCat("the input ", quoteName(given[*found]),
                       " is also one of the weights"));
  return matches;
}

absl::Status treadle::describeArguments(const BuildOptions &options,
                                        Arguments arguments) {
  TREADLE_RETURN_IF_ERROR(applyShapes(options.shapes, arguments));
  if (options.weights)
    TREADLE_RETURN_IF_ERROR(markWeights(*options.weights, arguments));
  std::vector<Shape> inputs =
      Shape::tuple(options.argumentShapes.value_or(options.inputShapes))
          .getLeaves();
  std::vector<std::string> names;
  for (size_t i = 0; i < inputs.size(); ++i)
    names.push_back(!options.argumentShapes && i < options.inputNames.size()
                        ? options.inputNames[i]
                        : namePosition(i));
  TREADLE_ASSIGN_OR_RETURN(auto matches, matchInputs(arguments, names));
  auto next = matches.begin();
  for (ProgramArgument &argument : arguments) {
    if (std::optional<size_t> match =
            argument.isWeight ? std::nullopt : *next++)
      specialize(argument, inputs[*match]);
    // Each run cuts whole arrays into shards, so nothing can be packed. The
    // runtime binds them as they are.
    if (options.weights && options.partitions != 1)
      argument.isWeight = false;
  }
  return absl::OkStatus();
}

std::vector<ProgramArgument>
treadle::listArguments(const Executable &executable) {
  const TreadleExecutable &descriptor = executable.getDescriptor();
  std::map<size_t, ProgramArgument> byPosition;
  for (int64_t i = 0; i < descriptor.numArguments; ++i)
    byPosition[executable.getSourcePosition(i)].name =
        std::string(executable.getArgumentName(i));
  for (const TreadleWeight &weight :
       absl::MakeSpan(descriptor.weights, descriptor.numWeights))
    byPosition[weight.position] = {
        .name = weight.name, .declaredSizes = {}, .isWeight = true};
  auto all = llvm::make_second_range(byPosition);
  return {all.begin(), all.end()};
}
