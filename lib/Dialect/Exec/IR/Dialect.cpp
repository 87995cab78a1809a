//===- Dialect.cpp - The dialect, its type and attributes -----------------===//

#include "Dialect/BytecodeVersion.h"
#include "Dialect/Exec/IR/Ops.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "Dialect/Exec/Dialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "Dialect/Exec/Types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "Dialect/Exec/Attributes.cpp.inc"

namespace treadle::exec {

void ExecDialect::initialize() {
  addInterfaces<VersionedBytecode>();
  addTypes<BufferType>();
  addAttributes<CpuLaunchAttr, GpuLaunchAttr, ParameterAttr, ShardsAttr,
                TargetAttr>();
  addOperations<
#define GET_OP_LIST
#include "Dialect/Exec/Ops.cpp.inc"
      >();
}

LogicalResult ExecDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute named) {
  if (named.getName() != TargetAttr::kAttributeName)
    return emitError(op->getLoc()) << "unknown attribute " << named.getName();
  if (!isa<ModuleOp>(op) || !isa<TargetAttr>(named.getValue()))
    return emitError(op->getLoc()) << "expected " << named.getName()
                                   << " to be an #exec.target on a module";
  return success();
}

LogicalResult TargetAttr::verify(function_ref<InFlightDiagnostic()> report,
                                 StringRef triple, StringRef cpu,
                                 StringRef features, int64_t l1Bytes,
                                 int64_t l2Bytes, StringRef gpu) {
  if (l1Bytes <= 0 || l2Bytes <= 0)
    return report() << "expected caches of positive sizes, but got " << l1Bytes
                    << " and " << l2Bytes;
  return success();
}

} // namespace treadle::exec
