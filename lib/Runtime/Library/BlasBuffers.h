//===- BlasBuffers.h - Makes OpenBLAS's pool of buffers safe --------------===//

#ifndef TREADLE_RUNTIME_LIBRARY_BLASBUFFERS_H
#define TREADLE_RUNTIME_LIBRARY_BLASBUFFERS_H

namespace treadle::library {

/// A thread holds one while it is in OpenBLAS, and may have to wait for it.
/// OpenBLAS has a fixed number of buffers, and corrupts its pool beyond that.
class BlasPermit {
public:
  BlasPermit();
  BlasPermit(const BlasPermit &) = delete;
  ~BlasPermit();
};

} // namespace treadle::library

#endif // TREADLE_RUNTIME_LIBRARY_BLASBUFFERS_H
