#include "benchmarks/rdma/sender.h"

#include <array>
#include <expected>
#include <format>
#include <thread>

#include "core/base/result.h"

namespace dmaready {
namespace {

constexpr double kMinBytesPerSecond = 20e6;
// A shorter sleep would be mostly timer slack.
constexpr Seconds kMinPause{100e-6};
constexpr Seconds kMaxPause{1e-3};
constexpr int kLaneShift = 32;

Problem make_completion_problem(const ibv_wc& completion) {
  Problem problem{
      Status::fail, Reason::completion_error,
      std::format("completion status {}, {} (vendor error {:#x})", static_cast<int>(completion.status),
                  ibv_wc_status_str(completion.status), completion.vendor_err)};
  if (completion.status == IBV_WC_RETRY_EXC_ERR) {
    problem.fix =
        "Check the port's address and MTU, and that the NIC allows loopback; then read dmesg for PCIe "
        "errors.";
  }
  return problem;
}

}  // namespace

Sender::Sender(const Connection& connection, const SlotLayout& layout, RdmaOperation operation,
               const Region& local, RemoteRegion remote, Seconds silence)
    : completions_(connection.completions.get()),
      layout_(layout),
      silence_limit_(silence + Seconds(static_cast<double>(layout.get_bytes()) / kMinBytesPerSecond)),
      writes_(operation == RdmaOperation::write),
      local_(local),
      remote_(remote),
      pieces_(kMaxChainLength,
              {.length = static_cast<std::uint32_t>(layout.get_message_bytes()), .lkey = local_.keys->lkey}),
      requests_(kMaxChainLength) {
  for (const auto& pair : connection.senders) lanes_.push_back({pair.get()});
  for (std::size_t index = 0; index < kMaxChainLength; ++index) {
    requests_[index] = {
        .sg_list = &pieces_[index], .num_sge = 1, .opcode = writes_ ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ};
  }
}

void Sender::set_request_addresses(std::size_t request, std::size_t local, RemoteRegion region,
                                   std::size_t remote) {
  pieces_[request].addr = local_.get_address() + local;
  requests_[request].wr.rdma = {region.address + remote, region.key};
  requests_[request].send_flags = 0;
  requests_[request].next = requests_.data() + request + 1;
}

Attempt<> Sender::post(std::size_t lane, std::uint64_t count, SlotStride from, SlotStride to) {
  for (std::size_t index = 0; index < count; ++index)
    set_request_addresses(index, (writes_ ? from : to).get_offset(index), remote_,
                          (writes_ ? to : from).get_offset(index));
  return submit(lane, requests_.data(), requests_[count - 1], count);
}

Attempt<> Sender::post(std::size_t lane, std::uint64_t count, bool final) {
  std::size_t& next_slot = lanes_[lane].next_slot;
  const auto& own_region = lanes_[lane].own_region;
  for (std::size_t index = 0; index < count; ++index) {
    const std::size_t offset =
        layout_.get_offset(lane, final && index + 1 == count ? layout_.compute_slots_in_lap() : next_slot);
    set_request_addresses(index, offset, own_region.value_or(remote_),
                          own_region ? layout_.get_offset(0, next_slot) : offset);
    if (++next_slot == layout_.compute_slots_in_lap()) next_slot = 0;
  }
  return submit(lane, requests_.data(), requests_[count - 1], count);
}

Attempt<> Sender::submit(std::size_t lane, ibv_send_wr* first, ibv_send_wr& last, std::uint64_t count) {
  last.wr_id = lane << kLaneShift | count;
  last.send_flags = IBV_SEND_SIGNALED;
  last.next = nullptr;
  if (in_flight_ == 0) last_progress_ = Clock::now();
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(lanes_[lane].pair, first, &refused)) {
    // Some providers refuse a post once an earlier message has failed, and that failure is the cause.
    DMAREADY_TRY(poll());
    return std::unexpected(make_verbs_problem(Reason::queue_pair_failed, "ibv_post_send", error));
  }
  lanes_[lane].in_flight += count;
  in_flight_ += count;
  return {};
}

void Sender::record_error(const ibv_wc& completion) {
  if (!error_) error_ = completion.status;
  for (Lane& lane : lanes_) {
    if (lane.pair->qp_num == completion.qp_num && !lane.error) lane.error = completion.status;
  }
}

Attempt<std::uint64_t> Sender::poll() {
  std::array<ibv_wc, 64> completions;
  std::uint64_t completed = 0;
  std::optional<Problem> problem;
  // Read first, so that a pause of this process is not taken for the NIC's silence.
  const auto now = Clock::now();
  for (int found = std::ssize(completions); found == std::ssize(completions);) {
    found = ibv_poll_cq(completions_, std::ssize(completions), completions.data());
    if (found < 0) {
      return std::unexpected(
          Problem{Status::fail, Reason::completion_error, std::format("ibv_poll_cq returned {}", found)});
    }
    for (const ibv_wc& completion : std::span(completions).first(found)) {
      if (completion.status != IBV_WC_SUCCESS) {
        if (!problem) problem = make_completion_problem(completion);
        record_error(completion);
        continue;
      }
      const auto count = static_cast<std::uint32_t>(completion.wr_id);
      lanes_.at(completion.wr_id >> kLaneShift).in_flight -= count;
      completed += count;
    }
  }
  in_flight_ -= completed;
  if (problem) return std::unexpected(std::move(*problem));
  if (completed != 0) last_progress_ = Clock::now();
  if (now - last_progress_ < silence_limit_) return completed;
  if (!error_) error_ = IBV_WC_RESP_TIMEOUT_ERR;
  return std::unexpected(Problem{Status::fail, Reason::completion_error,
                                 std::format("no completion in {:.1f} s, with {} messages in flight",
                                             silence_limit_.count(), in_flight_)});
}

Attempt<> Sender::drain() {
  while (in_flight_ != 0) {
    sleep_between_polls({});
    DMAREADY_TRY(poll());
  }
  return {};
}

void Sender::sleep_between_polls(Seconds queued) const {
  // Most of the queue is still there on waking; and after a long silence, a little more costs nothing.
  const Seconds silence = Clock::now() - last_progress_;
  const Seconds pause = std::max((queued - silence) / 4, silence / 32);
  if (pause >= kMinPause) std::this_thread::sleep_for(std::min(pause, kMaxPause));
}

Attempt<> Sender::flush(std::size_t lane, const Region& destination, std::size_t offset, const Region& host,
                        std::size_t scratch) {
  ibv_sge piece{.addr = host.get_address() + scratch, .length = 1, .lkey = host.keys->lkey};
  ibv_send_wr read{.sg_list = &piece, .num_sge = 1, .opcode = IBV_WR_RDMA_READ};
  read.wr.rdma = {destination.get_address() + offset, destination.keys->rkey};
  DMAREADY_TRY(submit(lane, &read, read, 1));
  return drain().transform_error([](Problem problem) {
    problem.message = "reading back from the GPU to flush the writes: " + problem.message;
    return problem;
  });
}

}  // namespace dmaready
