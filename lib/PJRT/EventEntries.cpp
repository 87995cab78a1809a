//===- EventEntries.cpp - PJRT's errors and events ------------------------===//

#include "PJRT/Entries.h"

using namespace treadle;
using namespace treadle::pjrt;

void pjrt::defineErrorEntries(PJRT_Api &api) {
  defineDestroy<PJRT_Error>(api, Entry::PJRT_Error_Destroy);
  defineQuery<PJRT_Error, Text>(
      api, Entry::PJRT_Error_Message,
      [](PJRT_Error &self) { return toList(self.status.message()); });
  // PJRT numbers its codes as Abseil does.
  defineQuery<PJRT_Error, int>(
      api, Entry::PJRT_Error_GetCode,
      [](PJRT_Error &self) { return self.status.raw_code(); });
}

void pjrt::defineEventEntries(PJRT_Api &api) {
  defineDestroy<PJRT_Event>(api, Entry::PJRT_Event_Destroy);
  defineQuery<PJRT_Event, bool>(
      api, Entry::PJRT_Event_IsReady,
      [](PJRT_Event &self) { return !self.event || self.event->isReady(); });
  for (Entry entry : {Entry::PJRT_Event_Error, Entry::PJRT_Event_Await})
    defineCommand<PJRT_Event>(api, entry, [](PJRT_Event &self) {
      return self.event ? self.event->wait() : absl::OkStatus();
    });
  define<PJRT_Event_OnReady_Args>(
      api, Entry::PJRT_Event_OnReady, [](PJRT_Event_OnReady_Args &call) {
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
