graph.graph {
  %x:2 = graph.node "Placeholder" "x" {dtype = f32} -> 1
  %y:2 = graph.node "Neg" "y" (%x#0) -> 1
  graph.input "rows" %x#0 as tensor<?x3xf32> sizes ["batch", ""]
  graph.output "negated" %y#0 as tensor<?x3xf32>
}
