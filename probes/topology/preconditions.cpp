#include "probes/topology/preconditions.h"

#include <algorithm>
#include <format>

#include "core/base/text.h"
#include "probes/topology/rail_state.h"

namespace dmaready {
namespace {

constexpr std::uint16_t kVirtioVendor = 0x1af4;

std::string format_driver_problem(const Gpu& gpu) {
  const std::string link = std::format("/sys/bus/pci/devices/{}/driver", gpu.pci.address);
  if (gpu.pci.driver.empty()) return link + " is absent: no driver is bound";
  if (gpu.pci.driver == "amdgpu") return "amdgpu is bound, but KFD's topology has no node for this GPU";
  return std::format("{} is {}, not {}", link, gpu.pci.driver,
                     gpu.vendor == GpuVendor::amd ? "amdgpu" : "nvidia");
}

Problem make_missing_gpu_problem(const Hardware& hardware, const NodeMemory& memory, const GpuMemory& gpu) {
  const bool in_this_boot = gpu.boot_id == memory.boot_id;
  const Gpu* lesser = hardware.find_gpu(gpu.address);
  return {in_this_boot ? Status::fail : hardware.downgrade_while_booting(Status::fail),
          Reason::device_missing,
          lesser != nullptr ? std::format("{} was a {} with {}, and is now a {} with less", gpu.address,
                                          gpu.model, format_bytes(gpu.vram_bytes), lesser->pci.get_model())
                            : std::format("{} was here {}, but there is no such GPU", gpu.address,
                                          in_this_boot ? "earlier in this boot" : "in an earlier boot"),
          kRepairOrForgetFix};
}

void add_gpu_failed_preconditions(const Hardware& hardware, const ScanOptions& options,
                                  const NodeMemory& memory, const MissingDevices& losses,
                                  std::vector<FailedPrecondition>& found) {
  const auto add = [&](std::optional<PciAddress> gpu, Problem problem) {
    found.push_back({FailedPrecondition::Part::gpu, gpu, {}, std::move(problem)});
  };
  const std::vector<Gpu>& gpus = hardware.inventory.gpus;
  if (gpus.empty()) {
    add({}, {Status::unsupported, Reason::no_gpu,
             std::format("/sys/bus/pci/devices has no AMD or NVIDIA GPU{}",
                         hardware.gpus.empty() ? "" : " left after --exclude")});
  }
  if (std::ssize(gpus) < options.expected_gpus) {
    add({}, {Status::fail, Reason::device_missing,
             std::format("GPUs: {} found, {} expected", gpus.size(), options.expected_gpus)});
    found.back().spares_gpus = true;
  }
  for (const Gpu& gpu : gpus) {
    const PciAddress address = gpu.pci.address;
    if (hardware.off_the_bus.contains(address)) {
      add(address,
          {Status::fail, Reason::device_missing,
           std::format("the GPU is off the bus: /sys/bus/pci/devices/{}/config reads as all ones", address)});
    } else if (!gpu.has_driver) {
      add(address, {hardware.downgrade_while_booting(Status::fail), Reason::gpu_driver_missing,
                    format_driver_problem(gpu)});
    } else if (hardware.unresponsive_gpus.contains(address)) {
      add(address, hardware.unresponsive_gpus.at(address));
    }
  }
  for (const GpuMemory* gpu : losses.gpus)
    add(gpu->address, make_missing_gpu_problem(hardware, memory, *gpu));
  for (const NamedPair& pair : options.pairs) {
    if (hardware.find_gpu(pair.gpu) != nullptr || options.excludes(pair.gpu) ||
        std::ranges::contains(losses.gpus, pair.gpu, &GpuMemory::address))
      continue;
    add(pair.gpu, {Status::fail, Reason::device_missing,
                   std::format("{} is named by --pair, but there is no such GPU", pair.gpu)});
  }
}

Problem make_no_rdma_port_problem(const Hardware& hardware) {
  if (!hardware.nics.empty() && std::ranges::any_of(hardware.list_ports(), &CardPort::excluded))
    return {Status::unsupported, Reason::no_rdma_nic,
            "/sys/class/infiniband has no RDMA port left after --exclude"};
  // Only a card that a driver could yet give an RDMA device is worth waiting for.
  const bool has_card = std::ranges::any_of(
      hardware.network, [](const PciDevice& card) { return card.vendor_id != kVirtioVendor; });
  const Status status =
      has_card ? hardware.downgrade_while_booting(Status::unsupported) : Status::unsupported;
  const auto likeliest = std::ranges::max_element(hardware.cards, {}, [](const Card& card) {
    return std::pair(card.pci != nullptr && is_rdma_vendor(card.pci->vendor_id), card.bytes_per_second);
  });
  if (likeliest == hardware.cards.end() || likeliest->pci == nullptr ||
      !is_rdma_vendor(likeliest->pci->vendor_id))
    return {status, Reason::no_rdma_nic, "/sys/class/infiniband has no RDMA port"};
  Problem problem = explain_no_rdma_device(hardware, *likeliest->pci, status, Reason::no_rdma_nic);
  problem.message = "/sys/class/infiniband has no RDMA port; " + problem.message;
  return problem;
}

// How many RDMA devices are missing for which it is known whose they were.
std::ptrdiff_t count_located_losses(const Hardware& hardware,
                                    const std::vector<FailedPrecondition>& of_rails) {
  std::set<std::optional<PciAddress>> cards;
  for (const FailedPrecondition& failed_precondition : of_rails) {
    if (!failed_precondition.port || (!failed_precondition.gpu && !failed_precondition.spares_gpus) ||
        failed_precondition.problem.status == Status::skipped)
      continue;
    const auto is_here = [&](const Nic& nic) {
      return nic.get_port(0).is_same_device(*failed_precondition.port);
    };
    if (std::ranges::none_of(hardware.nics, is_here)) cards.insert(failed_precondition.port->card);
  }
  return std::ssize(cards);
}

void add_nic_failed_preconditions(const Hardware& hardware, const ScanOptions& options,
                                  const std::vector<FailedPrecondition>& of_rails,
                                  std::vector<FailedPrecondition>& found) {
  const auto add = [&](Problem problem) {
    found.push_back({FailedPrecondition::Part::network, {}, {}, std::move(problem)});
  };
  if (hardware.nic_error)
    return add({Status::unknown, Reason::topology_unreadable, hardware.nic_error->message});
  const auto in_pods = std::ranges::count_if(hardware.list_ports(), [](const CardPort* port) {
    return port->nic == nullptr && port->in_pod && !port->excluded;
  });
  const auto count = std::ssize(hardware.inventory.nics) + in_pods;
  if (count == 0) add(make_no_rdma_port_problem(hardware));
  if (count < options.expected_nics) {
    add({hardware.downgrade_while_booting(Status::fail), Reason::device_missing,
         std::format("RDMA devices: {} found, {} expected", count, options.expected_nics)});
    found.back().spares_gpus = count + count_located_losses(hardware, of_rails) >= options.expected_nics;
  }
}

}  // namespace

std::vector<FailedPrecondition> find_node_failed_preconditions(
    const Hardware& hardware, const ScanOptions& options, const NodeMemory& memory,
    const MissingDevices& losses, const std::vector<FailedPrecondition>& of_rails) {
  if (hardware.bus_error)
    return {{FailedPrecondition::Part::gpu,
             {},
             {},
             {Status::unknown, Reason::topology_unreadable, hardware.bus_error->message}}};
  std::vector<FailedPrecondition> found;
  add_gpu_failed_preconditions(hardware, options, memory, losses, found);
  add_nic_failed_preconditions(hardware, options, of_rails, found);
  return found;
}

}  // namespace dmaready
