//===- DLPack.h - Lends a tensor's memory to another library --------------===//

#ifndef TREADLE_CAPI_DLPACK_H
#define TREADLE_CAPI_DLPACK_H

#include "treadle/Runtime/Tensor.h"

namespace treadle::capi {

/// Returns a DLManagedTensor, as `treadleGraphResultsExport` does.
void *exportToDLPack(Tensor &tensor);

} // namespace treadle::capi

#endif // TREADLE_CAPI_DLPACK_H
