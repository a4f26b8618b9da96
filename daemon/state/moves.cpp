#include "daemon/state/moves.h"

#include <algorithm>

namespace dmaready {
namespace {

using TaskList = std::vector<const Task*>;

TaskList filter_tasks(TaskList tasks, auto test) {
  std::erase_if(tasks, [&test](const Task* task) { return !test(*task); });
  return tasks;
}

// A device that is missing stays remembered, unless one at a new address has taken its place.
bool is_succeeded(const Subject& subject, FaultyComponent device, const NodeMemory& memory) {
  if (device == FaultyComponent::gpu)
    return !std::ranges::contains(memory.gpus, subject.gpu, &GpuMemory::address);
  return subject.port && subject.port->card && !memory.cards.contains(*subject.port->card) &&
         !std::ranges::contains(memory.rails, *subject.port, &RailMemory::port);
}

TaskList find_tasks_of_device(const TaskList& tasks, const Subject& subject, const DeviceIds& ids,
                              FaultyComponent device, const NodeMemory& memory) {
  const auto id = device == FaultyComponent::gpu ? &DeviceIds::gpu : &DeviceIds::port;
  const DeviceId& sought = ids.*id;
  TaskList by_serial = filter_tasks(tasks, [&](const Task& task) {
    return std::ranges::find_first_of(sought.serials, (task.ids.*id).serials) != sought.serials.end();
  });
  if (!by_serial.empty()) return by_serial;
  const bool by_place = !sought.place.empty() && is_succeeded(subject, device, memory);
  return filter_tasks(tasks, [&](const Task& task) {
    if (by_place) return (task.ids.*id).place == sought.place;
    return device == FaultyComponent::gpu ? task.subject.gpu == subject.gpu
                                          : task.subject.port == subject.port;
  });
}

}  // namespace

Subject find_subject_after_moves(const Subject& subject, const DeviceIds& ids, FaultyComponent culprit,
                                 const HostScan& scan, const std::vector<Task>& tasks) {
  TaskList alike;
  for (const Task& task : tasks) {
    if (task.subject.check == subject.check && task.subject.volume == subject.volume) alike.push_back(&task);
  }
  const TaskList of_culprit = find_tasks_of_device(alike, subject, ids, culprit, scan.memory);
  if (of_culprit.empty()) return subject;
  const FaultyComponent other =
      culprit == FaultyComponent::gpu ? FaultyComponent::port : FaultyComponent::gpu;
  if (const TaskList of_both = find_tasks_of_device(of_culprit, subject, ids, other, scan.memory);
      !of_both.empty())
    return of_both.front()->subject;
  const Subject& found = of_culprit.front()->subject;
  const bool has_moved =
      culprit == FaultyComponent::gpu ? found.gpu != subject.gpu : found.port != subject.port;
  return has_moved ? found : subject;
}

}  // namespace dmaready
