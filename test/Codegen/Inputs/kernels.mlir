// One program for each kind of kernel, which the strategies.mlir of each target splits.

//--- transpose
func.func @main(%x: tensor<67x131xf32>) -> tensor<131x67xf32> {
  %0 = treadle.transpose %x permutation [1, 0] : tensor<67x131xf32> -> tensor<131x67xf32>
  return %0 : tensor<131x67xf32>
}

//--- row-sums
func.func @main(%x: tensor<67x131xf32>, %init: tensor<f32>) -> tensor<67xf32> {
  %0 = treadle.reduce (%x) inits (%init) dimensions [1]
      : (tensor<67x131xf32>, tensor<f32>) -> tensor<67xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %r = treadle.add %a, %b : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  return %0 : tensor<67xf32>
}

//--- column-sums
func.func @main(%x: tensor<131x67xf32>, %init: tensor<f32>) -> tensor<67xf32> {
  %0 = treadle.reduce (%x) inits (%init) dimensions [0]
      : (tensor<131x67xf32>, tensor<f32>) -> tensor<67xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %r = treadle.add %a, %b : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  return %0 : tensor<67xf32>
}

//--- normalize
!matrix = tensor<263x2053xf32>
func.func @main(%x: !matrix, %init: tensor<f32>) -> !matrix {
  %sum = treadle.reduce (%x) inits (%init) dimensions [1]
      : (!matrix, tensor<f32>) -> tensor<263xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %r = treadle.add %a, %b : tensor<f32>
    treadle.yield %r : tensor<f32>
  }
  %sums = treadle.broadcast %sum dimensions [0] : tensor<263xf32> -> !matrix
  %y = treadle.div %x, %sums : !matrix
  return %y : !matrix
}

//--- matmul
func.func @main(%a: tensor<96x40xf32>, %b: tensor<40x64xf32>) -> tensor<96x64xf32> {
  %0 = treadle.contract %a [0, 2], %b [2, 1] -> [0, 1] : (tensor<96x40xf32>, tensor<40x64xf32>) -> tensor<96x64xf32>
  return %0 : tensor<96x64xf32>
}

//--- f16-matmul
func.func @main(%a: tensor<96x40xf16>, %b: tensor<40x64xf16>) -> tensor<96x64xf32> {
  %0 = treadle.contract %a [0, 2], %b [2, 1] -> [0, 1] : (tensor<96x40xf16>, tensor<40x64xf16>) -> tensor<96x64xf32>
  return %0 : tensor<96x64xf32>
}

//--- large-matmul
!matrix = tensor<257x257xf32>
func.func @main(%a: !matrix, %b: !matrix) -> !matrix {
  %0 = treadle.contract %a [0, 2], %b [2, 1] -> [0, 1] : (!matrix, !matrix) -> !matrix
  return %0 : !matrix
}

//--- update
func.func @main(%x: tensor<131xf32> {treadle.aliases = 0}, %update: tensor<37xf32>, %i: tensor<i32>) -> tensor<131xf32> {
  %0 = treadle.dynamic_update_slice %x[%i], %update : (tensor<131xf32>, tensor<37xf32>, tensor<i32>) -> tensor<131xf32>
  return %0 : tensor<131xf32>
}

//--- scatter
func.func @main(%x: tensor<31x2053xf32> {treadle.aliases = 0}, %rows: tensor<67xi32>, %u: tensor<67x2053xf32>)
    -> tensor<31x2053xf32> {
  %0 = treadle.scatter (%x)[%rows], (%u) window_dims [1] inserted_dims [0] batching_dims [] -> [] index_map [0]
      index_vector_dim 1 : (tensor<31x2053xf32>, tensor<67x2053xf32>, tensor<67xi32>) -> tensor<31x2053xf32>
      body(%old: tensor<f32>, %new: tensor<f32>) {
    %larger = treadle.max %old, %new : tensor<f32>
    treadle.yield %larger : tensor<f32>
  }
  return %0 : tensor<31x2053xf32>
}

//--- histogram
func.func @main(%x: tensor<31xi32> {treadle.aliases = 0}, %bins: tensor<521xi32>) -> tensor<31xi32> {
  %ones = treadle.constant dense<1> : tensor<521xi32>
  %0 = treadle.scatter (%x)[%bins], (%ones) window_dims [] inserted_dims [0] batching_dims [] -> [] index_map [0]
      index_vector_dim 1 : (tensor<31xi32>, tensor<521xi32>, tensor<521xi32>) -> tensor<31xi32>
      body(%old: tensor<i32>, %new: tensor<i32>) {
    %sum = treadle.add %old, %new : tensor<i32>
    treadle.yield %sum : tensor<i32>
  }
  return %0 : tensor<31xi32>
}

//--- scan
func.func @main(%x: tensor<67x131xf32>, %init: tensor<f32>) -> tensor<67x131xf32> {
  %0 = treadle.scan (%x) inits (%init) dimension 1 reverse false
      : (tensor<67x131xf32>, tensor<f32>) -> tensor<67x131xf32> body(%a: tensor<f32>, %b: tensor<f32>) {
    %sum = treadle.add %a, %b : tensor<f32>
    treadle.yield %sum : tensor<f32>
  }
  return %0 : tensor<67x131xf32>
}

//--- sort
func.func @main(%x: tensor<2053xi32>) -> tensor<2053xi32> {
  %0 = treadle.sort (%x) dimension 0 : (tensor<2053xi32>) -> tensor<2053xi32>
      comparator(%a: tensor<i32>, %b: tensor<i32>) {
    %before = treadle.compare lt %a, %b : tensor<i32>
    treadle.yield %before : tensor<i1>
  }
  return %0 : tensor<2053xi32>
}

//--- quantised
func.func @main(%x: tensor<1x512xf32>, %q: tensor<16x32x64xi8>, %scales: tensor<16x64xf16>) -> tensor<1x64xf32> {
  %0 = treadle.convert %q : tensor<16x32x64xi8> -> tensor<16x32x64xf32>
  %1 = treadle.convert %scales : tensor<16x64xf16> -> tensor<16x64xf32>
  %2 = treadle.broadcast %1 dimensions [0, 2] : tensor<16x64xf32> -> tensor<16x32x64xf32>
  %3 = treadle.mul %0, %2 : tensor<16x32x64xf32>
  %4 = treadle.reshape %3 : tensor<16x32x64xf32> -> tensor<512x64xf32>
  %5 = treadle.contract %x [0, 2], %4 [2, 1] -> [0, 1] : (tensor<1x512xf32>, tensor<512x64xf32>) -> tensor<1x64xf32>
  return %5 : tensor<1x64xf32>
}
