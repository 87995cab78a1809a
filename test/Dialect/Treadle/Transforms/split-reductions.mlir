// RUN: treadle-opt %s --treadle-split-reductions | FileCheck %s

// The length is prime, and the init is counted once.
// CHECK-LABEL: @long_sum(
// CHECK-NEXT: %[[BLOCKS:.*]] = treadle.partial_reduce (%arg0) dimensions [0] block_size 16448 : {{.*}} -> tensor<8xf32>
// CHECK: treadle.reduce (%[[BLOCKS]]) inits (%arg1) dimensions [0]
func.func @long_sum(%x: tensor<131101xf32>, %init: tensor<f32>) -> tensor<f32> {
  %0 = treadle.reduce (%x) inits (%init) dimensions [0]
      : (tensor<131101xf32>, tensor<f32>) -> tensor<f32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %c = treadle.add %a, %b : tensor<f32>
    treadle.yield %c : tensor<f32>
  }
  return %0 : tensor<f32>
}

// CHECK-LABEL: @short_sum
// CHECK-NEXT: treadle.reduce
func.func @short_sum(%x: tensor<131071xf32>, %init: tensor<f32>) -> tensor<f32> {
  %0 = treadle.reduce (%x) inits (%init) dimensions [0]
      : (tensor<131071xf32>, tensor<f32>) -> tensor<f32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %c = treadle.add %a, %b : tensor<f32>
    treadle.yield %c : tensor<f32>
  }
  return %0 : tensor<f32>
}

// CHECK-LABEL: @columns
// CHECK-NEXT: treadle.partial_reduce {{.*}} -> tensor<63x3xf32>
func.func @columns(%x: tensor<100003x3xf32>, %init: tensor<f32>) -> tensor<3xf32> {
  %0 = treadle.reduce (%x) inits (%init) dimensions [0]
      : (tensor<100003x3xf32>, tensor<f32>) -> tensor<3xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %c = treadle.add %a, %b : tensor<f32>
    treadle.yield %c : tensor<f32>
  }
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: @few_rows
// CHECK-NEXT: treadle.partial_reduce {{.*}} -> tensor<7x2xf32>
func.func @few_rows(%x: tensor<7x32771xf32>, %init: tensor<f32>) -> tensor<7xf32> {
  %0 = treadle.reduce (%x) inits (%init) dimensions [1]
      : (tensor<7x32771xf32>, tensor<f32>) -> tensor<7xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %c = treadle.add %a, %b : tensor<f32>
    treadle.yield %c : tensor<f32>
  }
  return %0 : tensor<7xf32>
}

// CHECK-LABEL: @enough_rows
// CHECK-NEXT: treadle.reduce
func.func @enough_rows(%x: tensor<8x32771xf32>, %init: tensor<f32>) -> tensor<8xf32> {
  %0 = treadle.reduce (%x) inits (%init) dimensions [1]
      : (tensor<8x32771xf32>, tensor<f32>) -> tensor<8xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %c = treadle.add %a, %b : tensor<f32>
    treadle.yield %c : tensor<f32>
  }
  return %0 : tensor<8xf32>
}

// CHECK-LABEL: @argmax
// CHECK-NEXT: treadle.partial_reduce (%arg0, %arg1)
func.func @argmax(%x: tensor<131101xf32>, %i: tensor<131101xi32>, %least: tensor<f32>, %zero: tensor<i32>) -> tensor<i32> {
  %0:2 = treadle.reduce (%x, %i) inits (%least, %zero) dimensions [0]
      : (tensor<131101xf32>, tensor<131101xi32>, tensor<f32>, tensor<i32>) -> (tensor<f32>, tensor<i32>)
      body(%a: tensor<f32>, %j: tensor<i32>, %b: tensor<f32>, %k: tensor<i32>) {
    %keeps = treadle.compare ge %a, %b : tensor<f32>
    %best = treadle.select %keeps, %a, %b : tensor<f32>
    %where = treadle.select %keeps, %j, %k : tensor<i32>
    treadle.yield %best, %where : tensor<f32>, tensor<i32>
  }
  return %0#1 : tensor<i32>
}

// CHECK-LABEL: @split_k
// CHECK: treadle.contract {{.*}} -> tensor<2x8x8xf32>
// CHECK: treadle.contract {{.*}}tensor<1x1x8xbf16>) -> tensor<1x8x8xf32>
// CHECK: treadle.convert {{.*}} -> tensor<8x8xbf16>
func.func @split_k(%a: tensor<8209x8xbf16>) -> tensor<8x8xbf16> {
  %0 = treadle.contract %a [2, 0], %a [2, 1] -> [0, 1] : (tensor<8209x8xbf16>, tensor<8209x8xbf16>) -> tensor<8x8xbf16>
  return %0 : tensor<8x8xbf16>
}

// CHECK-LABEL: @few_products
// CHECK-NEXT: treadle.contract
// CHECK-NEXT: return
func.func @few_products(%a: tensor<8191x8xf32>) -> tensor<8x8xf32> {
  %0 = treadle.contract %a [2, 0], %a [2, 1] -> [0, 1] : (tensor<8191x8xf32>, tensor<8191x8xf32>) -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}

// CHECK-LABEL: @enough_sums
// CHECK-NEXT: treadle.contract
// CHECK-NEXT: return
func.func @enough_sums(%a: tensor<100003x131xf32>) -> tensor<131x131xf32> {
  %0 = treadle.contract %a [2, 0], %a [2, 1] -> [0, 1] : (tensor<100003x131xf32>, tensor<100003x131xf32>) -> tensor<131x131xf32>
  return %0 : tensor<131x131xf32>
}

// Two blocks are wanted, but three leave no remainder.
// CHECK-LABEL: @short_outer_factor
// CHECK: treadle.contract {{.*}} -> tensor<3x8x8xf32>
// CHECK-NOT: treadle.contract
func.func @short_outer_factor(%a: tensor<3x2741x8xf32>) -> tensor<8x8xf32> {
  %0 = treadle.contract %a [2, 3, 0], %a [2, 3, 1] -> [0, 1] : (tensor<3x2741x8xf32>, tensor<3x2741x8xf32>) -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}
