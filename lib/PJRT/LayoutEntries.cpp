//===- LayoutEntries.cpp - Tells JAX that arrays are row-major ------------===//
//
// JAX would assume as much, but it crashes when it stores an executable whose
// arguments have shardings and no layouts.
//
//===----------------------------------------------------------------------===//

#include "PJRT/Entries.h"

#include "absl/strings/str_cat.h"

using namespace treadle;
using namespace treadle::pjrt;

/// There is one for each rank, which lasts for ever.
struct pjrt::LayoutHandle {
  /// As in "{1,0}".
  std::string text;
};

static const LayoutHandle *getRowMajor(size_t rank) {
  static std::mutex mutex;
  static auto &byRank = *new std::map<size_t, LayoutHandle>;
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
  using Call = Query<ExecutableHandle, LayoutList>;
  return wrap<Call>([](Call &call) {
    const Executable &executable = *call.self->executable;
    std::lock_guard lock(call.self->mutex);
    std::vector<const LayoutHandle *> &list = call.self->layouts[OfResults];
    if (list.empty())
      for (const Shape &shape : OfResults ? executable.getResultLeaves()
                                          : executable.getArgumentLeaves())
        list.push_back(getRowMajor(shape.getDimensions().size()));
    call.result = {list.size(), list.data()};
    return absl::OkStatus();
  });
}

void pjrt::defineLayoutEntries(Table &table) {
  using SerializeCall = Query<LayoutHandle, OwnedBytes>;
  using BufferCall = Query<BufferHandle, const LayoutHandle *>;
  Function getDefault = wrap<DefaultLayoutCall>([](DefaultLayoutCall &call) {
    call.layout = getRowMajor(call.dimensions.size);
    return absl::OkStatus();
  });
  static LayoutsExtension extension{
      {sizeof(extension), Extension::layouts,
       static_cast<Extension *>(table.extensions)},
      wrap<Header>([](Header &) { return absl::OkStatus(); }),
      wrap<SerializeCall>([](SerializeCall &call) {
        call.result = {toList(call.self->text), nullptr, [](void *) {}};
        return absl::OkStatus();
      }),
      getDefault,
      wrap<BufferCall>([](BufferCall &call) {
        call.result = getRowMajor(call.self->shape.getDimensions().size());
        return absl::OkStatus();
      }),
      getDefault,
      describeLayouts<true>(),
      describeLayouts<false>()};
  table.extensions = &extension;
}
