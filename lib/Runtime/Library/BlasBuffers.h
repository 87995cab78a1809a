//===- BlasBuffers.h - Makes OpenBLAS's pool of buffers safe --------------===//

#ifndef TREADLE_RUNTIME_LIBRARY_BLASBUFFERS_H
#define TREADLE_RUNTIME_LIBRARY_BLASBUFFERS_H

namespace treadle::library {

/// A thread must hold a permit while it calls OpenBLAS, and the constructor may
/// wait for one. OpenBLAS has a fixed number of buffers, and corrupts its pool
/// if more threads ask for them.
class BlasPermit {
public:
  BlasPermit();
  BlasPermit(const BlasPermit &) = delete;
  ~BlasPermit();
};

} // namespace treadle::library

#endif // TREADLE_RUNTIME_LIBRARY_BLASBUFFERS_H
