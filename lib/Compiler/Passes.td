//===- Passes.td - The compiler's own steps ----------------*- tablegen -*-===//

#ifndef TREADLE_COMPILER_PASSES_TD
#define TREADLE_COMPILER_PASSES_TD

include "mlir/Pass/PassBase.td"

class Compiler_Pass<string name> : Pass<"treadle-" # name, "::mlir::ModuleOp">;

def CheckProgramPass : Compiler_Pass<"check-program"> {
  let summary = "Verify the module and its function `main`";
}

def ApplyNamesPass : Compiler_Pass<"apply-names"> {
  let summary = "Name the arguments and results of `main`, and mark its weights";
  let description = [{
    They wait in the module's `treadle.argument_names`, `treadle.result_names`
    and `treadle.weights`, which lists positions, while StableHLO is converted. A
    weight is no longer donated.
  }];
}

def PackWeightsPass : Compiler_Pass<"pack-weights"> {
  let summary = "Have weights transposed once, when they are bound";
  let description = [{
    Reshapes and transposes of an argument that is a `treadle.weight` become the
    argument's type and `treadle.layout`. A weight that is read in several orders
    becomes one argument for each.
  }];
  let statistics = [
    Statistic<"numPacked", "packed", "Arguments that are packed when bound">,
  ];
}

def ApplyLayoutsPass : Compiler_Pass<"apply-layouts"> {
  let summary = "Make `main` take and return arrays in the caller's layouts";
  let description = [{
    They are in the module's `treadle.argument_layouts` and
    `treadle.result_layouts`. One that does not fit its tensor is left for the
    client to report, which knows the shape that was asked for.
  }];
}

def ScopePromisesPass : Compiler_Pass<"scope-promises"> {
  let summary = "Move each promise into the locations of the ops that it covers";
  let description = [{
    A promise is a `treadle.promise` on a module, a function or any other op, or a
    front-end attribute of StableHLO whose name begins with `treadle_promise:`.
    The module gets the attribute `treadle.has_promises`.
  }];
}

def VerifyPromisesPass : Compiler_Pass<"verify-promises"> {
  let summary = "Report each promise that an `exec.program` breaks";
}

def SetTargetPass : Compiler_Pass<"set-target"> {
  let summary = "Give the module an `#exec.target`";
  let description = [{
    A module that has a different one is refused.
  }];
  let options = [
    Option<"targetCpu", "target-cpu", "std::string", "",
           "LLVM's name for the CPU; the host if empty">,
    Option<"gpu", "gpu", "std::string", "",
           "The architecture of the GPU, if the kernels are for one">,
  ];
  let dependentDialects = ["::treadle::exec::ExecDialect"];
}

#endif // TREADLE_COMPILER_PASSES_TD
