!head = tensor<256x32xf16>
!scores = tensor<256x256xf16>
func.func @main(%q: !head, %k: !head, %v: !head) -> !head {
  %lowest = treadle.constant dense<0xFC00> : tensor<f16>
  %zero = treadle.constant dense<0.0> : tensor<f16>
  %s = treadle.contract %q [0, 2], %k [1, 2] -> [0, 1] : (!head, !head) -> !scores
  %max = treadle.reduce (%s) inits (%lowest) dimensions [1] : (!scores, tensor<f16>) -> tensor<256xf16>
      body(%a: tensor<f16>, %b: tensor<f16>) {
    %0 = treadle.max %a, %b : tensor<f16>
    treadle.yield %0 : tensor<f16>
  }
  %maxima = treadle.broadcast %max dimensions [0] : tensor<256xf16> -> !scores
  %shifted = treadle.sub %s, %maxima : !scores
  %exp = treadle.exp %shifted : !scores
  %sum = treadle.reduce (%exp) inits (%zero) dimensions [1] : (!scores, tensor<f16>) -> tensor<256xf16>
      body(%a: tensor<f16>, %b: tensor<f16>) {
    %0 = treadle.add %a, %b : tensor<f16>
    treadle.yield %0 : tensor<f16>
  }
  %sums = treadle.broadcast %sum dimensions [0] : tensor<256xf16> -> !scores
  %weights = treadle.div %exp, %sums : !scores
  %result = treadle.contract %weights [0, 2], %v [2, 1] -> [0, 1] : (!scores, !head) -> !head
  return %result : !head
}
