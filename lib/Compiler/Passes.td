//===- Passes.td - The compiler's own steps ----------------*- tablegen -*-===//

#ifndef TREADLE_COMPILER_PASSES_TD
#define TREADLE_COMPILER_PASSES_TD

include "mlir/Pass/PassBase.td"

class Compiler_Pass<string name> : Pass<"treadle-" # name, "::mlir::ModuleOp">;

def CheckProgramPass : Compiler_Pass<"check-program"> {
  let summary = "Verify the module and its function `main`";
}

def ApplyLayoutsPass : Compiler_Pass<"apply-layouts"> {
  let summary = "Make `main` take and return arrays in the caller's layouts";
  let description = [{
    They are in the module's `treadle.argument_layouts` and
    `treadle.result_layouts`. One that does not fit its tensor is left for the
    client to report, which knows the shape that was asked for.
  }];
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
