// RUN: treadle-opt %s | treadle-opt | FileCheck %s
// RUN: treadle-opt %s --emit-bytecode | treadle-opt | FileCheck %s

// CHECK: graph.graph {
graph.graph {
  // CHECK: graph.node "PartitionedCall" "y" (%[[X:.*]]) after (%[[C:.*]]) on "/cpu:0" assigned "/cpu:1" {f = #graph.callee<"f", {T = f32}>} -> 2
  %y:3 = graph.node "PartitionedCall" "y" (%x#0) after (%c#0) on "/cpu:0" assigned "/cpu:1" {f = #graph.callee<"f", {T = f32}>} -> 2
  // CHECK: %[[X]], %{{.*}} = graph.node "Placeholder" "x" {dtype = !graph.named<"resource">, shape = tensor<?x3x!graph.data>} -> 1
  %x:2 = graph.node "Placeholder" "x" {dtype = !graph.named<"resource">, shape = tensor<?x3x!graph.data>} -> 1
  // CHECK: %[[C]] = graph.node "Const" "c" {value = #graph.leading<dense<[1, 2]> : tensor<2xi32>, tensor<9xi32>>} -> 0
  %c = graph.node "Const" "c" {value = #graph.leading<dense<[1, 2]> : tensor<2xi32>, tensor<9xi32>>} -> 0
  // CHECK: graph.input "x:1" %[[X]] as tensor<?x3xf32> sizes ["batch", ""]
  graph.input "x:1" %x#0 as tensor<?x3xf32> sizes ["batch", ""]
  // CHECK: graph.output "x:1" %[[X]]
  graph.output "x:1" %x#0
}

// CHECK: graph.function @f defaults {T = i32} {
graph.function @f defaults {T = i32} {
^bb0(%x: !graph.data):
  // CHECK: {DstT = #graph.unbound<"T">}
  %y:2 = graph.node "Cast" "y" (%x) {DstT = #graph.unbound<"T">} -> 1
  // CHECK: graph.return (%{{.*}}, %arg0) after (%{{.*}})
  graph.return (%y#0, %x) after (%y#1)
}

// CHECK: (!graph.variable<none>, !graph.list<8 x tensor<?x3xf32>, grows = false>)
func.func private @types(!graph.variable<none>, !graph.list<8 x tensor<?x3xf32>, grows = false>)
