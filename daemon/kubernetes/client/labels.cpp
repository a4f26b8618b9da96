#include "daemon/kubernetes/client/labels.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <format>

#include "core/base/join.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

std::string format_label_name(std::string_view capability) {
  std::string name(capability);
  std::ranges::replace(name, '_', '-');
  return name;
}

// Kubernetes spells reasons as PortDown.
std::string to_camel_case(std::string_view name) {
  std::string result;
  for (const auto word : split(name, '_')) {
    result += static_cast<char>(std::toupper(word.front()));
    result += word.substr(1);
  }
  return result;
}

ConditionText get_condition(const Report& report) {
  constexpr std::size_t kMaxSummaryLength = 600;
  ConditionText condition{report.ready, report.ready == Tristate::yes ? "ChecksPassed" : "ChecksNotPassed",
                          sanitize_text(report.summary.substr(0, kMaxSummaryLength))};
  // ASCII reads back from the API exactly as it was written, so it never looks edited.
  std::ranges::replace_if(condition.message, [](unsigned char c) { return c > '~'; }, '?');
  if (report.ready != Tristate::yes && report.reason) {
    condition.reason = to_camel_case(get_name(*report.reason));
    condition.message += std::format(" Fix: {}", describe(*report.reason).fix);
  }
  return condition;
}

GpuStates get_gpu_states(const Report& report) {
  GpuStates states;
  bool bus_is_empty = false;
  for (const Finding& finding : report.findings) {
    bus_is_empty = bus_is_empty || finding.get_reason() == Reason::no_gpu;
    states.some_missing = states.some_missing || finding.spares_gpus;
    const auto& gpu = finding.subject.gpu;
    if (gpu && !report.gpus.contains(*gpu) && finding.get_reason() == Reason::device_missing)
      states.not_ready.insert(*gpu);
  }
  if (bus_is_empty && states.not_ready.empty()) states.presence = GpuPresence::none;
  if (!report.gpus.empty()) states.presence = GpuPresence::present;

  for (const Gpu& gpu : report.inventory.gpus) states.partitions[gpu.pci.address] = gpu.partitions.size();
  for (const auto& [address, gpu] : report.gpus) {
    if (gpu.ready == Tristate::yes) {
      states.any_ready = true;
    } else {
      states.not_ready.insert(address);
    }
  }
  return states;
}

std::string format_rate_label(Check check) { return std::format("{}-gigabytes-per-second", get_name(check)); }

bool is_rate_label(std::string_view name) {
  return std::ranges::any_of(get_all_checks(),
                             [name](Check check) { return format_rate_label(check) == name; });
}

}  // namespace

bool is_our_label(std::string_view name) {
  return name == kReadyLabel || name == kReadyGpusLabel || name == kCapableLabel || is_rate_label(name) ||
         std::ranges::any_of(get_names(Capability{}),
                             [name](auto each) { return format_label_name(each) == name; });
}

DesiredState get_desired_state(const Report& report) {
  DesiredState desired{
      report.node, sanitize_text(report.boot_id), {}, get_condition(report), get_gpu_states(report)};
  const auto add = [&](std::string_view name, Tristate value) {
    if (value == Tristate::unknown) return;
    desired.labels[format_label_name(name)] = value == Tristate::yes ? "true" : "false";
  };
  add(kReadyLabel, report.ready);
  for (const auto& [capability, answer] : report.capabilities) add(get_name(capability), answer);
  if (!report.gpus.empty()) {
    desired.labels[kReadyGpusLabel] = std::to_string(std::ranges::count_if(
        report.gpus, [](const auto& gpu) { return gpu.second.ready == Tristate::yes; }));
  }
  // One invalid value would make the API refuse every label.
  for (const auto& [check, bytes_per_second] : report.scheduling_rates) {
    const double rate = bytes_per_second / kGigabyte;
    if (rate >= 0 && rate < 1e9)
      desired.labels[format_rate_label(check)] = std::to_string(static_cast<int>(rate));
  }
  return desired;
}

Labels apply_hysteresis(Labels requested, const Labels& published) {
  for (auto& [name, value] : requested) {
    if (!is_rate_label(name) || !published.contains(name)) continue;
    const auto now = parse_number<int>(value);
    const auto was = parse_number<int>(published.at(name));
    if (now && was && *was >= 0 && std::abs(*now - *was) <= std::max(1, *was / 10))
      value = std::to_string(*was);
  }
  return requested;
}

std::string describe_label_changes(const Labels& before, const Labels& after) {
  std::vector<std::string> changes;
  for (const auto& [name, value] : after) {
    if (!before.contains(name) || before.at(name) != value)
      changes.push_back(std::format("{}={}", name, value));
  }
  for (const auto& [name, value] : before) {
    if (!after.contains(name)) changes.push_back(name + " removed");
  }
  return join_strings(changes, ", ");
}

}  // namespace dmaready
