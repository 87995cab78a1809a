//===- ShardingEntries.cpp - Tells JAX how arrays are divided -------------===//

#include "Import/XLA/OpSharding.pb.h"
#include "PJRT/Entries.h"

using namespace treadle;
using namespace treadle::pjrt;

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

  if (copies == partitions)
    return "";
  if (holders.size() == 1)
    grid = {1};
  else if (layout.numPartials > 1)
    grid.push_back(layout.numPartials);
  if (copies > 1)
    grid.push_back(copies);
  using Message = schema::OpSharding;
  Message message;
  message.set_type(holders.size() == 1 ? Message::MAXIMAL : Message::OTHER);
  message.mutable_tile_assignment_dimensions()->Add(grid.begin(), grid.end());
  message.mutable_tile_assignment_devices()->Add(holders.begin(),
                                                 holders.end());
  if (layout.numPartials == 1) {
    message.set_replicate_on_last_tile_dim(copies > 1);
  } else {
    message.add_last_tile_dims(Message::UNREDUCED);
    if (copies > 1)
      message.add_last_tile_dims(Message::REPLICATED);
  }
  return message.SerializeAsString();
}

template <bool OfResults>
static Function describeShardings() {
  return query<StringList>([](PJRT_LoadedExecutable &self) {
    const TreadleExecutable &descriptor = self.executable->getDescriptor();
    std::lock_guard lock(self.mutex);
    TextList &list = self.shardings[OfResults];
    if (list.texts.empty() && descriptor.partitions > 1)
      for (const TreadleShardLayout &layout :
           OfResults
               ? absl::MakeSpan(descriptor.resultShards, descriptor.numResults)
               : absl::MakeSpan(descriptor.argumentShards,
                                descriptor.numArguments))
        list.add(encodeSharding(layout, descriptor.partitions));
    return list.get();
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
