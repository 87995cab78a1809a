module attributes {treadle.input_shapes = [array<i64: 19, 64>, array<i64: 37, 19>, array<i64: 37, 64>], treadle.least_input_shapes = [array<i64: 19, 64>, array<i64: 2, 19>, array<i64: 2, 64>]} {
  func.func @main(%arg0: tensor<19x64xf32> {treadle.name = "w", treadle.weight = tensor<19x64xf32>}, %arg1: tensor<37x19xf32> {treadle.least_shape = array<i64: 2, 19>, treadle.name = "x"}, %arg2: tensor<37x64xf32> {treadle.least_shape = array<i64: 2, 64>, treadle.name = "y"}, %arg3: tensor<2xi64>) -> (tensor<37x64xf32> {treadle.least_shape = array<i64: 2, 64>, treadle.name = "result['rows']"}, tensor<64xf32> {treadle.name = "result['sums']"}, tensor<1xi64>) attributes {treadle.equal_sizes = array<i64: 0, 0>} {
    %0 = treadle.constant dense<0> : tensor<2xi64>
    %1 = treadle.reshape %arg1 : tensor<37x19xf32> -> tensor<37x19xf32>
    %2 = treadle.reshape %arg2 : tensor<37x64xf32> -> tensor<37x64xf32>
    %3 = treadle.contract %1 [1, 0], %arg0 [0, 2] -> [1, 2] : (tensor<37x19xf32>, tensor<19x64xf32>) -> tensor<37x64xf32>
    %4 = treadle.reshape %2 : tensor<37x64xf32> -> tensor<37x64xf32>
    %5 = treadle.add %3, %4 : tensor<37x64xf32>
    %6 = treadle.constant dense<0.000000e+00> : tensor<f32>
    %7 = treadle.reshape %5 : tensor<37x64xf32> -> tensor<37x64xf32>
    %8 = treadle.constant dense<-0.000000e+00> : tensor<f32>
    %9 = treadle.iota dimension 0 : tensor<37xi32>
    %10 = treadle.slice %arg3 starts [0] limits [1] strides [1] : tensor<2xi64> -> tensor<1xi64>
    %11 = treadle.reshape %10 : tensor<1xi64> -> tensor<i64>
    %12 = treadle.convert %11 : tensor<i64> -> tensor<i32>
    %13 = treadle.broadcast %12 dimensions [] : tensor<i32> -> tensor<37xi32>
    %14 = treadle.compare lt %9, %13 : tensor<37xi32>
    %15 = treadle.broadcast %14 dimensions [0] : tensor<37xi1> -> tensor<37x64xi1>
    %16 = treadle.broadcast %8 dimensions [] : tensor<f32> -> tensor<37x64xf32>
    %17 = treadle.select %15, %7, %16 : tensor<37x64xf32>
    %18 = treadle.reduce (%17) inits (%6) dimensions [0] : (tensor<37x64xf32>, tensor<f32>) -> tensor<64xf32> body(%arg4: tensor<f32>, %arg5: tensor<f32>) {
      %22 = treadle.add %arg4, %arg5 : tensor<f32>
      treadle.yield %22 : tensor<f32>
    }
    %19 = treadle.slice %arg3 starts [0] limits [1] strides [1] : tensor<2xi64> -> tensor<1xi64>
    %20 = treadle.reshape %19 : tensor<1xi64> -> tensor<i64>
    %21 = treadle.reshape %20 : tensor<i64> -> tensor<1xi64>
    return %5, %18, %21 : tensor<37x64xf32>, tensor<64xf32>, tensor<1xi64>
  }
}
