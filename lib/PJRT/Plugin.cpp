//===- Plugin.cpp - The table that JAX loads ------------------------------===//

#include "PJRT/Entries.h"

#include "absl/strings/str_cat.h"

using namespace treadle::pjrt;

/// JAX serialises programs for the version of StableHLO that a plugin reports.
static constexpr int64_t stableHloVersion[] = {1, 27, 4};

/// Names the features that a JAX user can ask for by themselves.
static std::string describe(Entry entry) {
  switch (entry) {
  case Entry::ExecutableOptimizedProgram:
    return "showing an executable as HLO";
  case Entry::ClientTopology:
    return "topology descriptions";
  default:
    return absl::StrCat("entry ", static_cast<int>(entry),
                        " of the PJRT interface");
  }
}

[[gnu::noinline]] static ErrorHandle *refuse(Entry entry) {
  return toError(
      absl::UnimplementedError("Treadle does not support " + describe(entry)));
}

template <int... Slots>
static void defineAllAsUnimplemented(Table &table,
                                     std::integer_sequence<int, Slots...>) {
  ((table.entries[Slots] = [](Header *) { return refuse(Entry{Slots}); }), ...);
}

static Table buildTable() {
  Table table{{sizeof(Table), nullptr},
              {{sizeof(Version), nullptr}, majorVersion, minorVersion},
              {}};
  defineAllAsUnimplemented(table,
                           std::make_integer_sequence<int, entryCount>());

  define<Header>(table, Entry::PluginInitialize,
                 [](Header &) { return absl::OkStatus(); });
  define<PluginAttributesCall>(
      table, Entry::PluginAttributes, [](PluginAttributesCall &call) {
        static const Attribute attributes[] = {
            {{sizeof(Attribute), nullptr},
             toList(std::string_view("stablehlo_current_version")),
             Attribute::integerList,
             {stableHloVersion},
             std::size(stableHloVersion)}};
        call.attributes = toList(attributes);
        return absl::OkStatus();
      });
  defineBufferEntries(table);
  defineChannelEntries(table);
  defineClientEntries(table);
  defineDeviceEntries(table);
  defineErrorEntries(table);
  defineEventEntries(table);
  defineExecutableEntries(table);
  defineLaunchEntries(table);
  defineLayoutEntries(table);
  defineShardingEntries(table);
  return table;
}

// NOLINTNEXTLINE(readability-identifier-naming): PJRT fixes the name.
extern "C" const Table *GetPjrtApi() {
  static const Table table = buildTable();
  return &table;
}
