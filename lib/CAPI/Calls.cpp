//===- Calls.cpp - Lets programs call C functions -------------------------===//

#include "treadle/CAPI/Calls.h"

#include "CAPI/Handles.h"

using namespace treadle;

namespace {
/// A site in the form that C reads. It points into its own copy of the site.
struct DescribedSite {
  explicit DescribedSite(CallSite original) : site(std::move(original)) {
    for (const auto &[name, value] : site.attributes)
      attributes.push_back(
          {name.c_str(), value.kind, value.elementType,
           static_cast<int64_t>(value.bytes.size() /
                                getElementBytes(value.elementType)),
           value.bytes.data()});
    for (const auto *shapes : {&site.operands, &site.results})
      for (const Shape &shape : *shapes)
        types.push_back({shape.getElementType(),
                         static_cast<int32_t>(shape.getDimensions().size()),
                         shape.getDimensions().data(), nullptr});
    description = {
        site.target.c_str(),       site.location.c_str(),
        std::ssize(attributes),    attributes.data(),
        std::ssize(site.operands), types.data(),
        std::ssize(site.results),  types.data() + site.operands.size()};
  }
  DescribedSite(const DescribedSite &) = delete;

  const CallSite site;
  std::vector<TreadleCallAttribute> attributes;
  std::vector<TreadleTensorType> types;
  TreadleExternalCall description;
};
} // namespace

TreadleStatus *treadleRegisterCall(const char *target,
                                   TreadleCallFunction function, void *data) {
  auto bind = [=](const CallSite &site) -> absl::StatusOr<CallHandler> {
    return [=, described = std::make_shared<DescribedSite>(site)](
               const CallFrame &frame) {
      TreadleCall call{&described->description, frame.getBuffers(),
                       frame.getStream().getDevice().getOrdinal()};
      std::unique_ptr<TreadleStatus> failure(function(data, &call));
      return failure ? absl::Status(absl::StatusCode(failure->code),
                                    failure->message)
                     : absl::OkStatus();
    };
  };
  return capi::guard(
      {{target, "target"}, {reinterpret_cast<void *>(function), "function"}},
      [&] { return registerCall(target, bind); });
}

TreadleStatus *treadleStatusCreate(int code, const char *message) {
  // A status always means a failure, which the code 0 would hide.
  return new TreadleStatus{
      code == 0 ? static_cast<int>(absl::StatusCode::kUnknown) : code,
      message ? message : ""};
}
