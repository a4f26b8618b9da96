#include "probes/host/modules.h"

#include <format>
#include <utility>

#include "probes/host/sysfs.h"

namespace dmaready {

std::string_view get_rdma_module(std::string_view card_driver) {
  constexpr std::pair<std::string_view, std::string_view> kModules[] = {
      {"mlx5_core", "mlx5_ib"}, {"mlx4_core", "mlx4_ib"}, {"bnxt_en", "bnxt_re"}, {"ionic", "ionic_rdma"},
      {"ice", "irdma"},         {"idpf", "irdma"},        {"i40e", "irdma"},      {"qede", "qedr"}};
  for (const auto& [driver, module] : kModules) {
    if (driver == card_driver) return module;
  }
  return {};
}

void add_path_software(const HostRoot& root, Gpu& gpu) {
  if (!gpu.has_driver) return;
  for (const std::string part : {"mec", "sdma", "smc", "sos"}) {
    add_fact(gpu.versions, part + " firmware",
             root.read_value(std::format("{}/fw_version/{}_fw_version", gpu.pci.path, part)));
  }
  for (const std::string module : {"ib_peer_mem", "nvidia_peermem", "nv_peer_mem", "nvidia_fs", "nvme"}) {
    if (root.exists("/sys/module/" + module))
      gpu.conditions[module] = gpu.modules[module] = get_module_version(root, module).value_or("loaded");
  }
}

void add_path_software(const HostRoot& root, Nic& nic) {
  const auto add = [&](const std::string& module) {
    add_fact(nic.versions, module, get_module_version(root, module));
  };
  add("ib_core");
  add("ib_uverbs");
  if (!nic.pci) {
    add("rdma_rxe");
  } else if (const auto module = get_rdma_module(nic.pci->driver); !module.empty()) {
    add_fact(nic.versions, "RDMA driver", get_module_version(root, std::string(module)));
  }
}

}  // namespace dmaready
