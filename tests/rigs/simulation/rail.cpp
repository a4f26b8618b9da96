#include "tests/rigs/simulation/rail.h"

#include <algorithm>
#include <format>
#include <stdexcept>

#include "core/base/backoff.h"

namespace dmaready {
namespace {

constexpr Seconds kInterval{900};
constexpr Seconds kRetryInterval{30};

// The port's number stands for the node.
PeerAddress address_of(std::size_t node) { return {"simulated", static_cast<std::uint16_t>(node)}; }

Measured as_measured(const std::optional<Problem>& problem, const std::string& peer) {
  Measured measured;
  if (problem && problem->status == Status::fail) {
    measured.observations = {{.problem = problem, .peer = peer}};
    return measured;
  }
  for (const auto direction : {RdmaDirection::to_peer, RdmaDirection::from_peer})
    measured.observations.push_back({.mode = RdmaMode::dmabuf,
                                     .direction = direction,
                                     .measurement = Measurement{48e9},
                                     .problem = problem,
                                     .peer = peer});
  return measured;
}

}  // namespace

std::optional<Blame> SimulatedRail::Port::blame() const {
  for (const Observation& observation : result.value_or(Observations())) {
    if (observation.blame) return observation.blame;
  }
  return std::nullopt;
}

bool SimulatedRail::Port::passes() const {
  return result && result->front().measurement && result->front().is_working();
}

SimulatedRail::SimulatedRail(Shape shape, std::uint32_t seed) : random(seed), shape_(shape) {
  std::vector<PeerAddress> addresses;
  for (std::size_t node = 0; node < shape.nodes; ++node) {
    const std::string leaf = shape.knows_leaves ? std::format("leaf{}", leaf_of(node)) : "";
    ports.push_back({{leaf, compute_stable_hash(std::format("node{} {}", node, seed)), 3 * kInterval}});
    addresses.push_back(address_of(node));
    if (shape.dual_stack) addresses.push_back({"also", address_of(node).port});
  }
  for (std::size_t dead = 0; dead < shape.dead_entries; ++dead)
    addresses.push_back(address_of(shape.nodes + dead));
  peers_ = std::make_shared<const PeerList>(std::move(addresses));
}

void SimulatedRail::after(Seconds delay, std::function<void()> action) {
  events_.emplace(now_ + delay, std::move(action));
}

void SimulatedRail::sweep() {
  for (std::size_t node = 0; node < ports.size(); ++node) {
    ports[node].requests = ports[node].sessions = 0;
    after({}, [this, node] { begin(node); });
  }
  run();
}

void SimulatedRail::retest(std::size_t node, std::optional<std::size_t> peer) {
  ports[node].with_named_peer.reset();
  begin(node, peer ? std::vector{address_of(*peer)} : std::vector<PeerAddress>());
  run();
}

void SimulatedRail::live(Seconds length) {
  if (!std::exchange(lives_, true)) {
    for (std::size_t node = 0; node < ports.size(); ++node)
      plan(node, kInterval * std::uniform_real_distribution()(random));
  }
  run(now_ + length);
}

void SimulatedRail::plan(std::size_t node, Seconds wait) {
  const auto plan = ++ports[node].plan;
  if (!lives_) return;
  after(wait, [this, node, plan] {
    if (ports[node].plan == plan && !ports[node].in_round) begin(node);
  });
}

void SimulatedRail::run(std::optional<Uptime> until) {
  began_ = now_;
  while (!events_.empty() && events_.begin()->first <= until.value_or(Uptime::max())) {
    const auto event = events_.extract(events_.begin());
    now_ = event.key();
    if (!until && now_ - began_ > kInterval) throw std::runtime_error("the fleet never falls quiet");
    event.mapped()();
  }
  now_ = until.value_or(began_ + kInterval);
}

void SimulatedRail::begin(std::size_t node, std::vector<PeerAddress> named) {
  Port& port = ports[node];
  port.woken = port.in_round;
  if (port.in_round) return;
  if (port.busy) return plan(node, kRetryInterval);
  port.in_round = true;
  port.inquiry.recall(port.past);
  port.inquiry.begin(peers_, std::move(named), now_);
  step(node);
}

void SimulatedRail::step(std::size_t node) {
  Port& port = ports[node];
  const auto turn = ++port.turn;
  if (!port.in_round || port.held || port.waits) return;
  if (port.busy) return end(node, port.inquiry.abandon({{Status::skipped, Reason::gpu_busy, "a job"}}, now_));
  std::visit(Overloaded{[&](const Round& round) { end(node, round); },
                        [&](const Ask& expected) { ask(node, expected); },
                        [&](const Ping& expected) { ping(node, expected); },
                        [&](AskLoopback) { run_loopback(node); },
                        [&](const Wait& wait) {
                          events_.emplace(wait.until, [this, node, turn] {
                            if (ports[node].turn == turn) step(node);
                          });
                        }},
             port.inquiry.next(now_));
}

void SimulatedRail::end(std::size_t node, const Round& round) {
  Port& port = ports[node];
  port.in_round = false;
  port.deferral.reset();
  if (round.with_named_peer) port.with_named_peer = round.with_named_peer;
  std::erase_if(port.corruption, [&round](const Observation& observation) {
    return is_excused(observation, round.corrupting_peers);
  });
  if (const auto* measured = std::get_if<Measured>(&round.outcome)) {
    port.result = measured->observations;
    std::ranges::copy_if(measured->observations, std::back_inserter(port.corruption), is_corrupt);
    if (std::ranges::none_of(measured->observations, marks_port_faulty)) {
      port.condemned_at.reset();
    } else if (!port.condemned_at) {
      port.condemned_at = now_;
      port.was_condemned = true;
    }
  } else {
    port.deferral = std::get<Deferral>(round.outcome);
  }
  port.past = rail_past(port.result.value_or(Observations()), now_, port.corruption);
  port.inquiry.recall(port.past);

  port.bad_rounds = !port.deferral && port.passes() ? 0 : port.bad_rounds + 1;
  const Seconds wait = compute_retry_delay(port.bad_rounds, kRetryInterval, kInterval);
  plan(node, wait * std::uniform_real_distribution(0.9, 1.1)(random));
  if (port.woken) begin(node);
}

RailEndpoint SimulatedRail::end_of(std::size_t node) const {
  const Inquiry& inquiry = ports[node].inquiry;
  return {node + 1,
          std::format("node{}", node),
          inquiry.leaf(),
          inquiry.news(now_),
          {},
          {0, kRails},
          std::to_string(node),
          static_cast<std::uint16_t>(shape_.infiniband ? node + 1 : 0)};
}

void SimulatedRail::ask(std::size_t node, const Ask& ask) {
  const bool is_dead = ask.to.port >= ports.size();
  (is_dead ? ports[node].waits : ports[node].held) = true;
  after(is_dead ? kDeadTime : kAskTime, [this, node, ask, is_dead] {
    const std::size_t peer = ask.to.port;
    ++ports[node].requests;
    const SessionResponse response = respond(peer, node, ask.wish);
    if (!response.refusal && ask.wish.is_session()) return meet(node, ask.to, ask.wish, response);
    (is_dead ? ports[node].waits : ports[node].held) = false;
    ports[node].inquiry.answered(ask, response, now_);
    step(node);
  });
}

// No simulated fault is inside a node, so every loopback passes.
void SimulatedRail::run_loopback(std::size_t node) {
  ports[node].held = true;
  after(kPassTime, [this, node] {
    ports[node].held = false;
    ports[node].inquiry.looped_back(as_measured(std::nullopt, ""));
    step(node);
  });
}

void SimulatedRail::ping(std::size_t node, const Ping& ping) {
  ports[node].waits = true;
  after(kPingTime, [this, node, ping] {
    std::set<std::string> answered;
    const RailEndpoint own = end_of(node);
    for (const PingTarget& target : ping.targets_from({own.address, own.lid})) {
      const std::size_t other = std::stoul(target.address);
      const auto problem = other == node ? std::nullopt : problem_between(node, other, {});
      if (shape_.pings && (!problem || problem->reason != Reason::no_answer)) answered.insert(target.address);
    }
    ports[node].waits = false;
    ports[node].inquiry.pinged(answered);
    step(node);
  });
}

SessionResponse SimulatedRail::respond(std::size_t node, std::size_t asker, const SessionCriteria& wish) {
  if (node >= ports.size()) return {.refusal = Refusal::unreachable};
  Port& port = ports[node];
  ++port.requests;
  const std::string& leaf = ports[asker].inquiry.leaf();
  SessionResponse response{.from = end_of(node)};
  // The asker's own count picks the rail.
  response.from.place.index = ports[asker].rank;
  if (const auto group = find_group_to_join(wish, end_of(asker))) {
    response.mates = port.directory.introduce(*group, address_of(asker));
  } else if (node == asker) {
    response = {.refusal = Refusal::self};
  } else if (wish.is_session()) {
    if (port.busy) response.refusal = Refusal::job;
    if (port.held) response.refusal = Refusal::occupied;
    if (port.inquiry.is_unfit(wish, leaf, now_)) response.refusal = Refusal::unfit;
  }
  for (std::size_t rank = 1; shape_.matched_by_rank && rank < kRails; ++rank)
    response.other_ranks.push_back(static_cast<int>(rank));
  return response;
}

void SimulatedRail::meet(std::size_t node, const PeerAddress& address, const SessionCriteria& wish,
                         const SessionResponse& response) {
  const std::size_t peer = address.port;
  const auto problem = problem_between(node, peer, wish);
  // A session with one of the peer's other rails leaves this one free.
  const bool on_this_rail = !wish.rank;
  if (wish.rank) ports[node].other_rails_tried.insert(*wish.rank);
  ports[peer].held = ports[peer].held || on_this_rail;
  const RailEndpoint asker = end_of(node);
  after(problem && problem->status == Status::fail ? kFailTime : kPassTime, [=, this] {
    const bool stayed = !ports[node].busy && !ports[peer].busy;
    ports[node].held = false;
    ++ports[node].sessions;
    if (stayed) {
      Trial trial{address, response.from,        wish,
                  true,    response.other_ranks, as_measured(problem, response.from.node),
                  now_};
      ports[node].inquiry.met(std::move(trial));
    } else {
      ports[node].inquiry.answered({address, wish}, {.refusal = Refusal::left}, now_);
    }
    if (on_this_rail) {
      ports[peer].held = false;
      ++ports[peer].sessions;
      Trial trial{{address.host, address_of(node).port}, asker, wish, false, {},
                  as_measured(problem, asker.node),      now_};
      trial.peer.place.index = ports[peer].rank;
      if (stayed && ports[peer].inquiry.met(std::move(trial))) {
        begin(peer);
      } else {
        step(peer);
      }
    }
    step(node);
  });
}

std::optional<Problem> SimulatedRail::problem_between(std::size_t one, std::size_t other,
                                                      const SessionCriteria& wish) {
  const auto has = [&](Fault fault) { return ports[one].fault == fault || ports[other].fault == fault; };
  const auto fails = [](Reason reason) { return Problem{Status::fail, reason, "simulated"}; };
  const bool on_bad_path =
      std::ranges::contains(bad_paths, std::pair(std::min(one, other), std::max(one, other)));
  // A miscabled port is on its peers' rail 3.
  const bool joined =
      wish.rank ? ports[one].fault == Fault::miscabled && wish.rank == 3 : !has(Fault::miscabled);
  if (down_everywhere || has(Fault::cut) || on_bad_path || !joined ||
      std::bernoulli_distribution(chance_failures)(random))
    return fails(Reason::no_answer);
  if (has(Fault::slow) || (leaf_of(one) == slow_leaf) != (leaf_of(other) == slow_leaf))
    return fails(Reason::fabric_slow);

  int lost = 0;
  for (int flow = 0; flow < kFlows && leaf_of(one) != leaf_of(other); ++flow) {
    const std::size_t spine = random() % kSpines;
    const auto is_bad = [&](std::size_t node) {
      return bad_uplinks.contains(leaf_of(node)) && spine < bad_uplinks.at(leaf_of(node));
    };
    lost += is_bad(one) || is_bad(other) ? 1 : 0;
  }
  if (lost > 0) return fails(lost == kFlows ? Reason::no_answer : Reason::some_paths_fail);
  if (has(Fault::corrupts) && std::bernoulli_distribution(corrupt_share)(random))
    return fails(Reason::corrupt_in_transit);
  if (has(Fault::lossy)) return Problem{Status::warn, Reason::packet_loss, "simulated"};
  return std::nullopt;
}

}  // namespace dmaready
