//===- Profile.h - Records where the time goes, from C ------------*- C -*-===//
//
// These functions are in libTreadleRuntime, and follow the rules of Runtime.h.
//
//===----------------------------------------------------------------------===//

#ifndef TREADLE_CAPI_PROFILE_H
#define TREADLE_CAPI_PROFILE_H

#include "treadle/CAPI/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Text for people to read. Its format may change.
typedef struct TreadleReport TreadleReport;

const char *treadleReportGetText(const TreadleReport *report);
void treadleReportDestroy(TreadleReport *report);

/// Starts to record the runs, transfers and waits of the whole process. There
/// is one recording at a time.
TreadleStatus *treadleProfileStart(void);
/// Ends the recording, which has the work that has finished by now. Unless
/// `tracePath` is null, a trace for Perfetto is written there. The report is a
/// table of the slowest kernels.
TreadleStatus *treadleProfileStop(const char *tracePath,
                                  TreadleReport **report);

#ifdef __cplusplus
}
#endif

#endif // TREADLE_CAPI_PROFILE_H
