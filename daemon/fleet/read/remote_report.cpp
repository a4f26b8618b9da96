#include "daemon/fleet/read/remote_report.h"

#include <algorithm>

#include "daemon/fleet/read/json_walk.h"

namespace dmaready {
namespace {

using namespace std::string_view_literals;

constexpr int kKnownSchema = 1;
constexpr std::size_t kMaxTextLength = 400;
constexpr std::size_t kMaxDevices = 1024;  // each virtual function is a NIC
constexpr std::size_t kMaxPairs = 256;
constexpr std::size_t kMaxFindings = 8192;
constexpr std::size_t kMaxOtherEntries = 64;
constexpr double kMaxRate = 1e5;

double parse_valid_rate(const JsonItem& item) {
  return item.number > 0 && item.number < kMaxRate ? item.number : 0;
}

void read_path_field(RemotePath& path, std::string_view key, const JsonItem& item) {
  if (key == "gpu"sv) path.gpu = truncate_text(item.text);
  if (key == "nic"sv) path.nic = truncate_text(item.text);
  if (key == "nic_address"sv) path.nic_address = truncate_text(item.text);
  if (key == "port"sv) path.port = item.to_integer();
}

void read_detail_field(RemoteFinding& finding, std::string_view key, const JsonItem& item) {
  if (key == "mtu_bytes"sv) finding.rdma_mtu = item.to_integer();
  if (key == "traffic_class"sv) finding.traffic_class = item.to_integer();
  if (key == "pkey"sv) finding.pkey = item.to_integer();
  if (key == "gid_index"sv) finding.gid_index = item.to_integer();
  if (key == "preferred_gid_index"sv) finding.gid_is_fallback = true;
}

bool read_finding_field(RemoteFinding& finding, const JsonItem& item) {
  const std::string_view key = item.key(1);
  const std::string_view text = truncate_text(item.text);
  if (item.path.size() > 2) {
    if (key == "details"sv) read_detail_field(finding, item.key(2), item);
    return true;
  }
  read_path_field(finding, key, item);
  if (key == "name"sv) finding.check = text;
  if (key == "volume"sv) finding.volume = text;
  if (key == "mode"sv) finding.mode = text;
  if (key == "direction"sv) finding.direction = text;
  if (key == "status"sv) finding.status = from_name<Status>(text).value_or(Status::unknown);
  if (key == "reason"sv) finding.reason = text;
  if (key == "message"sv) finding.message = text;
  if (key == "fix"sv) finding.fix = text;
  if (key == "leaf"sv) finding.leaf = text;
  if (key == "blame"sv) finding.blame = from_name<Blame>(text);
  if (key == "fault"sv) finding.fault = from_name<Fault>(text).value_or(Fault::host);
  if (key == "direct"sv) finding.direct = from_name<Tristate>(text).value_or(Tristate::unknown);
  if (key == "gigabytes_per_second"sv) finding.gigabytes_per_second = parse_valid_rate(item);
  if (key == "measured_at"sv) finding.measured_at = text;
  return true;
}

bool read_pair_field(RemotePair& pair, const JsonItem& item) {
  read_path_field(pair, item.key(1), item);
  if (item.key(1) == "distance"sv) pair.distance = from_name<Distance>(item.text).value_or(Distance::unknown);
  return true;
}

bool read_library_field(LoadedLibrary& library, const JsonItem& item) {
  if (item.key(1) == "name"sv) library.name = truncate_text(item.text);
  if (item.key(1) == "version"sv) library.version = truncate_text(item.text);
  return true;
}

bool read_port_field(RemotePort& port, const JsonItem& item) {
  const std::string_view key = item.key(2);
  if (key == "port"sv) port.number = item.to_integer();
  if (key == "link_layer"sv) port.ethernet = item.text == "Ethernet"sv;
  if (key == "gigabytes_per_second"sv) port.gigabytes_per_second = parse_valid_rate(item);
  if (key == "mtu"sv) port.mtu = item.to_integer();
  return true;
}

// An item of the array of objects whose key is at `depth`.
template <class T>
bool read_list_entry(std::vector<T>& list, std::size_t maximum, bool (*take)(T&, const JsonItem&),
                     const JsonItem& item, std::size_t depth = 1) {
  if (item.is_container_start(depth)) {
    list.emplace_back();
    return list.size() <= maximum;
  }
  return list.empty() || take(list.back(), item);
}

bool read_device_field(RemoteDevice& device, const JsonItem& item) {
  const std::string_view key = item.key(1);
  const std::string_view text = truncate_text(item.text);
  if (key == "ports"sv) return read_list_entry(device.ports, kMaxOtherEntries, read_port_field, item, 2);
  if (key == "address"sv) device.address = text;
  if (key == "name"sv) device.name = text;
  if (key == "vendor"sv) device.vendor = text;
  if (key == "model"sv) device.model = text;
  if (key == "index"sv) device.index = item.to_integer();
  if (key == "partitions"sv) device.partitions = item.to_integer();
  if (key == "versions"sv && !text.empty()) device.versions.emplace(truncate_text(item.key(2)), text);
  return device.versions.size() <= kMaxOtherEntries;
}

struct ReportReader {
  bool operator()(const JsonItem& item) {
    const std::string_view key = item.key(0);
    if (key == "checks"sv) return read_list_entry(report.findings, kMaxFindings, read_finding_field, item);
    if (key == "gpus"sv) return read_list_entry(report.gpus, kMaxPairs, read_device_field, item);
    if (key == "nics"sv) return read_list_entry(report.nics, kMaxDevices, read_device_field, item);
    if (key == "pairs"sv) return read_list_entry(report.pairs, kMaxPairs, read_pair_field, item);
    if (key == "libraries"sv)
      return read_list_entry(report.libraries, kMaxOtherEntries, read_library_field, item);

    const std::string_view text = truncate_text(item.text);
    if (key == "kernel"sv && item.key(1) == "release"sv) report.kernel = text;
    if (key == "required"sv) report.required.emplace_back(text);
    if (key == "capabilities"sv && !text.empty())
      report.capabilities.emplace(truncate_text(item.key(1)),
                                  from_name<Tristate>(text).value_or(Tristate::unknown));
    if (item.path.size() == 1) read_report_field(key, text, item);
    return report.required.size() <= kMaxOtherEntries && report.capabilities.size() <= kMaxOtherEntries;
  }

  void read_report_field(std::string_view key, std::string_view text, const JsonItem& item) {
    if (key == "schema"sv) schema = item.to_integer();
    if (key == "verdict"sv) verdict = from_name<Tristate>(text);
    if (key == "node"sv) report.node = text;
    if (key == "version"sv) report.version = text;
    if (key == "reason"sv) report.reason = text;
    if (key == "summary"sv) report.summary = text;
    if (key == "probed_at"sv) report.probed_at = text;
  }

  RemoteReport report;
  int schema = 0;
  std::optional<Tristate> verdict;
};

}  // namespace

std::string_view truncate_text(std::string_view text) {
  std::size_t end = std::min(text.size(), kMaxTextLength);
  while (end > 0 && end < text.size() && (static_cast<unsigned char>(text[end]) & 0xc0) == 0x80) --end;
  return text.substr(0, end);
}

const RemotePort* RemoteDevice::get_port(int number) const {
  const auto found = std::ranges::find(ports, number, &RemotePort::number);
  return found == ports.end() ? nullptr : &*found;
}

bool RemotePath::is_on_path(const RemotePath& other) const {
  if (!gpu.empty() && gpu != other.gpu) return false;
  if (!has_nic()) return !gpu.empty();
  const bool same_nic = nic.empty() || other.nic.empty()
                            ? !nic_address.empty() && nic_address == other.nic_address
                            : nic == other.nic;
  return same_nic && (port == 0 || other.port == 0 || port == other.port);
}

bool RemoteReport::requires_capability(Capability which) const {
  return std::ranges::contains(required, get_name(which));
}

Tristate RemoteReport::get_capability(Capability which) const {
  const auto found = capabilities.find(get_name(which));
  return found == capabilities.end() ? Tristate::unknown : found->second;
}

const RemoteDevice* RemoteReport::get_gpu(const RemotePath& path) const {
  const auto found = std::ranges::find(gpus, path.gpu, &RemoteDevice::address);
  return found == gpus.end() ? nullptr : &*found;
}

const RemoteDevice* RemoteReport::get_nic(const RemotePath& path) const {
  const auto found = std::ranges::find(nics, path.nic, &RemoteDevice::name);
  return found == nics.end() ? nullptr : &*found;
}

const RemotePort* RemoteReport::get_port(const RemotePath& path) const {
  const RemoteDevice* nic = get_nic(path);
  return nic == nullptr ? nullptr : nic->get_port(path.port);
}

Result<RemoteReport> read_remote_report(std::string_view document) {
  ReportReader reader;
  const auto walked = walk_json(document, std::ref(reader));
  if (!walked) return make_error("the reply is not a dmaready report: {}", walked.error().message);
  if (reader.schema > kKnownSchema)
    return make_error("the report has schema {}, which needs a later dmaready to read it", reader.schema);
  if (reader.schema != kKnownSchema || !reader.verdict)
    return make_error("the reply is not a dmaready report: it has no schema or no verdict");
  reader.report.verdict = *reader.verdict;
  return std::move(reader.report);
}

std::string read_refusal(std::string_view document) {
  std::string why;
  const auto walked = walk_json(document, [&why](const JsonItem& item) {
    if (item.path.size() == 1 && (item.key(0) == "error"sv || item.key(0) == "message"sv))
      why = truncate_text(item.text);
    return true;
  });
  return walked ? why : "";
}

}  // namespace dmaready
