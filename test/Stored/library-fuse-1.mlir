module @jit_library {
  func.func @main(%arg0: tensor<2x4x4xf32> {treadle.aliases = 1 : i64}, %arg1: tensor<101xi32>, %arg2: tensor<101xf32>) -> (tensor<2x4x3xui64>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xui8>) attributes {treadle.declared_type = (tensor<2x4x4xf32>, tensor<101xi32>, tensor<101xf32>) -> (tensor<2x4x3xcomplex<f32>>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xf8E4M3FN>)} {
    %0 = treadle.external_call "treadle.fft" (%arg0) {config = "2", treadle.batch_rank = 2 : i64, treadle.declared_type = (tensor<2x4x4xf32>) -> tensor<2x4x3xcomplex<f32>>} : (tensor<2x4x4xf32>) -> tensor<2x4x3xui64>
    %1 = treadle.fusion (%0) : (tensor<2x4x3xui64>) -> tensor<2x4x3xui64> body(%arg3: tensor<2x4x3xui64>) {
      %22 = treadle.convert %arg3 : tensor<2x4x3xui64> -> tensor<2x4x3xui32>
      %23 = treadle.bitcast %22 : tensor<2x4x3xui32> -> tensor<2x4x3xf32>
      %24 = treadle.constant dense<2.000000e+00> : tensor<2x4x3xf32>
      %25 = treadle.constant dense<32> : tensor<2x4x3xui64>
      %26 = treadle.shift_right_logical %arg3, %25 : tensor<2x4x3xui64>
      %27 = treadle.convert %26 : tensor<2x4x3xui64> -> tensor<2x4x3xui32>
      %28 = treadle.bitcast %27 : tensor<2x4x3xui32> -> tensor<2x4x3xf32>
      %29 = treadle.constant dense<0.000000e+00> : tensor<2x4x3xf32>
      %30 = treadle.mul %28, %29 : tensor<2x4x3xf32>
      %31 = treadle.neg %30 : tensor<2x4x3xf32>
      %32 = treadle.fma %23, %24, %31 : tensor<2x4x3xf32>
      %33 = treadle.bitcast %32 : tensor<2x4x3xf32> -> tensor<2x4x3xui32>
      %34 = treadle.convert %33 : tensor<2x4x3xui32> -> tensor<2x4x3xui64>
      %35 = treadle.mul %28, %24 : tensor<2x4x3xf32>
      %36 = treadle.fma %23, %29, %35 : tensor<2x4x3xf32>
      %37 = treadle.bitcast %36 : tensor<2x4x3xf32> -> tensor<2x4x3xui32>
      %38 = treadle.convert %37 : tensor<2x4x3xui32> -> tensor<2x4x3xui64>
      %39 = treadle.shift_left %38, %25 : tensor<2x4x3xui64>
      %40 = treadle.or %34, %39 : tensor<2x4x3xui64>
      treadle.yield %40 : tensor<2x4x3xui64>
    }
    %2 = treadle.external_call "treadle.ifft" (%1) {config = "2", treadle.batch_rank = 2 : i64, treadle.declared_type = (tensor<2x4x3xcomplex<f32>>) -> tensor<2x4x3xcomplex<f32>>} : (tensor<2x4x3xui64>) -> tensor<2x4x3xui64>
    %3 = treadle.fusion (%arg0) : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      %22 = treadle.broadcast %arg3 dimensions [0, 1, 3] : tensor<2x4x4xf32> -> tensor<2x4x4x4xf32>
      %23 = treadle.broadcast %arg3 dimensions [0, 2, 3] : tensor<2x4x4xf32> -> tensor<2x4x4x4xf32>
      %24 = treadle.mul %22, %23 : tensor<2x4x4x4xf32>
      %25 = treadle.constant dense<0.000000e+00> : tensor<f32>
      %26 = treadle.reduce (%24) inits (%25) dimensions [3] : (tensor<2x4x4x4xf32>, tensor<f32>) -> tensor<2x4x4xf32> body(%arg4: tensor<f32>, %arg5: tensor<f32>) {
        %35 = treadle.add %arg4, %arg5 : tensor<f32>
        treadle.yield %35 : tensor<f32>
      }
      %27 = treadle.iota dimension 0 : tensor<4x4xi32>
      %28 = treadle.iota dimension 1 : tensor<4x4xi32>
      %29 = treadle.compare eq %27, %28 : tensor<4x4xi32>
      %30 = treadle.convert %29 : tensor<4x4xi1> -> tensor<4x4xf32>
      %31 = treadle.constant dense<4.000000e+00> : tensor<4x4xf32>
      %32 = treadle.mul %30, %31 : tensor<4x4xf32>
      %33 = treadle.broadcast %32 dimensions [1, 2] : tensor<4x4xf32> -> tensor<2x4x4xf32>
      %34 = treadle.add %26, %33 : tensor<2x4x4xf32>
      treadle.yield %34 : tensor<2x4x4xf32>
    }
    %4 = treadle.fusion (%3) : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      %22 = treadle.transpose %arg3 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      %23 = treadle.add %arg3, %22 : tensor<2x4x4xf32>
      %24 = treadle.constant dense<5.000000e-01> : tensor<2x4x4xf32>
      %25 = treadle.mul %23, %24 : tensor<2x4x4xf32>
      %26 = treadle.transpose %25 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      treadle.yield %26 : tensor<2x4x4xf32>
    }
    %5:2 = treadle.external_call "treadle.lapack.potrf" (%4) {aliases = array<i64: 0, -1>, config = "L", treadle.batch_rank = 1 : i64} : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<2xi32>)
    %6 = treadle.fusion (%5#1) : (tensor<2xi32>) -> tensor<2xi1> body(%arg3: tensor<2xi32>) {
      %22 = treadle.constant dense<0> : tensor<2xi32>
      %23 = treadle.compare eq %arg3, %22 : tensor<2xi32>
      treadle.yield %23 : tensor<2xi1>
    }
    %7 = treadle.fusion (%6, %5#0) : (tensor<2xi1>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2xi1>, %arg4: tensor<2x4x4xf32>) {
      %22 = treadle.iota dimension 0 : tensor<4x4xi32>
      %23 = treadle.iota dimension 1 : tensor<4x4xi32>
      %24 = treadle.compare ge %22, %23 : tensor<4x4xi32>
      %25 = treadle.broadcast %24 dimensions [1, 2] : tensor<4x4xi1> -> tensor<2x4x4xi1>
      %26 = treadle.broadcast %arg3 dimensions [0] : tensor<2xi1> -> tensor<2x4x4xi1>
      %27 = treadle.transpose %arg4 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      %28 = treadle.constant dense<0x7FC00000> : tensor<2x4x4xf32>
      %29 = treadle.select %26, %27, %28 : tensor<2x4x4xf32>
      %30 = treadle.constant dense<0.000000e+00> : tensor<2x4x4xf32>
      %31 = treadle.select %25, %29, %30 : tensor<2x4x4xf32>
      %32 = treadle.transpose %31 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      treadle.yield %32 : tensor<2x4x4xf32>
    }
    %8 = treadle.fusion (%arg0) : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      %22 = treadle.transpose %arg3 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      treadle.yield %22 : tensor<2x4x4xf32>
    }
    %9 = treadle.external_call "treadle.lapack.trsm" (%7, %8) {aliases = array<i64: 1>, config = "LLTN", treadle.batch_rank = 1 : i64} : (tensor<2x4x4xf32>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
    %10 = treadle.fusion (%9) : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      %22 = treadle.transpose %arg3 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      treadle.yield %22 : tensor<2x4x4xf32>
    }
    %11 = treadle.fusion (%arg0) : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      %22 = treadle.transpose %arg3 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      %23 = treadle.add %arg3, %22 : tensor<2x4x4xf32>
      %24 = treadle.transpose %23 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      %25 = treadle.add %23, %24 : tensor<2x4x4xf32>
      %26 = treadle.constant dense<5.000000e-01> : tensor<2x4x4xf32>
      %27 = treadle.mul %25, %26 : tensor<2x4x4xf32>
      %28 = treadle.transpose %27 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      treadle.yield %28 : tensor<2x4x4xf32>
    }
    %12:3 = treadle.external_call "treadle.lapack.syevd" (%11) {aliases = array<i64: 0, -1, -1>, config = "VL", treadle.batch_rank = 1 : i64} : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2xi32>)
    %13 = treadle.fusion (%12#2) : (tensor<2xi32>) -> tensor<2xi1> body(%arg3: tensor<2xi32>) {
      %22 = treadle.constant dense<0> : tensor<2xi32>
      %23 = treadle.compare eq %arg3, %22 : tensor<2xi32>
      treadle.yield %23 : tensor<2xi1>
    }
    %14 = treadle.fusion (%13, %12#1) : (tensor<2xi1>, tensor<2x4xf32>) -> tensor<2x4xf32> body(%arg3: tensor<2xi1>, %arg4: tensor<2x4xf32>) {
      %22 = treadle.broadcast %arg3 dimensions [0] : tensor<2xi1> -> tensor<2x4xi1>
      %23 = treadle.constant dense<0x7FC00000> : tensor<2x4xf32>
      %24 = treadle.select %22, %arg4, %23 : tensor<2x4xf32>
      treadle.yield %24 : tensor<2x4xf32>
    }
    %15 = treadle.fusion () : () -> tensor<i32> body() {
      %22 = treadle.constant dense<0> : tensor<i32>
      treadle.yield %22 : tensor<i32>
    }
    %16:3 = treadle.while (%15, %15, %arg0) : (tensor<i32>, tensor<i32>, tensor<2x4x4xf32>) -> (tensor<i32>, tensor<i32>, tensor<2x4x4xf32>) cond(%arg3: tensor<i32>, %arg4: tensor<i32>, %arg5: tensor<2x4x4xf32>) {
      %22 = treadle.fusion (%arg3) : (tensor<i32>) -> tensor<i1> body(%arg6: tensor<i32>) {
        %23 = treadle.constant dense<5> : tensor<i32>
        %24 = treadle.compare lt %arg6, %23 : tensor<i32>
        treadle.yield %24 : tensor<i1>
      }
      treadle.yield %22 : tensor<i1>
    } body(%arg3: tensor<i32>, %arg4: tensor<i32>, %arg5: tensor<2x4x4xf32>) {
      %22 = treadle.fusion (%arg4) : (tensor<i32>) -> tensor<i32> body(%arg6: tensor<i32>) {
        %26 = treadle.constant dense<1> : tensor<i32>
        %27 = treadle.add %arg6, %26 : tensor<i32>
        treadle.yield %27 : tensor<i32>
      }
      %23 = treadle.fusion (%arg4) : (tensor<i32>) -> tensor<i32> body(%arg6: tensor<i32>) {
        %26 = treadle.constant dense<2> : tensor<i32>
        %27 = treadle.rem %arg6, %26 : tensor<i32>
        %28 = treadle.constant dense<0> : tensor<i32>
        %29 = treadle.compare lt %27, %28 : tensor<i32>
        %30 = treadle.constant dense<false> : tensor<i1>
        %31 = treadle.compare ne %29, %30 : tensor<i1>
        %32 = treadle.compare ne %27, %28 : tensor<i32>
        %33 = treadle.and %31, %32 : tensor<i1>
        %34 = treadle.add %27, %26 : tensor<i32>
        %35 = treadle.select %33, %34, %27 : tensor<i32>
        %36 = treadle.compare eq %35, %28 : tensor<i32>
        %37 = treadle.convert %36 : tensor<i1> -> tensor<i32>
        treadle.yield %37 : tensor<i32>
      }
      %24 = treadle.case %23 : (tensor<i32>) -> tensor<2x4x4xf32> {
        %26 = treadle.fusion (%arg5) : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg6: tensor<2x4x4xf32>) {
          %27 = treadle.sin %arg6 : tensor<2x4x4xf32>
          treadle.yield %27 : tensor<2x4x4xf32>
        }
        treadle.yield %26 : tensor<2x4x4xf32>
      }, {
        %26 = treadle.fusion (%arg5) : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg6: tensor<2x4x4xf32>) {
          %27 = treadle.constant dense<5.000000e-01> : tensor<2x4x4xf32>
          %28 = treadle.constant dense<1.000000e+00> : tensor<2x4x4xf32>
          %29 = treadle.fma %arg6, %27, %28 : tensor<2x4x4xf32>
          treadle.yield %29 : tensor<2x4x4xf32>
        }
        treadle.yield %26 : tensor<2x4x4xf32>
      }
      %25 = treadle.fusion (%arg3) : (tensor<i32>) -> tensor<i32> body(%arg6: tensor<i32>) {
        %26 = treadle.constant dense<1> : tensor<i32>
        %27 = treadle.add %arg6, %26 : tensor<i32>
        treadle.yield %27 : tensor<i32>
      }
      treadle.yield %25, %22, %24 : tensor<i32>, tensor<i32>, tensor<2x4x4xf32>
    }
    %17 = treadle.fusion () : () -> tensor<7xf32> body() {
      %22 = treadle.constant dense<0.000000e+00> : tensor<7xf32>
      treadle.yield %22 : tensor<7xf32>
    }
    %18 = treadle.fusion (%17, %arg2, %arg1) : (tensor<7xf32>, tensor<101xf32>, tensor<101xi32>) -> tensor<7xf32> body(%arg3: tensor<7xf32>, %arg4: tensor<101xf32>, %arg5: tensor<101xi32>) {
      %22 = treadle.constant dense<0> : tensor<101xi32>
      %23 = treadle.compare lt %arg5, %22 : tensor<101xi32>
      %24 = treadle.constant dense<7> : tensor<101xi32>
      %25 = treadle.add %arg5, %24 : tensor<101xi32>
      %26 = treadle.select %23, %25, %arg5 : tensor<101xi32>
      %27 = treadle.reshape %26 : tensor<101xi32> -> tensor<101x1xi32>
      %28 = treadle.scatter (%arg3)[%27], (%arg4) window_dims [] inserted_dims [0] batching_dims [] -> [] index_map [0] index_vector_dim 1 : (tensor<7xf32>, tensor<101xf32>, tensor<101x1xi32>) -> tensor<7xf32> body(%arg6: tensor<f32>, %arg7: tensor<f32>) {
        %29 = treadle.add %arg6, %arg7 : tensor<f32>
        treadle.yield %29 : tensor<f32>
      }
      treadle.yield %28 : tensor<7xf32>
    }
    %19 = treadle.fusion (%arg0) : (tensor<2x4x4xf32>) -> tensor<256x256xf32> body(%arg3: tensor<2x4x4xf32>) {
      %22 = treadle.reshape %arg3 : tensor<2x4x4xf32> -> tensor<1x1x1x32xf32>
      %23 = treadle.broadcast %22 dimensions [0, 1, 2, 3] : tensor<1x1x1x32xf32> -> tensor<256x1x8x32xf32>
      %24 = treadle.reshape %23 : tensor<256x1x8x32xf32> -> tensor<256x256xf32>
      %25 = treadle.contract %24 [1, 0], %24 [2, 0] -> [1, 2] : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
      treadle.yield %25 : tensor<256x256xf32>
    }
    %20 = treadle.fusion (%19) : (tensor<256x256xf32>) -> tensor<2x3xf32> body(%arg3: tensor<256x256xf32>) {
      %22 = treadle.slice %arg3 starts [0, 0] limits [2, 3] strides [1, 1] : tensor<256x256xf32> -> tensor<2x3xf32>
      treadle.yield %22 : tensor<2x3xf32>
    }
    %21 = treadle.fusion (%arg0) : (tensor<2x4x4xf32>) -> tensor<2x4x4xui8> body(%arg3: tensor<2x4x4xf32>) {
      %22 = treadle.compare ne %arg3, %arg3 : tensor<2x4x4xf32>
      %23 = treadle.bitcast %arg3 : tensor<2x4x4xf32> -> tensor<2x4x4xui32>
      %24 = treadle.constant dense<24> : tensor<2x4x4xui32>
      %25 = treadle.shift_right_logical %23, %24 : tensor<2x4x4xui32>
      %26 = treadle.constant dense<128> : tensor<2x4x4xui32>
      %27 = treadle.and %25, %26 : tensor<2x4x4xui32>
      %28 = treadle.constant dense<127> : tensor<2x4x4xui32>
      %29 = treadle.or %27, %28 : tensor<2x4x4xui32>
      %30 = treadle.abs %arg3 : tensor<2x4x4xf32>
      %31 = treadle.constant dense<1.562500e-02> : tensor<2x4x4xf32>
      %32 = treadle.compare lt %30, %31 : tensor<2x4x4xf32>
      %33 = treadle.constant dense<1.638400e+04> : tensor<2x4x4xf32>
      %34 = treadle.add %30, %33 : tensor<2x4x4xf32>
      %35 = treadle.bitcast %34 : tensor<2x4x4xf32> -> tensor<2x4x4xui32>
      %36 = treadle.constant dense<1182793728> : tensor<2x4x4xui32>
      %37 = treadle.sub %35, %36 : tensor<2x4x4xui32>
      %38 = treadle.constant dense<2147483647> : tensor<2x4x4xui32>
      %39 = treadle.and %23, %38 : tensor<2x4x4xui32>
      %40 = treadle.constant dense<20> : tensor<2x4x4xui32>
      %41 = treadle.shift_right_logical %39, %40 : tensor<2x4x4xui32>
      %42 = treadle.constant dense<1> : tensor<2x4x4xui32>
      %43 = treadle.and %41, %42 : tensor<2x4x4xui32>
      %44 = treadle.add %39, %43 : tensor<2x4x4xui32>
      %45 = treadle.constant dense<524287> : tensor<2x4x4xui32>
      %46 = treadle.add %44, %45 : tensor<2x4x4xui32>
      %47 = treadle.shift_right_logical %46, %40 : tensor<2x4x4xui32>
      %48 = treadle.constant dense<960> : tensor<2x4x4xui32>
      %49 = treadle.max %47, %48 : tensor<2x4x4xui32>
      %50 = treadle.sub %49, %48 : tensor<2x4x4xui32>
      %51 = treadle.select %32, %37, %50 : tensor<2x4x4xui32>
      %52 = treadle.constant dense<126> : tensor<2x4x4xui32>
      %53 = treadle.compare gt %51, %52 : tensor<2x4x4xui32>
      %54 = treadle.select %53, %28, %51 : tensor<2x4x4xui32>
      %55 = treadle.or %54, %27 : tensor<2x4x4xui32>
      %56 = treadle.select %22, %29, %55 : tensor<2x4x4xui32>
      %57 = treadle.convert %56 : tensor<2x4x4xui32> -> tensor<2x4x4xui8>
      treadle.yield %57 : tensor<2x4x4xui8>
    }
    return %2, %10, %14, %16#2, %18, %20, %21 : tensor<2x4x3xui64>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xui8>
  }
}
