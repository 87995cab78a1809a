//===- Plugin.cpp - The table that JAX loads ------------------------------===//

#include "PJRT/Entries.h"

#include "absl/strings/str_cat.h"

using namespace treadle::pjrt;

/// JAX serialises programs for the version of StableHLO that a plugin reports.
static constexpr int64_t kStableHloVersion[] = {1, 27, 4};

/// Names an unimplemented function by its feature, if a JAX user can ask for
/// that directly.
static std::string describe(Entry entry) {
  switch (entry) {
  case PJRT_Executable_OptimizedProgram:
    return "showing an executable as HLO";
  case PJRT_Client_TopologyDescription:
    return "topology descriptions";
  default:
    return absl::StrCat("entry ", static_cast<int>(entry),
                        " of the PJRT interface");
  }
}

[[gnu::noinline]] static PJRT_Error *refuse(Entry entry) {
  return toError(
      absl::UnimplementedError("Treadle does not support " + describe(entry)));
}

template <int... Slots>
static void defineAllAsUnimplemented(PJRT_Api &api,
                                     std::integer_sequence<int, Slots...>) {
  ((api.entries[Slots] = [](Header *) { return refuse(Entry(Slots)); }), ...);
}

static PJRT_Api buildApi() {
  PJRT_Api api{
      {sizeof(PJRT_Api), nullptr},
      {{sizeof(PJRT_Api_Version), nullptr}, kMajorVersion, kMinorVersion},
      {}};
  defineAllAsUnimplemented(api, std::make_integer_sequence<int, kEntryCount>());

  api.entries[PJRT_Plugin_Initialize] =
      wrap([](Header &) { return absl::OkStatus(); });
  api.entries[PJRT_Plugin_Attributes] =
      wrap([](PJRT_Plugin_Attributes_Args &call) {
        static const PJRT_NamedValue attributes[] = {
            {{sizeof(PJRT_NamedValue), nullptr},
             toList(std::string_view("stablehlo_current_version")),
             PJRT_NamedValue::kInt64List,
             {kStableHloVersion},
             std::size(kStableHloVersion)}};
        call.attributes = toList(attributes);
        return absl::OkStatus();
      });
  defineBufferEntries(api);
  defineChannelEntries(api);
  defineClientEntries(api);
  defineDeviceEntries(api);
  defineEventEntries(api);
  defineExecutableEntries(api);
  defineLaunchEntries(api);
  defineLayoutEntries(api);
  defineProfilerEntries(api);
  defineShardingEntries(api);
  return api;
}

// NOLINTNEXTLINE(readability-identifier-naming): PJRT fixes the name.
extern "C" const PJRT_Api *GetPjrtApi() {
  static const PJRT_Api api = buildApi();
  return &api;
}
