module @jit_library {
  func.func @main(%arg0: tensor<2x4x4xf32> {treadle.aliases = 1 : i64}, %arg1: tensor<101xi32>, %arg2: tensor<101xf32>) -> (tensor<2x4x3xui64>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xui8>) attributes {treadle.declared_type = (tensor<2x4x4xf32>, tensor<101xi32>, tensor<101xf32>) -> (tensor<2x4x3xcomplex<f32>>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xf8E4M3FN>)} {
    %0 = treadle.external_call "treadle.fft" (%arg0) {config = "2", treadle.batch_rank = 2 : i64, treadle.declared_type = (tensor<2x4x4xf32>) -> tensor<2x4x3xcomplex<f32>>} : (tensor<2x4x4xf32>) -> tensor<2x4x3xui64>
    %1 = treadle.convert %0 : tensor<2x4x3xui64> -> tensor<2x4x3xui32>
    %2 = treadle.bitcast %1 : tensor<2x4x3xui32> -> tensor<2x4x3xf32>
    %3 = treadle.constant dense<32> : tensor<2x4x3xui64>
    %4 = treadle.shift_right_logical %0, %3 : tensor<2x4x3xui64>
    %5 = treadle.convert %4 : tensor<2x4x3xui64> -> tensor<2x4x3xui32>
    %6 = treadle.bitcast %5 : tensor<2x4x3xui32> -> tensor<2x4x3xf32>
    %7 = treadle.constant dense<2.000000e+00> : tensor<2x4x3xf32>
    %8 = treadle.constant dense<0.000000e+00> : tensor<2x4x3xf32>
    %9 = treadle.mul %2, %7 : tensor<2x4x3xf32>
    %10 = treadle.mul %6, %8 : tensor<2x4x3xf32>
    %11 = treadle.sub %9, %10 : tensor<2x4x3xf32>
    %12 = treadle.mul %2, %8 : tensor<2x4x3xf32>
    %13 = treadle.mul %6, %7 : tensor<2x4x3xf32>
    %14 = treadle.add %12, %13 : tensor<2x4x3xf32>
    %15 = treadle.bitcast %11 : tensor<2x4x3xf32> -> tensor<2x4x3xui32>
    %16 = treadle.convert %15 : tensor<2x4x3xui32> -> tensor<2x4x3xui64>
    %17 = treadle.bitcast %14 : tensor<2x4x3xf32> -> tensor<2x4x3xui32>
    %18 = treadle.convert %17 : tensor<2x4x3xui32> -> tensor<2x4x3xui64>
    %19 = treadle.shift_left %18, %3 : tensor<2x4x3xui64>
    %20 = treadle.or %16, %19 : tensor<2x4x3xui64>
    %21 = treadle.external_call "treadle.ifft" (%20) {config = "2", treadle.batch_rank = 2 : i64, treadle.declared_type = (tensor<2x4x3xcomplex<f32>>) -> tensor<2x4x3xcomplex<f32>>} : (tensor<2x4x3xui64>) -> tensor<2x4x3xui64>
    %22 = treadle.broadcast %arg0 dimensions [0, 1, 3] : tensor<2x4x4xf32> -> tensor<2x4x4x4xf32>
    %23 = treadle.broadcast %arg0 dimensions [0, 2, 3] : tensor<2x4x4xf32> -> tensor<2x4x4x4xf32>
    %24 = treadle.mul %22, %23 : tensor<2x4x4x4xf32>
    %25 = treadle.constant dense<0.000000e+00> : tensor<f32>
    %26 = treadle.reduce (%24) inits (%25) dimensions [3] : (tensor<2x4x4x4xf32>, tensor<f32>) -> tensor<2x4x4xf32> body(%arg3: tensor<f32>, %arg4: tensor<f32>) {
      %117 = treadle.add %arg3, %arg4 : tensor<f32>
      treadle.yield %117 : tensor<f32>
    }
    %27 = treadle.iota dimension 0 : tensor<4x4xi32>
    %28 = treadle.iota dimension 1 : tensor<4x4xi32>
    %29 = treadle.compare eq %27, %28 : tensor<4x4xi32>
    %30 = treadle.convert %29 : tensor<4x4xi1> -> tensor<4x4xf32>
    %31 = treadle.constant dense<4.000000e+00> : tensor<4x4xf32>
    %32 = treadle.mul %30, %31 : tensor<4x4xf32>
    %33 = treadle.broadcast %32 dimensions [1, 2] : tensor<4x4xf32> -> tensor<2x4x4xf32>
    %34 = treadle.add %26, %33 : tensor<2x4x4xf32>
    %35 = treadle.transpose %34 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %36 = treadle.add %34, %35 : tensor<2x4x4xf32>
    %37 = treadle.constant dense<5.000000e-01> : tensor<2x4x4xf32>
    %38 = treadle.mul %36, %37 : tensor<2x4x4xf32>
    %39 = treadle.transpose %38 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %40:2 = treadle.external_call "treadle.lapack.potrf" (%39) {aliases = array<i64: 0, -1>, config = "L", treadle.batch_rank = 1 : i64} : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<2xi32>)
    %41 = treadle.transpose %40#0 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %42 = treadle.constant dense<0> : tensor<2xi32>
    %43 = treadle.compare eq %40#1, %42 : tensor<2xi32>
    %44 = treadle.constant dense<0x7FC00000> : tensor<2x4x4xf32>
    %45 = treadle.broadcast %43 dimensions [0] : tensor<2xi1> -> tensor<2x4x4xi1>
    %46 = treadle.select %45, %41, %44 : tensor<2x4x4xf32>
    %47 = treadle.compare ge %27, %28 : tensor<4x4xi32>
    %48 = treadle.broadcast %47 dimensions [1, 2] : tensor<4x4xi1> -> tensor<2x4x4xi1>
    %49 = treadle.constant dense<0.000000e+00> : tensor<2x4x4xf32>
    %50 = treadle.select %48, %46, %49 : tensor<2x4x4xf32>
    %51 = treadle.transpose %50 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %52 = treadle.transpose %arg0 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %53 = treadle.external_call "treadle.lapack.trsm" (%51, %52) {aliases = array<i64: 1>, config = "LLTN", treadle.batch_rank = 1 : i64} : (tensor<2x4x4xf32>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
    %54 = treadle.transpose %53 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %55 = treadle.add %arg0, %52 : tensor<2x4x4xf32>
    %56 = treadle.transpose %55 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %57 = treadle.add %55, %56 : tensor<2x4x4xf32>
    %58 = treadle.mul %57, %37 : tensor<2x4x4xf32>
    %59 = treadle.transpose %58 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %60:3 = treadle.external_call "treadle.lapack.syevd" (%59) {aliases = array<i64: 0, -1, -1>, config = "VL", treadle.batch_rank = 1 : i64} : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2xi32>)
    %61 = treadle.compare eq %60#2, %42 : tensor<2xi32>
    %62 = treadle.constant dense<0x7FC00000> : tensor<2x4xf32>
    %63 = treadle.broadcast %61 dimensions [0] : tensor<2xi1> -> tensor<2x4xi1>
    %64 = treadle.select %63, %60#1, %62 : tensor<2x4xf32>
    %65 = treadle.constant dense<0> : tensor<i32>
    %66:3 = treadle.while (%65, %65, %arg0) : (tensor<i32>, tensor<i32>, tensor<2x4x4xf32>) -> (tensor<i32>, tensor<i32>, tensor<2x4x4xf32>) cond(%arg3: tensor<i32>, %arg4: tensor<i32>, %arg5: tensor<2x4x4xf32>) {
      %117 = treadle.constant dense<5> : tensor<i32>
      %118 = treadle.compare lt %arg3, %117 : tensor<i32>
      treadle.yield %118 : tensor<i1>
    } body(%arg3: tensor<i32>, %arg4: tensor<i32>, %arg5: tensor<2x4x4xf32>) {
      %117 = treadle.constant dense<1> : tensor<i32>
      %118 = treadle.add %arg4, %117 : tensor<i32>
      %119 = treadle.constant dense<2> : tensor<i32>
      %120 = treadle.rem %arg4, %119 : tensor<i32>
      %121 = treadle.constant dense<0> : tensor<i32>
      %122 = treadle.compare ne %120, %121 : tensor<i32>
      %123 = treadle.compare lt %120, %121 : tensor<i32>
      %124 = treadle.constant dense<false> : tensor<i1>
      %125 = treadle.compare ne %123, %124 : tensor<i1>
      %126 = treadle.and %125, %122 : tensor<i1>
      %127 = treadle.add %120, %119 : tensor<i32>
      %128 = treadle.select %126, %127, %120 : tensor<i32>
      %129 = treadle.compare eq %128, %121 : tensor<i32>
      %130 = treadle.convert %129 : tensor<i1> -> tensor<i32>
      %131 = treadle.case %130 : (tensor<i32>) -> tensor<2x4x4xf32> {
        %133 = treadle.sin %arg5 : tensor<2x4x4xf32>
        treadle.yield %133 : tensor<2x4x4xf32>
      }, {
        %133 = treadle.constant dense<5.000000e-01> : tensor<2x4x4xf32>
        %134 = treadle.mul %arg5, %133 : tensor<2x4x4xf32>
        %135 = treadle.constant dense<1.000000e+00> : tensor<2x4x4xf32>
        %136 = treadle.add %134, %135 : tensor<2x4x4xf32>
        treadle.yield %136 : tensor<2x4x4xf32>
      }
      %132 = treadle.add %arg3, %117 : tensor<i32>
      treadle.yield %132, %118, %131 : tensor<i32>, tensor<i32>, tensor<2x4x4xf32>
    }
    %67 = treadle.constant dense<0.000000e+00> : tensor<7xf32>
    %68 = treadle.external_call "treadle.barrier" (%arg2) : (tensor<101xf32>) -> tensor<101xf32>
    %69 = treadle.constant dense<0> : tensor<101xi32>
    %70 = treadle.compare lt %arg1, %69 : tensor<101xi32>
    %71 = treadle.constant dense<7> : tensor<101xi32>
    %72 = treadle.add %arg1, %71 : tensor<101xi32>
    %73 = treadle.select %70, %72, %arg1 : tensor<101xi32>
    %74 = treadle.reshape %73 : tensor<101xi32> -> tensor<101x1xi32>
    %75 = treadle.scatter (%67)[%74], (%68) window_dims [] inserted_dims [0] batching_dims [] -> [] index_map [0] index_vector_dim 1 : (tensor<7xf32>, tensor<101xf32>, tensor<101x1xi32>) -> tensor<7xf32> body(%arg3: tensor<f32>, %arg4: tensor<f32>) {
      %117 = treadle.add %arg3, %arg4 : tensor<f32>
      treadle.yield %117 : tensor<f32>
    }
    %76 = treadle.reshape %arg0 : tensor<2x4x4xf32> -> tensor<1x1x1x32xf32>
    %77 = treadle.broadcast %76 dimensions [0, 1, 2, 3] : tensor<1x1x1x32xf32> -> tensor<256x1x8x32xf32>
    %78 = treadle.reshape %77 : tensor<256x1x8x32xf32> -> tensor<256x256xf32>
    %79 = treadle.contract %78 [1, 0], %78 [2, 0] -> [1, 2] : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
    %80 = treadle.slice %79 starts [0, 0] limits [2, 3] strides [1, 1] : tensor<256x256xf32> -> tensor<2x3xf32>
    %81 = treadle.bitcast %arg0 : tensor<2x4x4xf32> -> tensor<2x4x4xui32>
    %82 = treadle.constant dense<2147483647> : tensor<2x4x4xui32>
    %83 = treadle.and %81, %82 : tensor<2x4x4xui32>
    %84 = treadle.constant dense<20> : tensor<2x4x4xui32>
    %85 = treadle.shift_right_logical %83, %84 : tensor<2x4x4xui32>
    %86 = treadle.constant dense<1> : tensor<2x4x4xui32>
    %87 = treadle.and %85, %86 : tensor<2x4x4xui32>
    %88 = treadle.add %83, %87 : tensor<2x4x4xui32>
    %89 = treadle.constant dense<524287> : tensor<2x4x4xui32>
    %90 = treadle.add %88, %89 : tensor<2x4x4xui32>
    %91 = treadle.shift_right_logical %90, %84 : tensor<2x4x4xui32>
    %92 = treadle.constant dense<960> : tensor<2x4x4xui32>
    %93 = treadle.max %91, %92 : tensor<2x4x4xui32>
    %94 = treadle.sub %93, %92 : tensor<2x4x4xui32>
    %95 = treadle.constant dense<1.638400e+04> : tensor<2x4x4xf32>
    %96 = treadle.abs %arg0 : tensor<2x4x4xf32>
    %97 = treadle.add %96, %95 : tensor<2x4x4xf32>
    %98 = treadle.bitcast %97 : tensor<2x4x4xf32> -> tensor<2x4x4xui32>
    %99 = treadle.constant dense<1182793728> : tensor<2x4x4xui32>
    %100 = treadle.sub %98, %99 : tensor<2x4x4xui32>
    %101 = treadle.constant dense<1.562500e-02> : tensor<2x4x4xf32>
    %102 = treadle.compare lt %96, %101 : tensor<2x4x4xf32>
    %103 = treadle.select %102, %100, %94 : tensor<2x4x4xui32>
    %104 = treadle.constant dense<24> : tensor<2x4x4xui32>
    %105 = treadle.shift_right_logical %81, %104 : tensor<2x4x4xui32>
    %106 = treadle.constant dense<128> : tensor<2x4x4xui32>
    %107 = treadle.and %105, %106 : tensor<2x4x4xui32>
    %108 = treadle.constant dense<126> : tensor<2x4x4xui32>
    %109 = treadle.compare gt %103, %108 : tensor<2x4x4xui32>
    %110 = treadle.constant dense<127> : tensor<2x4x4xui32>
    %111 = treadle.select %109, %110, %103 : tensor<2x4x4xui32>
    %112 = treadle.compare ne %arg0, %arg0 : tensor<2x4x4xf32>
    %113 = treadle.or %107, %110 : tensor<2x4x4xui32>
    %114 = treadle.or %111, %107 : tensor<2x4x4xui32>
    %115 = treadle.select %112, %113, %114 : tensor<2x4x4xui32>
    %116 = treadle.convert %115 : tensor<2x4x4xui32> -> tensor<2x4x4xui8>
    return %21, %54, %64, %66#2, %75, %80, %116 : tensor<2x4x3xui64>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xui8>
  }
}
