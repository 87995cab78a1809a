// A program whose buffers are planned may be written by hand, or be given with options that it does not fit.
// RUN: rm -rf %t && split-file %s %t && cd %t

// RUN: sed s/@double/@loop_0/ plan.mlir | not treadle-run - 2>&1 | FileCheck %s --check-prefix=NAME -DNAME=loop_0
// RUN: sed s/@double/@kernels/ plan.mlir | not treadle-compile - --platform cuda --emit kernels 2>&1 \
// RUN:   | FileCheck %s --check-prefix=NAME -DNAME=kernels
// NAME: :1:1: error: 'exec.kernel' op must be renamed, as generated code is called '[[NAME]]'

// RUN: treadle-compile plan.mlir --platform cuda --emit kernels -o cuda.mlir
// RUN: not treadle-compile cuda.mlir -o x.o 2>&1 | FileCheck %s --check-prefix=PLATFORM
// PLATFORM: error: the kernels are for the platform 'cuda', but 'cpu' was asked for

// RUN: treadle-opt plan.mlir --treadle-set-target=target-cpu=haswell -o haswell.mlir
// RUN: treadle-compile haswell.mlir --target-cpu haswell -o x.o
// RUN: not treadle-compile haswell.mlir --target-cpu x86-64 -o x.o 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: error: the module is for #exec.target<{{.*}}"haswell"{{.*}}, but the options ask for {{.*}}"x86-64"

// RUN: not treadle-compile partition.mlir --devices 2 --partition 1 -o x.o 2>&1 | FileCheck %s --check-prefix=PARTITION
// PARTITION: error: the program is for partition 0, but 1 was asked for

// RUN: cat plan.mlir function.mlir | not treadle-run - 2>&1 | FileCheck %s --check-prefix=MIXED
// MIXED: error: 'func.func' op cannot be here

// RUN: not treadle-run splat.mlir 2>&1 | FileCheck %s --check-prefix=SPLAT
// SPLAT: splat.mlir:2:8: error: 'exec.constant' op expected splats of less than 2 GiB in all

//--- plan.mlir
exec.kernel @double(%x: tensor<4xf32>) {
  %0 = treadle.fusion (%x) : (tensor<4xf32>) -> tensor<4xf32> body(%a: tensor<4xf32>) {
    %r = treadle.add %a, %a : tensor<4xf32>
    treadle.yield %r : tensor<4xf32>
  }
  exec.return %0 : tensor<4xf32>
}
exec.program @main() -> (%y: <type = tensor<4xf32>>) arena 0 {
  %c = exec.constant dense<1.0> : tensor<4xf32>
  exec.dispatch @double reads(%c) writes(%y)
}

//--- function.mlir
func.func private @f()

//--- partition.mlir
exec.program @main() -> () arena 0 attributes {partitions = 2, partition = 0} {
}

//--- splat.mlir
exec.program @main() -> () arena 0 {
  %c = exec.constant dense<1> : tensor<1000000000000xi8>
}
