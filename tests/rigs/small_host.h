#pragma once

#include <format>
#include <string>

#include "tests/rigs/tree.h"

namespace dmaready {

// GPUs that each share a switch with a NIC. GPU n is at 000n:04:00.0, with KFD id 1000 + n, and its NIC is
// nicn.
class SmallHost : public Tree {
 public:
  explicit SmallHost(int count = 1) {
    write("/proc/sys/kernel/random/boot_id", "first\n");
    write("/dev/kfd", "");
    make_directory("/sys/class/kfd/kfd/proc");
    for (int index = 0; index < count; ++index) add_pair(index);
  }

  static std::string switch_of(int n) {
    return std::format("/sys/devices/pci000{0}:00/000{0}:00:01.0/000{0}:01:00.0", n);
  }
  static std::string gpu(int n) { return std::format("{0}/000{1}:02:00.0/000{1}:04:00.0", switch_of(n), n); }
  static std::string card(int n) { return std::format("{0}/000{1}:02:01.0/000{1}:05:00.0", switch_of(n), n); }
  static std::string nic(int n) { return std::format("{}/infiniband/nic{}", card(n), n); }

  void add_kfd_node(int node, int domain, int partition, int unique_id) const {
    const std::string directory = std::format("/sys/class/kfd/kfd/topology/nodes/{}", node);
    write(directory + "/properties",
          std::format("simd_count 4\ndomain {}\nlocation_id {}\ndrm_render_minor {}\nunique_id {}\n", domain,
                      0x400 | partition, 900 + node, unique_id));
    write(directory + "/gpu_id", std::to_string(1000 + node));
    write(std::format("/dev/dri/renderD{}", 900 + node), "");
  }

 private:
  void add_function(const std::string& path, const char* vendor, const char* kind) const {
    write(path + "/vendor", vendor);
    write(path + "/class", kind);
    write(path + "/max_link_speed", "32.0 GT/s PCIe\n");
    write(path + "/max_link_width", "16\n");
    link("/sys/bus/pci/devices" + path.substr(path.rfind('/')), path);
  }

  void add_pair(int n) const {
    add_function(gpu(n), "0x1002", "0x120000");
    link(gpu(n) + "/driver", "../drivers/amdgpu");
    add_kfd_node(n, n, 0, 0xa0 + n);
    add_function(card(n), "0x14e4", "0x020000");
    write(nic(n) + "/ports/1/state", "4: ACTIVE\n");
    write(nic(n) + "/ports/1/rate", "400 Gb/sec (4X NDR)\n");
    write(nic(n) + "/ports/1/gids/0", "fe80:0000:0000:0000:0000:0000:0000:0001\n");
    link(std::format("/sys/class/infiniband/nic{}", n), nic(n));
    write(std::format("/sys/class/infiniband_verbs/uverbs90{}/ibdev", n), std::format("nic{}", n));
    write(std::format("/dev/infiniband/uverbs90{}", n), "");
  }
};

}  // namespace dmaready
