//===- WorkerPlacement.cpp - Keeps a pool's threads apart -----------------===//

#include "Runtime/CPU/WorkerPlacement.h"

#include <algorithm>
#include <array>
#include <sched.h>

using namespace treadle;

/// One cpu_set_t holds 1,024 CPUs, and Linux can be built for 8,192. It refuses
/// a mask that is too short for its configuration, however few it has.
using CpuMask = std::array<cpu_set_t, 8>;

std::vector<int> treadle::getAllowedCpus() {
  std::vector<int> cpus;
  CpuMask allowed{};
  if (sched_getaffinity(0, sizeof(allowed), allowed.data()) != 0)
    return cpus;
  size_t count = CPU_COUNT_S(sizeof(allowed), allowed.data());
  for (int cpu = 0; cpus.size() < count; ++cpu)
    if (CPU_ISSET_S(cpu, sizeof(allowed), allowed.data()))
      cpus.push_back(cpu);
  return cpus;
}

bool treadle::confineThread(pthread_t thread, std::span<const int> cpus) {
  CpuMask mask{};
  for (int cpu : cpus)
    CPU_SET_S(cpu, sizeof(mask), mask.data());
  return pthread_setaffinity_np(thread, sizeof(mask), mask.data()) == 0;
}

WorkerPlacement::WorkerPlacement(std::vector<std::thread> &workers) {
  std::vector<int> cpus = getAllowedCpus();
  if (workers.size() >= cpus.size())
    return;
  groups.resize(workers.size() + 1);
  for (size_t i = 0; i < cpus.size(); ++i)
    groups[i % groups.size()].cpus.push_back(cpus[i]);
  for (size_t i = 1; i < groups.size(); ++i) {
    groups[i].worker = workers[i - 1].native_handle();
    confineThread(groups[i].worker, groups[i].cpus);
  }
}

void WorkerPlacement::makeRoomForCaller() {
  auto hasCaller = [cpu = sched_getcpu()](const Group &group) {
    return std::ranges::binary_search(group.cpus, cpu);
  };
  if (groups.empty() || hasCaller(groups[callerGroup]))
    return;
  auto entered = std::ranges::find_if(groups, hasCaller);
  if (entered == groups.end())
    return;
  Group &vacated = groups[callerGroup];
  vacated.worker = entered->worker;
  confineThread(vacated.worker, vacated.cpus);
  callerGroup = entered - groups.begin();
}
