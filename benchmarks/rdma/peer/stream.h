#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "benchmarks/rdma/peer/link.h"

namespace dmaready {

// Traffic in one direction between this end's buffer and the other's. The end that posts times it, and the
// end that receives verifies it.
class Stream {
 public:
  struct Listener {
    std::function<void(std::string)> on_step;
    std::function<void(Problem)> on_wrong_data;  // as soon as this end finds it
  };

  Stream(const HostRoot& root, const RdmaJob& job, Link& link, const TestBuffer& buffer, RemoteRegion other,
         RdmaDirection direction, Listener listener);

  // A measurement for each size. They stand only if every message of an untimed pass then arrives intact.
  Attempt<Observations> measure();

 private:
  // Runs at the end that posts.
  using Traffic = std::function<Attempt<PeerStatus>(Sender&)>;

  // This end's turn, which is empty unless it posts.
  Attempt<PeerStatus> post(const SlotLayout& layout, const Traffic& traffic);
  // Returns the turn of the end that posts. `as_traffic_ends` runs before the GPU is used again.
  Attempt<PeerStatus> transfer_and_verify(const SlotLayout& layout, std::optional<std::size_t> whole_bytes,
                                          const Traffic& traffic,
                                          const std::function<void()>& as_traffic_ends);
  // `wanted`, or less if the path crawls and the job leaves the choice. The same at both ends.
  Attempt<std::size_t> negotiate_size(std::size_t wanted);
  Attempt<PeerStatus> find_size(std::size_t wanted);
  Attempt<Observation> measure_bandwidth(std::size_t message_bytes);
  Attempt<std::uint64_t> verify(double bytes_per_second);
  Attempt<std::optional<Problem>> detect_packet_loss(std::uint64_t errors_before);

  const HostRoot& root_;
  const RdmaJob& job_;
  Link& link_;
  const TestBuffer& buffer_;
  RemoteRegion other_;
  RdmaDirection direction_;
  Listener listener_;
  bool sends_;
  bool posts_;
  double packets_ = 0;
};

}  // namespace dmaready
