#include "probes/storage/gpu_drivers.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "probes/checks/bar.h"
#include "probes/host/host_root.h"
#include "probes/kernel/kernel_symbols.h"

namespace dmaready {
namespace {

// In a guest there is no physfn link, so only the device ID tells: MI200, MI300X, MI308X, MI325X, MI350
// series.
constexpr auto kAmdVirtualFunctions =
    std::to_array<std::uint16_t>({0x7410, 0x74b5, 0x74b6, 0x74b9, 0x74bd, 0x75b0, 0x75b3});

RefusalCause make_driver_cause(std::string message, std::string_view fix, bool certain = true) {
  return {Reason::storage_bounced, std::move(message), std::string(fix), certain};
}

RefusalCause make_p2pdma_cause() {
  return make_driver_cause("the kernel lacks CONFIG_PCI_P2PDMA", describe(Reason::p2pdma_disabled).fix);
}

// The first processor's flags tell, and the whole file is slow to make on a large machine.
bool runs_under_hypervisor(const HostRoot& root) {
  const auto file = root.open("/proc/cpuinfo", S_IFREG);
  std::array<char, 4096> start{};
  const ssize_t count = file ? ::read(file->get(), start.data(), start.size()) : 0;
  for (const auto line : split({start.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))}, '\n')) {
    if (line.starts_with("flags")) return std::ranges::contains(split(line, ' '), "hypervisor");
  }
  return false;
}

RefusalCauses explain_disabled_ais(const HostRoot& root, const StorageJob& job,
                                   const LibraryProperties& facts) {
  RefusalCauses found;
  // What no software can mend comes first.
  if (facts.gpu_is_integrated) {
    found.push_back(
        make_driver_cause("amdgpu keeps AIS off on an APU",
                          "None: an APU's memory is the host's. Leave gpu_storage_direct out of --require."));
  }
  if (runs_under_hypervisor(root)) {
    found.push_back(make_driver_cause("amdgpu keeps AIS off under a hypervisor, which /proc/cpuinfo shows",
                                      "Run on bare metal, or leave gpu_storage_direct out of --require."));
  }
  if (job.p2pdma == Tristate::no) found.push_back(make_p2pdma_cause());
  // Older drivers have AIS without the capability bit, and show it only by a symbol.
  if (const auto symbols = KernelSymbols().read(root);
      symbols && symbols->is_complete() && !symbols->has_ais()) {
    found.push_back(
        make_driver_cause("amdgpu has no AIS (kfd_ais_rw_file is not in /proc/kallsyms)",
                          "Install amdgpu-dkms 30.20.1 or later; the kernel's own amdgpu has no AIS."));
  } else {
    found.push_back(make_driver_cause("KFD does not show AIS for this GPU (capability bit 0x40)", "", false));
  }
  return found;
}

bool any_line_starts_with(std::string_view text, std::string_view start) {
  return std::ranges::any_of(split(text, '\n'),
                             [start](std::string_view line) { return line.starts_with(start); });
}

}  // namespace

RefusalCauses find_amd_refusal_causes(const HostRoot& root, const StorageJob& job, PciAddress gpu,
                                      const std::optional<PciDevice>& pci, const LibraryProperties& facts) {
  RefusalCauses found;
  if (pci && (pci->virtual_function || std::ranges::contains(kAmdVirtualFunctions, pci->device_id))) {
    found.push_back(
        make_driver_cause("the GPU is an SR-IOV virtual function",
                          "Use a whole GPU on bare metal, or leave gpu_storage_direct out of --require."));
  }
  // The capability bit says that AIS came up, whatever else is so.
  if (!std::ranges::contains(job.gpus_with_ais, gpu)) {
    found.append_range(explain_disabled_ais(root, job, facts));
  }
  if (auto observed = pci ? format_small_bar_evidence(root, *pci, GpuVendor::amd) : ""; !observed.empty()) {
    found.push_back(make_driver_cause(std::move(observed), describe(Reason::small_bar).fix));
  }
  if (facts.hip_lacks_file_calls) {
    found.push_back(make_driver_cause("the HIP runtime lacks hipAmdFileRead and hipAmdFileWrite",
                                      "Use ROCm 7.2 or later."));
  }
  return found;
}

RefusalCauses find_nvidia_refusal_causes(const HostRoot& root, const StorageJob& job, const Volume& volume,
                                         const LibraryProperties& facts) {
  RefusalCauses found;
  if (facts.cufile_uses_p2pdma) {
    if (job.p2pdma == Tristate::no) found.push_back(make_p2pdma_cause());
    const auto options = root.read("/proc/driver/nvidia/params");
    if (options && !options->contains("RMForceStaticBar1=1")) {
      found.push_back(make_driver_cause(
          "cuFile is told to use P2PDMA, but RegistryDwords in /proc/driver/nvidia/params lacks "
          "RMForceStaticBar1=1",
          R"(Load nvidia with NVreg_RegistryDwords="RMForceStaticBar1=1;RmForceDisableIomapWC=1;".)", false));
    }
  } else if (!root.exists("/sys/module/nvidia_fs")) {
    const bool no_p2pdma = job.p2pdma == Tristate::no;
    found.push_back(
        make_driver_cause(no_p2pdma ? "nvidia-fs is not loaded, and the kernel lacks CONFIG_PCI_P2PDMA"
                                    : "nvidia-fs is not loaded, and cufile.json does not set use_pci_p2pdma",
                          no_p2pdma ? "Install and load nvidia-fs."
                                    : "Install and load nvidia-fs, or set use_pci_p2pdma in cufile.json."));
  } else if (const auto drivers = root.read("/proc/driver/nvidia-fs/modules");
             drivers && !volume.stack.drives.empty() && !any_line_starts_with(*drivers, "nvme:")) {
    found.push_back(make_driver_cause(
        "the nvme driver has not registered with nvidia-fs (/proc/driver/nvidia-fs/modules does not list it)",
        "Boot with the patched nvme module from DOCA or MLNX_OFED in the initramfs, or set use_pci_p2pdma in "
        "cufile.json."));
  }
  return found;
}

}  // namespace dmaready
