//===- Explain.cpp - A report on what a program becomes -------------------===//

#include "Compiler/Explain.h"

#include "Codegen/CPU/Grain.h"
#include "Codegen/KernelSummary.h"
#include "Codegen/SourceSummary.h"
#include "Dialect/Exec/IR/Liveness.h"
#include "Dialect/PlainText.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "Runtime/Quantities.h"
#include "treadle/CallTargets.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

static constexpr size_t kMaxListedBuffers = 20;
/// For a loop whose count is unknown. It serves only to rank the lines.
static constexpr double kAssumedTrips = 10;

namespace {

template <typename T>
using ByText = llvm::MapVector<std::string, T, llvm::StringMap<unsigned>>;

/// How often a line of the report occurs, and the cost of all occurrences.
struct Occurrences {
  int64_t count = 0;
  double cost = 0;
};

struct SourceSection {
  ByText<Occurrences> lines;
  double cost = 0;
};

class Report {
public:
  void addRemark(Location loc, StringRef text) {
    remarks.emplace_back(describeSource(loc), text);
  }
  std::string write(Operation *module);

private:
  void addLine(Operation *op, const Work &work, double cost, StringRef kind,
               StringRef flops, const Twine &description);
  void addDispatch(exec::DispatchOp dispatch, exec::KernelOp kernel);
  void addCall(exec::CallOp call);

  std::vector<std::pair<std::string, std::string>> remarks;
  ByText<SourceSection> sections;
  Work total;
  int64_t numKernels = 0, numCalls = 0;
};

} // namespace

static std::string formatBytes(int64_t bytes) {
  return formatQuantity(static_cast<double>(bytes), "B");
}

static std::string getSource(Operation *op) {
  return describeSource(op->getLoc());
}

void Report::addLine(Operation *op, const Work &work, double cost,
                     StringRef kind, StringRef flops,
                     const Twine &description) {
  total.flops += work.flops + work.transcendentals;
  total.bytes += work.bytes;
  bool isInLoop = false;
  for (Operation *outer = op; outer; outer = outer->getParentOp()) {
    if (!isa<exec::WhileOp, exec::RepeatOp>(outer))
      continue;
    auto repeat = dyn_cast<exec::RepeatOp>(outer);
    cost *= repeat ? static_cast<double>(repeat.getTripCount()) : kAssumedTrips;
    isInLoop = true;
  }
  SourceSection &section = sections[getSource(op)];
  Occurrences &occurrences = section.lines[llvm::formatv(
      "{0,-6} {1,10} {2,8}  {3}{4}", kind, flops,
      formatQuantity(work.bytes, "B"), description.str(),
      isInLoop ? ", on each trip of a loop" : "")];
  ++occurrences.count;
  occurrences.cost += cost;
  section.cost += cost;
}

void Report::addDispatch(exec::DispatchOp dispatch, exec::KernelOp kernel) {
  ++numKernels;
  Work work = countWork(kernel.getFusion());
  double cost = work.estimateCost();
  std::string description = describeKernel(kernel.getFusion());
  if (std::optional<StringRef> strategy = kernel.getStrategy())
    description += " (" + strategy->str() + ")";
  if (ArrayAttr launches = kernel.getLaunchesAttr();
      launches && !launches.empty()) {
    if (auto launch = dyn_cast<exec::CpuLaunchAttr>(launches[0])) {
      cost = static_cast<double>(launch.getCost());
      int64_t threads = cpu::getMaxThreads(launch);
      description += threads == 1
                         ? ", 1 thread"
                         : ", up to " + std::to_string(threads) + " threads";
    } else {
      auto blocks =
          llvm::map_to_vector(launches.getAsRange<exec::GpuLaunchAttr>(),
                              [](exec::GpuLaunchAttr each) {
                                return std::to_string(each.getBlocks());
                              });
      description += ", " + llvm::join(blocks, " then ") +
                     (blocks.back() == "1" ? " block" : " blocks");
    }
  }
  addLine(dispatch, work, cost, "kernel",
          formatQuantity(work.flops + work.transcendentals, "FLOP"),
          description);
}

void Report::addCall(exec::CallOp call) {
  if (call.getTarget() == TREADLE_FINISH_COLLECTIVE)
    return;
  ++numCalls;
  std::string text = escapeControls(call.getTarget());
  for (Type operand : call.getType().getInputs())
    text += " " + describeTensor(operand);
  if (!call.getWrites().empty())
    text += " ->";
  for (Type result : call.getType().getResults())
    text += " " + describeTensor(result);
  Work work = countWork(call);
  addLine(call, work, work.estimateCost(), "call", "", text);
}

static void writeMemory(raw_ostream &os, exec::ProgramOp main) {
  auto sumBuffers = [](ValueRange buffers) {
    return formatBytes(llvm::sum_of(
        llvm::map_range(buffers, exec::getBufferBytes), int64_t{0}));
  };
  ValueRange parameters = main.getBody()->getArguments();
  size_t numInputs = main.getInputs().size();
  os << "\nMemory: arguments " << sumBuffers(parameters.take_front(numInputs))
     << ", results " << sumBuffers(parameters.drop_front(numInputs))
     << ", arena " << formatBytes(main.getArenaBytes()) << '\n';
  exec::Liveness liveness(main);
  if (liveness.ranges.empty())
    return;
  exec::Peak peak = exec::findPeak(liveness.ranges);
  SmallVector<Value> alive(peak.alive.begin(), peak.alive.end());
  os << "Alive in the arena at its peak of " << sumBuffers(alive) << ", at "
     << getSource(liveness.steps[peak.step]) << ":\n";
  for (Value buffer : ArrayRef(alive).take_front(kMaxListedBuffers)) {
    auto temporary = buffer.getDefiningOp<exec::TemporaryOp>();
    os << llvm::formatv("  {0,8}  {1} of {2}\n", sumBuffers(buffer),
                        describeTensor(temporary.getTensorType()),
                        getSource(temporary));
  }
  if (alive.size() > kMaxListedBuffers)
    os << llvm::formatv(
        "  {0,8}  in {1} smaller tensors\n",
        sumBuffers(ArrayRef(alive).drop_front(kMaxListedBuffers)),
        alive.size() - kMaxListedBuffers);
}

/// Entries of equal cost stay in the order of the program.
template <typename T>
static auto rankByCost(const ByText<T> &entries) {
  auto ranked = llvm::to_vector(llvm::make_pointer_range(entries));
  llvm::sort(ranked, [](const auto *lhs, const auto *rhs) {
    return std::pair(-lhs->second.cost, lhs) <
           std::pair(-rhs->second.cost, rhs);
  });
  return ranked;
}

std::string Report::write(Operation *module) {
  SymbolTable symbols(module);
  auto main = symbols.lookup<exec::ProgramOp>("main");
  main.walk([&](Operation *op) {
    if (auto call = dyn_cast<exec::CallOp>(op))
      addCall(call);
    else if (auto dispatch = dyn_cast<exec::DispatchOp>(op))
      addDispatch(dispatch,
                  symbols.lookup<exec::KernelOp>(dispatch.getKernel()));
  });
  for (const auto &[source, text] : remarks)
    ++sections[source].lines[text].count;

  std::string text;
  llvm::raw_string_ostream os(text);
  os << llvm::formatv("Kernels: {0}. Calls: {1}. Together {2} and {3}, with "
                      "each loop counted once.\n",
                      numKernels, numCalls, formatQuantity(total.flops, "FLOP"),
                      formatQuantity(total.bytes, "B"));
  for (const auto *section : rankByCost(sections)) {
    os << '\n' << section->first << '\n';
    for (const auto *entry : rankByCost(section->second.lines)) {
      const auto &[line, occurrences] = *entry;
      os << "  " << line;
      if (occurrences.count > 1)
        os << " (" << occurrences.count << " times)";
      os << '\n';
    }
  }
  writeMemory(os, main);
  return text;
}

llvm::Expected<std::string> treadle::explain(Program program,
                                             CompileOptions options) {
  Report report;
  std::string text;
  options.onRemark = [&](const Diagnostic &remark) {
    report.addRemark(remark.getLocation(), remark.str());
  };
  if (llvm::Error error = inspectAfterStage(
          program, "kernels", options,
          [&](Operation *module) { text = report.write(module); }))
    return error;
  return text;
}
