#mesh = #treadle.mesh<"mesh", ["x" = 2]>
module @jit_body attributes {treadle.partitions = 2 : i64} {
  func.func @main(%arg0: tensor<6x4xf32>) -> (tensor<6x4xf32>, tensor<6x4xcomplex<f32>>, tensor<6x8xf32>, tensor<6x2xf32>, tensor<12x2xf32>, tensor<6x4xf32>, tensor<6x4xf32>) {
    %0:7 = treadle.manual (%arg0) axes ["x"] in [#treadle.sharding<#mesh, [{"x"}, {}]>] out [#treadle.sharding<#mesh, [{"x"}, {}]>, #treadle.sharding<#mesh, [{"x"}, {}]>, #treadle.sharding<#mesh, [{"x"}, {}]>, #treadle.sharding<#mesh, [{"x"}, {}]>, #treadle.sharding<#mesh, [{"x"}, {}]>, #treadle.sharding<#mesh, [{"x"}, {}]>, #treadle.sharding<#mesh, [{"x"}, {}]>] : (tensor<6x4xf32>) -> (tensor<6x4xf32>, tensor<6x4xcomplex<f32>>, tensor<6x8xf32>, tensor<6x2xf32>, tensor<12x2xf32>, tensor<6x4xf32>, tensor<6x4xf32>) body(%arg1: tensor<3x4xf32>) {
      %1 = treadle.all_reduce add %arg1 groups [[0, 1]] : tensor<3x4xf32>
      %2 = treadle.convert %arg1 : tensor<3x4xf32> -> tensor<3x4xcomplex<f32>>
      %3 = treadle.constant dense<(0.000000e+00,1.000000e+00)> : tensor<complex<f32>>
      %4 = treadle.broadcast %3 dimensions [] : tensor<complex<f32>> -> tensor<3x4xcomplex<f32>>
      %5 = treadle.mul %2, %4 : tensor<3x4xcomplex<f32>>
      %6 = treadle.all_reduce add %5 groups [[0, 1]] : tensor<3x4xcomplex<f32>>
      %7 = treadle.all_gather %arg1 dimension 1 groups [[0, 1]] : tensor<3x4xf32> -> tensor<3x8xf32>
      %8 = treadle.reduce_scatter add %arg1 dimension 1 groups [[0, 1]] : tensor<3x4xf32> -> tensor<3x2xf32>
      %9 = treadle.all_to_all %arg1 cut 1 join 0 groups [[0, 1]] : tensor<3x4xf32> -> tensor<6x2xf32>
      %10 = treadle.permute %arg1 pairs [[0, 1], [1, 0]] : tensor<3x4xf32>
      %11 = treadle.constant dense<1> : tensor<ui32>
      %12 = treadle.constant dense<2> : tensor<ui32>
      %13 = treadle.partition_id : tensor<ui32>
      %14 = treadle.div %13, %11 : tensor<ui32>
      %15 = treadle.rem %14, %12 : tensor<ui32>
      %16 = treadle.convert %15 : tensor<ui32> -> tensor<i32>
      %17 = treadle.convert %16 : tensor<i32> -> tensor<f32>
      %18 = treadle.broadcast %17 dimensions [] : tensor<f32> -> tensor<3x4xf32>
      %19 = treadle.add %arg1, %18 : tensor<3x4xf32>
      treadle.yield %1, %6, %7, %8, %9, %10, %19 : tensor<3x4xf32>, tensor<3x4xcomplex<f32>>, tensor<3x8xf32>, tensor<3x2xf32>, tensor<6x2xf32>, tensor<3x4xf32>, tensor<3x4xf32>
    }
    return %0#0, %0#1, %0#2, %0#3, %0#4, %0#5, %0#6 : tensor<6x4xf32>, tensor<6x4xcomplex<f32>>, tensor<6x8xf32>, tensor<6x2xf32>, tensor<12x2xf32>, tensor<6x4xf32>, tensor<6x4xf32>
  }
}
