//===- Attributes.cpp - A call's attributes, as a handler reads them ------===//

#include "PJRT/FFI/Attributes.h"

#include "treadle/CallAttributes.h"

#include <map>
#include <string_view>

using namespace treadle;
using namespace treadle::ffi;

int ffi::getTypeNumber(TreadleElementType type) {
  switch (type) {
    // clang-format off
  case TreadleBF16: return 16;
  case TreadleC64: return 15;
  case TreadleC128: return 18;
  case TreadleF8E5M2: return 19;
  case TreadleF8E4M3FN: return 20;
  case TreadleF8E4M3B11FNUZ: return 23;
  case TreadleF8E5M2FNUZ: return 24;
  case TreadleF8E4M3FNUZ: return 25;
  case TreadleF8E4M3: return 28;
  case TreadleF8E3M4: return 29;
  case TreadleF8E8M0FNU: return 33;
    // clang-format on
  default:
    // The numbers agree up to f64. The other types have less than 8 bits, and
    // XLA packs them where we give each a byte.
    return type <= TreadleF64 ? type : 0;
  }
}

template <typename T>
T *Attributes::keep(T value) {
  return static_cast<T *>(
      parts.emplace_back(std::make_shared<T>(std::move(value))).get());
}

DictionaryValue Attributes::build(const CallSite &site,
                                  const std::string &path) {
  std::map<std::string_view, std::pair<ValueKind, const void *>> entries;
  for (auto next = site.attributes.upper_bound(path);
       next != site.attributes.end() && next->first.starts_with(path); ++next) {
    const auto &[whole, value] = *next;
    std::string_view name = std::string_view(whole).substr(path.size());
    size_t end = name.find(TREADLE_DICTIONARY_SEPARATOR);
    if (end < name.size() - 1 || whole == TREADLE_CALL_LAYOUTS ||
        whole == TREADLE_CALL_TOKENS)
      continue;
    int type = getTypeNumber(value.elementType);
    const char *data = value.bytes.data();
    size_t count = value.bytes.size() / getElementBytes(value.elementType);
    auto &entry = entries[name.substr(0, end)];
    if (end != std::string_view::npos)
      entry = {ValueKind::Dictionary, keep(build(site, whole))};
    else if (value.kind == TreadleStringAttribute)
      entry = {ValueKind::String, keep(StringValue{data, count})};
    else if (value.kind == TreadleArrayAttribute)
      entry = {ValueKind::Array, keep(ArrayValue{type, count, data})};
    else
      entry = {ValueKind::Scalar, keep(ScalarValue{type, data})};
  }
  auto *kinds = keep(std::vector<ValueKind>());
  auto *names = keep(std::vector<const StringValue *>());
  auto *values = keep(std::vector<const void *>());
  for (const auto &[name, entry] : entries) {
    kinds->push_back(entry.first);
    names->push_back(keep(StringValue{name.data(), name.size()}));
    values->push_back(entry.second);
  }
  return {.count = std::ssize(entries),
          .kinds = kinds->data(),
          .names = names->data(),
          .values = values->data()};
}
