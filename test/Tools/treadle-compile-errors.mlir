// RUN: rm -rf %t && split-file %s %t && cd %t
// RUN: %python %S/../Import/Inputs/serialize.py 1.17.0 good unsupported
// RUN: treadle-compile good.bc -o good.o
// RUN: echo precious > out
// DEFINE: %{refuse} = not treadle-compile -o out

// RUN: %{refuse} missing 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: missing: error: cannot read the program: No such file or directory

// RUN: head -c -9 good.bc > truncated.bc
// RUN: %{refuse} truncated.bc 2>&1 | FileCheck %s --check-prefix=TRUNCATED
// TRUNCATED: truncated.bc: error: the bytecode is truncated or damaged

// RUN: %{refuse} unsupported.bc 2>&1 | FileCheck %s --check-prefix=LOCATED
// LOCATED: model.py:3:4: error: {{.*}}fft
// LOCATED-NEXT: in jit(f)/fft
// LOCATED-NEXT: called from train.py:9:1

// RUN: %{refuse} invalid 2>&1 | FileCheck %s --check-prefix=INVALID
// INVALID: invalid:2:8: error: 'treadle.exp' op operand #0 must be tensor of floats

// RUN: %{refuse} unfinished 2>&1 | FileCheck %s --check-prefix=UNFINISHED
// UNFINISHED: unfinished:1:{{[0-9]+}}: error: expected

// RUN: %{refuse} no-main 2>&1 | FileCheck %s --check-prefix=MAIN -DFILE=no-main
// RUN: touch empty && %{refuse} empty 2>&1 | FileCheck %s --check-prefix=MAIN -DFILE=empty
// MAIN: [[FILE]]: error: expected the program to define a function 'main'

// RUN: %{refuse} scalar-argument 2>&1 | FileCheck %s --check-prefix=SCALAR
// SCALAR: scalar-argument:1:1: error: expected 'main' to take and return static tensors {{.*}} but got 'f32'

// RUN: %{refuse} good.bc --platform tpu 2>&1 | FileCheck %s --check-prefix=PLATFORM
// PLATFORM: cannot compile for the platform 'tpu'; expected 'cpu' or 'cuda'

// RUN: %{refuse} good.bc --target-cpu i386 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: unknown target CPU 'i386'; expected one of {{.*}}haswell

// RUN: %{refuse} good.bc --emit sass 2>&1 | FileCheck %s --check-prefix=STAGE
// STAGE: unknown stage 'sass'; expected one of import,

// RUN: not treadle-compile good.bc -o nowhere/out 2>&1 | FileCheck %s --check-prefix=OUTPUT
// OUTPUT: 'nowhere/out': No such file or directory

// RUN: echo precious | cmp - out

//--- good
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.abs %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}

//--- unsupported
func.func @main(%x: tensor<2xf32>) {
  %0 = stablehlo.custom_call @my_fft(%x) {has_side_effect = true, called_computations = [@main]} : (tensor<2xf32>) -> tensor<2xf32>
    loc("jit(f)/fft"(callsite("f"("model.py":3:4) at "train.py":9:1)))
  return
}

//--- invalid
func.func @main(%x: tensor<2xi32>) {
  %0 = treadle.exp %x : tensor<2xi32>
  return
}

//--- unfinished
func.func @main(%x: tensor<2xf32>

//--- no-main
func.func @other() {
  return
}

//--- scalar-argument
func.func @main(%x: f32) {
  return
}
