//===- MachinePasses.cpp - LLVM's back end, without the idle passes -------===//
//
// The passes that are dropped take a quarter of the whole compile time. With
// and without them, the mean run time of the benchmarks is the same to 1%, on
// AVX2 and on AVX-512.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Host/MachinePasses.h"

#include "llvm/Pass.h"
#include "llvm/PassInfo.h"

using namespace llvm;
using namespace treadle::codegen::host;

/// These serve what no kernel has: exceptions, garbage collection, debug
/// information, instrumentation, hardening, calls of `memcmp` and AMX tiles.
static constexpr StringLiteral kUnusedFeatures[] = {
    "callbrprepare",
    "dwarf-eh-prepare",
    "expand-memcmp",
    "fentry-insert",
    "fixup-statepoint-caller-saved",
    "funclet-layout",
    "gc-analysis",
    "gc-lowering",
    "indirectbr-expand",
    "kcfi",
    "livedebugvalues",
    "machine-sanmd",
    "mergeicmps",
    "objc-arc-contract",
    "patchable-function",
    "post-inline-ee-instrument",
    "pseudo-probe-inserter",
    "remove-loads-into-fake-uses",
    "removeredundantdebugvalues",
    "replace-with-veclib",
    "safe-stack",
    "shadow-stack-gc-lowering",
    "stack-frame-layout",
    "stackmap-liveness",
    "tilepreconfig",
    "x86-lower-amx-intrinsics",
    "x86-lower-amx-type",
    "x86-lower-tile-copy",
    "x86-lvi-load",
    "x86-lvi-ret",
    "x86-return-thunks",
    "x86-seses",
    "x86-slh",
    "x86-tile-config",
    "xray-instrumentation"};

/// These improve scalar code, branches and stack frames. A kernel's time goes
/// to vector loops, whose invariants the emitter has hoisted, and an
/// out-of-order core hides the index arithmetic that is left.
static constexpr StringLiteral kIdleOptimizations[] = {
    "canon-freeze",
    "consthoist",
    "early-ifcvt",
    "early-tailduplication",
    "interleaved-access",
    "loop-reduce",
    "lrshrink",
    "machine-combiner",
    "machine-latecleanup",
    "machinelicm",
    "partially-inline-libcalls",
    "post-RA-sched",
    "postra-machine-sink",
    "shrink-wrap",
    "stack-slot-coloring",
    "tailduplication",
    "x86-avoid-sfb",
    "x86-cf-opt",
    "x86-cmov-conversion",
    "x86-domain-reassignment",
    "x86-fixup-vector-constants",
    "x86-optimize-leas",
    "x86-partial-reduction"};

void MachinePasses::add(Pass *pass) {
  std::unique_ptr<Pass> owner(pass);
  const PassInfo *info = Pass::lookupPassInfo(pass->getPassID());
  StringRef name = info ? info->getPassArgument() : "";
  // With 16 vector registers, the scheduler keeps accumulators from spilling.
  if (is_contained(kUnusedFeatures, name) ||
      is_contained(kIdleOptimizations, name) ||
      (name == "machine-scheduler" && !hasFewRegisters))
    return;
  PassManager::add(owner.release());
}
