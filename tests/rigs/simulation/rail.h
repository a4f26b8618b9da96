#pragma once

// One rail of a whole fleet, with the shipped Inquiry on every port. Only the switches, the workers and the
// passing of time are pretended. A node's rails meet independently, so a fleet is several of these.

#include <functional>
#include <map>
#include <random>
#include <set>
#include <vector>

#include "daemon/transfers/fabric/inquiry/inquiry.h"

namespace dmaready {

class SimulatedRail {
 public:
  // The timings that it assumes.
  static constexpr Seconds kAskTime{0.03};  // TCP, TLS, a request, and a look for jobs
  static constexpr Seconds kPassTime{2};
  static constexpr Seconds kFailTime{5};
  static constexpr Seconds kPingTime{2};
  static constexpr Seconds kDeadTime{2};
  static constexpr int kFlows = 16;
  static constexpr std::size_t kSpines = 8;
  static constexpr std::size_t kRails = 8;

  struct Shape {
    std::size_t nodes = 4;
    std::size_t leaf_size = 16;
    bool knows_leaves = false;
    bool matched_by_rank = false;
    bool dual_stack = false;       // every node is listed under two addresses
    std::size_t dead_entries = 0;  // each takes kDeadTime to refuse
    bool infiniband = false;
    bool pings = true;  // whether any get through
  };

  // A slow port fails its sessions, though its pings are answered.
  enum class Fault { none, cut, slow, lossy, corrupts, miscabled };

  struct Port {
    Inquiry inquiry;
    bool busy = false;
    Fault fault = Fault::none;
    std::size_t rank = 0;  // by its own count

    std::optional<Observations> result;
    std::optional<Deferral> deferral;        // of the last round
    std::optional<Problem> with_named_peer;  // in the last retest
    Observations corruption;
    RailPast past;
    std::optional<Uptime> condemned_at;
    bool was_condemned = false;  // at any time
    std::size_t requests = 0;    // made or answered
    std::size_t sessions = 0;
    std::set<int> other_rails_tried;

    // Of its worst finding that has one.
    std::optional<Blame> blame() const;
    bool passes() const;

    LeafDirectory directory;
    bool in_round = false;
    bool held = false;
    bool waits = false;  // for pings or a dead peer, with its devices free
    bool woken = false;
    std::uint64_t turn = 0;  // a later one cancels a wait
    std::uint64_t plan = 0;  // likewise
    int bad_rounds = 0;
  };

  SimulatedRail(Shape shape, std::uint32_t seed);

  // Every idle node begins a round at once. Returns when the fleet is quiet again.
  void sweep();
  // The same for one node, with a peer of its choice if one is named.
  void retest(std::size_t node, std::optional<std::size_t> peer = {});
  // Every node keeps its own time for this long, with the default interval and retries.
  void live(Seconds length);
  // Runs during the next sweep, this long after its start.
  void after(Seconds delay, std::function<void()> action);
  std::size_t leaf_of(std::size_t node) const { return node / shape_.leaf_size; }
  // Of the last sweep.
  Seconds condemned_after(std::size_t node) const { return ports[node].condemned_at.value() - began_; }

  std::vector<Port> ports;
  double chance_failures = 0;  // the share of sessions that fail for no reason
  double corrupt_share = 1;    // of a corrupting port's sessions
  bool down_everywhere = false;
  std::map<std::size_t, std::size_t> bad_uplinks;  // by leaf
  std::optional<std::size_t> slow_leaf;            // in its uplinks
  std::vector<std::pair<std::size_t, std::size_t>> bad_paths;
  std::mt19937 random;

 private:
  void run(std::optional<Uptime> until = {});
  void plan(std::size_t node, Seconds wait);
  void begin(std::size_t node, std::vector<PeerAddress> named = {});
  void step(std::size_t node);
  void end(std::size_t node, const Round& round);
  void ask(std::size_t node, const Ask& ask);
  void run_loopback(std::size_t node);
  void ping(std::size_t node, const Ping& ping);
  SessionResponse respond(std::size_t node, std::size_t asker, const SessionCriteria& wish);
  void meet(std::size_t node, const PeerAddress& address, const SessionCriteria& wish,
            const SessionResponse& response);
  std::optional<Problem> problem_between(std::size_t one, std::size_t other, const SessionCriteria& wish);
  RailEndpoint end_of(std::size_t node) const;

  Shape shape_;
  std::shared_ptr<const PeerList> peers_;
  std::multimap<Uptime, std::function<void()>> events_;
  Uptime now_;
  Uptime began_;
  bool lives_ = false;
};

}  // namespace dmaready
