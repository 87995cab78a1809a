// RUN: treadle-opt %s --split-input-file --verify-diagnostics

func.func @misspelt(%x: tensor<f32>) {
  // expected-error @below {{unknown attribute 'treadle.shardng'}}
  %0 = treadle.abs %x {treadle.shardng = 1} : tensor<f32>
  return
}

// -----

// expected-error @below {{unknown attribute 'treadle.alias'}}
func.func private @argument(tensor<f32> {treadle.alias = 0})

// -----

// expected-error @below {{attribute 'treadle.aliases' has no meaning on a result}}
func.func private @result() -> (tensor<f32> {treadle.aliases = 0})

// -----

// expected-error @below {{expected attribute 'treadle.replicas' to be an integer, but got "2"}}
module attributes {treadle.replicas = "2"} {}
