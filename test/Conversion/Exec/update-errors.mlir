// RUN: treadle-opt %s --treadle-plan-buffers --split-input-file --verify-diagnostics

// The second result updates nothing.
func.func @main(%x: tensor<7xf32>, %u: tensor<3xf32>, %i: tensor<i32>) {
  // expected-error @below {{must update an input that has no other use}}
  %0:2 = treadle.fusion (%x, %u, %i) : (tensor<7xf32>, tensor<3xf32>, tensor<i32>) -> (tensor<7xf32>, tensor<3xf32>)
      body(%a: tensor<7xf32>, %b: tensor<3xf32>, %at: tensor<i32>) {
    %new = treadle.dynamic_update_slice %a[%at], %b : (tensor<7xf32>, tensor<3xf32>, tensor<i32>) -> tensor<7xf32>
    treadle.yield %new, %b : tensor<7xf32>, tensor<3xf32>
  }
  return
}

// -----

// Nothing would store the elements that the update leaves.
func.func @main(%x: tensor<7xf32>, %u: tensor<3xf32>, %i: tensor<i32>) {
  // expected-error @below {{must update an input that has no other use}}
  %0 = treadle.fusion (%x, %u, %i) : (tensor<7xf32>, tensor<3xf32>, tensor<i32>) -> tensor<7xf32>
      body(%a: tensor<7xf32>, %b: tensor<3xf32>, %at: tensor<i32>) {
    %old = treadle.neg %a : tensor<7xf32>
    %new = treadle.dynamic_update_slice %old[%at], %b : (tensor<7xf32>, tensor<3xf32>, tensor<i32>) -> tensor<7xf32>
    treadle.yield %new : tensor<7xf32>
  }
  return
}

// -----

// The kernel would read elements that it has overwritten.
func.func @main(%x: tensor<7xf32>, %u: tensor<3xf32>, %i: tensor<i32>) {
  // expected-error @below {{must update an input that has no other use}}
  %0 = treadle.fusion (%x, %u, %i) : (tensor<7xf32>, tensor<3xf32>, tensor<i32>) -> tensor<7xf32>
      body(%a: tensor<7xf32>, %b: tensor<3xf32>, %at: tensor<i32>) {
    %front = treadle.slice %a starts [0] limits [3] strides [1] : tensor<7xf32> -> tensor<3xf32>
    %new = treadle.dynamic_update_slice %a[%at], %front : (tensor<7xf32>, tensor<3xf32>, tensor<i32>) -> tensor<7xf32>
    treadle.yield %new : tensor<7xf32>
  }
  return
}
