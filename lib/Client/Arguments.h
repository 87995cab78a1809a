//===- Arguments.h - Matches what a caller gives to arguments -------------===//

#ifndef TREADLE_CLIENT_ARGUMENTS_H
#define TREADLE_CLIENT_ARGUMENTS_H

#include "Compiler/Compiler.h"
#include "treadle/Client/Client.h"

namespace treadle {

/// Fills in the sizes, and the weights, that the options give.
absl::Status
describeArguments(const BuildOptions &options,
                  llvm::MutableArrayRef<ProgramArgument> arguments);
/// The part of that which reads each ARG=SIZES.
absl::Status applyShapes(absl::Span<const std::string> shapes,
                         llvm::MutableArrayRef<ProgramArgument> arguments);

/// Whether the names are arr_0 to arr_N, in any order.
bool arePositions(absl::Span<const std::string> names);

/// Returns, for each argument that is not a weight, which of the `given` arrays
/// it is. Arrays by position count only those arguments. Arrays that match no
/// argument are passed over, as a program may have dropped those it does not
/// use.
absl::StatusOr<std::vector<std::optional<size_t>>>
matchInputs(llvm::ArrayRef<ProgramArgument> arguments,
            absl::Span<const std::string> given);

/// The names of an executable's arguments and weights, in the source's order.
std::vector<ProgramArgument> listArguments(const Executable &executable);

} // namespace treadle

#endif // TREADLE_CLIENT_ARGUMENTS_H
