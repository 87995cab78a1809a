// RUN: treadle-opt %s --split-input-file --verify-diagnostics --treadle-stage-import --treadle-stage-shard \
// RUN:   --treadle-stage-simplify --treadle-stage-layout --treadle-stage-fuse --treadle-stage-schedule \
// RUN:   --treadle-stage-buffers -o /dev/null

// The argument is copied once, before the loop, and is then updated in place.
func.func @main(%x: tensor<64xf32>, %new: tensor<1xf32>, %n: tensor<i32>) -> tensor<64xf32>
    attributes {treadle.promise = {no_loop_copies, no_communication, max_arena_bytes = 256}} {
  %r:2 = treadle.while (%n, %x) : (tensor<i32>, tensor<64xf32>) -> (tensor<i32>, tensor<64xf32>)
      cond(%i: tensor<i32>, %state: tensor<64xf32>) {
    %zero = treadle.constant dense<0> : tensor<i32>
    %more = treadle.compare gt %i, %zero : tensor<i32>
    treadle.yield %more : tensor<i1>
  } body(%i: tensor<i32>, %state: tensor<64xf32>) {
    %one = treadle.constant dense<1> : tensor<i32>
    %next = treadle.dynamic_update_slice %state[%i], %new : (tensor<64xf32>, tensor<1xf32>, tensor<i32>) -> tensor<64xf32>
    %j = treadle.sub %i, %one : tensor<i32>
    treadle.yield %j, %next : tensor<i32>, tensor<64xf32>
  }
  return %r#1 : tensor<64xf32>
}

// -----

func.func @main(%x: tensor<64xf32>, %n: tensor<i32>) -> tensor<64xf32> {
  // expected-note @below {{the promise is made here}}
  %r:2 = treadle.while (%n, %x) {treadle.promise = {no_loop_copies}}
      : (tensor<i32>, tensor<64xf32>) -> (tensor<i32>, tensor<64xf32>)
      cond(%i: tensor<i32>, %state: tensor<64xf32>) {
    %zero = treadle.constant dense<0> : tensor<i32>
    %more = treadle.compare gt %i, %zero : tensor<i32>
    treadle.yield %more : tensor<i1>
  } body(%i: tensor<i32>, %state: tensor<64xf32>) {
    %one = treadle.constant dense<1> : tensor<i32>
    // expected-error @below {{the promise no_loop_copies is broken: f32[64] is copied on each trip of a loop, as it could not be computed where the state is kept}}
    %next = treadle.reverse %state dimensions [0] : tensor<64xf32> -> tensor<64xf32>
    %j = treadle.sub %i, %one : tensor<i32>
    treadle.yield %j, %next : tensor<i32>, tensor<64xf32>
  }
  return %r#1 : tensor<64xf32>
}

// -----

#mesh = #treadle.mesh<"mesh", ["x" = 2]>
#rows = #treadle.sharding<#mesh, [{"x"}, {}]>

func.func private @total(%x: tensor<8x4xf32>) -> tensor<4xf32> {
  %zero = treadle.constant dense<0.0> : tensor<f32>
  %r = treadle.reduce (%x) inits (%zero) dimensions [0] : (tensor<8x4xf32>, tensor<f32>) -> tensor<4xf32>
      body(%a: tensor<f32>, %b: tensor<f32>) {
    %sum = treadle.add %a, %b : tensor<f32>
    treadle.yield %sum : tensor<f32>
  }
  return %r : tensor<4xf32>
}

// The sum communicates, but the promise does not cover it.
func.func @main(%x: tensor<8x4xf32> {treadle.sharding = #rows}) -> tensor<4xf32> {
  %e = treadle.exp %x {treadle.promise = {no_communication}} : tensor<8x4xf32>
  %r = call @total(%e) : (tensor<8x4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

#mesh = #treadle.mesh<"mesh", ["x" = 2]>
#rows = #treadle.sharding<#mesh, [{"x"}, {}]>

func.func private @total(%x: tensor<8x4xf32>) -> tensor<4xf32> {
  %zero = treadle.constant dense<0.0> : tensor<f32>
  // expected-error @below {{the promise no_communication is broken: all_reduce moves f32[4] between devices}}
  %r = treadle.reduce (%x) inits (%zero) dimensions [0] : (tensor<8x4xf32>, tensor<f32>) -> tensor<4xf32>
      body(%a: tensor<f32>, %b: tensor<f32>) {
    %sum = treadle.add %a, %b : tensor<f32>
    treadle.yield %sum : tensor<f32>
  }
  return %r : tensor<4xf32>
}

func.func @main(%x: tensor<8x4xf32> {treadle.sharding = #rows}) -> tensor<4xf32> {
  // expected-note @below {{the promise is made here}}
  %r = call @total(%x) {treadle.promise = {no_communication}} : (tensor<8x4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

// Each op is charged for its own temporary, of 256 bytes.
func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %a = treadle.external_call "a" (%x) {treadle.promise = {max_arena_bytes = 256}} : (tensor<64xf32>) -> tensor<64xf32>
  %b = treadle.external_call "b" (%a) {treadle.promise = {max_arena_bytes = 256}} : (tensor<64xf32>) -> tensor<64xf32>
  %c = treadle.external_call "c" (%b) {treadle.promise = {max_arena_bytes = 0}} : (tensor<64xf32>) -> tensor<64xf32>
  return %c : tensor<64xf32>
}

// -----

// expected-note @below {{the promise is made here}}
func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> attributes {treadle.promise = {max_arena_bytes = 511}} {
  // expected-note @below {{f32[64] takes 256 bytes}}
  %a = treadle.external_call "a" (%x) : (tensor<64xf32>) -> tensor<64xf32>
  // expected-error @+2 {{the promise max_arena_bytes is broken: temporaries take 512 bytes here, which is more than 511}}
  // expected-note @below {{f32[64] takes 256 bytes}}
  %b = treadle.external_call "b" (%a) : (tensor<64xf32>) -> tensor<64xf32>
  %c = treadle.external_call "c" (%b) : (tensor<64xf32>) -> tensor<64xf32>
  return %c : tensor<64xf32>
}

// -----

// expected-error @below {{expected a promise to be a dictionary of no_loop_copies, no_communication and max_arena_bytes = BYTES, but got {no_copies}}}
func.func @main() attributes {treadle.promise = {no_copies}} {
  return
}

// -----

// expected-error @below {{the program's promises were in its locations, which it has lost}}
module attributes {treadle.has_promises} {
  func.func @main() {
    return
  }
}
