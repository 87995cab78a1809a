// RUN: treadle-opt %s --split-input-file --verify-diagnostics

func.func @yield_c1() {
  // expected-error @below {{expected a Treadle op around it, but got func.func (yield_c1)}}
  treadle.yield
}

// -----

func.func @while_c1(%x: tensor<f32>, %y: tensor<i1>) {
  // expected-error @below {{expected cond to yield (tensor<i1>), but got (tensor<f32>) (while_c1)}}
  %r = treadle.while (%x) : (tensor<f32>) -> tensor<f32> cond(%a: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  } body(%a: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @while_c2(%x: tensor<f32>, %y: tensor<i1>) {
  // expected-error @below {{expected the body to yield (tensor<f32>), but got (tensor<i1>) (while_c2)}}
  %r = treadle.while (%x) : (tensor<f32>) -> tensor<f32> cond(%a: tensor<f32>) {
    treadle.yield %y : tensor<i1>
  } body(%a: tensor<f32>) {
    treadle.yield %y : tensor<i1>
  }
  return
}

// -----

func.func @while_c3(%x: tensor<f32>, %y: tensor<i1>) {
  // expected-error @below {{expected the result types to be (tensor<f32>), but got (tensor<f64>) (while_c3)}}
  %r = treadle.while (%x) : (tensor<f32>) -> tensor<f64> cond(%a: tensor<f32>) {
    treadle.yield %y : tensor<i1>
  } body(%a: tensor<f32>) {
    treadle.yield %a : tensor<f32>
  }
  return
}

// -----

func.func @if_c1(%x: tensor<f32>) {
  // expected-error @below {{expected the condition to be (tensor<i1>), but got (tensor<f32>) (if_c1)}}
  %r = treadle.if %x : (tensor<f32>) -> tensor<f32> {
    treadle.yield %x : tensor<f32>
  } else {
    treadle.yield %x : tensor<f32>
  }
  return
}

// -----

func.func @if_c2(%x: tensor<i1>, %y: tensor<f32>) {
  // expected-error @below {{expected each branch to yield (tensor<f32>), but got (tensor<i1>) (if_c2)}}
  %r = treadle.if %x : (tensor<i1>) -> tensor<f32> {
    treadle.yield %y : tensor<f32>
  } else {
    treadle.yield %x : tensor<i1>
  }
  return
}

// -----

func.func @case_c1(%x: tensor<i64>) {
  // expected-error @below {{expected the index to be (tensor<i32>), but got (tensor<i64>) (case_c1)}}
  %r = treadle.case %x : (tensor<i64>) -> tensor<i64> {
    treadle.yield %x : tensor<i64>
  }
  return
}

// -----

func.func @case_c2(%x: tensor<i32>) {
  // expected-error @below {{expected the number of branches to be at least 1, but got 0 (case_c2)}}
  %r = "treadle.case"(%x) : (tensor<i32>) -> tensor<f32>
  return
}

// -----

func.func @case_c3(%x: tensor<i32>) {
  // expected-error @below {{expected each branch to yield (tensor<f32>), but got (tensor<i32>) (case_c3)}}
  %r = treadle.case %x : (tensor<i32>) -> tensor<f32> {
    treadle.yield %x : tensor<i32>
  }
  return
}

// -----

func.func @fusion_c1(%x: tensor<f32>) {
  // expected-error @below {{expected the body to take (tensor<f32>), but got (tensor<f64>) (fusion_c1)}}
  %r = treadle.fusion (%x) : (tensor<f32>) -> tensor<f64> body(%a: tensor<f64>) {
    treadle.yield %a : tensor<f64>
  }
  return
}

// -----

func.func @fusion_c2(%x: tensor<f32>) {
  // expected-note @below {{required by region isolation constraints}}
  %r = treadle.fusion () : () -> tensor<f32> body() {
    // expected-error @below {{using value defined outside the region}}
    treadle.yield %x : tensor<f32>
  }
  return
}

// -----

func.func @fusion_c3(%x: tensor<4xf32>) {
  // expected-error @below {{expected a body of fusions whose results divide into 2 tiles}}
  %r = treadle.fusion (%x) tiles 2 : (tensor<4xf32>) -> tensor<4xf32> body(%a: tensor<4xf32>) {
    %e = treadle.exp %a : tensor<4xf32>
    treadle.yield %e : tensor<4xf32>
  }
  return
}

// -----

func.func @barrier_c1(%x: tensor<2xf32>) {
  // expected-error @below {{expected the result types to be (tensor<2xf32>), but got (tensor<2xi32>) (barrier_c1)}}
  %r = treadle.barrier (%x) : (tensor<2xf32>) -> tensor<2xi32>
  return
}
