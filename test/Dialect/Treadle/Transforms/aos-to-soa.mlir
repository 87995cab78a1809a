// RUN: treadle-opt %s --treadle-aos-to-soa | FileCheck %s

// CHECK-LABEL: @distances
// CHECK-NEXT: treadle.broadcast %arg0 dimensions [0, 2]
// CHECK-NEXT: %[[COPY:.*]] = treadle.fusion (%arg1) : (tensor<50x3xf32>) -> tensor<3x50xf32>
// CHECK: treadle.broadcast %[[COPY]] dimensions [2, 1]
func.func @distances(%x: tensor<40x3xf32>, %y: tensor<50x3xf32>, %zero: tensor<f32>) -> tensor<40x50xf32> {
  %0 = treadle.broadcast %x dimensions [0, 2] : tensor<40x3xf32> -> tensor<40x50x3xf32>
  %1 = treadle.broadcast %y dimensions [1, 2] : tensor<50x3xf32> -> tensor<40x50x3xf32>
  %2 = treadle.sub %0, %1 : tensor<40x50x3xf32>
  %3 = treadle.abs %2 : tensor<40x50x3xf32>
  %4 = treadle.reduce (%3) inits (%zero) dimensions [2] : (tensor<40x50x3xf32>, tensor<f32>) -> tensor<40x50xf32>
      body(%a: tensor<f32>, %b: tensor<f32>) {
    %5 = treadle.add %a, %b : tensor<f32>
    treadle.yield %5 : tensor<f32>
  }
  return %4 : tensor<40x50xf32>
}

// CHECK-LABEL: @pairs_are_stored
// CHECK-NOT: treadle.fusion
func.func @pairs_are_stored(%x: tensor<40x3xf32>, %y: tensor<50x3xf32>) -> tensor<40x50x3xf32> {
  %0 = treadle.broadcast %x dimensions [0, 2] : tensor<40x3xf32> -> tensor<40x50x3xf32>
  %1 = treadle.broadcast %y dimensions [1, 2] : tensor<50x3xf32> -> tensor<40x50x3xf32>
  %2 = treadle.sub %0, %1 : tensor<40x50x3xf32>
  return %2 : tensor<40x50x3xf32>
}
