#include "daemon/verdict/summary.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <format>
#include <ranges>
#include <set>

#include "core/base/join.h"
#include "core/model/capability_text.h"
#include "core/model/device_names.h"

namespace dmaready {
namespace {

// A test's finding names both ends of its path, but these are about one end alone.
constexpr std::array kOfThePort = {
    Reason::device_missing, Reason::no_rdma_nic,      Reason::port_down,           Reason::port_disabled,
    Reason::port_slow,      Reason::port_flapping,    Reason::no_usable_gid,       Reason::bond_member_down,
    Reason::mtu_smaller,    Reason::firmware_differs, Reason::no_routable_address, Reason::nic_in_use};
constexpr std::array kOfTheGpu = {Reason::gpu_busy,           Reason::gpu_load_unexplained,
                                  Reason::gpu_use_unknown,    Reason::gpu_memory_unavailable,
                                  Reason::gpu_not_responding, Reason::gpu_held_by_dead_process};

// A fault that several checks or directions met counts once.
std::size_t count_other_faults(const Findings& findings, const Finding& worst) {
  const auto key = [](const Finding& one) {
    return std::tuple(one.get_reason(), one.subject.gpu, one.subject.port, one.subject.volume);
  };
  std::set others = {key(worst)};
  for (const Finding& finding : findings) {
    if (has_failed(finding)) others.insert(key(finding));
  }
  return others.size() - 1;
}

std::size_t count_gpus_with_same_fault(const Findings& findings, const Finding& worst) {
  std::set<PciAddress> others;
  for (const Finding& finding : findings) {
    const auto& gpu = finding.subject.gpu;
    if (gpu && gpu != worst.subject.gpu && finding.get_reason() == worst.get_reason() &&
        finding.get_status() == worst.get_status())
      others.insert(*gpu);
  }
  return others.size();
}

std::string capitalize(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(text[0]));
  return text;
}

std::string format_ready_summary(const Report& report) {
  const auto met = report.required | std::views::transform(format_capability);
  std::string text = std::format("{} {}", join_strings(met, " and "), met.size() == 1 ? "works" : "work");
  const auto& gpus = report.inventory.gpus;
  if (!gpus.empty() && report.required != std::vector{Capability::kernel_dmabuf}) {
    std::set<PciAddress> addresses;
    for (const Gpu& gpu : gpus) addresses.insert(gpu.pci.address);
    // A gap in the numbers shows that some were excluded, or not asked about.
    const bool by_name = gpus.size() == 1 || gpus.back().index >= gpus.size();
    text += by_name            ? " on " + format_gpu_names(report.inventory, addresses)
            : gpus.size() == 2 ? " on both GPUs"
                               : std::format(" on all {} GPUs", gpus.size());
  }
  text = capitalize(text) + '.';
  const auto failed = std::ranges::find_if(report.findings, has_failed);
  if (failed != report.findings.end())
    text += " Something that is not required fails. " + format_fault_summary(report, *failed);
  return text;
}

}  // namespace

std::string find_devices_at_fault(const Inventory& inventory, const Finding& finding) {
  const Subject& about = finding.subject;
  const auto is_among = [&finding](const auto& reasons) {
    return std::ranges::any_of(reasons, [&finding](Reason reason) { return finding.get_reason() == reason; });
  };
  std::string gpu = format_device_names(inventory, {.gpu = about.gpu});
  if (about.gpu && is_among(kOfTheGpu)) return gpu;
  if (about.gpu && about.port && is_among(kOfThePort) && inventory.find_gpu(*about.gpu) != nullptr)
    return std::format("{}, which serves {}", format_device_names(inventory, {.port = about.port}), gpu);
  return format_device_names(inventory, about);
}

std::string format_fault_summary(const Report& report, const Finding& worst) {
  const ReasonText& reason = describe(worst.get_reason().value_or(Reason::not_tested_yet));
  std::string text(reason.meaning.substr(0, reason.meaning.size() - 1));
  // At a start this would name one GPU after another, and each new line is a write to the cluster.
  const std::string devices =
      reason.reason == Reason::not_tested_yet ? "" : find_devices_at_fault(report.inventory, worst);
  if (!devices.empty()) {
    text += ": " + devices;
    const std::size_t alike = has_failed(worst) ? 0 : count_gpus_with_same_fault(report.findings, worst);
    if (alike > 0) text += std::format(", and {} other GPU{}", alike, alike == 1 ? "" : "s");
  }
  text += std::format(" [{}].", reason.name);
  const std::size_t others = count_other_faults(report.findings, worst);
  if (others > 0)
    text += others == 1 ? " There is 1 other fault." : std::format(" There are {} other faults.", others);
  return text;
}

std::string format_summary(const Report& report, Capability decisive, const Finding* why) {
  if (report.ready == Tristate::yes) return format_ready_summary(report);
  const std::string capability = capitalize(std::string(format_capability(decisive)));
  if (why != nullptr && why->problem) {
    // Many healthy nodes lack a mode, so the line says which one was wanted.
    const bool lacks_mode =
        report.ready == Tristate::no && why->mode && why->get_status() == Status::unsupported;
    return (lacks_mode ? capability + " is not available. " : "") + format_fault_summary(report, *why);
  }
  const std::string devices = why != nullptr ? format_device_names(report.inventory, why->subject) : "";
  return std::format("{} {}{}{}.", capability,
                     report.ready == Tristate::no ? "does not work" : "has not been shown to work",
                     devices.empty() ? "" : ": ", devices);
}

}  // namespace dmaready
