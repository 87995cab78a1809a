// test/Python/execution/test_attention.py has the other forms, and the backward pass.

// RUN: treadle-opt %S/Inputs/attention.mlir --treadle-cuda-fuse-attention | FileCheck %s
// CHECK-LABEL: @main
// CHECK-NEXT: %[[ALL:.*]]:3 = treadle.fusion (%arg0, %arg1, %arg2)
// CHECK-SAME: -> (tensor<256xf16>, tensor<256xf16>, tensor<256x32xf16>)
// CHECK: treadle.contract
// CHECK-COUNT-2: treadle.reduce
// CHECK: treadle.contract
// CHECK-NEXT: treadle.yield
// CHECK-NEXT: }
// CHECK-NEXT: return %[[ALL]]#2

// A shorter side, or a head that is wider than a side, leaves the ops alone.
// RUN: sed 's/256/61/g' %S/Inputs/attention.mlir | treadle-opt --treadle-cuda-fuse-attention | FileCheck %s --check-prefix=NONE
// RUN: sed 's/256/67/g; s/32/71/g' %S/Inputs/attention.mlir | treadle-opt --treadle-cuda-fuse-attention \
// RUN:   | FileCheck %s --check-prefix=NONE
// So does a head whose accumulators no thread could hold.
// RUN: sed 's/256/1024/g; s/32/277/g' %S/Inputs/attention.mlir | treadle-opt --treadle-cuda-fuse-attention \
// RUN:   | FileCheck %s --check-prefix=NONE
// NONE-NOT: treadle.fusion

// Only a GPU has a kernel for such a fusion.
// RUN: treadle-opt %S/Inputs/attention.mlir --treadle-cuda-fuse-attention | not treadle-compile - -o %t 2>&1 \
// RUN:   | FileCheck %s --check-prefix=CPU
// CPU: error: 'treadle.contract' op is not supported inside 'treadle.fusion'
