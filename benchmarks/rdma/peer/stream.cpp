#include "benchmarks/rdma/peer/stream.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <expected>
#include <format>

#include "benchmarks/rdma/traffic_clock.h"
#include "core/base/text.h"
#include "probes/counters/reader.h"

namespace dmaready {
namespace {

// The timed messages overwrite each other. In the untimed pass each has a place of its own.
constexpr std::size_t kMessagesInRound = 256;
constexpr int kMaxRounds = 32;
constexpr Seconds kNicTimeOfRound{0.03};
constexpr Seconds kMaxPass{0.1};

// Fewer sequence errors than either of these are strays, which a healthy link has too.
constexpr std::uint64_t kMinLosses = 4;
constexpr double kMinLossRate = 1e-5;

// A message that has been posted cannot be called back, so a crawling path must be given short ones.
constexpr std::size_t kMinTimedMessage = 1024;
constexpr Seconds kTimeOfSlowMessage{1.0 / 32};
// One stall of a machine, or one retry, is no crawl.
constexpr int kSlowTries = 2;

bool is_scheduled_traffic(const RdmaJob& job) {
  return job.sizes == RdmaJob().sizes && job.iterations == 0 && job.duration == Seconds::zero();
}

// Sends a message on each lane. The turn has their size if they are as long as the path can afford.
Attempt<PeerStatus> stop_if_slow(Sender& sender) {
  const SlotLayout& layout = sender.get_layout();
  for (int tries = 0; tries < kSlowTries; ++tries) {
    const TrafficClock clock;
    for (std::size_t lane = 0; lane < layout.get_lanes(); ++lane) DMAREADY_TRY(sender.post(lane, 1, false));
    DMAREADY_TRY(sender.drain());
    if (clock.get_elapsed() / layout.get_lanes() < kTimeOfSlowMessage) return PeerStatus();
  }
  return PeerStatus{.message_bytes = layout.get_message_bytes()};
}

Attempt<> send_round(Sender& sender, const RdmaJob& job) {
  const std::size_t size = sender.get_layout().get_message_bytes();
  const std::size_t chain = std::min<std::size_t>(job.depth, Sender::kMaxChainLength);
  for (std::size_t sent = 0; sent < kMessagesInRound;) {
    for (int lane = 0; lane < job.queue_pairs && sent < kMessagesInRound; ++lane, sent += chain) {
      const Sender::SlotStride place{sent * size, size};
      DMAREADY_TRY(sender.post(lane, std::min(chain, kMessagesInRound - sent), place, place));
    }
    DMAREADY_TRY(sender.drain());
  }
  return {};
}

// The first warning is the observation's problem, and those after it are remarks.
void set_warning_if_absent(Observation& observation, const std::optional<Problem>& warning) {
  if (!warning) return;
  const std::string said = observation.get_message();
  observation.note.clear();
  observation.problem = warning;
  add_remark(observation, said);
}

}  // namespace

Stream::Stream(const HostRoot& root, const RdmaJob& job, Link& link, const TestBuffer& buffer,
               RemoteRegion other, RdmaDirection direction, Listener listener)
    : root_(root),
      job_(job),
      link_(link),
      buffer_(buffer),
      other_(other),
      direction_(direction),
      listener_(std::move(listener)),
      sends_(direction == RdmaDirection::to_peer),
      posts_(sends_ == (job.operation == RdmaOperation::write)) {}

Attempt<PeerStatus> Stream::post(const SlotLayout& layout, const Traffic& traffic) {
  if (!posts_) return PeerStatus();
  Sender sender(link_.get_connection(), layout, job_.operation, buffer_.get_region(), other_,
                kSilenceBetweenNodes);
  return traffic(sender).or_else([&](const Problem& problem) {
    return link_.classify_path_fault(sender, problem).transform([](PathFault fault) {
      return PeerStatus{.fault = std::move(fault)};
    });
  });
}

Attempt<PeerStatus> Stream::transfer_and_verify(const SlotLayout& layout,
                                                std::optional<std::size_t> whole_bytes,
                                                const Traffic& traffic,
                                                const std::function<void()>& as_traffic_ends) {
  const Buffer own = buffer_.get_view();
  const Transfer ends{sends_ ? &own : nullptr, sends_ ? nullptr : &own, link_.make_next_pattern(),
                      whole_bytes.value_or(layout.get_bytes())};
  DMAREADY_TRY(ends.prepare());
  DMAREADY_TRY(link_.exchange({}));

  const auto posted = post(layout, traffic);
  DMAREADY_TRY(posted);
  const auto heard = link_.exchange(*posted);
  DMAREADY_TRY(heard);

  auto fault = sends_ ? std::nullopt : link_.flush(own, ends.bytes - 1);
  DMAREADY_TRY(fault);
  as_traffic_ends();
  const auto damage =
      *fault ? std::nullopt : ends.find_mismatch(whole_bytes ? std::nullopt : std::optional(layout));
  DMAREADY_TRY(damage);
  if (*damage) {
    *fault = {Reason::corrupt_in_transit, std::format("RDMA {}s of {} {}: {}", get_name(job_.operation),
                                                      format_bytes(layout.get_message_bytes()),
                                                      link_.describe_direction(sends_), **damage)};
    listener_.on_wrong_data({Status::fail, (*fault)->reason, (*fault)->message});
  }
  DMAREADY_TRY(link_.exchange({.fault = *fault}));
  return posts_ ? posted : heard;
}

Attempt<PeerStatus> Stream::find_size(std::size_t requested) {
  for (std::size_t size = kMinTimedMessage; size <= requested / 4; size *= 2) {
    auto turn = post(SlotLayout(size, job_.queue_pairs), stop_if_slow);
    if (!turn || turn->fault || turn->message_bytes != 0) return turn;
  }
  return PeerStatus{.message_bytes = requested};
}

Attempt<std::size_t> Stream::negotiate_size(std::size_t requested) {
  if (!is_scheduled_traffic(job_)) return requested;
  const auto own = posts_ ? find_size(requested) : PeerStatus();
  DMAREADY_TRY(own);
  const auto other = link_.exchange(*own);
  DMAREADY_TRY(other);
  const std::size_t size = (posts_ ? own : other)->message_bytes;
  if (size < kMinTimedMessage || size > requested)
    return std::unexpected(make_protocol_violation("chose a bad size of message"));
  return size;
}

Attempt<Observation> Stream::measure_bandwidth(std::size_t message_bytes) {
  const SlotLayout layout(message_bytes, job_.queue_pairs);
  const TrafficClock clock;
  Observation observation{.mode = buffer_.get_mode(), .direction = direction_, .flows = link_.get_flows()};
  const auto traffic = [this](Sender& sender) {
    return measure_traffic(sender, job_).transform([](const TrafficResult& timed) {
      return PeerStatus{.timed = timed};
    });
  };
  auto turn = transfer_and_verify(layout, std::nullopt, traffic,
                                  [&] { buffer_.record_residence(observation, root_, link_.get_port()); });
  DMAREADY_TRY(turn);
  if (!turn->timed) return std::unexpected(make_protocol_violation("sent no figure"));
  RdmaDetails& figures = turn->timed->figures;
  describe_transfer(figures, job_, layout, link_.get_port(), link_.get_route().address,
                    link_.get_route().mtu);
  packets_ += static_cast<double>(figures.iterations) *
              std::ceil(static_cast<double>(message_bytes) / figures.mtu_bytes);
  observation.measurement = {turn->timed->bytes_per_second, figures};
  observation.duration = clock.get_elapsed();
  return observation;
}

Attempt<std::uint64_t> Stream::verify(double bytes_per_second) {
  const std::size_t maximum = compute_buffer_bytes(job_) / kMessagesInRound;
  const std::size_t size = std::bit_floor(static_cast<std::size_t>(
      std::clamp<double>(bytes_per_second * kNicTimeOfRound.count() / kMessagesInRound,
                         SlotLayout::kCacheLine, static_cast<double>(maximum))));
  const TrafficClock clock;
  const auto traffic = [&](Sender& sender) {
    return send_round(sender, job_).transform([&] {
      return PeerStatus{.more = clock.get_elapsed() < kMaxPass};
    });
  };
  std::uint64_t verified = 0;
  for (int round = 0; round < kMaxRounds; ++round) {
    const auto turn = transfer_and_verify(SlotLayout(size, 1), size * kMessagesInRound, traffic, [] {});
    DMAREADY_TRY(turn);
    verified += size * kMessagesInRound;
    packets_ +=
        kMessagesInRound * std::ceil(static_cast<double>(size) / convert_mtu_to_bytes(link_.get_route().mtu));
    if (!turn->more) break;
  }
  return verified;
}

Attempt<std::optional<Problem>> Stream::detect_packet_loss(std::uint64_t errors_before) {
  const std::uint64_t now = read_sequence_errors(root_, job_.nic, job_.port);
  const PeerStatus own{.sequence_errors = now - std::min(now, errors_before)};
  const auto other = link_.exchange(own);
  DMAREADY_TRY(other);
  // Both ends count the same loss.
  const std::uint64_t losses = std::max(own.sequence_errors, other->sequence_errors);
  if (losses < kMinLosses || static_cast<double>(losses) < packets_ * kMinLossRate) return std::nullopt;
  return Problem{Status::warn, Reason::packet_loss,
                 std::format("the ports counted {} sequence errors in about {:.0f} packets {}", losses,
                             packets_, link_.describe_direction(sends_))};
}

Attempt<Observations> Stream::measure() {
  const auto step = [&](std::string_view what) {
    listener_.on_step(std::format("{}: {} {}", get_name(buffer_.get_mode()), get_name(direction_), what));
  };
  const std::uint64_t errors_before = read_sequence_errors(root_, job_.nic, job_.port);
  Observations figures;
  double fastest = 0;
  for (const auto size : job_.sizes) {
    step(std::format("RDMA {}s of {}", get_name(job_.operation), format_bytes(size)));
    const auto agreed = negotiate_size(size);
    DMAREADY_TRY(agreed);
    auto observed = measure_bandwidth(*agreed);
    DMAREADY_TRY(observed);
    if (*agreed < size)
      add_remark(*observed, std::format("the path was too slow for messages of {}", format_bytes(size)));
    fastest = std::max(fastest, observed->get_rate().value_or(0));
    figures.push_back(std::move(*observed));
  }
  step("checking every message");
  const auto verified = verify(fastest);
  DMAREADY_TRY(verified);
  const auto loss = detect_packet_loss(errors_before);
  DMAREADY_TRY(loss);
  for (Observation& observation : figures) {
    auto& bytes = std::get<RdmaDetails>(observation.measurement.value().figures).verified_bytes;
    bytes = bytes.value_or(0) + *verified;
    set_warning_if_absent(observation, link_.find_unequal_mtus());
    set_warning_if_absent(observation, *loss);
  }
  return figures;
}

}  // namespace dmaready
