//===- Handlers.cpp - XLA's foreign functions as targets of calls ---------===//

#include "PJRT/FFI/Handlers.h"

#include "PJRT/FFI/Attributes.h"
#include "PJRT/FFI/Invocation.h"
#include "Runtime/StatusMacros.h"
#include "treadle/CallAttributes.h"

#include "absl/container/fixed_array.h"
#include "absl/strings/str_cat.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>

using namespace treadle;
using namespace treadle::ffi;

namespace {
/// One site of a target, with all that is the same in each of its calls.
class BoundHandlers {
public:
  BoundHandlers(CallSite site, const Bundle &bundle)
      : site(std::move(site)), bundle(bundle), attributes(this->site) {}

  absl::Status load();
  absl::Status execute(const CallFrame &frame) const;

private:
  absl::Status checkVersion();
  absl::Status describeArrays();
  /// `buffers` is null at instantiation, where a handler sees only the types.
  absl::Status callStages(Invocation &invocation, void *const *buffers,
                          std::initializer_list<Stage> stages) const;

  const CallSite site;
  const Bundle bundle;
  const Attributes attributes;
  /// These have an entry for each operand and then each result.
  std::vector<std::vector<int64_t>> dimensions;
  std::vector<ArrayView> views;
  std::vector<int> kinds;
  Invocation instantiated;
};
} // namespace

absl::Status BoundHandlers::checkVersion() {
  if (!bundle.back())
    return absl::UnimplementedError(
        "it is registered with api_version=0, for XLA's legacy custom calls, "
        "which are not supported; use the typed FFI");
  MetadataRequest::Metadata metadata;
  MetadataRequest request{.metadata = &metadata};
  Frame frame;
  frame.prefix.extensions = &request;
  TREADLE_RETURN_IF_ERROR(instantiated.call(bundle.back(), frame));
  const Version &version = metadata.version;
  if (version.major != 0 || version.minor < kOldestVersion ||
      version.minor > kNewestVersion)
    return absl::UnimplementedError(absl::StrCat(
        "expected a handler for XLA's FFI of version 0.", kOldestVersion,
        " to 0.", kNewestVersion, ", but it was built for ", version.major, ".",
        version.minor));
  instantiated.version = version.minor;
  return absl::OkStatus();
}

absl::Status BoundHandlers::describeArrays() {
  auto read = [&](const char *name) {
    return site.getArray<int64_t>(name).value_or(std::vector<int64_t>());
  };
  std::vector<int64_t> layouts = read(TREADLE_CALL_LAYOUTS);
  std::vector<int64_t> tokens = read(TREADLE_CALL_TOKENS);
  absl::Span<const int64_t> rest = layouts;
  for (const auto *shapes : {&site.operands, &site.results})
    for (const Shape &shape : *shapes) {
      int type = getTypeNumber(shape.getElementType());
      if (type == 0)
        return absl::UnimplementedError(
            absl::StrCat("elements of less than 8 bits are not supported, as "
                         "in ",
                         shape.toString()));
      // A handler is given the dimensions in the program's order.
      absl::Span<const int64_t> stored = shape.getDimensions();
      auto &sizes = dimensions.emplace_back(stored.begin(), stored.end());
      if (!layouts.empty()) {
        absl::Span<const int64_t> layout = rest.subspan(0, stored.size());
        rest.remove_prefix(layout.size());
        std::iota(sizes.begin(), sizes.end(), 0);
        if (!std::ranges::is_permutation(layout, sizes))
          return absl::InvalidArgumentError(absl::StrCat(
              "expected '" TREADLE_CALL_LAYOUTS "' to have a layout for ",
              shape.toString()));
        for (size_t i = 0; i < layout.size(); ++i)
          sizes[layout[i]] = stored.rbegin()[static_cast<ptrdiff_t>(i)];
      }
      bool isToken = std::ranges::count(tokens, std::ssize(views)) != 0;
      views.push_back({.elementType = isToken ? kTokenType : type,
                       .rank = isToken ? 0 : std::ssize(sizes),
                       .dimensions = sizes.data()});
    }
  kinds.assign(views.size(), kArrayViewKind);
  return absl::OkStatus();
}

absl::Status
BoundHandlers::callStages(Invocation &invocation, void *const *buffers,
                          std::initializer_list<Stage> stages) const {
  absl::FixedArray<ArrayView, 16> arrays(views.begin(), views.end());
  absl::FixedArray<ArrayView *, 16> list(views.size());
  for (size_t i = 0; i < views.size(); ++i) {
    arrays[i].data = buffers ? buffers[i] : nullptr;
    list[i] = &arrays[i];
  }
  Frame frame{.operands = {.count = std::ssize(site.operands),
                           .kinds = kinds.data(),
                           .arrays = list.data()},
              .results = {.count = std::ssize(site.results),
                          .kinds = kinds.data(),
                          .arrays = list.data() + site.operands.size()},
              .attributes = attributes.get()};
  for (Stage stage : stages)
    if (Handler *handler = bundle[static_cast<size_t>(stage)]) {
      frame.stage = stage;
      TREADLE_RETURN_IF_ERROR(invocation.call(handler, frame));
    }
  return absl::OkStatus();
}

absl::Status BoundHandlers::load() {
  TREADLE_RETURN_IF_ERROR(checkVersion());
  TREADLE_RETURN_IF_ERROR(describeArrays());
  return callStages(instantiated, nullptr, {Stage::Instantiate});
}

absl::Status BoundHandlers::execute(const CallFrame &frame) const {
  Invocation invocation = instantiated;
  invocation.run = &frame.run;
  return callStages(invocation, frame.getBuffers(),
                    {Stage::Prepare, Stage::Initialize, Stage::Execute});
}

absl::Status ffi::registerHandlers(const std::string &target,
                                   const Bundle &bundle) {
  struct Bundles {
    std::mutex mutex;
    std::map<std::string, Bundle> byTarget;
  };
  static auto &bundles = *new Bundles;
  auto bind = [](const CallSite &site) -> absl::StatusOr<CallHandler> {
    std::unique_lock lock(bundles.mutex);
    auto bound =
        std::make_shared<BoundHandlers>(site, bundles.byTarget[site.target]);
    lock.unlock();
    TREADLE_RETURN_IF_ERROR(bound->load());
    return [bound](const CallFrame &frame) { return bound->execute(frame); };
  };

  std::lock_guard lock(bundles.mutex);
  if (!bundles.byTarget.contains(target))
    TREADLE_RETURN_IF_ERROR(registerCall(target, bind));
  // A name may have both a legacy function and handlers, which then serve it.
  Bundle &known = bundles.byTarget[target];
  if (!known.back())
    known = bundle;
  if (bundle.back() && known != bundle)
    return absl::AlreadyExistsError(absl::StrCat(
        "'", target, "' is already registered with other handlers"));
  return absl::OkStatus();
}
