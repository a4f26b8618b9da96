#pragma once

// What two daemons say before their workers start: one request, and one response.

#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "daemon/transfers/fabric/floors.h"
#include "daemon/transfers/fabric/peers.h"
#include "daemon/transfers/rdma/rail_match.h"

namespace dmaready {

// Changes whenever these messages or the workers' do.
inline constexpr std::string_view kFabricProtocol = "dmaready-fabric/1";
inline constexpr std::size_t kMaxRails = 128;

// What a rail's latest sessions say of it, from worst to best.
enum class RailHealth { blamed, troubled, untested, degraded, passed };
DMAREADY_NAMES(RailHealth, "blamed", "troubled", "untested", "degraded", "passed")

struct RailStatus {
  RailHealth health = RailHealth::untested;
  std::optional<Seconds> passed_ago;  // none if it has not passed since its trouble began
  bool searching = false;             // it has more sessions to try, so its news may yet change
  bool flaky = false;                 // it has lately failed and then passed with one peer
  std::size_t corrupt_peers = 0;      // with which data has arrived wrong
};

// Where a rail stands in its node's list. A match by order rests on this.
struct RailPosition {
  std::size_t index = 0;
  std::size_t rails = 0;

  std::strong_ordering operator<=>(const RailPosition&) const = default;
  bool operator==(const RailPosition&) const = default;
};

// One end of a rail, as it describes itself.
struct RailEndpoint {
  std::uint64_t instance = 0;  // tells daemons apart, whatever their names and addresses
  std::string node;
  std::string leaf;
  RailStatus news;
  RailSpeed speed;
  RailPosition place;
  std::string address;    // its GID
  std::uint16_t lid = 0;  // on InfiniBand
  int mtu = 0;            // of its interface, on RoCE
};

enum class Purpose {
  routine,
  witness,    // a session about the asker's own trouble, so a failure is not held against the other end
  ally,       // the same, between two ports that may be on one side of a split in the fabric
  news,       // no session
  introduce,  // no session; see LeafDirectory
  stranded,   // the same, for the ports that reach no witness
};
DMAREADY_NAMES(Purpose, "routine", "witness", "ally", "news", "introduce", "stranded")

// Whether the two ends are on one leaf. An end that does not know its own counts as far.
enum class Reach { any, near, far };
DMAREADY_NAMES(Reach, "any", "near", "far")

// What the asker wants of a peer.
struct SessionCriteria {
  Purpose purpose = Purpose::routine;
  RailHealth least = RailHealth::blamed;
  Reach reach = Reach::any;
  std::optional<int> rank;  // one of a response's other_ranks, in place of the rail that matches

  bool is_session() const { return purpose <= Purpose::ally; }
  bool operator==(const SessionCriteria&) const = default;
};

// Why there was no session, from least to most telling. None is evidence against a rail.
enum class Refusal { self, unreachable, rejected, no_rail, unfit, job, left, occupied };
DMAREADY_NAMES(Refusal, "self", "unreachable", "rejected", "no_rail", "unfit", "job", "left", "occupied")

struct SessionRequest {
  SessionCriteria wish;
  RailEndpoint from;
  std::uint16_t port = 0;  // on which the asker's daemon listens
  std::vector<RailDescription> rails;
  std::size_t rail = 0;  // among them
};

struct SessionResponse {
  std::optional<Refusal> refusal;
  std::string detail;  // of the refusal
  RailEndpoint from;
  std::vector<int> other_ranks;  // see RailChoice
  std::vector<PeerAddress> mates;
};

// The name in a LeafDirectory under which the asker introduces itself, if that is its wish.
std::optional<std::string> find_group_to_join(const SessionCriteria& wish, const RailEndpoint& asker);

std::string encode(const SessionRequest& request);
std::string encode(const SessionResponse& response);
// Text in the result is short and printable.
Result<SessionRequest> decode_session_request(std::string_view line);
Result<SessionResponse> decode_session_response(std::string_view line);

}  // namespace dmaready
