//===- Libraries.cpp - Finds NVIDIA's optional libraries ------------------===//

#include "Runtime/CUDA/Libraries.h"

#include "absl/strings/str_split.h"

#include <dlfcn.h>
#include <filesystem>
#include <iostream>
#include <mutex>
#include <set>

using namespace treadle;
namespace fs = std::filesystem;

/// The folders that may be pip's `nvidia`: those that the user lists, and the
/// one beside the Python package if this library is in it.
static std::vector<fs::path> findPackageFolders() {
  std::vector<fs::path> folders;
  if (const char *listed = std::getenv("TREADLE_NVIDIA_PATH"))
    for (absl::string_view folder :
         absl::StrSplit(listed, ':', absl::SkipEmpty()))
      folders.emplace_back(std::string(folder));
  Dl_info own;
  if (dladdr(reinterpret_cast<void *>(findPackageFolders), &own) != 0)
    if (fs::path package = fs::path(own.dli_fname)
                               .lexically_normal()
                               .parent_path()
                               .parent_path();
        package.filename() == "treadle")
      folders.push_back(package.parent_path() / "nvidia");
  return folders;
}

void *cuda::openNvidiaLibrary(const std::string &name,
                              bool (*isUsable)(void *library)) {
  // Libraries that load later bind to our copy, so pip's, which they expect,
  // comes before the system's.
  std::vector<std::pair<fs::path, int>> candidates = {{name, RTLD_NOLOAD}};
  for (const fs::path &folder : findPackageFolders())
    for (const char *package : {"cu13", "cublas", "nccl"})
      candidates.emplace_back(folder / package / "lib" / name, 0);
  candidates.emplace_back(name, 0);
  for (const auto &[path, flags] : candidates)
    if (void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | flags)) {
      if (!isUsable || isUsable(library))
        return library;
      dlclose(library);
    }
  return nullptr;
}

void cuda::warnOnce(const std::string &message) {
  static std::mutex mutex;
  static auto &printed = *new std::set<std::string>;
  std::lock_guard lock(mutex);
  if (printed.insert(message).second)
    std::cerr << "treadle: warning: " << message << '\n';
}
