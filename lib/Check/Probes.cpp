//===- Probes.cpp - Check a program's first run ---------------------------===//

#include "Check/Probes.h"

#include "Check/KernelCheck.h"
#include "Check/RewriteCheck.h"
#include "Codegen/SourceSummary.h"
#include "Dialect/PlainText.h"
#include "Dialect/Treadle/Transforms/StorageTypes.h"
#include "Runtime/Checking.h"
#include "Runtime/Run.h"
#include "Runtime/StatusMacros.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinDialect.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>
#include <mutex>

using namespace mlir;

namespace treadle::check {

enum class Moment : int64_t { Start, BeforeKernel, AfterKernel, End };

llvm::Expected<Settings> Settings::read() {
  Settings settings;
  for (StringRef word : llvm::split(getCheckVariable(), ',')) {
    if (!llvm::is_contained<StringRef>({"", "1", "nan", "inf", "all", "brief"},
                                       word))
      return llvm::createStringError(
          "TREADLE_CHECK: expected 0, 1, or a list of nan, inf, all and brief, "
          "but got '" +
          escapeControls(word) + "'");
    settings.findsNaN |= word == "nan";
    settings.findsInfinity |= word == "inf";
    settings.isExhaustive |= word == "all";
    settings.writesReproducer &= word != "brief";
  }
  return settings;
}

/// Lists the ops that have probes, each with its fusion if it is a dispatch.
static SmallVector<std::pair<Operation *, FusionOp>>
listProbed(ModuleOp module) {
  SymbolTable symbols(module);
  SmallVector<std::pair<Operation *, FusionOp>> probed;
  symbols.lookup("main")->walk([&](Operation *op) {
    if (auto dispatch = dyn_cast<exec::DispatchOp>(op))
      probed.emplace_back(
          op, symbols.lookup<exec::KernelOp>(dispatch.getKernel()).getFusion());
    else if (auto call = dyn_cast<exec::CallOp>(op);
             call && !call.getHasEffects())
      probed.emplace_back(op, nullptr);
  });
  return probed;
}

//===----------------------------------------------------------------------===//
// Compiling
//===----------------------------------------------------------------------===//

static std::string writeBytecode(ModuleOp module) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  (void)writeBytecodeToFile(module, stream);
  return bytes;
}

static void insertProbes(ModuleOp module,
                         ArrayRef<NamedAttribute> description) {
  auto main = module.lookupSymbol<exec::ProgramOp>("main");
  OpBuilder b = OpBuilder::atBlockBegin(main.getBody());
  std::random_device entropy;
  int64_t program = std::uniform_int_distribution<int64_t>()(entropy);
  auto insert = [&](Moment moment, size_t site, ValueRange buffers,
                    TypeRange types, NamedAttrList config = {}) {
    config.set("program", b.getI64IntegerAttr(program));
    config.set("moment", b.getI64IntegerAttr(llvm::to_underlying(moment)));
    config.set("site", b.getI64IntegerAttr(static_cast<int64_t>(site)));
    exec::CallOp::create(b, b.getUnknownLoc(), kProbeTarget, buffers, {},
                         config.getDictionary(b.getContext()),
                         b.getFunctionType(types, {}), /*has_effects=*/true);
  };

  ValueRange parameters = main.getBody()->getArguments();
  Values arguments;
  SmallVector<Type> types;
  for (auto input : main.getInputs().getAsRange<exec::ParameterAttr>()) {
    arguments.push_back(
        parameters[input.getAliases() < 0
                       ? arguments.size()
                       : main.getInputs().size() + input.getAliases()]);
    types.push_back(input.getType());
  }
  insert(Moment::Start, 0, arguments, types, description);
  for (auto [site, probed] : llvm::enumerate(listProbed(module))) {
    Operation *op = probed.first;
    FunctionType type = getBufferTypes(op, probed.second);
    b.setInsertionPoint(op);
    insert(Moment::BeforeKernel, site,
           op->getOperands().take_front(type.getNumInputs()), type.getInputs());
    b.setInsertionPointAfter(op);
    insert(Moment::AfterKernel, site,
           op->getOperands().drop_front(type.getNumInputs()),
           type.getResults());
  }
  b.setInsertionPointToEnd(main.getBody());
  insert(Moment::End, 0, {}, {});
}

static bool hasForeignOps(ModuleOp module) {
  return module
      .walk([](Operation *op) {
        return isa_and_present<BuiltinDialect, func::FuncDialect,
                               TreadleDialect>(op->getDialect())
                   ? WalkResult::advance()
                   : WalkResult::interrupt();
      })
      .wasInterrupted();
}

llvm::Error addProbes(CompileOptions &options, StringRef programName) {
  if (getCheckVariable().empty())
    return llvm::Error::success();
  if (llvm::Expected<Settings> settings = Settings::read(); !settings)
    return settings.takeError();
  if (options.platform != "cpu")
    return llvm::Error::success();
  options.afterStage = [sharded = std::make_shared<std::string>(),
                        name = programName.str(), target = options.targetCpu,
                        limit = options.arenaLimit](StringRef stage,
                                                    Operation *op) {
    auto module = cast<ModuleOp>(op);
    Builder b(module);
    if (stage == getStageName(Stage::Shard) && !hasForeignOps(module)) {
      markLoops(module);
      *sharded = writeBytecode(module);
    }
    if (stage == getStageName(Stage::Buffers) && !sharded->empty())
      insertProbes(module,
                   {{"name", b.getStringAttr(module.getName().value_or(name))},
                    {"sharded", b.getStringAttr(std::exchange(*sharded, ""))},
                    {"planned", b.getStringAttr(writeBytecode(module))},
                    {"target_cpu", b.getStringAttr(target)},
                    {"arena_limit", b.getI64IntegerAttr(limit)}});
  };
  return llvm::Error::success();
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

namespace {
/// The check of one device's run.
class RunCheck {
public:
  absl::Status start(const CallFrame &frame);
  absl::Status probe(Moment moment, int64_t site, const CallFrame &frame);

private:
  absl::Status report(const std::optional<Finding> &finding);
  void summarize(bool isDivided);

  MLIRContext context{MLIRContext::Threading::DISABLED};
  std::string name;
  Settings settings;
  CompileOptions options;
  OwningOpRef<ModuleOp> sharded, planned;
  /// What the summary says about the rewrites.
  std::string rewrites;
  std::vector<KernelCheck> kernels;
};

/// What the probes of one compiled program share.
class ProgramCheck {
public:
  absl::Status probe(Moment moment, int64_t site, const CallFrame &frame);

private:
  struct FirstRun {
    const Run *run;
    /// Null once the run has ended.
    std::shared_ptr<RunCheck> check;
  };

  std::mutex mutex;
  std::map<int, FirstRun> byMember;
};
} // namespace

absl::Status RunCheck::report(const std::optional<Finding> &finding) {
  if (!finding)
    return absl::OkStatus();
  std::string text =
      codegen::describeSource(finding->loc) + ": " + finding->description;
  if (!finding->stage)
    return absl::OutOfRangeError(text);
  text += llvm::formatv(
      "\nThis is a fault of Treadle's. The first stage that goes wrong is "
      "'{0}'{1}.",
      getStageName(*finding->stage),
      finding->stage == Stage::Kernels ? ", or the lowering of its code" : "");
  if (settings.writesReproducer && finding->culprit)
    text += "\n" + writeReproducer(*finding, options);
  return absl::InternalError(text);
}

absl::Status RunCheck::start(const CallFrame &frame) {
  llvm::Expected<Settings> words = Settings::read();
  if (!words)
    return absl::InvalidArgumentError(toString(words.takeError()));
  settings = *words;
  auto getText = [&](const char *key) {
    absl::string_view text = frame.site.getString(key).value_or("");
    return StringRef(text.data(), text.size());
  };
  name = escapeControls(getText("name"));
  if (frame.run.getDescriptor().replicas *
          frame.run.getDescriptor().partitions >
      1)
    name += " on device " + std::to_string(frame.run.member);
  options.targetCpu = getText("target_cpu");
  options.arenaLimit = frame.site.getScalar<int64_t>("arena_limit").value_or(0);
  context.loadDialect<exec::ExecDialect, func::FuncDialect>();
  context.printOpOnDiagnostic(false);
  // That the planned program is valid is part of what is checked.
  ParserConfig config(&context, /*verifyAfterParse=*/false);
  sharded = parseSourceString<ModuleOp>(getText("sharded"), config);
  planned = parseSourceString<ModuleOp>(getText("planned"), config);
  if (!sharded || !planned)
    return absl::DataLossError("the program's IR cannot be read");

  RewriteCheck check(*sharded, *planned, options);
  TREADLE_RETURN_IF_ERROR(report(check.run(frame.getBuffers(), settings)));
  rewrites = check.obstacle.empty()
                 ? "the rewrites agree with the source"
                 : "the rewrites were not checked, as " + check.obstacle;
  if (check.isSensitive)
    rewrites += " within its sensitivity to rounding";
  if (check.hasEndedLoops)
    rewrites += llvm::formatv(", with loops ended after {0} trips", kMaxTrips);
  for (auto [op, fusion] : listProbed(*planned))
    kernels.emplace_back(op, fusion, settings);
  return absl::OkStatus();
}

void RunCheck::summarize(bool isDivided) {
  std::map<std::string, int64_t> unchecked;
  int64_t numRun = 0, numIdle = 0, numCompared = 0, numUnbounded = 0;
  for (const KernelCheck &kernel : kernels) {
    ++(kernel.runs == 0          ? numIdle
       : kernel.obstacle.empty() ? numRun
                                 : unchecked[kernel.obstacle]);
    numCompared += kernel.numCompared;
    numUnbounded += kernel.numUnbounded;
  }
  planned->walk([&](exec::CallOp call) {
    if (call.getHasEffects() && call.getTarget() != TREADLE_FINISH_COLLECTIVE)
      ++unchecked["call " + call.getTarget().str()];
  });
  if (numIdle != 0)
    unchecked["kernel that did not run"] = numIdle;
  if (numUnbounded != 0)
    unchecked[llvm::formatv("element, of {0}, that may have any value",
                            numCompared)] = numUnbounded;
  std::string text = llvm::formatv(
      "treadle: checked {0}: {1} {2} with the reference, and {3}.\n", name,
      numRun, numRun == 1 ? "kernel agrees" : "kernels agree", rewrites);
  for (const auto &[what, count] : unchecked)
    text += llvm::formatv("  not checked: {0} x {1}\n", count,
                          escapeControls(what));
  if (isDivided)
    text += "  not checked: how the program was divided between devices\n";
  if (!findOpsOn(sharded->lookupSymbol<func::FuncOp>("main"), [](Type type) {
         return isComplex(type) || isSmall(type);
       }).empty())
    text += "  not checked: how complex and small types were expanded\n";
  llvm::errs() << text;
}

absl::Status RunCheck::probe(Moment moment, int64_t site,
                             const CallFrame &frame) {
  if (moment == Moment::Start)
    return start(frame);
  if (moment == Moment::AfterKernel)
    return report(kernels.at(site).after(frame.getBuffers()));
  if (moment == Moment::BeforeKernel)
    kernels.at(site).before(frame.getBuffers());
  else
    summarize(frame.run.getDescriptor().partitions > 1);
  return absl::OkStatus();
}

absl::Status ProgramCheck::probe(Moment moment, int64_t site,
                                 const CallFrame &frame) {
  std::unique_lock lock(mutex);
  auto [entry, isNew] = byMember.try_emplace(frame.run.member, &frame.run);
  FirstRun &first = entry->second;
  if (first.run != &frame.run)
    return absl::OkStatus();
  // A later run may have the address of a first one that failed.
  if (moment == Moment::Start)
    first.check = isNew ? std::make_shared<RunCheck>() : nullptr;
  std::shared_ptr<RunCheck> check = first.check;
  if (moment == Moment::End)
    first.check.reset();
  lock.unlock();
  return check ? check->probe(moment, site, frame) : absl::OkStatus();
}

static absl::StatusOr<CallHandler> bindProbe(const CallSite &call) {
  TREADLE_ASSIGN_OR_RETURN(int64_t program, call.getScalar<int64_t>("program"));
  TREADLE_ASSIGN_OR_RETURN(int64_t moment, call.getScalar<int64_t>("moment"));
  TREADLE_ASSIGN_OR_RETURN(int64_t site, call.getScalar<int64_t>("site"));
  static std::mutex mutex;
  static auto &all = *new std::map<int64_t, std::weak_ptr<ProgramCheck>>;
  std::lock_guard lock(mutex);
  std::shared_ptr<ProgramCheck> check = all[program].lock();
  if (!check) {
    std::erase_if(all,
                  [](const auto &entry) { return entry.second.expired(); });
    all[program] = check = std::make_shared<ProgramCheck>();
  }
  return [=](const CallFrame &frame) {
    // A finding has a place of its own, so it is not put down to the probe.
    if (absl::Status status =
            check->probe(static_cast<Moment>(moment), site, frame);
        !status.ok())
      frame.run.fail(status);
    return absl::OkStatus();
  };
}

void registerProbes() {
  static std::once_flag once;
  std::call_once(once,
                 [] { registerCall(kProbeTarget, bindProbe).IgnoreError(); });
}

} // namespace treadle::check
