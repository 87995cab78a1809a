// RUN: treadle-opt %s --treadle-cpu-call-routines | FileCheck %s

!long = tensor<1031x1xf32>
!short = tensor<97x1xf32>

// CHECK-LABEL: @short_row(
// CHECK-NEXT: treadle.sort
func.func @short_row(%x: tensor<4093xi32>) -> tensor<4093xi32> {
  %r = treadle.sort (%x) dimension 0 : (tensor<4093xi32>) -> tensor<4093xi32>
      comparator(%a: tensor<i32>, %b: tensor<i32>) {
    %first = treadle.compare gt %a, %b : tensor<i32>
    treadle.yield %first : tensor<i1>
  }
  return %r : tensor<4093xi32>
}

// CHECK-LABEL: @long_row(
// CHECK: treadle.external_call "treadle.radix_sort" {{.*}}descending = true
func.func @long_row(%x: tensor<4099xi32>) -> tensor<4099xi32> {
  %r = treadle.sort (%x) dimension 0 : (tensor<4099xi32>) -> tensor<4099xi32>
      comparator(%a: tensor<i32>, %b: tensor<i32>) {
    %first = treadle.compare gt %a, %b : tensor<i32>
    treadle.yield %first : tensor<i1>
  }
  return %r : tensor<4099xi32>
}

// Floats that are not compared in total order have no integer key.
// CHECK-LABEL: @floats(
// CHECK-NEXT: treadle.sort
func.func @floats(%x: tensor<4099xf32>) -> tensor<4099xf32> {
  %r = treadle.sort (%x) dimension 0 : (tensor<4099xf32>) -> tensor<4099xf32>
      comparator(%a: tensor<f32>, %b: tensor<f32>) {
    %first = treadle.compare gt %a, %b : tensor<f32>
    treadle.yield %first : tensor<i1>
  }
  return %r : tensor<4099xf32>
}

// CHECK-LABEL: @top_of_few(
// CHECK-NEXT: treadle.sort
func.func @top_of_few(%x: tensor<2111xi32>) -> tensor<17xi32> {
  %r = treadle.sort (%x) dimension 0 : (tensor<2111xi32>) -> tensor<17xi32>
      comparator(%a: tensor<i32>, %b: tensor<i32>) {
    %first = treadle.compare gt %a, %b : tensor<i32>
    treadle.yield %first : tensor<i1>
  }
  return %r : tensor<17xi32>
}

// CHECK-LABEL: @top_of_many(
// CHECK: treadle.external_call "treadle.top_k" {{.*}} -> (tensor<1x17xi32>, tensor<1x17xi32>)
func.func @top_of_many(%x: tensor<2113xi32>) -> tensor<17xi32> {
  %r = treadle.sort (%x) dimension 0 : (tensor<2113xi32>) -> tensor<17xi32>
      comparator(%a: tensor<i32>, %b: tensor<i32>) {
    %first = treadle.compare gt %a, %b : tensor<i32>
    treadle.yield %first : tensor<i1>
  }
  return %r : tensor<17xi32>
}

// CHECK-LABEL: @few_pieces(
// CHECK: treadle.concatenate %
func.func @few_pieces(%x: !long) -> tensor<1031x7xf32> {
  %r = treadle.concatenate %x, %x, %x, %x, %x, %x, %x dimension 1
      : (!long, !long, !long, !long, !long, !long, !long) -> tensor<1031x7xf32>
  return %r : tensor<1031x7xf32>
}

// CHECK-LABEL: @many_pieces(
// CHECK: treadle.external_call "treadle.concatenate" {{.*}}rows = 1031
func.func @many_pieces(%x: !long) -> tensor<1031x8xf32> {
  %r = treadle.concatenate %x, %x, %x, %x, %x, %x, %x, %x dimension 1
      : (!long, !long, !long, !long, !long, !long, !long, !long) -> tensor<1031x8xf32>
  return %r : tensor<1031x8xf32>
}

// CHECK-LABEL: @small_pieces(
// CHECK: treadle.concatenate %
func.func @small_pieces(%x: !short) -> tensor<97x8xf32> {
  %r = treadle.concatenate %x, %x, %x, %x, %x, %x, %x, %x dimension 1
      : (!short, !short, !short, !short, !short, !short, !short, !short) -> tensor<97x8xf32>
  return %r : tensor<97x8xf32>
}

// CHECK-LABEL: @computed_pieces(
// CHECK: treadle.concatenate %
func.func @computed_pieces(%x: !long) -> tensor<1031x8xf32> {
  %y = treadle.exp %x : !long
  %r = treadle.concatenate %y, %y, %y, %y, %y, %y, %y, %y dimension 1
      : (!long, !long, !long, !long, !long, !long, !long, !long) -> tensor<1031x8xf32>
  return %r : tensor<1031x8xf32>
}
