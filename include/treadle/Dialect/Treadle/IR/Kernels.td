//===- Kernels.td - How ops supply their own kernels -------*- tablegen -*-===//

#ifndef TREADLE_DIALECT_TREADLE_IR_KERNELS_TD
#define TREADLE_DIALECT_TREADLE_IR_KERNELS_TD

include "mlir/IR/OpBase.td"

class Treadle_KernelOpInterface<string target, string where>
    : OpInterface<target # "KernelOpInterface"> {
  let cppNamespace = "::treadle";
  let description = "Supplies the kernel on " # where # " of a fusion whose "
    # "anchor op this is: an op whose loop kind is not `Loop`. Without it, "
    # "such a fusion is refused on that target.";
  let methods = [
    InterfaceMethod<[{
        Adds each way to build the kernel, under a name. The compiler builds
        them all, and keeps the cheapest or the one that the user forces.
      }],
      "void", "add" # target # "Strategies",
      (ins "::treadle::KernelStrategies &":$strategies)>,
  ];
}

def CpuKernelOpInterface : Treadle_KernelOpInterface<"Cpu", "a CPU">;
def CudaKernelOpInterface : Treadle_KernelOpInterface<"Cuda", "an NVIDIA GPU">;

#endif // TREADLE_DIALECT_TREADLE_IR_KERNELS_TD
