#include "benchmarks/storage/engine.h"

#include <algorithm>
#include <expected>
#include <random>

#include "core/base/result.h"

namespace dmaready {
namespace {

// From the first start to the last end.
struct ActiveInterval {
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::time_point::max();
  Clock::time_point end = Clock::time_point::min();

  void include(const ActiveInterval& other) {
    *this = {std::min(start, other.start), std::max(end, other.end)};
  }
  Seconds get_length() const { return end > start ? end - start : Clock::duration(); }
};

constexpr auto kSuccessMessage = [](const auto& outcome) { return outcome.has_value(); };

}  // namespace

Engine::Engine(const StorageJob& job, std::size_t device_count)
    : job_(job),
      health_(device_count),
      lanes_(static_cast<std::size_t>(job.threads)),
      threads_(lanes_.size()) {}

// Side by side it is quicker, and GPU memory is freed by a thread that is attached to its device.
Engine::~Engine() {
  threads_.run([this](std::size_t lane) { lanes_[lane].reset(); });
}

void Engine::run_on_lanes(Outcomes& outcomes, const std::function<Attempt<>(std::size_t)>& work) {
  Outcomes of_lanes(lanes_.size());
  threads_.run([&](std::size_t lane) {
    if (outcomes[lane % outcomes.size()]) of_lanes[lane] = work(lane);
  });
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
    auto& outcome = outcomes[lane % outcomes.size()];
    if (outcome) outcome = std::move(of_lanes[lane]);
  }
}

Attempt<> Engine::create_files(bool need_names) {
  Outcomes all(1);
  run_on_lanes(all, [&](std::size_t lane) {
    return ScratchFile::create(job_, need_names).transform([&](ScratchFile&& file) {
      lanes_[lane].emplace(job_, lane, std::move(file));
    });
  });
  return all.front();
}

Engine::Outcomes Engine::allocate(std::vector<Attempt<std::unique_ptr<Device>>> devices, bool is_host) {
  for (auto& device : devices) {
    if (!device) retire(devices_.size(), device.error());
    devices_.push_back(device ? std::move(*device) : nullptr);
  }
  run_on_lanes(health_, [&](std::size_t lane) {
    return lanes_[lane]->allocate(*devices_[lane % devices_.size()], is_host);
  });
  return health_;
}

void Engine::retire(std::size_t device, Problem problem) {
  health_[device] = std::unexpected(std::move(problem));
}

Engine::Outcomes Engine::register_with(const StorageLibrary& library, bool direct) {
  Outcomes outcomes = health_;
  run_on_lanes(outcomes, [&](std::size_t lane) { return lanes_[lane]->register_with(library, direct); });
  return outcomes;
}

Engine::Outcomes Engine::run_on_first_lanes(const std::function<Attempt<>(Lane&)>& work) {
  Outcomes outcomes = health_;
  run_on_lanes(outcomes,
               [&](std::size_t lane) { return lane < outcomes.size() ? work(*lanes_[lane]) : Attempt<>(); });
  return outcomes;
}

Seconds Engine::run_round(const IoRound& round, const OnMismatch& on_mismatch, Outcomes& outcomes,
                          std::vector<IoTotals>& tallies) {
  std::vector<ActiveInterval> spans(lanes_.size());
  std::vector<Latencies> latencies(lanes_.size());
  run_on_lanes(outcomes, [&](std::size_t lane) { return lanes_[lane]->prepare(round); });
  run_on_lanes(outcomes, [&](std::size_t lane) {
    const auto start = ActiveInterval::Clock::now();
    auto outcome = lanes_[lane]->transfer(round, latencies[lane]);
    spans[lane] = {start, ActiveInterval::Clock::now()};
    return outcome;
  });
  run_on_lanes(outcomes, [&](std::size_t lane) {
    auto outcome = lanes_[lane]->verify(round);
    if (!outcome && outcome.error().reason == Reason::data_mismatch)
      on_mismatch(lane % tallies.size(), outcome.error());
    return outcome;
  });

  ActiveInterval whole;
  for (std::size_t device = 0; device < tallies.size(); ++device) {
    ActiveInterval own;
    for (std::size_t lane = device; lane < lanes_.size(); lane += tallies.size()) {
      own.include(spans[lane]);
      tallies[device].latencies.merge(latencies[lane]);
    }
    tallies[device].time += own.get_length();
    whole.include(own);
  }
  return whole.get_length();
}

Engine::IoTotalsList Engine::measure(StorageDirection direction, const StorageLibrary* library,
                                     const OnMismatch& on_mismatch) {
  const bool writing = is_write(direction);
  const bool shuffled = direction == StorageDirection::randread || direction == StorageDirection::randwrite;
  const std::uint64_t blocks = job_.file_bytes / job_.block_bytes;
  std::mt19937_64 seeds(std::random_device{}());
  Outcomes outcomes = health_;
  const auto none_failed = [&] {
    return std::ranges::equal(outcomes, health_, {}, kSuccessMessage, kSuccessMessage);
  };

  IoRound round{.writing = writing,
                .library = library,
                .pattern = content_.value_or(Pattern::generate_random()),
                .order = {blocks, std::nullopt}};
  if (!writing && !content_) {
    run_on_lanes(outcomes, [&](std::size_t lane) { return lanes_[lane]->preallocate_file(round.pattern); });
    if (none_failed()) content_ = round.pattern;
  }

  std::vector<IoTotals> tallies(outcomes.size());
  Seconds spent{};
  do {
    if (round.first == 0 && writing) round.pattern = Pattern::generate_random();
    if (round.first == 0 && shuffled) round.order = {blocks, seeds()};
    round.blocks = std::min(compute_blocks_in_round(job_), blocks - round.first);
    spent += run_round(round, on_mismatch, outcomes, tallies);
    round.first = (round.first + round.blocks) % blocks;
  } while (std::ranges::any_of(outcomes, kSuccessMessage) &&
           (job_.duration > Seconds::zero() ? spent < job_.duration : round.first != 0));
  if (writing) content_ = round.first == 0 && none_failed() ? std::optional(round.pattern) : std::nullopt;

  IoTotalsList results;
  for (auto& tally : tallies) {
    results.push_back(outcomes[results.size()].transform([&] { return std::move(tally); }));
  }
  return results;
}

}  // namespace dmaready
