module @jit_library {
  func.func @main(%arg0: tensor<2x4x4xf32> {treadle.aliases = 1 : i64}, %arg1: tensor<101xi32>, %arg2: tensor<101xf32>) -> (tensor<2x4x3xcomplex<f32>>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xf8E4M3FN>) {
    %0 = treadle.external_call "treadle.fft" (%arg0) {config = "2", treadle.batch_rank = 2 : i64} : (tensor<2x4x4xf32>) -> tensor<2x4x3xcomplex<f32>>
    %1 = treadle.constant dense<(2.000000e+00,0.000000e+00)> : tensor<complex<f32>>
    %2 = treadle.broadcast %1 dimensions [] : tensor<complex<f32>> -> tensor<2x4x3xcomplex<f32>>
    %3 = treadle.mul %0, %2 : tensor<2x4x3xcomplex<f32>>
    %4 = treadle.external_call "treadle.ifft" (%3) {config = "2", treadle.batch_rank = 2 : i64} : (tensor<2x4x3xcomplex<f32>>) -> tensor<2x4x3xcomplex<f32>>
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
    %20 = treadle.transpose %19 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %21 = treadle.add %19, %20 : tensor<2x4x4xf32>
    %22 = treadle.constant dense<2.000000e+00> : tensor<f32>
    %23 = treadle.broadcast %22 dimensions [] : tensor<f32> -> tensor<2x4x4xf32>
    %24 = treadle.div %21, %23 : tensor<2x4x4xf32>
    %25 = treadle.transpose %24 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %26:2 = treadle.external_call "treadle.lapack.potrf" (%25) {aliases = array<i64: 0, -1>, config = "L", treadle.batch_rank = 1 : i64} : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<2xi32>)
    %27 = treadle.transpose %26#0 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %28 = treadle.constant dense<0> : tensor<i32>
    %29 = treadle.broadcast %28 dimensions [] : tensor<i32> -> tensor<2xi32>
    %30 = treadle.compare eq %26#1, %29 : tensor<2xi32>
    %31 = treadle.broadcast %30 dimensions [0] : tensor<2xi1> -> tensor<2x1x1xi1>
    %32 = treadle.constant dense<0x7FC00000> : tensor<f32>
    %33 = treadle.broadcast %32 dimensions [] : tensor<f32> -> tensor<2x4x4xf32>
    %34 = treadle.broadcast %31 dimensions [0, 1, 2] : tensor<2x1x1xi1> -> tensor<2x4x4xi1>
    %35 = treadle.select %34, %27, %33 : tensor<2x4x4xf32>
    %36 = treadle.iota dimension 0 : tensor<4x4xi32>
    %37 = treadle.constant dense<0> : tensor<i32>
    %38 = treadle.broadcast %37 dimensions [] : tensor<i32> -> tensor<4x4xi32>
    %39 = treadle.add %36, %38 : tensor<4x4xi32>
    %40 = treadle.iota dimension 1 : tensor<4x4xi32>
    %41 = treadle.compare ge %39, %40 : tensor<4x4xi32>
    %42 = treadle.broadcast %41 dimensions [1, 2] : tensor<4x4xi1> -> tensor<2x4x4xi1>
    %43 = treadle.constant dense<0.000000e+00> : tensor<f32>
    %44 = treadle.broadcast %43 dimensions [] : tensor<f32> -> tensor<2x4x4xf32>
    %45 = treadle.select %42, %35, %44 : tensor<2x4x4xf32>
    %46 = treadle.transpose %45 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %47 = treadle.transpose %arg0 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %48 = treadle.external_call "treadle.lapack.trsm" (%46, %47) {aliases = array<i64: 1>, config = "LLTN", treadle.batch_rank = 1 : i64} : (tensor<2x4x4xf32>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
    %49 = treadle.transpose %48 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %50 = treadle.transpose %arg0 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %51 = treadle.add %arg0, %50 : tensor<2x4x4xf32>
    %52 = treadle.transpose %51 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %53 = treadle.add %51, %52 : tensor<2x4x4xf32>
    %54 = treadle.constant dense<2.000000e+00> : tensor<f32>
    %55 = treadle.broadcast %54 dimensions [] : tensor<f32> -> tensor<2x4x4xf32>
    %56 = treadle.div %53, %55 : tensor<2x4x4xf32>
    %57 = treadle.transpose %56 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %58:3 = treadle.external_call "treadle.lapack.syevd" (%57) {aliases = array<i64: 0, -1, -1>, config = "VL", treadle.batch_rank = 1 : i64} : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2xi32>)
    %59 = treadle.transpose %58#0 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %60 = treadle.constant dense<0> : tensor<i32>
    %61 = treadle.broadcast %60 dimensions [] : tensor<i32> -> tensor<2xi32>
    %62 = treadle.compare eq %58#2, %61 : tensor<2xi32>
    %63 = treadle.broadcast %62 dimensions [0] : tensor<2xi1> -> tensor<2x1x1xi1>
    %64 = treadle.constant dense<0x7FC00000> : tensor<f32>
    %65 = treadle.broadcast %64 dimensions [] : tensor<f32> -> tensor<2x4x4xf32>
    %66 = treadle.broadcast %63 dimensions [0, 1, 2] : tensor<2x1x1xi1> -> tensor<2x4x4xi1>
    %67 = treadle.select %66, %59, %65 : tensor<2x4x4xf32>
    %68 = treadle.broadcast %62 dimensions [0] : tensor<2xi1> -> tensor<2x1xi1>
    %69 = treadle.constant dense<0x7FC00000> : tensor<f32>
    %70 = treadle.broadcast %69 dimensions [] : tensor<f32> -> tensor<2x4xf32>
    %71 = treadle.broadcast %68 dimensions [0, 1] : tensor<2x1xi1> -> tensor<2x4xi1>
    %72 = treadle.select %71, %58#1, %70 : tensor<2x4xf32>
    %73 = treadle.constant dense<0> : tensor<i32>
    %74 = treadle.constant dense<0> : tensor<i32>
    %75:3 = treadle.while (%74, %73, %arg0) : (tensor<i32>, tensor<i32>, tensor<2x4x4xf32>) -> (tensor<i32>, tensor<i32>, tensor<2x4x4xf32>) cond(%arg3: tensor<i32>, %arg4: tensor<i32>, %arg5: tensor<2x4x4xf32>) {
      %96 = treadle.constant dense<5> : tensor<i32>
      %97 = treadle.compare lt %arg3, %96 : tensor<i32>
      treadle.yield %97 : tensor<i1>
    } body(%arg3: tensor<i32>, %arg4: tensor<i32>, %arg5: tensor<2x4x4xf32>) {
      %96 = treadle.constant dense<1> : tensor<i32>
      %97 = treadle.add %arg4, %96 : tensor<i32>
      %98 = treadle.constant dense<2> : tensor<i32>
      %99 = treadle.constant dense<0> : tensor<i32>
      %100 = treadle.compare eq %98, %99 : tensor<i32>
      %101 = treadle.constant dense<1> : tensor<i32>
      %102 = treadle.select %100, %101, %98 : tensor<i32>
      %103 = treadle.rem %arg4, %102 : tensor<i32>
      %104 = treadle.constant dense<0> : tensor<i32>
      %105 = treadle.compare ne %103, %104 : tensor<i32>
      %106 = treadle.constant dense<0> : tensor<i32>
      %107 = treadle.compare lt %103, %106 : tensor<i32>
      %108 = treadle.constant dense<0> : tensor<i32>
      %109 = treadle.compare lt %102, %108 : tensor<i32>
      %110 = treadle.compare ne %107, %109 : tensor<i1>
      %111 = treadle.and %110, %105 : tensor<i1>
      %112 = treadle.add %103, %102 : tensor<i32>
      %113 = treadle.select %111, %112, %103 : tensor<i32>
      %114 = treadle.constant dense<0> : tensor<i32>
      %115 = treadle.compare eq %113, %114 : tensor<i32>
      %116 = treadle.convert %115 : tensor<i1> -> tensor<i32>
      %117 = treadle.case %116 : (tensor<i32>) -> tensor<2x4x4xf32> {
        %120 = treadle.sin %arg5 : tensor<2x4x4xf32>
        treadle.yield %120 : tensor<2x4x4xf32>
      }, {
        %120 = treadle.constant dense<5.000000e-01> : tensor<f32>
        %121 = treadle.broadcast %120 dimensions [] : tensor<f32> -> tensor<2x4x4xf32>
        %122 = treadle.mul %arg5, %121 : tensor<2x4x4xf32>
        %123 = treadle.constant dense<1.000000e+00> : tensor<f32>
        %124 = treadle.broadcast %123 dimensions [] : tensor<f32> -> tensor<2x4x4xf32>
        %125 = treadle.add %122, %124 : tensor<2x4x4xf32>
        treadle.yield %125 : tensor<2x4x4xf32>
      }
      %118 = treadle.constant dense<1> : tensor<i32>
      %119 = treadle.add %arg3, %118 : tensor<i32>
      treadle.yield %119, %97, %117 : tensor<i32>, tensor<i32>, tensor<2x4x4xf32>
    }
    %76 = treadle.constant dense<0.000000e+00> : tensor<f32>
    %77 = treadle.broadcast %76 dimensions [] : tensor<f32> -> tensor<7xf32>
    %78 = treadle.external_call "treadle.barrier" (%arg2) : (tensor<101xf32>) -> tensor<101xf32>
    %79 = treadle.constant dense<0> : tensor<i32>
    %80 = treadle.broadcast %79 dimensions [] : tensor<i32> -> tensor<101xi32>
    %81 = treadle.compare lt %arg1, %80 : tensor<101xi32>
    %82 = treadle.constant dense<7> : tensor<i32>
    %83 = treadle.broadcast %82 dimensions [] : tensor<i32> -> tensor<101xi32>
    %84 = treadle.add %arg1, %83 : tensor<101xi32>
    %85 = treadle.select %81, %84, %arg1 : tensor<101xi32>
    %86 = treadle.broadcast %85 dimensions [0] : tensor<101xi32> -> tensor<101x1xi32>
    %87 = treadle.scatter (%77)[%86], (%78) window_dims [] inserted_dims [0] batching_dims [] -> [] index_map [0] index_vector_dim 1 : (tensor<7xf32>, tensor<101xf32>, tensor<101x1xi32>) -> tensor<7xf32> body(%arg3: tensor<f32>, %arg4: tensor<f32>) {
      %96 = treadle.add %arg3, %arg4 : tensor<f32>
      treadle.yield %96 : tensor<f32>
    }
    %88 = treadle.reshape %arg0 : tensor<2x4x4xf32> -> tensor<1x32xf32>
    %89 = treadle.reshape %88 : tensor<1x32xf32> -> tensor<1x1x1x32xf32>
    %90 = treadle.broadcast %89 dimensions [0, 1, 2, 3] : tensor<1x1x1x32xf32> -> tensor<256x1x8x32xf32>
    %91 = treadle.reshape %90 : tensor<256x1x8x32xf32> -> tensor<256x256xf32>
    %92 = treadle.transpose %91 permutation [1, 0] : tensor<256x256xf32> -> tensor<256x256xf32>
    %93 = treadle.contract %91 [1, 0], %92 [0, 2] -> [1, 2] : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
    %94 = treadle.slice %93 starts [0, 0] limits [2, 3] strides [1, 1] : tensor<256x256xf32> -> tensor<2x3xf32>
    %95 = treadle.convert %arg0 : tensor<2x4x4xf32> -> tensor<2x4x4xf8E4M3FN>
    return %4, %49, %72, %75#2, %87, %94, %95 : tensor<2x4x3xcomplex<f32>>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xf8E4M3FN>
  }
}
