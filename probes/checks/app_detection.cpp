#include <format>

#include "probes/checks/checks.h"

namespace dmaready {

// UCX, RCCL and perftest search a config for two fixed lines, and some know only one place for it.
Findings check_app_detection(const Readings& host) {
  const KernelReading& kernel = host.kernel;
  if (kernel.facts.get_dmabuf_support() != Tristate::yes || kernel.boot_config_states_both) return {};
  const std::string boot_config = "/boot/config-" + kernel.facts.release;
  Problem problem(Status::warn, Reason::apps_misdetect_dmabuf, "");
  if (kernel.move_notify_is_option) {
    problem.message =
        std::format("{} shows both options on, but older UCX and perftest read only {}, which does not",
                    kernel.facts.source, boot_config);
    problem.fix = std::format("Upgrade them, or mount {}{} at {} where they run.",
                              kernel.facts.source.ends_with(".gz") ? "an unpacked copy of " : "",
                              kernel.facts.source, boot_config);
  } else {
    problem.message = std::format(
        "{}, but perftest and RCCL look for CONFIG_DMABUF_MOVE_NOTIFY=y, which no config here has",
        kernel.move_notify_evidence);
    problem.fix = std::format(
        "Upgrade them, or mount a file with the lines CONFIG_PCI_P2PDMA=y and "
        "CONFIG_DMABUF_MOVE_NOTIFY=y at {} where they run.",
        boot_config);
  }
  return {Finding({}, problem)};
}

}  // namespace dmaready
