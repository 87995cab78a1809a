// RUN: treadle-opt %s --split-input-file --treadle-propagate-shardings --treadle-partition \
// RUN:   | FileCheck %s --implicit-check-not="{{groups \[|pairs \[}}"

#m = #treadle.mesh<"m", ["x" = 2, "y" = 2]>

// A finer sharding is a slice.
// CHECK-LABEL: @main
// CHECK: treadle.dynamic_slice {{.*}} -> tensor<4x4xf32>
func.func @main(%a: tensor<8x8xf32> {treadle.sharding = #treadle.sharding<#m, [{"x"}, {}]>})
    -> (tensor<8x8xf32> {treadle.sharding = #treadle.sharding<#m, [{"x"}, {"y"}]>}) {
  return %a : tensor<8x8xf32>
}

// -----

#m = #treadle.mesh<"m", ["x" = 2, "y" = 2]>

// A coarser one is a gather.
// CHECK-LABEL: @main
// CHECK: treadle.all_gather %arg0 dimension 0 groups {{\[}}[0, 2], [1, 3]]
func.func @main(%a: tensor<8x8xf32> {treadle.sharding = #treadle.sharding<#m, [{"x"}, {"y"}]>})
    -> (tensor<8x8xf32> {treadle.sharding = #treadle.sharding<#m, [{}, {"y"}]>}) {
  return %a : tensor<8x8xf32>
}

// -----

#m = #treadle.mesh<"m", ["x" = 2, "y" = 2]>

// An axis moves by an all-to-all.
// CHECK-LABEL: @main
// CHECK: treadle.all_to_all %arg0 cut 1 join 0 groups {{\[}}[0, 1], [2, 3]]
func.func @main(%a: tensor<8x8xf32> {treadle.sharding = #treadle.sharding<#m, [{"y"}, {}]>})
    -> (tensor<8x8xf32> {treadle.sharding = #treadle.sharding<#m, [{}, {"y"}]>}) {
  return %a : tensor<8x8xf32>
}

// -----

#m = #treadle.mesh<"m", ["x" = 2, "y" = 2]>

// Shards of one shape are permuted.
// CHECK-LABEL: @main
// CHECK: treadle.permute %arg0 pairs {{\[}}[0, 0], [2, 1], [1, 2], [3, 3]]
func.func @main(%a: tensor<8x8xf32> {treadle.sharding = #treadle.sharding<#m, [{"x"}, {"y"}]>})
    -> (tensor<8x8xf32> {treadle.sharding = #treadle.sharding<#m, [{"y"}, {"x"}]>}) {
  return %a : tensor<8x8xf32>
}

// -----

#m = #treadle.mesh<"m", ["x" = 2, "y" = 2]>

// An all-reduce and a slice are a reduce-scatter.
// CHECK-LABEL: @main
// CHECK: treadle.contract {{.*}} (tensor<8x256xf32>, tensor<256x8xf32>)
// CHECK-NEXT: treadle.reduce_scatter add {{.*}} dimension 0 groups {{.*}}
func.func @main(%a: tensor<8x512xf32> {treadle.sharding = #treadle.sharding<#m, [{}, {"x"}]>}, %b: tensor<512x8xf32> {treadle.sharding = #treadle.sharding<#m, [{"x"}, {}]>})
    -> (tensor<8x8xf32> {treadle.sharding = #treadle.sharding<#m, [{"x"}, {}]>}) {
  %r = treadle.contract %a [0, 2], %b [2, 1] -> [0, 1] : (tensor<8x512xf32>, tensor<512x8xf32>) -> tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}

// -----

#m = #treadle.mesh<"m", ["x" = 2, "y" = 2]>

// Two sums are added before they are reduced.
// CHECK-LABEL: @main
// CHECK: treadle.add
// CHECK-NEXT: treadle.all_reduce add {{.*}}
func.func @main(%a: tensor<8x8xf32> {treadle.sharding = #treadle.sharding<#m, [{}, {"x"}]>})
    -> (tensor<8x8xf32> {treadle.sharding = #treadle.sharding<#m, [{}, {}]>}) {
  %0 = treadle.contract %a [0, 2], %a [1, 2] -> [0, 1] : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = treadle.contract %a [0, 2], %a [1, 2] -> [1, 0] : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %r = treadle.add %0, %1 : tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}

// -----

#m = #treadle.mesh<"m", ["x" = 2, "y" = 2]>

// The padding of an uneven shard is masked before it is summed.
// CHECK-LABEL: @main
// CHECK-SAME: %arg0: tensor<4xf32> {{.*}} treadle.whole_type = tensor<7xf32>
// CHECK: treadle.select {{.*}} : tensor<4xf32>
// CHECK: treadle.reduce
// CHECK: treadle.all_reduce add {{.*}}
func.func @main(%a: tensor<7xf32> {treadle.sharding = #treadle.sharding<#m, [{"x"}]>})
    -> (tensor<f32> {treadle.sharding = #treadle.sharding<#m, []>}) {
  %zero = treadle.constant dense<0.0> : tensor<f32>
  %r = treadle.reduce (%a) inits (%zero) dimensions [0] : (tensor<7xf32>, tensor<f32>) -> tensor<f32>
      body(%p: tensor<f32>, %q: tensor<f32>) {
    %s = treadle.add %p, %q : tensor<f32>
    treadle.yield %s : tensor<f32>
  }
  return %r : tensor<f32>
}

// -----

#m = #treadle.mesh<"m", ["x" = 2, "y" = 2]>

// Rows are looked up where they are, and the table stays.
// CHECK-LABEL: @main
// CHECK: treadle.gather %arg0{{.*}} (tensor<4096x8xf32>,
// CHECK: treadle.all_reduce add {{.*}} : tensor<3x8xf32>
func.func @main(%a: tensor<8192x8xf32> {treadle.sharding = #treadle.sharding<#m, [{"x"}, {}]>}, %i: tensor<3xi32> {treadle.sharding = #treadle.sharding<#m, [{}]>})
    -> (tensor<3x8xf32> {treadle.sharding = #treadle.sharding<#m, [{}, {}]>}) {
  %r = treadle.gather %a[%i] offset_dims [1] collapsed_dims [0] batching_dims [] -> [] index_map [0] index_vector_dim 1
      slice_sizes [1, 8] : (tensor<8192x8xf32>, tensor<3xi32>) -> tensor<3x8xf32>
  return %r : tensor<3x8xf32>
}

// -----

#m = #treadle.mesh<"m", ["x" = 2, "y" = 2]>

// An update in a dimension that is cut needs no message.
// CHECK-LABEL: @main
// CHECK: treadle.dynamic_update_slice %arg0{{.*}} -> tensor<4x8xf32>
func.func @main(%a: tensor<8x8xf32> {treadle.sharding = #treadle.sharding<#m, [{"x"}, {}]>}, %u: tensor<1x8xf32> {treadle.sharding = #treadle.sharding<#m, [{}, {}]>}, %i: tensor<i32> {treadle.sharding = #treadle.sharding<#m, []>})
    -> (tensor<8x8xf32> {treadle.sharding = #treadle.sharding<#m, [{"x"}, {}]>}) {
  %r = treadle.dynamic_update_slice %a[%i, %i], %u : (tensor<8x8xf32>, tensor<1x8xf32>, tensor<i32>, tensor<i32>) -> tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}

// -----

#m = #treadle.mesh<"m", ["x" = 2, "y" = 2]>

// Only the best of each shard are gathered.
// CHECK-LABEL: @main
// CHECK: treadle.sort {{.*}} (tensor<2048xf32>) -> tensor<3xf32>
// CHECK: treadle.all_gather {{.*}} -> tensor<6xf32>
// CHECK: treadle.sort
func.func @main(%a: tensor<4096xf32> {treadle.sharding = #treadle.sharding<#m, [{"x"}]>})
    -> (tensor<3xf32> {treadle.sharding = #treadle.sharding<#m, [{}]>}) {
  %r = treadle.sort (%a) dimension 0 : (tensor<4096xf32>) -> tensor<3xf32> comparator(%p: tensor<f32>, %q: tensor<f32>) {
    %c = treadle.compare gt %p, %q : tensor<f32>
    treadle.yield %c : tensor<i1>
  }
  return %r : tensor<3xf32>
}

// -----

#m = #treadle.mesh<"m", ["x" = 2, "y" = 2]>

// A convolution takes one row from each neighbour.
// CHECK-LABEL: @main
// CHECK: treadle.permute {{.*}} pairs {{\[}}[0, 2], [1, 3]] : tensor<1x1x4xf32>
// CHECK: treadle.permute {{.*}} pairs {{\[}}[2, 0], [3, 1]] : tensor<1x1x4xf32>
// CHECK: treadle.convolution {{.*}} low [0] high [0] {{.*}} (tensor<1x34x4xf32>,
func.func @main(%a: tensor<1x64x4xf32> {treadle.sharding = #treadle.sharding<#m, [{}, {"x"}, {}]>}, %k: tensor<3x4x4xf32> {treadle.sharding = #treadle.sharding<#m, [{}, {}, {}]>})
    -> (tensor<1x64x4xf32> {treadle.sharding = #treadle.sharding<#m, [{}, {"x"}, {}]>}) {
  %r = treadle.convolution %a [0, 1, 2], %k [0, 1, 2] -> [0, 1, 2] strides [1] low [1] high [1] input_dilations [1] dilations [1]
      reversed [] feature_groups 1 batch_groups 1 : (tensor<1x64x4xf32>, tensor<3x4x4xf32>) -> tensor<1x64x4xf32>
  return %r : tensor<1x64x4xf32>
}

// -----

#m = #treadle.mesh<"m", ["x" = 2, "y" = 2]>

// One partition makes a call with effects.
// CHECK-LABEL: @main
// CHECK: treadle.if
// CHECK-NEXT: treadle.external_call "read"
// CHECK: treadle.collective_broadcast {{.*}} groups {{\[}}[2, 1, 0, 3]]
func.func @main()
    -> (tensor<8x8xf32> {treadle.sharding = #treadle.sharding<#m, [{}, {}]>}) {
  %r = treadle.external_call "read" () {has_effects, treadle.sharding = [#treadle.sharding<device 2>]} : () -> tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}

// -----

#m = #treadle.mesh<"m", ["x" = 2, "y" = 2]>

// Complex numbers are summed in parts too.
// CHECK-LABEL: @main
// CHECK: treadle.reduce {{.*}} (tensor<4xcomplex<f32>>,
// CHECK: treadle.all_reduce add {{.*}} groups {{\[}}[0, 2], [1, 3]] : tensor<complex<f32>>
func.func @main(%a: tensor<8xcomplex<f32>> {treadle.sharding = #treadle.sharding<#m, [{"x"}]>}, %init: tensor<complex<f32>>)
    -> tensor<complex<f32>> {
  %r = treadle.reduce (%a) inits (%init) dimensions [0] : (tensor<8xcomplex<f32>>, tensor<complex<f32>>) -> tensor<complex<f32>>
      body(%x: tensor<complex<f32>>, %y: tensor<complex<f32>>) {
    %sum = treadle.add %x, %y : tensor<complex<f32>>
    treadle.yield %sum : tensor<complex<f32>>
  }
  return %r : tensor<complex<f32>>
}
