#include "core/model/pci_address.h"

#include <format>

#include "core/base/json.h"
#include "core/base/text.h"

namespace dmaready {

std::optional<PciAddress> PciAddress::parse(std::string_view text) {
  constexpr std::size_t kShortForm = std::string_view("05:00.0").size();
  if (text.size() < kShortForm || text.contains('x')) return std::nullopt;
  const std::string_view tail = text.substr(text.size() - kShortForm);
  const std::string_view head = text.substr(0, text.size() - kShortForm);
  if (tail[2] != ':' || tail[5] != '.') return std::nullopt;
  if (!head.empty() && (head.size() < 5 || head.size() > 9 || !head.ends_with(':'))) return std::nullopt;
  const auto domain = parse_number<std::uint32_t>(head.empty() ? "0" : head.substr(0, head.size() - 1), 16);
  const auto bus = parse_number<std::uint8_t>(tail.substr(0, 2), 16);
  const auto slot = parse_number<std::uint8_t>(tail.substr(3, 2), 16);
  const auto function = parse_number<std::uint8_t>(tail.substr(6), 8);
  if (!domain || !bus || !slot || *slot > 0x1f || !function) return std::nullopt;
  return PciAddress{*domain, *bus, *slot, *function};
}

std::string PciAddress::to_string() const {
  return std::format("{:04x}:{:02x}:{:02x}.{}", domain, bus, slot, function);
}

void to_json(Json& out, const PciAddress& address) { out = address.to_string(); }

void from_json(const Json& in, PciAddress& address) {
  const auto parsed = PciAddress::parse(in.get_ref<const std::string&>());
  if (!parsed) throw std::invalid_argument(to_text(in) + " is not a PCI address");
  address = *parsed;
}

}  // namespace dmaready
