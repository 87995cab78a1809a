//===- ProcessTag.h - Which process made an object ------------------------===//

#ifndef TREADLE_RUNTIME_PROCESSTAG_H
#define TREADLE_RUNTIME_PROCESSTAG_H

#include <cstdint>

namespace treadle {

/// A child of `fork` has a copy of each object, but none of the threads that
/// worked on it. This tells such a copy from an object of the child's own.
class ProcessTag {
public:
  bool isInherited() const { return forks != countForks(); }

private:
  /// Counts the forks between the process that loaded the runtime and this one.
  static uint32_t countForks();

  uint32_t forks = countForks();
};

} // namespace treadle

#endif // TREADLE_RUNTIME_PROCESSTAG_H
