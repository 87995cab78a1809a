// RUN: treadle-opt %s --convert-stablehlo-to-treadle --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @layouts
// CHECK: %[[IN:.*]] = treadle.transpose %arg0 {{.*}}tensor<3x4x2xf32>
// CHECK: %[[OUT:.*]] = treadle.external_call "mine" (%[[IN]])
// CHECK-SAME: treadle.layouts = array<i64: 0, 2, 1, 0, 1>
// CHECK-SAME: -> tensor<6x5xf32>
// CHECK: treadle.transpose %[[OUT]] {{.*}}tensor<5x6xf32>
func.func @layouts(%x: tensor<2x3x4xf32>) -> tensor<5x6xf32> {
  %y = stablehlo.custom_call @mine(%x) {
    operand_layouts = [dense<[0, 2, 1]> : tensor<3xindex>], result_layouts = [dense<[0, 1]> : tensor<2xindex>]
  } : (tensor<2x3x4xf32>) -> tensor<5x6xf32>
  return %y : tensor<5x6xf32>
}

// -----

// CHECK-LABEL: @attributes
// CHECK: config = {"a/" = "", "a/b" = array<ui8: 3, 3>, "a/c/" = "", d = array<i1: true, false>, e = array<i32: 1>}
// CHECK: config = {config = "opaque"}
func.func @attributes() {
  stablehlo.custom_call @mine() {api_version = 4 : i32, has_side_effect = true, backend_config = {
    a = {b = dense<3> : tensor<2xui8>, c = {}}, d = dense<[true, false]> : tensor<2xi1>, e = array<i32: 1>}} : () -> ()
  stablehlo.custom_call @mine() {has_side_effect = true, backend_config = "opaque"} : () -> ()
  return
}

// -----

// CHECK-LABEL: @tuples_and_tokens
// CHECK: aliases = array<i64: -1, 2>, config = {treadle.tokens = array<i64: 0, 3>}, has_effects
func.func @tuples_and_tokens(%t: !stablehlo.token, %x: tuple<tensor<i32>, tensor<f32>>) -> tensor<f32> {
  %u, %y = stablehlo.custom_call @mine(%t, %x) {output_operand_aliases = [
    #stablehlo.output_operand_alias<output_tuple_indices = [1], operand_index = 1, operand_tuple_indices = [1]>]
  } : (!stablehlo.token, tuple<tensor<i32>, tensor<f32>>) -> (!stablehlo.token, tensor<f32>)
  return %y : tensor<f32>
}

// -----

// The second batch dimension is not the second in memory.
// CHECK-LABEL: @batch
// CHECK: batch_rank = 1
func.func @batch(%x: tensor<2x3x4xf32>) -> tensor<2x3xf32> {
  %y = stablehlo.custom_call @mine(%x) {
    mhlo.frontend_attributes = {num_batch_dims = "2"}, operand_layouts = [dense<[1, 2, 0]> : tensor<3xindex>]
  } : (tensor<2x3x4xf32>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

// -----

func.func @main(%x: tensor<2x3xf32>) {
  // expected-error @below {{expected 'operand_layouts' to order the dimensions of}}
  stablehlo.custom_call @mine(%x) {operand_layouts = [dense<[1, 1]> : tensor<2xindex>]} : (tensor<2x3xf32>) -> ()
  return
}

// -----

func.func @main(%x: tensor<f32>) {
  // expected-error @below {{expected each alias to name an operand, and a result of its own}}
  %y = stablehlo.custom_call @mine(%x) {output_operand_aliases = [
    #stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 1, operand_tuple_indices = []>]
  } : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @main(%x: tensor<2xf32>) {
  // expected-error @below {{expected an operand to give the shape of each result of 'mine'}}
  %y = stablehlo.custom_call @mine(%x) : (tensor<2xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @main() {
  // expected-error @below {{does not support an attribute with the name 'a/b'}}
  stablehlo.custom_call @mine() {backend_config = {"a/b" = 1}} : () -> ()
  return
}

// -----

func.func @main() {
  // expected-error @below {{calls 'treadle.all_reduce', whose name is reserved}}
  stablehlo.custom_call @treadle.all_reduce() : () -> ()
  return
}

// -----

func.func @main() {
  // expected-error @below {{calls 'mine' with computations, which is not supported}}
  stablehlo.custom_call @mine() {called_computations = [@main]} : () -> ()
  return
}

// -----

func.func @main(%x: tensor<2xf32>) {
  %shape = stablehlo.constant dense<2> : tensor<1xi32>
  // expected-error @below {{to name each of the last operands once, but got [0]}}
  %0 = stablehlo.custom_call @mine(%shape, %x) {indices_of_shape_operands = dense<0> : tensor<1xi64>}
      : (tensor<1xi32>, tensor<2xf32>) -> tensor<?xf32>
  return
}
