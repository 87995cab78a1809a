// RUN: rm -rf %t && split-file %s %t
// RUN: treadle-opt %t/softmax --treadle-fuse --treadle-cuda-tile-and-fuse | FileCheck %s --check-prefix=FUSED
// FUSED: func.func
// FUSED-NEXT: treadle.fusion (%arg0) tiles 512 : (tensor<512x1024xf32>) -> tensor<512x1024xf32>
// FUSED-COUNT-3: treadle.fusion

// Softmax is one kernel, and only its result is written to global memory.
// RUN: treadle-compile --platform cuda --emit ptx -o - %t/softmax | FileCheck %s --check-prefix=PTX
// PTX: .entry tiles_0
// PTX-NOT: st.global
// PTX: shfl.sync.down
// PTX-NOT: st.global
// PTX: st.shared
// PTX-NOT: .entry
// PTX: st.global.v4
// PTX-NOT: .entry

// Each row needs the sums of all rows.
// RUN: treadle-opt %t/crossed --treadle-fuse --treadle-cuda-tile-and-fuse | FileCheck %s --check-prefix=APART
// APART-NOT: tiles

//--- softmax
!matrix = tensor<512x1024xf32>
func.func @main(%x: !matrix) -> !matrix {
  %lowest = treadle.constant dense<0xFF800000> : tensor<f32>
  %zero = treadle.constant dense<0.0> : tensor<f32>
  %max = treadle.reduce (%x) inits (%lowest) dimensions [1]
      : (!matrix, tensor<f32>) -> tensor<512xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %r = treadle.max %a, %b : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  %maxes = treadle.broadcast %max dimensions [0] : tensor<512xf32> -> !matrix
  %shifted = treadle.sub %x, %maxes : !matrix
  %exp = treadle.exp %shifted : !matrix
  %sum = treadle.reduce (%exp) inits (%zero) dimensions [1]
      : (!matrix, tensor<f32>) -> tensor<512xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %r = treadle.add %a, %b : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  %sums = treadle.broadcast %sum dimensions [0] : tensor<512xf32> -> !matrix
  %y = treadle.div %exp, %sums : !matrix
  return %y : !matrix
}

//--- crossed
!matrix = tensor<64x64xf32>
func.func @main(%x: !matrix, %zero: tensor<f32>) -> !matrix {
  %sum = treadle.reduce (%x) inits (%zero) dimensions [1]
      : (!matrix, tensor<f32>) -> tensor<64xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %r = treadle.add %a, %b : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  %sums = treadle.broadcast %sum dimensions [1] : tensor<64xf32> -> !matrix
  %y = treadle.div %x, %sums : !matrix
  return %y : !matrix
}
