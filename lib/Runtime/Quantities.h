//===- Quantities.h - Amounts as people read them -------------------------===//

#ifndef TREADLE_RUNTIME_QUANTITIES_H
#define TREADLE_RUNTIME_QUANTITIES_H

#include <cstdio>
#include <string>

namespace treadle {

/// Three digits and a decimal prefix, as in "1.57 MB".
inline std::string formatQuantity(double amount, const char *unit) {
  static constexpr const char *kPrefixes[] = {"", "k", "M", "G", "T", "P", "E"};
  size_t prefix = 0;
  for (; amount >= 999.5 && prefix + 1 < std::size(kPrefixes); ++prefix)
    amount /= 1000;
  char text[32];
  std::snprintf(text, sizeof(text), "%.3g %s", amount, kPrefixes[prefix]);
  return std::string(text) + unit;
}

} // namespace treadle

#endif // TREADLE_RUNTIME_QUANTITIES_H
