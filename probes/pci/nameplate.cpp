#include "probes/pci/nameplate.h"

#include <ranges>

#include "probes/host/host_root.h"
#include "probes/pci/pci.h"

namespace dmaready {
namespace {

constexpr std::size_t kMaxNameLength = 64;

std::string normalize_name(std::string_view text) {
  return std::string(trim(sanitize_text(text.substr(0, kMaxNameLength))));
}

std::size_t get_vpd_byte(std::string_view vpd, std::size_t at) { return static_cast<std::uint8_t>(vpd[at]); }

// A card may have a switch of its maker's on board, whose upstream port is what sits in the slot.
std::string get_slot(const HostRoot& root, const Slots& slots, const PciDevice& device) {
  const auto chain = get_pci_chain(device);
  for (const std::string& step : std::views::reverse(chain)) {
    const auto vendor = root.read_number<std::uint16_t>(step + "/vendor", 16);
    if (vendor != device.vendor_id && (device.vendor_id != kAmdGraphicsVendor || vendor != kAmdBridgeVendor))
      break;
    const auto address = PciAddress::parse(get_last_component(step));
    if (address && slots.contains(address->get_card())) return slots.at(address->get_card());
  }
  return {};
}

}  // namespace

Slots read_slots(const HostRoot& root) {
  Slots slots;
  for (const std::string& name : root.list("/sys/bus/pci/slots").value_or(std::vector<std::string>())) {
    const auto device = root.read_value("/sys/bus/pci/slots/" + name + "/address");
    if (const auto address = PciAddress::parse(device.value_or("") + ".0"))
      slots[*address] = normalize_name(name);
  }
  return slots;
}

Nameplate read_nameplate(const HostRoot& root, const Slots& slots, const PciDevice& device) {
  const auto parent = root.resolve(device.path + "/physfn");
  const PciDevice card = parent ? read_pci_device(root, parent->path).value_or(device) : device;
  Nameplate nameplate{.slot = get_slot(root, slots, card)};
  if (card.vendor_id == kAmdGraphicsVendor) {
    nameplate.serial = normalize_name(root.read_value(card.path + "/serial_number").value_or(""));
  } else if (card.vendor_id != kNvidiaVendor) {
    nameplate.serial = parse_vpd_serial(root.read(card.path + "/vpd").value_or(""));
  }
  return nameplate;
}

// A resource is a tag and a 16-bit length. In the read-only one, a field is two letters and an 8-bit length.
std::string parse_vpd_serial(std::string_view vpd) {
  constexpr std::size_t kHead = 3;
  constexpr std::size_t kLargeResource = 0x80;
  constexpr std::size_t kReadOnly = 0x90;
  while (vpd.size() >= kHead && (get_vpd_byte(vpd, 0) & kLargeResource) != 0) {
    std::string_view body = vpd.substr(kHead, get_vpd_byte(vpd, 1) | get_vpd_byte(vpd, 2) << 8U);
    const bool read_only = get_vpd_byte(vpd, 0) == kReadOnly;
    vpd.remove_prefix(kHead + body.size());
    while (read_only && body.size() >= kHead && body.size() >= kHead + get_vpd_byte(body, 2)) {
      const std::string_view value = body.substr(kHead, get_vpd_byte(body, 2));
      if (body.starts_with("SN")) return normalize_name(value);
      body.remove_prefix(kHead + value.size());
    }
  }
  return {};
}

}  // namespace dmaready
