// RUN: treadle-opt %s --split-input-file --verify-diagnostics

graph.graph {
  // expected-error @+1 {{expected only nodes, inputs and outputs in a graph}}
  %graph_c1 = treadle.constant dense<1> : tensor<i32>
}

// -----

graph.graph {
  %0 = graph.node "NoOp" "graph_c2" -> 0
  // expected-error @+1 {{two nodes are named 'graph_c2'}}
  %1 = graph.node "NoOp" "graph_c2" -> 0
}

// -----

// expected-error @+1 {{expected data arguments, nodes and then a return}}
graph.function @function_c1 {
^bb0(%x: f32):
  graph.return
}

// -----

graph.graph {
  %x:3 = graph.node "Split" "x" -> 2
  graph.input "graph_c3" %x#0
  // expected-error @+1 {{two inputs are named 'graph_c3'}}
  graph.input "graph_c3" %x#1
}

// -----

graph.graph {
  %x:3 = graph.node "Split" "x" -> 2
  graph.input "first" %x#0
  // expected-error @+1 {{the input 'graph_c3' feeds the tensor of another input}}
  graph.input "graph_c3" %x#0
}

// -----

graph.graph {
  %x:3 = graph.node "Split" "x" -> 2
  graph.output "graph_c3" %x#0
  // expected-error @+1 {{two outputs are named 'graph_c3'}}
  graph.output "graph_c3" %x#1
}

// -----

graph.graph {
  %x:3 = graph.node "Split" "x" -> 2
  // expected-error @+1 {{expected a tensor type of rank 1, as that many sizes have names}}
  graph.input "input_c1" %x#0 as tensor<?x3xf32> sizes ["batch"]
}

// -----

graph.graph {
  %x:3 = graph.node "Split" "x" -> 2
  // expected-error @+1 {{expected a tensor type of rank 1, as that many sizes have names}}
  graph.output "output_c1" %x#0 sizes ["batch"]
}
