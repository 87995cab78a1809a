#mesh = #treadle.mesh<"mesh", ["x" = 2]>
module @jit_body attributes {treadle.partitioned, treadle.partitions = 2 : i64} {
  func.func @main(%arg0: tensor<3x4xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x4xf32>}) -> (tensor<3x4xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x4xf32>}, tensor<3x4xui64> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x4xcomplex<f32>>}, tensor<3x8xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x8xf32>}, tensor<3x2xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x2xf32>}, tensor<6x2xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<12x2xf32>}, tensor<3x4xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x4xf32>}, tensor<3x4xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x4xf32>}) attributes {treadle.declared_type = (tensor<3x4xf32>) -> (tensor<3x4xf32>, tensor<3x4xcomplex<f32>>, tensor<3x8xf32>, tensor<3x2xf32>, tensor<6x2xf32>, tensor<3x4xf32>, tensor<3x4xf32>)} {
    %0 = treadle.external_call "treadle.all_reduce" (%arg0) {aliases = array<i64: 0>, config = "\01\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00", has_effects} : (tensor<3x4xf32>) -> tensor<3x4xf32>
    %1 = treadle.constant dense<0.000000e+00> : tensor<3x4xf32>
    %2 = treadle.mul %arg0, %1 : tensor<3x4xf32>
    %3 = treadle.add %arg0, %1 : tensor<3x4xf32>
    %4 = treadle.bitcast %2 : tensor<3x4xf32> -> tensor<3x4xui32>
    %5 = treadle.convert %4 : tensor<3x4xui32> -> tensor<3x4xui64>
    %6 = treadle.bitcast %3 : tensor<3x4xf32> -> tensor<3x4xui32>
    %7 = treadle.convert %6 : tensor<3x4xui32> -> tensor<3x4xui64>
    %8 = treadle.constant dense<32> : tensor<3x4xui64>
    %9 = treadle.shift_left %7, %8 : tensor<3x4xui64>
    %10 = treadle.or %5, %9 : tensor<3x4xui64>
    %11 = treadle.external_call "treadle.all_reduce" (%10) {aliases = array<i64: 0>, config = "\01\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00", has_effects, treadle.declared_type = (tensor<3x4xcomplex<f32>>) -> tensor<3x4xcomplex<f32>>} : (tensor<3x4xui64>) -> tensor<3x4xui64>
    %12 = treadle.external_call "treadle.all_gather" (%arg0) {config = "\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00", has_effects} : (tensor<3x4xf32>) -> tensor<2x3x4xf32>
    %13 = treadle.transpose %12 permutation [1, 0, 2] : tensor<2x3x4xf32> -> tensor<3x2x4xf32>
    %14 = treadle.reshape %13 : tensor<3x2x4xf32> -> tensor<3x8xf32>
    %15 = treadle.reshape %arg0 : tensor<3x4xf32> -> tensor<3x2x2xf32>
    %16 = treadle.transpose %15 permutation [1, 0, 2] : tensor<3x2x2xf32> -> tensor<2x3x2xf32>
    %17 = treadle.external_call "treadle.reduce_scatter" (%16) {config = "\01\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00", has_effects} : (tensor<2x3x2xf32>) -> tensor<3x2xf32>
    %18 = treadle.external_call "treadle.all_to_all" (%16) {config = "\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00", has_effects} : (tensor<2x3x2xf32>) -> tensor<2x3x2xf32>
    %19 = treadle.reshape %18 : tensor<2x3x2xf32> -> tensor<6x2xf32>
    %20 = treadle.external_call "treadle.permute" (%arg0) {config = "\00\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00", has_effects} : (tensor<3x4xf32>) -> tensor<3x4xf32>
    %21 = treadle.constant dense<2> : tensor<ui32>
    %22 = treadle.external_call "treadle.partition_id" () : () -> tensor<ui32>
    %23 = treadle.rem %22, %21 : tensor<ui32>
    %24 = treadle.convert %23 : tensor<ui32> -> tensor<i32>
    %25 = treadle.convert %24 : tensor<i32> -> tensor<f32>
    %26 = treadle.broadcast %25 dimensions [] : tensor<f32> -> tensor<3x4xf32>
    %27 = treadle.add %arg0, %26 : tensor<3x4xf32>
    return %0, %11, %14, %17, %19, %20, %27 : tensor<3x4xf32>, tensor<3x4xui64>, tensor<3x8xf32>, tensor<3x2xf32>, tensor<6x2xf32>, tensor<3x4xf32>, tensor<3x4xf32>
  }
}
