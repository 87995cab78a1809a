// RUN: treadle-compile %s --emit buffers -o - | FileCheck %s --check-prefix=FREE
// RUN: treadle-compile %s --emit buffers -o - --arena-limit 12288 | FileCheck %s --check-prefix=FREE
// FREE: arena 12288
// FREE-COUNT-4: exec.dispatch
// FREE-NOT: exec.dispatch

// The first product is dropped, and computed again for the last.
// RUN: treadle-compile %s --emit buffers -o - --arena-limit 12287 | FileCheck %s --check-prefix=BOUNDED
// BOUNDED: arena 8192
// BOUNDED: exec.dispatch @[[KERNEL:.*]] reads(%arg0, %arg1)
// BOUNDED-COUNT-2: exec.dispatch
// BOUNDED: exec.dispatch @[[KERNEL]] reads(%arg0, %arg1)

// RUN: not treadle-compile %s --emit buffers -o - --arena-limit 8191 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: error: the arena's limit is 8191 bytes, but the least that computing values again has reached is 8192
// NONE: arena-limit.mlir:{{.*}} note: f32[32,32] takes 4096 bytes

!matrix = tensor<32x32xf32>
func.func @main(%x: !matrix, %w: !matrix) -> tensor<32x32xbf16> {
  %0 = treadle.contract %x [0, 2], %w [2, 1] -> [0, 1] : (!matrix, !matrix) -> !matrix
  %1 = treadle.contract %0 [0, 2], %w [2, 1] -> [0, 1] : (!matrix, !matrix) -> !matrix
  %2 = treadle.contract %1 [0, 2], %w [2, 1] -> [0, 1] : (!matrix, !matrix) -> !matrix
  %3 = treadle.contract %2 [0, 2], %0 [2, 1] -> [0, 1] : (!matrix, !matrix) -> !matrix
  %4 = treadle.convert %3 : !matrix -> tensor<32x32xbf16>
  return %4 : tensor<32x32xbf16>
}
