// RUN: treadle-opt %s | treadle-opt | FileCheck %s
// RUN: treadle-opt %s --mlir-print-op-generic | treadle-opt | FileCheck %s
// RUN: treadle-opt %s --emit-bytecode | treadle-opt | FileCheck %s

// CHECK-LABEL: @elementwise
func.func @elementwise(%x: tensor<4xf32>, %i: tensor<4xui8>, %p: tensor<4xi1>) {
  // CHECK-NEXT: treadle.add %{{.*}}, %{{.*}} : tensor<4xf32>
  %0 = treadle.add %x, %x : tensor<4xf32>
  // CHECK-NEXT: treadle.sub %{{.*}}, %{{.*}} : tensor<4xf32>
  %1 = treadle.sub %x, %x : tensor<4xf32>
  // CHECK-NEXT: treadle.mul %{{.*}}, %{{.*}} : tensor<4xf32>
  %2 = treadle.mul %x, %x : tensor<4xf32>
  // CHECK-NEXT: treadle.div %{{.*}}, %{{.*}} : tensor<4xf32>
  %3 = treadle.div %x, %x : tensor<4xf32>
  // CHECK-NEXT: treadle.rem %{{.*}}, %{{.*}} : tensor<4xf32>
  %4 = treadle.rem %x, %x : tensor<4xf32>
  // CHECK-NEXT: treadle.pow %{{.*}}, %{{.*}} : tensor<4xf32>
  %5 = treadle.pow %x, %x : tensor<4xf32>
  // CHECK-NEXT: treadle.fma %{{.*}}, %{{.*}}, %{{.*}} : tensor<4xf32>
  %fma = treadle.fma %x, %x, %x : tensor<4xf32>
  // CHECK-NEXT: treadle.max %{{.*}}, %{{.*}} : tensor<4xf32>
  %6 = treadle.max %x, %x : tensor<4xf32>
  // CHECK-NEXT: treadle.min %{{.*}}, %{{.*}} : tensor<4xf32>
  %7 = treadle.min %x, %x : tensor<4xf32>
  // CHECK-NEXT: treadle.atan2 %{{.*}}, %{{.*}} : tensor<4xf32>
  %8 = treadle.atan2 %x, %x : tensor<4xf32>
  // CHECK-NEXT: treadle.and %{{.*}}, %{{.*}} : tensor<4xui8>
  %9 = treadle.and %i, %i : tensor<4xui8>
  // CHECK-NEXT: treadle.or %{{.*}}, %{{.*}} : tensor<4xui8>
  %10 = treadle.or %i, %i : tensor<4xui8>
  // CHECK-NEXT: treadle.xor %{{.*}}, %{{.*}} : tensor<4xui8>
  %11 = treadle.xor %i, %i : tensor<4xui8>
  // CHECK-NEXT: treadle.shift_left %{{.*}}, %{{.*}} : tensor<4xui8>
  %12 = treadle.shift_left %i, %i : tensor<4xui8>
  // CHECK-NEXT: treadle.shift_right_logical %{{.*}}, %{{.*}} : tensor<4xui8>
  %13 = treadle.shift_right_logical %i, %i : tensor<4xui8>
  // CHECK-NEXT: treadle.shift_right_arithmetic %{{.*}}, %{{.*}} : tensor<4xui8>
  %14 = treadle.shift_right_arithmetic %i, %i : tensor<4xui8>
  // CHECK-NEXT: treadle.not %{{.*}} : tensor<4xui8>
  %15 = treadle.not %i : tensor<4xui8>
  // CHECK-NEXT: treadle.popcount %{{.*}} : tensor<4xui8>
  %16 = treadle.popcount %i : tensor<4xui8>
  // CHECK-NEXT: treadle.clz %{{.*}} : tensor<4xui8>
  %17 = treadle.clz %i : tensor<4xui8>
  // CHECK-NEXT: treadle.neg %{{.*}} : tensor<4xf32>
  %18 = treadle.neg %x : tensor<4xf32>
  // CHECK-NEXT: treadle.abs %{{.*}} : tensor<4xf32>
  %19 = treadle.abs %x : tensor<4xf32>
  // CHECK-NEXT: treadle.sign %{{.*}} : tensor<4xf32>
  %20 = treadle.sign %x : tensor<4xf32>
  // CHECK-NEXT: treadle.ceil %{{.*}} : tensor<4xf32>
  %21 = treadle.ceil %x : tensor<4xf32>
  // CHECK-NEXT: treadle.floor %{{.*}} : tensor<4xf32>
  %22 = treadle.floor %x : tensor<4xf32>
  // CHECK-NEXT: treadle.round %{{.*}} : tensor<4xf32>
  %23 = treadle.round %x : tensor<4xf32>
  // CHECK-NEXT: treadle.round_even %{{.*}} : tensor<4xf32>
  %24 = treadle.round_even %x : tensor<4xf32>
  // CHECK-NEXT: treadle.sqrt %{{.*}} : tensor<4xf32>
  %25 = treadle.sqrt %x : tensor<4xf32>
  // CHECK-NEXT: treadle.rsqrt %{{.*}} : tensor<4xf32>
  %26 = treadle.rsqrt %x : tensor<4xf32>
  // CHECK-NEXT: treadle.cbrt %{{.*}} : tensor<4xf32>
  %27 = treadle.cbrt %x : tensor<4xf32>
  // CHECK-NEXT: treadle.exp %{{.*}} : tensor<4xf32>
  %28 = treadle.exp %x : tensor<4xf32>
  // CHECK-NEXT: treadle.expm1 %{{.*}} : tensor<4xf32>
  %29 = treadle.expm1 %x : tensor<4xf32>
  // CHECK-NEXT: treadle.log %{{.*}} : tensor<4xf32>
  %30 = treadle.log %x : tensor<4xf32>
  // CHECK-NEXT: treadle.log1p %{{.*}} : tensor<4xf32>
  %31 = treadle.log1p %x : tensor<4xf32>
  // CHECK-NEXT: treadle.logistic %{{.*}} : tensor<4xf32>
  %32 = treadle.logistic %x : tensor<4xf32>
  // CHECK-NEXT: treadle.tanh %{{.*}} : tensor<4xf32>
  %33 = treadle.tanh %x : tensor<4xf32>
  // CHECK-NEXT: treadle.sin %{{.*}} : tensor<4xf32>
  %34 = treadle.sin %x : tensor<4xf32>
  // CHECK-NEXT: treadle.cos %{{.*}} : tensor<4xf32>
  %35 = treadle.cos %x : tensor<4xf32>
  // CHECK-NEXT: treadle.tan %{{.*}} : tensor<4xf32>
  %36 = treadle.tan %x : tensor<4xf32>
  // CHECK-NEXT: treadle.erf %{{.*}} : tensor<4xf32>
  %37 = treadle.erf %x : tensor<4xf32>
  // CHECK-NEXT: treadle.erfc %{{.*}} : tensor<4xf32>
  %38 = treadle.erfc %x : tensor<4xf32>
  // CHECK-NEXT: treadle.is_finite %{{.*}} : tensor<4xf32>
  %39 = treadle.is_finite %x : tensor<4xf32>
  // CHECK-NEXT: treadle.fma %{{.*}}, %{{.*}}, %{{.*}} {treadle.buffers = [#treadle.buffer<arena, 128>]} : tensor<4xf32>
  %40 = treadle.fma %x, %x, %x {treadle.buffers = [#treadle.buffer<arena, 128>]} : tensor<4xf32>
  // CHECK-NEXT: treadle.compare ne %{{.*}}, %{{.*}} : tensor<4xui8>
  %41 = treadle.compare ne %i, %i : tensor<4xui8>
  // CHECK-NEXT: treadle.compare lt %{{.*}}, %{{.*}} total_order : tensor<4xf32>
  %42 = treadle.compare lt %x, %x total_order : tensor<4xf32>
  // CHECK-NEXT: treadle.select %{{.*}}, %{{.*}}, %{{.*}} : tensor<4xf32>
  %43 = treadle.select %p, %x, %x : tensor<4xf32>
  // CHECK-NEXT: treadle.convert %{{.*}} : tensor<4xf32> -> tensor<4xui8>
  %44 = treadle.convert %x : tensor<4xf32> -> tensor<4xui8>
  // CHECK-NEXT: treadle.bitcast %{{.*}} : tensor<4xf32> -> tensor<4xi32>
  %45 = treadle.bitcast %x : tensor<4xf32> -> tensor<4xi32>
  return
}

// CHECK-LABEL: @shapes
func.func @shapes(%x: tensor<4xf32>, %m: tensor<2x3xf32>, %s: tensor<f32>, %i: tensor<i32>) {
  // CHECK-NEXT: treadle.constant dense<[1, 2]> : tensor<2xi32>
  %0 = treadle.constant dense<[1, 2]> : tensor<2xi32>
  // CHECK-NEXT: treadle.iota dimension 1 : tensor<2x3xf16>
  %1 = treadle.iota dimension 1 : tensor<2x3xf16>
  // CHECK-NEXT: treadle.broadcast %{{.*}} dimensions [1] : tensor<4xf32> -> tensor<2x4xf32>
  %2 = treadle.broadcast %x dimensions [1] : tensor<4xf32> -> tensor<2x4xf32>
  // CHECK-NEXT: treadle.reshape %{{.*}} : tensor<4xf32> -> tensor<2x2xf32>
  %3 = treadle.reshape %x : tensor<4xf32> -> tensor<2x2xf32>
  // CHECK-NEXT: treadle.transpose %{{.*}} permutation [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  %4 = treadle.transpose %m permutation [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
  // CHECK-NEXT: treadle.slice %{{.*}} starts [1] limits [4] strides [2] : tensor<4xf32> -> tensor<2xf32>
  %5 = treadle.slice %x starts [1] limits [4] strides [2] : tensor<4xf32> -> tensor<2xf32>
  // CHECK-NEXT: treadle.reverse %{{.*}} dimensions [0] : tensor<4xf32> -> tensor<4xf32>
  %6 = treadle.reverse %x dimensions [0] : tensor<4xf32> -> tensor<4xf32>
  // CHECK-NEXT: treadle.windows %{{.*}} dimensions [1] sizes [2] strides [1] dilations [2] : tensor<2x3xf32> -> tensor<2x1x2xf32>
  %7 = treadle.windows %m dimensions [1] sizes [2] strides [1] dilations [2] : tensor<2x3xf32> -> tensor<2x1x2xf32>
  // CHECK-NEXT: treadle.windows %{{.*}} dimensions [0] sizes [5] strides [1] dilations [1] : tensor<4xf32> -> tensor<0x5xf32>
  %8 = treadle.windows %x dimensions [0] sizes [5] strides [1] dilations [1] : tensor<4xf32> -> tensor<0x5xf32>
  // CHECK-NEXT: treadle.pad %{{.*}}, %{{.*}} low [1] high [-2] interior [1] : (tensor<4xf32>, tensor<f32>) -> tensor<6xf32>
  %9 = treadle.pad %x, %s low [1] high [-2] interior [1] : (tensor<4xf32>, tensor<f32>) -> tensor<6xf32>
  // CHECK-NEXT: treadle.concatenate %{{.*}}, %{{.*}} dimension 0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
  %10 = treadle.concatenate %x, %x dimension 0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
  // CHECK-NEXT: treadle.dynamic_slice %{{.*}}[%{{.*}}] : (tensor<4xf32>, tensor<i32>) -> tensor<2xf32>
  %11 = treadle.dynamic_slice %x[%i] : (tensor<4xf32>, tensor<i32>) -> tensor<2xf32>
  // CHECK-NEXT: treadle.dynamic_update_slice %{{.*}}[%{{.*}}], %{{.*}} : (tensor<4xf32>, tensor<4xf32>, tensor<i32>) -> tensor<4xf32>
  %12 = treadle.dynamic_update_slice %x[%i], %x : (tensor<4xf32>, tensor<4xf32>, tensor<i32>) -> tensor<4xf32>
  return
}

// CHECK-LABEL: @gather_scatter
func.func @gather_scatter(%x: tensor<4xf32>, %m: tensor<4x9xf32>, %i: tensor<4xi32>) {
  // CHECK-NEXT: treadle.gather %{{.*}}[%{{.*}}] offset_dims [0] collapsed_dims [] batching_dims [0] -> [0] index_map [1] index_vector_dim 1 slice_sizes [1, 2] : (tensor<4x9xf32>, tensor<4xi32>) -> tensor<2x4xf32>
  %0 = treadle.gather %m[%i] offset_dims [0] collapsed_dims [] batching_dims [0] -> [0] index_map [1] index_vector_dim 1 slice_sizes [1, 2] : (tensor<4x9xf32>, tensor<4xi32>) -> tensor<2x4xf32>
  // CHECK-NEXT: treadle.scatter (%{{.*}})[%{{.*}}], (%{{.*}}) window_dims [] inserted_dims [1] batching_dims [0] -> [0] index_map [1] index_vector_dim 1 : (tensor<4x9xf32>, tensor<4xf32>, tensor<4xi32>) -> tensor<4x9xf32> body(%{{.*}}: tensor<f32>, %{{.*}}: tensor<f32>) {
  // CHECK-NEXT: treadle.yield %{{.*}} : tensor<f32>
  // CHECK-NEXT: }
  %1 = treadle.scatter (%m)[%i], (%x) window_dims [] inserted_dims [1] batching_dims [0] -> [0] index_map [1] index_vector_dim 1 : (tensor<4x9xf32>, tensor<4xf32>, tensor<4xi32>) -> tensor<4x9xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %b : tensor<f32>
  }
  return
}

// CHECK-LABEL: @reductions
func.func @reductions(%x: tensor<4xf32>, %s: tensor<f32>, %p: tensor<i1>) {
  // CHECK-NEXT: treadle.reduce (%{{.*}}) inits (%{{.*}}) dimensions [0] : (tensor<4xf32>, tensor<f32>) -> tensor<f32> body(%{{.*}}: tensor<f32>, %{{.*}}: tensor<f32>) {
  // CHECK-NEXT: treadle.yield %{{.*}} : tensor<f32>
  // CHECK-NEXT: }
  %0 = treadle.reduce (%x) inits (%s) dimensions [0] : (tensor<4xf32>, tensor<f32>) -> tensor<f32> body(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %b : tensor<f32>
  }
  // CHECK-NEXT: treadle.scan (%{{.*}}) inits (%{{.*}}) dimension 0 reverse true : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32> body(%{{.*}}: tensor<f32>, %{{.*}}: tensor<f32>) {
  // CHECK-NEXT: treadle.yield %{{.*}} : tensor<f32>
  // CHECK-NEXT: }
  %1 = treadle.scan (%x) inits (%s) dimension 0 reverse true : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %b : tensor<f32>
  }
  // CHECK-NEXT: treadle.sort (%{{.*}}) dimension 0 : (tensor<4xf32>) -> tensor<2xf32> comparator(%{{.*}}: tensor<f32>, %{{.*}}: tensor<f32>) {
  // CHECK-NEXT: treadle.yield %{{.*}} : tensor<i1>
  // CHECK-NEXT: }
  %2 = treadle.sort (%x) dimension 0 : (tensor<4xf32>) -> tensor<2xf32> comparator(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %p : tensor<i1>
  }
  // CHECK-NEXT: treadle.contract %{{.*}} [0], %{{.*}} [1] -> [1, 0] : (tensor<4xf32>, tensor<4xf32>) -> tensor<4x4xf32>
  %3 = treadle.contract %x [0], %x [1] -> [1, 0] : (tensor<4xf32>, tensor<4xf32>) -> tensor<4x4xf32>
  // CHECK-NEXT: treadle.contract %{{.*}} [0], %{{.*}} [0] -> [] precision highest : (tensor<4xf32>, tensor<4xf32>) -> tensor<f64>
  %4 = treadle.contract %x [0], %x [0] -> [] precision highest : (tensor<4xf32>, tensor<4xf32>) -> tensor<f64>
  return
}

// CHECK-LABEL: @windows
func.func @windows(%x: tensor<4xf32>, %k: tensor<2x2x2xf32>, %s: tensor<f32>, %p: tensor<i1>) {
  // CHECK-NEXT: treadle.convolution %{{.*}} [0, 1, 2], %{{.*}} [0, 1, 2] -> [2, 1, 0] strides [1] low [1] high [1] input_dilations [1] dilations [1] reversed [0] feature_groups 1 batch_groups 2 precision high : (tensor<2x2x2xf32>, tensor<2x2x2xf32>) -> tensor<2x3x1xf32>
  %0 = treadle.convolution %k [0, 1, 2], %k [0, 1, 2] -> [2, 1, 0] strides [1] low [1] high [1] input_dilations [1] dilations [1] reversed [0] feature_groups 1 batch_groups 2 precision high : (tensor<2x2x2xf32>, tensor<2x2x2xf32>) -> tensor<2x3x1xf32>
  // CHECK-NEXT: treadle.reduce_window (%{{.*}}) inits (%{{.*}}) sizes [2] strides [2] low [0] high [1] input_dilations [2] dilations [1] : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32> body(%{{.*}}: tensor<f32>, %{{.*}}: tensor<f32>) {
  // CHECK-NEXT: treadle.yield %{{.*}} : tensor<f32>
  // CHECK-NEXT: }
  %1 = treadle.reduce_window (%x) inits (%s) sizes [2] strides [2] low [0] high [1] input_dilations [2] dilations [1] : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %b : tensor<f32>
  }
  // CHECK-NEXT: treadle.select_and_scatter %{{.*}}, %{{.*}}, %{{.*}} sizes [2] strides [1] low [0] high [1] : (tensor<4xf32>, tensor<4xf32>, tensor<f32>) -> tensor<4xf32> select(%{{.*}}: tensor<f32>, %{{.*}}: tensor<f32>) {
  // CHECK-NEXT: treadle.yield %{{.*}} : tensor<i1>
  // CHECK-NEXT: } scatter(%{{.*}}: tensor<f32>, %{{.*}}: tensor<f32>) {
  // CHECK-NEXT: treadle.yield %{{.*}} : tensor<f32>
  // CHECK-NEXT: }
  %2 = treadle.select_and_scatter %x, %x, %s sizes [2] strides [1] low [0] high [1] : (tensor<4xf32>, tensor<4xf32>, tensor<f32>) -> tensor<4xf32> select(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %p : tensor<i1>
  } scatter(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %b : tensor<f32>
  }
  return
}

// CHECK-LABEL: @control
func.func @control(%x: tensor<4xf32>, %p: tensor<i1>, %i: tensor<i32>) {
  // CHECK-NEXT: treadle.while (%{{.*}}, %{{.*}}) : (tensor<4xf32>, tensor<i1>) -> (tensor<4xf32>, tensor<i1>) cond(%{{.*}}: tensor<4xf32>, %{{.*}}: tensor<i1>) {
  // CHECK-NEXT: treadle.yield %{{.*}} : tensor<i1>
  // CHECK-NEXT: } body(%{{.*}}: tensor<4xf32>, %{{.*}}: tensor<i1>) {
  // CHECK-NEXT: treadle.yield %{{.*}}, %{{.*}} : tensor<4xf32>, tensor<i1>
  // CHECK-NEXT: }
  %0:2 = treadle.while (%x, %p) : (tensor<4xf32>, tensor<i1>) -> (tensor<4xf32>, tensor<i1>) cond(%a: tensor<4xf32>, %b: tensor<i1>) {
    treadle.yield %b : tensor<i1>
  } body(%a: tensor<4xf32>, %b: tensor<i1>) {
    treadle.yield %a, %p : tensor<4xf32>, tensor<i1>
  }
  // CHECK-NEXT: treadle.if %{{.*}} : (tensor<i1>) -> tensor<4xf32> {
  // CHECK-NEXT: treadle.yield %{{.*}} : tensor<4xf32>
  // CHECK-NEXT: } else {
  // CHECK-NEXT: treadle.yield %{{.*}} : tensor<4xf32>
  // CHECK-NEXT: }
  %1 = treadle.if %p : (tensor<i1>) -> tensor<4xf32> {
    treadle.yield %x : tensor<4xf32>
  } else {
    treadle.yield %x : tensor<4xf32>
  }
  // CHECK-NEXT: treadle.case %{{.*}} : (tensor<i32>) -> tensor<4xf32> {
  // CHECK-NEXT: treadle.yield %{{.*}} : tensor<4xf32>
  // CHECK-NEXT: }, {
  // CHECK-NEXT: treadle.yield %{{.*}} : tensor<4xf32>
  // CHECK-NEXT: }
  %2 = treadle.case %i : (tensor<i32>) -> tensor<4xf32> {
    treadle.yield %x : tensor<4xf32>
  }, {
    treadle.yield %x : tensor<4xf32>
  }
  // CHECK-NEXT: treadle.fusion (%{{.*}}) {note} : (tensor<4xf32>) -> tensor<4xf32> body(%{{.*}}: tensor<4xf32>) {
  // CHECK-NEXT: treadle.yield %{{.*}} : tensor<4xf32>
  // CHECK-NEXT: }
  %3 = treadle.fusion (%x) {note} : (tensor<4xf32>) -> tensor<4xf32> body(%a: tensor<4xf32>) {
    treadle.yield %a : tensor<4xf32>
  }
  return
}

// CHECK-LABEL: func @effects
func.func @effects(%x: tensor<4xf32>) {
  // CHECK-NEXT: treadle.external_call "qr" (%{{.*}}) {aliases = array<i64: -1, 0>, config = "lower"} : (tensor<4xf32>) -> (tensor<f32>, tensor<4xf32>)
  %0:2 = treadle.external_call "qr" (%x) {aliases = array<i64: -1, 0>, config = "lower"} : (tensor<4xf32>) -> (tensor<f32>, tensor<4xf32>)
  // CHECK-NEXT: treadle.external_call "beep" () {has_effects} : () -> ()
  treadle.external_call "beep" () {has_effects} : () -> ()
  return
}

// CHECK-LABEL: @parts
func.func @parts(%z: tensor<4xcomplex<f32>>) {
  // CHECK: treadle.real %arg0 : tensor<4xcomplex<f32>>
  %x = treadle.real %z : tensor<4xcomplex<f32>>
  // CHECK: treadle.imag %arg0 : tensor<4xcomplex<f32>>
  %y = treadle.imag %z : tensor<4xcomplex<f32>>
  // CHECK: treadle.complex %1, %0 : tensor<4xcomplex<f32>>
  %swapped = treadle.complex %y, %x : tensor<4xcomplex<f32>>
  return
}

#mesh = #treadle.mesh<"mesh", ["x" = 2]>
#rows = #treadle.sharding<#mesh, [{"x"}]>

// CHECK-LABEL: @annotations
func.func @annotations(%x: tensor<4xf32>) {
  // CHECK-NEXT: treadle.constrain %arg0 <#mesh, [{"x", ?}]> : tensor<4xf32>
  %0 = treadle.constrain %x <#mesh, [{"x", ?}]> : tensor<4xf32>
  // CHECK-NEXT: treadle.shard_alike %0 group 3 : tensor<4xf32>
  treadle.shard_alike %0 group 3 : tensor<4xf32>
  // CHECK-NEXT: treadle.manual (%arg0) axes ["x"] in [#treadle.sharding<#mesh, [{"x"}]>] out [#treadle.sharding<#mesh, [{"x"}]>] : (tensor<4xf32>) -> tensor<4xf32> body(%arg1: tensor<2xf32>)
  %1 = treadle.manual (%x) axes ["x"] in [#rows] out [#rows] : (tensor<4xf32>) -> tensor<4xf32> body(%shard: tensor<2xf32>) {
    treadle.yield %shard : tensor<2xf32>
  }
  return
}

// CHECK-LABEL: @collectives
func.func @collectives(%x: tensor<4x2xf32>) {
  // CHECK-NEXT: treadle.partition_id : tensor<ui32>
  %0 = treadle.partition_id : tensor<ui32>
  // CHECK-NEXT: treadle.all_reduce max %arg0 groups {{\[}}[0, 1], [3, 2]] : tensor<4x2xf32>
  %1 = treadle.all_reduce max %x groups [[0, 1], [3, 2]] : tensor<4x2xf32>
  // CHECK-NEXT: treadle.reduce_scatter add %arg0 dimension 1 groups {{\[}}[0, 1]] : tensor<4x2xf32> -> tensor<4x1xf32>
  %2 = treadle.reduce_scatter add %x dimension 1 groups [[0, 1]] : tensor<4x2xf32> -> tensor<4x1xf32>
  // CHECK-NEXT: treadle.all_gather %arg0 dimension 0 groups {{\[}}[0, 1]] : tensor<4x2xf32> -> tensor<8x2xf32>
  %3 = treadle.all_gather %x dimension 0 groups [[0, 1]] : tensor<4x2xf32> -> tensor<8x2xf32>
  // CHECK-NEXT: treadle.all_to_all %arg0 cut 0 join 1 groups {{\[}}[0, 1]] : tensor<4x2xf32> -> tensor<2x4xf32>
  %4 = treadle.all_to_all %x cut 0 join 1 groups [[0, 1]] : tensor<4x2xf32> -> tensor<2x4xf32>
  // CHECK-NEXT: treadle.collective_broadcast %arg0 groups {{\[}}[1, 0]] : tensor<4x2xf32>
  %5 = treadle.collective_broadcast %x groups [[1, 0]] : tensor<4x2xf32>
  // CHECK-NEXT: treadle.permute %arg0 pairs [] : tensor<4x2xf32>
  %6 = treadle.permute %x pairs [] : tensor<4x2xf32>
  // CHECK-NEXT: treadle.send %arg0 pairs {{\[}}[0, 1]] : tensor<4x2xf32>
  treadle.send %x pairs [[0, 1]] : tensor<4x2xf32>
  // CHECK-NEXT: treadle.receive pairs {{\[}}[1, 0]] : tensor<4x2xf32>
  %7 = treadle.receive pairs [[1, 0]] : tensor<4x2xf32>
  return
}

// CHECK-LABEL: @steps
func.func @steps(%x: tensor<2x11xf32>, %i: tensor<i32>) {
  // CHECK-NEXT: treadle.partial_reduce (%{{.*}}) dimensions [1] block_size 4 : (tensor<2x11xf32>) -> tensor<2x3xf32> body(
  %0 = treadle.partial_reduce (%x) dimensions [1] block_size 4 : (tensor<2x11xf32>) -> tensor<2x3xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    treadle.yield %b : tensor<f32>
  }
  // CHECK: treadle.barrier (%{{.*}}, %{{.*}}) : (tensor<2x11xf32>, tensor<i32>) -> (tensor<2x11xf32>, tensor<i32>)
  %1:2 = treadle.barrier (%x, %i) : (tensor<2x11xf32>, tensor<i32>) -> (tensor<2x11xf32>, tensor<i32>)
  return
}
