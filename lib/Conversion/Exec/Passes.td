//===- Passes.td - From tensors to buffers -----------------*- tablegen -*-===//

#ifndef TREADLE_CONVERSION_EXEC_PASSES_TD
#define TREADLE_CONVERSION_EXEC_PASSES_TD

include "mlir/Pass/PassBase.td"

def CombineCollectivesPass
    : Pass<"treadle-combine-collectives", "::mlir::func::FuncOp"> {
  let summary = "Make one call of the runtime for several collectives";
  let description = [{
    Collectives of one kind and with the same groups are combined if none
    depends on another, and no other effect lies between them. Each array is
    still reduced in the same order, so no result changes.

    It comes before any pass that depends on the target, as every process must
    combine the same collectives, whatever its CPU.
  }];
  let options = [
    Option<"arenaLimit", "arena-limit", "int64_t", "0",
           "The most bytes of the arena, or 0 for any number">,
  ];
  let statistics = [Statistic<"numSaved", "saved", "Calls saved">];
}

def PlanBuffersPass : Pass<"treadle-plan-buffers", "::mlir::ModuleOp"> {
  let summary = "Give each tensor a buffer, and convert to the `exec` dialect";
  let description = [{
    Each function becomes an `exec.program`, and each distinct fusion an
    `exec.kernel`. Loop state and updates stay in place where lifetimes allow;
    elsewhere the pass inserts a copy. Collectives become calls of the runtime.
    Barriers are dropped, as nothing is reordered after this.

    With `arena-limit`, fusions run again where keeping their results would
    pass the limit. Without it, a collective is started early and finished by a
    second call, if kernels can run in between.
  }];
  let options = [
    Option<"usesTripCounts", "use-trip-counts", "bool", "false",
           "Turn a loop whose trip count is known into `exec.repeat`">,
    Option<"arenaLimit", "arena-limit", "int64_t", "0",
           "The most bytes of the arena, or 0 for any number">,
  ];
  let statistics = [
    Statistic<"numOverlapped", "overlapped", "Collectives that overlap kernels">,
    Statistic<"numCopies", "copies", "Copies inserted">,
    Statistic<"numKernels", "kernels", "Distinct kernels">,
    Statistic<"arenaBytes", "arena-bytes", "Size of the arena">,
  ];
  let dependentDialects = ["::treadle::exec::ExecDialect"];
}

#endif // TREADLE_CONVERSION_EXEC_PASSES_TD
