//===- PassStatistics.cpp - Pass statistics with a release MLIR -----------===//
//
// In code that has assertions, as ours does, a statistic is a counter with a
// name. In an MLIR library without them, such as Debian's, it is an empty
// class. That library then neither initialises our statistics nor prints them,
// so this file does both.
//
//===----------------------------------------------------------------------===//

#include "Dialect/PassStatistics.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/Config/abi-breaking.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>
#include <mutex>
#include <new>
#include <string>

using namespace mlir;
namespace cl = llvm::cl;

#ifdef TREADLE_STATISTIC_CONSTRUCTOR
// The linker's `--wrap` sends our calls of Pass::Statistic's constructor to the
// second of these names, and makes the first name the real constructor.
void constructInMLIR(
    Pass::Statistic *statistic, Pass *owner, const char *name,
    const char *description) asm("__real_" TREADLE_STATISTIC_CONSTRUCTOR);
void constructStatistic(
    Pass::Statistic *statistic, Pass *owner, const char *name,
    const char *description) asm("__wrap_" TREADLE_STATISTIC_CONSTRUCTOR);

void constructStatistic(Pass::Statistic *statistic, Pass *owner,
                        const char *name, const char *description) {
  constructInMLIR(statistic, owner, name, description);
  new (statistic) llvm::Statistic(/*DebugType=*/"", name, description);
}
#endif

// An LLVM with assertions has the ABI-breaking checks, and prints statistics.
#if defined(TREADLE_STATISTIC_CONSTRUCTOR) && LLVM_ENABLE_STATS &&             \
    !LLVM_ENABLE_ABI_BREAKING_CHECKS
namespace {
/// Adds up each statistic over all runs of a pass, on all threads.
class StatisticsReport : public PassInstrumentation {
public:
  ~StatisticsReport() override {
    for (const auto &[pass, statistics] : totals) {
      llvm::errs() << pass << "\n";
      for (const auto &[label, value] : statistics)
        llvm::errs() << llvm::formatv("  (S) {0} {1}\n", value, label);
    }
  }

  void runAfterPass(Pass *pass, Operation *) override {
    // The statistics of upstream's passes have no counters.
    if (!pass->getArgument().starts_with("treadle-"))
      return;
    std::scoped_lock lock(mutex);
    for (Pass::Statistic *statistic : pass->getStatistics())
      totals[pass->getArgument().str()][llvm::formatv(
          "{0} - {1}", statistic->getName(), statistic->getDesc())] +=
          statistic->Value.exchange(0);
  }

private:
  std::mutex mutex;
  std::map<std::string, std::map<std::string, uint64_t>> totals;
};
} // namespace

void treadle::addStatisticsReport(PassManager &passes) {
  cl::Option *option =
      cl::getRegisteredOptions().lookup("mlir-pass-statistics");
  if (option && option->getNumOccurrences() != 0)
    passes.addInstrumentation(std::make_unique<StatisticsReport>());
}

#else
void treadle::addStatisticsReport(PassManager &) {}
#endif
