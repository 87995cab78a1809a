//===- Passes.td - From tensors to buffers -----------------*- tablegen -*-===//

#ifndef TREADLE_CONVERSION_EXEC_PASSES_TD
#define TREADLE_CONVERSION_EXEC_PASSES_TD

include "mlir/Pass/PassBase.td"

def PlanBuffersPass : Pass<"treadle-plan-buffers", "::mlir::ModuleOp"> {
  let summary = "Give each tensor a buffer, and convert to the `exec` dialect";
  let description = [{
    Each function becomes an `exec.program`, and each distinct fusion an
    `exec.kernel`. Loop state and updates stay in place where lifetimes allow;
    elsewhere the pass inserts a copy. Collectives become calls of the runtime.
    Barriers are dropped, as nothing is reordered after this.
  }];
  let options = [
    Option<"usesTripCounts", "use-trip-counts", "bool", "false",
           "Turn a loop whose trip count is known into `exec.repeat`">,
  ];
  let statistics = [
    Statistic<"numCopies", "copies", "Copies inserted">,
    Statistic<"numKernels", "kernels", "Distinct kernels">,
    Statistic<"arenaBytes", "arena-bytes", "Size of the arena">,
  ];
  let dependentDialects = ["::treadle::exec::ExecDialect"];
}

#endif // TREADLE_CONVERSION_EXEC_PASSES_TD
