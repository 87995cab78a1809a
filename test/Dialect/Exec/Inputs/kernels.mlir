// The kernels that the examples in docs/reference/exec.md take for granted.
exec.kernel @square(%x: tensor<8xf32>) {
  %r = treadle.fusion (%x) : (tensor<8xf32>) -> tensor<8xf32> body(%a: tensor<8xf32>) {
    %s = treadle.mul %a, %a : tensor<8xf32>
    treadle.yield %s : tensor<8xf32>
  }
  exec.return %r : tensor<8xf32>
}
exec.kernel @increment(%x: tensor<i32>) {
  %r = treadle.fusion (%x) : (tensor<i32>) -> tensor<i32> body(%a: tensor<i32>) {
    %s = treadle.add %a, %a : tensor<i32>
    treadle.yield %s : tensor<i32>
  }
  exec.return %r : tensor<i32>
}
exec.kernel @less(%x: tensor<i32>) {
  %r = treadle.fusion (%x) : (tensor<i32>) -> tensor<i1> body(%a: tensor<i32>) {
    %s = treadle.compare lt %a, %a : tensor<i32>
    treadle.yield %s : tensor<i1>
  }
  exec.return %r : tensor<i1>
}
