//===- Registration.cpp - The dialects and their passes, all at once ------===//

#include "treadle/Dialect/Registration.h"

#include "Conversion/Exec/Passes.h"
#include "Dialect/Exec/IR/Ops.h"
#include "Dialect/Graph/Transforms/Passes.h"
#include "treadle/Conversion/Linalg/Passes.h"
#include "treadle/Dialect/Treadle/IR/Ops.h"
#include "treadle/Dialect/Treadle/Sharding/Passes.h"
#include "treadle/Dialect/Treadle/Transforms/Passes.h"

void treadle::registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<mlir::func::FuncDialect, exec::ExecDialect,
                  graph::GraphDialect, TreadleDialect>();
}

void treadle::registerDialectPasses() {
  graph::registerTreadleGraphPasses();
  registerTreadleExecPasses();
  registerTreadleLinalgPasses();
  registerTreadlePasses();
  registerTreadleShardingPasses();
}
