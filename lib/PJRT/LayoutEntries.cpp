//===- LayoutEntries.cpp - Tells JAX how arrays lie in memory -------------===//

#include "PJRT/Entries.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

#include <map>
#include <numeric>

using namespace treadle;
using namespace treadle::pjrt;

/// There is one for each order of dimensions, which is never destroyed.
struct pjrt::PJRT_Layouts_MemoryLayout {
  /// As in "{1,0}".
  std::string text;
};

/// An empty `minorToMajor` is row-major.
static const PJRT_Layouts_MemoryLayout *
getLayout(size_t rank, absl::Span<const int64_t> minorToMajor = {}) {
  std::vector<int64_t> order(minorToMajor.begin(), minorToMajor.end());
  if (order.empty()) {
    order.resize(rank);
    std::iota(order.rbegin(), order.rend(), 0);
  }
  static std::mutex mutex;
  static auto &known =
      *new std::map<std::vector<int64_t>, PJRT_Layouts_MemoryLayout>;
  std::lock_guard lock(mutex);
  PJRT_Layouts_MemoryLayout &layout = known[order];
  if (layout.text.empty())
    layout.text = absl::StrCat("{", absl::StrJoin(order, ","), "}");
  return &layout;
}

static const PJRT_Layouts_MemoryLayout *getLayout(const Shape &shape) {
  return getLayout(shape.getDimensions().size(), shape.getLayout());
}

template <bool OfResults>
static Function describeLayouts() {
  return query<LayoutList>([](PJRT_LoadedExecutable &self) {
    const Executable &executable = *self.executable;
    std::lock_guard lock(self.mutex);
    auto &list = self.layouts[OfResults];
    if (list.empty())
      for (const Shape &shape : OfResults ? executable.getResultLeaves()
                                          : executable.getArgumentLeaves())
        list.push_back(getLayout(shape));
    return LayoutList{list.size(), list.data()};
  });
}

void pjrt::defineLayoutEntries(PJRT_Api &api) {
  Function getDefault =
      wrap([](PJRT_Layouts_PJRT_Client_GetDefaultLayout_Args &call) {
        call.layout = getLayout(call.dimensions.size);
        return absl::OkStatus();
      });
  static PJRT_Layouts_Extension extension{
      {sizeof(extension), PJRT_Extension_Base::kLayouts,
       static_cast<PJRT_Extension_Base *>(api.extensions)},
      wrap([](Header &) { return absl::OkStatus(); }),
      query<OwnedBytes>([](PJRT_Layouts_MemoryLayout &self) {
        return OwnedBytes{toList(self.text), nullptr, [](void *) {}};
      }),
      getDefault,
      query<const PJRT_Layouts_MemoryLayout *>(
          [](PJRT_Buffer &self) { return getLayout(self.shape); }),
      getDefault,
      describeLayouts<true>(),
      describeLayouts<false>()};
  api.extensions = &extension;
}
