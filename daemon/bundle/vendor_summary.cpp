#include "daemon/bundle/vendor_summary.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "core/base/join.h"
#include "core/base/text.h"
#include "core/base/version.h"
#include "core/model/device_names.h"
#include "daemon/output/columns.h"
#include "daemon/output/table.h"

namespace dmaready {
namespace {

Properties add_model_name(Properties versions, const PciDevice& pci) {
  versions["PCI id"] = pci.get_model();
  return versions;
}

// Devices that agree share a row, so the odd one stands out.
std::string format_version_table(const Report& report) {
  std::map<std::pair<std::string, std::string>, std::set<PciAddress>> gpus;
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> nics;
  for (const Gpu& gpu : report.inventory.gpus) {
    for (const Properties& facts : {add_model_name(gpu.versions, gpu.pci), gpu.modules}) {
      for (const auto& fact : facts) gpus[fact].insert(gpu.pci.address);
    }
  }
  for (const Nic& nic : report.inventory.nics) {
    for (const auto& fact : nic.pci ? add_model_name(nic.versions, *nic.pci) : nic.versions)
      nics[fact].push_back(nic.name);
  }
  std::vector<Row> rows = {{"PART", "VERSION", "OF"}, {"kernel", report.kernel.release}};
  for (const auto& [fact, addresses] : gpus)
    rows.push_back({"GPU " + fact.first, fact.second, format_gpu_names(report.inventory, addresses)});
  for (const auto& [fact, names] : nics)
    rows.push_back({"NIC " + fact.first, fact.second, join_strings(names, ", ")});
  for (const LoadedLibrary& library : report.libraries)
    rows.push_back({library.name, library.version, library.path});
  return format_columns(rows);
}

}  // namespace

std::string format_counter_table(const HostScan& scan, bool with_zeros) {
  std::vector<Row> rows = {{"DEVICE", "COUNTED BY", "COUNTER", "VALUE"}};
  for (const HostCounter& counter : scan.counters) {
    if (with_zeros || counter.value != 0)
      rows.push_back({format_device_names(scan.inventory, counter.subject), counter.device, counter.name,
                      std::to_string(counter.value)});
  }
  return format_columns(rows);
}

std::string format_vendor_summary(const Report& report, const HostScan& scan, const Kinds& kinds,
                                  std::string_view why_no_daemon) {
  std::string text =
      std::format("{}\nSnapshot taken by dmaready {} at {}.\n", format_verdict_line(report, {}), kVersion,
                  format_time(ClockReading::now().time));
  if (!why_no_daemon.empty())
    text +=
        std::format("The host was read, but there are no test results: {}\n", sanitize_text(why_no_daemon));
  const std::string counters = format_counter_table(scan, false);
  return text +
         std::format(
             "\n{}\nVersions\n{}\n{} of {} error counters are above zero. counters.txt has them all.\n{}\n"
             "kernel.log has the kernel's lines on these devices.\n",
             format_report_table(report, kinds, {}, true), format_version_table(report),
             std::ranges::count_if(scan.counters, [](const HostCounter& one) { return one.value != 0; }),
             scan.counters.size(), counters);
}

}  // namespace dmaready
