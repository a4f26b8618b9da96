#include "core/model/inventory.h"

#include <algorithm>
#include <format>

#include "core/base/join.h"
#include "core/base/text.h"

namespace dmaready {

Tristate KernelProperties::get_dmabuf_support() const {
  if (p2pdma == Tristate::no || move_notify == Tristate::no) return Tristate::no;
  return p2pdma == Tristate::yes && move_notify == Tristate::yes ? Tristate::yes : Tristate::unknown;
}

std::string PciDevice::get_model() const { return std::format("{:04x}:{:04x}", vendor_id, device_id); }

const Gpu* Inventory::find_gpu(PciAddress address) const {
  const auto found = std::ranges::find_if(gpus, [&](const Gpu& gpu) { return gpu.pci.address == address; });
  return found == gpus.end() ? nullptr : &*found;
}

const Nic* Inventory::find_nic(std::string_view name) const {
  const auto found = std::ranges::find(nics, name, &Nic::name);
  return found == nics.end() ? nullptr : &*found;
}

const Port* Inventory::find_port(const NicPort& port) const {
  const Nic* nic = find_nic(port.name);
  if (nic == nullptr) return nullptr;
  const auto found = std::ranges::find(nic->ports, port.number, &Port::number);
  return found == nic->ports.end() ? nullptr : &*found;
}

Result<const Gpu*> select_gpu(const Inventory& inventory, std::string_view id) {
  const auto address = PciAddress::parse(id);
  if (const Gpu* gpu = address ? inventory.find_gpu(*address) : nullptr) return gpu;
  const auto index = parse_number<std::size_t>(id);
  const auto numbered =
      std::ranges::find_if(inventory.gpus, [&](const Gpu& gpu) { return gpu.index == index; });
  if (numbered != inventory.gpus.end()) return &*numbered;

  std::vector<std::string> choices;
  choices.reserve(inventory.gpus.size());
  for (const Gpu& gpu : inventory.gpus) choices.push_back(std::format("{} ({})", gpu.index, gpu.pci.address));
  return make_error("no GPU '{}'; this node has {}", sanitize_text(id),
                    choices.empty() ? "none" : join_strings(choices, ", "));
}

}  // namespace dmaready
