func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %kept = treadle.external_call "treadle.barrier" (%x) : (tensor<3xf32>) -> tensor<3xf32>
  %y = treadle.mul %kept, %x : tensor<3xf32>
  return %y : tensor<3xf32>
}
