//===- VectorMath.h - Finds the functions that generated code calls -------===//

#ifndef TREADLE_RUNTIME_BUNDLED_VECTORMATH_H
#define TREADLE_RUNTIME_BUNDLED_VECTORMATH_H

#include <string_view>

namespace treadle {

/// Returns the address of one of SLEEF's functions, or null. The dynamic linker
/// cannot find those that are linked into a program or a plugin.
void *findVectorFunction(std::string_view name);

} // namespace treadle

#endif // TREADLE_RUNTIME_BUNDLED_VECTORMATH_H
