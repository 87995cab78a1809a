// RUN: treadle-opt %s --treadle-expand-windows | FileCheck %s

// CHECK-LABEL: @channels_last
// CHECK-NEXT: %[[W:.*]] = treadle.windows %arg0 dimensions [1, 2] sizes [3, 2] strides [2, 1] dilations [1, 2]
// CHECK-NEXT: %[[R:.*]] = treadle.contract %[[W]] [0, 1, 2, 3, 6, 7], %arg1 [6, 7, 3, 4] -> [0, 1, 2, 4] precision highest
// CHECK-NEXT: return %[[R]]
func.func @channels_last(%x: tensor<2x9x8x5xf32>, %k: tensor<3x2x5x7xf32>) -> tensor<2x4x6x7xf32> {
  %r = treadle.convolution %x [0, 1, 2, 3], %k [0, 1, 2, 3] -> [0, 1, 2, 3]
      strides [2, 1] low [0, 0] high [0, 0] input_dilations [1, 1] dilations [1, 2]
      reversed [] feature_groups 1 batch_groups 1 precision highest
      : (tensor<2x9x8x5xf32>, tensor<3x2x5x7xf32>) -> tensor<2x4x6x7xf32>
  return %r : tensor<2x4x6x7xf32>
}

// CHECK-LABEL: @channels_first_in_groups
// CHECK-NEXT: treadle.transpose %arg0 permutation [0, 2, 1]
// CHECK: treadle.pad {{.*}} low [0, 1, 0] high [0, -1, 0] interior [0, 1, 0]
// CHECK-NEXT: treadle.reshape {{.*}} -> tensor<1x9x2x3xf32>
// CHECK-NEXT: %[[K:.*]] = treadle.reshape %arg1 {{.*}} -> tensor<2x4x3x3xf32>
// CHECK-NEXT: treadle.windows
// CHECK-NEXT: %[[W:.*]] = treadle.reverse {{.*}} dimensions [4]
// CHECK-NEXT: treadle.contract %[[W]] [0, 1, 4, 2, 5], %[[K]] [4, 3, 2, 5] -> [0, 1, 4, 3]
// CHECK-NEXT: treadle.reshape {{.*}} -> tensor<1x7x8xf32>
// CHECK-NEXT: treadle.transpose {{.*}} permutation [0, 2, 1]
func.func @channels_first_in_groups(%x: tensor<1x6x5xf32>, %k: tensor<8x3x3xf32>) -> tensor<1x8x7xf32> {
  %r = treadle.convolution %x [0, 2, 1], %k [2, 1, 0] -> [0, 2, 1]
      strides [1] low [1] high [-1] input_dilations [2] dilations [1]
      reversed [0] feature_groups 2 batch_groups 1 : (tensor<1x6x5xf32>, tensor<8x3x3xf32>) -> tensor<1x8x7xf32>
  return %r : tensor<1x8x7xf32>
}

// The gradient of a grouped kernel: the batch is last, and stays there.
// CHECK-LABEL: @batch_last
// CHECK-NEXT: treadle.reshape %arg0 {{.*}} -> tensor<5x9x2x3xf32>
// CHECK-NEXT: treadle.reshape %arg1 {{.*}} -> tensor<5x7x2x4xf32>
// CHECK-NEXT: treadle.windows {{.*}} dimensions [1] sizes [7]
// CHECK-NEXT: treadle.contract {{.*}} [2, 1, 4, 0, 5], {{.*}} [2, 5, 4, 3] -> [0, 1, 4, 3]
func.func @batch_last(%x: tensor<5x9x6xf32>, %g: tensor<5x7x8xf32>) -> tensor<3x3x8xf32> {
  %r = treadle.convolution %x [2, 1, 0], %g [1, 0, 2] -> [1, 0, 2]
      strides [1] low [0] high [0] input_dilations [1] dilations [1]
      reversed [] feature_groups 1 batch_groups 2 : (tensor<5x9x6xf32>, tensor<5x7x8xf32>) -> tensor<3x3x8xf32>
  return %r : tensor<3x3x8xf32>
}

// CHECK-LABEL: @less_than_nothing
// CHECK-NEXT: treadle.constant {{.*}} : tensor<1x0x1xf32>
// CHECK-NEXT: return
func.func @less_than_nothing(%x: tensor<1x2x1xf32>, %k: tensor<1x1x1xf32>) -> tensor<1x0x1xf32> {
  %r = treadle.convolution %x [0, 1, 2], %k [0, 1, 2] -> [0, 1, 2]
      strides [1] low [-3] high [0] input_dilations [1] dilations [1]
      reversed [] feature_groups 1 batch_groups 1 : (tensor<1x2x1xf32>, tensor<1x1x1xf32>) -> tensor<1x0x1xf32>
  return %r : tensor<1x0x1xf32>
}

// CHECK-LABEL: @pooling
// CHECK-NEXT: treadle.pad %arg0, %arg1 low [0, 2] high [0, 0]
// CHECK-NEXT: treadle.windows {{.*}} dimensions [1] sizes [3] strides [1]
// CHECK-NEXT: treadle.reduce {{.*}} inits (%arg1) dimensions [2]
// CHECK-NEXT: treadle.max
func.func @pooling(%x: tensor<2x4xf32>, %s: tensor<f32>) -> tensor<2x4xf32> {
  %r = treadle.reduce_window (%x) inits (%s) sizes [1, 3] strides [1, 1] low [0, 2] high [0, 0]
      input_dilations [1, 1] dilations [1, 1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2x4xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %max = treadle.max %a, %b : tensor<f32>
    treadle.yield %max : tensor<f32>
  }
  return %r : tensor<2x4xf32>
}

// CHECK-LABEL: @cumulative
// CHECK-NEXT: treadle.scan (%arg0) inits (%arg1) dimension 1 reverse false
// CHECK: treadle.scan {{.*}} dimension 0 reverse true
func.func @cumulative(%x: tensor<2x4xf32>, %s: tensor<f32>) -> tensor<2x4xf32> {
  %0 = treadle.reduce_window (%x) inits (%s) sizes [1, 4] strides [1, 1] low [0, 3] high [0, 0]
      input_dilations [1, 1] dilations [1, 1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2x4xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %max = treadle.max %a, %b : tensor<f32>
    treadle.yield %max : tensor<f32>
  }
  %1 = treadle.reduce_window (%0) inits (%s) sizes [2, 1] strides [1, 1] low [0, 0] high [1, 0]
      input_dilations [1, 1] dilations [1, 1] : (tensor<2x4xf32>, tensor<f32>) -> tensor<2x4xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %min = treadle.min %a, %b : tensor<f32>
    treadle.yield %min : tensor<f32>
  }
  return %1 : tensor<2x4xf32>
}

// CHECK-LABEL: @pooling_gradient
// CHECK: %[[NONE:.*]] = treadle.constant dense<-1> : tensor<i32>
// CHECK: treadle.pad %arg0
// CHECK: treadle.pad %{{.*}}, %[[NONE]] low [0, 0] high [0, 1]
// CHECK: %[[CHOSEN:.*]]:2 = treadle.reduce {{.*}} inits (%arg2, %[[NONE]]) dimensions [2]
// CHECK-NEXT: treadle.compare ge %arg3, %arg5
// CHECK: %[[FLAT:.*]] = treadle.broadcast %arg2 dimensions [] : tensor<f32> -> tensor<3x5xf32>
// CHECK-NEXT: treadle.scatter (%[[FLAT]])[%[[CHOSEN]]#1], (%arg1) {{.*}} batching_dims [0] -> [0]
// CHECK-NEXT: treadle.add
func.func @pooling_gradient(%x: tensor<3x5xf32>, %g: tensor<3x3xf32>, %s: tensor<f32>) -> tensor<3x5xf32> {
  %r = treadle.select_and_scatter %x, %g, %s sizes [1, 2] strides [1, 2] low [0, 0] high [0, 1]
      : (tensor<3x5xf32>, tensor<3x3xf32>, tensor<f32>) -> tensor<3x5xf32> select(%a: tensor<f32>, %b: tensor<f32>) {
    %keep = treadle.compare ge %a, %b : tensor<f32>
    treadle.yield %keep : tensor<i1>
  } scatter(%a: tensor<f32>, %b: tensor<f32>) {
    %sum = treadle.add %a, %b : tensor<f32>
    treadle.yield %sum : tensor<f32>
  }
  return %r : tensor<3x5xf32>
}

// No product meets a hole: one phase has two of the three taps, and the other has one.
// CHECK-LABEL: @dilated_input
// CHECK-DAG: treadle.contract {{.*}} : (tensor<1x4095x1x64x2xf32>, tensor<2x1x64x1x64xf32>)
// CHECK-DAG: treadle.contract {{.*}} : (tensor<1x4095x1x64x1xf32>, tensor<1x1x64x1x64xf32>)
// CHECK: treadle.concatenate
func.func @dilated_input(%x: tensor<1x4096x64xf32>, %k: tensor<3x64x64xf32>) -> tensor<1x8189x64xf32> {
  %r = treadle.convolution %x [0, 1, 2], %k [0, 1, 2] -> [0, 1, 2]
      strides [1] low [0] high [0] input_dilations [2] dilations [1]
      reversed [] feature_groups 1 batch_groups 1
      : (tensor<1x4096x64xf32>, tensor<3x64x64xf32>) -> tensor<1x8189x64xf32>
  return %r : tensor<1x8189x64xf32>
}

// All 157 phases have two taps, so they are one contraction.
// CHECK-LABEL: @long_stride
// CHECK: treadle.contract {{.*}} : (tensor<1x32x1x17x2xf32>, tensor<2x157x17x1x1xf32>)
// CHECK-NOT: treadle.contract
func.func @long_stride(%x: tensor<1x31x17xf32>, %k: tensor<314x17x1xf32>) -> tensor<1x5024x1xf32> {
  %r = treadle.convolution %x [0, 1, 2], %k [0, 1, 2] -> [0, 1, 2]
      strides [1] low [313] high [313] input_dilations [157] dilations [1]
      reversed [] feature_groups 1 batch_groups 1
      : (tensor<1x31x17xf32>, tensor<314x17x1xf32>) -> tensor<1x5024x1xf32>
  return %r : tensor<1x5024x1xf32>
}

// The holes cost less than more kernels would take to compile.
// CHECK-LABEL: @little_work
// CHECK: treadle.contract {{.*}} : (tensor<1x24x17x6xf32>, tensor<6x17x5xf32>)
func.func @little_work(%x: tensor<1x7x17xf32>, %k: tensor<6x17x5xf32>) -> tensor<1x24x5xf32> {
  %r = treadle.convolution %x [0, 1, 2], %k [0, 1, 2] -> [0, 1, 2]
      strides [1] low [5] high [5] input_dilations [3] dilations [1]
      reversed [] feature_groups 1 batch_groups 1
      : (tensor<1x7x17xf32>, tensor<6x17x5xf32>) -> tensor<1x24x5xf32>
  return %r : tensor<1x24x5xf32>
}

// No product meets the padding.
// CHECK-LABEL: @one_pixel
// CHECK: treadle.contract {{.*}} : (tensor<1x1x1x37xf32>, tensor<101x37x1x19xf32>)
func.func @one_pixel(%x: tensor<1x1x37xf32>, %k: tensor<101x37x19xf32>) -> tensor<1x101x19xf32> {
  %r = treadle.convolution %x [0, 1, 2], %k [0, 1, 2] -> [0, 1, 2]
      strides [1] low [100] high [100] input_dilations [1] dilations [1]
      reversed [] feature_groups 1 batch_groups 1
      : (tensor<1x1x37xf32>, tensor<101x37x19xf32>) -> tensor<1x101x19xf32>
  return %r : tensor<1x101x19xf32>
}

// Each window of 13 meets one element.
// CHECK-LABEL: @gradient_of_a_pooled_sum
// CHECK: treadle.reduce {{.*}} : (tensor<5x1xf32>, tensor<f32>) -> tensor<5xf32>
func.func @gradient_of_a_pooled_sum(%g: tensor<5xf32>) -> tensor<65xf32> {
  %zero = treadle.constant dense<0.0> : tensor<f32>
  %dilated = treadle.pad %g, %zero low [12] high [12] interior [12] : (tensor<5xf32>, tensor<f32>) -> tensor<77xf32>
  %r = treadle.reduce_window (%dilated) inits (%zero) sizes [13] strides [1] low [0] high [0]
      input_dilations [1] dilations [1] : (tensor<77xf32>, tensor<f32>) -> tensor<65xf32>
      body(%a: tensor<f32>, %b: tensor<f32>) {
    %sum = treadle.add %a, %b : tensor<f32>
    treadle.yield %sum : tensor<f32>
  }
  return %r : tensor<65xf32>
}

// The three taps along a row join the three features, and their products are summed along diagonals.
// CHECK-LABEL: @few_features
// CHECK: treadle.contract {{.*}} -> tensor<1x41x43x3x3xf32>
// CHECK: treadle.windows {{.*}} sizes [3] strides [3] dilations [4]
// CHECK: treadle.reduce
func.func @few_features(%x: tensor<1x43x43x17xf32>, %k: tensor<3x3x17x3xf32>) -> tensor<1x41x41x3xf32> {
  %r = treadle.convolution %x [0, 1, 2, 3], %k [0, 1, 2, 3] -> [0, 1, 2, 3]
      strides [1, 1] low [0, 0] high [0, 0] input_dilations [1, 1] dilations [1, 1]
      reversed [] feature_groups 1 batch_groups 1
      : (tensor<1x43x43x17xf32>, tensor<3x3x17x3xf32>) -> tensor<1x41x41x3xf32>
  return %r : tensor<1x41x41x3xf32>
}

// Windows that lie side by side need no scatter. The last column is in none of them.
// CHECK-LABEL: @gradient_of_adjoining_windows
// CHECK: treadle.reduce
// CHECK-NOT: treadle.scatter
// CHECK: %[[PICKED:.*]] = treadle.select {{.*}}tensor<3x4xf32>
// CHECK-NEXT: treadle.pad %[[PICKED]], %arg2 low [0, 0] high [0, 1]
func.func @gradient_of_adjoining_windows(%x: tensor<3x5xf32>, %g: tensor<3x2xf32>, %s: tensor<f32>) -> tensor<3x5xf32> {
  %r = treadle.select_and_scatter %x, %g, %s sizes [1, 2] strides [1, 2] low [0, 0] high [0, 0]
      : (tensor<3x5xf32>, tensor<3x2xf32>, tensor<f32>) -> tensor<3x5xf32> select(%a: tensor<f32>, %b: tensor<f32>) {
    %keep = treadle.compare ge %a, %b : tensor<f32>
    treadle.yield %keep : tensor<i1>
  } scatter(%a: tensor<f32>, %b: tensor<f32>) {
    %sum = treadle.add %a, %b : tensor<f32>
    treadle.yield %sum : tensor<f32>
  }
  return %r : tensor<3x5xf32>
}
