// The stages, one after another, are the whole pipeline and are what treadle-compile runs.
// RUN: treadle-opt %s --treadle-pipeline=target-cpu=haswell | grep . > %t
// RUN: treadle-opt %s --treadle-stage-import --treadle-stage-shard --treadle-stage-simplify \
// RUN:   --treadle-stage-layout=target-cpu=haswell --treadle-stage-fuse --treadle-stage-schedule --treadle-stage-buffers \
// RUN:   --treadle-stage-kernels=target-cpu=haswell --treadle-stage-describe=target-cpu=haswell \
// RUN:   --treadle-stage-llvm=target-cpu=haswell | grep . | diff - %t
// RUN: treadle-compile %s --target-cpu haswell --emit llvm -o - | grep . | diff - %t
// RUN: FileCheck %s < %t
// CHECK: llvm.intr.fma{{.*}}vector<8xf32>
// CHECK: @treadle_executable

// RUN: not treadle-opt %s --treadle-pipeline=target-cpu=z80 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: unknown target CPU 'z80'

func.func @main(%x: tensor<1024xf32>) -> tensor<1024xf32> {
  %0 = treadle.exp %x : tensor<1024xf32>
  return %0 : tensor<1024xf32>
}
