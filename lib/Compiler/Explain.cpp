//===- Explain.cpp - A report on what a program becomes -------------------===//

#include "Compiler/Explain.h"

#include "Codegen/KernelSummary.h"
#include "Dialect/Treadle/Transforms/FusionAnalysis.h"
#include "Runtime/Quantities.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace treadle;
using namespace treadle::codegen;

static constexpr size_t kMostListedBuffers = 20;

namespace {

template <typename T>
using ByText = llvm::MapVector<std::string, T, llvm::StringMap<unsigned>>;

/// A tensor in the arena, and the steps of the program between which it lives.
struct Lifetime {
  Value tensor;
  int64_t offset, first, last;
};

class Report {
public:
  void addRemark(Location loc, StringRef text) {
    remarks.emplace_back(describeSource(loc), text);
  }
  std::string write(func::FuncOp main);

private:
  void visit(Block &block, bool isInLoop);
  void addStep(Operation *op, bool isInLoop);
  std::vector<Lifetime> getLifetimes();
  void writeMemory(raw_ostream &os, func::FuncOp main);

  std::vector<std::pair<std::string, std::string>> remarks;
  /// By source, each distinct line and how often it occurs.
  ByText<ByText<int64_t>> lines;
  Work total;
  int64_t numKernels = 0, numCalls = 0;
  std::vector<Operation *> steps;
  /// The last step of each op, with all that it contains.
  DenseMap<Operation *, int64_t> ends;
};

} // namespace

static std::string formatBytes(int64_t bytes) {
  return formatQuantity(static_cast<double>(bytes), "B");
}

static std::string getSource(Operation *op) {
  auto fusion = dyn_cast<FusionOp>(op);
  return describeSource(fusion ? getKernelLocation(fusion) : op->getLoc());
}

static std::string describeCall(ExternalCallOp call) {
  std::string text = call.getTarget().str();
  for (Value operand : call.getOperands())
    text += " " + describeTensor(operand);
  if (call.getNumResults() != 0)
    text += " ->";
  for (Value result : call.getResults())
    text += " " + describeTensor(result);
  return text;
}

void Report::addStep(Operation *op, bool isInLoop) {
  Work work = countWork(op);
  double flops = work.flops + work.transcendentals;
  total.flops += flops;
  total.bytes += work.bytes;
  auto fusion = dyn_cast<FusionOp>(op);
  ++(fusion ? numKernels : numCalls);
  std::string line = llvm::formatv(
      "{0,-6} {1,10} {2,8}  {3}{4}", fusion ? "kernel" : "call",
      fusion ? formatQuantity(flops, "FLOP") : "",
      formatQuantity(work.bytes, "B"),
      fusion ? describeKernel(fusion) : describeCall(cast<ExternalCallOp>(op)),
      isInLoop ? ", on each trip of a loop" : "");
  ++lines[getSource(op)][line];
}

void Report::visit(Block &block, bool isInLoop) {
  for (Operation &op : block) {
    steps.push_back(&op);
    if (isa<FusionOp, ExternalCallOp>(op))
      addStep(&op, isInLoop);
    else
      for (Region &region : op.getRegions())
        visit(region.front(), isInLoop || isa<WhileOp>(op));
    ends[&op] = std::ssize(steps) - 1;
  }
}

std::vector<Lifetime> Report::getLifetimes() {
  std::vector<Lifetime> lifetimes;
  for (auto [step, op] : llvm::enumerate(steps)) {
    auto buffers = op->getAttrOfType<ArrayAttr>(kBuffersAttrName);
    if (!buffers)
      continue;
    for (auto [result, buffer] :
         llvm::zip(op->getResults(), buffers.getAsRange<BufferAttr>())) {
      if (buffer.getKind() != BufferKind::Arena || getByteSize(result) == 0)
        continue;
      int64_t last = ends.at(op);
      for (Operation *user : result.getUsers())
        last = std::max(last,
                        ends.at(op->getBlock()->findAncestorOpInBlock(*user)));
      lifetimes.push_back(
          {result, buffer.getPosition(), static_cast<int64_t>(step), last});
    }
  }
  return lifetimes;
}

/// Tensors at one offset at one time are the same memory, and count once.
static int64_t findPeak(ArrayRef<Lifetime> lifetimes) {
  struct Change {
    int64_t step, count, offset, bytes;
    auto operator<=>(const Change &) const = default;
  };
  std::vector<Change> changes;
  for (const Lifetime &lifetime : lifetimes) {
    int64_t bytes = getByteSize(lifetime.tensor);
    changes.push_back({lifetime.first, 1, lifetime.offset, bytes});
    changes.push_back({lifetime.last + 1, -1, lifetime.offset, bytes});
  }
  llvm::sort(changes);
  DenseMap<std::pair<int64_t, int64_t>, int64_t> holders;
  int64_t alive = 0, most = 0, peak = 0;
  for (const Change &change : changes) {
    int64_t &count = holders[{change.offset, change.bytes}];
    count += change.count;
    if (count == std::max<int64_t>(change.count, 0))
      alive += change.count * change.bytes;
    if (alive > most)
      std::tie(most, peak) = std::pair(alive, change.step);
  }
  return peak;
}

void Report::writeMemory(raw_ostream &os, func::FuncOp main) {
  auto sumBytes = [](auto tensors) {
    return llvm::sum_of(llvm::map_range(tensors, getByteSize), int64_t{0});
  };
  os << "\nMemory: arguments " << formatBytes(sumBytes(main.getArguments()))
     << ", results "
     << formatBytes(sumBytes(main.front().getTerminator()->getOperands()))
     << ", arena "
     << formatBytes(
            main->getAttrOfType<IntegerAttr>(kArenaBytesAttrName).getInt())
     << '\n';
  std::vector<Lifetime> lifetimes = getLifetimes();
  if (lifetimes.empty())
    return;
  int64_t peak = findPeak(lifetimes);
  DenseSet<int64_t> offsets;
  SmallVector<Value> alive;
  for (const Lifetime &lifetime : lifetimes)
    if (lifetime.first <= peak && peak <= lifetime.last &&
        offsets.insert(lifetime.offset).second)
      alive.push_back(lifetime.tensor);
  llvm::sort(alive, [](Value lhs, Value rhs) {
    return getByteSize(lhs) > getByteSize(rhs);
  });
  os << "Alive in the arena at its peak of "
     << formatBytes(sumBytes(ArrayRef(alive))) << ", at "
     << getSource(steps[peak]) << ":\n";
  for (Value tensor : ArrayRef(alive).take_front(kMostListedBuffers))
    os << llvm::formatv(
        "  {0,8}  {1} of {2}\n", formatBytes(getByteSize(tensor)),
        describeTensor(tensor), getSource(tensor.getDefiningOp()));
  if (alive.size() > kMostListedBuffers)
    os << llvm::formatv(
        "  {0,8}  in {1} smaller tensors\n",
        formatBytes(sumBytes(ArrayRef(alive).drop_front(kMostListedBuffers))),
        alive.size() - kMostListedBuffers);
}

std::string Report::write(func::FuncOp main) {
  visit(main.front(), /*isInLoop=*/false);
  for (const auto &[source, text] : remarks)
    ++lines[source][text];

  std::string text;
  llvm::raw_string_ostream os(text);
  os << llvm::formatv("Kernels: {0}. Calls: {1}. Together {2} and {3}, with "
                      "each loop counted once.\n",
                      numKernels, numCalls, formatQuantity(total.flops, "FLOP"),
                      formatQuantity(total.bytes, "B"));
  for (const auto &[source, entries] : lines) {
    os << '\n' << source << '\n';
    for (const auto &[line, count] : entries) {
      os << "  " << line;
      if (count > 1)
        os << " (" << count << " times)";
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
          program, "buffers", options, [&](Operation *module) {
            text = report.write(
                cast<ModuleOp>(module).lookupSymbol<func::FuncOp>("main"));
          }))
    return error;
  return text;
}
