#include "daemon/transfers/rdma/bench_ends.h"

#include <algorithm>
#include <format>
#include <functional>
#include <tuple>

#include <spdlog/spdlog.h>

#include "daemon/transfers/rdma/bench_perftest.h"
#include "daemon/transfers/rdma/bench_request.h"
#include "daemon/workers/line_socket.h"

namespace dmaready {
namespace {

constexpr Seconds kRequestTimeout{10};
constexpr std::string_view kOneEndAccepts = "only one end runs dmaready acceptance";

BenchSession make_empty_session(const std::string& peer, Reason reason, std::string message,
                                std::string fix) {
  Finding finding({Check::fabric}, Problem{Status::unknown, reason, std::move(message), std::move(fix)});
  finding.peer = peer;
  return {{finding}};
}

BenchSession make_refused_session(const std::string& peer, std::string_view why) {
  return make_empty_session(peer, Reason::peer_refused, std::format("no test with {}: {}", peer, why),
                            "Mend what the message names, and start the server again.");
}

// perftest has just one rail, so it is the first.
BenchSession make_perftest_session(const LocalRails& own, BenchConnection connection) {
  Task task = own.runs.front().task;
  auto& job = std::get<RdmaJob>(task.test);
  job.with_perftest = true;
  if (job.end == RdmaEnd::follower) task.extra_time = kMaxServedRun;
  spdlog::info("{} is perftest, so the data cannot be verified; testing {}{}", connection.host,
               task.subject.get_devices(),
               own.runs.size() > 1 ? ", since --nic and --gpu name no other" : "");
  return {{},
          connection.host,
          {std::move(task)},
          std::make_unique<PerftestPartner>(std::move(connection.socket))};
}

// Nothing if the other end is a dmaready that can be talked to.
std::optional<BenchSession> handle_other_program(const BenchEnd& end, const LocalRails& own,
                                                 BenchConnection& connection) {
  if (connection.program == BenchProgram::dmaready) return std::nullopt;
  if (connection.program == BenchProgram::other_dmaready)
    return make_refused_session(connection.host,
                                "it runs a release of dmaready that speaks another protocol");
  if (end.acceptance_rounds != 0) return make_refused_session(connection.host, kOneEndAccepts);
  return make_perftest_session(own, std::move(connection));
}

Finding make_unshared_rail_finding(const Task& task, const std::string& peer, Status status) {
  Finding finding(
      {Check::fabric, task.subject.gpu, task.subject.port},
      Problem{status, Reason::no_shared_rail,
              std::format("{} has no port on the rail of {}", peer, task.subject.port->get_label()),
              "Name the two ports, with --nic and --server-nic; or the rails, with --rail-id."});
  finding.peer = peer;
  return finding;
}

// The client's traffic, on this end's terms.
RdmaJob make_served_job(const RdmaJob& asked, const RdmaJob& own) {
  RdmaJob job = asked;
  job.end = RdmaEnd::follower;
  job.with_perftest = false;
  for (RdmaDirection& way : job.directions)
    way = way == RdmaDirection::to_peer ? RdmaDirection::from_peer : RdmaDirection::to_peer;
  std::erase_if(job.modes, [&own](RdmaMode mode) {
    return mode != RdmaMode::host && !std::ranges::contains(own.modes, mode);
  });
  // A GID's index means nothing on another node.
  job.addressing = own.addressing;
  if (!job.addressing.pkey) job.addressing.pkey = asked.addressing.pkey;
  if (!job.addressing.traffic_class) job.addressing.traffic_class = asked.addressing.traffic_class;
  if (own.mtu != 0 && (job.mtu == 0 || own.mtu < job.mtu)) job.mtu = own.mtu;
  return job;
}

// For each of the client's runs, one of the server's, if it has any on that rail.
std::vector<const RailRun*> match_requested_runs(const BenchRequest& request, const LocalRails& own,
                                                 bool named_nic) {
  const auto one_rail = [](const auto& runs, auto rail) {
    return std::ranges::all_of(
        runs, [&](const auto& run) { return std::invoke(rail, run) == std::invoke(rail, runs.front()); });
  };
  // Two ports that were named, or that have no rivals, meet whatever rails they are on.
  const bool direct = (named_nic || own.rails.size() == 1) &&
                      (request.named_nic || request.rails.size() == 1) &&
                      one_rail(own.runs, &RailRun::rail) && one_rail(request.runs, std::identity());
  const auto matches = match_rails(own.rails, request.rails);
  std::vector<const RailRun*> answers;
  for (const std::size_t rail : request.runs) {
    const auto match = std::ranges::find(matches, rail, &RailMatch::other);
    const auto run = std::ranges::find_if(own.runs, [&](const RailRun& one) {
      return direct || (match != matches.end() && one.rail == match->own);
    });
    answers.push_back(run == own.runs.end() ? nullptr : &*run);
  }
  return answers;
}

}  // namespace

Result<BenchSession> start_session_as_client(const BenchContext& context, const BenchEnd& end) {
  RdmaJob job = end.job;
  job.end = RdmaEnd::leader;
  const auto own = choose_rails(context, end.choice, job);
  DMAREADY_TRY(own);
  if (own->runs.empty()) return BenchSession{own->failed_preconditions};
  BenchRequest request{job, context.scan.hostname,   context.scan.boot_id, own->rails,
                       {},  !end.choice.nic.empty(), end.server_nic,       end.acceptance_rounds};
  for (const RailRun& run : own->runs) {
    request.runs.push_back(run.rail);
    for (const auto* paths : {&run.task.claim.devices, &run.task.claim.shared})
      request.claimed.insert(paths->begin(), paths->end());
  }

  auto connection = connect_to_bench(end.host, end.tcp_port);
  if (!connection) {
    return make_empty_session(
        end.host, Reason::peer_unreachable, connection.error().message,
        "Start dmaready bench rdma --server there, and open its TCP port to this node.");
  }
  if (auto session = handle_other_program(end, *own, *connection)) return std::move(*session);

  auto server = std::make_unique<LineSocket>(std::move(connection->socket));
  const auto offer = server->send(encode(request))
                         .and_then([&] { return await_line(*server, kRequestTimeout); })
                         .and_then(decode_bench_offer);
  if (!offer) return make_refused_session(end.host, offer.error().message);
  if (!offer->refusal.empty()) return make_refused_session(end.host, offer->refusal);
  if (offer->ports.size() != own->runs.size())
    return make_refused_session(end.host, "its answer is for other rails");

  std::vector<Task> tasks;
  Findings unshared;
  const bool any_shared = std::ranges::count(offer->ports, "") != std::ssize(offer->ports);
  for (std::size_t index = 0; index < own->runs.size(); ++index) {
    const RailRun& run = own->runs[index];
    if (!offer->ports[index].empty()) {
      spdlog::info("{} meets {} of {}", own->rails[run.rail].name, offer->ports[index], offer->hostname);
      tasks.push_back(run.task);
    } else if (!any_shared || !offer->narrowed) {
      unshared.push_back(
          make_unshared_rail_finding(run.task, offer->hostname, any_shared ? Status::warn : Status::unknown));
    }
  }
  return BenchSession{std::move(unshared), offer->hostname,       std::move(tasks), std::move(server),
                      offer->same_node,    end.acceptance_rounds, connection->port};
}

Result<BenchSession> start_session_as_server(const BenchContext& context, const BenchEnd& end) {
  RdmaJob job = end.job;
  job.end = RdmaEnd::follower;
  auto own = choose_rails(context, end.choice, job);
  DMAREADY_TRY(own);
  if (own->runs.empty()) return BenchSession{own->failed_preconditions};

  auto connection = await_bench_client(end.host, end.tcp_port);
  if (!connection)
    return make_empty_session("", Reason::peer_unreachable, connection.error().message,
                              "Choose another --tcp-port or --bind.");
  const std::string host = connection->host;
  if (auto session = handle_other_program(end, *own, *connection)) return std::move(*session);

  auto client = std::make_unique<LineSocket>(std::move(connection->socket));
  const auto refuse = [&](const Error& why) {
    std::ignore = client->send(encode(BenchOffer{.refusal = why.message}));
    return make_refused_session(host, why.message);
  };
  const auto request = await_line(*client, kRequestTimeout).and_then(decode_bench_request);
  if (!request) return refuse(request.error());
  if ((request->acceptance_rounds == 0) != (end.acceptance_rounds == 0))
    return refuse({std::string(kOneEndAccepts)});
  RdmaChoice choice = end.choice;
  if (choice.nic.empty()) choice.nic = request->server_nic;
  if (!request->server_nic.empty() && choice.nic != request->server_nic)
    return refuse({"the server was started with --nic " + choice.nic});
  own = choose_rails(context, choice, make_served_job(request->job, job));
  if (!own) return refuse({"at the server, " + own.error().message});

  BenchOffer offer{.hostname = context.scan.hostname,
                   .same_node = !request->boot_id.empty() && request->boot_id == context.scan.boot_id,
                   .narrowed = !choice.nic.empty() || !choice.gpu.empty() || choice.port != 0};
  std::vector<Task> tasks;
  for (const RailRun* run : match_requested_runs(*request, *own, !choice.nic.empty())) {
    offer.ports.push_back(run != nullptr ? own->rails[run->rail].name : "");
    if (run == nullptr) continue;
    Task& task = tasks.emplace_back(run->task);
    task.extra_time = std::min(task.extra_time, kMaxServedRun);
    const auto is_claimed = [&](const std::string& path) {
      return offer.same_node && request->claimed.contains(path);
    };
    std::erase_if(task.claim.devices, is_claimed);
    std::erase_if(task.claim.shared, is_claimed);
  }
  if (const auto sent = client->send(encode(offer)); !sent)
    return make_refused_session(host, sent.error().message);
  if (tasks.empty())
    return make_empty_session(host, Reason::no_shared_rail,
                              std::format("{} has no port on a rail of this node", host), "");
  return BenchSession{{},
                      request->hostname,
                      std::move(tasks),
                      std::move(client),
                      offer.same_node,
                      request->acceptance_rounds,
                      connection->port};
}

}  // namespace dmaready
