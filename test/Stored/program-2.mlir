func.func @main(%x: tensor<4x4xf32> {treadle.name = "x:0"}, %ids: tensor<2xi32> {treadle.name = "ids:0"})
    -> (tensor<4xf32> {treadle.memory_kind = "pinned_host"}, tensor<2x4xf32>) {
  %zero = treadle.constant dense<0.0> : tensor<f32>
  %product = treadle.contract %x [0, 2], %x [1, 2] -> [0, 1] : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %kept = treadle.barrier (%product) : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %blocks = treadle.partial_reduce (%kept) dimensions [1] block_size 3 : (tensor<4x4xf32>) -> tensor<4x2xf32>
      body(%a: tensor<f32>, %b: tensor<f32>) {
    %sum = treadle.add %a, %b : tensor<f32>
    treadle.yield %sum : tensor<f32>
  }
  %sums = treadle.reduce (%blocks) inits (%zero) dimensions [1] : (tensor<4x2xf32>, tensor<f32>) -> tensor<4xf32>
      body(%a: tensor<f32>, %b: tensor<f32>) {
    %sum = treadle.add %a, %b : tensor<f32>
    treadle.yield %sum : tensor<f32>
  }
  %rows = treadle.gather %x[%ids] offset_dims [1] collapsed_dims [0] batching_dims [] -> [] index_map [0]
      index_vector_dim 1 slice_sizes [1, 4] : (tensor<4x4xf32>, tensor<2xi32>) -> tensor<2x4xf32>
  %sines = treadle.sin %rows : tensor<2x4xf32>
  return %sums, %sines : tensor<4xf32>, tensor<2x4xf32>
}
