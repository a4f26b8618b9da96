#include "probes/kernel/kernel.h"

#include <format>

#include "probes/host/host_root.h"
#include "probes/kernel/kernel_config.h"
#include "probes/kernel/kernel_symbols.h"

namespace dmaready {
namespace {

constexpr KernelVersion kMoveNotifyBuiltIn{7, 1, 0};
constexpr std::string_view kUnnamedConfig = "/usr/src/linux/.config";

std::vector<std::string> get_config_paths(const std::string& release) {
  if (release.empty()) return {"/proc/config.gz"};
  return {"/proc/config.gz",
          "/boot/config-" + release,
          "/usr/src/linux-" + release + "/.config",
          std::string(kUnnamedConfig),
          "/usr/lib/modules/" + release + "/config",
          "/usr/lib/ostree-boot/config-" + release,
          "/usr/lib/kernel/config-" + release,
          "/usr/src/linux-headers-" + release + "/.config",
          "/lib/modules/" + release + "/build/.config"};
}

Result<KernelConfig> load_config(const HostRoot& root, const std::string& path, const std::string& release) {
  const auto bytes = root.read(path, kMaxKernelConfigBytes);
  DMAREADY_TRY(bytes);
  auto config = parse_kernel_config(*bytes);
  if (!config) return make_error("{}: {}", path, config.error().message);
  if (!describes_release(*config, release, path != kUnnamedConfig)) {
    return make_error("{}: it describes Linux {}", path, config->version);
  }
  if (!config->whole && config->p2pdma == Tristate::unknown && config->move_notify == Tristate::unknown) {
    return make_error("{}: it mentions neither option", path);
  }
  return config;
}

// AMD reports memory corruption with P2PDMA in RHEL 9.8 and 10.2.
bool has_p2pdma_corruption_bug(std::string_view release) {
  const auto mentions = [&](std::string_view part) { return release.contains(part); };
  return (release.starts_with("5.14.0-687.") && mentions(".el9_8")) ||
         (release.starts_with("6.12.0-211.") && mentions(".el10_2"));
}

// The first answer for each feature stands.
class KernelProbe {
 public:
  KernelProbe(const HostRoot& root, KernelSymbols& symbols) : root_(root), symbols_(symbols) {}

  KernelReading run() {
    KernelProperties& facts = reading_.facts;
    facts.release = root_.read_value("/proc/sys/kernel/osrelease").value_or("");
    facts.p2pdma_unsafe = has_p2pdma_corruption_bug(facts.release);
    for (const std::string& path : get_config_paths(facts.release)) {
      const bool in_boot = path.starts_with("/boot/");
      if (is_complete() && !in_boot) continue;
      const auto config = load_config(root_, path, facts.release);
      if (!config) {
        record_skipped_source(config.error());
        continue;
      }
      if (in_boot) {
        reading_.boot_config_states_both =
            config->p2pdma == Tristate::yes && config->move_notify == Tristate::yes;
      }
      apply_config(*config, path);
    }
    if (!is_complete()) apply_symbols();
    return reading_;
  }

 private:
  bool is_complete() const {
    return reading_.facts.p2pdma != Tristate::unknown && reading_.facts.move_notify != Tristate::unknown;
  }

  void record_skipped_source(const Error& error) {
    if (error.code != ENOENT) reading_.passed_over.push_back(error.message);
  }

  void set_feature(bool for_p2pdma, bool present, std::string_view path, std::string_view evidence) {
    Tristate& feature = for_p2pdma ? reading_.facts.p2pdma : reading_.facts.move_notify;
    if (feature != Tristate::unknown) return;
    feature = present ? Tristate::yes : Tristate::no;
    (for_p2pdma ? reading_.p2pdma_evidence : reading_.move_notify_evidence) =
        std::format("{} {}", path, evidence);
    if (reading_.facts.source.empty()) reading_.facts.source = path;
  }
  void set_p2pdma(bool present, std::string_view path, std::string_view why) {
    set_feature(true, present, path, why);
  }
  void set_move_notify(bool present, std::string_view path, std::string_view why) {
    set_feature(false, present, path, why);
  }

  void apply_config(const KernelConfig& config, const std::string& path) {
    if (config.p2pdma == Tristate::yes) {
      set_p2pdma(true, path, "has CONFIG_PCI_P2PDMA=y");
    } else if (config.p2pdma == Tristate::no || config.whole) {
      set_p2pdma(false, path, "does not set CONFIG_PCI_P2PDMA");
    }

    const auto version =
        parse_kernel_version(config.version.empty() ? reading_.facts.release : config.version);
    if (config.move_notify == Tristate::yes) {
      reading_.move_notify_is_option = true;
      set_move_notify(true, path, "has CONFIG_DMABUF_MOVE_NOTIFY=y");
    } else if (config.move_notify == Tristate::no) {
      set_move_notify(false, path, "does not set CONFIG_DMABUF_MOVE_NOTIFY");
    } else if (version && *version >= kMoveNotifyBuiltIn) {
      set_move_notify(true, path, "is of Linux 7.1 or later, which always has move-notify");
    } else if (config.hsa_amd_p2p == Tristate::yes) {
      set_move_notify(true, path, "has CONFIG_HSA_AMD_P2P=y, which needs move-notify");
    } else if (config.whole && reading_.facts.move_notify == Tristate::unknown) {
      apply_symbols();  // A distribution may have backported the option's removal.
      set_move_notify(false, path, "has no CONFIG_DMABUF_MOVE_NOTIFY");
    }
  }

  void apply_symbols() {
    const auto scan = symbols_.read(root_);
    if (!scan) return record_skipped_source(scan.error());
    if (scan->has_p2pdma()) {
      set_p2pdma(true, kKallsyms, "lists the P2PDMA functions");
    } else if (scan->is_complete()) {
      set_p2pdma(false, kKallsyms, "does not list pci_p2pdma_distance_many");
    } else {
      record_skipped_source(Error{std::format("{}: it is empty or cut short", kKallsyms)});
    }
    if (scan->has_move_notify()) set_move_notify(true, kKallsyms, "lists dma_buf_invalidate_mappings");
  }

  const HostRoot& root_;
  KernelSymbols& symbols_;
  KernelReading reading_;
};

}  // namespace

KernelReading read_kernel(const HostRoot& root, KernelSymbols& symbols) {
  return KernelProbe(root, symbols).run();
}

}  // namespace dmaready
