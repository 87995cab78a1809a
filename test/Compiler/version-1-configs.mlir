// In version 1, a collective's config was a string of 64-bit words: the reduction, the number of groups, their size, and
// each device. One that is cut short is refused, and not run with fewer groups.
// RUN: sed s/GROUPS/01/ %s | treadle-run - | FileCheck %s --check-prefix=WHOLE
// WHOLE: arr_0: f32[]
// WHOLE-NEXT: 3
// RUN: sed s/GROUPS/02/ %s | not treadle-run - 2>&1 | FileCheck %s --check-prefix=SHORT
// SHORT: 'treadle.all_reduce': expected the attribute

func.func @main() -> tensor<f32> {
  %x = treadle.constant dense<3.0> : tensor<f32>
  %sum = treadle.external_call "treadle.all_reduce" (%x) {has_effects, config =
      "\01\00\00\00\00\00\00\00\GROUPS\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00"}
      : (tensor<f32>) -> tensor<f32>
  return %sum : tensor<f32>
}
