func.func @main(%x: tensor<3xf32>, %is_valid: tensor<i1>) -> (tensor<3xf32>, tensor<3xui64>) {
  treadle.external_call "treadle.check" (%is_valid) {config = "the input is not valid", has_effects} : (tensor<i1>) -> ()
  treadle.external_call "treadle.send" (%x) {config = "5", has_effects} : (tensor<3xf32>) -> ()
  %received = treadle.external_call "treadle.receive" () {config = "6", has_effects} : () -> tensor<3xf32>
  %scaled = treadle.external_call "test.stored_scale" (%received) {config = "2.5"} : (tensor<3xf32>) -> tensor<3xf32>
  %state = treadle.external_call "treadle.random_state" () {config = "11 13 256", has_effects} : () -> tensor<3xui64>
  return %scaled, %state : tensor<3xf32>, tensor<3xui64>
}
