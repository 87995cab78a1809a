// RUN: treadle-opt %s --split-input-file --verify-diagnostics

func.func @external_call_c1(%x: tensor<f32>) {
  // expected-error @below {{expected aliases to have length 1, but got [0, -1] (external_call_c1)}}
  %r = treadle.external_call "f" (%x) {aliases = array<i64: 0, -1>} : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @external_call_c2(%x: tensor<f32>) {
  // expected-error @below {{but got [0, 0] (external_call_c2)}}
  %r:2 = treadle.external_call "f" (%x) {aliases = array<i64: 0, 0>} : (tensor<f32>) -> (tensor<f32>, tensor<f32>)
  return
}

// -----

func.func @external_call_c3(%x: tensor<f32>) {
  // expected-error @below {{expected an aliased operand to be (tensor<i32>), but got (tensor<f32>) (external_call_c3)}}
  %r = treadle.external_call "f" (%x) {aliases = array<i64: 0>} : (tensor<f32>) -> tensor<i32>
  return
}

// -----

func.func @external_call_c4() {
  // expected-error @below {{expected "sizes" to be a string, a number or an array of numbers, but got [1, 2] (external_call_c4)}}
  treadle.external_call "f" () {config = {sizes = [1, 2]}} : () -> ()
  return
}

// -----

func.func @external_call_c5(%x: tensor<2xf32>) {
  // expected-error @below {{expected a declared type with the sizes of its operands and results}}
  treadle.external_call "f" (%x) {declared_type = (tensor<2xcomplex<f32>>) -> ()} : (tensor<2xf32>) -> ()
  return
}
