#include "daemon/plan/task.h"

#include <algorithm>
#include <format>

namespace dmaready {
namespace {

// Named for the device's part in the test, so that renaming a device changes nothing.
void add_facts(Properties& to, std::string_view part, const Properties& from) {
  for (const auto& [name, value] : from) to[std::format("{} {}", part, name)] = value;
}

void add_nic(Task& task, const HostScan& scan, const NicPort& port) {
  const auto nic = std::ranges::find_if(scan.inventory.nics, [&port](const Nic& one) {
    return one.get_port(0).is_same_device(port) && one.name == port.name;
  });
  if (nic == scan.inventory.nics.end()) return;
  task.nic = *nic;
  add_facts(task.versions, "nic", nic->versions);
  add_facts(task.conditions, "nic", nic->conditions);
  if (nic->pci) task.claim.add(*nic->pci);
  if (!nic->pci) task.claim.devices.insert(nic->path);

  for (const Pair& other : scan.pairs) {
    const Gpu* gpu = other.port.is_same_device(port) && other.gpu != task.subject.gpu
                         ? scan.inventory.find_gpu(other.gpu)
                         : nullptr;
    // Our own test on a neighbour would look like a job that uses the NIC.
    if (gpu != nullptr && gpu->has_driver && task.claim.devices.insert(gpu->pci.path).second)
      task.neighbors.push_back(*gpu);
  }
}

bool blocks_task(const FailedPrecondition& failed_precondition, const Task& task) {
  const bool names_gpu = std::ranges::any_of(
      task.gpus, [&](const Gpu& gpu) { return gpu.pci.address == failed_precondition.gpu; });
  if (failed_precondition.part == FailedPrecondition::Part::gpu) return names_gpu;
  const Subject about{task.subject.check, failed_precondition.gpu, failed_precondition.port};
  return task.subject.port && (names_gpu || (failed_precondition.port && !failed_precondition.gpu)) &&
         about.concerns(task.subject);
}

bool affects_task(const Finding& finding, const Task& task) {
  if (finding.subject.check != Check::platform || !finding.subject.concerns(task.subject)) return false;
  if (finding.get_status() != Status::fail && finding.get_status() != Status::warn) return false;
  return task.subject.port ||
         (finding.get_reason() == Reason::device_not_accessible && !finding.subject.port);
}

}  // namespace

Task make_task(const HostScan& scan, const Subject& subject, std::vector<Gpu> gpus, Test test) {
  Task task{.subject = subject, .test = std::move(test), .gpus = std::move(gpus)};
  task.ids = get_device_ids(subject, scan);
  task.versions = {{"boot", scan.boot_id}, {"kernel", scan.kernel.release}};
  for (const Gpu& gpu : task.gpus) {
    add_facts(task.versions, "gpu", gpu.versions);
    add_facts(task.conditions, "gpu", gpu.conditions);
    task.claim.add(gpu.pci);
  }
  if (subject.port) add_nic(task, scan, *subject.port);

  for (const FailedPrecondition& failed_precondition : scan.failed_preconditions) {
    const bool outranked = task.failed_precondition && failed_precondition.problem.status == Status::skipped;
    if (!outranked && failed_precondition.stops_tests() && blocks_task(failed_precondition, task))
      task.failed_precondition = failed_precondition.problem;
  }
  for (const Finding& finding : scan.findings) {
    if (affects_task(finding, task)) task.faults.push_back(*finding.problem);
  }
  return task;
}

}  // namespace dmaready
