#include "benchmarks/rdma/peer/link.h"

#include <algorithm>
#include <expected>
#include <format>
#include <random>
#include <utility>

#include "benchmarks/rdma/traffic_clock.h"
#include "core/base/join.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

constexpr int kProtocolVersion = 2;
// The first half is sent, and the second takes the other end's probes.
constexpr std::size_t kProbeBytes = 2 * 4096;
constexpr int kJoinTries = 2;
// Soft-RoCE retries for ever. The wait is cut into turns, each of which shows that both machines are running,
// so one that stands still for a while uses up only a little of it.
constexpr int kProbeTurns = 8;
constexpr Seconds kProbeTurn{0.2};
// 268 ms. A busy peer's delay should cause no retry, and a lost probe should get several.
constexpr std::uint8_t kAckTimeoutBetweenNodes = 16;

std::uint64_t hash_traffic_settings(const RdmaJob& job) {
  const bool leads = job.end == RdmaEnd::leader;
  const std::string text =
      std::format("{} {} {} {} {} {} {} {} {} {} {}", kProtocolVersion, get_name(job.operation),
                  join_strings(job.sizes, ","), job.queue_pairs, job.depth, job.iterations,
                  job.duration.count(), job.latency, std::ranges::contains(job.modes, RdmaMode::host),
                  includes_direction(job, leads ? RdmaDirection::to_peer : RdmaDirection::from_peer),
                  includes_direction(job, leads ? RdmaDirection::from_peer : RdmaDirection::to_peer));
  std::uint64_t digest = 0xcbf29ce484222325;  // FNV-1a, which no compiler or release changes
  for (const unsigned char letter : text) digest = (digest ^ letter) * 0x100000001b3;
  return digest;
}

bool is_timeout_status(ibv_wc_status status) {
  return status == IBV_WC_RETRY_EXC_ERR || status == IBV_WC_RNR_RETRY_EXC_ERR ||
         status == IBV_WC_RESP_TIMEOUT_ERR || status == IBV_WC_BAD_RESP_ERR;
}

// Either end may be the cause. A queue pair that refuses a request also flushes its own.
bool was_refused(ibv_wc_status status) {
  return status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_OP_ERR || status == IBV_WC_REM_INV_REQ_ERR ||
         status == IBV_WC_WR_FLUSH_ERR;
}

std::ptrdiff_t count_flows(const PeerStatus& turn, FlowState state) {
  return std::ranges::count(turn.flows, state);
}

Problem make_late_probes_problem(std::size_t bytes, std::size_t flows, int turns) {
  return {Status::fail, Reason::fabric_slow,
          std::format("writes of {}, one on each of {} flows, were still arriving after {:.1f} s",
                      format_bytes(bytes), flows, turns * kProbeTurn.count())};
}

}  // namespace

bool includes_direction(const RdmaJob& job, RdmaDirection direction) {
  const auto has = [&job](RdmaDirection one) { return std::ranges::contains(job.directions, one); };
  return has(direction) || (!has(RdmaDirection::to_peer) && !has(RdmaDirection::from_peer));
}

Problem make_protocol_violation(std::string_view what) {
  return {Status::skipped, Reason::peer_left,
          std::format("the other end {}", sanitize_text(replace_invalid_utf8(what.substr(0, 200))))};
}

Attempt<Link> Link::open(const HostRoot& root, const RdmaJob& job, Channel& channel) {
  auto port = open_port(root, job);
  DMAREADY_TRY(port);
  Link link(root, job, channel, std::move(*port));
  auto probes = TestBuffer::allocate_on_host(
      link.port_, kProbeBytes, RegionAccess::get_required_access(RdmaOperation::write, true, true));
  DMAREADY_TRY(probes);
  link.probes_.emplace(std::move(*probes));

  const int flows = std::max(job.queue_pairs, kMinFlows);
  auto connection = open_connection(link.port_, job.queue_pairs * job.depth + flows);
  DMAREADY_TRY(connection);
  link.connection_ = std::move(*connection);
  RegionAccess access =
      RegionAccess::get_required_access(job.operation, includes_direction(job, RdmaDirection::to_peer), true);
  access.remote_write = true;  // for the probes

  std::mt19937_64 dice(Pattern::generate_random().get_seed());
  link.own_ = {.traffic = hash_traffic_settings(job),
               .end = job.end.value(),
               .endpoint = make_endpoint(link.port_),
               .first_packet = static_cast<std::uint32_t>(dice() & kMaxPacketNumber),
               .probes = link.probes_->get_region().get_remote_region(),
               .seed = dice()};
  for (int flow = 0; flow < flows; ++flow) {
    auto pair =
        create_queue_pair(link.port_, link.connection_, flow < job.queue_pairs ? job.depth : 1, access);
    DMAREADY_TRY(pair);
    link.own_.queue_pairs.push_back((*pair)->qp_num);
    link.own_.flow_labels.push_back(1 + dice() % kMaxFlowLabel);  // 0 would leave it to the driver
    link.connection_.senders.push_back(std::move(*pair));
  }
  return link;
}

Attempt<> Link::exchange_hello() {
  auto other = decode_hello(channel_.relay(encode(own_)));
  if (!other)
    return std::unexpected(make_protocol_violation("sent a bad greeting: " + other.error().message));
  if (other->traffic != own_.traffic || other->end == own_.end ||
      other->queue_pairs.size() != own_.queue_pairs.size())
    return std::unexpected(make_protocol_violation("asks for another test, or runs another release"));
  other_ = std::move(*other);
  const Hello& leader = own_.end == RdmaEnd::leader ? own_ : other_;
  seed_ = leader.seed;
  for (const std::uint32_t label : leader.flow_labels) flows_.push_back({label, false});
  auto route = find_route_between(own_.endpoint, other_.endpoint, job_);
  DMAREADY_TRY(route);
  route_ = std::move(*route);
  return {};
}

Attempt<std::optional<PathFault>> Link::join_from(std::size_t& joined) {
  for (; joined < flows_.size(); ++joined) {
    QueuePairPath path{get_route().address,          get_route().mtu,   other_.queue_pairs[joined],
                       other_.endpoint.reads_served, own_.first_packet, other_.first_packet,
                       kAckTimeoutBetweenNodes};
    path.address.grh.flow_label = flows_[joined].label;
    const auto done = join_queue_pair(port_, connection_.senders[joined].get(), path);
    if (done) continue;
    const auto problem = find_path_problem(done.error(), get_route(), root_, job_);
    if (!problem) return std::unexpected(done.error().problem);
    return PathFault{problem->reason, problem->message};
  }
  return std::nullopt;
}

Attempt<> Link::connect() {
  DMAREADY_TRY(exchange_hello());
  std::size_t joined = 0;
  for (int tries = 1;; ++tries) {
    const auto fault = join_from(joined);
    DMAREADY_TRY(fault);
    const PeerStatus own{.fault = *fault};
    auto other = exchange_unchecked(own);
    DMAREADY_TRY(other);
    if (!own.fault && !other->fault) return {};
    if (tries == kJoinTries) DMAREADY_TRY(merge_statuses(own, std::move(*other)));
  }
}

Attempt<PeerStatus> Link::exchange_unchecked(const PeerStatus& own) {
  auto other = decode_turn(channel_.relay(encode(own)));
  if (!other) return std::unexpected(make_protocol_violation("sent a bad message: " + other.error().message));
  if (other->flows.size() != own.flows.size())
    return std::unexpected(make_protocol_violation("is out of step"));
  return std::move(*other);
}

Attempt<PeerStatus> Link::merge_statuses(const PeerStatus& own, PeerStatus other) {
  if (!own.fault && !other.fault) return other;
  // Wrong data matters most, and a missing route explains the silence at the other end.
  const auto weight = [](const PeerStatus& turn) {
    if (!turn.fault) return 0;
    return turn.fault->reason == Reason::corrupt_in_transit ? 3
           : turn.fault->reason == Reason::no_route         ? 2
                                                            : 1;
  };
  const bool mine = weight(own) != weight(other) ? weight(own) > weight(other) : own_.end == RdmaEnd::leader;
  const PathFault& fault = mine ? own.fault.value() : other.fault.value();
  return std::unexpected(Problem{Status::fail, fault.reason, fault.message});
}

Attempt<PeerStatus> Link::exchange(const PeerStatus& own) {
  return exchange_unchecked(own).and_then(
      [&](PeerStatus other) { return merge_statuses(own, std::move(other)); });
}

PathFault Link::make_path_fault(const std::string& completion) const {
  return {Reason::traffic_refused, std::format("a request {} got {}", describe_direction(true), completion)};
}

Attempt<PathFault> Link::classify_path_fault(const Sender& sender, const Problem& problem) const {
  const ibv_wc_status status = sender.get_error().value_or(IBV_WC_GENERAL_ERR);
  if (was_refused(status)) return make_path_fault(problem.message);
  if (!is_timeout_status(status)) return std::unexpected(problem);
  return PathFault{Reason::packet_loss, std::format("single packets passed, but under load {} got {}",
                                                    get_route().here, problem.message)};
}

Attempt<PeerStatus> Link::poll_probes(Sender& sender) {
  PeerStatus own{.flows = std::vector(flows_.size(), FlowState::pending)};
  const TrafficClock clock;
  for (bool late = false; !late && count_flows(own, FlowState::pending) != 0;
       sender.sleep_between_polls({})) {
    late = clock.get_elapsed() >= kProbeTurn;
    const auto polled = sender.poll();
    if (!polled && !sender.get_error()) return std::unexpected(polled.error());
    for (std::size_t flow = 0; flow < flows_.size(); ++flow) {
      const auto error = sender.get_error(flow);
      if (error || sender.count_in_flight(flow) == 0)
        own.flows[flow] = error ? FlowState::failed : FlowState::passed;
      if (!error || is_timeout_status(*error)) continue;
      const std::string message =
          std::format("completion status {}, {}", static_cast<int>(*error), ibv_wc_status_str(*error));
      if (!was_refused(*error))
        return std::unexpected(Problem{Status::fail, Reason::completion_error, message});
      own.fault = make_path_fault(message);
      return own;
    }
  }
  return own;
}

Attempt<> Link::probe(std::size_t bytes, Reason if_none_arrives) {
  Sender sender(connection_, SlotLayout(bytes, 1), RdmaOperation::write, probes_.value().get_region(),
                other_.probes);
  for (std::size_t flow = 0; flow < flows_.size(); ++flow)
    DMAREADY_TRY(sender.post(flow, 1, {}, {.offset = kProbeBytes / 2}));
  std::ptrdiff_t passed = 0;
  int last_turn = kProbeTurns;
  for (int turn = 1;; ++turn) {
    const auto own = poll_probes(sender);
    DMAREADY_TRY(own);
    const auto other = exchange(*own);
    DMAREADY_TRY(other);
    // Probes that trickle in are not lost, so the wait goes on for one more.
    const auto before =
        std::exchange(passed, count_flows(*own, FlowState::passed) + count_flows(*other, FlowState::passed));
    if (turn > 1 && passed > before) {
      if (turn > kProbeTurns) return std::unexpected(make_late_probes_problem(bytes, flows_.size(), turn));
      last_turn = turn + kProbeTurns;
    }
    if (turn < last_turn &&
        count_flows(*own, FlowState::pending) + count_flows(*other, FlowState::pending) != 0)
      continue;
    for (std::size_t flow = 0; flow < flows_.size(); ++flow)
      flows_[flow].passed = own->flows[flow] == FlowState::passed && other->flows[flow] == FlowState::passed;
    if (std::ranges::all_of(flows_, &Flow::passed)) return {};
    return std::unexpected(make_lost_probes_problem(bytes, if_none_arrives, *own, *other));
  }
}

Problem Link::make_lost_probes_problem(std::size_t bytes, Reason if_none_arrives, const PeerStatus& own,
                                       const PeerStatus& other) const {
  const bool leads = own_.end == RdmaEnd::leader;
  const auto lost = [&](const PeerStatus& turn) {
    return std::ssize(flows_) - count_flows(turn, FlowState::passed);
  };
  std::string message = std::format(
      "a write of {} went unanswered on {} of {} flows {}, and on {} the other way", format_bytes(bytes),
      lost(leads ? own : other), flows_.size(), describe_direction(leads), lost(leads ? other : own));
  if (if_none_arrives == Reason::long_packets_dropped) message += "; short ones passed on all";
  const auto [lower, higher] = std::minmax(own_.endpoint.pkey, other_.endpoint.pkey);
  if (((lower ^ higher) & ~PartitionKey::kFullMember) != 0 ||
      (lower != 0 && higher < PartitionKey::kFullMember))
    message += std::format("; the P_Keys are {:#06x} and {:#06x}, which cannot talk", lower, higher);
  const bool some = std::ranges::any_of(flows_, &Flow::passed);
  return {Status::fail, some ? Reason::some_paths_fail : if_none_arrives, std::move(message)};
}

Attempt<std::optional<PathFault>> Link::flush(const Buffer& destination, std::size_t offset) {
  if (destination.staging.empty()) return std::nullopt;
  Sender sender(connection_, SlotLayout(1, 1), RdmaOperation::write, destination.region, other_.probes,
                kSilenceBetweenNodes);
  Attempt<> flushed;
  for (int lane = 0; lane < job_.queue_pairs && flushed; ++lane)
    flushed = sender.post(lane, 1, {.offset = offset}, {.offset = kProbeBytes / 2});
  if (flushed) flushed = sender.drain();
  if (flushed) return std::nullopt;
  return classify_path_fault(sender, flushed.error()).transform([](PathFault fault) {
    return std::optional(std::move(fault));
  });
}

std::string Link::describe_direction(bool outward) const {
  return std::format("from {} to {}", outward ? get_route().here : get_route().there,
                     outward ? get_route().there : get_route().here);
}

std::optional<Problem> Link::find_unequal_mtus() const {
  if (own_.endpoint.mtu == other_.endpoint.mtu) return std::nullopt;
  return Problem{
      Status::warn, Reason::mtu_unequal,
      std::format("the RDMA MTU is {} here and {} at the other end", convert_mtu_to_bytes(own_.endpoint.mtu),
                  convert_mtu_to_bytes(other_.endpoint.mtu))};
}

}  // namespace dmaready
