//===- Profile.cpp - Records where the time goes, from C ------------------===//

#include "treadle/CAPI/Profile.h"

#include "CAPI/Handles.h"
#include "Runtime/TraceReport.h"

using namespace treadle;

const char *treadleReportGetText(const TreadleReport *report) {
  return report ? report->text.c_str() : "";
}

void treadleReportDestroy(TreadleReport *report) { delete report; }

TreadleStatus *treadleProfileStart() { return capi::guard({}, trace::start); }

TreadleStatus *treadleProfileStop(const char *tracePath,
                                  TreadleReport **report) {
  return capi::guard({{report, "report"}}, [&]() -> absl::Status {
    TREADLE_ASSIGN_OR_RETURN(std::string table, trace::finish(tracePath));
    *report = new TreadleReport{std::move(table)};
    return absl::OkStatus();
  });
}
