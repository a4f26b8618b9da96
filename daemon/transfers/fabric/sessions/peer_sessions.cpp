#include "daemon/transfers/fabric/sessions/peer_sessions.h"

#include <algorithm>
#include <filesystem>
#include <format>
#include <random>
#include <thread>

#include <spdlog/spdlog.h>

#include "daemon/transfers/fabric/inquiry/conclusion.h"
#include "daemon/transfers/fabric/kind.h"
#include "daemon/transfers/fabric/rail_choice.h"
#include "daemon/transfers/fabric/sessions/mad_ping.h"
#include "daemon/transfers/fabric/sessions/sockets.h"
#include "daemon/transfers/fabric/sessions/udp_ping.h"
#include "daemon/transfers/rdma/kind.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

// The blame is held back for this long. A loopback that takes longer is heard in the next round.
constexpr Seconds kLoopbackTimeout{10};
constexpr Seconds kLoopbackPoll{0.1};

class RailHold {
 public:
  RailHold(SessionHost& host, const NicPort& rail) : host_(host), task_(host.hold_rail(rail)) {}
  RailHold(const RailHold&) = delete;
  RailHold& operator=(const RailHold&) = delete;
  ~RailHold() {
    if (task_) host_.release(task_->subject);
  }

  const Attempt<Task>& get_task() const { return task_; }

 private:
  SessionHost& host_;
  Attempt<Task> task_;
};

RailPast get_rail_history(const SessionHost& host, const NicPort& rail) {
  const RailRecord record = host.get_record(rail);
  return rail_past(record.result, record.at, record.corruption);
}

// The scheduler runs it, so that its result stands like any other.
std::optional<Measured> run_fresh_loopback(SessionHost& host, Subject rail, const RunListener& listener,
                                           const std::stop_token& stop) {
  rail.check = Check::rdma;
  const Uptime asked = BootClock::now();
  host.schedule_now(rail);
  while (!stop.stop_requested() && BootClock::now() < asked + kLoopbackTimeout) {
    if (auto observed = host.find_result_since(rail, asked)) return observed;
    listener.on_run();
    std::this_thread::sleep_for(kLoopbackPoll);
  }
  return std::nullopt;
}

SessionResponse make_refusal(Refusal why, std::string detail, SessionResponse response = {}) {
  response.refusal = why;
  response.detail = std::move(detail);
  return response;
}

// It gives the reason's name alone, since its message may name a tenant's job.
SessionResponse make_refusal(const Problem& why, SessionResponse response = {}) {
  return make_refusal(why.reason == Reason::test_in_progress ? Refusal::occupied : Refusal::job,
                      std::format("its rail is not free ({})", get_name(why.reason)), std::move(response));
}

RailSpeed get_speed(const DescribedRail& rail, const Inventory& inventory) {
  const Nic* nic = inventory.find_nic(rail.port.name);
  if (nic == nullptr || !rail.pair) return {};
  const auto port = std::ranges::find(nic->ports, rail.port.number, &Port::number);
  return {port == nic->ports.end() ? 0 : port->bytes_per_second,
          rail.pair->expected_bytes_per_second.value_or(0)};
}

Result<SessionResponse> exchange(SecureLink& link, const SessionRequest& request,
                                 const std::stop_token& stop) {
  DMAREADY_TRY(link.send(encode(request)));
  return link.await_line(stop).and_then(decode_session_response);
}

}  // namespace

Result<std::shared_ptr<const FabricKey>> read_session_key(const Kinds& kinds) {
  const FabricSettings& fabric = get_fabric_settings(kinds);
  if (fabric.peers.empty()) return nullptr;
  auto key = read_fabric_key(fabric.secret_file);
  if (!key) key.error().message.insert(0, "fabric-secret-file: ");
  std::error_code unseen;
  const auto mode = std::filesystem::status(fabric.secret_file, unseen).permissions();
  if (key && (mode & std::filesystem::perms::others_read) != std::filesystem::perms::none)
    spdlog::warn("every user may read {}, and so impersonate a peer; give it mode 600", fabric.secret_file);
  return key;
}

PeerSessions::PeerSessions(const Settings& settings, const Kinds& kinds, std::shared_ptr<const FabricKey> key,
                           ListenAddress listening, LeafSource get_leaf, Runner& runner, SessionHost& host)
    : settings_(settings),
      kind_(get_kind(kinds, Check::fabric)),
      fabric_(get_fabric_settings(kinds)),
      addressing_(get_rdma_addressing(kinds)),
      key_(std::move(key)),
      listening_(std::move(listening)),
      get_leaf_(std::move(get_leaf)),
      runner_(runner),
      host_(host),
      resolver_(
          fabric_.peers, [this](const ListenAddress& peer) { return resolve_peer(peer, listening_.port); },
          BootClock::now),
      inbound_peers_(key_, std::bind_front(&PeerSessions::serve, this)) {
  std::random_device random;
  instance_ = std::uniform_int_distribution<std::uint64_t>(1)(random);
  if (is_loopback(listening_.host) &&
      !std::ranges::all_of(fabric_.peers, is_loopback, &ListenAddress::host)) {
    spdlog::warn("peers cannot reach this daemon, which listens on {}; set --listen 0.0.0.0:{}",
                 listening_.host, listening_.port);
  }
}

void PeerSessions::on_scan(const HostScan& scan) {
  const auto rails = describe_rails(HostRoot(settings_.host_root), scan, addressing_.gid_index);
  const auto labelled_leaf = get_leaf_();
  const Lock lock(mutex_);
  node_ = settings_.node_name.empty() ? scan.hostname : settings_.node_name;
  ports_.clear();
  descriptions_.clear();
  for (const DescribedRail& rail : rails) {
    ports_.push_back(rail.port);
    descriptions_.push_back(rail.description);
    descriptions_.back().id = fabric_.rail_ids.get_for_port(rail.port);
    const Rail fresh{
        {fabric_.leaves.get_for_port(rail.port), compute_rail_seed(node_, rail.port), 3 * fabric_.interval}};
    Rail& known = rails_.try_emplace(rail.port, fresh).first->second;
    if (labelled_leaf) known.inquiry.set_leaf(*labelled_leaf);
    known.speed = get_speed(rail, scan.inventory);
    known.place = {ports_.size() - 1, rails.size()};
    known.address = rail.address;
  }
}

RailEndpoint PeerSessions::describe_local_end(const NicPort& port) const {
  const Rail& rail = rails_.at(port);
  return {instance_,       node_,      rail.inquiry.leaf(),  rail.inquiry.news(BootClock::now()),
          rail.speed,      rail.place, rail.address.address, rail.address.lid,
          rail.address.mtu};
}

std::set<RailPosition> PeerSessions::list_rails_reached_by_siblings(const NicPort& port) const {
  std::set<RailPosition> reached;
  for (const NicPort& sibling : ports_) {
    const auto& places = rails_.at(sibling).inquiry.reached();
    if (sibling != port) reached.insert(places.begin(), places.end());
  }
  return reached;
}

Round PeerSessions::run_round(const Task& task, const std::string& peer, RunOptions options,
                              const RunListener& listener, const std::stop_token& stop) {
  const NicPort port = task.subject.port.value();
  std::optional<Deferral> failed_precondition = runner_.find_deferral(task, options);
  host_.release(task.subject);

  const auto known = failed_precondition ? std::make_shared<const PeerList>() : resolver_.get_peers();
  const auto named =
      peer.empty()
          ? std::vector<PeerAddress>()
          : parse_peer(peer).and_then([this](const auto& one) { return resolve_peer(one, listening_.port); });
  if (!failed_precondition && (!named || (!known && peer.empty())))
    failed_precondition = {
        {Status::skipped, Reason::peer_unreachable, (named ? known.error() : named.error()).message}};
  RailPast past = get_rail_history(host_, port);

  Lock lock(mutex_);
  Rail& rail = rails_.at(port);
  rail.inquiry.recall(std::move(past));
  rail.inquiry.begin(known.value_or(std::make_shared<const PeerList>()),
                     named.value_or(std::vector<PeerAddress>()), BootClock::now());
  while (!failed_precondition) {
    lock.unlock();
    listener.on_run();  // each step has its own deadline
    lock.lock();
    inbound_session_ended_.wait(lock, stop, [&rail] { return !rail.visit; });
    if (stop.stop_requested()) return rail.inquiry.abandon({make_interruption_problem()}, BootClock::now());
    rail.inquiry.recall_siblings(list_rails_reached_by_siblings(port));
    auto move = rail.inquiry.next(BootClock::now());
    if (auto* round = std::get_if<Round>(&move)) return std::move(*round);
    if (const auto* wait = std::get_if<Wait>(&move)) {
      inbound_session_ended_.wait_for(lock, stop, wait->until - BootClock::now(),
                                      [&rail] { return rail.visit.has_value(); });
      continue;
    }
    if (const auto* requested = std::get_if<Ping>(&move)) {
      const RailAddress own = rail.address;
      lock.unlock();
      const auto answered = ping(port, own, *requested, stop);
      lock.lock();
      rail.inquiry.pinged(answered);
      continue;
    }
    if (std::holds_alternative<AskLoopback>(move)) {
      lock.unlock();
      auto observed = run_fresh_loopback(host_, task.subject, listener, stop);
      lock.lock();
      rail.inquiry.looped_back(std::move(observed));
      continue;
    }
    const Ask& requested = std::get<Ask>(move);
    lock.unlock();
    auto result = request_session(port, requested, options, listener, stop);
    lock.lock();
    std::visit(Overloaded{[&](Trial& trial) { rail.inquiry.met(std::move(trial)); },
                          [&](SessionResponse& response) {
                            rail.inquiry.answered(requested, response, BootClock::now());
                          },
                          [&](Deferral& own) { failed_precondition = std::move(own); }},
               result);
  }
  return rail.inquiry.abandon(std::move(*failed_precondition), BootClock::now());
}

// A MAD needs no IP and passes a host's firewall, but it is short.
std::set<std::string> PeerSessions::ping(const NicPort& port, const RailAddress& own, const Ping& requested,
                                         const std::stop_token& stop) const {
  auto answered = ping_by_udp(own, requested.targets, listening_.port, stop);
  if (!answered.empty()) return answered;
  request_mad_driver();
  const auto source = find_mad_source(HostRoot(settings_.host_root), port, own, addressing_);
  return source ? ping_by_mad(*source, requested.targets_from({own.address, own.lid}), stop) : answered;
}

std::variant<Trial, SessionResponse, Deferral> PeerSessions::request_session(const NicPort& port,
                                                                             const Ask& ask,
                                                                             RunOptions options,
                                                                             const RunListener& listener,
                                                                             const std::stop_token& stop) {
  const auto link = SecureLink::dial(*key_, ask.to, listening_.host, stop);
  if (!link)
    return make_refusal(link.error().code == EACCES ? Refusal::rejected : Refusal::unreachable,
                        link.error().message);

  // Only now, so that a peer that is slow to answer does not keep the others away.
  std::optional<RailHold> held;
  if (ask.wish.is_session() && !held.emplace(host_, port).get_task()) {
    const Problem& why = held->get_task().error();
    if (why.reason == Reason::test_in_progress)
      return make_refusal(Refusal::occupied, "this node's own rail was in another test");
    return Deferral{why};
  }
  Lock lock(mutex_);
  const SessionRequest request{ask.wish, describe_local_end(port), listening_.port, descriptions_,
                               static_cast<std::size_t>(std::ranges::find(ports_, port) - ports_.begin())};
  lock.unlock();
  auto response = exchange(**link, request, stop);
  if (!response) return make_refusal(Refusal::unreachable, response.error().message);
  if (response->refusal || !held) return std::move(*response);

  Trial trial{ask.to, response->from, ask.wish, true, response->other_ranks};
  auto deferral = run_transfer(*held->get_task(), trial, **link, options, listener, stop);
  if (!deferral) return trial;
  if (deferral->why.reason == Reason::peer_left) return make_refusal(Refusal::left, deferral->why.message);
  return std::move(*deferral);
}

std::optional<Deferral> PeerSessions::run_transfer(Task task, Trial& trial, SecureLink& link,
                                                   RunOptions options, RunListener listener,
                                                   const std::stop_token& stop) {
  std::get<RdmaJob>(task.test).end = trial.asked ? RdmaEnd::leader : RdmaEnd::follower;
  listener.partner = &link;
  listener.on_corruption = [&](const Observation& observation) {
    host_.record_corruption(task.subject, observation);
  };
  listener.on_corruption_in_transit = [&](const Observation& observation) {
    host_.record_suspected_corruption(task.subject, unplaced_wrong_data(observation, trial));
  };
  options.wait_for_locks = false;
  Round round = runner_.run(task, options, listener, stop);
  if (auto* deferral = std::get_if<Deferral>(&round.outcome)) {
    spdlog::info("fabric {} with {}: no result: {}: {}", task.subject.get_devices(), trial.peer.node,
                 get_name(deferral->why.reason), deferral->why.message);
    return std::move(*deferral);
  }

  Lock lock(mutex_);
  const RailEndpoint own = describe_local_end(task.subject.port.value());
  lock.unlock();
  Measured& measured = trial.measured = std::get<Measured>(std::move(round.outcome));
  measured.expected_bytes_per_second.reset();
  for (Observation& observation : measured.observations) {
    observation.peer = trial.peer.node;
    observation.leaf = own.leaf;
    if (const auto* figures = observation.get_figures<RdmaDetails>())
      measured.expected_bytes_per_second =
          compute_payload_ceiling(own.speed, trial.peer.speed, figures->mtu_bytes);
  }
  const auto is_too_slow = [](const Finding& one) { return one.measurement && has_failed(one); };
  if (std::ranges::any_of(kind_.grade(task, measured), is_too_slow))
    measured.other_bytes_per_second = kind_.measure_other_traffic(HostRoot(settings_.host_root), task);
  const Findings graded = kind_.grade(task, measured);
  measured.observations.assign(graded.begin(), graded.end());
  trial.ended = BootClock::now();
  trial.peer_lowered_mtu = trial.shows(Reason::mtu_unequal) && trial.peer.mtu <= own.mtu;
  if (const auto problem = trial.problem(); problem && !trial.passed()) {
    spdlog::info("fabric {} with {}: {}: {}", task.subject.get_devices(), trial.peer.node,
                 get_name(problem->reason), problem->message);
  }
  return std::nullopt;
}

void PeerSessions::serve(SecureLink& link, const std::string& host, const std::stop_token& stop) {
  const auto request = link.await_line(stop).and_then(decode_session_request);
  if (!request) return spdlog::debug("refused a session with {}: {}", host, request.error().message);
  const PeerAddress address{host, request->port};
  SessionResponse response;
  const auto port = make_response(*request, address, response);
  if (!port) return void(link.send(encode(response)));
  serve_inbound_session(link, *port, {address, request->from, request->wish}, std::move(response), stop);
}

// Gives the rail to meet on, unless the response is all that there is to say.
std::optional<NicPort> PeerSessions::make_response(const SessionRequest& request, const PeerAddress& address,
                                                   SessionResponse& response) {
  const auto refuse = [&response](Refusal why, const char* detail) {
    response = make_refusal(why, detail, response);
    return std::nullopt;
  };
  Lock lock(mutex_);
  response.from = {.instance = instance_, .node = node_};
  if (const auto group = find_group_to_join(request.wish, request.from)) {
    response.mates = directory_.introduce(*group, address);
    return std::nullopt;
  }
  if (request.from.instance == instance_) return refuse(Refusal::self, "it is this node");
  if (node_.empty() && ports_.empty()) return refuse(Refusal::occupied, "it has only just started");

  auto choice = choose_rail(descriptions_, request);
  if (!choice) return refuse(Refusal::no_rail, "it has no rail that matches this one");
  response.other_ranks = std::move(choice->others);

  NicPort port = ports_[choice->place];
  lock.unlock();
  RailPast past = get_rail_history(host_, port);
  lock.lock();
  Inquiry& inquiry = rails_.at(port).inquiry;
  inquiry.recall(std::move(past));
  response.from = describe_local_end(port);
  if (!request.wish.is_session()) return std::nullopt;
  if (inquiry.is_unfit(request.wish, request.from.leaf, BootClock::now()))
    return refuse(Refusal::unfit, "its own rail is in doubt, or on the wrong leaf");
  return port;
}

void PeerSessions::serve_inbound_session(SecureLink& link, const NicPort& port, Trial trial,
                                         SessionResponse response, const std::stop_token& stop) {
  const RailHold held(host_, port);
  if (!held.get_task())
    return void(link.send(encode(make_refusal(held.get_task().error(), std::move(response)))));
  const Task& task = *held.get_task();
  if (const auto deferral = runner_.find_deferral(task, {.wait_for_locks = false}))
    return void(link.send(encode(make_refusal(deferral->why, std::move(response)))));
  if (!link.send(encode(response))) return;

  std::stop_source visit;
  const std::stop_callback on_stop(stop, [&visit] { visit.request_stop(); });
  Lock lock(mutex_);
  Rail& rail = rails_.at(port);
  rail.visit = visit;
  inbound_session_ended_.notify_all();
  lock.unlock();
  RunListener listener;
  listener.on_worker = [&] { host_.record_worker_start(task, stop); };
  const bool has_no_result = run_transfer(task, trial, link, {}, listener, visit.get_token()).has_value();
  lock.lock();
  rail.visit.reset();
  const bool requested = !has_no_result && rail.inquiry.met(std::move(trial));
  inbound_session_ended_.notify_all();
  lock.unlock();
  if (requested) host_.schedule_now(task.subject);
}

void PeerSessions::interrupt(const Subject& subject) {
  if (subject.check != Check::fabric || !subject.port) return;
  const Lock lock(mutex_);
  if (const auto found = rails_.find(*subject.port); found != rails_.end()) {
    if (auto& visit = found->second.visit) visit->request_stop();
  }
}

}  // namespace dmaready
