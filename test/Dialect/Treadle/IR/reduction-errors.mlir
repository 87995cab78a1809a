// RUN: treadle-opt %s --split-input-file --verify-diagnostics

func.func @reduce_c1() {
  // expected-error @below {{expected at least one input, but got none (reduce_c1)}}
  %r = treadle.reduce () inits () dimensions [] : () -> tensor<f32>
      body(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @reduce_c2(%x: tensor<2x3xf32>, %y: tensor<f64>) {
  // expected-error @below {{expected the inits to be (tensor<f32>), but got (tensor<f64>) (reduce_c2)}}
  %r = treadle.reduce (%x) inits (%y) dimensions [1]
      : (tensor<2x3xf32>, tensor<f64>) -> tensor<2xf32>
      body(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @reduce_c3(%x: tensor<2x3xf32>, %y: tensor<f32>) {
  // expected-error @below {{expected the body to take (tensor<f32>, tensor<f32>), but got (tensor<f32>) (reduce_c3)}}
  %r = treadle.reduce (%x) inits (%y) dimensions [1]
      : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>
      body(%a: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @reduce_c4(%x: tensor<2x3xf32>, %y: tensor<f32>) {
  // expected-error @below {{expected dimensions to be distinct and in [0, 2), but got [2] (reduce_c4)}}
  %r = treadle.reduce (%x) inits (%y) dimensions [2]
      : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>
      body(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @reduce_c5(%x: tensor<2x3xf32>, %y: tensor<f32>) {
  // expected-error @below {{expected the result types to be (tensor<2xf32>), but got (tensor<3xf32>) (reduce_c5)}}
  %r = treadle.reduce (%x) inits (%y) dimensions [1]
      : (tensor<2x3xf32>, tensor<f32>) -> tensor<3xf32>
      body(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @scan_c1(%x: tensor<4xf32>, %y: tensor<f32>) {
  // expected-error @below {{expected dimension to be distinct and in [0, 1), but got [-1] (scan_c1)}}
  %r = treadle.scan (%x) inits (%y) dimension -1 reverse false
      : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
      body(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @scan_c2(%x: tensor<4xf32>, %y: tensor<f32>) {
  // expected-error @below {{expected the result types to be (tensor<4xf32>), but got (tensor<f32>) (scan_c2)}}
  %r = treadle.scan (%x) inits (%y) dimension 0 reverse false
      : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
      body(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @sort_c1(%x: tensor<4xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{expected each input to have shape [4], but got [3] (sort_c1)}}
  %r = treadle.sort (%x, %y) dimension 0 : (tensor<4xf32>, tensor<3xf32>) -> tensor<4xf32>
      comparator(%a: tensor<f32>, %b: tensor<f32>) {
    %p = treadle.compare lt %a, %b : tensor<f32>
    treadle.yield %p : tensor<i1>
  }
  return
}

// -----

func.func @sort_c2(%x: tensor<4xf32>) {
  // expected-error @below {{expected dimension to be distinct and in [0, 1), but got [1] (sort_c2)}}
  %r = treadle.sort (%x) dimension 1 : (tensor<4xf32>) -> tensor<4xf32>
      comparator(%a: tensor<f32>, %b: tensor<f32>) {
    %p = treadle.compare lt %a, %b : tensor<f32>
    treadle.yield %p : tensor<i1>
  }
  return
}

// -----

func.func @sort_c3(%x: tensor<4xf32>) {
  // expected-error @below {{expected the comparator to yield (tensor<i1>), but got (tensor<f32>) (sort_c3)}}
  %r = treadle.sort (%x) dimension 0 : (tensor<4xf32>) -> tensor<4xf32>
      comparator(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @sort_c4(%x: tensor<4xf32>) {
  // expected-error @below {{expected the result types to be (tensor<4xf32>), but got (tensor<5xf32>) (sort_c4)}}
  %r = treadle.sort (%x) dimension 0 : (tensor<4xf32>) -> tensor<5xf32>
      comparator(%a: tensor<f32>, %b: tensor<f32>) {
    %p = treadle.compare lt %a, %b : tensor<f32>
    treadle.yield %p : tensor<i1>
  }
  return
}

// -----

func.func @contract_c1(%x: tensor<2x4xf32>, %y: tensor<4x3xf32>) {
  // expected-error @below {{expected lhs_factors to be distinct and in [0, 256), but got [2, 2] (contract_c1)}}
  %r = treadle.contract %x [2, 2], %y [2, 1] -> [0, 1]
      : (tensor<2x4xf32>, tensor<4x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @contract_c2(%x: tensor<2x4xf32>, %y: tensor<4x3xf32>) {
  // expected-error @below {{expected factor 2 in two lists, but got one (contract_c2)}}
  %r = treadle.contract %x [0, 2], %y [3, 1] -> [0, 1]
      : (tensor<2x4xf32>, tensor<4x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @contract_c3(%x: tensor<2x4xf32>, %y: tensor<5x3xf32>) {
  // expected-error @below {{expected factor 2 to have size 4, but got 5 (contract_c3)}}
  %r = treadle.contract %x [0, 2], %y [2, 1] -> [0, 1]
      : (tensor<2x4xf32>, tensor<5x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @contract_c4(%x: tensor<2x4xf32>, %y: tensor<4x3xf64>) {
  // expected-error @below {{expected the second operand's elements to be (f32), but got (f64) (contract_c4)}}
  %r = treadle.contract %x [0, 2], %y [2, 1] -> [0, 1]
      : (tensor<2x4xf32>, tensor<4x3xf64>) -> tensor<2x3xf32>
  return
}

// -----

func.func @contract_c4(%x: tensor<2x4xf32>, %y: tensor<4x3xf32>) {
  // expected-error @below {{expected the result's elements to be (f32) or a wider type of that kind, but got (bf16) (contract_c4)}}
  %r = treadle.contract %x [0, 2], %y [2, 1] -> [0, 1]
      : (tensor<2x4xf32>, tensor<4x3xf32>) -> tensor<2x3xbf16>
  return
}

// -----

func.func @partial_reduce_c1(%x: tensor<2x11xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{expected each input to have shape [2, 11], but got [3] (partial_reduce_c1)}}
  %r = treadle.partial_reduce (%x, %y) dimensions [1] block_size 4
      : (tensor<2x11xf32>, tensor<3xf32>) -> tensor<2x3xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @partial_reduce_c2(%x: tensor<2x11xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{expected the body to take (tensor<f32>, tensor<f32>), but got (tensor<f32>) (partial_reduce_c2)}}
  %r = treadle.partial_reduce (%x) dimensions [1] block_size 4
      : (tensor<2x11xf32>) -> tensor<2x3xf32> body(%a: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @partial_reduce_c3(%x: tensor<2x11xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{expected dimensions to be distinct and in [0, 2), but got [1, 1] (partial_reduce_c3)}}
  %r = treadle.partial_reduce (%x) dimensions [1, 1] block_size 4
      : (tensor<2x11xf32>) -> tensor<2x3xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @partial_reduce_c4(%x: tensor<2x11xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{expected block_size to be in [1, 11], but got 12 (partial_reduce_c4)}}
  %r = treadle.partial_reduce (%x) dimensions [1] block_size 12
      : (tensor<2x11xf32>) -> tensor<2x3xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @partial_reduce_c5(%x: tensor<2x11xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{expected the result types to be (tensor<2x3xf32>), but got (tensor<2x2xf32>) (partial_reduce_c5)}}
  %r = treadle.partial_reduce (%x) dimensions [1] block_size 4
      : (tensor<2x11xf32>) -> tensor<2x2xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  return
}
