#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "daemon/transfers/fabric/inquiry/inquiry.h"
#include "daemon/transfers/fabric/sessions/inbound_peers.h"
#include "daemon/transfers/fabric/sessions/peer_resolver.h"
#include "daemon/transfers/fabric/settings.h"
#include "daemon/workers/peer_tests.h"

namespace dmaready {

// Null if there are no peers.
Result<std::shared_ptr<const FabricKey>> read_session_key(const Kinds& kinds);

// Carries out each rail's Inquiry with real connections and workers.
class PeerSessions final : public PeerTests {
 public:
  // Returns the leaf switch that replaces --leaf, once that is known. It must not block.
  using LeafSource = std::function<std::optional<std::string>()>;

  // `listening` has the port that the HTTP server got.
  PeerSessions(const Settings& settings, const Kinds& kinds, std::shared_ptr<const FabricKey> key,
               ListenAddress listening, LeafSource get_leaf, Runner& runner, SessionHost& host);

  void on_scan(const HostScan& scan) override;
  Round run_round(const Task& task, const std::string& peer, RunOptions options, const RunListener& listener,
                  const std::stop_token& stop) override;
  void admit(Descriptor socket) override { inbound_peers_.admit(std::move(socket)); }
  void interrupt(const Subject& subject) override;
  void close_inbound_sessions() override { inbound_peers_.clear(); }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Rail {
    Inquiry inquiry;
    RailSpeed speed;
    RailPosition place;
    RailAddress address;
    std::optional<std::stop_source> visit;  // while a peer's session runs
  };

  std::set<std::string> ping(const NicPort& port, const RailAddress& own, const Ping& wanted,
                             const std::stop_token& stop) const;
  // A deferral of this node's own ends the round.
  std::variant<Trial, SessionResponse, Deferral> request_session(const NicPort& port, const Ask& ask,
                                                                 RunOptions options,
                                                                 const RunListener& listener,
                                                                 const std::stop_token& stop);
  void serve(SecureLink& link, const std::string& host, const std::stop_token& stop);
  std::optional<NicPort> make_response(const SessionRequest& request, const PeerAddress& address,
                                       SessionResponse& response);
  void serve_inbound_session(SecureLink& link, const NicPort& port, Trial trial, SessionResponse response,
                             const std::stop_token& stop);
  // Fills in the trial, unless the session came to nothing.
  std::optional<Deferral> run_transfer(Task task, Trial& trial, SecureLink& link, RunOptions options,
                                       RunListener listener, const std::stop_token& stop);
  RailEndpoint describe_local_end(const NicPort& port) const;
  std::set<RailPosition> list_rails_reached_by_siblings(const NicPort& port) const;

  const Settings& settings_;
  const TestKind& kind_;
  const FabricSettings& fabric_;
  const RdmaAddressing& addressing_;
  std::shared_ptr<const FabricKey> key_;
  ListenAddress listening_;
  LeafSource get_leaf_;
  Runner& runner_;
  SessionHost& host_;
  std::uint64_t instance_;
  PeerResolver resolver_;

  std::mutex mutex_;  // never held in a call to the host
  std::condition_variable_any inbound_session_ended_;
  std::string node_;
  std::vector<NicPort> ports_;
  std::vector<RailDescription> descriptions_;  // of those ports
  std::map<NicPort, Rail> rails_;              // never shrinks
  LeafDirectory directory_;

  InboundPeers inbound_peers_;  // last, so that its threads end first
};

}  // namespace dmaready
