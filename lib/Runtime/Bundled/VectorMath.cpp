//===- VectorMath.cpp - Finds the functions that generated code calls -----===//

#include "Runtime/Bundled/VectorMath.h"

#include <utility>

#define TREADLE_FOR_EACH_WIDTH(apply, name, bound)                             \
  apply(Sleef_##name##f4_##bound##sse2) apply(Sleef_##name##d2_##bound##sse2)  \
      apply(Sleef_##name##f8_##bound##avx2)                                    \
          apply(Sleef_##name##d4_##bound##avx2)                                \
              apply(Sleef_##name##f16_##bound##avx512f)                        \
                  apply(Sleef_##name##d8_##bound##avx512f)

// Only their addresses are needed, and sleef.h declares each only to code that
// is compiled for its instruction set.
#define TREADLE_DECLARE(symbol) extern "C" void symbol();
#define TREADLE_VECTOR_FUNCTION(name, bound, own)                              \
  TREADLE_FOR_EACH_WIDTH(TREADLE_DECLARE, name, bound)
#include "Runtime/Bundled/VectorMath.def"

void *treadle::findVectorFunction(std::string_view name) {
  static constexpr std::pair<std::string_view, void (*)()> kFunctions[] = {
#define TREADLE_LIST(symbol) {#symbol, symbol},
#define TREADLE_VECTOR_FUNCTION(name, bound, own)                              \
  TREADLE_FOR_EACH_WIDTH(TREADLE_LIST, name, bound)
#include "Runtime/Bundled/VectorMath.def"
  };
  for (auto [known, function] : kFunctions)
    if (known == name)
      return reinterpret_cast<void *>(function);
  return nullptr;
}
