#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "benchmarks/rdma/layout.h"
#include "benchmarks/rdma/verbs/connection.h"
#include "benchmarks/rdma/verbs/region.h"
#include "core/base/clock.h"

namespace dmaready {

// Posts messages from one region to another, and counts them home. After a failure the connection is spent.
class Sender {
 public:
  // The most that post() takes.
  static constexpr std::uint64_t kMaxChainLength = 32;

  // Longer than the NIC's own retries, so that its error comes first if it has one.
  static constexpr Seconds kMaxSilence{3};

  // Where the messages of a chain lie in a region.
  struct SlotStride {
    std::size_t offset = 0;
    std::size_t stride = 0;

    std::size_t get_offset(std::size_t message) const { return offset + message * stride; }
  };

  // Writes go from `local` to `remote`, and reads the other way.
  Sender(const Connection& connection, const SlotLayout& layout, RdmaOperation operation, const Region& local,
         RemoteRegion remote, Seconds silence = kMaxSilence);

  // Gives a lane a remote region of its own, which has room for one lap and no last slot.
  void set_lane_target(std::size_t lane, RemoteRegion remote) { lanes_[lane].own_region = remote; }

  const SlotLayout& get_layout() const { return layout_; }
  std::uint64_t count_in_flight(std::size_t lane) const { return lanes_[lane].in_flight; }
  std::uint64_t count_in_flight() const { return in_flight_; }
  // The first error, of a lane or of any. Silence counts as a response that timed out.
  std::optional<ibv_wc_status> get_error(std::size_t lane) const { return lanes_[lane].error; }
  std::optional<ibv_wc_status> get_error() const { return error_; }

  // One doorbell and one completion for them all. If `final`, the last goes to the lane's last slot.
  Attempt<> post(std::size_t lane, std::uint64_t count, bool final);
  // The same, outside the layout's slots.
  Attempt<> post(std::size_t lane, std::uint64_t count, SlotStride from, SlotStride to);

  // The number of messages that have newly completed. Fails if the NIC stays silent too long.
  Attempt<std::uint64_t> poll();

  // Waits until nothing is in flight.
  Attempt<> drain();

  // Gives up the processor for part of the time that the queued work will take, if that is long enough.
  void sleep_between_polls(Seconds queued) const;

  // A completion says only that the NIC has sent its writes. A read of the destination cannot overtake
  // them on PCIe, so once it is back they have landed. It goes to `scratch`, which is in `host`.
  Attempt<> flush(std::size_t lane, const Region& destination, std::size_t offset, const Region& host,
                  std::size_t scratch);

 private:
  using Clock = std::chrono::steady_clock;

  struct Lane {
    ibv_qp* pair;
    std::uint64_t in_flight = 0;
    std::size_t next_slot = 0;
    std::optional<RemoteRegion> own_region;
    std::optional<ibv_wc_status> error;
  };

  void set_request_addresses(std::size_t request, std::size_t local, RemoteRegion region, std::size_t remote);
  void record_error(const ibv_wc& completion);
  Attempt<> submit(std::size_t lane, ibv_send_wr* first, ibv_send_wr& last, std::uint64_t count);

  ibv_cq* completions_;
  SlotLayout layout_;
  Seconds silence_limit_;
  bool writes_;
  const Region& local_;
  RemoteRegion remote_;
  std::vector<Lane> lanes_;
  std::vector<ibv_sge> pieces_;
  std::vector<ibv_send_wr> requests_;
  std::uint64_t in_flight_ = 0;
  Clock::time_point last_progress_;
  std::optional<ibv_wc_status> error_;
};

}  // namespace dmaready
