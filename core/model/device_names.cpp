#include "core/model/device_names.h"

#include <format>
#include <vector>

#include "core/base/join.h"

namespace dmaready {

std::string format_nameplate(const Nameplate& nameplate) {
  std::vector<std::string> parts;
  if (!nameplate.slot.empty()) parts.push_back("slot " + nameplate.slot);
  if (!nameplate.serial.empty()) parts.push_back("serial " + nameplate.serial);
  return join_strings(parts, ", ");
}

std::string format_gpu_name(const Inventory& inventory, PciAddress gpu) {
  const Gpu* present = inventory.find_gpu(gpu);
  return present != nullptr ? std::format("GPU {}", present->index) : std::format("GPU {}", gpu);
}

std::string format_gpu_names(const Inventory& inventory, const std::set<PciAddress>& gpus) {
  if (gpus.size() < 2) return gpus.empty() ? "" : format_gpu_name(inventory, *gpus.begin());
  std::vector<std::string> runs;
  std::size_t first = 0;
  const Gpu* previous = nullptr;
  for (const PciAddress address : gpus) {
    const Gpu* gpu = inventory.find_gpu(address);
    if (gpu == nullptr) {
      runs.push_back(address.to_string());
    } else if (previous != nullptr && gpu->index == previous->index + 1) {
      runs.back() = std::format("{}-{}", first, gpu->index);
    } else {
      first = gpu->index;
      runs.push_back(std::to_string(first));
    }
    previous = gpu;
  }
  return std::format("GPUs {}", join_strings(runs, ", "));
}

std::string format_port_name(const Inventory& inventory, const NicPort& port) {
  const Nic* nic = inventory.find_nic(port.name);
  const std::string name = port.name.empty() ? "NIC " + port.get_label() : port.name;
  const bool one_of_several =
      port.number > 1 || (port.number == 1 && nic != nullptr && nic->ports.size() > 1);
  return one_of_several ? std::format("{}:{}", name, port.number) : name;
}

std::string format_device_names(const Inventory& inventory, const Subject& subject) {
  std::vector<std::string> names;
  if (subject.gpu) {
    names.push_back(format_gpu_name(inventory, *subject.gpu));
    if (inventory.find_gpu(*subject.gpu) != nullptr) names.back() += std::format(" ({})", *subject.gpu);
  }
  if (subject.port) {
    names.push_back(format_port_name(inventory, *subject.port));
    const Port* port = inventory.find_port(*subject.port);
    if (port != nullptr && !port->interface.empty()) names.back() += std::format(" ({})", port->interface);
  }
  if (!subject.volume.empty()) names.push_back(subject.volume);
  return join_strings(names, " and ");
}

}  // namespace dmaready
