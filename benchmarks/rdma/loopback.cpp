#include "benchmarks/rdma/loopback.h"

#include <algorithm>
#include <expected>
#include <format>
#include <utility>

#include "core/base/join.h"
#include "core/base/result.h"

namespace dmaready {
namespace {

// A loopback answers in microseconds, and a NIC would go on retrying for longer.
constexpr Seconds kProbeSilence{0.3};

}  // namespace

Attempt<Loopback> Loopback::open(const HostRoot& root, const RdmaJob& job) {
  auto port = open_port(root, job);
  DMAREADY_TRY(port);
  Loopback loopback(job, std::move(*port));

  loopback.buffer_bytes_ = compute_buffer_bytes(job);
  // The line at the end takes the flushing reads.
  auto near = TestBuffer::allocate_on_host(loopback.port_, loopback.buffer_bytes_ + SlotLayout::kCacheLine,
                                           RegionAccess::get_full_access());
  DMAREADY_TRY(near);
  loopback.near_.emplace(std::move(*near));

  auto connected = loopback.connect();
  if (!connected && !loopback.change_address(connected.error())) return std::unexpected(connected.error());
  return loopback;
}

Attempt<> Loopback::connect() {
  if (connection_) return {};
  auto connection = connect_loopback(port_, port_.addresses[address_], job_.queue_pairs, job_.depth);
  DMAREADY_TRY(connection);
  connection_ = std::move(*connection);
  return {};
}

Attempt<> Loopback::probe_address() {
  connection_.reset();
  DMAREADY_TRY(connect());
  Sender sender(connection_.value(), SlotLayout(SlotLayout::kCacheLine, 1), job_.operation,
                get_local_region(), get_local_region().get_remote_region(), kProbeSilence);
  return sender.post(0, 1, {}, {.offset = buffer_bytes_}).and_then([&] { return sender.drain(); });
}

bool Loopback::change_address(Problem& problem) {
  // An address that leads nowhere looks like an error of the NIC.
  if (!is_nic_error(problem.reason) || std::exchange(address_settled_, true)) return false;
  // The first is tried again, so that a fault which is not the address's cannot pass for one.
  std::vector<int> silent;
  for (; address_ < port_.addresses.size() && !probe_address(); ++address_) {
    silent.push_back(port_.addresses[address_].grh.sgid_index);
  }
  if (silent.empty()) return false;
  if (address_ < port_.addresses.size()) {
    address_note_ = std::format("GID index {} loops back, where index {} did not: {}",
                                port_.addresses[address_].grh.sgid_index, silent.front(), problem.message);
    return true;
  }
  address_ = 0;
  connection_.reset();
  if (silent.size() > 1)
    problem.message += std::format("; none of the GID indexes {} loops back", join_strings(silent, ", "));
  if (port_.key.is_limited()) {
    problem.message += std::format(
        "; P_Key {:#06x} makes the port a limited member, which cannot talk to itself", port_.key.value);
    problem.fix = "Have the subnet manager make the port a full member of the partition that jobs use.";
  }
  return false;
}

Sender Loopback::make_sender(const Buffer& far, RdmaDirection direction, const SlotLayout& layout) const {
  const bool near_posts = (direction == RdmaDirection::from_gpu) == (job_.operation == RdmaOperation::read);
  return {connection_.value(), layout, job_.operation, near_posts ? get_local_region() : far.region,
          (near_posts ? far.region : get_local_region()).get_remote_region()};
}

Attempt<TrafficResult> Loopback::transfer(const Buffer& far, RdmaDirection direction,
                                          const SlotLayout& layout) {
  DMAREADY_TRY(connect());
  Sender sender = make_sender(far, direction, layout);
  auto timed = measure_traffic(sender, job_);
  if (!timed || direction != RdmaDirection::to_gpu) return timed;
  for (std::size_t lane = 0; lane < layout.get_lanes(); ++lane) {
    DMAREADY_TRY(sender.flush(lane, far.region, layout.get_offset(lane, layout.compute_slots_in_lap()),
                              get_local_region(), buffer_bytes_));
  }
  return timed;
}

Attempt<TrafficResult> Loopback::measure(const Buffer& far, RdmaDirection direction,
                                         std::size_t message_bytes,
                                         const std::function<void()>& as_traffic_ends) {
  const SlotLayout layout(message_bytes, job_.queue_pairs);
  const Buffer near_buffer = near_.value().get_view();
  const bool inbound = direction == RdmaDirection::from_gpu;
  const Transfer ends{inbound ? &far : &near_buffer, inbound ? &near_buffer : &far,
                      Pattern::generate_random(), layout.get_bytes()};
  Attempt<TrafficResult> timed;
  do {
    DMAREADY_TRY(ends.prepare());
    timed = transfer(far, direction, layout);
    // Whatever is still in flight must stop before its buffers are reused.
    if (!timed) connection_.reset();
  } while (!timed && change_address(timed.error()));
  DMAREADY_TRY(timed);
  address_settled_ = true;
  as_traffic_ends();

  const auto damage = ends.find_mismatch(layout);
  DMAREADY_TRY(damage);
  if (*damage) return std::unexpected(Problem{Status::fail, Reason::data_mismatch, **damage});
  describe_transfer(timed->figures, job_, layout, port_, port_.addresses[address_], port_.mtu);
  if (address_ != 0) timed->figures.preferred_gid_index = port_.addresses.front().grh.sgid_index;
  return timed;
}

Attempt<> Loopback::send_batch(const Buffer& far, RdmaDirection direction, const MessageBatch& batch) {
  DMAREADY_TRY(connect());
  Sender sender = make_sender(far, direction, SlotLayout(batch.message_bytes, 1));
  const bool inbound = direction == RdmaDirection::from_gpu;
  const std::size_t lane = next_lane_++ % job_.queue_pairs;
  const std::size_t chain = std::min<std::size_t>(job_.depth, Sender::kMaxChainLength);
  for (std::size_t sent = 0; sent < batch.count; sent += chain) {
    const Sender::SlotStride here{batch.near.get_offset(sent), batch.near.stride};
    const Sender::SlotStride there{batch.far_offset + sent * batch.message_bytes, batch.message_bytes};
    DMAREADY_TRY(sender.post(lane, std::min(chain, batch.count - sent), inbound ? there : here,
                             inbound ? here : there));
    DMAREADY_TRY(sender.drain());
  }
  if (direction != RdmaDirection::to_gpu) return {};
  return sender.flush(lane, far.region, batch.far_offset + batch.count * batch.message_bytes - 1,
                      get_local_region(), buffer_bytes_);
}

Attempt<> Loopback::send(const Buffer& far, RdmaDirection direction, const MessageBatch& batch) {
  auto sent = send_batch(far, direction, batch);
  if (!sent) connection_.reset();
  return sent;
}

}  // namespace dmaready
