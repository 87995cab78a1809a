// RUN: rm -rf %t && split-file %s %t
// RUN: treadle-compile %t/known --platform cuda --emit buffers | FileCheck %s --check-prefix=KNOWN
// KNOWN: exec.repeat 4 {
// RUN: treadle-compile %t/unknown --platform cuda --emit buffers | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: exec.while

// The host waits for the GPU only when it needs the condition.
// RUN: treadle-opt %t/known --treadle-pipeline=platform=cuda | FileCheck %s --check-prefix=AHEAD
// AHEAD-NOT: treadle.cuda.read
// RUN: treadle-opt %t/unknown --treadle-pipeline=platform=cuda | FileCheck %s --check-prefix=WAITS
// WAITS: treadle.cuda.read

//--- known
func.func @main() -> tensor<i32> {
  %first = treadle.constant dense<-1> : tensor<i32>
  %end = treadle.constant dense<10> : tensor<i32>
  %step = treadle.constant dense<3> : tensor<i32>
  %r = treadle.while (%first) : (tensor<i32>) -> tensor<i32> cond(%i: tensor<i32>) {
    %more = treadle.compare lt %i, %end : tensor<i32>
    treadle.yield %more : tensor<i1>
  } body(%i: tensor<i32>) {
    %next = treadle.add %i, %step : tensor<i32>
    treadle.yield %next : tensor<i32>
  }
  return %r : tensor<i32>
}

//--- unknown
func.func @main(%end: tensor<i32>) -> tensor<i32> {
  %one = treadle.constant dense<1> : tensor<i32>
  %r = treadle.while (%one) : (tensor<i32>) -> tensor<i32> cond(%i: tensor<i32>) {
    %more = treadle.compare lt %i, %end : tensor<i32>
    treadle.yield %more : tensor<i1>
  } body(%i: tensor<i32>) {
    %next = treadle.add %i, %one : tensor<i32>
    treadle.yield %next : tensor<i32>
  }
  return %r : tensor<i32>
}
