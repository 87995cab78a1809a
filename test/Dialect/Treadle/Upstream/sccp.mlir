// RUN: %mlir-opt %s --sccp | FileCheck %s

// CHECK-LABEL: @branches
// CHECK: %[[FOUR:.*]] = treadle.constant dense<4>
// CHECK: return %[[FOUR]]
func.func @branches(%x: tensor<i32>, %p: tensor<i1>) -> tensor<i32> {
  %two = treadle.constant dense<2> : tensor<i32>
  %index = treadle.if %p : (tensor<i1>) -> tensor<i32> {
    treadle.yield %two : tensor<i32>
  } else {
    treadle.yield %two : tensor<i32>
  }
  %r = treadle.case %index : (tensor<i32>) -> tensor<i32> {
    treadle.yield %x : tensor<i32>
  }, {
    %sum = treadle.add %index, %two : tensor<i32>
    treadle.yield %sum : tensor<i32>
  }
  return %r : tensor<i32>
}

// The first value is 1 on every iteration. The second is 1 only at the start, and the third is 2 only after one.
// CHECK-LABEL: @loop
// CHECK: %[[ONE:.*]] = treadle.constant dense<1>
// CHECK: %[[R:.*]]:3 = treadle.while
// CHECK-SAME: cond(%{{.*}}: tensor<i32>, %[[B:.*]]: tensor<i32>, %[[C:.*]]: tensor<i32>)
// CHECK-NEXT: treadle.compare lt %[[B]], %[[C]]
// CHECK: body(%{{.*}}: tensor<i32>, %[[B:.*]]: tensor<i32>, %{{.*}}: tensor<i32>)
// CHECK-NEXT: treadle.add %[[B]], %[[ONE]]
// CHECK: return %[[ONE]], %[[R]]#1, %[[R]]#2
func.func @loop() -> (tensor<i32>, tensor<i32>, tensor<i32>) {
  %one = treadle.constant dense<1> : tensor<i32>
  %two = treadle.constant dense<2> : tensor<i32>
  %r:3 = treadle.while (%one, %one, %one) : (tensor<i32>, tensor<i32>, tensor<i32>) -> (tensor<i32>, tensor<i32>, tensor<i32>)
      cond(%a: tensor<i32>, %b: tensor<i32>, %c: tensor<i32>) {
    %more = treadle.compare lt %b, %c : tensor<i32>
    treadle.yield %more : tensor<i1>
  } body(%a: tensor<i32>, %b: tensor<i32>, %c: tensor<i32>) {
    %same = treadle.mul %a, %a : tensor<i32>
    %next = treadle.add %b, %a : tensor<i32>
    treadle.yield %same, %next, %two : tensor<i32>, tensor<i32>, tensor<i32>
  }
  return %r#0, %r#1, %r#2 : tensor<i32>, tensor<i32>, tensor<i32>
}

// CHECK-LABEL: @condition_with_effects
// CHECK: treadle.while
// CHECK-NEXT: treadle.external_call "more"
// CHECK: treadle.add
func.func @condition_with_effects() -> tensor<i32> {
  %one = treadle.constant dense<1> : tensor<i32>
  %r = treadle.while (%one) : (tensor<i32>) -> tensor<i32> cond(%a: tensor<i32>) {
    %more = treadle.external_call "more" (%a) {has_effects} : (tensor<i32>) -> tensor<i1>
    treadle.yield %more : tensor<i1>
  } body(%a: tensor<i32>) {
    %next = treadle.add %a, %one : tensor<i32>
    treadle.yield %next : tensor<i32>
  }
  return %r : tensor<i32>
}

// Neither the result of a barrier nor the accumulator of a reduction is a constant.
// CHECK-LABEL: @opaque
// CHECK: %[[HIDDEN:.*]] = treadle.barrier
// CHECK-NEXT: treadle.add %[[HIDDEN]], %[[HIDDEN]]
// CHECK: %[[SUM:.*]] = treadle.reduce
// CHECK-NEXT: treadle.add %arg
// CHECK: return %{{.*}}, %[[SUM]]
func.func @opaque() -> (tensor<i32>, tensor<i32>) {
  %one = treadle.constant dense<1> : tensor<i32>
  %ones = treadle.constant dense<1> : tensor<4xi32>
  %hidden = treadle.barrier (%one) : (tensor<i32>) -> tensor<i32>
  %0 = treadle.add %hidden, %hidden : tensor<i32>
  %1 = treadle.reduce (%ones) inits (%one) dimensions [0] : (tensor<4xi32>, tensor<i32>) -> tensor<i32> body(%a: tensor<i32>, %b: tensor<i32>) {
    %sum = treadle.add %a, %b : tensor<i32>
    treadle.yield %sum : tensor<i32>
  }
  return %0, %1 : tensor<i32>, tensor<i32>
}
