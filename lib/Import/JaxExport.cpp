//===- JaxExport.cpp - Finds the module in a serialised jax.export --------===//
//
// The file is a FlatBuffer with no identifier. Its root table only gains
// fields, and two of them are read.
//
//===----------------------------------------------------------------------===//

#include "Import/JaxExport.h"

#include <flatbuffers/flatbuffers.h>

using namespace mlir;

namespace treadle {

/// A field's place in the table's vtable, which starts with two sizes.
static constexpr flatbuffers::voffset_t getSlot(int field) {
  return (field + 2) * sizeof(flatbuffers::voffset_t);
}
static constexpr auto kPlatformsSlot = getSlot(9), kModuleSlot = getSlot(13);

bool isJaxExport(StringRef contents) {
  // The offset of the root comes first, and is small. Neither text nor a
  // protocol buffer starts with these three zeros.
  constexpr size_t kMaxRootBytes = 1024;
  if (contents.substr(1, 3) != StringRef("\0\0\0", 3))
    return false;
  alignas(uint64_t) std::array<uint8_t, kMaxRootBytes> start{};
  llvm::copy(contents.take_front(start.size()), start.begin());
  flatbuffers::Verifier verifier(start.data(), start.size());
  const auto *root = flatbuffers::GetRoot<flatbuffers::Table>(start.data());
  return root->VerifyTableStart(verifier) && root->CheckField(kPlatformsSlot) &&
         root->CheckField(kModuleSlot);
}

llvm::Expected<JaxExport> readJaxExport(StringRef contents) {
  using Names = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;
  auto refuse = [&] {
    return llvm::createStringError("this jax.export of " +
                                   Twine(contents.size()) +
                                   " bytes is truncated or damaged");
  };
  if (contents.size() >= FLATBUFFERS_MAX_BUFFER_SIZE)
    return llvm::createStringError("a program must be smaller than 2 GiB");
  flatbuffers::Verifier verifier(contents.bytes_begin(), contents.size());
  const auto *root = flatbuffers::GetRoot<flatbuffers::Table>(contents.data());
  if (!root->VerifyTableStart(verifier) ||
      !root->VerifyOffsetRequired(verifier, kPlatformsSlot) ||
      !root->VerifyOffsetRequired(verifier, kModuleSlot))
    return refuse();
  const auto *names = root->GetPointer<const Names *>(kPlatformsSlot);
  const auto *module =
      root->GetPointer<const flatbuffers::Vector<char> *>(kModuleSlot);
  if (!verifier.VerifyVector(module) || !verifier.VerifyVector(names) ||
      !verifier.VerifyVectorOfStrings(names))
    return refuse();

  JaxExport parts{{module->data(), module->size()}, {}};
  if (!parts.module.starts_with("ML\xefR"))
    return refuse();
  for (const flatbuffers::String *name : *names)
    parts.platforms.emplace_back(name->data(), name->size());
  return parts;
}

} // namespace treadle
