// RUN: treadle-opt %s --split-input-file --verify-diagnostics

// The second half of %a is the first half of %b, and %a is read after %b is written.
exec.kernel @reverse(%x: tensor<32xf32>) {
  %0 = treadle.fusion (%x) : (tensor<32xf32>) -> tensor<32xf32> body(%a: tensor<32xf32>) {
    %r = treadle.reverse %a dimensions [0] : tensor<32xf32> -> tensor<32xf32>
    treadle.yield %r : tensor<32xf32>
  }
  exec.return %0 : tensor<32xf32>
}
exec.program @program_c7(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 {
  // expected-note @below {{that one has the bytes from 0 to 128}}
  %a = exec.temporary offset 0 : tensor<32xf32>
  // expected-error @below {{overlaps a temporary that is live at the same time (program_c7)}}
  %b = exec.temporary offset 64 : tensor<32xf32>
  exec.dispatch @reverse reads(%x) writes(%a)
  exec.dispatch @reverse reads(%x) writes(%b)
  exec.dispatch @reverse reads(%a) writes(%y)
}

// -----

// The next iteration reads %a again, after %b has been written over it.
exec.kernel @reverse(%x: tensor<32xf32>) {
  %0 = treadle.fusion (%x) : (tensor<32xf32>) -> tensor<32xf32> body(%a: tensor<32xf32>) {
    %r = treadle.reverse %a dimensions [0] : tensor<32xf32> -> tensor<32xf32>
    treadle.yield %r : tensor<32xf32>
  }
  exec.return %0 : tensor<32xf32>
}
exec.program @overlap_in_a_loop(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 {
  // expected-note @below {{that one has the bytes from 0 to 128}}
  %a = exec.temporary offset 0 : tensor<32xf32>
  exec.dispatch @reverse reads(%x) writes(%a)
  exec.repeat 2 {
    exec.dispatch @reverse reads(%a) writes(%y)
    // expected-error @below {{overlaps a temporary that is live at the same time (program_c7)}}
    %b = exec.temporary offset 0 : tensor<32xf32>
    exec.dispatch @reverse reads(%x) writes(%b)
  }
}

// -----

exec.kernel @reverse(%x: tensor<32xf32>) {
  %0 = treadle.fusion (%x) : (tensor<32xf32>) -> tensor<32xf32> body(%a: tensor<32xf32>) {
    %r = treadle.reverse %a dimensions [0] : tensor<32xf32> -> tensor<32xf32>
    treadle.yield %r : tensor<32xf32>
  }
  exec.return %0 : tensor<32xf32>
}
exec.program @program_c6(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 {
  // expected-note @below {{the temporary is defined here}}
  %a = exec.temporary offset 0 : tensor<32xf32>
  // expected-error @below {{reads a temporary that nothing has written (program_c6)}}
  exec.dispatch @reverse reads(%a) writes(%y)
}

// -----

exec.kernel @reverse(%x: tensor<32xf32>) {
  %0 = treadle.fusion (%x) : (tensor<32xf32>) -> tensor<32xf32> body(%a: tensor<32xf32>) {
    %r = treadle.reverse %a dimensions [0] : tensor<32xf32> -> tensor<32xf32>
    treadle.yield %r : tensor<32xf32>
  }
  exec.return %0 : tensor<32xf32>
}
exec.program @program_c5(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 {
  // expected-error @below {{with 128 bytes after it in an arena of 256, but got 192 (program_c5)}}
  %a = exec.temporary offset 192 : tensor<32xf32>
  exec.dispatch @reverse reads(%x) writes(%a)
}

// -----

exec.kernel @reverse(%x: tensor<32xf32>) {
  %0 = treadle.fusion (%x) : (tensor<32xf32>) -> tensor<32xf32> body(%a: tensor<32xf32>) {
    %r = treadle.reverse %a dimensions [0] : tensor<32xf32> -> tensor<32xf32>
    treadle.yield %r : tensor<32xf32>
  }
  exec.return %0 : tensor<32xf32>
}
exec.program @misaligned(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 {
  // expected-error @below {{expected an offset that is a multiple of 64}}
  %a = exec.temporary offset 4 : tensor<32xf32>
  exec.dispatch @reverse reads(%x) writes(%a)
}

// -----

exec.program @program_c4(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 {
  // expected-error @below {{cannot be in a program (program_c4)}}
  %0 = treadle.constant dense<1> : tensor<i32>
}

// -----

// expected-error @below {{expected shards for 2 partitions}}
exec.program @program_c3(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 attributes {partitions = 2} {
}

// -----

// expected-error @below {{expected parameter 0 to be an unused argument that aliases a result of its own}}
exec.program @program_c2(%x: <type = tensor<f32>, aliases = 0>) -> (%y: <type = tensor<f64>>) arena 256 {
}

// -----

// expected-error @below {{expected a static tensor and an order of its dimensions}}
exec.program @program_c1(%x: <type = tensor<2x3xf32>, layout = [1, 1]>) -> () arena 256 {
}

// -----

exec.program @temporary_c1(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 {
  // expected-error @below {{but got 'tensor<?xf32>' (temporary_c1)}}
  %a = exec.temporary offset 0 : tensor<?xf32>
}

// -----

exec.program @constant_c1(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 {
  // expected-error @below {{but got 'tensor<i7>' (constant_c1)}}
  %a = exec.constant dense<1> : tensor<i7>
}

// -----

// expected-error @below {{expected one fusion of its arguments}}
exec.kernel @kernel_c1(%x: tensor<f32>) {
  exec.return %x : tensor<f32>
}

// -----

exec.program @dispatch_c1(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 {
  // expected-error @below {{expected @reverse to name a kernel (dispatch_c1)}}
  exec.dispatch @reverse reads(%x) writes(%y)
}

// -----

exec.kernel @reverse(%x: tensor<32xf32>) {
  %0 = treadle.fusion (%x) : (tensor<32xf32>) -> tensor<32xf32> body(%a: tensor<32xf32>) {
    %r = treadle.reverse %a dimensions [0] : tensor<32xf32> -> tensor<32xf32>
    treadle.yield %r : tensor<32xf32>
  }
  exec.return %0 : tensor<32xf32>
}
exec.program @dispatch_c2(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 {
  // expected-error @below {{writes result 0 over input 0, which the kernel may still read (dispatch_c2)}}
  exec.dispatch @reverse reads(%y) writes(%y)
}

// -----

exec.kernel @update(%x: tensor<32xf32>, %u: tensor<1xf32>, %i: tensor<i32>) {
  %0 = treadle.fusion (%x, %u, %i) : (tensor<32xf32>, tensor<1xf32>, tensor<i32>) -> tensor<32xf32>
      body(%a: tensor<32xf32>, %b: tensor<1xf32>, %c: tensor<i32>) {
    %r = treadle.dynamic_update_slice %a[%c], %b : (tensor<32xf32>, tensor<1xf32>, tensor<i32>) -> tensor<32xf32>
    treadle.yield %r : tensor<32xf32>
  }
  exec.return %0 : tensor<32xf32>
}
exec.program @update_elsewhere(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 {
  %c = exec.constant dense<0> : tensor<i32>
  // expected-error @below {{expected result 0 to have the buffer of input 0, which it updates}}
  exec.dispatch @update reads(%x, %c, %c) writes(%y)
}

// -----

exec.program @buffers_c1(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 {
  // expected-error @below {{expected buffer 0 to have the size of 'tensor<33xf32>', but it has 128 bytes (buffers_c1)}}
  exec.call "f" reads(%x) writes() : (tensor<33xf32>) -> ()
}

// -----

exec.kernel @reverse(%x: tensor<32xf32>) {
  %0 = treadle.fusion (%x) : (tensor<32xf32>) -> tensor<32xf32> body(%a: tensor<32xf32>) {
    %r = treadle.reverse %a dimensions [0] : tensor<32xf32> -> tensor<32xf32>
    treadle.yield %r : tensor<32xf32>
  }
  exec.return %0 : tensor<32xf32>
}
exec.program @buffers_c2(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 {
  // expected-error @below {{expected result 0 to have a result's or a temporary's buffer of its own (buffers_c2)}}
  exec.dispatch @reverse reads(%y) writes(%x)
  exec.dispatch @reverse reads(%x) writes(%y)
}

// -----

exec.program @while_c1(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 {
  // expected-error @below {{on a buffer of one byte (while_c1)}}
  exec.while {
    exec.condition %x
  } do {
  }
}

// -----

exec.program @switch_c1(%x: <type = tensor<32xf32>>) -> (%y: <type = tensor<32xf32>>) arena 256 {
  // expected-error @below {{but got 128 bytes and 1 regions (switch_c1)}}
  exec.switch %x {
  }
}

// -----

// expected-error @below {{unknown attribute "exec.targte"}}
module attributes {exec.targte} {}

// -----

// expected-error @below {{expected a partition below 1, but got 7 (program_c3)}}
exec.program @no_such_partition() -> () arena 0 attributes {partition = 7} {
}

// -----

// Result 0 holds an argument, result 1 is empty, and result 2 is only read.
// expected-error @below {{never writes result 2 (program_c8)}}
exec.program @program_c8(%x: <type = tensor<f32>, aliases = 0>)
    -> (%a: <type = tensor<f32>>, %b: <type = tensor<0xf32>>, %c: <type = tensor<f32>>) arena 0 {
  exec.call "f" reads(%c) writes() : (tensor<f32>) -> ()
}

// -----

exec.kernel @kernel_c2(%x: tensor<4xcomplex<f32>>) {
  %0 = treadle.fusion (%x) : (tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>> body(%a: tensor<4xcomplex<f32>>) {
    // expected-error @below {{but got 'tensor<4xcomplex<f32>>' (kernel_c2)}}
    %r = treadle.add %a, %a : tensor<4xcomplex<f32>>
    treadle.yield %r : tensor<4xcomplex<f32>>
  }
  exec.return %0 : tensor<4xcomplex<f32>>
}

// -----

exec.kernel @small_type_within(%x: tensor<4xi8>) {
  %0 = treadle.fusion (%x) : (tensor<4xi8>) -> tensor<4xi8> body(%a: tensor<4xi8>) {
    // expected-error @below {{but got 'tensor<4xi4>' (kernel_c2)}}
    %small = treadle.convert %a : tensor<4xi8> -> tensor<4xi4>
    %r = treadle.convert %small : tensor<4xi4> -> tensor<4xi8>
    treadle.yield %r : tensor<4xi8>
  }
  exec.return %0 : tensor<4xi8>
}

// -----

// expected-error @below {{a last parameter that lists the dynamic sizes (program_c9)}}
exec.program @program_c9(%x: <type = tensor<4x4xf32>, least_shape = [1, 1]>, %sizes: <type = tensor<1xi64>>) -> () arena 0 {
}

// -----

// expected-error @below {{(program_c10)}}
exec.program @program_c10(%x: <type = tensor<4xf32>, weight = tensor<5xf32>>) -> () arena 0 {
}
