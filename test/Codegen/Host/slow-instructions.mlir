// RUN: treadle-compile %s -o - --target-cpu znver3 | llvm-objdump -d - \
// RUN:   | FileCheck %s --implicit-check-not='maskmov{{.*}}, %%ymm{{[0-9]+}}, {{.*}}('

// Neither the sort's exchanges nor the last vector of a row is a masked store.
// CHECK: vblendvps
func.func @main(%keys: tensor<8x4096xi32>, %x: tensor<40003xf32>) -> (tensor<8x4096xi32>, tensor<40003xf32>) {
  %0 = treadle.sort (%keys) dimension 1 : (tensor<8x4096xi32>) -> tensor<8x4096xi32>
      comparator(%a: tensor<i32>, %b: tensor<i32>) {
    %before = treadle.compare lt %a, %b : tensor<i32>
    treadle.yield %before : tensor<i1>
  }
  %1 = treadle.tanh %x : tensor<40003xf32>
  return %0, %1 : tensor<8x4096xi32>, tensor<40003xf32>
}
