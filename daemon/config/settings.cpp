#include "daemon/config/settings.h"

#include <algorithm>
#include <array>

#include <spdlog/spdlog.h>

namespace dmaready {
namespace {

Result<std::string> find_existing_directory(std::string path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return make_error("'{}' is not a directory", path);
  return path;
}

Result<std::vector<Capability>> require_any_capability(std::vector<Capability> required) {
  if (required.empty()) return make_error("at least one capability is needed");
  return required;
}

// The kernel knows a process by its program's name, with no directory.
Result<std::string> parse_process_name(std::string_view text) {
  std::string name = std::filesystem::path(text).filename();
  if (name.empty()) return make_error("'{}' is not the name of a process", text);
  if (name != text) spdlog::warn("ignore-process takes names, so '{}' is read as '{}'", text, name);
  return name;
}

Result<NamedPair> parse_named_pair(std::string_view text) {
  const auto sides = split(text, '=');
  const auto gpu = sides.size() == 2 ? PciAddress::parse(sides[0]) : std::nullopt;
  if (!gpu || sides[1].starts_with(':'))
    return make_error("'{}' is not a pair such as 0000:05:00.0=bnxt_re0 or 05:00.0=mlx5_0:1", text);
  const auto colon = sides[1].find(':');
  NamedPair pair{*gpu, std::string(sides[1].substr(0, colon))};
  if (colon == std::string_view::npos) return pair;
  return make_range_parser(1, 255)(sides[1].substr(colon + 1)).transform([&pair](int port) {
    pair.port = port;
    return pair;
  });
}

Result<std::vector<NamedPair>> check_one_pair_per_gpu(std::vector<NamedPair> pairs) {
  std::set<PciAddress> gpus;
  for (const auto& pair : pairs) {
    if (!gpus.insert(pair.gpu).second) return make_error("GPU {} is in two pairs", pair.gpu);
  }
  return pairs;
}

Result<std::string> parse_device(std::string_view text) {
  const auto colon = text.find(':');
  if (colon == std::string_view::npos || text.find_first_of("*?[") != std::string_view::npos)
    return std::string(text);
  if (auto address = PciAddress::parse(text)) return address->to_string();
  const bool names_a_port = colon > 0 && !parse_number<unsigned>(text.substr(0, colon), 16) &&
                            parse_number<std::uint8_t>(text.substr(colon + 1));
  if (names_a_port) return std::string(text);
  return make_error("'{}' is neither a PCI address nor a NIC name", text);
}

Result<double> parse_rail_rate(std::string_view text) {
  const auto end = std::min(text.find_first_not_of("0123456789."), text.size());
  const double gigabits = parse_number<double>(text.substr(0, end)).value_or(0);
  const std::string_view unit = trim(text.substr(end));
  // A capital B would be bytes.
  const bool is_gigabits =
      !unit.contains('B') &&
      std::ranges::any_of(std::array{"", "G", "Gb", "Gb/s", "Gb/sec", "Gbps", "Gbit", "Gbit/s", "GbE"},
                          [&](const char* one) { return is_same_name(unit, one); });
  if (!is_gigabits || gigabits < 1 || gigabits > 6400)
    return make_error("'{}' is not a port's rate in gigabits, such as 400G", text);
  return gigabits * kGigabyte / 8;
}

Result<ListenAddress> parse_listen(std::string_view text) {
  const auto colon = text.rfind(':');
  const auto port = parse_number<std::uint16_t>(text.substr(colon + 1));
  if (colon == std::string_view::npos || !port) {
    return make_error("'{}' is not an address such as 127.0.0.1:9840 or [::]:9840", text);
  }
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return ListenAddress{host.empty() ? "0.0.0.0" : std::string(host), *port};
}

Options make_host_options(Settings& s) {
  const auto count = make_range_parser(0, 4096);
  return {
      {"host-root", "DIR", "/", "Where the host's /sys, /proc, /boot and /usr are read",
       store(s.host_root, make_directory_path_parser().then(find_existing_directory))},
      {"node-name", "NAME", "", "The node's name in reports and in Kubernetes; the host name if unset",
       store(s.node_name, parse_text)},
      {"require", "CAPABILITY,...", "gpu_rdma", "The capabilities that make the node ready",
       store(s.required, make_list_parser(parse_name<Capability>).then(require_any_capability))},
      {"pair", "GPU=NIC[:PORT],...", "", "Pairs to test instead of the nearest NIC; GPU is a PCI address",
       store(s.scan.pairs, make_list_parser(parse_named_pair).then(check_one_pair_per_gpu))},
      {"exclude", "DEVICE,...", "", "GPUs and NICs to leave alone, by PCI address, name or interface",
       store(s.scan.excluded, make_list_parser(parse_device))},
      {"rails", "GLOB,...", "",
       "The ports that jobs use, by name, interface or PCI address; found from the hardware if unset",
       store(s.scan.rails, make_list_parser(parse_device))},
      {"rail-rate", "RATE", "", "The rate of every rail, such as 400G; a slower one fails",
       store(s.scan.rail_bytes_per_second, parse_rail_rate)},
      {"expected-gpus", "N", "0", "Fail with fewer GPUs than this", store(s.scan.expected_gpus, count)},
      {"expected-nics", "N", "0", "Fail with fewer RDMA NICs than this", store(s.scan.expected_nics, count)},
      {"ignore-process", "NAME,...", "", "Processes that do not make a GPU busy",
       store(s.ignored_processes, make_list_parser(parse_process_name))},
      {"pod-resources-socket", "PATH", "", "The kubelet's socket; with it, a GPU given to a pod is busy",
       store(s.pod_resources_socket, make_file_path_parser())},
      {"pod-name", "NAME", "", "This process's own pod; a list from the kubelet that lacks it is not whole",
       store(s.pod_name, [](std::string_view text) { return Result<std::string>(text); })},
      {"worker-timeout", "DURATION", "30s", "The deadline for one test",
       store(s.worker_timeout, parse_duration)},
  };
}

Options make_daemon_options(Settings& s) {
  Options options = {
      {"listen", "HOST:PORT", "127.0.0.1:9840", "Where HTTP is served", store(s.listen, parse_listen)},
      {"token-file", "FILE", "", "Holds a bearer token that allows retest, pause, resume and forget over TCP",
       store(s.token_file, make_file_path_parser())},
      {"probe-interval", "DURATION", "30s", "Time between passes over the host's files",
       store(s.probe_interval, parse_duration)},
      {"retry-interval", "DURATION", "30s", "Time before a failed test is run again; it doubles each time",
       store(s.retry_interval, parse_duration)},
  };
  options.append_range(make_kubernetes_options(s.kubernetes));
  return options;
}

}  // namespace

Options make_setting_options(Settings& settings, SettingGroup group) {
  switch (group) {
    case SettingGroup::logging:
      return {{"log-level", "LEVEL", "info", "debug, info, warn or error",
               store(settings.log_level, parse_name<LogLevel>)},
              {"log-format", "FORMAT", "text", "text or json",
               store(settings.log_format, parse_name<LogFormat>)}};
    case SettingGroup::state:
      return {{"state-dir", "DIR", "/var/lib/dmaready", "Holds the daemon's state file and control socket",
               store(settings.state_dir, make_directory_path_parser())}};
    case SettingGroup::host:
      return make_host_options(settings);
    case SettingGroup::daemon:
      return make_daemon_options(settings);
  }
  return {};
}

}  // namespace dmaready
