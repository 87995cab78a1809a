// RUN: treadle-opt %s --split-input-file --treadle-check-program --verify-diagnostics

func.func @main(%x: tensor<8x3xf32> {treadle.least_shape = array<i64: 1, 3>}, %sizes: tensor<1xi64>)
    -> (tensor<8x3xf32> {treadle.least_shape = array<i64: 0, 3>, treadle.name = "y"}, tensor<1xi64>)
    attributes {treadle.equal_sizes = array<i64: 0>} {
  return %x, %sizes : tensor<8x3xf32>, tensor<1xi64>
}

// -----

// expected-error @below {{expected the least shape of argument 0 to be within 'tensor<8xf32>', but got array<i64: 9>}}
func.func @main(%x: tensor<8xf32> {treadle.least_shape = array<i64: 9>}, %sizes: tensor<1xi64>) {
  return
}

// -----

// expected-error @below {{expected the last result to list the 1 dynamic sizes, as 'tensor<1xi64>', but got 'tensor<8xf32>'}}
func.func @main(%x: tensor<8xf32>) -> (tensor<8xf32> {treadle.least_shape = array<i64: 1>}) {
  return %x : tensor<8xf32>
}

// -----

// expected-error @below {{argument 0 has dynamic sizes, so it cannot have 'treadle.weight'}}
func.func @main(%x: tensor<8xf32> {treadle.least_shape = array<i64: 1>, treadle.weight = tensor<8xf32>}, %sizes: tensor<1xi64>) {
  return
}

// -----

// expected-error @below {{result 0 has dynamic sizes, so argument 0 cannot alias it}}
func.func @main(%x: tensor<8xf32> {treadle.aliases = 0}, %sizes: tensor<1xi64>)
    -> (tensor<8xf32> {treadle.least_shape = array<i64: 1>}, tensor<1xi64>) {
  return %x, %sizes : tensor<8xf32>, tensor<1xi64>
}

// -----

// expected-error @below {{to give each of the 2 dynamic sizes its own position or an earlier one, but got array<i64: 1, 1>}}
func.func @main(%x: tensor<8x8xf32> {treadle.least_shape = array<i64: 1, 1>}, %sizes: tensor<2xi64>)
    attributes {treadle.equal_sizes = array<i64: 1, 1>} {
  return
}

// -----

module attributes {treadle.partitions = 2} {
  // expected-error @below {{a program whose arguments have dynamic sizes cannot be divided between devices}}
  func.func @main(%x: tensor<8xf32> {treadle.least_shape = array<i64: 1>}, %sizes: tensor<1xi64>) {
    return
  }
}

// -----

// expected-error @below {{expected the weight of argument 0 to have the size of 'tensor<8xf32>', but got tensor<9xf32>}}
func.func @main(%x: tensor<8xf32> {treadle.weight = tensor<9xf32>}) {
  return
}

// -----

// expected-error @below {{argument 0 is a weight, so it cannot be donated}}
func.func @main(%x: tensor<8xf32> {treadle.weight = tensor<8xf32>, treadle.aliases = 0}) -> tensor<8xf32> {
  return %x : tensor<8xf32>
}

// -----

// expected-error @below {{two results have the name "y"}}
func.func @main(%x: tensor<f32>) -> (tensor<f32> {treadle.name = "y"}, tensor<f32> {treadle.name = "y"}) {
  return %x, %x : tensor<f32>, tensor<f32>
}
