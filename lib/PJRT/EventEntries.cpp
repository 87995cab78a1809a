//===- EventEntries.cpp - PJRT's errors and events ------------------------===//

#include "PJRT/Entries.h"

using namespace treadle;
using namespace treadle::pjrt;

void pjrt::defineEventEntries(PJRT_Api &api) {
  api.entries[PJRT_Error_Destroy] = destroy<PJRT_Error>();
  api.entries[PJRT_Error_Message] = query<Text>(
      [](PJRT_Error &self) { return toList(self.status.message()); });
  // PJRT numbers its codes as Abseil does.
  api.entries[PJRT_Error_GetCode] =
      query<int>([](PJRT_Error &self) { return self.status.raw_code(); });

  api.entries[PJRT_Event_Destroy] = destroy<PJRT_Event>();
  api.entries[PJRT_Event_IsReady] = query<bool>(
      [](PJRT_Event &self) { return !self.event || self.event->isReady(); });
  for (Entry entry : {PJRT_Event_Error, PJRT_Event_Await})
    api.entries[entry] = command([](PJRT_Event &self) {
      return self.event ? self.event->wait() : absl::OkStatus();
    });
  api.entries[PJRT_Event_OnReady] = wrap([](PJRT_Event_OnReady_Args &call) {
    auto report = [callback = call.callback,
                   state = call.state](const absl::Status &status) {
      callback(toError(status), state);
    };
    // A copy, because the callback may destroy the handle.
    if (std::shared_ptr<Event> event = call.self->event)
      event->onReady(report);
    else
      report(absl::OkStatus());
    return absl::OkStatus();
  });
}
