#mesh = #treadle.mesh<"mesh", ["x" = 2]>
module @jit_body attributes {treadle.partitioned, treadle.partitions = 2 : i64} {
  func.func @main(%arg0: tensor<3x4xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x4xf32>}) -> (tensor<3x4xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x4xf32>}, tensor<3x4xui64> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x4xcomplex<f32>>}, tensor<3x8xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x8xf32>}, tensor<3x2xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x2xf32>}, tensor<6x2xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<12x2xf32>}, tensor<3x4xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x4xf32>}, tensor<3x4xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x4xf32>}) attributes {treadle.arena_bytes = 192 : i64, treadle.declared_type = (tensor<3x4xf32>) -> (tensor<3x4xf32>, tensor<3x4xcomplex<f32>>, tensor<3x8xf32>, tensor<3x2xf32>, tensor<6x2xf32>, tensor<3x4xf32>, tensor<3x4xf32>)} {
    %0 = treadle.fusion (%arg0) {treadle.buffers = [#treadle.buffer<result, 1>]} : (tensor<3x4xf32>) -> tensor<3x4xui64> body(%arg1: tensor<3x4xf32>) {
      %15 = treadle.constant dense<0.000000e+00> : tensor<3x4xf32>
      %16 = treadle.mul %arg1, %15 : tensor<3x4xf32>
      %17 = treadle.bitcast %16 : tensor<3x4xf32> -> tensor<3x4xui32>
      %18 = treadle.convert %17 : tensor<3x4xui32> -> tensor<3x4xui64>
      %19 = treadle.add %arg1, %15 : tensor<3x4xf32>
      %20 = treadle.bitcast %19 : tensor<3x4xf32> -> tensor<3x4xui32>
      %21 = treadle.convert %20 : tensor<3x4xui32> -> tensor<3x4xui64>
      %22 = treadle.constant dense<32> : tensor<3x4xui64>
      %23 = treadle.shift_left %21, %22 : tensor<3x4xui64>
      %24 = treadle.or %18, %23 : tensor<3x4xui64>
      treadle.yield %24 : tensor<3x4xui64>
    }
    %1 = treadle.fusion (%arg0) {treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<3x4xf32>) -> tensor<2x3x2xf32> body(%arg1: tensor<3x4xf32>) {
      %15 = treadle.reshape %arg1 : tensor<3x4xf32> -> tensor<3x2x2xf32>
      %16 = treadle.transpose %15 permutation [1, 0, 2] : tensor<3x2x2xf32> -> tensor<2x3x2xf32>
      treadle.yield %16 : tensor<2x3x2xf32>
    }
    %2 = treadle.external_call "treadle.partition_id" () {treadle.buffers = [#treadle.buffer<arena, 64>]} : () -> tensor<ui32>
    %3 = treadle.fusion (%2) {treadle.buffers = [#treadle.buffer<arena, 64>]} : (tensor<ui32>) -> tensor<ui32> body(%arg1: tensor<ui32>) {
      %15 = treadle.constant dense<2> : tensor<ui32>
      %16 = treadle.rem %arg1, %15 : tensor<ui32>
      treadle.yield %16 : tensor<ui32>
    }
    %4 = treadle.fusion (%arg0, %3) {treadle.buffers = [#treadle.buffer<result, 6>]} : (tensor<3x4xf32>, tensor<ui32>) -> tensor<3x4xf32> body(%arg1: tensor<3x4xf32>, %arg2: tensor<ui32>) {
      %15 = treadle.convert %arg2 : tensor<ui32> -> tensor<i32>
      %16 = treadle.convert %15 : tensor<i32> -> tensor<f32>
      %17 = treadle.broadcast %16 dimensions [] : tensor<f32> -> tensor<3x4xf32>
      %18 = treadle.add %arg1, %17 : tensor<3x4xf32>
      treadle.yield %18 : tensor<3x4xf32>
    }
    %5 = treadle.fusion (%arg0) {treadle.buffers = [#treadle.buffer<result, 0>]} : (tensor<3x4xf32>) -> tensor<3x4xf32> body(%arg1: tensor<3x4xf32>) {
      treadle.yield %arg1 : tensor<3x4xf32>
    }
    %6 = treadle.external_call "treadle.all_reduce" (%5) {aliases = array<i64: 0>, config = "\01\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00", has_effects, treadle.buffers = [#treadle.buffer<result, 0>]} : (tensor<3x4xf32>) -> tensor<3x4xf32>
    %7 = treadle.external_call "treadle.all_reduce" (%0) {aliases = array<i64: 0>, config = "\01\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00", has_effects, treadle.buffers = [#treadle.buffer<result, 1>], treadle.declared_type = (tensor<3x4xcomplex<f32>>) -> tensor<3x4xcomplex<f32>>} : (tensor<3x4xui64>) -> tensor<3x4xui64>
    %8 = treadle.external_call "treadle.all_gather" (%arg0) {config = "\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00", has_effects, treadle.buffers = [#treadle.buffer<arena, 64>]} : (tensor<3x4xf32>) -> tensor<2x3x4xf32>
    %9 = treadle.fusion (%8) {treadle.buffers = [#treadle.buffer<result, 2>]} : (tensor<2x3x4xf32>) -> tensor<3x2x4xf32> body(%arg1: tensor<2x3x4xf32>) {
      %15 = treadle.transpose %arg1 permutation [1, 0, 2] : tensor<2x3x4xf32> -> tensor<3x2x4xf32>
      treadle.yield %15 : tensor<3x2x4xf32>
    }
    %10 = treadle.reshape %9 {treadle.buffers = [#treadle.buffer<result, 2>]} : tensor<3x2x4xf32> -> tensor<3x8xf32>
    %11 = treadle.external_call "treadle.reduce_scatter" (%1) {config = "\01\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00", has_effects, treadle.buffers = [#treadle.buffer<result, 3>]} : (tensor<2x3x2xf32>) -> tensor<3x2xf32>
    %12 = treadle.external_call "treadle.all_to_all" (%1) {config = "\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00", has_effects, treadle.buffers = [#treadle.buffer<result, 4>]} : (tensor<2x3x2xf32>) -> tensor<2x3x2xf32>
    %13 = treadle.reshape %12 {treadle.buffers = [#treadle.buffer<result, 4>]} : tensor<2x3x2xf32> -> tensor<6x2xf32>
    %14 = treadle.external_call "treadle.permute" (%arg0) {config = "\00\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00", has_effects, treadle.buffers = [#treadle.buffer<result, 5>]} : (tensor<3x4xf32>) -> tensor<3x4xf32>
    return %6, %7, %10, %11, %13, %14, %4 : tensor<3x4xf32>, tensor<3x4xui64>, tensor<3x8xf32>, tensor<3x2xf32>, tensor<6x2xf32>, tensor<3x4xf32>, tensor<3x4xf32>
  }
}
