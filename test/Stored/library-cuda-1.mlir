module @jit_library {
  func.func @main(%arg0: tensor<2x4x4xf32> {treadle.aliases = 1 : i64}, %arg1: tensor<101xi32>, %arg2: tensor<101xf32>) -> (tensor<2x4x3xui64>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xui8>) attributes {treadle.arena_bytes = 524544 : i64, treadle.declared_type = (tensor<2x4x4xf32>, tensor<101xi32>, tensor<101xf32>) -> (tensor<2x4x3xcomplex<f32>>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xf8E4M3FN>)} {
    %0 = treadle.external_call "treadle.fft" (%arg0) {config = "2", treadle.batch_rank = 2 : i64, treadle.buffers = [#treadle.buffer<arena, 0>], treadle.declared_type = (tensor<2x4x4xf32>) -> tensor<2x4x3xcomplex<f32>>} : (tensor<2x4x4xf32>) -> tensor<2x4x3xui64>
    %1 = treadle.fusion (%0) {treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<2x4x3xui64>) -> tensor<2x4x3xui64> body(%arg3: tensor<2x4x3xui64>) {
      %29 = treadle.convert %arg3 : tensor<2x4x3xui64> -> tensor<2x4x3xui32>
      %30 = treadle.bitcast %29 : tensor<2x4x3xui32> -> tensor<2x4x3xf32>
      %31 = treadle.constant dense<2.000000e+00> : tensor<2x4x3xf32>
      %32 = treadle.constant dense<32> : tensor<2x4x3xui64>
      %33 = treadle.shift_right_logical %arg3, %32 : tensor<2x4x3xui64>
      %34 = treadle.convert %33 : tensor<2x4x3xui64> -> tensor<2x4x3xui32>
      %35 = treadle.bitcast %34 : tensor<2x4x3xui32> -> tensor<2x4x3xf32>
      %36 = treadle.constant dense<0.000000e+00> : tensor<2x4x3xf32>
      %37 = treadle.mul %35, %36 : tensor<2x4x3xf32>
      %38 = treadle.neg %37 : tensor<2x4x3xf32>
      %39 = treadle.fma %30, %31, %38 : tensor<2x4x3xf32>
      %40 = treadle.bitcast %39 : tensor<2x4x3xf32> -> tensor<2x4x3xui32>
      %41 = treadle.convert %40 : tensor<2x4x3xui32> -> tensor<2x4x3xui64>
      %42 = treadle.mul %35, %31 : tensor<2x4x3xf32>
      %43 = treadle.fma %30, %36, %42 : tensor<2x4x3xf32>
      %44 = treadle.bitcast %43 : tensor<2x4x3xf32> -> tensor<2x4x3xui32>
      %45 = treadle.convert %44 : tensor<2x4x3xui32> -> tensor<2x4x3xui64>
      %46 = treadle.shift_left %45, %32 : tensor<2x4x3xui64>
      %47 = treadle.or %41, %46 : tensor<2x4x3xui64>
      treadle.yield %47 : tensor<2x4x3xui64>
    }
    %2 = treadle.external_call "treadle.ifft" (%1) {config = "2", treadle.batch_rank = 2 : i64, treadle.buffers = [#treadle.buffer<result, 0>], treadle.declared_type = (tensor<2x4x3xcomplex<f32>>) -> tensor<2x4x3xcomplex<f32>>} : (tensor<2x4x3xui64>) -> tensor<2x4x3xui64>
    %3 = treadle.fusion (%arg0) {treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      %29 = treadle.broadcast %arg3 dimensions [0, 1, 3] : tensor<2x4x4xf32> -> tensor<2x4x4x4xf32>
      %30 = treadle.broadcast %arg3 dimensions [0, 2, 3] : tensor<2x4x4xf32> -> tensor<2x4x4x4xf32>
      %31 = treadle.mul %29, %30 : tensor<2x4x4x4xf32>
      %32 = treadle.constant dense<0.000000e+00> : tensor<f32>
      %33 = treadle.reduce (%31) inits (%32) dimensions [3] : (tensor<2x4x4x4xf32>, tensor<f32>) -> tensor<2x4x4xf32> body(%arg4: tensor<f32>, %arg5: tensor<f32>) {
        %42 = treadle.add %arg4, %arg5 : tensor<f32>
        treadle.yield %42 : tensor<f32>
      }
      %34 = treadle.iota dimension 0 : tensor<4x4xi32>
      %35 = treadle.iota dimension 1 : tensor<4x4xi32>
      %36 = treadle.compare eq %34, %35 : tensor<4x4xi32>
      %37 = treadle.convert %36 : tensor<4x4xi1> -> tensor<4x4xf32>
      %38 = treadle.constant dense<4.000000e+00> : tensor<4x4xf32>
      %39 = treadle.mul %37, %38 : tensor<4x4xf32>
      %40 = treadle.broadcast %39 dimensions [1, 2] : tensor<4x4xf32> -> tensor<2x4x4xf32>
      %41 = treadle.add %33, %40 : tensor<2x4x4xf32>
      treadle.yield %41 : tensor<2x4x4xf32>
    }
    %4 = treadle.fusion (%3) {treadle.buffers = [#treadle.buffer<arena, 128>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      %29 = treadle.transpose %arg3 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      %30 = treadle.add %arg3, %29 : tensor<2x4x4xf32>
      %31 = treadle.constant dense<5.000000e-01> : tensor<2x4x4xf32>
      %32 = treadle.mul %30, %31 : tensor<2x4x4xf32>
      %33 = treadle.transpose %32 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      treadle.yield %33 : tensor<2x4x4xf32>
    }
    %5:2 = treadle.external_call "treadle.lapack.potrf" (%4) {aliases = array<i64: 0, -1>, config = "L", treadle.batch_rank = 1 : i64, treadle.buffers = [#treadle.buffer<arena, 128>, #treadle.buffer<arena, 0>]} : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<2xi32>)
    %6 = treadle.fusion (%5#1) {treadle.buffers = [#treadle.buffer<arena, 64>]} : (tensor<2xi32>) -> tensor<2xi1> body(%arg3: tensor<2xi32>) {
      %29 = treadle.constant dense<0> : tensor<2xi32>
      %30 = treadle.compare eq %arg3, %29 : tensor<2xi32>
      treadle.yield %30 : tensor<2xi1>
    }
    %7 = treadle.fusion (%6, %5#0) {treadle.buffers = [#treadle.buffer<arena, 256>]} : (tensor<2xi1>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2xi1>, %arg4: tensor<2x4x4xf32>) {
      %29 = treadle.iota dimension 0 : tensor<4x4xi32>
      %30 = treadle.iota dimension 1 : tensor<4x4xi32>
      %31 = treadle.compare ge %29, %30 : tensor<4x4xi32>
      %32 = treadle.broadcast %31 dimensions [1, 2] : tensor<4x4xi1> -> tensor<2x4x4xi1>
      %33 = treadle.broadcast %arg3 dimensions [0] : tensor<2xi1> -> tensor<2x4x4xi1>
      %34 = treadle.transpose %arg4 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      %35 = treadle.constant dense<0x7FC00000> : tensor<2x4x4xf32>
      %36 = treadle.select %33, %34, %35 : tensor<2x4x4xf32>
      %37 = treadle.constant dense<0.000000e+00> : tensor<2x4x4xf32>
      %38 = treadle.select %32, %36, %37 : tensor<2x4x4xf32>
      %39 = treadle.transpose %38 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      treadle.yield %39 : tensor<2x4x4xf32>
    }
    %8 = treadle.fusion (%arg0) {treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      %29 = treadle.transpose %arg3 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      treadle.yield %29 : tensor<2x4x4xf32>
    }
    %9 = treadle.external_call "treadle.lapack.trsm" (%7, %8) {aliases = array<i64: 1>, config = "LLTN", treadle.batch_rank = 1 : i64, treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<2x4x4xf32>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
    %10 = treadle.fusion (%9) {treadle.buffers = [#treadle.buffer<arena, 128>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      %29 = treadle.transpose %arg3 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      treadle.yield %29 : tensor<2x4x4xf32>
    }
    %11 = treadle.fusion (%arg0) {treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      %29 = treadle.transpose %arg3 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      %30 = treadle.add %arg3, %29 : tensor<2x4x4xf32>
      %31 = treadle.transpose %30 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      %32 = treadle.add %30, %31 : tensor<2x4x4xf32>
      %33 = treadle.constant dense<5.000000e-01> : tensor<2x4x4xf32>
      %34 = treadle.mul %32, %33 : tensor<2x4x4xf32>
      %35 = treadle.transpose %34 permutation [0, 2, 1] : tensor<2x4x4xf32> -> tensor<2x4x4xf32>
      treadle.yield %35 : tensor<2x4x4xf32>
    }
    %12:3 = treadle.external_call "treadle.lapack.syevd" (%11) {aliases = array<i64: 0, -1, -1>, config = "VL", treadle.batch_rank = 1 : i64, treadle.buffers = [#treadle.buffer<arena, 0>, #treadle.buffer<arena, 256>, #treadle.buffer<arena, 320>]} : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2xi32>)
    %13 = treadle.fusion (%12#2) {treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<2xi32>) -> tensor<2xi1> body(%arg3: tensor<2xi32>) {
      %29 = treadle.constant dense<0> : tensor<2xi32>
      %30 = treadle.compare eq %arg3, %29 : tensor<2xi32>
      treadle.yield %30 : tensor<2xi1>
    }
    %14 = treadle.fusion (%13, %12#1) {treadle.buffers = [#treadle.buffer<result, 2>]} : (tensor<2xi1>, tensor<2x4xf32>) -> tensor<2x4xf32> body(%arg3: tensor<2xi1>, %arg4: tensor<2x4xf32>) {
      %29 = treadle.broadcast %arg3 dimensions [0] : tensor<2xi1> -> tensor<2x4xi1>
      %30 = treadle.constant dense<0x7FC00000> : tensor<2x4xf32>
      %31 = treadle.select %29, %arg4, %30 : tensor<2x4xf32>
      treadle.yield %31 : tensor<2x4xf32>
    }
    %15 = treadle.fusion () {treadle.buffers = [#treadle.buffer<arena, 0>]} : () -> tensor<i32> body() {
      %29 = treadle.constant dense<0> : tensor<i32>
      treadle.yield %29 : tensor<i32>
    }
    %16:2 = treadle.fusion (%arg1) {treadle.buffers = [#treadle.buffer<arena, 256>, #treadle.buffer<arena, 704>]} : (tensor<101xi32>) -> (tensor<101xi32>, tensor<101xi32>) body(%arg3: tensor<101xi32>) {
      %29 = treadle.constant dense<true> : tensor<101xi1>
      %30 = treadle.constant dense<0> : tensor<101xi32>
      %31 = treadle.compare lt %arg3, %30 : tensor<101xi32>
      %32 = treadle.constant dense<7> : tensor<101xi32>
      %33 = treadle.add %arg3, %32 : tensor<101xi32>
      %34 = treadle.select %31, %33, %arg3 : tensor<101xi32>
      %35 = treadle.reshape %34 : tensor<101xi32> -> tensor<101x1xi32>
      %36 = treadle.slice %35 starts [0, 0] limits [101, 1] strides [1, 1] : tensor<101x1xi32> -> tensor<101x1xi32>
      %37 = treadle.reshape %36 : tensor<101x1xi32> -> tensor<101xi32>
      %38 = treadle.broadcast %37 dimensions [0] : tensor<101xi32> -> tensor<101xi32>
      %39 = treadle.constant dense<0> : tensor<101xi32>
      %40 = treadle.compare ge %38, %39 : tensor<101xi32>
      %41 = treadle.and %29, %40 : tensor<101xi1>
      %42 = treadle.constant dense<6> : tensor<101xi32>
      %43 = treadle.compare le %38, %42 : tensor<101xi32>
      %44 = treadle.and %41, %43 : tensor<101xi1>
      %45 = treadle.constant dense<0> : tensor<101xi32>
      %46 = treadle.constant dense<7> : tensor<101xi32>
      %47 = treadle.mul %45, %46 : tensor<101xi32>
      %48 = treadle.add %47, %38 : tensor<101xi32>
      %49 = treadle.constant dense<7> : tensor<101xi32>
      %50 = treadle.select %44, %48, %49 : tensor<101xi32>
      %51 = treadle.iota dimension 0 : tensor<101xi32>
      %52:2 = treadle.sort (%50, %51) dimension 0 : (tensor<101xi32>, tensor<101xi32>) -> (tensor<101xi32>, tensor<101xi32>) comparator(%arg4: tensor<i32>, %arg5: tensor<i32>, %arg6: tensor<i32>, %arg7: tensor<i32>) {
        %53 = treadle.compare lt %arg4, %arg5 : tensor<i32>
        treadle.yield %53 : tensor<i1>
      }
      treadle.yield %52#0, %52#1 : tensor<101xi32>, tensor<101xi32>
    }
    %17 = treadle.fusion () {treadle.buffers = [#treadle.buffer<result, 4>]} : () -> tensor<7xf32> body() {
      %29 = treadle.constant dense<0.000000e+00> : tensor<7xf32>
      treadle.yield %29 : tensor<7xf32>
    }
    %18 = treadle.fusion (%17, %arg2, %16#1, %16#0) {treadle.buffers = [#treadle.buffer<result, 4>]} : (tensor<7xf32>, tensor<101xf32>, tensor<101xi32>, tensor<101xi32>) -> tensor<7xf32> body(%arg3: tensor<7xf32>, %arg4: tensor<101xf32>, %arg5: tensor<101xi32>, %arg6: tensor<101xi32>) {
      %29 = treadle.gather %arg4[%arg5] offset_dims [] collapsed_dims [0] batching_dims [] -> [] index_map [0] index_vector_dim 1 slice_sizes [1] : (tensor<101xf32>, tensor<101xi32>) -> tensor<101xf32>
      %30 = treadle.reshape %arg6 : tensor<101xi32> -> tensor<101x1xi32>
      %31 = treadle.scatter (%arg3)[%30], (%29) window_dims [] inserted_dims [0] batching_dims [] -> [] index_map [0] index_vector_dim 1 {treadle.sorted} : (tensor<7xf32>, tensor<101xf32>, tensor<101x1xi32>) -> tensor<7xf32> body(%arg7: tensor<f32>, %arg8: tensor<f32>) {
        %32 = treadle.add %arg7, %arg8 : tensor<f32>
        treadle.yield %32 : tensor<f32>
      }
      treadle.yield %31 : tensor<7xf32>
    }
    %19 = treadle.fusion (%arg0) {treadle.buffers = [#treadle.buffer<arena, 256>]} : (tensor<2x4x4xf32>) -> tensor<256x1x8x32xf32> body(%arg3: tensor<2x4x4xf32>) {
      %29 = treadle.reshape %arg3 : tensor<2x4x4xf32> -> tensor<1x1x1x32xf32>
      %30 = treadle.broadcast %29 dimensions [0, 1, 2, 3] : tensor<1x1x1x32xf32> -> tensor<256x1x8x32xf32>
      treadle.yield %30 : tensor<256x1x8x32xf32>
    }
    %20 = treadle.reshape %19 {treadle.buffers = [#treadle.buffer<arena, 256>]} : tensor<256x1x8x32xf32> -> tensor<256x256xf32>
    %21 = treadle.fusion (%20, %20) {treadle.buffers = [#treadle.buffer<arena, 262400>]} : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32> body(%arg3: tensor<256x256xf32>, %arg4: tensor<256x256xf32>) {
      %29 = treadle.contract %arg3 [1, 0], %arg4 [2, 0] -> [1, 2] : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
      treadle.yield %29 : tensor<256x256xf32>
    }
    %22 = treadle.fusion (%21) {treadle.buffers = [#treadle.buffer<result, 5>]} : (tensor<256x256xf32>) -> tensor<2x3xf32> body(%arg3: tensor<256x256xf32>) {
      %29 = treadle.slice %arg3 starts [0, 0] limits [2, 3] strides [1, 1] : tensor<256x256xf32> -> tensor<2x3xf32>
      treadle.yield %29 : tensor<2x3xf32>
    }
    %23 = treadle.fusion (%arg0) {treadle.buffers = [#treadle.buffer<result, 6>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xui8> body(%arg3: tensor<2x4x4xf32>) {
      %29 = treadle.compare ne %arg3, %arg3 : tensor<2x4x4xf32>
      %30 = treadle.bitcast %arg3 : tensor<2x4x4xf32> -> tensor<2x4x4xui32>
      %31 = treadle.constant dense<24> : tensor<2x4x4xui32>
      %32 = treadle.shift_right_logical %30, %31 : tensor<2x4x4xui32>
      %33 = treadle.constant dense<128> : tensor<2x4x4xui32>
      %34 = treadle.and %32, %33 : tensor<2x4x4xui32>
      %35 = treadle.constant dense<127> : tensor<2x4x4xui32>
      %36 = treadle.or %34, %35 : tensor<2x4x4xui32>
      %37 = treadle.abs %arg3 : tensor<2x4x4xf32>
      %38 = treadle.constant dense<1.562500e-02> : tensor<2x4x4xf32>
      %39 = treadle.compare lt %37, %38 : tensor<2x4x4xf32>
      %40 = treadle.constant dense<1.638400e+04> : tensor<2x4x4xf32>
      %41 = treadle.add %37, %40 : tensor<2x4x4xf32>
      %42 = treadle.bitcast %41 : tensor<2x4x4xf32> -> tensor<2x4x4xui32>
      %43 = treadle.constant dense<1182793728> : tensor<2x4x4xui32>
      %44 = treadle.sub %42, %43 : tensor<2x4x4xui32>
      %45 = treadle.constant dense<2147483647> : tensor<2x4x4xui32>
      %46 = treadle.and %30, %45 : tensor<2x4x4xui32>
      %47 = treadle.constant dense<20> : tensor<2x4x4xui32>
      %48 = treadle.shift_right_logical %46, %47 : tensor<2x4x4xui32>
      %49 = treadle.constant dense<1> : tensor<2x4x4xui32>
      %50 = treadle.and %48, %49 : tensor<2x4x4xui32>
      %51 = treadle.add %46, %50 : tensor<2x4x4xui32>
      %52 = treadle.constant dense<524287> : tensor<2x4x4xui32>
      %53 = treadle.add %51, %52 : tensor<2x4x4xui32>
      %54 = treadle.shift_right_logical %53, %47 : tensor<2x4x4xui32>
      %55 = treadle.constant dense<960> : tensor<2x4x4xui32>
      %56 = treadle.max %54, %55 : tensor<2x4x4xui32>
      %57 = treadle.sub %56, %55 : tensor<2x4x4xui32>
      %58 = treadle.select %39, %44, %57 : tensor<2x4x4xui32>
      %59 = treadle.constant dense<126> : tensor<2x4x4xui32>
      %60 = treadle.compare gt %58, %59 : tensor<2x4x4xui32>
      %61 = treadle.select %60, %35, %58 : tensor<2x4x4xui32>
      %62 = treadle.or %61, %34 : tensor<2x4x4xui32>
      %63 = treadle.select %29, %36, %62 : tensor<2x4x4xui32>
      %64 = treadle.convert %63 : tensor<2x4x4xui32> -> tensor<2x4x4xui8>
      treadle.yield %64 : tensor<2x4x4xui8>
    }
    %24 = treadle.fusion (%15) {treadle.buffers = [#treadle.buffer<arena, 64>]} : (tensor<i32>) -> tensor<i32> body(%arg3: tensor<i32>) {
      treadle.yield %arg3 : tensor<i32>
    }
    %25:3 = treadle.while (%24, %15, %arg0) {treadle.buffers = [#treadle.buffer<arena, 64>, #treadle.buffer<arena, 0>, #treadle.buffer<result, 1>], treadle.trips = 5 : i64} : (tensor<i32>, tensor<i32>, tensor<2x4x4xf32>) -> (tensor<i32>, tensor<i32>, tensor<2x4x4xf32>) cond(%arg3: tensor<i32>, %arg4: tensor<i32>, %arg5: tensor<2x4x4xf32>) {
      %29 = treadle.fusion (%arg3) {treadle.buffers = [#treadle.buffer<arena, 256>]} : (tensor<i32>) -> tensor<i1> body(%arg6: tensor<i32>) {
        %30 = treadle.constant dense<5> : tensor<i32>
        %31 = treadle.compare lt %arg6, %30 : tensor<i32>
        treadle.yield %31 : tensor<i1>
      }
      treadle.yield %29 : tensor<i1>
    } body(%arg3: tensor<i32>, %arg4: tensor<i32>, %arg5: tensor<2x4x4xf32>) {
      %29 = treadle.fusion (%arg4) {treadle.buffers = [#treadle.buffer<arena, 256>]} : (tensor<i32>) -> tensor<i32> body(%arg6: tensor<i32>) {
        %33 = treadle.constant dense<2> : tensor<i32>
        %34 = treadle.rem %arg6, %33 : tensor<i32>
        %35 = treadle.constant dense<0> : tensor<i32>
        %36 = treadle.compare lt %34, %35 : tensor<i32>
        %37 = treadle.constant dense<false> : tensor<i1>
        %38 = treadle.compare ne %36, %37 : tensor<i1>
        %39 = treadle.compare ne %34, %35 : tensor<i32>
        %40 = treadle.and %38, %39 : tensor<i1>
        %41 = treadle.add %34, %33 : tensor<i32>
        %42 = treadle.select %40, %41, %34 : tensor<i32>
        %43 = treadle.compare eq %42, %35 : tensor<i32>
        %44 = treadle.convert %43 : tensor<i1> -> tensor<i32>
        treadle.yield %44 : tensor<i32>
      }
      %30 = treadle.fusion (%arg4) {treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<i32>) -> tensor<i32> body(%arg6: tensor<i32>) {
        %33 = treadle.constant dense<1> : tensor<i32>
        %34 = treadle.add %arg6, %33 : tensor<i32>
        treadle.yield %34 : tensor<i32>
      }
      %31 = treadle.case %29 {treadle.buffers = [#treadle.buffer<result, 1>]} : (tensor<i32>) -> tensor<2x4x4xf32> {
        %33 = treadle.fusion (%arg5) {treadle.buffers = [#treadle.buffer<result, 1>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg6: tensor<2x4x4xf32>) {
          %34 = treadle.sin %arg6 : tensor<2x4x4xf32>
          treadle.yield %34 : tensor<2x4x4xf32>
        }
        treadle.yield %33 : tensor<2x4x4xf32>
      }, {
        %33 = treadle.fusion (%arg5) {treadle.buffers = [#treadle.buffer<result, 1>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg6: tensor<2x4x4xf32>) {
          %34 = treadle.constant dense<5.000000e-01> : tensor<2x4x4xf32>
          %35 = treadle.constant dense<1.000000e+00> : tensor<2x4x4xf32>
          %36 = treadle.fma %arg6, %34, %35 : tensor<2x4x4xf32>
          treadle.yield %36 : tensor<2x4x4xf32>
        }
        treadle.yield %33 : tensor<2x4x4xf32>
      }
      %32 = treadle.fusion (%arg3) {treadle.buffers = [#treadle.buffer<arena, 64>]} : (tensor<i32>) -> tensor<i32> body(%arg6: tensor<i32>) {
        %33 = treadle.constant dense<1> : tensor<i32>
        %34 = treadle.add %arg6, %33 : tensor<i32>
        treadle.yield %34 : tensor<i32>
      }
      treadle.yield %32, %30, %31 : tensor<i32>, tensor<i32>, tensor<2x4x4xf32>
    }
    %26 = treadle.fusion (%25#2) {treadle.buffers = [#treadle.buffer<arena, 0>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      treadle.yield %arg3 : tensor<2x4x4xf32>
    }
    %27 = treadle.fusion (%10) {treadle.buffers = [#treadle.buffer<result, 1>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      treadle.yield %arg3 : tensor<2x4x4xf32>
    }
    %28 = treadle.fusion (%26) {treadle.buffers = [#treadle.buffer<result, 3>]} : (tensor<2x4x4xf32>) -> tensor<2x4x4xf32> body(%arg3: tensor<2x4x4xf32>) {
      treadle.yield %arg3 : tensor<2x4x4xf32>
    }
    return %2, %27, %14, %28, %18, %22, %23 : tensor<2x4x3xui64>, tensor<2x4x4xf32>, tensor<2x4xf32>, tensor<2x4x4xf32>, tensor<7xf32>, tensor<2x3xf32>, tensor<2x4x4xui8>
  }
}
