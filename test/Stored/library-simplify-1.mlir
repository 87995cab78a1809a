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
    %22 = treadle.contract %arg0 [0, 2, 1], %arg0 [0, 3, 1] -> [0, 2, 3] : (tensor<2x4x4xf32>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
    %23 = treadle.iota dimension 0 : tensor<4x4xi32>
    %24 = treadle.iota dimension 1 : tensor<4x4xi32>
    %25 = treadle.compare eq %23, %24 : tensor<4x4xi32>
    %26 = treadle.convert %25 : tensor<4x4xi1> -> tensor<4x4xf32>
    %27 = treadle.constant dense<4.000000e+00> : tensor<4x4xf32>
    %28 = treadle.mul %26, %27 : tensor<4x4xf32>
    %29 = treadle.broadcast %28 dimensions [1, 2] : tensor<4x4xf32> -> tensor<2x4x4xf32>
    %30 = treadle.add %22, %29 : tensor<2x4x4xf32>
    %31 = treadle.transpose %30 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %32 = treadle.add %30, %31 : tensor<2x4x4xf32>
    %33 = treadle.constant dense<5.000000e-01> : tensor<2x4x4xf32>
    %34 = treadle.mul %32, %33 : tensor<2x4x4xf32>
    %35 = treadle.transpose %34 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %36:2 = treadle.external_call "treadle.lapack.potrf" (%35) {aliases = array<i64: 0, -1>, config = "L", treadle.batch_rank = 1 : i64} : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<2xi32>)
    %37 = treadle.transpose %36#0 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %38 = treadle.constant dense<0> : tensor<2xi32>
    %39 = treadle.compare eq %36#1, %38 : tensor<2xi32>
    %40 = treadle.constant dense<0x7FC00000> : tensor<2x4x4xf32>
    %41 = treadle.broadcast %39 dimensions [0] : tensor<2xi1> -> tensor<2x4x4xi1>
    %42 = treadle.select %41, %37, %40 : tensor<2x4x4xf32>
    %43 = treadle.compare ge %23, %24 : tensor<4x4xi32>
    %44 = treadle.broadcast %43 dimensions [1, 2] : tensor<4x4xi1> -> tensor<2x4x4xi1>
    %45 = treadle.constant dense<0.000000e+00> : tensor<2x4x4xf32>
    %46 = treadle.select %44, %42, %45 : tensor<2x4x4xf32>
    %47 = treadle.transpose %46 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %48 = treadle.transpose %arg0 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %49 = treadle.external_call "treadle.lapack.trsm" (%47, %48) {aliases = array<i64: 1>, config = "LLTN", treadle.batch_rank = 1 : i64} : (tensor<2x4x4xf32>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
    %50 = treadle.transpose %49 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %51 = treadle.add %arg0, %48 : tensor<2x4x4xf32>
    %52 = treadle.transpose %51 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %53 = treadle.add %51, %52 : tensor<2x4x4xf32>
    %54 = treadle.mul %53, %33 : tensor<2x4x4xf32>
    %55 = treadle.transpose %54 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
    %56:3 = treadle.external_call "treadle.lapack.syevd" (%55) {aliases = array<i64: 0, -1, -1>, config = "VL", treadle.batch_rank = 1 : i64} : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2xi32>)
    %57 = treadle.compare eq %56#2, %38 : tensor<2xi32>
    %58 = treadle.constant dense<0x7FC00000> : tensor<2x4xf32>
    %59 = treadle.broadcast %57 dimensions [0] : tensor<2xi1> -> tensor<2x4xi1>
    %60 = treadle.select %59, %56#1, %58 : tensor<2x4xf32>
    %61 = treadle.constant dense<0> : tensor<i32>
    %62:3 = treadle.while (%61, %61, %arg0) : (tensor<i32>, tensor<i32>, tensor<2x4x4xf32>) -> (tensor<i32>, tensor<i32>, tensor<2x4x4xf32>) cond(%arg3: tensor<i32>, %arg4: tensor<i32>, %arg5: tensor<2x4x4xf32>) {
      %113 = treadle.constant dense<5> : tensor<i32>
      %114 = treadle.compare lt %arg3, %113 : tensor<i32>
      treadle.yield %114 : tensor<i1>
    } body(%arg3: tensor<i32>, %arg4: tensor<i32>, %arg5: tensor<2x4x4xf32>) {
      %113 = treadle.constant dense<1> : tensor<i32>
      %114 = treadle.add %arg4, %113 : tensor<i32>
      %115 = treadle.constant dense<2> : tensor<i32>
      %116 = treadle.rem %arg4, %115 : tensor<i32>
      %117 = treadle.constant dense<0> : tensor<i32>
      %118 = treadle.compare ne %116, %117 : tensor<i32>
      %119 = treadle.compare lt %116, %117 : tensor<i32>
      %120 = treadle.constant dense<false> : tensor<i1>
      %121 = treadle.compare ne %119, %120 : tensor<i1>
      %122 = treadle.and %121, %118 : tensor<i1>
      %123 = treadle.add %116, %115 : tensor<i32>
      %124 = treadle.select %122, %123, %116 : tensor<i32>
      %125 = treadle.compare eq %124, %117 : tensor<i32>
      %126 = treadle.convert %125 : tensor<i1> -> tensor<i32>
      %127 = treadle.case %126 : (tensor<i32>) -> tensor<2x4x4xf32> {
        %129 = treadle.sin %arg5 : tensor<2x4x4xf32>
        treadle.yield %129 : tensor<2x4x4xf32>
      }, {
        %129 = treadle.constant dense<5.000000e-01> : tensor<2x4x4xf32>
        %130 = treadle.mul %arg5, %129 : tensor<2x4x4xf32>
        %131 = treadle.constant dense<1.000000e+00> : tensor<2x4x4xf32>
        %132 = treadle.add %130, %131 : tensor<2x4x4xf32>
        treadle.yield %132 : tensor<2x4x4xf32>
      }
      %128 = treadle.add %arg3, %113 : tensor<i32>
      treadle.yield %128, %114, %127 : tensor<i32>, tensor<i32>, tensor<2x4x4xf32>
    }
    %63 = treadle.constant dense<0.000000e+00> : tensor<7xf32>
    %64 = treadle.external_call "treadle.barrier" (%arg2) : (tensor<101xf32>) -> tensor<101xf32>
    %65 = treadle.constant dense<0> : tensor<101xi32>
    %66 = treadle.compare lt %arg1, %65 : tensor<101xi32>
    %67 = treadle.constant dense<7> : tensor<101xi32>
    %68 = treadle.add %arg1, %67 : tensor<101xi32>
    %69 = treadle.select %66, %68, %arg1 : tensor<101xi32>
    %70 = treadle.reshape %69 : tensor<101xi32> -> tensor<101x1xi32>
    %71 = treadle.scatter (%63)[%70], (%64) window_dims [] inserted_dims [0] batching_dims [] -> [] index_map [0] index_vector_dim 1 : (tensor<7xf32>, tensor<101xf32>, tensor<101x1xi32>) -> tensor<7xf32> body(%arg3: tensor<f32>, %arg4: tensor<f32>) {
      %113 = treadle.add %arg3, %arg4 : tensor<f32>
      treadle.yield %113 : tensor<f32>
    }
    %72 = treadle.reshape %arg0 : tensor<2x4x4xf32> -> tensor<1x1x1x32xf32>
    %73 = treadle.broadcast %72 dimensions [0, 1, 2, 3] : tensor<1x1x1x32xf32> -> tensor<256x1x8x32xf32>
    %74 = treadle.reshape %73 : tensor<256x1x8x32xf32> -> tensor<256x256xf32>
    %75 = treadle.contract %74 [1, 0], %74 [2, 0] -> [1, 2] : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
    %76 = treadle.slice %75 starts [0, 0] limits [2, 3] strides [1, 1] : tensor<256x256xf32> -> tensor<2x3xf32>
    %77 = treadle.bitcast %arg0 : tensor<2x4x4xf32> -> tensor<2x4x4xui32>
    %78 = treadle.constant dense<2147483647> : tensor<2x4x4xui32>
    %79 = treadle.and %77, %78 : tensor<2x4x4xui32>
    %80 = treadle.constant dense<20> : tensor<2x4x4xui32>
    %81 = treadle.shift_right_logical %79, %80 : tensor<2x4x4xui32>
    %82 = treadle.constant dense<1> : tensor<2x4x4xui32>
    %83 = treadle.and %81, %82 : tensor<2x4x4xui32>
    %84 = treadle.add %79, %83 : tensor<2x4x4xui32>
    %85 = treadle.constant dense<524287> : tensor<2x4x4xui32>
    %86 = treadle.add %84, %85 : tensor<2x4x4xui32>
    %87 = treadle.shift_right_logical %86, %80 : tensor<2x4x4xui32>
    %88 = treadle.constant dense<960> : tensor<2x4x4xui32>
    %89 = treadle.max %87, %88 : tensor<2x4x4xui32>
    %90 = treadle.sub %89, %88 : tensor<2x4x4xui32>
    %91 = treadle.constant dense<1.638400e+04> : tensor<2x4x4xf32>
    %92 = treadle.abs %arg0 : tensor<2x4x4xf32>
    %93 = treadle.add %92, %91 : tensor<2x4x4xf32>
    %94 = treadle.bitcast %93 : tensor<2x4x4xf32> -> tensor<2x4x4xui32>
    %95 = treadle.constant dense<1182793728> : tensor<2x4x4xui32>
    %96 = treadle.sub %94, %95 : tensor<2x4x4xui32>
    %97 = treadle.constant dense<1.562500e-02> : tensor<2x4x4xf32>
    %98 = treadle.compare lt %92, %97 : tensor<2x4x4xf32>
    %99 = treadle.select %98, %96, %90 : tensor<2x4x4xui32>
    %100 = treadle.constant dense<24> : tensor<2x4x4xui32>
    %101 = treadle.shift_right_logical %77, %100 : tensor<2x4x4xui32>
    %102 = treadle.constant dense<128> : tensor<2x4x4xui32>
    %103 = treadle.and %101, %102 : tensor<2x4x4xui32>
    %104 = treadle.constant dense<126> : tensor<2x4x4xui32>
    %105 = treadle.compare gt %99, %104 : tensor<2x4x4xui32>
    %106 = treadle.constant dense<127> : tensor<2x4x4xui32>
    %107 = treadle.select %105, %106, %99 : tensor<2x4x4xui32>
    %108 = treadle.compare ne %arg0, %arg0 : tensor<2x4x4xf32>
    %109 = treadle.or %103, %106 : tensor<2x4x4xui32>
    %110 = treadle.or %107, %103 : tensor<2x4x4xui32>
    %111 = treadle.select %108, %109, %110 : tensor<2x4x4xui32>
    %112 = treadle.convert %111 : tensor<2x4x4xui32> -> tensor<2x4x4xui8>
    return %21, %50, %60, %62#2, %71, %76, %112 : tensor<2x4x3xui64>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xui8>
  }
}
