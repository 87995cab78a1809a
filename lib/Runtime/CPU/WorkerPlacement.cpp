//===- WorkerPlacement.cpp - Keeps a pool's threads apart -----------------===//

#include "Runtime/CPU/WorkerPlacement.h"

#include <algorithm>

using namespace treadle;

WorkerPlacement::WorkerPlacement(std::vector<std::thread> &workers) {
  std::vector<int> cpus = os::getAllowedCpus();
  if (workers.size() >= cpus.size())
    return;
  groups.resize(workers.size() + 1);
  for (size_t i = 0; i < cpus.size(); ++i)
    groups[i % groups.size()].cpus.push_back(cpus[i]);
  for (size_t i = 1; i < groups.size(); ++i) {
    groups[i].worker = workers[i - 1].native_handle();
    os::setAffinity(groups[i].worker, groups[i].cpus);
  }
}

void WorkerPlacement::makeRoomForCaller() {
  auto hasCaller = [cpu = os::getCurrentCpu()](const Group &group) {
    return std::ranges::binary_search(group.cpus, cpu);
  };
  if (groups.empty() || hasCaller(groups[callerGroup]))
    return;
  auto entered = std::ranges::find_if(groups, hasCaller);
  if (entered == groups.end())
    return;
  Group &vacated = groups[callerGroup];
  vacated.worker = entered->worker;
  os::setAffinity(vacated.worker, vacated.cpus);
  callerGroup = entered - groups.begin();
}
