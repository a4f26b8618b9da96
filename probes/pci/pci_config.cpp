#include "probes/pci/pci_config.h"

namespace dmaready {
namespace {

constexpr std::size_t kExtendedStart = 0x100;

std::uint8_t get_byte(std::string_view config, std::size_t at) {
  return static_cast<std::uint8_t>(config[at]);
}

std::uint16_t get_word(std::string_view config, std::size_t at) {
  return static_cast<std::uint16_t>(get_byte(config, at) | get_byte(config, at + 1) << 8);
}

std::optional<std::uint16_t> find_extended_control(std::string_view config, std::uint16_t id) {
  constexpr std::size_t kMaxCapabilities = (4096 - kExtendedStart) / 4;
  // The whole space of a conventional device, which has no extended capabilities.
  if (config.size() == kExtendedStart) return 0;
  std::size_t at = kExtendedStart;
  for (std::size_t visited = 0; visited < kMaxCapabilities && at >= kExtendedStart; ++visited) {
    if (at + 4 > config.size() || get_word(config, at) == 0xffff) return std::nullopt;
    if (get_word(config, at) == id)
      return at + 8 <= config.size() ? std::optional(get_word(config, at + 6)) : std::nullopt;
    at = get_word(config, at + 2) >> 4 & 0xffcU;
  }
  return 0;
}

}  // namespace

std::optional<std::uint16_t> find_acs_control(std::string_view config) {
  return find_extended_control(config, 0x0d);
}

bool has_ats_on(std::string_view config) {
  return (find_extended_control(config, 0x0f).value_or(0) & 0x8000U) != 0;
}

std::optional<DeviceControl> find_device_control(std::string_view config) {
  constexpr std::size_t kListPointer = 0x34;
  constexpr std::size_t kHeaderBytes = 0x40;
  constexpr std::size_t kMaxCapabilities = (kExtendedStart - kHeaderBytes) / 4;
  constexpr std::uint8_t kExpressId = 0x10;
  if (config.size() < kHeaderBytes) return std::nullopt;
  std::size_t at = get_byte(config, kListPointer) & 0xfcU;
  for (std::size_t visited = 0; visited < kMaxCapabilities && at >= kHeaderBytes && at + 10 <= config.size();
       ++visited) {
    if (get_byte(config, at) == kExpressId) {
      const unsigned control = get_word(config, at + 8);
      return DeviceControl{(control & 0x10U) != 0, 128 << (control >> 12 & 7U)};
    }
    at = get_byte(config, at + 1) & 0xfcU;
  }
  return std::nullopt;
}

}  // namespace dmaready
