// Nothing verifies imported ops, so the conversion meets them in any state.
// RUN: treadle-opt %s --convert-stablehlo-to-treadle --split-input-file --verify-diagnostics

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{'stablehlo.add_v9' op is not supported}}
  %r = "vhlo.add_v9"(%x, %x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{'stablehlo.add' op expected 2 operands, but got 1}}
  %r = "vhlo.add_v1"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{'stablehlo.reduce' op expected at least 2 operands, but got 0}}
  %r = "vhlo.reduce_v1"() : () -> tensor<f32>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{'stablehlo.negate' op expected a result, but got none}}
  "vhlo.negate_v1"(%x) : (tensor<4xf32>) -> ()
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{'stablehlo.negate' op uses a value before it is defined}}
  %r = "vhlo.negate_v1"(%r) : (tensor<4xf32>) -> tensor<4xf32>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{requires the same type for all operands and results}}
  %r = "vhlo.negate_v1"(%x) : (tensor<4xf32>) -> tensor<5xf32>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{expected results (tensor<4xf32>), but got (tensor<i32>)}}
  %r = "vhlo.optimization_barrier_v1"(%x) : (tensor<4xf32>) -> tensor<i32>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{expected attribute 'permutation' to be a list of integers}}
  %r = "vhlo.transpose_v1"(%x) {permutation = "0"} : (tensor<4xf32>) -> tensor<4xf32>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{expected attribute 'permutation' to have at most 256 entries}}
  %r = "vhlo.transpose_v1"(%x) {permutation = dense<0> : tensor<1000000000000xi64>} : (tensor<4xf32>) -> tensor<4xf32>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{(transpose_c1)}}
  %r = "vhlo.transpose_v1"(%x) {permutation = dense<7> : tensor<1xi64>} : (tensor<4xf32>) -> tensor<4xf32>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{has the unknown direction 6}}
  %r = "vhlo.compare_v1"(%x, %x) {compare_type = 0, comparison_direction = 6} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{expected 2 regions, but got 0}}
  %r = "vhlo.while_v1"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{expected a region to end in a return}}
  %r = "vhlo.sort_v1"(%x) ({ ^bb0: }) {dimension = 0} : (tensor<4xf32>) -> tensor<4xf32>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{calls 'missing', which is not defined}}
  %r = "vhlo.call_v1"() {callee = "missing"} : () -> tensor<4xf32>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{expected arguments (tensor<4xf32>), but got ()}}
  %r = "vhlo.call_v1"() {callee = "main"} : () -> tensor<4xf32>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{expected a tuple with an element 0, but got (tensor<4xf32>)}}
  %r = "vhlo.get_tuple_element_v1"(%x) {index = 0} : (tensor<4xf32>) -> tensor<4xf32>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{expected the narrower type to have shape [4, 2], but got [8]}}
  %r = "vhlo.bitcast_convert_v1"(%x) : (tensor<4xf32>) -> tensor<8xi16>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

"vhlo.func_v1"() ({
^bb0(%x: tensor<4xf32>):
  // expected-error @below {{expected 'replica_groups' to hold numbers below 1, but got 1}}
  %r = "vhlo.all_reduce_v2"(%x) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<4xf32>) -> tensor<4xf32>
  "vhlo.return_v1"() : () -> ()
}) {sym_name = "main"} : () -> ()

// -----

module attributes {treadle.replicas = 0} {
  func.func @main(%x: tensor<4xf32>) {
    // expected-error @below {{expected 1 to 1048576 devices, but got 0}}
    %r = "vhlo.all_reduce_v2"(%x) : (tensor<4xf32>) -> tensor<4xf32>
    return
  }
}

// -----

func.func @main(%x: tensor<2147483648xf32>) {
  // expected-error @below {{expected a size that fits in i32, but got 2147483648}}
  %r = stablehlo.get_dimension_size %x, dim = 0 : (tensor<2147483648xf32>) -> tensor<i32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // expected-error @below {{expected a region to take tensors of known shapes}}
  %r = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<?xf32>):
    stablehlo.return
  }) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

// A gather from an empty tensor is valid, but has no value to give a shape.
func.func @main(%x: tensor<6xf32>) -> tensor<?xf32> {
  %empty = stablehlo.constant dense<> : tensor<0xi32>
  %index = stablehlo.constant dense<0> : tensor<1x1xi32>
  %shape = "stablehlo.gather"(%empty, %index) {
    dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = array<i64: 0>
  } : (tensor<0xi32>, tensor<1x1xi32>) -> tensor<1xi32>
  // expected-error @+1 {{has a size that depends on data, and that has no bound}}
  %r = stablehlo.dynamic_reshape %x, %shape : (tensor<6xf32>, tensor<1xi32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

func.func @main(%x: tensor<3x4xf32>, %i: tensor<5x0xi32>) -> tensor<3x0xf32> {
  // expected-error @below {{expected the indices to have the input's batch sizes}}
  %0 = "stablehlo.torch_index_select"(%x, %i) {dim = 1, batch_dims = 1} : (tensor<3x4xf32>, tensor<5x0xi32>) -> tensor<3x0xf32>
  return %0 : tensor<3x0xf32>
}
