#include "daemon/output/documents.h"

#include "core/base/json.h"
#include "core/base/text.h"
#include "core/base/version.h"

namespace dmaready {
namespace {

constexpr int kReportSchema = 1;

Json serialize_change(const Change& change) {
  Json out = {{"what", change.what}, {"from", change.from}, {"to", change.to}};
  if (change.at) out["at"] = format_time(*change.at);
  return out;
}

Json serialize_pair(const Pair& pair) {
  Json out = {
      {"gpu", pair.gpu}, {"nic", pair.port.name}, {"port", pair.port.number}, {"distance", pair.distance}};
  if (pair.port.card) out["nic_address"] = *pair.port.card;
  if (pair.expected_bytes_per_second)
    out["expected_gigabytes_per_second"] = *pair.expected_bytes_per_second / kGigabyte;
  return out;
}

void add_text(Json& out, const char* key, const std::string& text) {
  if (!text.empty()) out[key] = text;
}

void add_nameplate(Json& out, const Nameplate& nameplate) {
  add_text(out, "slot", nameplate.slot);
  add_text(out, "serial", nameplate.serial);
}

Json serialize_gpu(const Gpu& gpu) {
  Json out = {{"address", gpu.pci.address},     {"index", gpu.index},
              {"vendor", gpu.vendor},           {"model", gpu.pci.get_model()},
              {"numa_node", gpu.pci.numa_node}, {"partitions", gpu.partitions.size()},
              {"versions", gpu.versions}};
  out["versions"].update(gpu.modules);
  add_nameplate(out, gpu.nameplate);
  return out;
}

Json serialize_port(const Port& port) {
  Json out = {{"port", port.number},
              {"state", port.state},
              {"link_layer", port.roce ? "Ethernet" : "InfiniBand"},
              {"gigabytes_per_second", port.bytes_per_second / kGigabyte}};
  add_text(out, "interface", port.interface);
  JsonWriter{out}("mtu", port.mtu);
  return out;
}

Json serialize_nic(const Nic& nic) {
  Json out = {{"name", nic.name}, {"versions", nic.versions}, {"ports", Json::array()}};
  if (nic.pci)
    out.update(
        {{"address", nic.pci->address}, {"model", nic.pci->get_model()}, {"numa_node", nic.pci->numa_node}});
  add_nameplate(out, nic.nameplate);
  if (!nic.ports.empty()) add_text(out, "interface", nic.ports.front().interface);
  for (const Port& port : nic.ports) out["ports"].push_back(serialize_port(port));
  return out;
}

Json serialize_series(const Series& series) {
  Json out = series.subject;
  out["mode"] = series.mode;
  out["direction"] = series.direction;
  out["gigabytes_per_second"] = series.gigabytes_per_second;
  out["unix_times"] = series.times;
  if (!series.gaps.empty()) out["gaps"] = series.gaps;
  return out;
}

Json serialize_episode(const Episode& episode) {
  Json out = episode.subject;
  out.update({{"reason", episode.reason},
              {"status", episode.status},
              {"message", episode.message},
              {"began", format_time(episode.began)}});
  if (episode.ended) out["ended"] = format_time(*episode.ended);
  return out;
}

// Most are zero, and /metrics has those.
Json serialize_counters(const std::vector<HostCounter>& counters) {
  Json out = Json::array();
  for (const HostCounter& counter : counters) {
    if (counter.value == 0) continue;
    Json& entry = out.emplace_back(counter.subject);
    entry.update({{"name", counter.name}, {"value", counter.value}});
    if (!counter.device.empty()) entry["device"] = counter.device;
  }
  return out;
}

Json serialize_library(const LoadedLibrary& library) {
  return {{"name", library.name}, {"path", library.path}, {"version", library.version}};
}

void add_verdict(Json& out, const auto& verdict) {
  out["ready"] = verdict.ready == Tristate::yes;
  out["verdict"] = verdict.ready;
  for (const auto& [capability, answer] : verdict.capabilities)
    out["capabilities"][std::string(get_name(capability))] = answer;
}

template <class T>
Json serialize_array(const std::vector<T>& items, Json (*convert)(const T&)) {
  Json out = Json::array();
  for (const T& item : items) out.push_back(convert(item));
  return out;
}

}  // namespace

std::string serialize_report(const Report& report, int indent) {
  Json out = {{"schema", kReportSchema},
              {"version", kVersion},
              {"node", report.node},
              {"summary", report.summary},
              {"required", report.required},
              {"kernel",
               {{"release", report.kernel.release},
                {"p2pdma", report.kernel.p2pdma},
                {"move_notify", report.kernel.move_notify},
                {"source", report.kernel.source}}},
              {"gpus", serialize_array(report.inventory.gpus, serialize_gpu)},
              {"nics", serialize_array(report.inventory.nics, serialize_nic)},
              {"pairs", serialize_array(report.pairs, serialize_pair)},
              {"libraries", serialize_array(report.libraries, serialize_library)},
              {"counters", serialize_counters(report.counters)},
              {"checks", report.findings}};
  add_verdict(out, report);
  for (Json& gpu : out["gpus"]) add_verdict(gpu, report.gpus.at(gpu["address"]));
  if (report.reason) out["reason"] = *report.reason;
  if (report.scanned_at) out["probed_at"] = format_time(*report.scanned_at);
  if (report.paused_until) out["paused_until"] = format_time(*report.paused_until);
  if (const auto& retest = report.last_retest)
    out["last_retest"] = {
        {"tested", retest->tested}, {"left_out", retest->left_out}, {"peer_problems", retest->peer_problems}};
  return to_text(out, indent) + '\n';
}

std::string serialize_history(const History& history) {
  Json out = {
      {"schema", kReportSchema},
      {"changes", serialize_array(history.changes, serialize_change)},
      {"changed_since_last_pass", serialize_array(history.get_changes_since_last_pass(), serialize_change)},
      {"problems", serialize_array(history.episodes, serialize_episode)},
      {"results", serialize_array(history.series, serialize_series)}};
  if (history.last_pass) out["last_pass"] = format_time(*history.last_pass);
  return to_text(out) + '\n';
}

}  // namespace dmaready
