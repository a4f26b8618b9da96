#include "daemon/transfers/fabric/messages.h"

#include <format>

#include "core/base/json.h"
#include "core/base/text.h"

namespace dmaready {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PeerAddress, host, port)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RailSpeed, port, host)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RailStatus, health, passed_ago, searching, flaky, corrupt_peers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RailPosition, index, rails)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RailEndpoint, instance, node, leaf, news, speed, place, address, lid, mtu)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SessionCriteria, purpose, least, reach, rank)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SessionRequest, wish, from, port, rails, rail)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SessionResponse, refusal, detail, from, other_ranks, mates)

namespace {

constexpr std::size_t kMaxPeerTextLength = 253;

void sanitize_peer_text(std::string& text) {
  text = sanitize_text(replace_invalid_utf8(text.substr(0, kMaxPeerTextLength)));
}

template <class Message>
Result<Message> decode_from_peer(std::string_view line) try {
  auto message = parse_json(line).get<Message>();
  sanitize_peer_text(message.from.node);
  sanitize_peer_text(message.from.leaf);
  sanitize_peer_text(message.from.address);
  return message;
} catch (const std::exception& error) {
  return make_error("the message is malformed: {:.200}", sanitize_text(error.what()));
}

}  // namespace

std::optional<std::string> find_group_to_join(const SessionCriteria& wish, const RailEndpoint& asker) {
  // No leaf's name has a space.
  if (wish.purpose == Purpose::stranded) return std::format("stranded {}", asker.place.index);
  return wish.purpose == Purpose::introduce ? std::optional(asker.leaf) : std::nullopt;
}

std::string encode(const SessionRequest& request) { return to_text(request); }
std::string encode(const SessionResponse& response) { return to_text(response); }

Result<SessionRequest> decode_session_request(std::string_view line) {
  auto request = decode_from_peer<SessionRequest>(line);
  if (request && (request->rails.size() > kMaxRails || request->rail >= request->rails.size()))
    return make_error("the request names no rail, or lists more than {}", kMaxRails);
  return request;
}

Result<SessionResponse> decode_session_response(std::string_view line) {
  auto response = decode_from_peer<SessionResponse>(line);
  if (!response) return response;
  if (response->other_ranks.size() > kMaxRails)
    return make_error("other_ranks has {} entries; the maximum is {}", response->other_ranks.size(),
                      kMaxRails);
  if (response->mates.size() > LeafDirectory::kMaxLeafPeers)
    return make_error("mates has {} entries; the maximum is {}", response->mates.size(),
                      LeafDirectory::kMaxLeafPeers);
  sanitize_peer_text(response->detail);
  return response;
}

}  // namespace dmaready
