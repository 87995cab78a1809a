#mesh = #treadle.mesh<"mesh", ["model" = 2]>

func.func @main(%x: tensor<8x64xf32> {treadle.sharding = #treadle.sharding<replicated>},
                %up: tensor<64x256xf32> {treadle.sharding = #treadle.sharding<#mesh, [{}, {"model"}]>},
                %down: tensor<256x64xf32>) -> tensor<8x64xf32> {
  %wide = treadle.contract %x [0, 2], %up [2, 1] -> [0, 1] : (tensor<8x64xf32>, tensor<64x256xf32>) -> tensor<8x256xf32>
  %active = treadle.tanh %wide : tensor<8x256xf32>
  %y = treadle.contract %active [0, 2], %down [2, 1] -> [0, 1] : (tensor<8x256xf32>, tensor<256x64xf32>) -> tensor<8x64xf32>
  return %y : tensor<8x64xf32>
}
