#include "core/base/json.h"
#include "core/base/text.h"
#include "daemon/output/documents.h"

namespace dmaready {
namespace {

Nameplate parse_nameplate(const Json& in) { return {in.value("slot", ""), in.value("serial", "")}; }

PciDevice parse_pci(const Json& in) {
  PciDevice pci{.address = in.at("address"), .numa_node = in.value("numa_node", -1)};
  const std::string model = in.value("model", "");
  if (const auto ids = split(model, ':'); ids.size() == 2) {
    pci.vendor_id = parse_number<std::uint16_t>(ids[0], 16).value_or(0);
    pci.device_id = parse_number<std::uint16_t>(ids[1], 16).value_or(0);
  }
  return pci;
}

Nic parse_nic(const Json& in) {
  Nic nic{.name = in.at("name"),
          .versions = in.value("versions", Properties()),
          .nameplate = parse_nameplate(in)};
  if (in.contains("address")) nic.pci = parse_pci(in);
  for (const Json& port : in.at("ports")) {
    nic.ports.push_back({.number = port.at("port"),
                         .active = port.at("state") == "ACTIVE",
                         .state = port.at("state"),
                         .roce = port.at("link_layer") == "Ethernet",
                         .bytes_per_second = port.value("gigabytes_per_second", 0.0) * kGigabyte,
                         .interface = port.value("interface", ""),
                         .mtu = port.value("mtu", std::optional<int>())});
  }
  return nic;
}

Pair parse_pair(const Json& in) {
  Pair pair{.gpu = in.at("gpu"),
            .port = {in.value("nic_address", std::optional<PciAddress>()), in.at("nic"), in.at("port")},
            .distance = in.at("distance")};
  if (in.contains("expected_gigabytes_per_second"))
    pair.expected_bytes_per_second = in.at("expected_gigabytes_per_second").get<double>() * kGigabyte;
  return pair;
}

// A capability that the report's release did not have is unknown.
void read_verdict(const Json& in, auto& verdict) {
  in.at("verdict").get_to(verdict.ready);
  for (const Capability capability : get_enum_values<Capability>())
    verdict.capabilities[capability] =
        in.at("capabilities").value(std::string(get_name(capability)), Tristate::unknown);
}

std::optional<Timestamp> read_optional_timestamp(const Json& in, const char* key) {
  return in.contains(key) ? parse_time(in.at(key).get<std::string>()) : std::nullopt;
}

}  // namespace

Result<Report> parse_report(std::string_view text) try {
  const Json in = parse_json(text);
  Report report;
  in.at("node").get_to(report.node);
  in.at("summary").get_to(report.summary);
  in.at("required").get_to(report.required);
  in.at("checks").get_to(report.findings);
  in.at("kernel").at("release").get_to(report.kernel.release);
  JsonReader{in}("reason", report.reason);
  read_verdict(in, report);
  report.scanned_at = read_optional_timestamp(in, "probed_at");
  report.paused_until = read_optional_timestamp(in, "paused_until");
  if (const auto retest = in.find("last_retest"); retest != in.end())
    report.last_retest =
        RetestOutcome{retest->at("tested"), retest->at("left_out"), retest->at("peer_problems")};
  for (const Json& gpu : in.at("gpus")) {
    report.inventory.gpus.push_back({.pci = parse_pci(gpu),
                                     .vendor = gpu.at("vendor"),
                                     .versions = gpu.value("versions", Properties()),
                                     .index = gpu.value("index", report.inventory.gpus.size()),
                                     .nameplate = parse_nameplate(gpu)});
    // A snapshot of release 0.1.0 has only the node's verdict.
    read_verdict(gpu.contains("verdict") ? gpu : in, report.gpus[gpu.at("address")]);
  }
  for (const Json& nic : in.at("nics")) report.inventory.nics.push_back(parse_nic(nic));
  for (const Json& pair : in.at("pairs")) report.pairs.push_back(parse_pair(pair));
  for (const Json& library : in.value("libraries", Json::array()))
    report.libraries.push_back({library.at("name"), library.at("path"), library.at("version")});
  return report;
} catch (const std::exception& error) {
  return make_error("the report cannot be read: {}", error.what());
}

}  // namespace dmaready
