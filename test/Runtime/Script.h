//===- Script.h - Programs for several devices, written by hand -----------===//

#ifndef TREADLE_TEST_RUNTIME_SCRIPT_H
#define TREADLE_TEST_RUNTIME_SCRIPT_H

#include "Fixture.h"
#include "treadle/CallTargets.h"

#include <array>
#include <deque>

namespace treadle::test {

using Groups = std::vector<std::vector<int64_t>>;

/// An executable whose entry point is a function with captures.
struct Script {
  /// By default it makes every call, from the arguments to the results.
  Script(std::vector<Shape> arguments, std::vector<Shape> results);

  /// A call's arrays are those of the program, unless it only sends or
  /// receives.
  Script &add(const char *target, const Groups &groups,
              const char *reduction = "");
  /// The script must outlive its runs.
  std::shared_ptr<const TreadleExecutable> finish();

  /// Is given the run's device, as collectives number them.
  std::function<void(TreadleContext *, int member)> body;
  TreadleExecutable descriptor;

private:
  std::vector<Shape> shapes;
  std::vector<TreadleTensorType> types;
  std::deque<std::vector<int64_t>> numbers;
  std::deque<std::array<TreadleCallAttribute, 3>> configs;
  std::vector<TreadleExternalCall> calls;
};

/// Makes a call from the program's arguments to its results.
inline void makeCall(TreadleContext *context, int64_t index) {
  // The runtime keeps the results right after the arguments.
  context->call(context, index, context->arguments);
}

} // namespace treadle::test

#endif // TREADLE_TEST_RUNTIME_SCRIPT_H
