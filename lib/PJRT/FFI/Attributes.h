//===- Attributes.h - A call's attributes, as a handler reads them --------===//

#ifndef TREADLE_PJRT_FFI_ATTRIBUTES_H
#define TREADLE_PJRT_FFI_ATTRIBUTES_H

#include "PJRT/FFI/ABI.h"
#include "treadle/Runtime/ExternalCall.h"

#include <memory>
#include <vector>

namespace treadle::ffi {

/// Returns XLA's number for a type, or 0 if handlers cannot be given it.
int getTypeNumber(TreadleElementType type);

/// Nests the flat attributes of a site again. It points into the site.
class Attributes {
public:
  explicit Attributes(const CallSite &site) : top(build(site, "")) {}

  const DictionaryValue &get() const { return top; }

private:
  DictionaryValue build(const CallSite &site, const std::string &path);
  template <typename T>
  T *keep(T value);

  std::vector<std::shared_ptr<void>> parts;
  const DictionaryValue top;
};

} // namespace treadle::ffi

#endif // TREADLE_PJRT_FFI_ATTRIBUTES_H
