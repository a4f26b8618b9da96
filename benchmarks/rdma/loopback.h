#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "benchmarks/rdma/traffic.h"
#include "benchmarks/rdma/transfer.h"

namespace dmaready {

// Messages of one size, which lie end to end in the far buffer.
struct MessageBatch {
  std::size_t message_bytes = 0;
  std::size_t count = 0;
  Sender::SlotStride near;
  std::size_t far_offset = 0;
};

// Transfers with both ends in this process: one host buffer, the near one, and any far buffer, on one port.
class Loopback {
 public:
  static Attempt<Loopback> open(const HostRoot& root, const RdmaJob& job);

  const OpenPort& get_port() const { return port_; }
  // What a far buffer and its staging must hold for measure().
  std::size_t get_buffer_bytes() const { return buffer_bytes_; }
  std::span<std::byte> get_near_bytes() const { return {get_local_region().start, buffer_bytes_}; }
  // Says so, if the best GID did not loop back and another did.
  const std::string& get_address_note() const { return address_note_; }

  // Poisons the destination, times a fresh pattern, and gives measurements only if the last lap arrived.
  // `as_traffic_ends` runs off the clock, before the GPU is used again.
  Attempt<TrafficResult> measure(const Buffer& far, RdmaDirection direction, std::size_t message_bytes,
                                 const std::function<void()>& as_traffic_ends);

  // Returns once the messages have landed. Each call takes the next queue pair.
  Attempt<> send(const Buffer& far, RdmaDirection direction, const MessageBatch& batch);

 private:
  Loopback(RdmaJob job, OpenPort port) : job_(std::move(job)), port_(std::move(port)) {}

  const Region& get_local_region() const { return near_.value().get_region(); }

  // Makes the queue pairs, unless they are there. A failed transfer drops them.
  Attempt<> connect();
  Sender make_sender(const Buffer& far, RdmaDirection direction, const SlotLayout& layout) const;
  Attempt<TrafficResult> transfer(const Buffer& far, RdmaDirection direction, const SlotLayout& layout);
  Attempt<> send_batch(const Buffer& far, RdmaDirection direction, const MessageBatch& batch);

  // After a failure: true if the address was the cause and a better one is now in use. Otherwise it adds what
  // it learnt to the problem.
  bool change_address(Problem& problem);
  Attempt<> probe_address();

  RdmaJob job_;
  OpenPort port_;
  std::size_t buffer_bytes_ = 0;
  std::optional<TestBuffer> near_;
  std::optional<Connection> connection_;
  std::size_t address_ = 0;  // among the port's
  bool address_settled_ = false;
  std::string address_note_;
  std::size_t next_lane_ = 0;
};

}  // namespace dmaready
