#include "benchmarks/rdma/peer/messages.h"

#include <algorithm>
#include <limits>

#include "core/base/json.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

constexpr std::size_t kMaxFaultMessageLength = 600;
constexpr std::size_t kMaxGids = 16;
constexpr double kMaxNicRate = 1e13;

// nlohmann would cut a number down to fit its type.
template <class Number>
Number parse_whole_number(const Json& in, Number minimum = 0,
                          Number maximum = std::numeric_limits<Number>::max()) {
  if (!in.is_number_unsigned() || in.get<std::uint64_t>() < static_cast<std::uint64_t>(minimum) ||
      in.get<std::uint64_t>() > static_cast<std::uint64_t>(maximum))
    throw std::invalid_argument("a number is out of range");
  return in.get<Number>();
}

std::vector<std::uint32_t> parse_whole_numbers(const Json& in, std::uint32_t maximum) {
  std::vector<std::uint32_t> numbers;
  for (const Json& one : in.get_ref<const Json::array_t&>())
    numbers.push_back(parse_whole_number(one, 0U, maximum));
  return numbers;
}

Json serialize_endpoint(RemoteRegion region) { return {{"address", region.address}, {"key", region.key}}; }

RemoteRegion parse_region(const Json& in) {
  return {parse_whole_number<std::uint64_t>(in.at("address")),
          parse_whole_number<std::uint32_t>(in.at("key"))};
}

Json serialize_endpoint(const Endpoint& endpoint) {
  Json gids = Json::array();
  for (const PortGid& gid : endpoint.gids) gids.push_back({{"bytes", gid.bytes}, {"rank", gid.rank}});
  return {
      {"roce", endpoint.roce}, {"global", endpoint.global}, {"lid", endpoint.lid},           {"gids", gids},
      {"mtu", endpoint.mtu},   {"pkey", endpoint.pkey},     {"reads", endpoint.reads_served}};
}

Endpoint parse_endpoint(const Json& in) {
  Endpoint endpoint{
      .roce = in.at("roce").get<bool>(),
      .global = in.at("global").get<bool>(),
      .lid = parse_whole_number<std::uint16_t>(in.at("lid")),
      .mtu = static_cast<ibv_mtu>(parse_whole_number<int>(in.at("mtu"), IBV_MTU_256, IBV_MTU_4096)),
      .pkey = parse_whole_number<std::uint16_t>(in.at("pkey")),
      .reads_served = parse_whole_number<int>(in.at("reads"))};
  for (const Json& gid : in.at("gids").get_ref<const Json::array_t&>()) {
    const auto bytes = parse_whole_numbers(gid.at("bytes"), 255);
    PortGid& added = endpoint.gids.emplace_back(PortGid{.rank = parse_whole_number<int>(gid.at("rank"), 1)});
    if (bytes.size() != added.bytes.size() || endpoint.gids.size() > kMaxGids)
      throw std::invalid_argument("the GIDs are malformed");
    std::ranges::copy(bytes, added.bytes.begin());
    // Traffic goes to one port, never to a group.
    const bool ipv4 = compute_gid_rank(added.bytes, false, true) == 3;
    if (added.bytes[0] == 0xff || (ipv4 && added.bytes[12] >= 224))
      throw std::invalid_argument("a GID is multicast");
  }
  return endpoint;
}

PathFault parse_fault(const Json& in) {
  using enum Reason;
  const auto reason = in.at("reason").get<Reason>();
  if (reason != no_route && reason != no_answer && reason != packet_loss && reason != corrupt_in_transit &&
      reason != traffic_refused)
    throw std::invalid_argument("the reason is not one of a path");
  return {reason, sanitize_text(replace_invalid_utf8(
                      in.at("message").get<std::string>().substr(0, kMaxFaultMessageLength)))};
}

// Only what was timed: the rest of the measurements describe this end.
TrafficResult parse_traffic_result(const Json& in) {
  const auto all = in.at("figures").get<RdmaDetails>();
  const auto rate = in.at("bytes_per_second").get<double>();
  for (const auto figure : {std::optional(rate), all.peak_bytes_per_second, all.messages_per_second}) {
    if (figure && (*figure <= 0 || *figure > kMaxNicRate))
      throw std::invalid_argument("a rate is out of range");
  }
  return {rate,
          {.iterations = all.iterations,
           .depth_used = all.depth_used,
           .messages_per_second = all.messages_per_second,
           .peak_bytes_per_second = all.peak_bytes_per_second,
           .spread = all.spread,
           .windows = all.windows,
           .latency_min = all.latency_min,
           .latency_median = all.latency_median,
           .latency_mean = all.latency_mean,
           .latency_p99 = all.latency_p99,
           .latency_max = all.latency_max}};
}

std::string dump_ascii(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace

std::string encode(const Hello& hello) {
  return dump_ascii({{"traffic", hello.traffic},
                     {"end", hello.end},
                     {"endpoint", serialize_endpoint(hello.endpoint)},
                     {"queue_pairs", hello.queue_pairs},
                     {"first_packet", hello.first_packet},
                     {"probes", serialize_endpoint(hello.probes)},
                     {"flow_labels", hello.flow_labels},
                     {"seed", hello.seed}});
}

Result<Hello> decode_hello(std::string_view text) try {
  const Json in = parse_json(text);
  Hello hello{parse_whole_number<std::uint64_t>(in.at("traffic")),
              in.at("end").get<RdmaEnd>(),
              parse_endpoint(in.at("endpoint")),
              parse_whole_numbers(in.at("queue_pairs"), kMaxPacketNumber),
              parse_whole_number(in.at("first_packet"), 0U, kMaxPacketNumber),
              parse_region(in.at("probes")),
              parse_whole_numbers(in.at("flow_labels"), kMaxFlowLabel),
              parse_whole_number<std::uint64_t>(in.at("seed"))};
  if (hello.flow_labels.size() != hello.queue_pairs.size())
    return make_error("each queue pair needs a label");
  return hello;
} catch (const std::exception& error) {
  return make_error("{}", error.what());
}

std::string encode(const PeerStatus& turn) {
  Json out = Json::object();
  if (turn.fault) out["fault"] = {{"reason", turn.fault->reason}, {"message", turn.fault->message}};
  if (!turn.flows.empty()) out["flows"] = turn.flows;
  if (turn.region) out["region"] = serialize_endpoint(*turn.region);
  if (turn.on_gpu) out["on_gpu"] = true;
  if (turn.message_bytes != 0) out["message_bytes"] = turn.message_bytes;
  if (turn.timed)
    out["timed"] = {{"bytes_per_second", turn.timed->bytes_per_second}, {"figures", turn.timed->figures}};
  if (turn.more) out["more"] = true;
  if (turn.sequence_errors != 0) out["sequence_errors"] = turn.sequence_errors;
  return dump_ascii(out);
}

Result<PeerStatus> decode_turn(std::string_view text) try {
  const Json in = parse_json(text);
  PeerStatus turn{.flows = in.value("flows", std::vector<FlowState>()),
                  .on_gpu = in.value("on_gpu", false),
                  .more = in.value("more", false)};
  if (in.contains("fault")) turn.fault = parse_fault(in["fault"]);
  if (in.contains("region")) turn.region = parse_region(in["region"]);
  if (in.contains("message_bytes"))
    turn.message_bytes = parse_whole_number<std::uint64_t>(in["message_bytes"]);
  if (in.contains("timed")) turn.timed = parse_traffic_result(in["timed"]);
  if (in.contains("sequence_errors"))
    turn.sequence_errors = parse_whole_number<std::uint64_t>(in["sequence_errors"]);
  return turn;
} catch (const std::exception& error) {
  return make_error("{}", error.what());
}

}  // namespace dmaready
