//===- ArrayNames.cpp - Finds a program's arrays in a file's --------------===//

#include "Runtime/ArrayNames.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

#include <vector>

using namespace treadle;

/// Spells both "a['b'][0]" and "a/b/0:0" as "a.b.0".
static std::string spellWithDots(absl::string_view name) {
  std::string path = absl::StrReplaceAll(
      absl::StripSuffix(name, ":0"),
      {{"['", "."}, {"']", ""}, {"[", "."}, {"]", ""}, {"/", "."}});
  return std::string(absl::StripPrefix(path, "."));
}

ArrayNames::ArrayNames(absl::Span<const std::string> given) {
  for (size_t i = 0; i < given.size(); ++i) {
    exact.emplace(given[i], i);
    if (auto [entry, isNew] = dotted.emplace(spellWithDots(given[i]), i);
        !isNew)
      entry->second.reset();
  }
}

std::optional<size_t> ArrayNames::find(absl::string_view name) const {
  if (name.empty())
    return std::nullopt;
  if (auto found = exact.find(std::string(name)); found != exact.end())
    return found->second;
  auto found = dotted.find(spellWithDots(name));
  // JAX's names begin with the function's parameter, which a checkpoint of that
  // parameter does not mention.
  if (size_t rootEnd = name.find_first_of("[.");
      found == dotted.end() && rootEnd != absl::string_view::npos)
    found = dotted.find(spellWithDots(name.substr(rootEnd)));
  return found == dotted.end() ? std::nullopt : found->second;
}

std::optional<size_t> ArrayNames::find(absl::string_view name,
                                       size_t position) const {
  std::optional<size_t> found = find(name);
  return found ? found : find(namePosition(position));
}

std::string treadle::namePosition(size_t position) {
  return absl::StrCat("arr_", position);
}

std::optional<size_t> treadle::findMeant(absl::Span<const std::string> names,
                                         absl::string_view given) {
  ArrayNames spelling({std::string(given)});
  std::vector<size_t> whole, withoutRoot;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!spelling.find(names[i]))
      continue;
    if (names[i] == given)
      return i;
    bool isWhole = spellWithDots(names[i]) == spellWithDots(given);
    (isWhole ? whole : withoutRoot).push_back(i);
  }
  const std::vector<size_t> &best = whole.empty() ? withoutRoot : whole;
  return best.size() == 1 ? std::optional(best.front()) : std::nullopt;
}

std::string treadle::escapeName(absl::string_view name) {
  // JAX's names are full of quotes, which are easier to read without escapes.
  return absl::StrReplaceAll(absl::Utf8SafeCEscape(name), {{"\\'", "'"}});
}

std::string treadle::quoteName(absl::string_view name) {
  return "'" + escapeName(name) + "'";
}

std::string treadle::quoteNames(absl::Span<const std::string> names) {
  constexpr size_t kMaxShown = 8;
  std::string text = names.empty() ? "none" : "";
  for (size_t i = 0; i < std::min(names.size(), kMaxShown); ++i)
    absl::StrAppend(&text, i == 0 ? "" : ", ", quoteName(names[i]));
  if (names.size() > kMaxShown)
    absl::StrAppend(&text, " and ", names.size() - kMaxShown, " more");
  return text;
}

std::string treadle::labelArray(absl::string_view role, size_t position,
                                absl::string_view name) {
  return absl::StrCat(role, " ", position,
                      name.empty() ? "" : " (" + quoteName(name) + ")");
}
