// RUN: treadle-compile %s -o %t.o --name model
// RUN: llvm-nm --extern-only %t.o | FileCheck %s --check-prefix=SYMBOLS --match-full-lines --implicit-check-not={{.}}
// SYMBOLS: {{[0-9a-f]+}} D model_executable
// SYMBOLS: {{[0-9a-f]+}} V treadle_executable

// The code is position-independent.
// RUN: ld.lld --shared %t.o -o %t.so

// These CPUs prefer 256 bits unless told otherwise.
// RUN: treadle-compile %s -o - --target-cpu skylake-avx512 | llvm-objdump -d - | FileCheck %s --check-prefix=AVX512
// AVX512: vaddps {{.*}}%zmm
// RUN: env TREADLE_TARGET_CPU=haswell treadle-compile %s -o - | llvm-objdump -d - | FileCheck %s --check-prefix=AVX2
// RUN: env TREADLE_TARGET_CPU=x86-64 treadle-compile %s -o - --target-cpu haswell | llvm-objdump -d - | FileCheck %s --check-prefix=AVX2
// AVX2: vaddps {{.*}}%ymm

// RUN: treadle-compile %s -o - --emit import | FileCheck %s --check-prefix=IMPORT
// IMPORT: call @twice
// RUN: treadle-compile %s -o - --emit buffers | FileCheck %s --check-prefix=BUFFERS
// BUFFERS: exec.dispatch {{.*}} writes(%result0)
// RUN: treadle-compile %s -o - --emit llvm | FileCheck %s --check-prefix=LLVM --implicit-check-not=arith.
// LLVM: llvm.fadd

// A byte-order mark and CRLF change nothing.
// RUN: %python -c "import sys; sys.stdout.buffer.write(sys.stdin.read().replace('\n', '\r\n').encode('utf-8-sig'))" < %s > %t.windows
// RUN: treadle-compile - -o - < %s > %t.stdin.o
// RUN: treadle-compile - -o - < %t.windows | cmp - %t.stdin.o

// RUN: treadle-opt %s --emit-bytecode | treadle-compile - -o - --name model | cmp - %t.o

// RUN: treadle-compile --help | grep -v -e --mlir- | FileCheck %s --check-prefix=HELP --implicit-check-not=' --'
// HELP: --arena-limit=<bytes>
// HELP: --devices
// HELP: --dump=<folder>
// HELP: --emit=<what> {{.*}}import, shard, simplify, layout, fuse, schedule, buffers, kernels, describe, llvm
// HELP: --entry=<name>
// HELP: --explain
// HELP: --fetch=<a:0,b:0>
// HELP: --header=<file>
// HELP: --inputs=<X.npz>
// HELP: --list-ops
// HELP: --name=<identifier>
// HELP: --partition
// HELP: --platform
// HELP: --shape=<ARG=SIZES>
// HELP: --strategy=<name,...>
// HELP: --target-cpu
// HELP: --target-gpu=<name>
// HELP: --tf32
// HELP: --weights=<file>
// HELP: --write-weights=<file>
// HELP: --help {{.*}}
// HELP: --help-list {{.*}}
// HELP: --version

func.func private @twice(%x: tensor<1024xf32>) -> tensor<1024xf32> {
  %0 = treadle.add %x, %x : tensor<1024xf32>
  return %0 : tensor<1024xf32>
}

func.func @main(%x: tensor<1024xf32>) -> tensor<1024xf32> {
  %0 = call @twice(%x) : (tensor<1024xf32>) -> tensor<1024xf32>
  return %0 : tensor<1024xf32>
}
