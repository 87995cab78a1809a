// RUN: rm -rf %t && split-file %s %t && cd %t

// RUN: treadle-opt --version | FileCheck %s --check-prefix=VERSION
// RUN: treadle-compile --version | FileCheck %s --check-prefix=VERSION
// RUN: treadle-run --version | FileCheck %s --check-prefix=VERSION
// VERSION: Treadle {{[0-9]+\.[0-9]+\.[0-9]+$}}
// VERSION-NEXT: MLIR 22.{{.*}}, dialect bytecode 3, executable ABI 3

// RUN: treadle-opt --help | FileCheck %s --check-prefix=OPT --implicit-check-not=--amdgpu-use --implicit-check-not=--x86-asm
// OPT-DAG: --convert-treadle-to-linalg
// OPT-DAG: --treadle-pipeline
// OPT-DAG: --run-reproducer

// Replaying each dump gives the next.
// RUN: treadle-compile good.mlir --dump dumps -o with.o --name good
// RUN: %python %S/Inputs/replay.py dumps/0000-good | FileCheck %s --check-prefix=STAGES
// STAGES: input import {{.*}}fuse schedule buffers kernels describe llvm
// RUN: treadle-compile good.mlir -o without.o --name good && cmp with.o without.o

// RUN: %python %S/../Import/Inputs/serialize.py 1.17.0 good.mlir
// RUN: env TREADLE_DUMP=dumps treadle-run good.mlir.bc | FileCheck %s --check-prefix=RESULT
// RESULT: [0, 2, 4]
// RUN: treadle-opt --run-reproducer dumps/0000-good_mlir/00-input.mlir | FileCheck %s --check-prefix=IMPORTED
// IMPORTED: treadle.iota

// RUN: not treadle-compile bad.mlir --dump dumps -o bad.o 2>&1 | FileCheck %s --check-prefixes=FAULT,ADVICE
// RUN: not treadle-opt --run-reproducer dumps/0000-bad/01-import.mlir 2>&1 | FileCheck %s --check-prefix=FAULT
// FAULT: bad.mlir:2:3: error: recursive call of 'main' is not supported
// ADVICE: to replay this, run treadle-opt --run-reproducer dumps/0000-bad/01-import.mlir

// RUN: not treadle-compile good.mlir --dump good.mlir/dumps -o with.o 2>&1 | FileCheck %s --check-prefix=FOLDER
// FOLDER: good.mlir: error: cannot dump: 'good.mlir/dumps': Not a directory

//--- good.mlir
func.func @main() -> tensor<3xi32> {
  %0 = stablehlo.iota dim = 0 : tensor<3xi32>
  %1 = stablehlo.add %0, %0 : tensor<3xi32>
  return %1 : tensor<3xi32>
}

//--- bad.mlir
func.func @main() {
  call @main() : () -> ()
  return
}
