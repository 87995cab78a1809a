// The producers of both operands, and the consumer, join the op's kernel.
// RUN: example-opt %s --treadle-fuse | FileCheck %s --check-prefix=FUSED
// FUSED: treadle.fusion
// FUSED: treadle.add
// FUSED: example.solve
// FUSED-NEXT: treadle.neg
// FUSED-NEXT: treadle.yield
// FUSED-NEXT: }
// FUSED-NEXT: return

// The diagonal is x + 4, and the right-hand side is x + 1. The values are those
// of numpy.linalg.solve, negated, to four digits.
// RUN: example-run < %s | FileCheck %s
// RUN: env TREADLE_STRATEGY=example.thomas example-run < %s | FileCheck %s
// RUN: %if cuda %{ example-run cuda < %s | FileCheck %s %}
// CHECK: partitions: 1
// CHECK-NEXT: -0.1778{{[0-9]*}} -0.2885{{[0-9]*}} -0.3792{{[0-9]*}} -0.4357{{[0-9]*}} -0.5705{{[0-9]*}}
// CHECK-SAME: -0.6024{{[0-9]*}} -0.5780{{[0-9]*}} -0.6166{{[0-9]*}} -0.6386{{[0-9]*}} -0.7201{{[0-9]*}}
// CHECK-SAME: -0.7355{{[0-9]*}} -0.7027{{[0-9]*}} -0.7226{{[0-9]*}} -0.7343{{[0-9]*}} -0.7925{{[0-9]*}}

func.func @main(%x: tensor<3x5xf32>) -> tensor<3x5xf32> {
  %one = treadle.constant dense<1.0> : tensor<3x5xf32>
  %four = treadle.constant dense<4.0> : tensor<3x5xf32>
  %diagonal = treadle.add %x, %four : tensor<3x5xf32>
  %rhs = treadle.add %x, %one : tensor<3x5xf32>
  %solution = example.solve %diagonal, %rhs : tensor<3x5xf32>
  %negated = treadle.neg %solution : tensor<3x5xf32>
  return %negated : tensor<3x5xf32>
}
