// RUN: treadle-opt %s --split-input-file --verify-diagnostics

func.func @elementwise_c1(%x: tensor<4xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{requires the same type for all operands and results}}
  %r = "treadle.add"(%x, %y) : (tensor<4xf32>, tensor<3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @elementwise_c2(%x: tensor<4xi32>) {
  // expected-error @below {{operand #0 must be tensor of floats or complex numbers, of static shape, but got 'tensor<4xi32>'}}
  %r = treadle.exp %x : tensor<4xi32>
  return
}

// -----

func.func @elementwise_c2(%x: tensor<4xf32>) {
  // expected-error @below {{operand #0 must be tensor of booleans or integers, of static shape, but got 'tensor<4xf32>'}}
  %r = treadle.and %x, %x : tensor<4xf32>
  return
}

// -----

func.func @elementwise_c2(%x: tensor<4xi1>) {
  // expected-error @below {{operand #0 must be tensor of numbers, of static shape, but got 'tensor<4xi1>'}}
  %r = treadle.sub %x, %x : tensor<4xi1>
  return
}

// -----

func.func @elementwise_c2(%x: tensor<4xi1>) {
  // expected-error @below {{operand #0 must be tensor of integers, of static shape, but got 'tensor<4xi1>'}}
  %r = treadle.shift_left %x, %x : tensor<4xi1>
  return
}

// -----

func.func @dynamic_shape(%x: tensor<?xf32>) {
  // expected-error @below {{operand #0 must be tensor of a supported element type, of static shape, but got 'tensor<?xf32>'}}
  %r = treadle.add %x, %x : tensor<?xf32>
  return
}

// -----

func.func @odd_width(%x: tensor<4xi7>) {
  // expected-error @below {{operand #0 must be tensor of a supported element type, of static shape, but got 'tensor<4xi7>'}}
  %r = treadle.add %x, %x : tensor<4xi7>
  return
}

// -----

func.func @too_many_elements(%x: tensor<4294967296x4294967296xf32>) {
  // expected-error @below {{operand #0 must be tensor of a supported element type, of static shape, but got 'tensor<4294967296x4294967296xf32>'}}
  %r = treadle.add %x, %x : tensor<4294967296x4294967296xf32>
  return
}

// -----

func.func @is_finite_c1(%x: tensor<4xf32>) {
  // expected-error @below {{failed to verify that result is booleans of the shape of input}}
  %r = "treadle.is_finite"(%x) : (tensor<4xf32>) -> tensor<3xi1>
  return
}

// -----

func.func @compare_c1(%x: tensor<4xf32>, %y: tensor<4xf64>) {
  // expected-error @below {{failed to verify that all of {lhs, rhs} have same type}}
  %r = "treadle.compare"(%x, %y) {direction = 0 : i32} : (tensor<4xf32>, tensor<4xf64>) -> tensor<4xi1>
  return
}

// -----

func.func @compare_c2(%x: tensor<4xf32>, %y: tensor<4xf32>) {
  // expected-error @below {{failed to verify that result is booleans of the shape of lhs}}
  %r = "treadle.compare"(%x, %y) {direction = 0 : i32} : (tensor<4xf32>, tensor<4xf32>) -> tensor<i1>
  return
}

// -----

func.func @select_c1(%x: tensor<4xi1>, %y: tensor<4xf32>, %z: tensor<4xf64>) {
  // expected-error @below {{failed to verify that all of {on_true, on_false, result} have same type}}
  %r = "treadle.select"(%x, %y, %z) : (tensor<4xi1>, tensor<4xf32>, tensor<4xf64>) -> tensor<4xf32>
  return
}

// -----

func.func @select_c2(%x: tensor<i1>, %y: tensor<4xf32>, %z: tensor<4xf32>) {
  // expected-error @below {{failed to verify that condition is booleans of the shape of result}}
  %r = "treadle.select"(%x, %y, %z) : (tensor<i1>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @convert_c1(%x: tensor<4xf32>) {
  // expected-error @below {{failed to verify that all of {input, result} have same shape}}
  %r = treadle.convert %x
      : tensor<4xf32> -> tensor<2x2xi32>
  return
}

// -----

func.func @bitcast_c1(%x: tensor<4xf32>) {
  // expected-error @below {{failed to verify that all of {input, result} have same shape}}
  %r = treadle.bitcast %x
      : tensor<4xf32> -> tensor<2x2xi32>
  return
}

// -----

func.func @bitcast_c2(%x: tensor<4xf32>) {
  // expected-error @below {{failed to verify that all of {input, result} have same element width}}
  %r = treadle.bitcast %x
      : tensor<4xf32> -> tensor<4xi16>
  return
}

// -----

func.func @complex_c1(%x: tensor<4xf32>, %y: tensor<4xf64>) {
  // expected-error @below {{imag has the type of a part of result}}
  %r = "treadle.complex"(%x, %y) : (tensor<4xf32>, tensor<4xf64>) -> tensor<4xcomplex<f32>>
  return
}

// -----

func.func @part_c1(%z: tensor<4xcomplex<f32>>) {
  // expected-error @below {{result has the type of a part of input}}
  %r = "treadle.real"(%z) : (tensor<4xcomplex<f32>>) -> tensor<4xf64>
  return
}
