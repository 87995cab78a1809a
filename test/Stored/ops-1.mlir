#mesh = #treadle.mesh<"grid", ["x" = 2, "y" = 2], devices [0, 2, 1, 3]>
module {
  module {
    func.func @elementwise(%arg0: tensor<4xf32>, %arg1: tensor<4xui8>, %arg2: tensor<4xi1>) {
      %0 = treadle.add %arg0, %arg0 : tensor<4xf32>
      %1 = treadle.sub %arg0, %arg0 : tensor<4xf32>
      %2 = treadle.mul %arg0, %arg0 : tensor<4xf32>
      %3 = treadle.div %arg0, %arg0 : tensor<4xf32>
      %4 = treadle.rem %arg0, %arg0 : tensor<4xf32>
      %5 = treadle.pow %arg0, %arg0 : tensor<4xf32>
      %6 = treadle.fma %arg0, %arg0, %arg0 : tensor<4xf32>
      %7 = treadle.max %arg0, %arg0 : tensor<4xf32>
      %8 = treadle.min %arg0, %arg0 : tensor<4xf32>
      %9 = treadle.atan2 %arg0, %arg0 : tensor<4xf32>
      %10 = treadle.and %arg1, %arg1 : tensor<4xui8>
      %11 = treadle.or %arg1, %arg1 : tensor<4xui8>
      %12 = treadle.xor %arg1, %arg1 : tensor<4xui8>
      %13 = treadle.shift_left %arg1, %arg1 : tensor<4xui8>
      %14 = treadle.shift_right_logical %arg1, %arg1 : tensor<4xui8>
      %15 = treadle.shift_right_arithmetic %arg1, %arg1 : tensor<4xui8>
      %16 = treadle.not %arg1 : tensor<4xui8>
      %17 = treadle.popcount %arg1 : tensor<4xui8>
      %18 = treadle.clz %arg1 : tensor<4xui8>
      %19 = treadle.neg %arg0 : tensor<4xf32>
      %20 = treadle.abs %arg0 : tensor<4xf32>
      %21 = treadle.sign %arg0 : tensor<4xf32>
      %22 = treadle.ceil %arg0 : tensor<4xf32>
      %23 = treadle.floor %arg0 : tensor<4xf32>
      %24 = treadle.round %arg0 : tensor<4xf32>
      %25 = treadle.round_even %arg0 : tensor<4xf32>
      %26 = treadle.sqrt %arg0 : tensor<4xf32>
      %27 = treadle.rsqrt %arg0 : tensor<4xf32>
      %28 = treadle.cbrt %arg0 : tensor<4xf32>
      %29 = treadle.exp %arg0 : tensor<4xf32>
      %30 = treadle.expm1 %arg0 : tensor<4xf32>
      %31 = treadle.log %arg0 : tensor<4xf32>
      %32 = treadle.log1p %arg0 : tensor<4xf32>
      %33 = treadle.logistic %arg0 : tensor<4xf32>
      %34 = treadle.tanh %arg0 : tensor<4xf32>
      %35 = treadle.sin %arg0 : tensor<4xf32>
      %36 = treadle.cos %arg0 : tensor<4xf32>
      %37 = treadle.tan %arg0 : tensor<4xf32>
      %38 = treadle.erf %arg0 : tensor<4xf32>
      %39 = treadle.erfc %arg0 : tensor<4xf32>
      %40 = treadle.is_finite %arg0 : tensor<4xf32>
      %41 = treadle.fma %arg0, %arg0, %arg0 {treadle.buffers = [#treadle.buffer<arena, 128>]} : tensor<4xf32>
      %42 = treadle.compare ne %arg1, %arg1 : tensor<4xui8>
      %43 = treadle.compare lt %arg0, %arg0 total_order : tensor<4xf32>
      %44 = treadle.select %arg2, %arg0, %arg0 : tensor<4xf32>
      %45 = treadle.convert %arg0 : tensor<4xf32> -> tensor<4xui8>
      %46 = treadle.bitcast %arg0 : tensor<4xf32> -> tensor<4xi32>
      return
    }
    func.func @shapes(%arg0: tensor<4xf32>, %arg1: tensor<2x3xf32>, %arg2: tensor<f32>, %arg3: tensor<i32>) {
      %0 = treadle.constant dense<[1, 2]> : tensor<2xi32>
      %1 = treadle.iota dimension 1 : tensor<2x3xf16>
      %2 = treadle.broadcast %arg0 dimensions [1] : tensor<4xf32> -> tensor<2x4xf32>
      %3 = treadle.reshape %arg0 : tensor<4xf32> -> tensor<2x2xf32>
      %4 = treadle.transpose %arg1 permutation [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
      %5 = treadle.slice %arg0 starts [1] limits [4] strides [2] : tensor<4xf32> -> tensor<2xf32>
      %6 = treadle.reverse %arg0 dimensions [0] : tensor<4xf32> -> tensor<4xf32>
      %7 = treadle.windows %arg1 dimensions [1] sizes [2] strides [1] dilations [2] : tensor<2x3xf32> -> tensor<2x1x2xf32>
      %8 = treadle.windows %arg0 dimensions [0] sizes [5] strides [1] dilations [1] : tensor<4xf32> -> tensor<0x5xf32>
      %9 = treadle.pad %arg0, %arg2 low [1] high [-2] interior [1] : (tensor<4xf32>, tensor<f32>) -> tensor<6xf32>
      %10 = treadle.concatenate %arg0, %arg0 dimension 0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
      %11 = treadle.dynamic_slice %arg0[%arg3] : (tensor<4xf32>, tensor<i32>) -> tensor<2xf32>
      %12 = treadle.dynamic_update_slice %arg0[%arg3], %arg0 : (tensor<4xf32>, tensor<4xf32>, tensor<i32>) -> tensor<4xf32>
      return
    }
    func.func @gather_scatter(%arg0: tensor<4xf32>, %arg1: tensor<4x9xf32>, %arg2: tensor<4xi32>) {
      %0 = treadle.gather %arg1[%arg2] offset_dims [0] collapsed_dims [] batching_dims [0] -> [0] index_map [1] index_vector_dim 1 slice_sizes [1, 2] : (tensor<4x9xf32>, tensor<4xi32>) -> tensor<2x4xf32>
      %1 = treadle.scatter (%arg1)[%arg2], (%arg0) window_dims [] inserted_dims [1] batching_dims [0] -> [0] index_map [1] index_vector_dim 1 : (tensor<4x9xf32>, tensor<4xf32>, tensor<4xi32>) -> tensor<4x9xf32> body(%arg3: tensor<f32>, %arg4: tensor<f32>) {
        treadle.yield %arg4 : tensor<f32>
      }
      return
    }
    func.func @reductions(%arg0: tensor<4xf32>, %arg1: tensor<f32>, %arg2: tensor<i1>) {
      %0 = treadle.reduce (%arg0) inits (%arg1) dimensions [0] : (tensor<4xf32>, tensor<f32>) -> tensor<f32> body(%arg3: tensor<f32>, %arg4: tensor<f32>) {
        treadle.yield %arg4 : tensor<f32>
      }
      %1 = treadle.scan (%arg0) inits (%arg1) dimension 0 reverse true : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32> body(%arg3: tensor<f32>, %arg4: tensor<f32>) {
        treadle.yield %arg4 : tensor<f32>
      }
      %2 = treadle.sort (%arg0) dimension 0 : (tensor<4xf32>) -> tensor<2xf32> comparator(%arg3: tensor<f32>, %arg4: tensor<f32>) {
        treadle.yield %arg2 : tensor<i1>
      }
      %3 = treadle.contract %arg0 [0], %arg0 [1] -> [1, 0] : (tensor<4xf32>, tensor<4xf32>) -> tensor<4x4xf32>
      %4 = treadle.contract %arg0 [0], %arg0 [0] -> [] precision highest : (tensor<4xf32>, tensor<4xf32>) -> tensor<f64>
      return
    }
    func.func @windows(%arg0: tensor<4xf32>, %arg1: tensor<2x2x2xf32>, %arg2: tensor<f32>, %arg3: tensor<i1>) {
      %0 = treadle.convolution %arg1 [0, 1, 2], %arg1 [0, 1, 2] -> [2, 1, 0] strides [1] low [1] high [1] input_dilations [1] dilations [1] reversed [0] feature_groups 1 batch_groups 2 precision high : (tensor<2x2x2xf32>, tensor<2x2x2xf32>) -> tensor<2x3x1xf32>
      %1 = treadle.reduce_window (%arg0) inits (%arg2) sizes [2] strides [2] low [0] high [1] input_dilations [2] dilations [1] : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32> body(%arg4: tensor<f32>, %arg5: tensor<f32>) {
        treadle.yield %arg5 : tensor<f32>
      }
      %2 = treadle.select_and_scatter %arg0, %arg0, %arg2 sizes [2] strides [1] low [0] high [1] : (tensor<4xf32>, tensor<4xf32>, tensor<f32>) -> tensor<4xf32> select(%arg4: tensor<f32>, %arg5: tensor<f32>) {
        treadle.yield %arg3 : tensor<i1>
      } scatter(%arg4: tensor<f32>, %arg5: tensor<f32>) {
        treadle.yield %arg5 : tensor<f32>
      }
      return
    }
    func.func @control(%arg0: tensor<4xf32>, %arg1: tensor<i1>, %arg2: tensor<i32>) {
      %0:2 = treadle.while (%arg0, %arg1) : (tensor<4xf32>, tensor<i1>) -> (tensor<4xf32>, tensor<i1>) cond(%arg3: tensor<4xf32>, %arg4: tensor<i1>) {
        treadle.yield %arg4 : tensor<i1>
      } body(%arg3: tensor<4xf32>, %arg4: tensor<i1>) {
        treadle.yield %arg3, %arg1 : tensor<4xf32>, tensor<i1>
      }
      %1 = treadle.if %arg1 : (tensor<i1>) -> tensor<4xf32> {
        treadle.yield %arg0 : tensor<4xf32>
      } else {
        treadle.yield %arg0 : tensor<4xf32>
      }
      %2 = treadle.case %arg2 : (tensor<i32>) -> tensor<4xf32> {
        treadle.yield %arg0 : tensor<4xf32>
      }, {
        treadle.yield %arg0 : tensor<4xf32>
      }
      %3 = treadle.fusion (%arg0) {note} : (tensor<4xf32>) -> tensor<4xf32> body(%arg3: tensor<4xf32>) {
        treadle.yield %arg3 : tensor<4xf32>
      }
      return
    }
    func.func @effects(%arg0: tensor<4xf32>) {
      %0:2 = treadle.external_call "qr" (%arg0) {aliases = array<i64: -1, 0>, config = "lower"} : (tensor<4xf32>) -> (tensor<f32>, tensor<4xf32>)
      treadle.external_call "beep" () {has_effects} : () -> ()
      return
    }
    func.func @parts(%arg0: tensor<4xcomplex<f32>>) {
      %0 = treadle.real %arg0 : tensor<4xcomplex<f32>>
      %1 = treadle.imag %arg0 : tensor<4xcomplex<f32>>
      %2 = treadle.complex %1, %0 : tensor<4xcomplex<f32>>
      return
    }
  }
  module {
    func.func @main(%arg0: tensor<4x4xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x", "y"}, {}]>}) -> (tensor<4x4xf32> {treadle.sharding = #treadle.sharding<replicated>}) {
      %0 = treadle.neg %arg0 {treadle.sharding = [#treadle.sharding<#mesh, [{"x", ?}, {?}], replicated {"y"}>]} : tensor<4x4xf32>
      %1 = treadle.neg %0 {treadle.sharding = [#treadle.sharding<#mesh, [{}, {"y"}], manual {"x"}>]} : tensor<4x4xf32>
      %2 = treadle.neg %1 {treadle.sharding = [#treadle.sharding<device 3>]} : tensor<4x4xf32>
      %3 = treadle.neg %2 {treadle.sharding = [#treadle.sharding<manual>]} : tensor<4x4xf32>
      %4 = treadle.neg %3 {treadle.sharding = [#treadle.sharding<open>]} : tensor<4x4xf32>
      %5 = treadle.neg %4 {treadle.sharding = [#treadle.sharding<#mesh, [{"y"}, {}], unreduced {"x"}>]} : tensor<4x4xf32>
      return %5 : tensor<4x4xf32>
    }
  }
  module {
    graph.graph {
      %outputs:2, %done = graph.node "PartitionedCall" "y" (%outputs_0) after (%done_2) on "/cpu:0" assigned "/cpu:1" {f = #graph.callee<"f", {T = f32}>} -> 2
      %outputs_0, %done_1 = graph.node "Placeholder" "x" {dtype = !graph.named<"resource">, shape = tensor<?x3x!graph.data>} -> 1
      %done_2 = graph.node "Const" "c" {value = #graph.leading<dense<[1, 2]> : tensor<2xi32>, tensor<9xi32>>} -> 0
    }
    graph.function @f defaults {T = i32} {
    ^bb0(%arg0: !graph.data):
      %outputs, %done = graph.node "Cast" "y" (%arg0) {DstT = #graph.unbound<"T">} -> 1
      graph.return (%outputs, %arg0) after (%done)
    }
    func.func private @types(!graph.variable<none>, !graph.list<8 x tensor<?x3xf32>, grows = false>)
  }
}
