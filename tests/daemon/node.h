#pragma once

// A healthy node under the scheduler, with no files, threads or clocks behind it.

#include <format>
#include <functional>
#include <optional>

#include <gmock/gmock.h>

#include "daemon/schedule/scheduler.h"
#include "daemon/state/state_json.h"
#include "daemon/transfers/kinds.h"

namespace dmaready {

using namespace std::chrono_literals;

inline Observation figure(Mode mode, Direction direction, double gigabytes = 48) {
  const bool rdma = mode.index() == 0;
  Observation observation{mode, direction,
                          Measurement{gigabytes * kGigabyte, rdma ? MeasurementDetails(RdmaDetails{})
                                                                  : StorageDetails{.bytes = 1U << 30}}};
  if (mode != RdmaMode::host && mode != StorageMode::posix) observation.direct = Tristate::yes;
  return observation;
}

inline Observation planted(Status status, Reason reason, std::optional<Mode> mode = {},
                           std::optional<Direction> direction = {}) {
  return {mode, direction, std::nullopt, Problem{status, reason, "planted"}};
}

// The usual result: dma-buf works, and peermem is absent.
inline Observations good(double to_gpu = 48, double from_gpu = 48) {
  return {figure(RdmaMode::host, RdmaDirection::loopback),
          figure(RdmaMode::dmabuf, RdmaDirection::to_gpu, to_gpu),
          figure(RdmaMode::dmabuf, RdmaDirection::from_gpu, from_gpu),
          planted(Status::unsupported, Reason::registration_failed, RdmaMode::peermem)};
}

inline Observations corrupt() {
  Observations observations = good();
  observations[1] = planted(Status::fail, Reason::data_mismatch, RdmaMode::dmabuf, RdmaDirection::to_gpu);
  return observations;
}

inline Observations direct_storage(double gigabytes = 5) {
  return {figure(StorageMode::direct, StorageDirection::write, gigabytes),
          figure(StorageMode::direct, StorageDirection::read, gigabytes)};
}

inline Deferral put_off(Reason reason, Status status = Status::skipped) {
  return {{status, reason, "planted"}};
}

class Node {
 public:
  // What a GPU's worker reports, or why none is started.
  using Fate = std::variant<Observations, Deferral>;

  explicit Node(std::size_t gpus = 2, const Properties& flags = {}) : fates(gpus, good()) {
    for (const auto group : kSettingGroups) {
      for (const Option& option : make_setting_options(settings, kinds, group)) {
        EXPECT_TRUE(option.fallback.empty() || option.apply(option.fallback)) << option.name;
      }
    }
    for (const auto& [name, value] : flags) set(name, value);
    scan.boot_id = "first";
    scan.kernel = {"6.12.0", Tristate::yes, Tristate::yes};
    for (std::size_t index = 0; index < gpus; ++index) {
      PciAddress card = gpu(index);
      card.domain = 1;
      scan.inventory.gpus.push_back({.pci = {gpu(index), gpu(index).to_string()},
                                     .has_driver = true,
                                     .versions = {{"driver", "1"}},
                                     .index = index});
      scan.inventory.nics.push_back({.name = std::format("nic{}", index),
                                     .pci = PciDevice{card, card.to_string()},
                                     .ports = {{.number = 1, .active = true, .bytes_per_second = 50e9}},
                                     .versions = {{"firmware", "1"}},
                                     .conditions = {{"gids", "a"}}});
      scan.pairs.push_back(
          {gpu(index), scan.inventory.nics.back().get_port(1), Distance::same_switch, 50e9, 50e9});
    }
    scheduler.emplace(settings, kinds, State{}, scan, now, 1);
  }

  static PciAddress gpu(std::size_t index) { return {0, static_cast<std::uint8_t>(index + 1)}; }
  static std::size_t index_of(const Task& task) { return task.subject.gpu->bus - 1U; }

  void set(const std::string& name, const std::string& value) {
    for (const auto group : kSettingGroups) {
      for (const Option& option : make_setting_options(settings, kinds, group)) {
        if (option.name != name) continue;
        EXPECT_TRUE(option.apply(value)) << name;
        return;
      }
    }
    ADD_FAILURE() << name << " is no setting";
  }

  // A pass over the host, and every test that is then due.
  Node& run() {
    scheduler->on_scan(scan, library_stamps, now.uptime + 1us, now);
    next_scan_ = now.uptime + settings.probe_interval;
    act();
    return *this;
  }

  void act() {
    for (bool again = true; again;) {
      again = false;
      for (const Action& action : scheduler->advance(now)) {
        if (std::holds_alternative<StartScan>(action))
          scheduler->on_scan(scan, library_stamps, now.uptime + 1us, now);
        if (std::holds_alternative<Publish>(action)) published = scheduler->build_report(now);
        if (const auto* start = std::get_if<StartTest>(&action)) begin(*start);
        again =
            again || std::holds_alternative<StartScan>(action) || std::holds_alternative<StartTest>(action);
      }
    }
  }

  // Time passes, and the daemon keeps up with it.
  void wait(Seconds length) {
    for (const Uptime end = now.uptime + length; now.uptime < end;) {
      skip(std::max(std::min({end, next_scan_, scheduler->get_next_deadline()}) - now.uptime, Seconds(1ms)));
      if (now.uptime >= next_scan_) run();
      act();
    }
  }

  // Time passes without it.
  void skip(Seconds length) {
    now.uptime += length;
    now.time = boot_time + std::chrono::floor<std::chrono::seconds>(now.uptime.time_since_epoch());
  }

  void step_wall_clock(std::chrono::seconds step) {
    boot_time += step;
    now.time += step;
  }

  void restart() {
    State stored = decode_state(encode_state(scheduler->get_state())).value();
    running.clear();
    scheduler.emplace(settings, kinds, std::move(stored), scan, now, 1);
    run();
  }

  void reboot() {
    scan.boot_id += "+";
    restart();
  }

  void retest() {
    const auto number = scheduler->retest(now).value();
    for (act(); scheduler->get_finished_retest_count() < number && running.empty();) wait(1s);
  }

  void set_port(std::size_t index, bool up) {
    std::erase_if(scan.failed_preconditions, [index](const FailedPrecondition& failed_precondition) {
      return failed_precondition.gpu == gpu(index);
    });
    if (!up)
      scan.failed_preconditions.push_back({FailedPrecondition::Part::network,
                                           gpu(index),
                                           scan.pairs[index].port,
                                           {Status::fail, Reason::port_down, "planted"}});
  }

  Round round_of(const Task& task, const Fate& fate) const {
    if (const auto* deferral = std::get_if<Deferral>(&fate)) return {*deferral};
    const Pair pair = task.pair.value_or(Pair{});
    return {Measured{std::get<Observations>(fate), libraries, now.time, pair.expected_bytes_per_second,
                     pair.capacity_bytes_per_second},
            std::nullopt, true};
  }

  // What schedulers were last told.
  Tristate ready() const { return published.ready; }
  const Finding* find(Reason reason) const {
    const auto found = std::ranges::find(published.findings, reason, &Finding::get_reason);
    return found == published.findings.end() ? nullptr : &*found;
  }

  Settings settings;
  Kinds kinds = make_all_kinds();
  HostScan scan;
  Timestamp boot_time{1'800'000'000s};
  ClockReading now{Uptime(1000s), boot_time + 1000s};
  std::optional<Scheduler> scheduler;
  Report published;

  std::vector<Fate> fates;  // of each GPU's RDMA test
  // Takes the place of the fates. With nothing for an answer, the test goes on running.
  std::function<std::optional<Round>(const StartTest&)> worker;
  std::vector<LoadedLibrary> libraries;
  Properties library_stamps;
  std::vector<std::pair<Subject, Uptime>> starts;
  std::vector<Task> running;

 private:
  void begin(const StartTest& start) {
    const Task& task = start.task;
    starts.emplace_back(task.subject, now.uptime);
    Fate fate = fates[index_of(task)];
    if (!task.pair && std::holds_alternative<Observations>(fate)) fate = direct_storage();
    const auto round = worker ? worker(start) : round_of(task, fate);
    if (round) scheduler->on_test_ended(task, *round, now);
    if (!round) running.push_back(task);
  }

  Uptime next_scan_;
};

}  // namespace dmaready
