#include "probes/counters/reader.h"

#include <algorithm>
#include <array>
#include <format>
#include <limits>

#include "probes/host/host_root.h"
#include "probes/nic/nics.h"
#include "probes/nic/port_link.h"
#include "probes/pci/pci.h"

namespace dmaready {
namespace {

constexpr Seconds kInitialReadBackoff{60};
constexpr Seconds kMaxPause{3600};
constexpr std::uint64_t kCableStorm = 120;
constexpr std::uint64_t kCorrectedStorm = 1000;

struct PortCounter {
  std::string_view name;
  std::string_view files;  // the first that exists
  IncreaseKind rise = IncreaseKind::nothing;
  std::uint64_t storm = 0;
};

// In hw_counters, as mlx5, bnxt_re, ionic and rxe name them.
constexpr auto kDriverCounters = std::to_array<PortCounter>({
    {"retries_exceeded",
     "req_transport_retries_exceeded max_retry_exceeded req_tx_retry_excd_err retry_exceeded_err"},
    {"ack_timeouts", "local_ack_timeout_err to_retransmits completer_retry_err"},
    {"lost_outbound", "packet_seq_err seq_err_naks_rcvd req_rx_pkt_seq_err rcvd_seq_err"},
    {"lost_inbound", "out_of_sequence oos_drop_count resp_rx_outouf_seq out_of_seq_request"},
    {"congestion_notices", "rp_cnp_handled rx_cnp_pkts rx_rdma_cnp_pkts"},
    {"ecn_marks", "np_ecn_marked_roce_packets rx_ecn_marked_pkts rx_rdma_ecn_pkts"},
    {"no_receive_buffer", "out_of_buffer rx_out_of_buffer resp_rx_outof_buf"},
    {"requester_errors", "req_cqe_error unrecoverable_err req_rx_cqe_err"},
    {"responder_errors", "resp_cqe_error resp_rx_cqe_err"},
    {"dma_receive_errors", "res_rx_pci_err"},
    {"dma_send_errors", "res_tx_pci_err"},
});

constexpr auto kLinkCounters = std::to_array<PortCounter>({
    {"link_downed", "link_downed", IncreaseKind::flap},
    {"link_recoveries", "link_error_recovery", IncreaseKind::storm, kCableStorm},
    {"symbol_errors", "symbol_error", IncreaseKind::storm, kCableStorm},
    {"receive_errors", "port_rcv_errors", IncreaseKind::storm, kCorrectedStorm},
    {"link_integrity_errors", "local_link_integrity_errors", IncreaseKind::storm, 1},
    {"buffer_overruns", "excessive_buffer_overrun_errors", IncreaseKind::storm, 1},
    {"send_discards", "port_xmit_discards"},
});

constexpr auto kInterfaceCounters = std::to_array<PortCounter>({
    {"carrier_losses", "carrier_down_count", IncreaseKind::flap},
    {"crc_errors", "statistics/rx_crc_errors", IncreaseKind::storm, kCableStorm},
});

// xgmi_error is left out because reading clears it, and pcie_bw because it samples for a second.
constexpr auto kRasBlocks =
    std::to_array<std::string_view>({"umc", "gfx", "sdma", "mmhub", "pcie_bif", "hdp", "xgmi_wafl"});

std::optional<std::uint64_t> parse_number_after(std::string_view text, std::string_view label) {
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with(label)) continue;
    const auto value = parse_number<std::uint64_t>(trim(line.substr(label.size())));
    return value == std::numeric_limits<std::uint64_t>::max() ? std::nullopt : value;  // ionic's "no value"
  }
  return std::nullopt;
}

}  // namespace

std::uint64_t read_sequence_errors(const HostRoot& root, const std::string& nic, int port) {
  std::uint64_t errors = 0;
  for (const PortCounter& counter : kDriverCounters) {
    if (counter.name != "lost_outbound" && counter.name != "lost_inbound") continue;
    for (const std::string_view file : split(counter.files, ' ')) {
      const auto text =
          root.read_value(std::format("/sys/class/infiniband/{}/ports/{}/hw_counters/{}", nic, port, file));
      if (!text) continue;
      errors += parse_number_after(*text, "").value_or(0);
      break;
    }
  }
  return errors;
}

std::optional<std::vector<std::uint64_t>> CounterReader::read(const HostRoot& root, const std::string& file,
                                                              const std::vector<std::string_view>& labels) {
  if (const auto rest = resting_.find(file); rest != resting_.end() && now_ < rest->second.until)
    return std::nullopt;
  const auto text = root.read(file);
  if (!text && text.error().code == ENOENT) return std::nullopt;
  if (!text || !parse_number_after(*text, labels[0])) {
    ReadBackoff& rest = resting_[file];
    rest.length = std::clamp(2 * rest.length, kInitialReadBackoff, kMaxPause);
    rest.until = now_ + rest.length;
    return std::nullopt;
  }
  resting_.erase(file);
  std::vector<std::uint64_t> values;
  values.reserve(labels.size());
  for (const std::string_view label : labels) values.push_back(parse_number_after(*text, label).value_or(0));
  return values;
}

CounterReadings CounterReader::read_port_counters(const HostRoot& root, const Nic& nic, int port,
                                                  const PortLink& link) {
  CounterReadings readings;
  const auto take = [&](const std::string& directory, const auto& table, std::string_view member = "") {
    if (!root.exists(directory)) return;
    for (const PortCounter& counter : table) {
      for (const std::string_view name : split(counter.files, ' ')) {
        const std::string file = std::format("{}/{}", directory, name);
        const auto values = read(root, file);
        if (!values) continue;
        readings.push_back({.name = counter.name,
                            .rise = counter.rise,
                            .storm = counter.storm,
                            .value = values->front(),
                            .file = file,
                            .of_link = true,
                            .member = std::string(member)});
        break;
      }
    }
  };
  const std::string directory = std::format("/sys/class/infiniband/{}/ports/{}", nic.name, port);
  take(directory + "/hw_counters", kDriverCounters);
  take(directory + "/counters", kLinkCounters);
  if (!link.bond.empty()) {
    for (const std::string& member : get_members(root, link.bond))
      take(member, kInterfaceCounters, get_last_component(member));
  } else if (!link.interface.empty()) {
    take(link.interface, kInterfaceCounters);
  }
  return readings;
}

CounterReadings CounterReader::read_gpu_counters(const HostRoot& root, const Gpu& gpu) {
  CounterReadings readings;
  if (gpu.vendor != GpuVendor::amd || !gpu.has_driver || is_asleep(root, gpu.pci.path)) return readings;
  const std::string directory = std::format("/sys/bus/pci/devices/{}", gpu.pci.address);
  if (const auto replays = read(root, directory + "/pcie_replay_count"))
    readings.push_back({"pcie_replays", IncreaseKind::storm, kCorrectedStorm, replays->front(),
                        directory + "/pcie_replay_count"});
  if (!root.exists(directory + "/ras")) return readings;
  for (const std::string_view block : kRasBlocks) {
    for (const std::string& file : {std::format("{}/ras/{}_err_count", directory, block),
                                    std::format("{}/ras/aca_{}", directory, block)}) {
      const auto counts = read(root, file, {"ue:", "ce:", "de:"});
      if (!counts) continue;
      readings.push_back({"ras_uncorrectable", IncreaseKind::failure, 0, (*counts)[0], file});
      readings.push_back({"ras_corrected", IncreaseKind::storm, kCorrectedStorm, (*counts)[1], file});
      readings.push_back({"ras_deferred", IncreaseKind::storm, 1, (*counts)[2], file});
      break;
    }
  }
  return readings;
}

CounterReadings CounterReader::read_function_counters(const HostRoot& root, const std::string& directory) {
  CounterReadings readings;
  const auto take = [&](CounterReading reading, std::string_view file, std::string_view label) {
    const auto total = read(root, std::format("{}/{}", directory, file), {label});
    if (!total) return;
    reading.value = total->front();
    reading.zero_at_boot = true;
    reading.file = std::format("/sys/bus/pci/devices/{}/{}", get_last_component(directory), file);
    readings.push_back(std::move(reading));
  };
  take({"pcie_corrected", IncreaseKind::storm, kCorrectedStorm}, "aer_dev_correctable", "TOTAL_ERR_COR");
  take({"pcie_nonfatal", IncreaseKind::storm, 1}, "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL");
  take({"pcie_fatal", IncreaseKind::failure}, "aer_dev_fatal", "TOTAL_ERR_FATAL");
  return readings;
}

}  // namespace dmaready
