// RUN: rm -rf %t && split-file %s %t && cd %t

// Upstream's passes take a program through linalg to buffers.
// RUN: treadle-opt calls.mlir --inline --symbol-dce --sccp --convert-treadle-to-linalg --linalg-fuse-elementwise-ops \
// RUN:   --one-shot-bufferize=bufferize-function-boundaries --print-op-stats -o /dev/null 2>&1 | FileCheck %s --check-prefix=OPS
// OPS: func.func{{ *}}, 1
// OPS: linalg.generic{{ *}}, 1
// OPS: memref.alloc

// RUN: treadle-opt calls.mlir --inline --convert-treadle-to-linalg --transform-preload-library=transform-library-paths=tile.mlir \
// RUN:   --transform-interpreter | FileCheck %s --check-prefix=TILED
// TILED: scf.for
// TILED: linalg.generic {{.*}}tensor<4xf32>

// RUN: treadle-opt calls.mlir --treadle-inline --treadle-simplify --treadle-fuse --mlir-pass-statistics -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=STATISTICS
// RUN: treadle-compile calls.mlir --mlir-pass-statistics -o calls.o 2>&1 | FileCheck %s --check-prefix=STATISTICS
// STATISTICS-DAG: (S) 1 fusions - Fusions formed
// STATISTICS-DAG: (S) 2 calls - Calls inlined
// STATISTICS-DAG: (S) 1 cse - Common subexpressions eliminated

// RUN: treadle-opt calls.mlir --treadle-inline --treadle-simplify --debug-only=treadle-simplify -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=DEBUG --implicit-check-not=inlining
// DEBUG: no match at loc("calls.mlir":4:8): the divisor has no exact inverse
// RUN: treadle-opt calls.mlir --treadle-inline --debug-only=treadle-fuse,treadle-inline -o /dev/null 2>&1 | FileCheck %s --check-prefix=INLINING
// INLINING: inlining @leaf at loc("calls.mlir":3:8)

// With no pass, StableHLO is checked and printed as it is.
// RUN: not treadle-opt reshape.mlir 2>&1 | FileCheck %s --check-prefix=RESHAPE
// RESHAPE: reshape.mlir:2:8: error: 'stablehlo.reshape' op expected the number of elements to be 4, but got 5
// RUN: treadle-opt reshape.mlir --mlir-very-unsafe-disable-verifier-on-parsing | FileCheck %s --check-prefix=PRINTED
// RUN: sed s/5xf32/2x2xf32/ reshape.mlir | treadle-opt | FileCheck %s --check-prefix=PRINTED --implicit-check-not=treadle --implicit-check-not=module
// RUN: sed 's/4xf32/?xf32/' reshape.mlir | treadle-opt | FileCheck %s --check-prefix=PRINTED
// PRINTED: module
// PRINTED: stablehlo.reshape

// An error without a line names the file, and any name that its location has.
// RUN: not treadle-opt tile.mlir --treadle-inline 2>&1 | FileCheck %s --check-prefix=MODULE
// MODULE: tile.mlir:1:1: error: expected a function named 'main'
// RUN: not treadle-opt unnamed.mlir --treadle-inline 2>&1 | FileCheck %s --check-prefix=FILE
// FILE: {{^}}unnamed.mlir: error: expected a function named 'main'
// RUN: not treadle-opt named.mlir 2>&1 | FileCheck %s --check-prefix=NAMED
// NAMED: {{^}}named.mlir: error: 'treadle.exp' op operand #0 must be tensor of floats or complex numbers, of static shape
// NAMED-NEXT: in jit(f)/exp

//--- calls.mlir
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = call @leaf(%x) : (tensor<8xf32>) -> tensor<8xf32>
  %1 = call @leaf(%x) : (tensor<8xf32>) -> tensor<8xf32>
  %2 = treadle.div %0, %1 : tensor<8xf32>
  return %2 : tensor<8xf32>
}
func.func private @leaf(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = treadle.exp %x : tensor<8xf32>
  return %0 : tensor<8xf32>
}

//--- tile.mlir
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %ops = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_for %ops tile_sizes [4] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

//--- reshape.mlir
func.func @main(%x: tensor<4xf32>) -> tensor<5xf32> {
  %0 = stablehlo.reshape %x : (tensor<4xf32>) -> tensor<5xf32>
  return %0 : tensor<5xf32>
}

//--- unnamed.mlir
func.func @other() {
  return
}

//--- named.mlir
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = treadle.exp %x : tensor<?xf32> loc("jit(f)/exp")
  return %0 : tensor<?xf32>
}
