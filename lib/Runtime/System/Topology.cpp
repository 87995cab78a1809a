//===- Topology.cpp - Which CPUs share a core, or a memory ----------------===//

#include "Runtime/System/Topology.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

#include <fstream>
#include <map>

namespace fs = std::filesystem;

std::vector<std::vector<int>> treadle::findCores(std::span<const int> cpus,
                                                 const fs::path &root) {
  std::map<std::pair<int, int>, std::vector<int>> byNodeAndCore;
  for (int cpu : cpus) {
    fs::path folder = root / absl::StrCat("cpu", cpu);
    int node = 0, firstSibling = 0;
    if (!(std::ifstream(folder / "topology/thread_siblings_list") >>
          firstSibling))
      firstSibling = cpu;
    std::error_code ignored;
    for (const fs::directory_entry &entry :
         fs::directory_iterator(folder, ignored)) {
      std::string file = entry.path().filename();
      absl::string_view name = file;
      if (int number = 0;
          absl::ConsumePrefix(&name, "node") && absl::SimpleAtoi(name, &number))
        node = number;
    }
    byNodeAndCore[{node, firstSibling}].push_back(cpu);
  }
  std::vector<std::vector<int>> cores;
  cores.reserve(byNodeAndCore.size());
  for (auto &[place, siblings] : byNodeAndCore)
    cores.push_back(std::move(siblings));
  return cores;
}
