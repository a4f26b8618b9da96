#include "daemon/transfers/rdma/bench_request.h"

#include <algorithm>
#include <bit>

#include "core/base/json.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

constexpr std::size_t kMaxServedRuns = 128;
constexpr std::size_t kMaxServedSizes = 32;
constexpr std::uint64_t kMaxServedLap = 256 << 20;
constexpr int kMaxServedRounds = 99;
constexpr int kMaxServedQueuePairs = 1024;
constexpr std::int64_t kMaxServedInFlight = 1 << 17;
constexpr std::uint64_t kMaxServedIterations = 1'000'000'000;
constexpr std::uint64_t kMaxServedLatencies = 10'000'000;

std::string parse_bounded_text(const Json& in, std::size_t longest = 128) {
  return sanitize_text(replace_invalid_utf8(in.get<std::string>().substr(0, longest)));
}

bool is_well_formed(const RdmaJob& job) {
  const auto distinct = [](const auto& list) {
    return !list.empty() && std::set(list.begin(), list.end()).size() == list.size();
  };
  const auto crosses = [](RdmaDirection way) {
    return way == RdmaDirection::to_peer || way == RdmaDirection::from_peer;
  };
  const int traffic_class = job.addressing.traffic_class.value_or(0);
  return distinct(job.modes) && distinct(job.directions) && std::ranges::all_of(job.directions, crosses) &&
         !job.sizes.empty() && std::ranges::min(job.sizes) > 0 && job.queue_pairs > 0 && job.depth > 0 &&
         job.duration >= Seconds::zero() && (!job.latency || (job.iterations > 0 && job.queue_pairs == 1)) &&
         (job.mtu == 0 ||
          (job.mtu >= 256 && job.mtu <= 4096 && std::has_single_bit(static_cast<unsigned>(job.mtu)))) &&
         traffic_class >= 0 && traffic_class <= 255;
}

Result<> check_server_limits(const BenchRequest& request) {
  const RdmaJob& job = request.job;
  const auto is_a_rail = [&request](std::size_t rail) { return rail < request.rails.size(); };
  if (!is_well_formed(job) || !std::ranges::all_of(request.runs, is_a_rail))
    return make_error("the request is malformed");
  if (std::max(request.runs.size(), request.rails.size()) > kMaxServedRuns)
    return make_error("a server takes at most {} pairs of a GPU and a port", kMaxServedRuns);
  if (job.sizes.size() > kMaxServedSizes)
    return make_error("a server takes at most {} sizes", kMaxServedSizes);
  if (job.queue_pairs > kMaxServedQueuePairs ||
      std::int64_t{job.queue_pairs} * job.depth > kMaxServedInFlight) {
    return make_error("a server takes at most {} for --qp, and {} for --qp times --tx-depth",
                      kMaxServedQueuePairs, kMaxServedInFlight);
  }
  if (std::ranges::max(job.sizes) > kMaxServedLap / job.queue_pairs)
    return make_error("a server takes at most {} for --size times --qp", format_bytes(kMaxServedLap));
  if (const auto maximum = job.latency ? kMaxServedLatencies : kMaxServedIterations; job.iterations > maximum)
    return make_error("a server takes at most {} --iters", maximum);
  const std::size_t memories =
      std::min<std::size_t>(job.modes.size(), 1 + std::ranges::count(job.modes, RdmaMode::host));
  if (job.duration * job.sizes.size() * job.directions.size() * memories > kMaxServedRun)
    return make_error(
        "a server takes at most {:g} s for --duration, over all sizes, directions and kinds of memory",
        kMaxServedRun.count());
  return {};
}

}  // namespace

std::string encode(const BenchRequest& request) {
  return to_text({{"job", request.job},
                  {"hostname", request.hostname},
                  {"boot_id", request.boot_id},
                  {"rails", request.rails},
                  {"runs", request.runs},
                  {"named_nic", request.named_nic},
                  {"server_nic", request.server_nic},
                  {"acceptance_rounds", request.acceptance_rounds},
                  {"claimed", request.claimed}});
}

Result<BenchRequest> decode_bench_request(std::string_view line) try {
  const Json in = parse_json(line);
  BenchRequest request{in.at("job").get<RdmaJob>(),
                       parse_bounded_text(in.at("hostname")),
                       parse_bounded_text(in.at("boot_id")),
                       in.at("rails").get<std::vector<RailDescription>>(),
                       in.at("runs").get<std::vector<std::size_t>>(),
                       in.at("named_nic").get<bool>(),
                       parse_bounded_text(in.at("server_nic")),
                       std::clamp(in.value("acceptance_rounds", 0), 0, kMaxServedRounds),
                       in.at("claimed").get<std::set<std::string>>()};
  DMAREADY_TRY(check_server_limits(request));
  return request;
} catch (const std::exception& error) {
  return make_error("the request is malformed: {}", parse_bounded_text(error.what(), 200));
}

std::string encode(const BenchOffer& offer) {
  return to_text({{"refusal", offer.refusal},
                  {"hostname", offer.hostname},
                  {"same_node", offer.same_node},
                  {"narrowed", offer.narrowed},
                  {"ports", offer.ports}});
}

Result<BenchOffer> decode_bench_offer(std::string_view line) try {
  const Json in = parse_json(line);
  BenchOffer offer{parse_bounded_text(in.at("refusal"), 400), parse_bounded_text(in.at("hostname")),
                   in.at("same_node").get<bool>(), in.at("narrowed").get<bool>()};
  for (const Json& port : in.at("ports").get_ref<const Json::array_t&>())
    offer.ports.push_back(parse_bounded_text(port));
  return offer;
} catch (const std::exception& error) {
  return make_error("the answer is malformed: {}", parse_bounded_text(error.what(), 200));
}

}  // namespace dmaready
