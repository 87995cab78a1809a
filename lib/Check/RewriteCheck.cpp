//===- RewriteCheck.cpp - Compare a program before and after its stages ---===//
//
// A kernel can be right and its fusion wrong. The values of a rewritten program
// cannot be matched with those of its source, so the two are evaluated whole,
// and compared where arrays leave them. Both keep the precision of f64
// throughout, so a sum in another order hardly shows.
//
// Some programs amplify even that, or break a tie with it. So before a
// difference counts, the source is evaluated again with the documented errors
// added at random, to see how far those move each element.
//
//===----------------------------------------------------------------------===//

#include "Check/RewriteCheck.h"

#include "Compiler/Diagnostics.h"
#include "Dialect/Treadle/Arrays/Sizes.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "treadle/Dialect/Treadle/Sharding/Passes.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace mlir;

namespace treadle::check {

/// A difference counts once this many random evaluations in a row have each
/// explained less than an eighth of what was left.
static constexpr int kFruitlessEvaluations = 12;
/// An element may differ by this many times its roundoff and its spread.
static constexpr double kMargin = 4;

static Operation *getMain(ModuleOp module) {
  return module.lookupSymbol("main");
}

//===----------------------------------------------------------------------===//
// Arguments
//===----------------------------------------------------------------------===//

namespace {
struct Parameter {
  Type type;
  StringRef name;
  /// For a weight with a layout, the permutation that packs it.
  Integers order;
};
} // namespace

static SmallVector<Parameter> listParameters(Operation *main) {
  SmallVector<Parameter> all;
  auto add = [&](Type type, StringRef name, bool isWeight,
                 DenseI64ArrayAttr layout) {
    all.push_back({getStorageType(type), name, {}});
    if (isWeight && layout)
      llvm::append_range(all.back().order, llvm::reverse(layout.asArrayRef()));
  };
  if (auto program = dyn_cast<exec::ProgramOp>(main)) {
    for (auto input : program.getInputs().getAsRange<exec::ParameterAttr>())
      add(input.getType(), input.getName(), !!input.getWeight(),
          input.getLayout());
    return all;
  }
  auto function = cast<func::FuncOp>(main);
  for (auto [i, type] : llvm::enumerate(function.getArgumentTypes())) {
    auto name = function.getArgAttrOfType<StringAttr>(i, kNameAttrName);
    add(type, name ? name.getValue() : "",
        !!function.getArgAttr(i, kWeightAttrName),
        function.getArgAttrOfType<DenseI64ArrayAttr>(i, kLayoutAttrName));
  }
  return all;
}

/// `treadle-pack-weights` transposes weights, and adds further copies of them
/// before any list of sizes. This gives the source's position of each argument.
static Integers matchParameters(ArrayRef<Parameter> own,
                                ArrayRef<Parameter> source) {
  Integers positions;
  for (auto [i, parameter] : llvm::enumerate(own))
    positions.push_back(
        parameter.order.empty()
            ? static_cast<int64_t>(std::min(i, source.size() - 1))
            : llvm::find_if(source, [&](const Parameter &other) {
                return other.name == parameter.name;
              }) - source.begin());
  return positions;
}

void RewriteCheck::loadArguments(void *const *buffers) {
  SmallVector<Parameter> own = listParameters(getMain(planned));
  SmallVector<Parameter> wanted = listParameters(source.getMain());
  Integers positions = matchParameters(own, wanted);
  for (auto [position, parameter] : llvm::enumerate(wanted)) {
    size_t i = llvm::find(positions, position) - positions.begin();
    RefTensor tensor =
        RefTensor::load(own[i].type, buffers[i], Rounding(Rounding::Unrounded));
    if (own[i].order != parameter.order)
      tensor = tensor.transpose(invertPermutationVector(own[i].order));
    source.arguments.push_back(
        tensor.reshape(cast<ShapedType>(parameter.type).getShape()));
  }
}

RewriteCheck::Outputs RewriteCheck::evaluate(ModuleOp module,
                                             Reference &reference) const {
  SmallVector<Parameter> own = listParameters(getMain(module));
  SmallVector<Parameter> given = listParameters(source.getMain());
  RefTensors tensors;
  for (auto [parameter, position] :
       llvm::zip(own, matchParameters(own, given))) {
    RefTensor &tensor = tensors.emplace_back(source.arguments[position]);
    if (parameter.order != given[position].order)
      tensor = tensor
                   .reshape(lookUp(cast<ShapedType>(parameter.type).getShape(),
                                   invertPermutationVector(parameter.order)))
                   .transpose(parameter.order);
  }
  reference.finishesLoops = source.finishesLoops;
  return reference.runProgram(getMain(module), tensors);
}

//===----------------------------------------------------------------------===//
// Differences
//===----------------------------------------------------------------------===//

/// Integers that differ at all are infinitely far apart.
static double getDistance(const Format &format, Word lhs, Word rhs) {
  if (lhs == rhs || (format.isNaN(lhs) && format.isNaN(rhs)))
    return 0;
  double distance = std::abs(asReal(lhs) - asReal(rhs));
  return format.isFloat && !std::isnan(distance) ? distance : INFINITY;
}

static bool areAlike(const RefTensor &lhs, const RefTensor &rhs) {
  return lhs.format == rhs.format && lhs.size == rhs.size;
}

int64_t RewriteCheck::countUnexplained(const Output &wanted,
                                       const Output &got) const {
  const Format &format = wanted.tensor.format;
  auto spread = spreads.find(wanted.origin);
  int64_t count = 0;
  for (int64_t at = 0; at < got.tensor.size; ++at) {
    Word word = wanted.tensor[at].low;
    double distance = getDistance(format, word, got.tensor[at].low);
    double allowed = spread == spreads.end() ? 0 : spread->second[at];
    if (format.isFloat && std::isfinite(asReal(word)))
      allowed += format.roundoff * std::abs(asReal(word)) + format.leastNormal;
    count += distance > kMargin * allowed;
  }
  return count;
}

/// The operands of calls are matched by their values, as calls get merged and
/// moved. One without effects may also be dropped, or hoisted to where it runs
/// more often, so it is wrong only if both programs have an unmatched operand.
std::optional<Finding> RewriteCheck::compare(const Outputs &got,
                                             int64_t &count) const {
  std::vector<int64_t> missing(expected.size(), INT32_MAX),
      extra(got.size(), INT32_MAX);
  for (auto [i, wanted] : llvm::enumerate(expected))
    for (auto [j, own] : llvm::enumerate(got)) {
      if ((missing[i] == 0 && extra[j] == 0) || wanted.kind != own.kind ||
          (own.kind == Output::Result && i != j) ||
          !areAlike(wanted.tensor, own.tensor))
        continue;
      int64_t wrong = countUnexplained(wanted, own);
      missing[i] = std::min(missing[i], wrong);
      extra[j] = std::min(extra[j], wrong);
    }
  DenseSet<Location> unmatched;
  std::optional<Finding> first;
  count = 0;
  auto add = [&](const Output &output, int64_t wrong) {
    count += wrong;
    if (first || wrong == 0)
      return;
    first =
        Finding{output.loc, "a call is given other values than in the source"};
    if (output.kind == Output::Result)
      first->description = llvm::formatv(
          "{0} of the {1} elements of result {2} differ from the source's, by "
          "more than rounding explains",
          wrong, output.tensor.size, output.origin.second);
  };
  for (auto [wanted, wrong] : llvm::zip(expected, missing))
    if (wanted.kind != Output::ToPureCall)
      add(wanted, wrong);
    else if (wrong != 0)
      unmatched.insert(wanted.loc);
  for (auto [own, wrong] : llvm::zip(got, extra))
    if (own.kind == Output::ToCallWithEffects ||
        (own.kind == Output::ToPureCall && unmatched.contains(own.loc)))
      add(own, wrong);
  return first;
}

void RewriteCheck::perturb() {
  Reference reference(Rounding::Random, ++numPerturbed);
  std::map<std::pair<const void *, int>, RefTensor> moved;
  for (const Output &output : evaluate(*source.module, reference))
    moved.emplace(output.origin, output.tensor);
  for (const Output &wanted : expected) {
    std::vector<double> &spread = spreads[wanted.origin];
    spread.resize(wanted.tensor.size);
    auto other = moved.find(wanted.origin);
    for (auto [at, most] : llvm::enumerate(spread))
      most = other == moved.end()
                 ? INFINITY
                 : std::max(most, getDistance(wanted.tensor.format,
                                              wanted.tensor[at].low,
                                              other->second[at].low));
  }
}

std::optional<Finding> RewriteCheck::findFault(ModuleOp module) {
  {
    DiagnosticLog log(module.getContext(), "the IR");
    if (failed(verify(module)))
      return Finding{source.getMain()->getLoc(),
                     "the IR is not valid: " + toString(log.takeError())};
  }
  Reference reference(Rounding::Unrounded);
  Outputs got = evaluate(module, reference);
  int64_t count = 0;
  std::optional<Finding> finding = compare(got, count);
  for (; finding && numFruitless < kFruitlessEvaluations; ++numFruitless) {
    isSensitive = true;
    perturb();
    int64_t before = count;
    finding = compare(got, count);
    if (count <= before - std::max<int64_t>(before / 8, 1))
      numFruitless = -1;
  }
  return finding;
}

//===----------------------------------------------------------------------===//
// The stage and the line
//===----------------------------------------------------------------------===//

/// A number that depends on a tensor's elements, but not on their order.
static double getDigest(const RefTensor &tensor) {
  double digest = 0;
  for (int64_t at = 0; at < tensor.size; ++at)
    if (double real = tensor.format.toReal(tensor[at].low); std::isfinite(real))
      digest += std::abs(real) + real / 3;
  return digest;
}

/// Finds the first op with a result that the stage's input has nowhere. A stage
/// also makes new values on the way to old ones, so the op must stand for one
/// that had as many elements.
std::optional<Location> RewriteCheck::findFirstWrongOp(ModuleOp before,
                                                       ModuleOp after) const {
  constexpr double kTolerance = 1e-6;
  std::set<double> digests;
  DenseSet<std::pair<Location, int64_t>> known;
  Reference first(Rounding::Unrounded), second(Rounding::Unrounded);
  first.onValue = [&](Value value, const RefTensor &tensor) {
    digests.insert(getDigest(tensor));
    known.insert({value.getLoc(), tensor.size});
  };
  evaluate(before, first);
  std::optional<Location> found;
  second.onValue = [&](Value value, const RefTensor &tensor) {
    if (found || isa<BlockArgument>(value) ||
        value.getDefiningOp<ConstantOp>() ||
        (!second.dispatch && !known.contains({value.getLoc(), tensor.size})))
      return;
    double digest = getDigest(tensor);
    auto near = digests.lower_bound(digest * (1 - kTolerance));
    if (near == digests.end() || *near > digest * (1 + kTolerance))
      found = second.dispatch ? second.dispatch.getLoc() : value.getLoc();
  };
  evaluate(after, second);
  return found;
}

static LogicalResult runStages(ModuleOp module, Stage first, Stage last,
                               const CompileOptions &options) {
  PassManager passes(module.getContext());
  passes.enableVerifier(false);
  llvm::cantFail(buildPipeline(passes, first, getNextStage(last), options));
  return passes.run(module);
}

/// A few random evaluations do here, as the reproducer is checked again.
bool RewriteCheck::showsFault(const Sample &sample, Stage stage) const {
  RewriteCheck trial(nullptr, nullptr, options);
  trial.source = sample.clone();
  trial.numFruitless = kFruitlessEvaluations - 3;
  Reference reference(Rounding::Unrounded);
  trial.expected = trial.evaluate(*trial.source.module, reference);
  OwningOpRef<ModuleOp> after = trial.source.module->clone();
  return succeeded(runStages(*after, Stage::Simplify, stage, options)) &&
         trial.findFault(*after);
}

Finding RewriteCheck::findFirstStage(Finding last) {
  OwningOpRef<ModuleOp> before = source.module->clone(),
                        after = sharded.clone();
  ModuleOp wrong = planned;
  last.stage = Stage::Buffers;
  for (Stage stage = Stage::Simplify; stage < Stage::Buffers;
       stage = getNextStage(stage)) {
    std::optional<Finding> finding = last;
    if (failed(runStages(*after, stage, stage, options)) ||
        (finding = findFault(*after))) {
      last = *finding;
      last.stage = stage;
      wrong = *after;
      break;
    }
    before = after->clone();
  }
  if (succeeded(verify(wrong)))
    last.loc = findFirstWrongOp(*before, wrong).value_or(last.loc);
  return last;
}

std::optional<Finding> RewriteCheck::run(void *const *buffers,
                                         const Settings &settings) {
  source.module = sharded.clone();
  PassManager passes(source.module->getContext());
  passes.enableVerifier(false);
  passes.addPass(createLowerCollectivesPass());
  passes.addNestedPass<func::FuncOp>(createExpandComplexPass());
  passes.addNestedPass<func::FuncOp>(createExpandSmallTypesPass());
  obstacle = failed(passes.run(*source.module))
                 ? "its types cannot be expanded"
                 : findObstacle(*source.module, !settings.isExhaustive);
  if (!obstacle.empty())
    return std::nullopt;
  loadArguments(buffers);
  auto checkPlanned = [&] {
    Reference reference(Rounding::Unrounded);
    expected = evaluate(*source.module, reference);
    hasEndedLoops = reference.hasEndedLoops;
    spreads.clear();
    numFruitless = 0;
    return findFault(planned);
  };
  // A few trips show a fault that many would drown in rounding errors. But the
  // gradient of a scan starts from its last trips, and needs them all.
  std::optional<Finding> finding = checkPlanned();
  source.finishesLoops = !finding && hasEndedLoops &&
                         hasLongCountedLoop(*source.module) &&
                         findObstacle(*source.module, !settings.isExhaustive,
                                      /*finishesLoops=*/true)
                             .empty();
  if (source.finishesLoops)
    finding = checkPlanned();
  if (!finding)
    return std::nullopt;
  DiagnosticLog log(source.module->getContext(), "the IR");
  finding = findFirstStage(*finding);
  culprit = source.clone();
  if (settings.writesReproducer)
    narrow(culprit, [&](const Sample &sample) {
      return showsFault(sample, *finding->stage);
    });
  finding->culprit = culprit.getMain();
  finding->inputs = culprit.arguments;
  return finding;
}

} // namespace treadle::check
