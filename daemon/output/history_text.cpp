#include "daemon/output/history_text.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <set>

#include "core/base/join.h"
#include "core/base/json.h"
#include "core/base/median.h"
#include "core/base/text.h"
#include "core/model/device_names.h"
#include "daemon/output/columns.h"

namespace dmaready {
namespace {

constexpr double kNotableStep = 0.15;  // between one measurement and the next

std::string format_date(Timestamp time) { return std::format("{:%F %T}", time); }

// What happens to several devices in the same second is told once.
class Timeline {
 public:
  void add(Timestamp at, const std::string& devices, const std::string& what) {
    auto& events = events_[at];
    auto same = std::ranges::find(events, what, &Event::what);
    if (same == events.end()) same = events.insert(same, {what, {}});
    if (!devices.empty()) same->devices.insert(devices);
  }

  std::string format_text(Style style) const {
    std::string lines;
    for (const auto& [at, events] : events_) {
      const std::string date = format_date(at) + "  ";
      for (const Event& event : events) {
        const auto line = std::format("{}{}{}{}", date, join_strings(event.devices, ", "),
                                      event.devices.empty() ? "" : ": ", event.what);
        lines += wrap_text(sanitize_text(line), style.width, date.size() + 2) + '\n';
      }
    }
    return lines;
  }

 private:
  struct Event {
    std::string what;
    std::set<std::string> devices;
  };
  std::map<Timestamp, std::vector<Event>> events_;
};

Timestamp read_timestamp(const Json& in, const char* key) {
  return parse_time(in.at(key).get<std::string>()).value_or(Timestamp());
}

std::string format_short_names(const Inventory& inventory, const Subject& subject) {
  std::vector<std::string> names = {subject.gpu ? format_gpu_name(inventory, *subject.gpu) : "",
                                    subject.port ? format_port_name(inventory, *subject.port) : "",
                                    subject.volume};
  std::erase(names, "");
  return join_strings(names, " with ");
}

std::optional<std::string> format_node_event(const std::string& what, const std::string& to) {
  if (what == "ready") return to == "yes" ? "READY" : to == "no" ? "NOT READY" : "CANNOT TELL";
  if (what == "boot") return "the node had rebooted";
  if (what == "settings") return "dmaready's settings changed";
  return std::nullopt;
}

// A change's name is a word of its own, or a device and then a fact of that device.
void add_changes(Timeline& timeline, const Json& changes, const Inventory& inventory, bool problems_told) {
  Properties out_of_sight;
  for (const Json& change : changes) {
    const std::string what = change.at("what");
    std::string from = change.at("from");
    const std::string to = change.at("to");
    const Timestamp at = read_timestamp(change, "at");
    const bool is_problem = from_name<Reason>(what.substr(what.rfind(' ') + 1)).has_value();
    if (from_name<Capability>(what) || (problems_told && is_problem)) continue;
    if (const auto text = format_node_event(what, to)) {
      timeline.add(at, "", *text);
      continue;
    }

    const auto space = what.find(' ');
    const std::string device = space == std::string::npos ? "" : what.substr(0, space);
    const auto address = PciAddress::parse(device);
    const Gpu* gpu = address ? inventory.find_gpu(*address) : nullptr;
    // A library is known only while a result stands, and a device's facts only while it is here.
    if (!is_problem && gpu == nullptr && inventory.find_nic(device) == nullptr) {
      if (to.empty()) out_of_sight[what] = from;
      if (from.empty()) from = out_of_sight[what];
      if (from.empty() || to.empty() || from == to) continue;
    }
    timeline.add(at, gpu != nullptr ? format_gpu_name(inventory, gpu->pci.address) : device,
                 std::format("{} {} -> {}", what.substr(space + 1), from.empty() ? "(none)" : from,
                             to.empty() ? "(none)" : to));
  }
}

void add_problem(Timeline& timeline, const Json& problem, const Inventory& inventory) {
  const std::string devices = format_short_names(inventory, problem.get<Subject>());
  const std::string reason = problem.at("reason");
  timeline.add(read_timestamp(problem, "began"), devices,
               std::format("{} began ({})", reason, problem.at("status").get<std::string>()));
  if (problem.contains("ended")) timeline.add(read_timestamp(problem, "ended"), devices, reason + " ended");
}

struct MeasurementSeries {
  Subject subject;
  std::string transfer;
  std::vector<double> rates;
  std::vector<Timestamp> times;
};

std::vector<MeasurementSeries> parse_measurement_series(const Json& results) {
  std::vector<MeasurementSeries> runs;
  for (const Json& in : results) {
    MeasurementSeries run{
        in.get<Subject>(),
        std::format("{} {}", in.at("mode").get<std::string>(), in.at("direction").get<std::string>()),
        in.at("gigabytes_per_second"), in.at("unix_times")};
    if (!run.rates.empty() && run.rates.size() == run.times.size()) runs.push_back(std::move(run));
  }
  std::ranges::sort(runs, {},
                    [](const MeasurementSeries& run) { return std::tie(run.subject, run.transfer); });
  return runs;
}

void add_steps(Timeline& timeline, const MeasurementSeries& run, const Inventory& inventory) {
  for (std::size_t index = 1; index < run.rates.size(); ++index) {
    const double before = run.rates[index - 1];
    const double after = run.rates[index];
    if (std::abs(after - before) < kNotableStep * std::max(before, after)) continue;
    timeline.add(
        run.times[index], format_short_names(inventory, run.subject),
        std::format("{} {} -> {} GB/s", run.transfer, format_significant(before), format_significant(after)));
  }
}

Row make_figure_row(const MeasurementSeries& run, const Inventory& inventory) {
  return {run.subject.gpu ? format_gpu_name(inventory, *run.subject.gpu).substr(sizeof "GPU") : "",
          run.subject.port ? format_port_name(inventory, *run.subject.port) : run.subject.volume,
          run.transfer,
          std::to_string(run.rates.size()),
          format_significant(std::ranges::min(run.rates)),
          format_significant(compute_median(run.rates)),
          format_significant(run.rates.back()),
          format_date(run.times.back()).substr(0, sizeof "2026-01-01 00:00" - 1)};
}

}  // namespace

Result<std::string> format_history(std::string_view json, const Inventory& inventory, Style style) try {
  const Json in = parse_json(json);
  Timeline timeline;
  for (const Json& problem : in.value("problems", Json::array())) add_problem(timeline, problem, inventory);
  // Where there is no list of problems, as in a snapshot of release 0.1.0, the changes tell of them.
  add_changes(timeline, in.at("changes"), inventory, !in.value("problems", Json::array()).empty());
  std::vector<Row> rows = {{"GPU", "WITH", "TRANSFER", "RUNS", "LOWEST", "MEDIAN", "LATEST", "AT"}};
  for (const MeasurementSeries& run : parse_measurement_series(in.at("results"))) {
    add_steps(timeline, run, inventory);
    rows.push_back(make_figure_row(run, inventory));
  }

  // What happened comes last, where the eye rests.
  std::string text = rows.size() > 1 ? "Figures, in GB/s. Times are UTC.\n" + format_columns(rows)
                                     : "There are no figures yet.\n";
  const std::string events = timeline.format_text(style);
  text += events.empty()
              ? "\nNothing has changed yet.\n"
              : "\nChanges, oldest first. Times are UTC, and GPUs are numbered as they are now.\n" + events;
  if (in.contains("last_pass"))
    text += std::format("\nThe node last passed its tests at {}.\n",
                        format_date(read_timestamp(in, "last_pass")));
  return text;
} catch (const std::exception& error) {
  return make_error("the history cannot be read: {}", error.what());
}

}  // namespace dmaready
