#pragma once

// Another process's report. It may come from any release, or from no daemon at all, so its names stay text,
// unknown fields are passed over, and every list and string has a limit.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/inventory.h"
#include "core/model/library.h"

namespace dmaready {

struct RemotePort {
  int number = 0;
  bool ethernet = false;
  double gigabytes_per_second = 0;
  int mtu = 0;
};

// A GPU or a NIC.
struct RemoteDevice {
  std::string address;
  std::string name;
  std::string vendor;
  std::string model;
  std::optional<int> index;
  int partitions = 0;
  Properties versions;
  std::vector<RemotePort> ports;

  const RemotePort* get_port(int number) const;
};

// The devices that a pair or a finding names. Any may be empty.
struct RemotePath {
  std::string gpu;
  std::string nic;
  std::string nic_address;
  int port = 0;

  bool has_nic() const { return !nic.empty() || !nic_address.empty(); }
  bool has_device() const { return !gpu.empty() || has_nic(); }
  // It names a device, and none that `other` lacks.
  bool is_on_path(const RemotePath& other) const;
};

struct RemotePair : RemotePath {
  Distance distance = Distance::unknown;
};

struct RemoteFinding : RemotePath {
  std::string check;
  std::string volume;
  std::string mode;
  std::string direction;
  Status status = Status::unknown;
  std::string reason;
  std::string message;
  std::string fix;
  std::string leaf;
  std::optional<Blame> blame;
  Fault fault = Fault::host;
  Tristate direct = Tristate::unknown;
  double gigabytes_per_second = 0;  // 0 without a measurement
  std::string measured_at;

  int rdma_mtu = 0;
  int traffic_class = 0;
  int pkey = 0;
  std::optional<int> gid_index;
  bool gid_is_fallback = false;

  bool is_of_check(Check kind) const { return check == get_name(kind); }
  bool has_reason(Reason cause) const { return reason == get_name(cause); }
  bool is_working() const { return status == Status::pass || status == Status::warn; }
  bool has_figure() const { return gigabytes_per_second > 0; }
  bool is_gpu_figure() const { return has_figure() && mode != get_name(RdmaMode::host); }
};

struct RemoteReport {
  std::string node;
  std::string version;
  std::string kernel;
  Tristate verdict = Tristate::unknown;
  std::string reason;
  std::string summary;
  std::string probed_at;
  std::vector<std::string> required;
  std::map<std::string, Tristate, std::less<>> capabilities;
  std::vector<RemoteDevice> gpus;
  std::vector<RemoteDevice> nics;
  std::vector<RemotePair> pairs;
  std::vector<RemoteFinding> findings;
  std::vector<LoadedLibrary> libraries;

  Tristate get_capability(Capability which) const;
  bool requires_capability(Capability which) const;
  const RemoteDevice* get_gpu(const RemotePath& path) const;
  const RemoteDevice* get_nic(const RemotePath& path) const;
  const RemotePort* get_port(const RemotePath& path) const;
};

Result<RemoteReport> read_remote_report(std::string_view document);

// Why a daemon or the API server refused, from the body of its reply; empty if it does not say.
std::string read_refusal(std::string_view document);

// Outside text, cut to the length that is kept.
std::string_view truncate_text(std::string_view text);

}  // namespace dmaready
