#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "benchmarks/rdma/peer/messages.h"
#include "benchmarks/rdma/transfer.h"
#include "benchmarks/worker/channel.h"

namespace dmaready {

// A NIC gives up by itself within a second, so this is for a software one that is starved of processor time.
inline constexpr Seconds kSilenceBetweenNodes{8};

// This end's queue pairs to another node, and the turns that keep the two workers in step. Both ends make the
// same calls in the same order, and meet the same fault of the path at the same call.
class Link {
 public:
  // Each flow takes its own path through the switches. Those beyond the job's queue pairs carry only probes.
  static constexpr int kMinFlows = 16;

  // Uses nothing but this node.
  static Attempt<Link> open(const HostRoot& root, const RdmaJob& job, Channel& channel);

  Attempt<> connect();
  // One write of this size on each flow, both ways at once. If none arrives, the problem has that reason. If
  // they arrive too late, it is fabric_slow.
  Attempt<> probe(std::size_t bytes, Reason if_none_arrives);

  // Returns the other end's turn. A fault in either is the problem of both.
  Attempt<PeerStatus> exchange(const PeerStatus& own);

  // The fault of the path that a sender's problem shows; else the problem is this end's.
  Attempt<PathFault> classify_path_fault(const Sender& sender, const Problem& problem) const;

  // Writes that have reached this NIC may not have reached the GPU. A read of the same memory cannot overtake
  // them on PCIe, so this sends a byte of it to the other end, which need not be allowed to read.
  Attempt<std::optional<PathFault>> flush(const Buffer& destination, std::size_t offset);

  // The same at both ends.
  Pattern make_next_pattern() { return Pattern(seed_ += kSeedStep); }

  const OpenPort& get_port() const { return port_; }
  const Connection& get_connection() const { return connection_; }
  const PeerRoute& get_route() const { return route_.value(); }
  // "from A to B".
  std::string describe_direction(bool outward) const;
  std::optional<Problem> find_unequal_mtus() const;

  // Empty until the ends have met.
  const std::vector<Flow>& get_flows() const { return flows_; }

 private:
  static constexpr std::uint64_t kSeedStep = 0xd1342543de82ef95;

  Link(const HostRoot& root, const RdmaJob& job, Channel& channel, OpenPort port)
      : root_(root), job_(job), channel_(channel), port_(std::move(port)) {}

  Attempt<> exchange_hello();
  Attempt<std::optional<PathFault>> join_from(std::size_t& joined);
  Attempt<PeerStatus> exchange_unchecked(const PeerStatus& own);
  Attempt<PeerStatus> merge_statuses(const PeerStatus& own, PeerStatus other);
  PathFault make_path_fault(const std::string& completion) const;
  Attempt<PeerStatus> poll_probes(Sender& sender);
  Problem make_lost_probes_problem(std::size_t bytes, Reason if_none_arrives, const PeerStatus& own,
                                   const PeerStatus& other) const;

  const HostRoot& root_;
  const RdmaJob& job_;
  Channel& channel_;
  OpenPort port_;
  std::optional<TestBuffer> probes_;
  Connection connection_;
  Hello own_;
  Hello other_;
  std::optional<PeerRoute> route_;
  std::vector<Flow> flows_;
  std::uint64_t seed_ = 0;
};

// Whether the job's data goes that way, which is to_peer or from_peer.
bool includes_direction(const RdmaJob& job, RdmaDirection direction);

// For a turn that makes no sense. It puts the run off.
Problem make_protocol_violation(std::string_view what);

}  // namespace dmaready
