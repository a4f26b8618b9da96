#pragma once

#include <cstdint>
#include <format>
#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace dmaready {

struct PciAddress {
  std::uint32_t domain = 0;
  std::uint8_t bus = 0;
  std::uint8_t slot = 0;
  std::uint8_t function = 0;

  // Takes "05:00.0" or "0000:05:00.0", in either case.
  static std::optional<PciAddress> parse(std::string_view text);
  // As sysfs spells it.
  std::string to_string() const;
  // The first function of the same card.
  PciAddress get_card() const { return {domain, bus, slot, 0}; }

  auto operator<=>(const PciAddress&) const = default;
};

void to_json(nlohmann::json& out, const PciAddress& address);
void from_json(const nlohmann::json& in, PciAddress& address);

}  // namespace dmaready

template <>
struct std::formatter<dmaready::PciAddress> : std::formatter<std::string_view> {
  auto format(const dmaready::PciAddress& address, format_context& context) const {
    return formatter<std::string_view>::format(address.to_string(), context);
  }
};
