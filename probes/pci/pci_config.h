#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace dmaready {

// Request redirect, completion redirect and egress control.
inline constexpr std::uint16_t kAcsRedirectBits = 0x04 | 0x08 | 0x20;
// Requests that a device has translated itself, through ATS, go direct whatever the other bits say.
inline constexpr std::uint16_t kAcsDirectTranslated = 0x40;

// The ACS control word in a device's configuration space: 0 if it has none, nothing if the bytes end too
// soon.
std::optional<std::uint16_t> find_acs_control(std::string_view config);

bool has_ats_on(std::string_view config);

// From the PCI Express Device Control register.
struct DeviceControl {
  bool relaxed_ordering = false;
  int read_request_bytes = 0;
};
std::optional<DeviceControl> find_device_control(std::string_view config);

// A device that has left the bus reads as all ones. A virtual function's ids always do, so these bytes go
// on to its class.
inline constexpr std::size_t kPresenceBytes = 12;
inline bool is_all_ones(std::string_view start) {
  return !start.empty() &&
         start.substr(0, kPresenceBytes).find_first_not_of('\xff') == std::string_view::npos;
}

}  // namespace dmaready
