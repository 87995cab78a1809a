// RUN: treadle-opt %s --treadle-fuse --treadle-cpu-tile-and-fuse --treadle-plan-buffers | FileCheck %s
// RUN: treadle-opt %s --treadle-fuse --treadle-cpu-tile-and-fuse --treadle-plan-buffers \
// RUN:   --treadle-cpu-emit-kernels=target-cpu=haswell | FileCheck %s --check-prefix=ZEROS

// Attention's second matmul looks for zeros at the end of its rows.
// ZEROS: llvm.func internal @reduce_
// ZEROS: llvm.func internal @contract_
// ZEROS: scf.while
// ZEROS: llvm.func internal @tiles_

!tokens = tensor<4x1031x257xf32>
!scores = tensor<4x1031x1031xf32>
!pairs = tensor<2053x2053xf32>
!forces = tensor<2053x2053x3xf32>

// The scores are never stored, at a prime length and with a wide head too.
// CHECK-LABEL: exec.kernel @kernel_0
// CHECK-NEXT: treadle.fusion ({{.*}}) tiles 4124
// CHECK: treadle.contract
// CHECK: treadle.reduce
// CHECK: treadle.div
// CHECK: treadle.contract
// CHECK: exec.program @attention{{.*}} arena 0
func.func @attention(%q: !tokens, %k: !tokens, %v: !tokens) -> !tokens {
  %zero = treadle.constant dense<0.0> : tensor<f32>
  %scores = treadle.contract %q [0, 1, 3], %k [0, 2, 3] -> [0, 1, 2] : (!tokens, !tokens) -> !scores
  %sums = treadle.reduce (%scores) inits (%zero) dimensions [2]
      : (!scores, tensor<f32>) -> tensor<4x1031xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %r = treadle.add %a, %b : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  %spread = treadle.broadcast %sums dimensions [0, 1] : tensor<4x1031xf32> -> !scores
  %weights = treadle.div %scores, %spread : !scores
  %result = treadle.contract %weights [0, 1, 3], %v [0, 3, 2] -> [0, 1, 2] : (!scores, !tokens) -> !tokens
  return %result : !tokens
}

// Each row needs the sums of all rows of its matrix.
// CHECK-NOT: tiles
// CHECK: exec.program @crossed
func.func @crossed(%x: !scores) -> !scores {
  %zero = treadle.constant dense<0.0> : tensor<f32>
  %sums = treadle.reduce (%x) inits (%zero) dimensions [2]
      : (!scores, tensor<f32>) -> tensor<4x1031xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %r = treadle.add %a, %b : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  %spread = treadle.broadcast %sums dimensions [0, 2] : tensor<4x1031xf32> -> !scores
  %result = treadle.div %x, %spread : !scores
  return %result : !scores
}

// The weight of each pair of points is read for all three coordinates, so it is stored, but only a tile at a time.
// CHECK: treadle.fusion ({{.*}}) tiles 2053
// CHECK: exec.program @all_pairs{{.*}} arena 0
func.func @all_pairs(%masses: tensor<2053xf32>, %points: tensor<2053x3xf32>) -> tensor<2053x3xf32> {
  %zero = treadle.constant dense<0.0> : tensor<f32>
  %rows = treadle.broadcast %masses dimensions [0] : tensor<2053xf32> -> !pairs
  %columns = treadle.broadcast %masses dimensions [1] : tensor<2053xf32> -> !pairs
  %weights = treadle.pow %rows, %columns : !pairs
  %spread = treadle.broadcast %weights dimensions [0, 1] : !pairs -> !forces
  %sources = treadle.broadcast %points dimensions [1, 2] : tensor<2053x3xf32> -> !forces
  %forces = treadle.mul %spread, %sources : !forces
  %result = treadle.reduce (%forces) inits (%zero) dimensions [1]
      : (!forces, tensor<f32>) -> tensor<2053x3xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %r = treadle.add %a, %b : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  return %result : tensor<2053x3xf32>
}
