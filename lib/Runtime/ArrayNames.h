//===- ArrayNames.h - Finds a program's arrays in a file's ----------------===//

#ifndef TREADLE_RUNTIME_ARRAYNAMES_H
#define TREADLE_RUNTIME_ARRAYNAMES_H

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

#include <map>
#include <optional>
#include <string>

namespace treadle {

/// The names that a caller gives to arrays. Weights.h lists the spellings that
/// match a name of the program's.
class ArrayNames {
public:
  explicit ArrayNames(absl::Span<const std::string> given);

  /// Returns which of the given names is the closest spelling of `name`, if
  /// just one is.
  std::optional<size_t> find(absl::string_view name) const;
  /// Like `find`, and failing that, looks for the name of the position.
  std::optional<size_t> find(absl::string_view name, size_t position) const;

private:
  std::map<std::string, size_t> exact;
  /// Empty where two names differ only in their punctuation.
  std::map<std::string, std::optional<size_t>> dotted;
};

/// As in "arr_3", which is how NumPy names an array that it saves by position.
std::string namePosition(size_t position);

/// Returns which of `names` the caller means by `given`, if exactly one fits
/// best.
std::optional<size_t> findMeant(absl::Span<const std::string> names,
                                absl::string_view given);

/// Prepares a name for a message, with escapes for any control characters.
std::string escapeName(absl::string_view name);
std::string quoteName(absl::string_view name);
/// Lists the first few.
std::string quoteNames(absl::Span<const std::string> names);
/// As in "argument 2 ('mask')", or without the name if that is empty.
std::string labelArray(absl::string_view role, size_t position,
                       absl::string_view name);

} // namespace treadle

#endif // TREADLE_RUNTIME_ARRAYNAMES_H
