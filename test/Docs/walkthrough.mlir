// DEFINE: %{emit} = treadle-compile %s --target-cpu haswell --emit
// # One matmul, from StableHLO to machine code
//
// This page follows a dense layer, `x @ w.T + b`, through each [stage](architecture.md#stages) of the compiler. The [glossary](glossary.md) explains its terms. `tools/dev reference` generates the page from [a lit test](../test/Docs/walkthrough.mlir), which checks every excerpt. To see all of a stage, give that file to `treadle-compile --target-cpu haswell --emit STAGE`.

func.func @main(%x: tensor<48x256xf32>, %w: tensor<64x256xf32>, %b: tensor<64xf32>) -> tensor<48x64xf32> {
  %wt = stablehlo.transpose %w, dims = [1, 0] : (tensor<64x256xf32>) -> tensor<256x64xf32>
  %xw = stablehlo.dot_general %x, %wt, contracting_dims = [1] x [0]
      : (tensor<48x256xf32>, tensor<256x64xf32>) -> tensor<48x64xf32>
  %y = call @add_bias(%xw, %b) : (tensor<48x64xf32>, tensor<64xf32>) -> tensor<48x64xf32>
  return %y : tensor<48x64xf32>
}
func.func private @add_bias(%x: tensor<48x64xf32>, %b: tensor<64xf32>) -> tensor<48x64xf32> {
  %rows = stablehlo.broadcast_in_dim %b, dims = [1] : (tensor<64xf32>) -> tensor<48x64xf32>
  %y = stablehlo.add %x, %rows : tensor<48x64xf32>
  return %y : tensor<48x64xf32>
}

// ## import
//
// Treadle does not link the StableHLO library: `lib/Import/ReadModule.cpp` reads the text or bytecode itself. Each StableHLO op then becomes ops of the [`treadle` dialect](dialect.md). `lib/Import/StableHLOOps.def` has a row for each op, which names the function that converts it. For `dot_general`, that is `dotGeneral` in `lib/Conversion/StableHLO/Reductions.cpp`.
//
// RUN: %{emit} import | FileCheck %s --check-prefix=IMPORT
// IMPORT: %0 = treadle.transpose %arg1 permutation [1, 0] : tensor<64x256xf32> -> tensor<256x64xf32>
// IMPORT: %1 = treadle.contract %arg0 [1, 0], %0 [0, 2] -> [1, 2] : {{.*}} -> tensor<48x64xf32>
// IMPORT: %2 = call @add_bias(%1, %arg2) {{.*}}
//
// `treadle.contract` is an einsum with numbers for letters, which are called factors. Here factor 1 is M, 0 is K and 2 is N, so the op reads `mk,kn->mn`. A factor that the result lacks is summed over.
//
// ## shard
//
// Calls are inlined. A program with [shardings](sharding.md) would also be divided between its devices here. `lib/Dialect/Treadle/Sharding/Partition.cpp` shows that for a matmul.
//
// RUN: %{emit} shard | FileCheck %s --check-prefix=SHARD
// SHARD: %2 = treadle.broadcast %arg2 dimensions [1] : tensor<64xf32> -> tensor<48x64xf32>
// SHARD: %3 = treadle.add %1, %2 : tensor<48x64xf32>
//
// ## simplify
//
// The canonicalization patterns in `lib/Dialect/Treadle/IR/Canonicalize` run. One of them, in `ViewPatterns.cpp`, absorbs the transpose into the contraction, which becomes `mk,nk->mn`.
//
// RUN: %{emit} simplify | FileCheck %s --check-prefix=SIMPLIFY --implicit-check-not=transpose
// SIMPLIFY: %0 = treadle.contract %arg0 [1, 0], %arg1 [2, 0] -> [1, 2] : {{.*}} -> tensor<48x64xf32>
//
// ## layout
//
// RUN: %{emit} simplify > %t.simplified && %{emit} layout | diff - %t.simplified
// This program does not change. A convolution would become a contraction here, constant weights would be packed for the kernel, and a long K would be split between threads. A small or thin contraction, such as a matrix times a vector, would become a multiplication and a reduction (`lib/Dialect/Treadle/Transforms/ChooseLayouts.cpp`).
//
// ## fuse
//
// Each `treadle.fusion` becomes one kernel, and only its inputs and results are ever in memory. The contraction is this fusion's anchor op, which decides the loop nest. The broadcast and the addition are its epilogue. `lib/Dialect/Treadle/Transforms/FusionPlan.cpp` decides what joins.
//
// RUN: %{emit} fuse | FileCheck %s --check-prefix=FUSE
// FUSE: %0 = treadle.fusion (%arg0, %arg1, %arg2) : {{.*}} body(%arg3: {{.*}}, %arg4: {{.*}}, %arg5: {{.*}}) {
// FUSE:   %1 = treadle.contract %arg3 [1, 0], %arg4 [2, 0] -> [1, 2] : {{.*}} -> tensor<48x64xf32>
// FUSE:   %2 = treadle.broadcast %arg5 dimensions [1] : tensor<64xf32> -> tensor<48x64xf32>
// FUSE:   %3 = treadle.add %1, %2 : tensor<48x64xf32>
// FUSE:   treadle.yield %3 : tensor<48x64xf32>
// FUSE: }
//
// ## schedule
//
// RUN: %{emit} fuse > %t.fused && %{emit} schedule | diff - %t.fused
// The fusions are put in the order in which they will run. There is only one.
//
// ## buffers
//
// `lib/Conversion/Exec/BufferPlan.cpp` gives each tensor a place in memory, and `PlanBuffers.cpp` beside it converts the program to the [`exec` dialect](reference/exec.md). The fusion is outlined into a kernel, and a dispatch runs it on buffers. The kernel writes straight to the caller's result, so the arena, which holds intermediate tensors, is empty.
//
// RUN: %{emit} buffers | FileCheck %s --check-prefix=BUFFERS
// BUFFERS: exec.kernel @kernel_0(%arg0: tensor<48x256xf32>, %arg1: tensor<64x256xf32>, %arg2: tensor<64xf32>) {
// BUFFERS:   %0 = treadle.fusion {{.*}}
// BUFFERS:   exec.return %0 : tensor<48x64xf32>
// BUFFERS: }
// BUFFERS: exec.program @main(%arg0: <type = tensor<48x256xf32>>, {{.*}}) -> (%result0: <type = tensor<48x64xf32>>) arena 0 {
// BUFFERS:   exec.dispatch @kernel_0 reads(%arg0, %arg1, %arg2) writes(%result0)
// BUFFERS: }
//
// ## kernels
//
// The module gets its target, and the kernel gets code. The anchor op offers [strategies](architecture.md#kernels), each of which is a loop nest. `lib/Codegen/CPU/Kernel.cpp` builds those that the op prefers, and keeps the cheapest. A contraction prefers just one, by its shape: `matmul-streamed` if a few rows multiply a matrix that exceeds L2, and otherwise `matmul-blocked`. The attribute `#exec.cpu_launch` says that the work is in eight units, which threads can share. They come in blocks of two, which are cheaper to run together.
//
// RUN: %{emit} kernels | FileCheck %s --check-prefixes=KERNELS,MICROKERNEL,LOOPS
// KERNELS: module attributes {exec.target = #exec.target<{{.*}} cpu = "haswell", l1_bytes = 32768, l2_bytes = 524288>} {
// KERNELS:   exec.kernel @kernel_0({{.*}}) {
// KERNELS:   } strategy "matmul-blocked" launches [#exec.cpu_launch<callee = @contract_0, units = 8, {{.*}}, units_per_block = 2>]
//
// `lib/Codegen/CPU/MatmulKernel.cpp` explains that strategy, and calls the operands A and B. `MatmulBlocking.cpp` chooses the block sizes from the shape, the registers and the caches. Here a cache block has all 48 rows, 16 columns and all 256 steps of K. The innermost loop is a microkernel, from `Microkernels.cpp`. This one keeps a block of 6 x 16 results in twelve vectors of accumulators. For each k, it loads two vectors of B, and multiplies them by an element of each of six rows of A.
//
// MICROKERNEL: llvm.func internal @matmul_6x16xf32{{.*}} {
// MICROKERNEL:   {{.*}} = scf.for {{.*}} iter_args({{.*}}) {{.*}} {
// MICROKERNEL:     {{.*}} = llvm.load {{.*}} -> vector<8xf32>
// MICROKERNEL:     {{.*}} = llvm.load {{.*}} -> vector<8xf32>
// MICROKERNEL:     {{.*}} = llvm.load {{.*}} -> f32
// MICROKERNEL:     {{.*}} = vector.broadcast {{.*}} : f32 to vector<8xf32>
// MICROKERNEL:     {{.*}} = math.fma {{.*}} : vector<8xf32>
// MICROKERNEL:     {{.*}} = math.fma {{.*}} : vector<8xf32>
//
// The kernel's function takes a table of its buffers, a range of work units, and scratch memory. Each block is 16 columns of the result, and each unit half of their rows. The function packs those columns of B into the scratch memory, which takes a transpose, as `w` has K last. For each six rows, it then calls the microkernel, and runs the epilogue on the results while they are still in cache. The [element emitter](architecture.md#kernels) builds the epilogue from the fusion's other ops.
//
// LOOPS: llvm.func internal @contract_0(%arg0: !llvm.ptr, %arg1: i64, %arg2: i64, %arg3: !llvm.ptr) {
// LOOPS:   scf.for %arg4 = {{.*}} {
// LOOPS:       llvm.call @transpose_8x8xi32({{.*}})
// LOOPS:       llvm.call @matmul_6x16xf32{{.*}}
// LOOPS:       {{.*}} = arith.addf {{.*}} : vector<8xf32>
// LOOPS:       llvm.store {{.*}} : vector<8xf32>, !llvm.ptr
//
// ## describe
//
// The program becomes the entry point (`lib/Codegen/Host/HostProgram.cpp`). For each dispatch, `lib/Codegen/CPU/DescribeExecutable.cpp` emits code that fills the table of buffers and calls the runtime's `parallelFor`, with the kernel's address and its eight units. A very small kernel would be called directly. The descriptor is the `TreadleExecutable` of [`ExecutableABI.h`](../include/treadle/Runtime/ExecutableABI.h), from which the runtime learns the signature and finds the entry point.
//
// RUN: %{emit} describe | FileCheck %s --check-prefix=DESCRIBE
// DESCRIBE: llvm.func internal @treadle_entry(%arg0: !llvm.ptr) -> i32 {{.*}} {
// DESCRIBE:   {{.*}} = llvm.mlir.addressof @contract_0 : !llvm.ptr
// DESCRIBE:   {{.*}} = llvm.mlir.constant(8 : i64) : i64
// DESCRIBE:   llvm.call %{{.*}}(%arg0, {{.*}})
// DESCRIBE: llvm.mlir.global external constant @treadle_executable() {{.*}}
//
// ## llvm
//
// An activation such as `tanh` would have joined the epilogue as a `math.tanh`. `lib/Codegen/Host/ExpandMath.cpp` would replace it here with inline arithmetic from `Approximations.cpp`. Ops on 16-bit floats are expanded here too. Then upstream's patterns leave only the LLVM dialect.
//
// RUN: %{emit} llvm | FileCheck %s --check-prefix=LOWERED
// LOWERED: {{.*}} = llvm.intr.fma({{.*}}) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
//
// ## Machine code
//
// The loops are already vectorised and unrolled, so `lib/Codegen/Host/MachineCode.cpp` runs only a few of LLVM's passes before instruction selection. `--emit llvm-ir` prints what they leave, and `--emit asm` the result. This is one row of the microkernel.
//
// RUN: %{emit} asm | FileCheck %s --check-prefix=ASM
// ASM: vbroadcastss ({{.*}},4), %ymm{{.*}}
// ASM: vfmadd231ps %ymm{{.*}}
// ASM: vfmadd231ps %ymm{{.*}}
//
// `lib/Compiler/Compiler.cpp` drives all of this. For the JIT, `lib/Codegen/Host/EmitObjects.cpp` splits the module before the `llvm` stage and compiles the parts in parallel, and `lib/Compiler/JIT.cpp` links them into the process. `lib/Client/AheadOfTime.cpp` instead compiles the module whole, and writes a file.
//
// ## Running
//
// [The runtime](runtime.md), in `lib/Runtime`, does the rest. `Executable.cpp` checks the descriptor when it loads the code. For each run, `Launch.cpp` checks the arguments and enqueues the run on a stream. `CPU/CpuDevice.cpp` then allocates the arena and the scratch memory, and `Run.cpp` calls the entry point. Its call of `parallelFor` reaches `CPU/ThreadPool.cpp`, which divides the four units between threads.
