// RUN: treadle-opt %s --split-input-file --verify-diagnostics --treadle-place --treadle-propagate-shardings \
// RUN:   --treadle-partition --treadle-lower-collectives

#m = #treadle.mesh<"m", ["x" = 2]>

func.func @main(%a: tensor<8xf32>) -> tensor<8xf32> {
  // expected-note @below {{that operand has its sharding from here}}
  %0 = treadle.constrain %a <#m, [{"x"}]> : tensor<8xf32>
  %1 = treadle.neg %0 : tensor<8xf32>
  // expected-remark @below {{'treadle.external_call' is replicated along "x", which cannot cut dimension 0 of its operand 0}}
  %2 = treadle.external_call "f" (%1) : (tensor<8xf32>) -> tensor<8xf32>
  return %2 : tensor<8xf32>
}

// -----

module attributes {treadle.partitions = 2} {
  func.func @main(%a: tensor<8xf32>) -> tensor<8xf32> {
    // expected-error @below {{expected a sharding over 2 devices, but it names device 3}}
    %0 = treadle.constrain %a <#treadle.mesh<"m", ["x" = 4]>, [{"x"}]> : tensor<8xf32>
    return %0 : tensor<8xf32>
  }
}

// -----

module attributes {treadle.partitions = 2} {
  func.func @main(%a: tensor<8xf32>) -> tensor<8xf32> {
    // expected-error @below {{expected a sharding over 2 devices, but it names device 2}}
    %0 = treadle.neg %a {treadle.sharding = [#treadle.sharding<device 2>]} : tensor<8xf32>
    return %0 : tensor<8xf32>
  }
}

// -----

module attributes {treadle.partitions = 4} {
  func.func @main(%a: tensor<8xf32>) -> tensor<8xf32> {
    // expected-error @below {{expected a mesh of all 4 devices, but got one of 2}}
    %0 = treadle.constrain %a <#treadle.mesh<"m", ["x" = 2]>, [{"x"}]> : tensor<8xf32>
    return %0 : tensor<8xf32>
  }
}

// -----

module attributes {treadle.partitions = 2} {
  func.func @main(%a: tensor<8xf32>) -> tensor<8xf32> {
    // expected-error @below {{expected one of 2 devices, but got device 2}}
    %0 = treadle.all_reduce add %a groups [[0, 2]] : tensor<8xf32>
    return %0 : tensor<8xf32>
  }
}

// -----

module attributes {treadle.partitions = 4} {
  func.func @main(%a: tensor<8xf32>) -> tensor<8xf32> {
    // expected-error @below {{expected groups of all 4 devices, but got 2}}
    %0 = treadle.all_reduce add %a groups [[0, 2]] : tensor<8xf32>
    return %0 : tensor<8xf32>
  }
}

// -----

#m = #treadle.mesh<"m", ["x" = 2]>

// expected-error @below {{expected argument 0 to be sharded like the result that it must alias}}
func.func @main(%a: tensor<8xf32> {treadle.aliases = 0, treadle.must_alias, treadle.sharding = #treadle.sharding<#m, [{"x"}]>})
    -> (tensor<8xf32> {treadle.sharding = #treadle.sharding<replicated>}) {
  return %a : tensor<8xf32>
}

// -----

#m = #treadle.mesh<"m", ["x" = 2]>
#rows = #treadle.sharding<#m, [{"x"}]>

func.func @main(%a: tensor<8xf32>) -> tensor<8xf32> {
  // expected-note @below {{it is manual in this region}}
  %r = treadle.manual (%a) axes ["x"] in [#rows] out [#rows] : (tensor<8xf32>) -> tensor<8xf32> body(%shard: tensor<4xf32>) {
    // expected-error @below {{expected a sharding along axes that are not manual, but got "x"}}
    %0 = treadle.constrain %shard <#m, [{"x"}]> : tensor<4xf32>
    treadle.yield %0 : tensor<4xf32>
  }
  return %r : tensor<8xf32>
}
