//===- Checking.h - What the runtime knows of TREADLE_CHECK ---------------===//

#ifndef TREADLE_RUNTIME_CHECKING_H
#define TREADLE_RUNTIME_CHECKING_H

#include <cstdlib>
#include <string_view>

namespace treadle {

/// The target of the calls that check a run. The client provides it.
inline constexpr char kProbeTarget[] = "treadle.probe";

/// The value of TREADLE_CHECK, or nothing if checking is off.
inline std::string_view getCheckVariable() {
  const char *value = std::getenv("TREADLE_CHECK");
  return value && value != std::string_view("0") ? value : "";
}

} // namespace treadle

#endif // TREADLE_RUNTIME_CHECKING_H
