#pragma once

#include <string>
#include <vector>

#include "core/model/inventory.h"

namespace dmaready {

class HostRoot;
class KernelSymbols;

// The kernel's features, and how they were learnt.
struct KernelReading {
  KernelProperties facts;
  std::string p2pdma_evidence;
  std::string move_notify_evidence;
  std::vector<std::string> passed_over;  // sources that exist but gave no answer, each with why
  bool move_notify_is_option = false;    // a config says CONFIG_DMABUF_MOVE_NOTIFY=y
  bool boot_config_states_both = false;  // /boot/config-RELEASE, the one file that every library reads
};

KernelReading read_kernel(const HostRoot& root, KernelSymbols& symbols);

}  // namespace dmaready
