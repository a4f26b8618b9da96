#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "core/model/pci_address.h"

namespace dmaready {

class HostRoot;

// The block devices under a filesystem. What sysfs does not show is left out.
struct BlockStack {
  struct Drive {
    std::string name;
    PciAddress address;
  };

  std::vector<std::string> layers;    // from the top down, such as "dm-0 is LVM"
  std::vector<std::string> barriers;  // layers that no peer-to-peer transfer crosses, and why
  std::vector<std::string> doubts;    // layers that only some drivers and libraries cross
  std::vector<Drive> drives;          // the local NVMe drives at the bottom
};

BlockStack read_block_stack(const HostRoot& root, dev_t device);

}  // namespace dmaready
