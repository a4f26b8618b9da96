#pragma once

#include <deque>
#include <format>
#include <string>
#include <vector>

#include "core/base/json.h"
#include "probes/host_scan.h"
#include "tests/rigs/tree.h"

namespace dmaready {

// A server of any shape, surveyed as the daemon does it: with a clock, and with a memory that goes through
// its JSON. Change a device's members and call put() to plant a fault.
class Server : public Tree {
 public:
  struct Function {
    std::string path;
    bool present = true;

    std::string address() const { return path.substr(path.rfind('/') + 1); }
  };
  struct NetworkPort : Function {
    std::string name;
    std::string model = "0x1760";
    int gigabits = 400;
    bool up = true;
    bool has_rdma = true;
    bool in_pod = false;
    bool set_down = false;

    std::string directory() const { return std::format("{}/infiniband/{}/ports/1", path, name); }
    std::string interface() const { return std::format("{}/net/eth_{}", path, name); }
  };

  std::deque<Function> gpus;
  std::deque<NetworkPort> ports;
  ScanOptions options{.read_kallsyms = false};
  NodeMemory memory;
  ClockReading now;

  // Each GPU shares a switch with its own card.
  explicit Server(int pairs = 0, int ports_on_each_card = 1) {
    write("/dev/kfd", "");
    make_directory("/sys/class/infiniband");
    reboot();
    for (int index = 0; index < pairs; ++index) {
      const std::string above = add_switch();
      add_gpu(add_bridge(above));
      add_card(add_bridge(above), ports_on_each_card);
    }
  }

  std::string add_bridge(const std::string& above = "") { return add_function(above, "0x1000", "0x060400"); }
  std::string add_switch() { return add_bridge(add_bridge()); }

  Function& add_gpu(const std::string& above, int numa = 0) {
    Function& gpu = gpus.emplace_back(Function{add_function(above, "0x1002", "0x120000", numa)});
    link(gpu.path + "/driver", "../drivers/amdgpu");
    write(gpu.path + "/power/runtime_status", "active");
    write(gpu.path + "/config", std::string(64, '\0'));
    return gpu;
  }

  // Returns its first port.
  NetworkPort& add_card(const std::string& above, int functions = 1, int numa = 0,
                        const std::string& model = "0x1760") {
    const std::size_t first = ports.size();
    for (int function = 0; function < functions; ++function) {
      const std::string name = std::format("nic{}", ports.size());
      put(ports.emplace_back(
          NetworkPort{{add_function(above, "0x14e4", "0x020000", numa, function)}, name, model}));
    }
    return ports[first];
  }

  void put(const Function& function) const {
    remove("/sys/bus/pci/devices/" + function.address());
    if (function.present) link("/sys/bus/pci/devices/" + function.address(), function.path);
  }

  void put(const NetworkPort& port) const {
    put(static_cast<const Function&>(port));
    write(port.path + "/device", port.model);
    const std::string device = std::format("{}/infiniband/{}", port.path, port.name);
    const std::string verbs = "uverbs9" + port.name;
    remove("/sys/class/infiniband/" + port.name);
    remove(port.path + "/infiniband");
    if (port.present && port.has_rdma) make_directory(port.path + "/infiniband");
    if (!port.present || !port.has_rdma || port.in_pod) return;
    link("/sys/class/infiniband/" + port.name, device);
    write("/sys/class/infiniband_verbs/" + verbs + "/ibdev", port.name);
    write("/dev/infiniband/" + verbs, "");
    write(port.directory() + "/link_layer", "Ethernet");
    write(port.directory() + "/gids/0", "fd00::1");
    // As a RoCE driver on an older kernel shows them.
    write(port.directory() + "/rate", "100 Gb/sec (4X EDR)");
    write(port.directory() + "/phys_state", port.up && !port.set_down ? "5: LinkUp" : "3: Disabled");
    write(port.directory() + "/state", port.up && !port.set_down ? "4: ACTIVE\n" : "1: DOWN\n");
    remove(port.path + "/net");
    write(port.interface() + "/flags", port.set_down ? "0x1002" : "0x1003");
    write(port.interface() + "/speed", std::to_string(port.up ? port.gigabits * 1000 : -1));
  }

  template <class Device, class Owner, class Value>
  void set(Device& device, Value Owner::* member, std::type_identity_t<Value> value) const {
    device.*member = std::move(value);
    put(device);
  }

  void reboot() {
    write("/proc/sys/kernel/random/boot_id", std::to_string(++boots_));
    now.uptime = Uptime(Seconds(1000));
  }
  void set_booting(bool booting) const { write("/proc/uptime", booting ? "30.0 1.0" : "1000.0 1.0"); }

  HostScan scan(Seconds later = Seconds(30)) {
    now.uptime += later;
    HostScan scan = HostScanner(options).scan_host(root(), memory, now);
    memory = Json(scan.memory).get<NodeMemory>();
    return scan;
  }

  // Each failed precondition as "STATUS REASON DEVICES".
  std::vector<std::string> failed_preconditions(Seconds later = Seconds(30)) {
    std::vector<std::string> lines;
    for (const FailedPrecondition& failed_precondition : scan(later).failed_preconditions) {
      const std::string device = failed_precondition.port  ? failed_precondition.port->get_label()
                                 : failed_precondition.gpu ? failed_precondition.gpu->to_string()
                                                           : "node";
      lines.push_back(std::format("{} {} {}", get_name(failed_precondition.problem.status),
                                  get_name(failed_precondition.problem.reason), device));
    }
    return lines;
  }

  std::vector<std::string> rails() {
    std::vector<std::string> names;
    for (const Pair& pair : scan().pairs) names.push_back(pair.port.get_label());
    return names;
  }

 private:
  std::string add_function(const std::string& above, const char* vendor, const char* kind, int numa = 0,
                           int function = 0) {
    const std::string bus = std::format("0000:{:02x}", function == 0 ? ++buses_ : buses_);
    std::string path =
        std::format("{}/{}:00.{}", above.empty() ? "/sys/devices/pci" + bus : above, bus, function);
    write(path + "/vendor", vendor);
    write(path + "/class", kind);
    write(path + "/numa_node", std::to_string(numa));
    write(path + "/max_link_speed", "32.0 GT/s PCIe");
    write(path + "/max_link_width", "16");
    put(Function{path});
    return path;
  }

  int buses_ = 0;
  int boots_ = 0;
};

}  // namespace dmaready
