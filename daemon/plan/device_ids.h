#pragma once

#include <set>
#include <string>

#include "probes/host_scan.h"

namespace dmaready {

// What a GPU or a port is known by when its address changes.
struct DeviceId {
  std::set<std::string> serials;  // those that can be read, and that no other device has
  std::string place;              // in PCI order, such as "2 of 8"

  // From the device that is now at its address. That may be another one, so its serials only fill a gap.
  void update(const DeviceId& now);

  bool operator==(const DeviceId&) const = default;
};

// Of a test's devices.
struct DeviceIds {
  DeviceId gpu;
  DeviceId port;

  void update(const DeviceIds& now) {
    gpu.update(now.gpu);
    port.update(now.port);
  }

  bool operator==(const DeviceIds&) const = default;
};

DeviceIds get_device_ids(const Subject& subject, const HostScan& scan);

}  // namespace dmaready
