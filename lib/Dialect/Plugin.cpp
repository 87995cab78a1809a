//===- Plugin.cpp - The entry points that mlir-opt's plugins have ---------===//

#include "treadle/Dialect/Registration.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Treadle", TREADLE_VERSION,
          [](mlir::DialectRegistry *registry) {
            treadle::registerDialects(*registry);
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Treadle", TREADLE_VERSION,
          treadle::registerDialectPasses};
}
