#mesh = #treadle.mesh<"mesh", ["x" = 2]>
module @jit_body attributes {treadle.partitioned, treadle.partitions = 2 : i64} {
  func.func @main(%arg0: tensor<3x4xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x4xf32>}) -> (tensor<3x4xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x4xf32>}, tensor<3x4xcomplex<f32>> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x4xcomplex<f32>>}, tensor<3x8xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x8xf32>}, tensor<3x2xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x2xf32>}, tensor<6x2xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<12x2xf32>}, tensor<3x4xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x4xf32>}, tensor<3x4xf32> {treadle.sharding = #treadle.sharding<#mesh, [{"x"}, {}]>, treadle.whole_type = tensor<6x4xf32>}) {
    %0 = treadle.all_reduce add %arg0 groups [[0, 1]] : tensor<3x4xf32>
    %1 = treadle.convert %arg0 : tensor<3x4xf32> -> tensor<3x4xcomplex<f32>>
    %2 = treadle.constant dense<(0.000000e+00,1.000000e+00)> : tensor<complex<f32>>
    %3 = treadle.broadcast %2 dimensions [] : tensor<complex<f32>> -> tensor<3x4xcomplex<f32>>
    %4 = treadle.mul %1, %3 : tensor<3x4xcomplex<f32>>
    %5 = treadle.all_reduce add %4 groups [[0, 1]] : tensor<3x4xcomplex<f32>>
    %6 = treadle.all_gather %arg0 dimension 1 groups [[0, 1]] : tensor<3x4xf32> -> tensor<3x8xf32>
    %7 = treadle.reduce_scatter add %arg0 dimension 1 groups [[0, 1]] : tensor<3x4xf32> -> tensor<3x2xf32>
    %8 = treadle.all_to_all %arg0 cut 1 join 0 groups [[0, 1]] : tensor<3x4xf32> -> tensor<6x2xf32>
    %9 = treadle.permute %arg0 pairs [[0, 1], [1, 0]] : tensor<3x4xf32>
    %10 = treadle.constant dense<1> : tensor<ui32>
    %11 = treadle.constant dense<2> : tensor<ui32>
    %12 = treadle.partition_id : tensor<ui32>
    %13 = treadle.div %12, %10 : tensor<ui32>
    %14 = treadle.rem %13, %11 : tensor<ui32>
    %15 = treadle.convert %14 : tensor<ui32> -> tensor<i32>
    %16 = treadle.convert %15 : tensor<i32> -> tensor<f32>
    %17 = treadle.broadcast %16 dimensions [] : tensor<f32> -> tensor<3x4xf32>
    %18 = treadle.add %arg0, %17 : tensor<3x4xf32>
    return %0, %5, %6, %7, %8, %9, %18 : tensor<3x4xf32>, tensor<3x4xcomplex<f32>>, tensor<3x8xf32>, tensor<3x2xf32>, tensor<6x2xf32>, tensor<3x4xf32>, tensor<3x4xf32>
  }
}
