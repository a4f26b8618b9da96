#include "daemon/output/metrics.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "core/base/text.h"
#include "core/base/version.h"

namespace dmaready {
namespace {

using MetricLabels = std::map<std::string, std::string>;

// Keyed by name and labels, because one duplicate would spoil the whole scrape.
class Metrics {
 public:
  // A name that ends in _total is a counter's, and any other a gauge's.
  double& get_gauge(const std::string& name, std::string_view help, MetricLabels labels = {}) {
    std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
    // One byte that is not UTF-8 would spoil it too.
    for (auto& [label, value] : labels) value = replace_invalid_utf8(value);
    Family& family = families_[name];
    family.help = help;
    return family.series[labels];
  }

  std::string format_text() const {
    std::vector<prometheus::MetricFamily> all;
    for (const auto& [name, family] : families_) {
      const auto type =
          name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
      auto& out =
          all.emplace_back(prometheus::MetricFamily{"dmaready_" + name, std::string(family.help), type});
      for (const auto& [labels, value] : family.series) {
        auto& metric = out.metric.emplace_back();
        for (const auto& [label, text] : labels) metric.label.push_back({label, text});
        metric.gauge.value = metric.counter.value = value;
      }
    }
    return prometheus::TextSerializer().Serialize(all);
  }

 private:
  struct Family {
    std::string_view help;
    std::map<MetricLabels, double> series;
  };
  std::map<std::string, Family> families_;
};

std::string get_label(const auto& value) { return std::string(get_name(value)); }
std::string get_label(PciAddress address) { return address.to_string(); }
template <class T>
std::string get_label(const std::optional<T>& value) {
  return value ? get_label(*value) : "";
}

double get_unix_seconds(Timestamp time) { return static_cast<double>(time.time_since_epoch().count()); }

MetricLabels add_device_labels(const Subject& subject, MetricLabels labels) {
  labels.insert({{"gpu", get_label(subject.gpu)},
                 {"nic", subject.port ? subject.port->get_label() : ""},
                 {"volume", subject.volume}});
  return labels;
}

MetricLabels add_port_labels(const Subject& subject, MetricLabels labels = {}) {
  if (subject.port && subject.port->number != 0) labels["port"] = std::to_string(subject.port->number);
  return add_device_labels(subject, std::move(labels));
}

void add_node_metrics(Metrics& metrics, const Report& report, const Kinds& kinds) {
  metrics.get_gauge("build_info", "The version of dmaready.", {{"version", kVersion}}) = 1;
  metrics.get_gauge("kernel_info", "The running kernel and its dma-buf features.",
                    {{"release", report.kernel.release},
                     {"p2pdma", get_label(report.kernel.p2pdma)},
                     {"move_notify", get_label(report.kernel.move_notify)}}) = 1;
  metrics.get_gauge("ready", "1 if the node is ready, else 0.") = report.ready == Tristate::yes;
  metrics.get_gauge("paused", "1 while an operator has paused the transfers.") =
      report.paused_until.has_value();
  metrics.get_gauge("own_fault", "1 while dmaready's own set-up keeps a test from running.") =
      report.own_fault.has_value();
  for (const auto& [gpu, verdict] : report.gpus)
    metrics.get_gauge("gpu_ready", "1 if the GPU is ready, else 0.", {{"gpu", gpu.to_string()}}) =
        verdict.ready == Tristate::yes;
  for (const auto& [capability, answer] : report.capabilities) {
    for (const Tristate state : get_enum_values<Tristate>()) {
      metrics.get_gauge("capability", "1 for the state that a capability is in, 0 for the other two.",
                        {{"capability", get_label(capability)}, {"state", get_label(state)}}) =
          answer == state;
    }
  }
  for (const auto& kind : kinds) {
    metrics.get_gauge("test_interval_seconds", "The configured time between tests.",
                      {{"check", get_label(kind->get_info().check)}}) = kind->get_info().interval.count();
  }
  if (!report.scanned_at) return;
  metrics.get_gauge("probe_timestamp_seconds", "When the last pass over the host's files ended.") =
      get_unix_seconds(*report.scanned_at);
  metrics.get_gauge("gpus", "GPUs present and not excluded; partitions count once.") =
      static_cast<double>(report.inventory.gpus.size());
  metrics.get_gauge("nics", "RDMA devices present and not excluded.") =
      static_cast<double>(report.inventory.nics.size());
}

// So that an alert can name the cause and its device.
void add_verdict_metric(Metrics& metrics, const Report& report) {
  const Finding* cause = nullptr;
  for (const Finding& finding : report.findings) {
    if (!report.reason || finding.get_reason() != report.reason) continue;
    if (cause == nullptr || (has_failed(finding) && !has_failed(*cause))) cause = &finding;
  }
  metrics.get_gauge(
      "verdict_info", "The verdict and, unless it is yes, its chief reason and device.",
      add_device_labels(cause != nullptr ? cause->subject : Subject(),
                        {{"verdict", get_label(report.ready)}, {"reason", get_label(report.reason)}})) = 1;
}

void add_version_metrics(Metrics& metrics, const Report& report) {
  const auto add = [&metrics](const std::string& component, const std::string& version, MetricLabels labels) {
    labels.insert({{"component", component}, {"version", version}});
    metrics.get_gauge("version_info", "The version of each driver, firmware and library on the path.",
                      labels) = 1;
  };
  for (const Gpu& gpu : report.inventory.gpus) {
    for (const auto& [name, version] : gpu.versions)
      add("GPU " + name, version, {{"gpu", gpu.pci.address.to_string()}});
    for (const auto& [name, version] : gpu.modules) add(name, version, {});
  }
  for (const Nic& nic : report.inventory.nics) {
    for (const auto& [name, version] : nic.versions) add("NIC " + name, version, {{"nic", nic.name}});
  }
  for (const LoadedLibrary& library : report.libraries) add(library.name, library.version, {});
}

void add_pair_metrics(Metrics& metrics, const Report& report) {
  for (const Pair& pair : report.pairs) {
    MetricLabels labels =
        add_port_labels({.gpu = pair.gpu, .port = pair.port}, {{"distance", get_label(pair.distance)}});
    if (const Gpu* gpu = report.inventory.find_gpu(pair.gpu)) labels["gpu_model"] = gpu->pci.get_model();
    if (const Nic* nic = report.inventory.find_nic(pair.port.name); nic != nullptr && nic->pci)
      labels["nic_model"] = nic->pci->get_model();
    if (pair.expected_bytes_per_second)
      labels["expected"] = std::format("{:.0f} GB/s", *pair.expected_bytes_per_second / kGigabyte);
    metrics.get_gauge("pair_info", "Each GPU with each of its rails, their distance and their PCI ids.",
                      labels) = 1;
  }
  for (const auto& [subject, rate] : report.expected_rates) {
    metrics.get_gauge(get_label(subject.check) + "_expected_bandwidth_bytes_per_second",
                      "What the pair should carry.", add_port_labels(subject)) = std::round(rate);
  }
}

void add_finding_metrics(Metrics& metrics, const Report& report, const Kinds& kinds) {
  for (const Finding& finding : report.findings) {
    const Subject& subject = finding.subject;
    const auto check = get_label(subject.check);
    const auto mode = get_label(finding.mode);
    const auto direction = get_label(finding.direction);
    metrics.get_gauge(
        "check_status", "1 for each current finding.",
        add_device_labels(subject, {{"check", check},
                                    {"status", get_label(finding.get_status())},
                                    {"reason", get_label(finding.get_reason())},
                                    {"mode", mode},
                                    {"direction", direction},
                                    // Not the peer, which would make new series at every session.
                                    {"leaf", finding.leaf},
                                    {"blame", get_label(finding.blame)}})) = 1;
    if (finding.measurement) {
      metrics.get_gauge(check + "_bandwidth_bytes_per_second",
                        get_kind(kinds, subject.check).get_info().figure_help,
                        add_port_labels(subject, {{"mode", mode}, {"direction", direction}})) =
          std::round(*finding.get_rate());
    }
    if (!finding.measured_at) continue;
    const MetricLabels test = add_device_labels(subject, {{"check", check}});
    double& latest = metrics.get_gauge("test_timestamp_seconds", "When a test last gave a result.", test);
    latest = std::max(latest, get_unix_seconds(*finding.measured_at));
    metrics.get_gauge("test_duration_seconds", "How long the transfers of that test took.", test) +=
        finding.duration.count();
  }
}

void add_counters(Metrics& metrics, const Report& report) {
  for (const auto& [test, counts] : report.counts) {
    const Subject subject{test.first, test.second};
    const auto check = get_label(subject.check);
    for (const auto& [result, count] : {std::pair("pass", counts.passed), std::pair("fail", counts.failed)}) {
      metrics.get_gauge("tests_total", "Tests that gave a result since the daemon started.",
                        add_device_labels(subject, {{"check", check}, {"result", result}})) =
          static_cast<double>(count);
    }
    for (const auto& [failure, count] : counts.failures) {
      metrics.get_gauge("test_failures_total", "Failed tests, with those that a repeat did not confirm.",
                        add_device_labels(subject, {{"check", check},
                                                    {"reason", get_label(failure.first)},
                                                    {"confirmed", failure.second ? "true" : "false"}})) =
          static_cast<double>(count);
    }
  }
  for (const HostCounter& counter : report.counters) {
    metrics.get_gauge(
        "device_events_total", "The host's error and flap counters of each GPU, rail and bridge.",
        add_port_labels(counter.subject, {{"device", counter.device}, {"counter", counter.name}})) =
        static_cast<double>(counter.value);
  }
}

}  // namespace

std::string format_metrics(const Report& report, const Kinds& kinds) {
  Metrics metrics;
  add_node_metrics(metrics, report, kinds);
  add_verdict_metric(metrics, report);
  add_version_metrics(metrics, report);
  add_pair_metrics(metrics, report);
  add_finding_metrics(metrics, report, kinds);
  add_counters(metrics, report);
  return metrics.format_text();
}

}  // namespace dmaready
