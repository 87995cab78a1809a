// Forces each strategy. test/Python/execution/test_strategies.py checks their values, and that none is missing here.

// RUN: rm -rf %t && split-file %S/../Inputs/kernels.mlir %t
// DEFINE: %{force} = treadle-compile --target-cpu haswell --emit kernels -o - --strategy=

// RUN: %{force}loop %t/transpose | FileCheck %s --check-prefix=LOOP --implicit-check-not=@transpose_
// LOOP: llvm.func internal @loop_0
// LOOP: llvm.intr.masked.gather
// LOOP: llvm.store {{.*}} : vector<8xf32>

// RUN: %{force}loop-transposed %t/transpose | FileCheck %s --check-prefix=TRANSPOSED --implicit-check-not=gather
// TRANSPOSED: llvm.func internal @loop_0
// TRANSPOSED: llvm.call @transpose_8x8xi32(

// The lanes are combined by halves.
// RUN: %{force}reduce-rows %t/row-sums | FileCheck %s --check-prefix=ROWS --implicit-check-not=gather
// ROWS: scf.for {{.*}} -> (vector<8xf32>)
// ROWS: vector.shuffle {{.*}} [0, 1, 2, 3]
// ROWS: vector.shuffle {{.*}} [4, 5, 6, 7]

// Each lane takes a chunk of 17 of the 131 elements.
// RUN: %{force}reduce-rows-in-order %t/row-sums | FileCheck %s --check-prefix=IN-ORDER
// IN-ORDER: arith.constant dense<17> : vector<8xi32>
// IN-ORDER: llvm.intr.masked.gather
// IN-ORDER: vector.shuffle

// RUN: %{force}reduce-rows-transposed %t/row-sums | FileCheck %s --check-prefix=ROWS-TRANSPOSED --implicit-check-not=gather
// ROWS-TRANSPOSED: llvm.func internal @reduce_0
// ROWS-TRANSPOSED: llvm.call @transpose_8x8xi32(
// ROWS-TRANSPOSED: scf.for {{.*}} -> (vector<8xf32>)

// RUN: %{force}reduce-in-registers %t/column-sums | FileCheck %s --check-prefix=REGISTERS --implicit-check-not=vector.shuffle
// REGISTERS: llvm.func internal @reduce_0
// REGISTERS-NOT: llvm.alloca
// REGISTERS: scf.for {{.*}} -> (vector<8xf32>)

// The accumulators are in memory, so no loop carries one.
// RUN: %{force}reduce-columns %t/column-sums | FileCheck %s --check-prefix=COLUMNS --implicit-check-not=iter_args
// COLUMNS: llvm.func internal @reduce_0
// COLUMNS: llvm.alloca {{.*}} x f32
// COLUMNS: arith.addf {{.*}} : vector<8xf32>
// COLUMNS: llvm.store {{.*}} : vector<8xf32>

// This is the example in MatmulKernel.cpp: 8 blocks, each with all of K, and with two slabs.
// RUN: %{force}matmul-blocked %t/matmul | FileCheck %s --check-prefix=BLOCKED
// BLOCKED: strategy "matmul-blocked" {{.*}} units = 16, {{.*}} units_per_block = 2>
// BLOCKED: llvm.func internal @contract_0
// BLOCKED: %[[K:.*]] = arith.constant 40 : i64
// BLOCKED: llvm.call @matmul_6x16xf32_step1(%{{[^,]*}}, %{{[^,]*}}, %[[K]],

// The weights are unpacked in registers, and the scales are loaded outside the loop over a group.
// RUN: %{force}matmul-direct %t/quantised | FileCheck %s --check-prefix=DIRECT --implicit-check-not=@matmul_
// DIRECT: llvm.func internal @contract_0
// DIRECT: llvm.load {{.*}} -> vector<8xf16>
// DIRECT: scf.for {{.*}} -> (vector<8xf32>, vector<8xf32>, vector<8xf32>, vector<8xf32>)
// DIRECT-NOT: f16
// DIRECT: llvm.load {{.*}} -> vector<8xi8>
// DIRECT-NOT: {{f16|llvm.store}}
// DIRECT: math.fma
// DIRECT-NOT: {{f16|llvm.store}}
// DIRECT: scf.yield

// K is cut into blocks of 16, so the last is shorter.
// RUN: %{force}matmul-streamed %t/matmul | FileCheck %s --check-prefix=STREAMED
// STREAMED: llvm.func internal @contract_0
// STREAMED: scf.for
// STREAMED: arith.minsi %c16_i64
// STREAMED: %[[K:.*]] = arith.minsi %c16_i64
// STREAMED: llvm.call @matmul_6x16xf32_step1(%{{[^,]*}}, %{{[^,]*}}, %[[K]],

// RUN: %{force}update-slice %t/update | FileCheck %s --check-prefix=UPDATE
// UPDATE: llvm.func internal @dynamic_update_slice_0
// UPDATE: %[[LAST:.*]] = arith.constant 94 : i64
// UPDATE: arith.minsi %{{.*}}, %[[LAST]]
// UPDATE: llvm.store {{.*}} : vector<8xf32>

// There is one work unit, so the kernel never reads its range of them.
// RUN: %{force}scatter-in-order %t/scatter | FileCheck %s --check-prefix=SCATTER
// SCATTER: llvm.func internal @scatter_0({{.*}})
// SCATTER-NOT: %arg{{[12]\b}}
// SCATTER: arith.maximumf {{.*}} : vector<8xf32>

// The positions are found with vectors, and only the additions are scalar.
// RUN: %{force}scatter-elements %t/histogram | FileCheck %s --check-prefix=ELEMENTS
// ELEMENTS: llvm.func internal @scatter_0
// ELEMENTS: arith.select {{.*}} vector<8xi32>
// ELEMENTS: scf.for
// ELEMENTS: arith.addi {{.*}} : i32

// A first loop lists the windows that start in this thread's pages, of 1,024 elements each.
// RUN: %{force}scatter-by-pages %t/scatter | FileCheck %s --check-prefix=PAGES
// PAGES: llvm.func internal @scatter_0
// PAGES: %[[LISTED:.*]] = scf.for {{.*}} -> (i64)
// PAGES: arith.constant 1024 : i64
// PAGES: scf.for %{{.*}} to %[[LISTED]]
// PAGES: arith.maximumf {{.*}} : vector<8xf32>

// The 257 vectors of a window are divided between the work units.
// RUN: %{force}scatter-by-columns %t/scatter | FileCheck %s --check-prefix=BY-COLUMNS --implicit-check-not=iter_args
// BY-COLUMNS: units = 257, {{.*}} units_per_block = 257>
// BY-COLUMNS: llvm.func internal @scatter_0
// BY-COLUMNS: arith.maximumf {{.*}} : vector<8xf32>

// RUN: %{force}scan-across-rows %t/scan | FileCheck %s --check-prefix=ACROSS --implicit-check-not=vector.shuffle
// ACROSS: llvm.func internal @scan_0
// ACROSS: scf.for {{.*}} iter_args

// The sums are f64. Each lane adds the one 1 and 2 places before it, and the last lane is carried.
// RUN: %{force}scan-along-row %t/scan | FileCheck %s --check-prefix=ALONG
// ALONG: vector.shuffle {{.*}} [4, 0, 1, 2]
// ALONG: vector.shuffle {{.*}} [4, 5, 0, 1]
// ALONG: vector.shuffle {{.*}} [3, 3, 3, 3]

// The row is padded to 2^12 entries, which take 12 levels.
// RUN: %{force}sort-bitonic %t/sort | FileCheck %s --check-prefix=SORT
// SORT: llvm.func internal @sort_0
// SORT: %[[LEVELS:.*]] = arith.constant 12 : i64
// SORT: scf.for %{{.*}} to %[[LEVELS]]
// SORT: arith.cmpi slt, {{.*}} : vector<8xi32>
// SORT: vector.shuffle {{.*}} [1, 0, 3, 2, 5, 4, 7, 6]

// RUN: %{force}tile-and-fuse %t/normalize | FileCheck %s --check-prefix=TILES
// TILES: llvm.func internal @tiles_2
// TILES: scf.for %[[TILE:.*]] = %arg1 to %arg2
// TILES: llvm.call @reduce_0(%{{[^,]*}}, %[[TILE]],
// TILES-NEXT: llvm.call @loop_1(%{{[^,]*}}, %[[TILE]],

// Inner fusions are forced too, but only to a strategy that can compute one tile.
// RUN: treadle-compile --target-cpu haswell --explain --strategy reduce-rows-in-order %t/normalize \
// RUN:   | FileCheck %s --check-prefix=INNER -DNAME=reduce-rows-in-order
// RUN: treadle-compile --target-cpu haswell --explain --strategy reduce-columns %t/normalize \
// RUN:   | FileCheck %s --check-prefix=INNER -DNAME=reduce-rows
// INNER: (tile-and-fuse: [[NAME]], loop)

// The option overrides the variable, and the pass has an option of its own.
// RUN: env TREADLE_STRATEGY=loop-transposed %{force}loop %t/transpose | FileCheck %s --check-prefix=LOOP
// RUN: treadle-compile --target-cpu haswell --emit buffers -o - %t/transpose \
// RUN:   | treadle-opt --treadle-cpu-emit-kernels="target-cpu=haswell strategies=sort-bitonic,loop" | FileCheck %s --check-prefix=LOOP
// RUN: treadle-opt %t/transpose --treadle-pipeline="target-cpu=haswell strategies=loop" | FileCheck %s --check-prefix=PIPELINE
// PIPELINE: llvm.intr.masked.gather
// RUN: not treadle-run --strategy=loop,matmul-mma %t/transpose 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not %{force}loop,matmul-mma %t/transpose 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: unknown kernel strategy 'matmul-mma'; expected one of loop, loop-transposed, matmul-blocked,

// RUN: treadle-compile --target-cpu haswell --emit buffers -o - %t/transpose \
// RUN:   | treadle-opt --treadle-cpu-emit-kernels --mlir-pass-statistics --debug-only=treadle-strategy -o %t/out 2>&1 \
// RUN:   | FileCheck %s --check-prefix=DEBUG
// DEBUG: loop costs
// DEBUG: loop-transposed costs
// DEBUG: chose loop-transposed
// DEBUG: 1 kernels

// RUN: not treadle-compile %s -o %t/object 2>&1 | FileCheck %s --check-prefix=NONE
!rows = tensor<4x64xi32>
func.func @main(%x: !rows) -> !rows {
  %0 = treadle.fusion (%x) tiles 4 : (!rows) -> !rows body(%outer: !rows) {
    %1 = treadle.fusion (%outer) : (!rows) -> !rows body(%inner: !rows) {
      // NONE: strategies.mlir:[[@LINE+1]]:{{.*}} 'treadle.sort' op has no kernel for the CPU; the strategy 'sort-bitonic' cannot compute one tile
      %2 = treadle.sort (%inner) dimension 1 : (!rows) -> !rows comparator(%a: tensor<i32>, %b: tensor<i32>) {
        %before = treadle.compare lt %a, %b : tensor<i32>
        treadle.yield %before : tensor<i1>
      }
      treadle.yield %2 : !rows
    }
    treadle.yield %1 : !rows
  }
  return %0 : !rows
}
