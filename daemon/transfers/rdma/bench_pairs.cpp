#include "daemon/transfers/rdma/bench_pairs.h"

#include <algorithm>

#include "core/base/join.h"
#include "daemon/transfers/rdma/task.h"
#include "probes/topology/pairing.h"

namespace dmaready {
namespace {

using ChosenPorts = std::vector<std::pair<const Nic*, const Port*>>;

Result<ChosenPorts> choose_ports(const Inventory& inventory, const RdmaChoice& choice) {
  ChosenPorts chosen;
  std::vector<std::string_view> names;
  for (const Nic& nic : inventory.nics) {
    names.emplace_back(nic.name);
    if (!choice.nic.empty() && nic.name != choice.nic) continue;
    const auto port = choice.port != 0 ? std::ranges::find(nic.ports, choice.port, &Port::number)
                                       : std::ranges::max_element(nic.ports, {}, &Port::active);
    if (port != nic.ports.end()) chosen.emplace_back(&nic, &*port);
  }
  if (!choice.nic.empty() && !names.empty() && inventory.find_nic(choice.nic) == nullptr) {
    return make_error("--nic: '{}' is not one of {}", choice.nic, join_strings(names, ", "));
  }
  if (chosen.empty() && !names.empty() && choice.port != 0) {
    return make_error("--port: there is no port {} on {}", choice.port,
                      choice.nic.empty() ? "any NIC" : choice.nic);
  }
  return chosen;
}

// Spare ports that are down are no news, unless there is nothing else.
ChosenPorts exclude_spare_ports(ChosenPorts ports) {
  const auto down = [](const auto& chosen) { return !chosen.second->active; };
  if (!std::ranges::all_of(ports, down)) std::erase_if(ports, down);
  return ports;
}

std::vector<Pair> find_pairs_for_gpu(const HostRoot& root, const HostScan& scan, const RdmaChoice& choice,
                                     const Gpu& gpu, const ChosenPorts& ports) {
  // A NIC named alone is tested with the GPUs that it serves, or with them all if it serves none.
  const bool serves_some =
      std::ranges::any_of(scan.pairs, [&](const Pair& pair) { return pair.port.name == choice.nic; });
  const bool any_nic = choice.matrix || (!choice.nic.empty() && (!choice.gpu.empty() || !serves_some));

  std::vector<Pair> pairs;
  for (const auto& [nic, port] : any_nic ? exclude_spare_ports(ports) : ports) {
    std::vector<Pair> rails;
    for (const Pair& pair : scan.pairs) {
      if (pair.gpu == gpu.pci.address && pair.port.name == nic->name) rails.push_back(pair);
    }
    if (!rails.empty() && choice.port == 0) {
      pairs.append_range(rails);
    } else if (!rails.empty() || any_nic) {
      pairs.push_back(make_gpu_nic_pair(root, gpu, *nic, *port));
    }
  }
  return pairs;
}

bool covers_failed_precondition(const Task& task, const FailedPrecondition& failed_precondition) {
  const Subject& subject = task.subject;
  if (failed_precondition.port && subject.port) {
    return subject.port->is_same_device(*failed_precondition.port) &&
           (!failed_precondition.gpu || failed_precondition.gpu == subject.gpu);
  }
  return subject.gpu == failed_precondition.gpu;
}

// At a crawl: the worker itself gives up on a NIC that stops.
Seconds compute_max_duration(const RdmaJob& job) {
  Seconds time{};
  for (const auto size : job.sizes) {
    const Seconds per_message(1e-3 + static_cast<double>(size) / 20e6);
    time += Seconds(0.5) + job.duration + (job.iterations + 5) * job.queue_pairs * per_message;
  }
  return std::min(time * job.modes.size() * job.directions.size(), Seconds(1e9));
}

}  // namespace

Result<std::vector<Task>> choose_rdma_tasks(const HostRoot& root, const HostScan& scan,
                                            const RdmaChoice& choice, bool host_only) {
  const auto ports = choose_ports(scan.inventory, choice);
  DMAREADY_TRY(ports);
  const auto only = choice.gpu.empty() ? Result<const Gpu*>(nullptr) : select_gpu(scan.inventory, choice.gpu);
  if (!only) return make_error("--gpu: {}", only.error().message);
  const auto is_wanted = [&](const std::optional<PciAddress>& gpu) {
    return *only == nullptr || gpu == (*only)->pci.address;
  };

  std::vector<Task> tasks;
  if (host_only) {
    for (const auto& [nic, port] : exclude_spare_ports(*ports)) {
      tasks.push_back(make_host_rdma_task(scan, nic->get_port(port->number), {}));
    }
  } else {
    for (const Gpu& gpu : scan.inventory.gpus) {
      if (!is_wanted(gpu.pci.address)) continue;
      for (const Pair& pair : find_pairs_for_gpu(root, scan, choice, gpu, *ports))
        tasks.push_back(make_rdma_task(scan, pair, {}));
    }
    const bool explain_gaps = choice.nic.empty() || tasks.empty();
    for (const FailedPrecondition& failed_precondition : scan.failed_preconditions) {
      const auto covers = [&](const Task& task) {
        return covers_failed_precondition(task, failed_precondition);
      };
      if (explain_gaps && is_wanted(failed_precondition.gpu) && std::ranges::none_of(tasks, covers)) {
        tasks.push_back(make_blocked_task({Check::rdma, failed_precondition.gpu, failed_precondition.port},
                                          failed_precondition.problem));
      }
    }
  }
  if (tasks.empty()) {
    tasks.push_back(make_blocked_task(
        {Check::rdma}, {Status::unsupported, Reason::no_rdma_nic, "there is no RDMA port to test"}));
  }
  return tasks;
}

void assign_job(Task& task, const RdmaJob& job) {
  auto* const test = std::get_if<RdmaJob>(&task.test);
  if (test == nullptr) return;
  const RdmaJob scheduled = std::exchange(*test, job);
  test->nic = scheduled.nic;
  test->port = scheduled.port;
  test->numa_node = scheduled.numa_node;
  task.extra_time = compute_max_duration(job);
}

}  // namespace dmaready
