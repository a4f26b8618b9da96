#include "daemon/output/device_table.h"

#include <algorithm>
#include <format>
#include <set>

#include "core/model/device_names.h"
#include "daemon/output/columns.h"

namespace dmaready {
namespace {

// "GPU 3", with the distance where the two share no switch.
std::string format_served_gpus(const Report& report, const NicPort& rail) {
  std::set<PciAddress> gpus;
  Distance farthest = Distance::same_switch;
  for (const Pair& pair : report.pairs) {
    if (pair.port != rail) continue;
    gpus.insert(pair.gpu);
    if (pair.distance != Distance::unknown) farthest = std::max(farthest, pair.distance);
  }
  std::string text = format_gpu_names(report.inventory, gpus);
  if (farthest != Distance::same_switch) text += std::format(" ({})", get_name(farthest));
  return text;
}

Row make_rail_row(const Report& report, const NicPort& rail) {
  const Nic* nic = report.inventory.find_nic(rail.name);
  const Port* port = report.inventory.find_port(rail);
  const Nameplate nameplate = nic != nullptr ? nic->nameplate : Nameplate();
  std::string link = "absent";
  if (port != nullptr)
    link = port->active ? std::format("{:g}G", port->bytes_per_second * 8 / kGigabyte) : port->state;
  return {format_port_name(report.inventory, rail),
          port != nullptr ? port->interface : "",
          rail.card ? rail.card->to_string() : "",
          nameplate.slot,
          nameplate.serial,
          link,
          format_served_gpus(report, rail)};
}

}  // namespace

std::string format_device_table(const Report& report, bool all) {
  std::set<PciAddress> failing_gpus;
  std::set<NicPort> failing_rails;
  for (const Finding& finding : report.findings) {
    if (has_failed(finding) && finding.subject.gpu) failing_gpus.insert(*finding.subject.gpu);
    if (has_failed(finding) && finding.subject.port) failing_rails.insert(*finding.subject.port);
  }
  const bool every_rail = all || (failing_gpus.empty() && failing_rails.empty());

  std::vector<Row> rows = {{"DEVICE", "INTERFACE", "ADDRESS", "SLOT", "SERIAL", "LINK", "SERVES"}};
  for (const Gpu& gpu : report.inventory.gpus) {
    if (every_rail || failing_gpus.contains(gpu.pci.address))
      rows.push_back({format_gpu_name(report.inventory, gpu.pci.address), "", gpu.pci.address.to_string(),
                      gpu.nameplate.slot, gpu.nameplate.serial});
  }
  std::set<NicPort> ports = failing_rails;
  for (const Pair& pair : report.pairs) {
    if (every_rail) ports.insert(pair.port);
  }
  for (const Nic& nic : report.inventory.nics) {
    for (const Port& port : nic.ports) {
      if (all) ports.insert(nic.get_port(port.number));
    }
  }
  for (const NicPort& port : ports) {
    if (port.number != 0) rows.push_back(make_rail_row(report, port));
  }
  return format_columns(rows);
}

}  // namespace dmaready
