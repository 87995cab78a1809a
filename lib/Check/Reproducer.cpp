//===- Reproducer.cpp - A small program that shows a fault ----------------===//

#include "Check/Finding.h"

#include "Check/Reference/Reference.h"
#include "Codegen/Host/DataBuilder.h"
#include "Conversion/Exec/RuntimeCalls.h"
#include "Dialect/Treadle/IR/Signature.h"
#include "Runtime/ArrayNames.h"
#include "treadle/Runtime/WeightsFile.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <chrono>
#include <dlfcn.h>

using namespace mlir;
namespace fs = llvm::sys::fs;

namespace treadle::check {

/// Makes a program for one device that needs nothing but its arguments. What a
/// call gives becomes an argument, and what it takes becomes a result.
static OwningOpRef<ModuleOp> isolate(Operation *culprit, RefTensors &inputs) {
  Location loc = culprit->getLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  OpBuilder b = OpBuilder::atBlockEnd(module->getBody());
  auto main = func::FuncOp::create(b, loc, "main", b.getFunctionType({}, {}));
  IRMapping mapping;
  // A fusion is all that its kernel has.
  Region &source = isa<FusionOp>(culprit) ? *culprit->getParentRegion()
                                          : culprit->getRegion(0);
  source.cloneInto(&main.getBody(), mapping);
  Block &body = main.front();
  Values results(body.back().getOperands());
  size_t numOwn = body.getNumArguments();
  body.back().erase();
  b.setInsertionPointToEnd(&body);
  auto end = func::ReturnOp::create(b, loc, results);
  body.walk([&](Operation *op) {
    if (!isRuntimeCall(op))
      return;
    if (op->getBlock() == &body)
      end.getOperandsMutable().append(op->getOperands());
    for (Value result : op->getResults()) {
      inputs.push_back(Reference::makeStandIn(result.getType()));
      result.replaceAllUsesWith(
          body.addArgument(result.getType(), op->getLoc()));
    }
    op->erase();
  });
  main.setType(
      b.getFunctionType(body.getArgumentTypes(), end.getOperandTypes()));
  if (auto function = dyn_cast<func::FuncOp>(culprit))
    for (unsigned i : llvm::seq<unsigned>(numOwn))
      if (Attribute alias = function.getArgAttr(i, kAliasesAttrName))
        main.setArgAttr(i, kAliasesAttrName, alias);
  return module;
}

static llvm::Error writeInputs(const std::string &path,
                               ArrayRef<RefTensor> inputs) {
  std::vector<std::string> bytes;
  for (const RefTensor &input : inputs)
    bytes.push_back(input.store());
  std::vector<NamedArray> arrays;
  for (auto [i, input] : llvm::enumerate(inputs))
    arrays.push_back(
        {namePosition(i),
         *Shape::array(codegen::getElementCode(input.format.type), input.shape),
         bytes[i].data()});
  absl::Status status = writeSafetensors(path, arrays);
  return status.ok() ? llvm::Error::success()
                     : llvm::createStringError(std::string(status.message()));
}

/// The tools are in `bin`, beside the folder of this library or program.
static std::string findTool(StringRef name) {
  Dl_info self{};
  dladdr(reinterpret_cast<void *>(findTool), &self);
  SmallString<128> path;
  for (const std::string &file :
       {std::string(self.dli_fname ? self.dli_fname : ""),
        fs::getMainExecutable(nullptr, nullptr)})
    if (!fs::real_path(file, path)) {
      llvm::sys::path::remove_filename(path);
      llvm::sys::path::append(path, "..", "bin", name);
      if (fs::can_execute(path))
        return std::string(path);
    }
  return name.str();
}

static std::string quote(StringRef word) {
  return "'" + llvm::join(llvm::split(word, '\''), "'\\''") + "'";
}

static llvm::Error writeText(const Twine &path, StringRef text) {
  return llvm::writeToOutput(path.str(), [&](raw_ostream &os) {
    os << text;
    return llvm::Error::success();
  });
}

static int runShell(const std::string &command) {
  return llvm::sys::ExecuteAndWait("/bin/sh", {"sh", "-c", command},
                                   std::nullopt, {"", "", ""});
}

static llvm::Expected<std::string>
writeAndShrink(const Finding &finding, const CompileOptions &options) {
  SmallString<128> created;
  if (std::error_code failure =
          fs::createUniqueDirectory("treadle-check", created))
    return llvm::errorCodeToError(failure);
  // The folder is made open to the group, but will hold the user's data.
  if (std::error_code failure = fs::setPermissions(created, fs::owner_all))
    return llvm::errorCodeToError(failure);
  std::string folder(created), program, script = folder + "/interesting.sh";
  RefTensors inputs = finding.inputs;
  llvm::raw_string_ostream stream(program);
  isolate(finding.culprit, inputs)
      ->print(stream, OpPrintingFlags().enableDebugInfo());
  // A variant may loop for ever, so its run has a time limit.
  std::string test = llvm::formatv(
      "#!/bin/sh\n"
      "# Exits with 1 if a program shows the fault, as treadle-reduce "
      "expects.\n"
      "here=$(dirname \"$0\")\n"
      "[ \"$SECONDS_EACH\" ] && cmp -s \"$1\" \"$here/reduced.mlir\" && exit "
      "1\n"
      "TREADLE_TARGET_CPU={0} TREADLE_STRATEGY={1} timeout "
      "\"${{SECONDS_EACH:-60}\" {2} \"$1\" \\\n"
      "  --inputs \"$here/inputs.safetensors\" --check=brief 2>&1 | grep -q "
      "\"goes wrong is '{3}'\" || exit 0\n"
      "cp \"$1\" \"$here/reduced.mlir\"\n"
      "exit 1\n",
      quote(options.targetCpu), quote(options.strategies),
      quote(findTool("treadle-run")), getStageName(*finding.stage));
  if (llvm::Error error = llvm::joinErrors(
          writeInputs(folder + "/inputs.safetensors", inputs),
          llvm::joinErrors(writeText(folder + "/program.mlir", program),
                           writeText(script, test))))
    return error;
  if (std::error_code failure = fs::setPermissions(script, fs::owner_all))
    return llvm::errorCodeToError(failure);

  std::string enter = "cd " + quote(folder) + " && ";
  auto begun = std::chrono::steady_clock::now();
  if (runShell(enter + "./interesting.sh program.mlir") != 1)
    return folder +
           " has the program, but treadle-run does not show the fault on it.";
  std::chrono::duration<double> taken =
      std::chrono::steady_clock::now() - begun;
  std::string reduce = "program.mlir --reduction-tree='traversal-mode=0 "
                       "test=./interesting.sh' -o reduced.mlir";
  int status = runShell(llvm::formatv(
      "{0}SECONDS_EACH={1} timeout {2} {3} {4}", enter, 1 + 3 * taken.count(),
      kShrinkingSeconds, quote(findTool("treadle-reduce")), reduce));
  if (status != 0)
    return folder +
           "/reduced.mlir shows it. To finish shrinking, run there: "
           "treadle-reduce " +
           reduce;
  return folder + "/reduced.mlir is a shrunk program that shows it.";
}

std::string writeReproducer(const Finding &finding,
                            const CompileOptions &options) {
  llvm::Expected<std::string> sentence = writeAndShrink(finding, options);
  return sentence ? *sentence
                  : "No reproducer could be written: " +
                        toString(sentence.takeError());
}

} // namespace treadle::check
