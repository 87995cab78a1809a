//===- LayoutEntries.cpp - Tells JAX that arrays are row-major ------------===//
//
// JAX assumes row-major layouts without this extension, but it then crashes
// when it stores an executable whose arguments have shardings.
//
//===----------------------------------------------------------------------===//

#include "PJRT/Entries.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::pjrt;

/// There is one layout for each rank, which is never destroyed.
struct pjrt::PJRT_Layouts_MemoryLayout {
  /// As in "{1,0}".
  std::string text;
};

static const PJRT_Layouts_MemoryLayout *getRowMajor(size_t rank) {
  static std::mutex mutex;
  static auto &byRank = *new std::map<size_t, PJRT_Layouts_MemoryLayout>;
  std::lock_guard lock(mutex);
  std::string &text = byRank[rank].text;
  if (text.empty()) {
    text = "{";
    for (size_t dimension = rank; dimension-- > 0;)
      absl::StrAppend(&text, dimension, dimension == 0 ? "" : ",");
    text += "}";
  }
  return &byRank[rank];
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
        list.push_back(getRowMajor(shape.getDimensions().size()));
    return LayoutList{list.size(), list.data()};
  });
}

void pjrt::defineLayoutEntries(PJRT_Api &api) {
  Function getDefault =
      wrap([](PJRT_Layouts_PJRT_Client_GetDefaultLayout_Args &call) {
        call.layout = getRowMajor(call.dimensions.size);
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
      query<const PJRT_Layouts_MemoryLayout *>([](PJRT_Buffer &self) {
        return getRowMajor(self.shape.getDimensions().size());
      }),
      getDefault,
      describeLayouts<true>(),
      describeLayouts<false>()};
  api.extensions = &extension;
}
