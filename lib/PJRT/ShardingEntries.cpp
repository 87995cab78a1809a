//===- ShardingEntries.cpp - Tells JAX how arrays are divided -------------===//

#include "PJRT/Entries.h"
#include "Runtime/Wire.h"

using namespace treadle;
using namespace treadle::pjrt;

namespace {
/// The numbers of XLA's OpSharding.
enum ShardingField : uint64_t {
  TypeField = 1,
  GridField = 3,
  DevicesField = 4,
  EndsReplicatedField = 6,
  LastDimensionsField = 8
};
enum ShardingType : int64_t {
  Replicated = 0,
  Maximal = 1,
  Tiled = 3,
  Unreduced = 6
};
} // namespace

static void appendPacked(std::string &message, uint64_t field,
                         absl::Span<const int64_t> values) {
  std::string packed;
  for (int64_t value : values)
    wire::appendVarint(packed, value);
  wire::appendBytes(message, field, packed);
}

static std::string encodeSharding(const TreadleShardLayout &layout,
                                  int64_t partitions) {
  std::vector<int64_t> holders;
  for (int64_t partition = 0; partition < partitions; ++partition)
    if (layout.shardOfPartition[partition] != -1)
      holders.push_back(partition);
  std::ranges::sort(holders, {}, [&](int64_t partition) {
    return std::tuple(
        layout.shardOfPartition[partition],
        layout.numPartials == 1 ? 0 : layout.partialOfPartition[partition],
        partition);
  });
  std::vector<int64_t> grid(layout.grid, layout.grid + layout.rank);
  int64_t copies = std::ssize(holders) / layout.numPartials;
  for (int64_t count : grid)
    copies /= count;

  std::string message;
  if (copies == partitions)
    return message;
  if (holders.size() == 1)
    grid = {1};
  else if (layout.numPartials > 1)
    grid.push_back(layout.numPartials);
  if (copies > 1)
    grid.push_back(copies);
  wire::appendInteger(message, TypeField,
                      holders.size() == 1 ? Maximal : Tiled);
  appendPacked(message, GridField, grid);
  appendPacked(message, DevicesField, holders);
  if (layout.numPartials > 1)
    appendPacked(message, LastDimensionsField,
                 absl::Span<const int64_t>({Unreduced, Replicated})
                     .first(copies > 1 ? 2 : 1));
  else if (copies > 1)
    wire::appendInteger(message, EndsReplicatedField, 1);
  return message;
}

template <bool OfResults>
static Function describeShardings() {
  using Call = Query<PJRT_LoadedExecutable, StringList>;
  return wrap<Call>([](Call &call) {
    const TreadleExecutable &descriptor =
        call.self->executable->getDescriptor();
    std::lock_guard lock(call.self->mutex);
    TextList &list = call.self->shardings[OfResults];
    if (list.texts.empty() && descriptor.partitions > 1)
      for (const TreadleShardLayout &layout :
           OfResults
               ? absl::MakeSpan(descriptor.resultShards, descriptor.numResults)
               : absl::MakeSpan(descriptor.argumentShards,
                                descriptor.numArguments))
        list.add(encodeSharding(layout, descriptor.partitions));
    call.result = {list.texts.size(), list.data.data(), list.sizes.data()};
    return absl::OkStatus();
  });
}

void pjrt::defineShardingEntries(PJRT_Api &api) {
  static PJRT_Shardings_Extension extension{
      {sizeof(extension), PJRT_Extension_Base::kShardings,
       static_cast<PJRT_Extension_Base *>(api.extensions)},
      describeShardings<false>(),
      describeShardings<true>()};
  api.extensions = &extension;
}
