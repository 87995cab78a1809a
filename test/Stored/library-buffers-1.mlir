module @jit_library {
  func.func @main(%arg0: tensor<2x4x4xf32> {treadle.aliases = 1 : i64}, %arg1: tensor<101xi32>, %arg2: tensor<101xf32>) -> (tensor<2x4x3xui64>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xui8>) attributes {treadle.arena_bytes = 262400 : i64, treadle.declared_type = (tensor<2x4x4xf32>, tensor<101xi32>, tensor<101xf32>) -> (tensor<2x4x3xcomplex<f32>>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xf8E4M3FN>)} {
    %0 = treadle.external_call "treadle.fft" (%arg0) {config = "2", treadle.batch_rank = 2 : i64, treadle.buffers = [#treadle.buffer<arena, 0>], treadle.declared_type = (tensor<2x4x4xf32>) -> tensor<2x4x3xcomplex<f32>>} : (tensor<2x4x4xf32>) -> tensor<2x4x3xui64>
    %1 = treadle.fusion (%0) {treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<2x4x3xui64>) -> tensor<2x4x3xui64> body(%arg3: tensor<2x4x3xui64>) {
      %26 = treadle.convert %arg3 : tensor<2x4x3xui64> -> tensor<2x4x3xui32>
      %27 = treadle.bitcast %26 : tensor<2x4x3xui32> -> tensor<2x4x3xf32>
      %28 = treadle.constant dense<2.000000e+00> : tensor<2x4x3xf32>
      %29 = treadle.constant dense<32> : tensor<2x4x3xui64>
      %30 = treadle.shift_right_logical %arg3, %29 : tensor<2x4x3xui64>
      %31 = treadle.convert %30 : tensor<2x4x3xui64> -> tensor<2x4x3xui32>
      %32 = treadle.bitcast %31 : tensor<2x4x3xui32> -> tensor<2x4x3xf32>
      %33 = treadle.constant dense<0.000000e+00> : tensor<2x4x3xf32>
      %34 = treadle.mul %32, %33 : tensor<2x4x3xf32>
      %35 = treadle.neg %34 : tensor<2x4x3xf32>
      %36 = treadle.fma %27, %28, %35 : tensor<2x4x3xf32>
      %37 = treadle.bitcast %36 : tensor<2x4x3xf32> -> tensor<2x4x3xui32>
      %38 = treadle.convert %37 : tensor<2x4x3xui32> -> tensor<2x4x3xui64>
      %39 = treadle.mul %32, %28 : tensor<2x4x3xf32>
      %40 = treadle.fma %27, %33, %39 : tensor<2x4x3xf32>
      %41 = treadle.bitcast %40 : tensor<2x4x3xf32> -> tensor<2x4x3xui32>
      %42 = treadle.convert %41 : tensor<2x4x3xui32> -> tensor<2x4x3xui64>
      %43 = treadle.shift_left %42, %29 : tensor<2x4x3xui64>
      %44 = treadle.or %38, %43 : tensor<2x4x3xui64>
      treadle.yield %44 : tensor<2x4x3xui64>
    }
    %2 = treadle.external_call "treadle.ifft" (%1) {config = "2", treadle.batch_rank = 2 : i64, treadle.buffers = [#treadle.buffer<result, 0>], treadle.declared_type = (tensor<2x4x3xcomplex<f32>>) -> tensor<2x4x3xcomplex<f32>>} : (tensor<2x4x3xui64>) -> tensor<2x4x3xui64>
    %3 = treadle.fusion (%arg0) {treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      %26 = treadle.broadcast %arg3 dimensions [0, 1, 3] : tensor<2x4x4xf32> -> tensor<2x4x4x4xf32>
      %27 = treadle.broadcast %arg3 dimensions [0, 2, 3] : tensor<2x4x4xf32> -> tensor<2x4x4x4xf32>
      %28 = treadle.mul %26, %27 : tensor<2x4x4x4xf32>
      %29 = treadle.constant dense<0.000000e+00> : tensor<f32>
      %30 = treadle.reduce (%28) inits (%29) dimensions [3] : (tensor<2x4x4x4xf32>, tensor<f32>) -> tensor<2x4x4xf32> body(%arg4: tensor<f32>, %arg5: tensor<f32>) {
        %39 = treadle.add %arg4, %arg5 : tensor<f32>
        treadle.yield %39 : tensor<f32>
      }
      %31 = treadle.iota dimension 0 : tensor<4x4xi32>
      %32 = treadle.iota dimension 1 : tensor<4x4xi32>
      %33 = treadle.compare eq %31, %32 : tensor<4x4xi32>
      %34 = treadle.convert %33 : tensor<4x4xi1> -> tensor<4x4xf32>
      %35 = treadle.constant dense<4.000000e+00> : tensor<4x4xf32>
      %36 = treadle.mul %34, %35 : tensor<4x4xf32>
      %37 = treadle.broadcast %36 dimensions [1, 2] : tensor<4x4xf32> -> tensor<2x4x4xf32>
      %38 = treadle.add %30, %37 : tensor<2x4x4xf32>
      treadle.yield %38 : tensor<2x4x4xf32>
    }
    %4 = treadle.fusion (%3) {treadle.buffers = [#treadle.buffer<arena, 128>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      %26 = treadle.transpose %arg3 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      %27 = treadle.add %arg3, %26 : tensor<2x4x4xf32>
      %28 = treadle.constant dense<5.000000e-01> : tensor<2x4x4xf32>
      %29 = treadle.mul %27, %28 : tensor<2x4x4xf32>
      %30 = treadle.transpose %29 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      treadle.yield %30 : tensor<2x4x4xf32>
    }
    %5:2 = treadle.external_call "treadle.lapack.potrf" (%4) {aliases = array<i64: 0, -1>, config = "L", treadle.batch_rank = 1 : i64, treadle.buffers = [#treadle.buffer<arena, 128>, #treadle.buffer<arena, 0>]} : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<2xi32>)
    %6 = treadle.fusion (%5#1) {treadle.buffers = [#treadle.buffer<arena, 64>]} : (tensor<2xi32>) -> tensor<2xi1> body(%arg3: tensor<2xi32>) {
      %26 = treadle.constant dense<0> : tensor<2xi32>
      %27 = treadle.compare eq %arg3, %26 : tensor<2xi32>
      treadle.yield %27 : tensor<2xi1>
    }
    %7 = treadle.fusion (%6, %5#0) {treadle.buffers = [#treadle.buffer<arena, 256>]} : (tensor<2xi1>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2xi1>, %arg4: tensor<2x4x4xf32>) {
      %26 = treadle.iota dimension 0 : tensor<4x4xi32>
      %27 = treadle.iota dimension 1 : tensor<4x4xi32>
      %28 = treadle.compare ge %26, %27 : tensor<4x4xi32>
      %29 = treadle.broadcast %28 dimensions [1, 2] : tensor<4x4xi1> -> tensor<2x4x4xi1>
      %30 = treadle.broadcast %arg3 dimensions [0] : tensor<2xi1> -> tensor<2x4x4xi1>
      %31 = treadle.transpose %arg4 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      %32 = treadle.constant dense<0x7FC00000> : tensor<2x4x4xf32>
      %33 = treadle.select %30, %31, %32 : tensor<2x4x4xf32>
      %34 = treadle.constant dense<0.000000e+00> : tensor<2x4x4xf32>
      %35 = treadle.select %29, %33, %34 : tensor<2x4x4xf32>
      %36 = treadle.transpose %35 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      treadle.yield %36 : tensor<2x4x4xf32>
    }
    %8 = treadle.fusion (%arg0) {treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      %26 = treadle.transpose %arg3 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      treadle.yield %26 : tensor<2x4x4xf32>
    }
    %9 = treadle.external_call "treadle.lapack.trsm" (%7, %8) {aliases = array<i64: 1>, config = "LLTN", treadle.batch_rank = 1 : i64, treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<2x4x4xf32>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
    %10 = treadle.fusion (%9) {treadle.buffers = [#treadle.buffer<arena, 128>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      %26 = treadle.transpose %arg3 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      treadle.yield %26 : tensor<2x4x4xf32>
    }
    %11 = treadle.fusion (%arg0) {treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      %26 = treadle.transpose %arg3 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      %27 = treadle.add %arg3, %26 : tensor<2x4x4xf32>
      %28 = treadle.transpose %27 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      %29 = treadle.add %27, %28 : tensor<2x4x4xf32>
      %30 = treadle.constant dense<5.000000e-01> : tensor<2x4x4xf32>
      %31 = treadle.mul %29, %30 : tensor<2x4x4xf32>
      %32 = treadle.transpose %31 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      treadle.yield %32 : tensor<2x4x4xf32>
    }
    %12:3 = treadle.external_call "treadle.lapack.syevd" (%11) {aliases = array<i64: 0, -1, -1>, config = "VL", treadle.batch_rank = 1 : i64, treadle.buffers = [#treadle.buffer<arena, 0>, #treadle.buffer<arena, 256>, #treadle.buffer<arena, 320>]} : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2xi32>)
    %13 = treadle.fusion (%12#2) {treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<2xi32>) -> tensor<2xi1> body(%arg3: tensor<2xi32>) {
      %26 = treadle.constant dense<0> : tensor<2xi32>
      %27 = treadle.compare eq %arg3, %26 : tensor<2xi32>
      treadle.yield %27 : tensor<2xi1>
    }
    %14 = treadle.fusion (%13, %12#1) {treadle.buffers = [#treadle.buffer<result, 2>]} : (tensor<2xi1>, tensor<2x4xf32>) -> tensor<2x4xf32> body(%arg3: tensor<2xi1>, %arg4: tensor<2x4xf32>) {
      %26 = treadle.broadcast %arg3 dimensions [0] : tensor<2xi1> -> tensor<2x4xi1>
      %27 = treadle.constant dense<0x7FC00000> : tensor<2x4xf32>
      %28 = treadle.select %26, %arg4, %27 : tensor<2x4xf32>
      treadle.yield %28 : tensor<2x4xf32>
    }
    %15 = treadle.fusion () {treadle.buffers = [#treadle.buffer<arena, 0>]} : () -> tensor<i32> body() {
      %26 = treadle.constant dense<0> : tensor<i32>
      treadle.yield %26 : tensor<i32>
    }
    %16 = treadle.fusion () {treadle.buffers = [#treadle.buffer<result, 4>]} : () -> tensor<7xf32> body() {
      %26 = treadle.constant dense<0.000000e+00> : tensor<7xf32>
      treadle.yield %26 : tensor<7xf32>
    }
    %17 = treadle.fusion (%16, %arg2, %arg1) {treadle.buffers = [#treadle.buffer<result, 4>]} : (tensor<7xf32>, tensor<101xf32>, tensor<101xi32>) -> tensor<7xf32> body(%arg3: tensor<7xf32>, %arg4: tensor<101xf32>, %arg5: tensor<101xi32>) {
      %26 = treadle.constant dense<0> : tensor<101xi32>
      %27 = treadle.compare lt %arg5, %26 : tensor<101xi32>
      %28 = treadle.constant dense<7> : tensor<101xi32>
      %29 = treadle.add %arg5, %28 : tensor<101xi32>
      %30 = treadle.select %27, %29, %arg5 : tensor<101xi32>
      %31 = treadle.reshape %30 : tensor<101xi32> -> tensor<101x1xi32>
      %32 = treadle.scatter (%arg3)[%31], (%arg4) window_dims [] inserted_dims [0] batching_dims [] -> [] index_map [0] index_vector_dim 1 : (tensor<7xf32>, tensor<101xf32>, tensor<101x1xi32>) -> tensor<7xf32> body(%arg6: tensor<f32>, %arg7: tensor<f32>) {
        %33 = treadle.add %arg6, %arg7 : tensor<f32>
        treadle.yield %33 : tensor<f32>
      }
      treadle.yield %32 : tensor<7xf32>
    }
    %18 = treadle.fusion (%arg0) {treadle.buffers = [#treadle.buffer<arena, 256>]} : (tensor<2x4x4xf32>) -> tensor<256x256xf32> body(%arg3: tensor<2x4x4xf32>) {
      %26 = treadle.reshape %arg3 : tensor<2x4x4xf32> -> tensor<1x1x1x32xf32>
      %27 = treadle.broadcast %26 dimensions [0, 1, 2, 3] : tensor<1x1x1x32xf32> -> tensor<256x1x8x32xf32>
      %28 = treadle.reshape %27 : tensor<256x1x8x32xf32> -> tensor<256x256xf32>
      %29 = treadle.contract %28 [1, 0], %28 [2, 0] -> [1, 2] : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
      treadle.yield %29 : tensor<256x256xf32>
    }
    %19 = treadle.fusion (%18) {treadle.buffers = [#treadle.buffer<result, 5>]} : (tensor<256x256xf32>) -> tensor<2x3xf32> body(%arg3: tensor<256x256xf32>) {
      %26 = treadle.slice %arg3 starts [0, 0] limits [2, 3] strides [1, 1] : tensor<256x256xf32> -> tensor<2x3xf32>
      treadle.yield %26 : tensor<2x3xf32>
    }
    %20 = treadle.fusion (%arg0) {treadle.buffers = [#treadle.buffer<result, 6>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xui8> body(%arg3: tensor<2x4x4xf32>) {
      %26 = treadle.compare ne %arg3, %arg3 : tensor<2x4x4xf32>
      %27 = treadle.bitcast %arg3 : tensor<2x4x4xf32> -> tensor<2x4x4xui32>
      %28 = treadle.constant dense<24> : tensor<2x4x4xui32>
      %29 = treadle.shift_right_logical %27, %28 : tensor<2x4x4xui32>
      %30 = treadle.constant dense<128> : tensor<2x4x4xui32>
      %31 = treadle.and %29, %30 : tensor<2x4x4xui32>
      %32 = treadle.constant dense<127> : tensor<2x4x4xui32>
      %33 = treadle.or %31, %32 : tensor<2x4x4xui32>
      %34 = treadle.abs %arg3 : tensor<2x4x4xf32>
      %35 = treadle.constant dense<1.562500e-02> : tensor<2x4x4xf32>
      %36 = treadle.compare lt %34, %35 : tensor<2x4x4xf32>
      %37 = treadle.constant dense<1.638400e+04> : tensor<2x4x4xf32>
      %38 = treadle.add %34, %37 : tensor<2x4x4xf32>
      %39 = treadle.bitcast %38 : tensor<2x4x4xf32> -> tensor<2x4x4xui32>
      %40 = treadle.constant dense<1182793728> : tensor<2x4x4xui32>
      %41 = treadle.sub %39, %40 : tensor<2x4x4xui32>
      %42 = treadle.constant dense<2147483647> : tensor<2x4x4xui32>
      %43 = treadle.and %27, %42 : tensor<2x4x4xui32>
      %44 = treadle.constant dense<20> : tensor<2x4x4xui32>
      %45 = treadle.shift_right_logical %43, %44 : tensor<2x4x4xui32>
      %46 = treadle.constant dense<1> : tensor<2x4x4xui32>
      %47 = treadle.and %45, %46 : tensor<2x4x4xui32>
      %48 = treadle.add %43, %47 : tensor<2x4x4xui32>
      %49 = treadle.constant dense<524287> : tensor<2x4x4xui32>
      %50 = treadle.add %48, %49 : tensor<2x4x4xui32>
      %51 = treadle.shift_right_logical %50, %44 : tensor<2x4x4xui32>
      %52 = treadle.constant dense<960> : tensor<2x4x4xui32>
      %53 = treadle.max %51, %52 : tensor<2x4x4xui32>
      %54 = treadle.sub %53, %52 : tensor<2x4x4xui32>
      %55 = treadle.select %36, %41, %54 : tensor<2x4x4xui32>
      %56 = treadle.constant dense<126> : tensor<2x4x4xui32>
      %57 = treadle.compare gt %55, %56 : tensor<2x4x4xui32>
      %58 = treadle.select %57, %32, %55 : tensor<2x4x4xui32>
      %59 = treadle.or %58, %31 : tensor<2x4x4xui32>
      %60 = treadle.select %26, %33, %59 : tensor<2x4x4xui32>
      %61 = treadle.convert %60 : tensor<2x4x4xui32> -> tensor<2x4x4xui8>
      treadle.yield %61 : tensor<2x4x4xui8>
    }
    %21 = treadle.fusion (%15) {treadle.buffers = [#treadle.buffer<arena, 64>]} : (tensor<i32>) -> tensor<i32> body(%arg3: tensor<i32>) {
      treadle.yield %arg3 : tensor<i32>
    }
    %22:3 = treadle.while (%21, %15, %arg0) {treadle.buffers = [#treadle.buffer<arena, 64>, #treadle.buffer<arena, 0>, #treadle.buffer<result, 1>]} : (tensor<i32>, tensor<i32>, tensor<2x4x4xf32>) -> (tensor<i32>, tensor<i32>, tensor<2x4x4xf32>) cond(%arg3: tensor<i32>, %arg4: tensor<i32>, %arg5: tensor<2x4x4xf32>) {
      %26 = treadle.fusion (%arg3) {treadle.buffers = [#treadle.buffer<arena, 256>]} : (tensor<i32>) -> tensor<i1> body(%arg6: tensor<i32>) {
        %27 = treadle.constant dense<5> : tensor<i32>
        %28 = treadle.compare lt %arg6, %27 : tensor<i32>
        treadle.yield %28 : tensor<i1>
      }
      treadle.yield %26 : tensor<i1>
    } body(%arg3: tensor<i32>, %arg4: tensor<i32>, %arg5: tensor<2x4x4xf32>) {
      %26 = treadle.fusion (%arg4) {treadle.buffers = [#treadle.buffer<arena, 256>]} : (tensor<i32>) -> tensor<i32> body(%arg6: tensor<i32>) {
        %30 = treadle.constant dense<2> : tensor<i32>
        %31 = treadle.rem %arg6, %30 : tensor<i32>
        %32 = treadle.constant dense<0> : tensor<i32>
        %33 = treadle.compare lt %31, %32 : tensor<i32>
        %34 = treadle.constant dense<false> : tensor<i1>
        %35 = treadle.compare ne %33, %34 : tensor<i1>
        %36 = treadle.compare ne %31, %32 : tensor<i32>
        %37 = treadle.and %35, %36 : tensor<i1>
        %38 = treadle.add %31, %30 : tensor<i32>
        %39 = treadle.select %37, %38, %31 : tensor<i32>
        %40 = treadle.compare eq %39, %32 : tensor<i32>
        %41 = treadle.convert %40 : tensor<i1> -> tensor<i32>
        treadle.yield %41 : tensor<i32>
      }
      %27 = treadle.fusion (%arg4) {treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<i32>) -> tensor<i32> body(%arg6: tensor<i32>) {
        %30 = treadle.constant dense<1> : tensor<i32>
        %31 = treadle.add %arg6, %30 : tensor<i32>
        treadle.yield %31 : tensor<i32>
      }
      %28 = treadle.case %26 {treadle.buffers = [#treadle.buffer<result, 1>]} : (tensor<i32>) -> tensor<2x4x4xf32> {
        %30 = treadle.fusion (%arg5) {treadle.buffers = [#treadle.buffer<result, 1>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg6: tensor<2x4x4xf32>) {
          %31 = treadle.sin %arg6 : tensor<2x4x4xf32>
          treadle.yield %31 : tensor<2x4x4xf32>
        }
        treadle.yield %30 : tensor<2x4x4xf32>
      }, {
        %30 = treadle.fusion (%arg5) {treadle.buffers = [#treadle.buffer<result, 1>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg6: tensor<2x4x4xf32>) {
          %31 = treadle.constant dense<5.000000e-01> : tensor<2x4x4xf32>
          %32 = treadle.constant dense<1.000000e+00> : tensor<2x4x4xf32>
          %33 = treadle.fma %arg6, %31, %32 : tensor<2x4x4xf32>
          treadle.yield %33 : tensor<2x4x4xf32>
        }
        treadle.yield %30 : tensor<2x4x4xf32>
      }
      %29 = treadle.fusion (%arg3) {treadle.buffers = [#treadle.buffer<arena, 64>]} : (tensor<i32>) -> tensor<i32> body(%arg6: tensor<i32>) {
        %30 = treadle.constant dense<1> : tensor<i32>
        %31 = treadle.add %arg6, %30 : tensor<i32>
        treadle.yield %31 : tensor<i32>
      }
      treadle.yield %29, %27, %28 : tensor<i32>, tensor<i32>, tensor<2x4x4xf32>
    }
    %23 = treadle.fusion (%22#2) {treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      treadle.yield %arg3 : tensor<2x4x4xf32>
    }
    %24 = treadle.fusion (%10) {treadle.buffers = [#treadle.buffer<result, 1>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      treadle.yield %arg3 : tensor<2x4x4xf32>
    }
    %25 = treadle.fusion (%23) {treadle.buffers = [#treadle.buffer<result, 3>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      treadle.yield %arg3 : tensor<2x4x4xf32>
    }
    return %2, %24, %14, %25, %17, %19, %20 : tensor<2x4x3xui64>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xui8>
  }
}
