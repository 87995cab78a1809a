// RUN: treadle-lsp-server --lit-test < %s | FileCheck %s
{"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"processId": 1, "rootPath": "", "capabilities": {}}}
// -----
{"jsonrpc": "2.0", "method": "textDocument/didOpen", "params": {"textDocument": {
  "uri": "test:///bad.mlir", "languageId": "mlir", "version": 1,
  "text": "func.func @f(%x: tensor<4xf32>) {\n  %y = treadle.reshape %x : tensor<4xf32> -> tensor<5xf32>\n  return\n}"
}}}
// CHECK: "method": "textDocument/publishDiagnostics"
// CHECK: "message": "'treadle.reshape' op expected the number of elements to be 4, but got 5 (reshape_c2)"
// CHECK: "line": 1
// -----
{"jsonrpc": "2.0", "method": "textDocument/didOpen", "params": {"textDocument": {
  "uri": "test:///good.mlir", "languageId": "mlir", "version": 1,
  "text": "func.func @f(%x: tensor<4xf32>) {\n  %y = treadle.exp %x : tensor<4xf32>\n  %z = stablehlo.sine %y : tensor<4xf32>\n  return\n}"
}}}
// CHECK: "diagnostics": [],
// -----
{"jsonrpc": "2.0", "id": 1, "method": "textDocument/hover", "params": {
  "textDocument": {"uri": "test:///good.mlir"}, "position": {"line": 2, "character": 23}
}}
// CHECK: "id": 1
// CHECK: "value": "Operation: \"treadle.exp\"{{.*}}tensor<4xf32>
// -----
{"jsonrpc": "2.0", "id": 2, "method": "shutdown"}
// -----
{"jsonrpc": "2.0", "method": "exit"}
