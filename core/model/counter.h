#pragma once

#include <cstdint>
#include <string>

#include "core/model/subject.h"

namespace dmaready {

// An error counter that the host keeps for a device.
struct HostCounter {
  Subject subject;     // its GPU or port
  std::string device;  // the PCI address that counts it, which may be a bridge's; empty for a software device
  std::string name;    // the same on every driver, such as "retries_exceeded"
  std::uint64_t value = 0;
};

}  // namespace dmaready
