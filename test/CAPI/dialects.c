// Parses and simplifies a module with nothing but the C APIs.

#include <mlir-c/Pass.h>
#include <treadle/CAPI/Dialects.h>

#include <stdio.h>

static void print(MlirStringRef text, void *file) {
  fwrite(text.data, 1, text.length, file);
}

int main(int argc, char **argv) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  treadleRegisterDialects(registry);
  treadleRegisterPasses();
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  MlirDialect dialect =
      mlirDialectHandleLoadDialect(mlirGetDialectHandle__treadle__(), context);
  print(mlirDialectGetNamespace(dialect), stdout);

  MlirOperation module = mlirModuleGetOperation(
      mlirModuleCreateParse(context, mlirStringRefCreateFromCString(argv[1])));
  MlirPassManager passes = mlirPassManagerCreate(context);
  MlirStringRef pipeline = mlirStringRefCreateFromCString(
      "builtin.module(func.func(treadle-simplify))");
  if (mlirLogicalResultIsFailure(
          mlirParsePassPipeline(mlirPassManagerGetAsOpPassManager(passes),
                                pipeline, print, stderr)) ||
      mlirLogicalResultIsFailure(mlirPassManagerRunOnOp(passes, module)))
    return 1;
  mlirOperationPrint(module, print, stdout);
}
