//===- SourceSummary.h - What reports say about an op's origin ------------===//

#ifndef TREADLE_CODEGEN_SOURCESUMMARY_H
#define TREADLE_CODEGEN_SOURCESUMMARY_H

#include "mlir/IR/Location.h"

#include <string>

namespace treadle::codegen {

/// As in "model.py:12:8".
std::string describePlace(mlir::FileLineColRange place);

/// The source line, its nearest caller in the user's own code, and its named
/// scopes, as in "lineax/_solve.py:80 from model.py:12 in step/newton". An op
/// that has no line gives the name of its graph node. The text is one line.
std::string describeSource(mlir::Location loc);

} // namespace treadle::codegen

#endif // TREADLE_CODEGEN_SOURCESUMMARY_H
