#include "daemon/fleet/rails.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "core/base/join.h"

namespace dmaready::fleet {
namespace {

constexpr std::size_t kMaxRails = 256;
constexpr std::size_t kMaxFigures = 8;
constexpr std::size_t kMaxFacts = 48;

// The pairs, and a place for each GPU or card that has lost its partner, so that the others keep their
// numbers.
std::vector<RemotePair> list_rail_paths(const RemoteReport& report) {
  std::vector<RemotePair> places = report.pairs;
  const auto add = [&places](const RemotePath& path) {
    const auto has_place = [&path](const RemotePair& rail_path) { return path.is_on_path(rail_path); };
    if (path.has_device() && places.size() < kMaxRails && std::ranges::none_of(places, has_place))
      places.push_back({path});
  };
  for (const RemoteFinding& finding : report.findings) {
    if (finding.is_of_check(Check::rdma) && !finding.is_working() && !finding.gpu.empty()) add(finding);
  }
  for (const RemoteDevice& gpu : report.gpus) add({.gpu = gpu.address});
  // A card without a GPU belongs to a GPU that is known to be gone, if there is one.
  if (std::ranges::all_of(
          places, [&report](const RemotePair& rail_path) { return report.get_gpu(rail_path) != nullptr; })) {
    for (const RemoteFinding& finding : report.findings) {
      if (finding.is_of_check(Check::rdma) && finding.has_reason(Reason::device_missing)) add(finding);
    }
  }
  std::ranges::stable_sort(places, {}, [](const RemotePair& rail_path) {
    return std::tie(rail_path.gpu.empty() ? rail_path.nic_address : rail_path.gpu, rail_path.nic_address,
                    rail_path.port);
  });
  return places;
}

// Gathers the findings that bear on one kind of test of one rail.
class RailAggregator {
 public:
  void add_test(const RemoteFinding& finding) {
    if (finding.is_gpu_figure() && result_.figures.size() < kMaxFigures) {
      result_.figures.push_back(
          {sanitize_for_display(finding.mode + " " + finding.direction), finding.gigabytes_per_second});
      double& rate = slowest_.try_emplace(finding.mode, finding.gigabytes_per_second).first->second;
      rate = std::min(rate, finding.gigabytes_per_second);
    }
    failed_ = failed_ || (finding.status == Status::fail && finding.fault == Fault::host);
    lacks_mode_ = lacks_mode_ || (finding.status == Status::unsupported && finding.fault == Fault::host);
    in_doubt_ = in_doubt_ || finding.status == Status::unknown;
    warned_ = warned_ || finding.status == Status::warn;
    busy_ = busy_ || is_busy_reason(finding.reason);
  }

  void add_other(const RemoteFinding& finding) {
    failed_ = failed_ || finding.has_reason(Reason::data_mismatch);
    warned_ = warned_ ||
              (finding.volume.empty() && (finding.status == Status::warn || finding.status == Status::fail));
  }

  bool has_figure() const { return !result_.figures.empty(); }

  // A failure that leaves the capability standing, as of a mode that no GPU has, is a warning.
  RailResult get_result(Tristate capability) && {
    for (const auto& [mode, rate] : slowest_)
      result_.gigabytes_per_second = std::max(result_.gigabytes_per_second, rate);
    using enum RailState;
    if (has_figure()) {
      result_.state = failed_ && capability != Tristate::yes ? fail
                      : failed_ || warned_                   ? warn
                      : busy_                                ? held
                                                             : pass;
    } else {
      const bool refuted = failed_ || (lacks_mode_ && !in_doubt_ && capability == Tristate::no);
      result_.state = refuted ? fail : busy_ ? busy : untested;
    }
    return std::move(result_);
  }

 private:
  RailResult result_;
  std::map<std::string_view, double> slowest_;  // by mode
  bool failed_ = false;
  bool lacks_mode_ = false;
  bool in_doubt_ = false;
  bool warned_ = false;
  bool busy_ = false;
};

std::string get_model(const RemoteDevice* device) { return device == nullptr ? "" : device->model; }

Rail make_rail(const RemoteReport& report, const RemotePair& rail_path, bool has_fabric) {
  const RemotePort* port = report.get_port(rail_path);
  Rail rail{.gpu = sanitize_for_display(rail_path.gpu),
            .nic = sanitize_for_display(rail_path.nic.empty() ? rail_path.nic_address : rail_path.nic),
            .port = rail_path.port,
            .hardware = sanitize_for_display(std::format(
                "{} {} {} {}", get_model(report.get_gpu(rail_path)), get_model(report.get_nic(rail_path)),
                get_name(rail_path.distance), port == nullptr ? 0 : port->gigabytes_per_second))};
  RailAggregator loopback;
  RailAggregator fabric;
  for (const RemoteFinding& finding : report.findings) {
    if (!finding.is_on_path(rail_path)) continue;
    if (!finding.leaf.empty() && finding.has_nic()) rail.leaf = sanitize_for_display(finding.leaf);
    if (finding.is_of_check(Check::fabric)) {
      fabric.add_test(finding);
    } else if (finding.is_of_check(Check::rdma)) {
      loopback.add_test(finding);
    } else {
      loopback.add_other(finding);
    }
  }
  // What is said of the whole node explains only a rail that has no measurement of its own.
  for (const RemoteFinding& finding : report.findings) {
    if (!loopback.has_figure() && !finding.has_device() && finding.is_of_check(Check::rdma))
      loopback.add_test(finding);
  }
  rail.loopback = std::move(loopback).get_result(report.get_capability(Capability::gpu_rdma));
  if (has_fabric)
    rail.fabric = std::move(fabric).get_result(report.get_capability(Capability::gpu_rdma_fabric));
  return rail;
}

std::string join_values(const std::set<std::string>& values) {
  return sanitize_for_display(join_strings(values, " and "));
}

}  // namespace

bool is_busy_reason(std::string_view reason) {
  return reason == get_name(Reason::gpu_busy) || reason == get_name(Reason::nic_in_use);
}

bool is_fabric_finding(const RemoteFinding& finding) {
  return finding.is_of_check(Check::fabric) && !finding.has_reason(Reason::no_peers);
}

std::vector<Rail> get_rails(const RemoteReport& report) {
  const bool has_fabric = std::ranges::any_of(report.findings, [](const RemoteFinding& finding) {
    return is_fabric_finding(finding) && finding.has_device();
  });
  std::vector<Rail> rails;
  for (const RemotePair& rail_path : list_rail_paths(report))
    rails.push_back(make_rail(report, rail_path, has_fabric));
  return rails;
}

std::string get_hardware(const RemoteReport& report) {
  std::set<std::string> gpus;
  std::set<std::string> nics;
  for (const RemoteDevice& gpu : report.gpus) gpus.insert(gpu.model);
  for (const RemotePair& pair : report.pairs) nics.insert(get_model(report.get_nic(pair)));
  nics.erase("");
  return std::format("GPU {}, NIC {}", gpus.empty() ? "none" : join_values(gpus),
                     nics.empty() ? "none" : join_values(nics));
}

Properties get_facts(const RemoteReport& report) {
  std::map<std::string, std::set<std::string>> values = {{"kernel", {report.kernel}},
                                                         {"dmaready", {report.version}},
                                                         {"GPUs", {std::to_string(report.gpus.size())}}};
  const auto add_number = [&values](const char* name, double number, const char* unit = "") {
    if (number > 0) values[name].insert(std::format("{:g}{}", number, unit));
  };
  for (const RemoteDevice& gpu : report.gpus) {
    for (const auto& [name, version] : gpu.versions) values["GPU " + name].insert(version);
    add_number("GPU partitions", gpu.partitions);
  }
  std::set<const RemotePort*> ports;
  for (const RemotePair& pair : report.pairs) {
    const RemotePort* port = report.get_port(pair);
    if (port == nullptr) continue;
    ports.insert(port);
    for (const auto& [name, version] : report.get_nic(pair)->versions) values["NIC " + name].insert(version);
    add_number("rail rate", 8 * port->gigabytes_per_second, " Gb/s");
    add_number("interface MTU", port->mtu);
  }
  values["rail ports"] = {std::to_string(ports.size())};
  for (const RemoteFinding& finding : report.findings) {
    if (finding.is_of_check(Check::rdma)) add_number("RDMA MTU", finding.rdma_mtu);
  }
  for (const LoadedLibrary& library : report.libraries) values[library.name].insert(library.version);

  Properties facts;
  for (auto& [name, set] : values) {
    set.erase("");
    if (!set.empty() && facts.size() < kMaxFacts) facts.emplace(sanitize_for_display(name), join_values(set));
  }
  return facts;
}

}  // namespace dmaready::fleet
