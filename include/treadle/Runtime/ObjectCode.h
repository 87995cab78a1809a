//===- ObjectCode.h - A compiled program before it is linked --------------===//

#ifndef TREADLE_RUNTIME_OBJECTCODE_H
#define TREADLE_RUNTIME_OBJECTCODE_H

#include "treadle/Runtime/ExecutableABI.h"

#include <algorithm>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <vector>

namespace treadle {

/// A large constant. The JIT links it where it lies, so it is held only once,
/// however often it is copied or loaded.
class LinkedConstant {
public:
  LinkedConstant(std::string_view symbol, std::string_view bytes)
      : symbol(symbol), size(bytes.size()),
        data(static_cast<char *>(::operator new(size, kAlignment)),
             [](char *data) { ::operator delete(data, kAlignment); }) {
    std::ranges::copy(bytes, data.get());
  }

  const std::string &getSymbol() const { return symbol; }
  std::string_view getBytes() const { return {data.get(), size}; }

private:
  static constexpr std::align_val_t kAlignment{TREADLE_ALIGNMENT};

  std::string symbol;
  size_t size;
  std::shared_ptr<char> data;
};

/// Object files that together export one TreadleExecutable, and the constants
/// that they leave undefined.
struct ObjectCode {
  std::vector<std::string> files;
  std::vector<LinkedConstant> constants = {};
};

} // namespace treadle

#endif // TREADLE_RUNTIME_OBJECTCODE_H
