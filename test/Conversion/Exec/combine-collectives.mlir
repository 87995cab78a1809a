// RUN: treadle-opt %s --treadle-combine-collectives --split-input-file | FileCheck %s
// Under a limit, a call takes a sixteenth of it, and the smallest pair here has 32 bytes.
// RUN: treadle-opt %s --treadle-combine-collectives=arena-limit=511 --split-input-file | not grep '"treadle.all_'
// RUN: treadle-opt %s --treadle-combine-collectives=arena-limit=512 --split-input-file | grep '"treadle.all_reduce'

module attributes {treadle.replicas = 2} {
// The product moves above the call, and the negation stays below it.
// CHECK-LABEL: @independent
// CHECK-NEXT: %[[PRODUCT:.*]] = treadle.mul
// CHECK-NEXT: %[[BOTH:.*]]:2 = treadle.external_call "treadle.all_reduce" (%arg0, %[[PRODUCT]])
// CHECK-SAME: aliases = array<i64: 0, 1>
// CHECK-NEXT: treadle.neg %[[BOTH]]#0
// CHECK-NEXT: treadle.all_reduce max
func.func @independent(%x: tensor<3xf32>, %y: tensor<5xi32>) -> (tensor<3xf32>, tensor<5xi32>, tensor<3xf32>) {
  %0 = treadle.all_reduce add %x groups [[0, 1]] : tensor<3xf32>
  %1 = treadle.neg %0 : tensor<3xf32>
  %2 = treadle.all_reduce max %x groups [[0, 1]] : tensor<3xf32>
  %3 = treadle.mul %y, %y : tensor<5xi32>
  %4 = treadle.all_reduce add %3 groups [[0, 1]] : tensor<5xi32>
  return %1, %4, %2 : tensor<3xf32>, tensor<5xi32>, tensor<3xf32>
}

// CHECK-LABEL: @dependent_or_behind_an_effect
// CHECK-COUNT-2: treadle.all_reduce add
// CHECK-NEXT: treadle.external_call "print"
// CHECK-NEXT: treadle.all_reduce add
func.func @dependent_or_behind_an_effect(%x: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %0 = treadle.all_reduce add %x groups [[0, 1]] : tensor<3xf32>
  %1 = treadle.all_reduce add %0 groups [[0, 1]] : tensor<3xf32>
  treadle.external_call "print" (%x) {has_effects} : (tensor<3xf32>) -> ()
  %2 = treadle.all_reduce add %x groups [[0, 1]] : tensor<3xf32>
  return %1, %2 : tensor<3xf32>, tensor<3xf32>
}

// Two results have a little under 4 MiB in all, and then a little over.
// CHECK-LABEL: @gathers
// CHECK-NEXT: :2 = treadle.external_call "treadle.all_gather" (%arg0, %arg0)
// CHECK-COUNT-2: treadle.all_gather %arg1
func.func @gathers(%x: tensor<262139xf32>, %y: tensor<262147xf32>) {
  %0 = treadle.all_gather %x dimension 0 groups [[0, 1]] : tensor<262139xf32> -> tensor<524278xf32>
  %1 = treadle.all_gather %x dimension 0 groups [[0, 1]] : tensor<262139xf32> -> tensor<524278xf32>
  %2 = treadle.all_gather %y dimension 0 groups [[0, 1]] : tensor<262147xf32> -> tensor<524294xf32>
  %3 = treadle.all_gather %y dimension 0 groups [[0, 1]] : tensor<262147xf32> -> tensor<524294xf32>
  return
}

// Five arrays of 40 MB take three calls.
// CHECK-LABEL: @large_sums
// CHECK-COUNT-2: treadle.all_reduce add
// CHECK-NEXT: :3 = treadle.external_call "treadle.all_reduce"
// CHECK-NEXT: return
func.func @large_sums(%x: tensor<10000019xf32>) {
  %0 = treadle.all_reduce add %x groups [[0, 1]] : tensor<10000019xf32>
  %1 = treadle.all_reduce add %x groups [[0, 1]] : tensor<10000019xf32>
  %2 = treadle.all_reduce add %x groups [[0, 1]] : tensor<10000019xf32>
  %3 = treadle.all_reduce add %x groups [[0, 1]] : tensor<10000019xf32>
  %4 = treadle.all_reduce add %x groups [[0, 1]] : tensor<10000019xf32>
  return
}
}

// -----

// Each device has a program of its own.
// CHECK-LABEL: @pinned
// CHECK-COUNT-2: treadle.all_reduce add
module attributes {treadle.partitions = 2, treadle.partition = 1} {
func.func @pinned(%x: tensor<3xf32>) {
  %0 = treadle.all_reduce add %x groups [[0, 1]] : tensor<3xf32>
  %1 = treadle.all_reduce add %x groups [[0, 1]] : tensor<3xf32>
  return
}
}
