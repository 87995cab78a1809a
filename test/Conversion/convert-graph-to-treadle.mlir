// RUN: treadle-opt %s --split-input-file --verify-diagnostics --mlir-print-debuginfo --mlir-print-local-scope \
// RUN:   --convert-graph-to-treadle='arguments=tensor<4x2xf32> partitions=100' | FileCheck %s

// CHECK-LABEL: func.func @main
// CHECK-NEXT: treadle.constant {{.*}} loc("G5_first (Relu)"
// CHECK-NEXT: treadle.max {{.*}} loc("G5_first (Relu)"
// CHECK-NEXT: treadle.neg {{.*}} loc("G5_call/inner (Neg)"
// CHECK-NEXT: treadle.exp {{.*}} loc("G5_last (Exp)"
graph.function @main {
^bb0(%x: !graph.data):
  %a:2 = graph.node "Relu" "G5_first" (%x) -> 1
  %b:2 = graph.node "f" "G5_call" (%a#0) -> 1
  %c:2 = graph.node "Exp" "G5_last" (%b#0) -> 1
  graph.return (%c#0)
}
graph.function @f {
^bb0(%x: !graph.data):
  %y:2 = graph.node "Neg" "inner" (%x) -> 1
  graph.return (%y#0)
}

// -----

// A sharding covers all of its node, and neither the next node nor a callee.
// CHECK-LABEL: func.func @main
// CHECK-COUNT-2: {treadle.sharding = [#treadle.sharding<device 1>]} {{.*}} loc("G6_pinned
// CHECK-NEXT: treadle.exp %{{[0-9]+}} : {{.*}} loc("G7_free
// CHECK-NEXT: treadle.neg %{{[0-9]+}} : {{.*}} loc("G6_call/inner
// CHECK-NEXT: treadle.reshape {{.*}}<device 2>{{.*}} loc("G6_call (f)
graph.function @main {
^bb0(%x: !graph.data):
  %a:2 = graph.node "Relu" "G6_pinned" (%x) {_XlaSharding = "\08\01\1a\01\01\22\01\01"} -> 1
  %b:2 = graph.node "Exp" "G7_free" (%a#0) -> 1
  %c:2 = graph.node "f" "G6_call" (%b#0) on "/device:TPU_REPLICATED_CORE:2" -> 1
  graph.return (%c#0)
}
graph.function @f {
^bb0(%x: !graph.data):
  %y:2 = graph.node "Neg" "inner" (%x) -> 1
  graph.return (%y#0)
}

// -----

// CHECK-LABEL: func.func @main
// CHECK-NEXT: <device 3>{{.*}} loc("G9_attribute_wins
// CHECK-NEXT: <device 4>{{.*}} loc("G9_core
// CHECK-NEXT: treadle.neg %arg0 : {{.*}} loc("G9_gpu
// CHECK-NEXT: treadle.neg %arg0 : {{.*}} loc("G9_cpu
// CHECK-NEXT: treadle.neg %arg0 : {{.*}} loc("G9_any_core
// CHECK-NEXT: <replicated>{{.*}} loc("G10_empty
// CHECK-NEXT: <device 6>{{.*}} loc("G10_assigned
// CHECK-NEXT: treadle.reshape {{.*}}["axis0" = 2]>, [{"axis0"}, {}]>{{.*}} loc("G10_op
// CHECK-NEXT: <device 55>{{.*}} loc("G11_in_range
graph.function @main {
^bb0(%x: !graph.data):
  %0:2 = graph.node "Neg" "G9_attribute_wins" (%x) on "/device:REPLICATED_CORE:4" {_XlaSharding = "{maximal device=3}"} -> 1
  %1:2 = graph.node "Neg" "G9_core" (%x) on "/device:A_REPLICATED_CORE_B:4" -> 1
  %2:2 = graph.node "Neg" "G9_gpu" (%x) on "/device:GPU:1" -> 1
  %3:2 = graph.node "Neg" "G9_cpu" (%x) on "/cpu:0" -> 1
  %4:2 = graph.node "Neg" "G9_any_core" (%x) on "/device:TPU_REPLICATED_CORE:*" -> 1
  %5:2 = graph.node "Neg" "G10_empty" (%x) {_XlaSharding = ""} -> 1
  %6:2 = graph.node "Neg" "G10_assigned" (%x) on "/device:REPLICATED_CORE:5" assigned "/device:REPLICATED_CORE:6" -> 1
  %7:2 = graph.node "XlaSharding" "G10_op" (%x) {_XlaSharding = "", sharding = "{devices=[2,1]0,1}"} -> 1
  %8:2 = graph.node "Neg" "G11_in_range" (%x) on "/device:REPLICATED_CORE:55" -> 1
  graph.return
}

// -----

// CHECK-LABEL: func.func @main
// CHECK: %[[FIRST:.*]] = treadle.reshape {{.*}}<device 1>]} : tensor<4x1xf32> -> tensor<4xf32>
// CHECK: %[[SECOND:.*]] = treadle.reshape {{.*}}<replicated>]} : tensor<4x1xf32> -> tensor<4xf32>
// CHECK: return %[[FIRST]], %[[SECOND]]
graph.function @main {
^bb0(%x: !graph.data):
  %y:3 = graph.node "Unpack" "G12_tuple" (%x) {_XlaSharding = "{{maximal device=1}, {replicated}}", axis = 1, num = 2} -> 2
  graph.return (%y#0, %y#1)
}

// -----

graph.function @main {
^bb0(%x: !graph.data):
  // expected-error @+1 {{expected a sharding for each of 2 outputs, but got 1}}
  %y = graph.node "Unpack" "G12_short" (%x) {_XlaSharding = "\08\02\2a\00", axis = 1, num = 2} -> 0
  graph.return
}

// -----

// The sharding is read before the node's own fault can show.
graph.function @main {
^bb0(%x: !graph.data):
  // expected-error @+1 {{attribute '_XlaSharding': the bytes are not an OpSharding}}
  %y = graph.node "Cast" "G6_G9_undecodable" (%x) on "bad" {_XlaSharding = "\ff"} -> 0
  graph.return
}

// -----

graph.function @main {
^bb0(%x: !graph.data):
  // expected-error @+1 {{but got 'CPU:0'}}
  %y = graph.node "Neg" "G9_bad_device" (%x) on "CPU:0" {_XlaSharding = ""} -> 0
  graph.return
}

// -----

graph.function @main {
^bb0(%x: !graph.data):
  // expected-error @+1 {{expected a sharding over 100 partitions, but it names partition 100}}
  %y = graph.node "Neg" "G11_core" (%x) on "/device:REPLICATED_CORE:100" -> 0
  graph.return
}

// -----

graph.function @main {
^bb0(%x: !graph.data):
  // expected-error @+1 {{but it names partition 101}}
  %y = graph.node "Neg" "G11_attribute" (%x) {_XlaSharding = "{devices=[2,1]0,101}"} -> 0
  graph.return
}

// -----

graph.function @main {
^bb0(%x: !graph.data):
  // expected-error @+1 {{expected a sharding of the rank of 'tensor<4x2xf32>', but got one of rank 1}}
  %y = graph.node "Neg" "G14_rank" (%x) {_XlaSharding = "{devices=[2]0,1}"} -> 0
  graph.return
}

// -----

// A loop carries only what changes.
// CHECK-LABEL: func.func @main
// CHECK: treadle.while (%arg0) : (tensor<4x2xf32>) -> tensor<4x2xf32>
// CHECK: treadle.mul %{{.*}}, %arg0
graph.function @main {
^bb0(%x: !graph.data):
  %y:3 = graph.node "While" "loop" (%x, %x) {cond = #graph.callee<"cond", {}>, body = #graph.callee<"body", {}>} -> 2
  graph.return (%y#0, %y#1)
}
graph.function @cond {
^bb0(%a: !graph.data, %b: !graph.data):
  %y:2 = graph.node "L2Loss" "y" (%a) -> 1
  graph.return (%y#0)
}
graph.function @body {
^bb0(%a: !graph.data, %b: !graph.data):
  %y:2 = graph.node "Mul" "y" (%a, %b) -> 1
  graph.return (%y#0, %b)
}

// -----

// A shape may come from a scatter. Two updates meet at 1, and those at -1 and 3 are dropped.
// CHECK-LABEL: func.func @main
// CHECK-SAME: -> tensor<1x4x2xf32>
graph.function @main {
^bb0(%x: !graph.data):
  %ids:2 = graph.node "Const" "ids" () {value = dense<[1, -1, 0, 2, 3, 1]> : tensor<6xi32>} -> 1
  %terms:2 = graph.node "Const" "terms" () {value = dense<[3, 7, 1, 2, 9, 1]> : tensor<6xi32>} -> 1
  %count:2 = graph.node "Const" "count" () {value = dense<3> : tensor<i32>} -> 1
  %shape:2 = graph.node "UnsortedSegmentSum" "shape" (%terms#0, %ids#0, %count#0) -> 1
  %y:2 = graph.node "Reshape" "y" (%x, %shape#0) -> 1
  graph.return (%y#0)
}
