// Forces each strategy. test/Python/execution/test_strategies.py checks their values, and that none is missing here.

// RUN: rm -rf %t && split-file %S/../Inputs/kernels.mlir %t
// DEFINE: %{force} = treadle-compile --platform cuda --emit kernels -o - --strategy=

// RUN: %{force}loop %t/transpose | FileCheck %s --check-prefix=LOOP --implicit-check-not=gpu.barrier
// LOOP: gpu.func @loop_0
// LOOP: %[[X:.*]] = llvm.load {{.*}} : !llvm.ptr<1> -> f32
// LOOP: llvm.store %[[X]], {{.*}} : f32, !llvm.ptr<1>

// RUN: %{force}loop-transposed %t/transpose | FileCheck %s --check-prefix=TRANSPOSED
// TRANSPOSED: llvm.store {{.*}} : f32, !llvm.ptr<3>
// TRANSPOSED: gpu.barrier
// TRANSPOSED: llvm.load {{.*}} : !llvm.ptr<3> -> f32

// RUN: %{force}reduce-by-thread %t/row-sums | FileCheck %s --check-prefix=THREAD --implicit-check-not=gpu.shuffle --implicit-check-not=gpu.barrier
// THREAD: gpu.func @reduce_0
// THREAD: scf.for {{.*}} -> (f32)

// Adjacent threads have parts of one result, so the first shuffle is by 1.
// RUN: %{force}reduce-rows %t/column-sums | FileCheck %s --check-prefix=ROWS
// ROWS: gpu.func @reduce_0
// ROWS: gpu.shuffle down %{{.*}}, %c1_i32

// Adjacent threads have different results, so the parts meet in shared memory.
// RUN: %{force}reduce-columns %t/row-sums | FileCheck %s --check-prefix=COLUMNS
// COLUMNS: gpu.func @reduce_0
// COLUMNS-NOT: gpu.shuffle down %{{.*}}, %c1_i32
// COLUMNS: gpu.barrier
// COLUMNS: llvm.load {{.*}} : !llvm.ptr<3> -> f32

// The next panels are fetched between the barrier and the microkernel.
// RUN: %{force}matmul-fma %t/f16-matmul | FileCheck %s --check-prefix=FMA --implicit-check-not=nvvm.mma
// FMA: gpu.barrier
// FMA: llvm.load {{.*}} : !llvm.ptr<1>
// FMA: math.fma
// FMA: gpu.barrier

// RUN: %{force}matmul-mma %t/f16-matmul | FileCheck %s --check-prefix=MMA --implicit-check-not=math.fma
// MMA: gpu.barrier
// MMA: nvvm.ldmatrix
// MMA: nvvm.mma.sync
// MMA: gpu.barrier

// The weights go from one product to the next in registers.
// RUN: %{force}attention %S/Inputs/attention.mlir | FileCheck %s --check-prefix=ATTENTION --implicit-check-not=gpu.func
// ATTENTION: gpu.func @contract_0
// ATTENTION: nvvm.cp.async.wait.group
// ATTENTION: nvvm.mma.sync
// ATTENTION: gpu.shuffle xor
// ATTENTION: math.exp
// ATTENTION-NOT: llvm.store
// ATTENTION: nvvm.mma.sync

// The kernel is only a fallback. It is not offered to the library if another strategy is forced.
// RUN: %{force}matmul-cublaslt %t/large-matmul | FileCheck %s --check-prefix=LIBRARY
// LIBRARY: strategy "matmul-cublaslt"
// LIBRARY: math.fma
// RUN: treadle-compile --platform cuda --emit describe -o - %t/large-matmul | FileCheck %s --check-prefix=OFFERED
// RUN: treadle-compile --platform cuda --emit describe -o - --strategy matmul-fma %t/large-matmul \
// RUN:   | FileCheck %s --check-prefix=FORCED --implicit-check-not=allows_tf32
// OFFERED: allows_tf32
// FORCED: shared_bytes

// RUN: %{force}update-slice %t/update | FileCheck %s --check-prefix=UPDATE --implicit-check-not=scf.for
// UPDATE: gpu.func @dynamic_update_slice_0
// UPDATE: %[[LAST:.*]] = arith.constant 94 : i64
// UPDATE: arith.minsi %{{.*}}, %[[LAST]]
// UPDATE: llvm.store {{.*}} : f32, !llvm.ptr<1>

// Each thread goes through all 67 windows.
// RUN: %{force}scatter-in-order %t/scatter | FileCheck %s --check-prefix=IN-ORDER --implicit-check-not=scf.while
// IN-ORDER: gpu.func @scatter_
// IN-ORDER: arith.constant 67 : i64
// IN-ORDER: scf.for
// IN-ORDER: arith.maximumf

// Each thread goes on for as long as the windows land in one place.
// RUN: %{force}scatter-sorted %t/scatter | FileCheck %s --check-prefix=SORTED
// SORTED: gpu.func @sort_
// SORTED: gpu.func @scatter_
// SORTED: scf.while
// SORTED: arith.maximumf

// So few rows are cut into pieces, whose totals a block scans.
// RUN: %{force}scan-by-thread %t/scan | FileCheck %s --check-prefix=SCAN
// SCAN: gpu.func @scan_0(
// SCAN-NOT: gpu.shuffle
// SCAN: gpu.func @scan_0_1(
// SCAN: gpu.func @scan_0_2(
// SCAN-NOT: gpu.shuffle
// SCAN: scf.for {{.*}} iter_args

// RUN: %{force}scan-by-block %t/scan | FileCheck %s --check-prefix=BLOCK
// BLOCK-COUNT-5: gpu.shuffle up
// BLOCK: gpu.barrier

// The row is longer than a chunk, so a merge and a gather follow the network.
// RUN: %{force}sort-bitonic %t/sort | FileCheck %s --check-prefix=SORT
// SORT: gpu.func @sort_0(
// SORT: gpu.barrier
// SORT: gpu.func @sort_0_1(
// SORT: gpu.func @sort_0_2(

// RUN: %{force}tile-and-fuse %t/normalize | FileCheck %s --check-prefix=TILES --implicit-check-not=gpu.func
// TILES: gpu.func @tiles_0
// TILES: gpu.shuffle down
// TILES: gpu.barrier
// TILES: arith.divf

// RUN: not %{force}matmul-blocked %t/matmul 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: unknown kernel strategy 'matmul-blocked'; expected one of attention, loop, loop-transposed, matmul-cublaslt,

// One row of the intermediate does not fit in shared memory.
// RUN: not treadle-compile --platform cuda %s -o %t/object 2>&1 | FileCheck %s --check-prefix=NONE
!rows = tensor<64x32768xf32>
func.func @main(%x: !rows) -> !rows {
  // NONE: strategies.mlir:[[@LINE+1]]:{{.*}} has no kernel for CUDA; the strategy 'tile-and-fuse' needs 131072 bytes of shared memory
  %0 = treadle.fusion (%x) tiles 64 : (!rows) -> !rows body(%outer: !rows) {
    %1 = treadle.fusion (%outer) : (!rows) -> !rows body(%inner: !rows) {
      %exp = treadle.exp %inner : !rows
      treadle.yield %exp : !rows
    }
    %2 = treadle.fusion (%1) : (!rows) -> !rows body(%inner: !rows) {
      %neg = treadle.neg %inner : !rows
      treadle.yield %neg : !rows
    }
    treadle.yield %2 : !rows
  }
  return %0 : !rows
}
