#include "daemon/verdict/chosen_gpus.h"

#include <algorithm>
#include <expected>
#include <filesystem>
#include <format>

#include "daemon/verdict/summary.h"

namespace dmaready {
namespace {

// Each partition has a render node of its own.
Result<const Gpu*> find_present_gpu(const Inventory& inventory, const std::string& id) {
  const std::string file = std::filesystem::path(id).filename();
  for (const Gpu& gpu : inventory.gpus) {
    for (const Partition& partition : gpu.partitions) {
      if (file == std::format("renderD{}", partition.render_minor)) return &gpu;
    }
  }
  return select_gpu(inventory, id);
}

// A GPU that is gone has findings, but no verdict of its own.
std::optional<GpuVerdict> evaluate_missing_gpu(const Report& report, PciAddress gpu) {
  Evaluation worst{Tristate::yes};
  for (const Finding& finding : report.findings) {
    if (finding.subject.gpu == gpu) worst = combine_all(worst, evaluate_status(finding));
  }
  if (worst.why == nullptr) return std::nullopt;
  GpuVerdict verdict{.ready = worst.answer, .why = *worst.why};
  for (const auto& [capability, answer] : report.capabilities)
    verdict.capabilities[capability] = capability == Capability::kernel_dmabuf ? answer : worst.answer;
  return verdict;
}

bool concerns_only_others(const Subject& subject, const Report& whole, const std::set<PciAddress>& gpus) {
  if (subject.gpu) return !gpus.contains(*subject.gpu);
  bool serves_another = false;
  for (const Pair& pair : whole.pairs) {
    if (!subject.port || !subject.concerns({.port = pair.port})) continue;
    if (gpus.contains(pair.gpu)) return false;
    serves_another = true;
  }
  return serves_another;
}

void aggregate_verdicts(Report& report) {
  Evaluation ready{Tristate::yes};
  Capability decisive{};
  for (auto& [capability, answer] : report.capabilities) answer = Tristate::yes;
  for (const auto& [address, gpu] : report.gpus) {
    const Evaluation joined = combine_all(ready, {gpu.ready, gpu.why ? &*gpu.why : nullptr});
    if (joined.answer != ready.answer || joined.why != ready.why) decisive = gpu.decisive;
    ready = joined;
    for (auto& [capability, answer] : report.capabilities)
      answer = combine_all({answer}, {gpu.capabilities.at(capability)}).answer;
  }
  report.ready = ready.answer;
  report.reason = ready.why != nullptr ? ready.why->get_reason() : std::nullopt;
  report.summary = format_summary(report, decisive, ready.why);
}

}  // namespace

// An empty list is more likely an unset variable than a wish to be told yes.
Result<std::vector<std::string>> parse_gpu_list(std::string_view text) {
  auto ids = make_list_parser(parse_text)(text);
  if (ids && ids->empty()) return make_error("at least one GPU is needed");
  return ids;
}

Option make_gpu_list_option(std::vector<std::string>& ids, std::string help) {
  return {"gpu", "GPU,...", "", std::move(help) + ", by index, PCI address or render node",
          store(ids, Parser<std::vector<std::string>>(parse_gpu_list, {.list = true}))};
}

Result<std::set<PciAddress>> choose_gpus(const Report& report, const std::vector<std::string>& ids) {
  std::set<PciAddress> chosen;
  for (const std::string& id : ids) {
    const auto present = find_present_gpu(report.inventory, id);
    const auto address = present ? (*present)->pci.address : PciAddress::parse(id);
    if (!address || (!present && !evaluate_missing_gpu(report, *address)))
      return std::unexpected(present.error());
    chosen.insert(*address);
  }
  return chosen;
}

Report filter_report(const Report& whole, const std::set<PciAddress>& gpus) {
  Report report = whole;
  const auto is_of_others = [&](const auto& item) { return concerns_only_others(item.subject, whole, gpus); };
  std::erase_if(report.findings, is_of_others);
  std::erase_if(report.counters, is_of_others);
  std::erase_if(report.pairs, [&gpus](const Pair& pair) { return !gpus.contains(pair.gpu); });
  std::erase_if(report.inventory.gpus, [&gpus](const Gpu& gpu) { return !gpus.contains(gpu.pci.address); });
  std::erase_if(report.inventory.nics,
                [&](const Nic& nic) { return concerns_only_others({.port = nic.get_port(0)}, whole, gpus); });
  std::erase_if(report.gpus, [&gpus](const auto& gpu) { return !gpus.contains(gpu.first); });
  for (const PciAddress gpu : gpus) {
    if (!report.gpus.contains(gpu))
      report.gpus[gpu] =
          evaluate_missing_gpu(whole, gpu).value_or(GpuVerdict{.capabilities = whole.capabilities});
  }
  aggregate_verdicts(report);
  return report;
}

}  // namespace dmaready
