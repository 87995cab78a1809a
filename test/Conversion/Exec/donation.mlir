// RUN: treadle-opt %s --treadle-fuse --treadle-schedule --treadle-plan-buffers --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: exec.program @an_update_copies_nothing(%arg0: <type = tensor<64xf32>, aliases = 0>
// CHECK-SAME: arena 0
// CHECK-NEXT: exec.dispatch {{.*}} reads(%result0, {{.*}}) writes(%result0)
// CHECK-NEXT: }
func.func @an_update_copies_nothing(%x: tensor<64xf32> {treadle.aliases = 0}, %u: tensor<2xf32>, %i: tensor<i32>) -> tensor<64xf32> {
  %r = "treadle.dynamic_update_slice"(%x, %u, %i) : (tensor<64xf32>, tensor<2xf32>, tensor<i32>) -> tensor<64xf32>
  return %r : tensor<64xf32>
}

// CHECK-LABEL: @other_readers_go_first
// CHECK-SAME: arena 0
// CHECK-NEXT: exec.call "f" reads(%result0) writes(%result1)
// CHECK-NEXT: exec.dispatch {{.*}} reads(%result0) writes(%result0)
// CHECK-NEXT: }
func.func @other_readers_go_first(%x: tensor<64xf32> {treadle.aliases = 0}) -> (tensor<64xf32>, tensor<f32>) {
  %r = treadle.exp %x : tensor<64xf32>
  %s = treadle.external_call "f" (%x) : (tensor<64xf32>) -> tensor<f32>
  return %r, %s : tensor<64xf32>, tensor<f32>
}

// CHECK-LABEL: @an_unchanged_argument_stays
// CHECK-NEXT: }
func.func @an_unchanged_argument_stays(%x: tensor<64xf32> {treadle.aliases = 0}) -> tensor<64xf32> {
  return %x : tensor<64xf32>
}

// -----

// expected-error @below {{expected argument 1 to alias a result of its own among 1, but got 0}}
func.func @twice(%x: tensor<f32> {treadle.aliases = 0}, %y: tensor<f32> {treadle.aliases = 0}) -> tensor<f32> {
  return %x : tensor<f32>
}

// -----

// expected-error @below {{expected argument 1 to have the size of the result 'tensor<f32>' that it aliases, but got 'tensor<f64>'}}
func.func @size(%x: tensor<f32>, %y: tensor<f64> {treadle.aliases = 0}) -> tensor<f32> {
  return %x : tensor<f32>
}

// -----

// expected-error @below {{expected an order of the dimensions of 'tensor<2x3xf32>' in 'treadle.layout'}}
func.func @layout(%x: tensor<2x3xf32> {treadle.layout = array<i64: 1, 1>}) {
  return
}
