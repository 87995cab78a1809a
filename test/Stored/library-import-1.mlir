module @jit_library attributes {treadle.partitions = 1 : i64} {
  func.func @main(%arg0: tensor<2x4x4xf32> {treadle.aliases = 1 : i64}, %arg1: tensor<101xi32>, %arg2: tensor<101xf32>) -> (tensor<2x4x3xcomplex<f32>>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xf8E4M3FN>) {
    %0 = call @fft(%arg0) : (tensor<2x4x4xf32>) -> tensor<2x4x3xcomplex<f32>>
    %1 = treadle.constant dense<(2.000000e+00,0.000000e+00)> : tensor<complex<f32>>
    %2 = treadle.broadcast %1 dimensions [] : tensor<complex<f32>> -> tensor<2x4x3xcomplex<f32>>
    %3 = treadle.mul %0, %2 : tensor<2x4x3xcomplex<f32>>
    %4 = call @fft_0(%3) : (tensor<2x4x3xcomplex<f32>>) -> tensor<2x4x3xcomplex<f32>>
    %5 = treadle.transpose %arg0 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %6 = treadle.contract %arg0 [0, 2, 1], %5 [0, 1, 3] -> [0, 2, 3] : (tensor<2x4x4xf32>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
    %7 = treadle.iota dimension 0 : tensor<4x4xi32>
    %8 = treadle.iota dimension 1 : tensor<4x4xi32>
    %9 = treadle.constant dense<0> : tensor<i32>
    %10 = treadle.broadcast %9 dimensions [] : tensor<i32> -> tensor<4x4xi32>
    %11 = treadle.add %7, %10 : tensor<4x4xi32>
    %12 = treadle.compare eq %11, %8 : tensor<4x4xi32>
    %13 = treadle.convert %12 : tensor<4x4xi1> -> tensor<4x4xf32>
    %14 = treadle.constant dense<4.000000e+00> : tensor<f32>
    %15 = treadle.broadcast %14 dimensions [] : tensor<f32> -> tensor<4x4xf32>
    %16 = treadle.mul %15, %13 : tensor<4x4xf32>
    %17 = treadle.broadcast %16 dimensions [1, 2] : tensor<4x4xf32> -> tensor<1x4x4xf32>
    %18 = treadle.broadcast %17 dimensions [0, 1, 2] : tensor<1x4x4xf32> -> tensor<2x4x4xf32>
    %19 = treadle.add %6, %18 : tensor<2x4x4xf32>
    %20 = call @cholesky(%19) : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
    %21 = treadle.transpose %20 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %22 = treadle.transpose %arg0 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %23 = treadle.external_call "treadle.lapack.trsm" (%21, %22) {aliases = array<i64: 1>, config = "LLTN", treadle.batch_rank = 1 : i64} : (tensor<2x4x4xf32>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
    %24 = treadle.transpose %23 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %25 = treadle.transpose %arg0 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %26 = treadle.add %arg0, %25 : tensor<2x4x4xf32>
    %27 = call @eigvalsh(%26) : (tensor<2x4x4xf32>) -> tensor<2x4xf32>
    %28 = treadle.constant dense<0> : tensor<i32>
    %29 = treadle.constant dense<0> : tensor<i32>
    %30:3 = treadle.while (%29, %28, %arg0) : (tensor<i32>, tensor<i32>, tensor<2x4x4xf32>) -> (tensor<i32>, tensor<i32>, tensor<2x4x4xf32>) cond(%arg3: tensor<i32>, %arg4: tensor<i32>, %arg5: tensor<2x4x4xf32>) {
      %51 = treadle.constant dense<5> : tensor<i32>
      %52 = treadle.compare lt %arg3, %51 : tensor<i32>
      treadle.yield %52 : tensor<i1>
    } body(%arg3: tensor<i32>, %arg4: tensor<i32>, %arg5: tensor<2x4x4xf32>) {
      %51:2 = func.call @closed_call(%arg4, %arg5) : (tensor<i32>, tensor<2x4x4xf32>) -> (tensor<i32>, tensor<2x4x4xf32>)
      %52 = treadle.constant dense<1> : tensor<i32>
      %53 = treadle.add %arg3, %52 : tensor<i32>
      treadle.yield %53, %51#0, %51#1 : tensor<i32>, tensor<i32>, tensor<2x4x4xf32>
    }
    %31 = treadle.constant dense<0.000000e+00> : tensor<f32>
    %32 = treadle.broadcast %31 dimensions [] : tensor<f32> -> tensor<7xf32>
    %33 = treadle.external_call "treadle.barrier" (%arg2) : (tensor<101xf32>) -> tensor<101xf32>
    %34 = treadle.constant dense<0> : tensor<i32>
    %35 = treadle.broadcast %34 dimensions [] : tensor<i32> -> tensor<101xi32>
    %36 = treadle.compare lt %arg1, %35 : tensor<101xi32>
    %37 = treadle.constant dense<7> : tensor<i32>
    %38 = treadle.broadcast %37 dimensions [] : tensor<i32> -> tensor<101xi32>
    %39 = treadle.add %arg1, %38 : tensor<101xi32>
    %40 = treadle.select %36, %39, %arg1 : tensor<101xi32>
    %41 = treadle.broadcast %40 dimensions [0] : tensor<101xi32> -> tensor<101x1xi32>
    %42 = treadle.scatter (%32)[%41], (%33) window_dims [] inserted_dims [0] batching_dims [] -> [] index_map [0] index_vector_dim 1 : (tensor<7xf32>, tensor<101xf32>, tensor<101x1xi32>) -> tensor<7xf32> body(%arg3: tensor<f32>, %arg4: tensor<f32>) {
      %51 = treadle.add %arg3, %arg4 : tensor<f32>
      treadle.yield %51 : tensor<f32>
    }
    %43 = treadle.reshape %arg0 : tensor<2x4x4xf32> -> tensor<1x32xf32>
    %44 = treadle.reshape %43 : tensor<1x32xf32> -> tensor<1x1x1x32xf32>
    %45 = treadle.broadcast %44 dimensions [0, 1, 2, 3] : tensor<1x1x1x32xf32> -> tensor<256x1x8x32xf32>
    %46 = treadle.reshape %45 : tensor<256x1x8x32xf32> -> tensor<256x256xf32>
    %47 = treadle.transpose %46 permutation [1, 0] : tensor<256x256xf32> -> tensor<256x256xf32>
    %48 = treadle.contract %46 [1, 0], %47 [0, 2] -> [1, 2] : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
    %49 = treadle.slice %48 starts [0, 0] limits [2, 3] strides [1, 1] : tensor<256x256xf32> -> tensor<2x3xf32>
    %50 = treadle.convert %arg0 : tensor<2x4x4xf32> -> tensor<2x4x4xf8E4M3FN>
    return %4, %24, %27, %30#2, %42, %49, %50 : tensor<2x4x3xcomplex<f32>>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xf8E4M3FN>
  }
  func.func private @fft(%arg0: tensor<2x4x4xf32>) -> tensor<2x4x3xcomplex<f32>> {
    %0 = treadle.external_call "treadle.fft" (%arg0) {config = "2", treadle.batch_rank = 2 : i64} : (tensor<2x4x4xf32>) -> tensor<2x4x3xcomplex<f32>>
    return %0 : tensor<2x4x3xcomplex<f32>>
  }
  func.func private @fft_0(%arg0: tensor<2x4x3xcomplex<f32>>) -> tensor<2x4x3xcomplex<f32>> {
    %0 = treadle.external_call "treadle.ifft" (%arg0) {config = "2", treadle.batch_rank = 2 : i64} : (tensor<2x4x3xcomplex<f32>>) -> tensor<2x4x3xcomplex<f32>>
    return %0 : tensor<2x4x3xcomplex<f32>>
  }
  func.func private @cholesky(%arg0: tensor<2x4x4xf32>) -> tensor<2x4x4xf32> {
    %0 = treadle.transpose %arg0 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %1 = treadle.add %arg0, %0 : tensor<2x4x4xf32>
    %2 = treadle.constant dense<2.000000e+00> : tensor<f32>
    %3 = treadle.broadcast %2 dimensions [] : tensor<f32> -> tensor<2x4x4xf32>
    %4 = treadle.div %1, %3 : tensor<2x4x4xf32>
    %5 = treadle.transpose %4 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %6:2 = treadle.external_call "treadle.lapack.potrf" (%5) {aliases = array<i64: 0, -1>, config = "L", treadle.batch_rank = 1 : i64} : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<2xi32>)
    %7 = treadle.transpose %6#0 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %8 = treadle.constant dense<0> : tensor<i32>
    %9 = treadle.broadcast %8 dimensions [] : tensor<i32> -> tensor<2xi32>
    %10 = treadle.compare eq %6#1, %9 : tensor<2xi32>
    %11 = treadle.broadcast %10 dimensions [0] : tensor<2xi1> -> tensor<2x1x1xi1>
    %12 = treadle.constant dense<0x7FC00000> : tensor<f32>
    %13 = treadle.broadcast %12 dimensions [] : tensor<f32> -> tensor<2x4x4xf32>
    %14 = treadle.broadcast %11 dimensions [0, 1, 2] : tensor<2x1x1xi1> -> tensor<2x4x4xi1>
    %15 = treadle.select %14, %7, %13 : tensor<2x4x4xf32>
    %16 = treadle.iota dimension 0 : tensor<4x4xi32>
    %17 = treadle.constant dense<0> : tensor<i32>
    %18 = treadle.broadcast %17 dimensions [] : tensor<i32> -> tensor<4x4xi32>
    %19 = treadle.add %16, %18 : tensor<4x4xi32>
    %20 = treadle.iota dimension 1 : tensor<4x4xi32>
    %21 = treadle.compare ge %19, %20 : tensor<4x4xi32>
    %22 = treadle.broadcast %21 dimensions [1, 2] : tensor<4x4xi1> -> tensor<2x4x4xi1>
    %23 = treadle.constant dense<0.000000e+00> : tensor<f32>
    %24 = treadle.broadcast %23 dimensions [] : tensor<f32> -> tensor<2x4x4xf32>
    %25 = treadle.select %22, %15, %24 : tensor<2x4x4xf32>
    return %25 : tensor<2x4x4xf32>
  }
  func.func private @eigvalsh(%arg0: tensor<2x4x4xf32>) -> tensor<2x4xf32> {
    %0 = call @eigh(%arg0) : (tensor<2x4x4xf32>) -> tensor<2x4xf32>
    return %0 : tensor<2x4xf32>
  }
  func.func private @closed_call(%arg0: tensor<i32>, %arg1: tensor<2x4x4xf32>) -> (tensor<i32>, tensor<2x4x4xf32>) {
    %0 = treadle.constant dense<1> : tensor<i32>
    %1 = treadle.add %arg0, %0 : tensor<i32>
    %2 = treadle.constant dense<2> : tensor<i32>
    %3 = call @remainder(%arg0, %2) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %4 = treadle.constant dense<0> : tensor<i32>
    %5 = treadle.compare eq %3, %4 : tensor<i32>
    %6 = treadle.convert %5 : tensor<i1> -> tensor<i32>
    %7 = treadle.case %6 : (tensor<i32>) -> tensor<2x4x4xf32> {
      %8 = treadle.sin %arg1 : tensor<2x4x4xf32>
      treadle.yield %8 : tensor<2x4x4xf32>
    }, {
      %8 = treadle.constant dense<5.000000e-01> : tensor<f32>
      %9 = treadle.broadcast %8 dimensions [] : tensor<f32> -> tensor<2x4x4xf32>
      %10 = treadle.mul %arg1, %9 : tensor<2x4x4xf32>
      %11 = treadle.constant dense<1.000000e+00> : tensor<f32>
      %12 = treadle.broadcast %11 dimensions [] : tensor<f32> -> tensor<2x4x4xf32>
      %13 = treadle.add %10, %12 : tensor<2x4x4xf32>
      treadle.yield %13 : tensor<2x4x4xf32>
    }
    return %1, %7 : tensor<i32>, tensor<2x4x4xf32>
  }
  func.func private @remainder(%arg0: tensor<i32>, %arg1: tensor<i32>) -> tensor<i32> {
    %0 = treadle.constant dense<0> : tensor<i32>
    %1 = treadle.compare eq %arg1, %0 : tensor<i32>
    %2 = treadle.constant dense<1> : tensor<i32>
    %3 = call @_where(%1, %2, %arg1) : (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>
    %4 = treadle.rem %arg0, %3 : tensor<i32>
    %5 = treadle.constant dense<0> : tensor<i32>
    %6 = treadle.compare ne %4, %5 : tensor<i32>
    %7 = treadle.constant dense<0> : tensor<i32>
    %8 = treadle.compare lt %4, %7 : tensor<i32>
    %9 = treadle.constant dense<0> : tensor<i32>
    %10 = treadle.compare lt %3, %9 : tensor<i32>
    %11 = treadle.compare ne %8, %10 : tensor<i1>
    %12 = treadle.and %11, %6 : tensor<i1>
    %13 = treadle.add %4, %3 : tensor<i32>
    %14 = treadle.select %12, %13, %4 : tensor<i32>
    return %14 : tensor<i32>
  }
  func.func private @_where(%arg0: tensor<i1>, %arg1: tensor<i32>, %arg2: tensor<i32>) -> tensor<i32> {
    %0 = treadle.select %arg0, %arg1, %arg2 : tensor<i32>
    return %0 : tensor<i32>
  }
  func.func private @eigh(%arg0: tensor<2x4x4xf32>) -> tensor<2x4xf32> {
    %0 = treadle.transpose %arg0 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %1 = treadle.add %arg0, %0 : tensor<2x4x4xf32>
    %2 = treadle.constant dense<2.000000e+00> : tensor<f32>
    %3 = treadle.broadcast %2 dimensions [] : tensor<f32> -> tensor<2x4x4xf32>
    %4 = treadle.div %1, %3 : tensor<2x4x4xf32>
    %5 = treadle.transpose %4 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %6:3 = treadle.external_call "treadle.lapack.syevd" (%5) {aliases = array<i64: 0, -1, -1>, config = "VL", treadle.batch_rank = 1 : i64} : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2xi32>)
    %7 = treadle.transpose %6#0 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %8 = treadle.constant dense<0> : tensor<i32>
    %9 = treadle.broadcast %8 dimensions [] : tensor<i32> -> tensor<2xi32>
    %10 = treadle.compare eq %6#2, %9 : tensor<2xi32>
    %11 = treadle.broadcast %10 dimensions [0] : tensor<2xi1> -> tensor<2x1x1xi1>
    %12 = treadle.constant dense<0x7FC00000> : tensor<f32>
    %13 = treadle.broadcast %12 dimensions [] : tensor<f32> -> tensor<2x4x4xf32>
    %14 = treadle.broadcast %11 dimensions [0, 1, 2] : tensor<2x1x1xi1> -> tensor<2x4x4xi1>
    %15 = treadle.select %14, %7, %13 : tensor<2x4x4xf32>
    %16 = treadle.broadcast %10 dimensions [0] : tensor<2xi1> -> tensor<2x1xi1>
    %17 = treadle.constant dense<0x7FC00000> : tensor<f32>
    %18 = treadle.broadcast %17 dimensions [] : tensor<f32> -> tensor<2x4xf32>
    %19 = treadle.broadcast %16 dimensions [0, 1] : tensor<2x1xi1> -> tensor<2x4xi1>
    %20 = treadle.select %19, %6#1, %18 : tensor<2x4xf32>
    return %20 : tensor<2x4xf32>
  }
}
