// RUN: split-file %s %t
// RUN: %python %S/Inputs/serialize.py 1.17.0 %t/quantized %t/dynamic %t/huge
// DEFINE: %{refuse} = not treadle-opt --convert-stablehlo-to-treadle
// RUN: %{refuse} %t/quantized 2>&1 | FileCheck %s --check-prefix=QUANTIZED
// RUN: %{refuse} %t/quantized.bc 2>&1 | FileCheck %s --check-prefix=QUANTIZED
// RUN: %{refuse} %t/dynamic.bc 2>&1 | FileCheck %s --check-prefix=DYNAMIC
// RUN: %{refuse} %t/huge.bc 2>&1 | FileCheck %s --check-prefix=HUGE
// RUN: head -c 100 %t/huge.bc | %{refuse} 2>&1 | FileCheck %s --check-prefix=TRUNCATED
// RUN: head -c -1 %t/huge.bc | %{refuse} 2>&1 | FileCheck %s --check-prefix=TRUNCATED

// TRUNCATED: error: the bytecode is truncated or damaged

//--- quantized
// QUANTIZED: model.py:3:4: error: expected quantised elements to express f16, bf16, f32 or f64, but got 'f8E5M2'
!q = tensor<2x!quant.uniform<i4:f8E5M2, 0.5:3>>
func.func @main(%x: !q) -> !q {
  %r = stablehlo.abs %x : !q loc("model.py":3:4)
  return %r : !q
} loc("model.py":3:4)

//--- dynamic
// DYNAMIC: error: argument 0 has the dynamic type 'tensor<?xf32>', so compiling needs its sizes or their ranges
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}

//--- huge
// HUGE: error: expected fewer than 2^48 elements, but got 'tensor<4294967296x4294967296xf32>'
func.func @main(%x: tensor<f32>) -> tensor<4294967296x4294967296xf32> {
  %r = stablehlo.broadcast_in_dim %x, dims = [] : (tensor<f32>) -> tensor<4294967296x4294967296xf32>
  return %r : tensor<4294967296x4294967296xf32>
}
