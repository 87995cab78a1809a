// RUN: rm -rf %t && split-file %s %t
// DEFINE: %{ptx} = treadle-compile --platform cuda --emit ptx -o -

// RUN: %{ptx} %t/aligned | FileCheck %s --check-prefix=ALIGNED
// ALIGNED: .target sm_80
// ALIGNED-COUNT-2: ld.global.nc.v4.b32
// ALIGNED: st.global.v4.b32

// An input that the result overwrites is not read-only.
// RUN: %{ptx} %t/in-place | FileCheck %s --check-prefix=IN-PLACE
// IN-PLACE-DAG: ld.global.v4.b32
// IN-PLACE-DAG: ld.global.nc.v4.b32

// A vector would straddle the rows, so each thread takes one element.
// RUN: %{ptx} %t/odd | FileCheck %s --check-prefix=ODD
// ODD-NOT: .v4.
// ODD: st.global.b32

// RUN: %{ptx} %t/transpose | FileCheck %s --check-prefix=TRANSPOSE
// TRANSPOSE: st.shared
// TRANSPOSE: bar.sync
// TRANSPOSE: ld.shared

// Indices have 64 bits only where a tensor needs them.
// RUN: treadle-compile --platform cuda --emit kernels -o - %t/aligned | FileCheck %s --check-prefix=NARROW
// NARROW: gpu.func
// NARROW-NOT: arith.muli {{.*}} : i64
// NARROW: gpu.return
// RUN: treadle-compile --platform cuda --emit kernels -o - %t/huge | FileCheck %s --check-prefix=WIDE
// WIDE: gpu.func
// WIDE: arith.muli {{.*}} : i64

//--- aligned
func.func @main(%x: tensor<512x1024xf32>, %y: tensor<512x1024xf32>) -> tensor<512x1024xf32> {
  %0 = treadle.add %x, %y : tensor<512x1024xf32>
  return %0 : tensor<512x1024xf32>
}

//--- in-place
func.func @main(%x: tensor<512x1024xf32> {tf.aliasing_output = 0 : i32}, %y: tensor<512x1024xf32>) -> tensor<512x1024xf32> {
  %0 = stablehlo.add %x, %y : tensor<512x1024xf32>
  return %0 : tensor<512x1024xf32>
}

//--- odd
func.func @main(%x: tensor<1023xf32>) -> tensor<512x1023xf32> {
  %0 = treadle.broadcast %x dimensions [1] : tensor<1023xf32> -> tensor<512x1023xf32>
  return %0 : tensor<512x1023xf32>
}

//--- transpose
func.func @main(%x: tensor<1000x900xf32>) -> tensor<900x1000xf32> {
  %0 = treadle.transpose %x permutation [1, 0] : tensor<1000x900xf32> -> tensor<900x1000xf32>
  return %0 : tensor<900x1000xf32>
}

//--- huge
func.func @main(%x: tensor<5000000000xi8>) -> tensor<5000000000xi8> {
  %0 = treadle.neg %x : tensor<5000000000xi8>
  return %0 : tensor<5000000000xi8>
}
