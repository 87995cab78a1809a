// RUN: treadle-opt %s --split-input-file --verify-diagnostics

func.func @constrain_c1(%x: tensor<4xf32>) {
  // expected-error-re @below {{the rank of the sharding{{.*}}(constrain_c1)}}
  %r = treadle.constrain %x <#treadle.mesh<"m", ["x" = 2, "y" = 2]>, [{}, {}]> : tensor<4xf32>
  return
}

// -----

func.func @manual_c1(%x: tensor<4xf32>) {
  // expected-error-re @below {{expected shardings on one mesh{{.*}}(manual_c1)}}
  %r = treadle.manual (%x) axes ["x"] in [#treadle.sharding<replicated>] out [#treadle.sharding<replicated>] : (tensor<4xf32>) -> tensor<4xf32> body(%a: tensor<2xf32>) {
    treadle.yield %a : tensor<2xf32>
  }
  return
}

// -----

func.func @manual_c2(%x: tensor<4xf32>) {
  // expected-error-re @below {{expected distinct axes of the mesh, but got "z"{{.*}}(manual_c2)}}
  %r = treadle.manual (%x) axes ["x", "z"] in [#treadle.sharding<#treadle.mesh<"m", ["x" = 2, "y" = 2]>, [{"x"}]>] out [#treadle.sharding<#treadle.mesh<"m", ["x" = 2, "y" = 2]>, [{"x"}]>] : (tensor<4xf32>) -> tensor<4xf32> body(%a: tensor<2xf32>) {
    treadle.yield %a : tensor<2xf32>
  }
  return
}

// -----

func.func @manual_c3(%x: tensor<4xf32>) {
  // expected-error-re @below {{expected manual axes that come first{{.*}}(manual_c3)}}
  %r = treadle.manual (%x) axes ["x"] in [#treadle.sharding<#treadle.mesh<"m", ["x" = 2, "y" = 2]>, [{"y", "x"}]>] out [#treadle.sharding<#treadle.mesh<"m", ["x" = 2, "y" = 2]>, [{"y", "x"}]>] : (tensor<4xf32>) -> tensor<4xf32> body(%a: tensor<2xf32>) {
    treadle.yield %a : tensor<2xf32>
  }
  return
}

// -----

func.func @manual_c4(%x: tensor<4xf32>) {
  // expected-error-re @below {{the body{{.*}}(manual_c4)}}
  %r = treadle.manual (%x) axes ["x"] in [#treadle.sharding<#treadle.mesh<"m", ["x" = 2, "y" = 2]>, [{"x"}]>] out [#treadle.sharding<#treadle.mesh<"m", ["x" = 2, "y" = 2]>, [{"x"}]>] : (tensor<4xf32>) -> tensor<4xf32> body(%a: tensor<4xf32>) {
    treadle.yield %a : tensor<4xf32>
  }
  return
}

// -----

func.func @partition_id_c1(%x: tensor<4xf32>) {
  // expected-error-re @below {{the result{{.*}}(partition_id_c1)}}
  %r = treadle.partition_id : tensor<i32>
  return
}

// -----

func.func @collective_c1(%x: tensor<4xf32>) {
  // expected-error-re @below {{expected distinct devices, but got 1{{.*}}(collective_c1)}}
  %r = treadle.all_reduce add %x groups [[0, 1], [1, 2]] : tensor<4xf32>
  return
}

// -----

func.func @collective_c2(%x: tensor<4xf32>) {
  // expected-error-re @below {{but got xor{{.*}}(collective_c2)}}
  %r = treadle.all_reduce xor %x groups [[0, 1]] : tensor<4xf32>
  return
}

// -----

func.func @collective_c3(%x: tensor<4xf32>) {
  // expected-error-re @below {{expected a multiple of 3 to cut, but got 4{{.*}}(collective_c3)}}
  %r = treadle.reduce_scatter add %x dimension 0 groups [[0, 1, 2]] : tensor<4xf32> -> tensor<1xf32>
  return
}

// -----

func.func @collective_c4(%x: tensor<4xf32>) {
  // expected-error-re @below {{tensor<8xf32>{{.*}}(collective_c4)}}
  %r = treadle.all_gather %x dimension 0 groups [[0, 1]] : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @permute_c1(%x: tensor<4xf32>) {
  // expected-error-re @below {{expected distinct devices, but got 1{{.*}}(permute_c1)}}
  %r = treadle.permute %x pairs [[0, 1], [2, 1]] : tensor<4xf32>
  return
}

// -----

// expected-error @below {{expected a module's device assignment to be a tensor<1x2xi64>}}
module attributes {treadle.partitions = 2, treadle.device_assignment = dense<[[0], [1]]> : tensor<2x1xi64>} {}

// -----

// expected-error @below {{expected an assignment of distinct devices, but got 3}}
module attributes {treadle.partitions = 2, treadle.device_assignment = dense<3> : tensor<1x2xi64>} {}

// -----

// Only the groups of an all-reduce may be padded.
func.func @padded_groups(%x: tensor<4xf32>) {
  %sum = treadle.all_reduce add %x groups [[0, 1, 2], [3, -1, -1]] : tensor<4xf32>
  // expected-error-re @below {{expected distinct devices, but got -1{{.*}}(collective_c1)}}
  %first = treadle.collective_broadcast %x groups [[0, 1, 2], [3, -1, -1]] : tensor<4xf32>
  return
}
