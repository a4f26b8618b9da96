#include "daemon/http/routes.h"

#include <algorithm>
#include <array>
#include <format>

#include "core/base/json.h"
#include "daemon/config/option.h"
#include "daemon/http/page.h"
#include "daemon/http/token.h"
#include "daemon/output/documents.h"
#include "daemon/transfers/fabric/messages.h"
#include "daemon/transfers/fabric/settings.h"
#include "daemon/verdict/chosen_gpus.h"

namespace dmaready {
namespace {

constexpr std::string_view kJsonType = "application/json";
constexpr std::string_view kTextType = "text/plain; charset=utf-8";
constexpr std::string_view kMetricsType = "text/plain; version=0.0.4; charset=utf-8";
// The publisher fails and recovers between reports, so this one series is added to each scrape.
constexpr const char* kPublishFailing =
    "# HELP dmaready_publish_failing 1 while the node's labels cannot be written.\n"
    "# TYPE dmaready_publish_failing gauge\n"
    "dmaready_publish_failing 1\n";
constexpr Seconds kDefaultPauseLength = std::chrono::hours(1);

HttpReply make_owned_reply(unsigned status, std::string_view type, std::string body) {
  const auto owner = std::make_shared<const std::string>(std::move(body));
  return {status, type, *owner, owner};
}

HttpReply add_header(HttpReply reply, std::string_view name, std::string_view value) {
  reply.header_name = name;
  reply.header_value = value;
  return reply;
}

HttpReply make_deferred_reply(std::uint64_t order) {
  return {.wait_for = [order](const Publication& publication) { return publication.orders_done >= order; }};
}

// The values of the parameters that a control path takes, from the query; empty if they are not given.
template <class Values>
Result<Values> parse_parameters(const HttpTarget& target, std::string_view body, const Values& names) {
  if (!trim(body).empty() && trim(body) != "{}")
    return make_error("parameters go in the query, not the body");
  Values values;
  for (const auto& [key, text] : target.query) {
    const auto* const name = std::ranges::find(names, key);
    if (name == names.end() || key.empty() || text.empty())
      return make_error("unknown or empty parameter '{}'", key);
    values.at(name - names.begin()) = text;
  }
  return values;
}

// None if the query names none, or if the daemon has yet to learn which GPUs there are.
Result<std::set<PciAddress>> parse_requested_gpus(const HttpTarget& target, const Report& report) {
  std::vector<std::string> ids;
  for (const auto& [key, text] : target.query) {
    if (key != "gpu") continue;
    const auto listed = parse_gpu_list(text);
    DMAREADY_TRY(listed);
    if (report.scanned_at) ids.append_range(*listed);
  }
  return choose_gpus(report, ids);
}

HttpReply make_readiness_reply(const Report& report) {
  if (report.ready == Tristate::yes) return {200, kTextType, "ready\n"};
  return make_owned_reply(503, kTextType, std::format("not ready: {}\n", sanitize_text(report.summary)));
}

HttpReply make_verdict_reply(const HttpTarget& target,
                             const std::shared_ptr<const Publication>& publication) {
  const auto gpus = parse_requested_gpus(target, *publication->report);
  if (!gpus) return Routes::make_refusal(400, "gpu: " + gpus.error().message);
  const bool in_a_line = target.path == "/readyz";
  if (gpus->empty()) {
    return in_a_line ? make_readiness_reply(*publication->report)
                     : HttpReply{200, kJsonType, publication->health, publication};
  }
  const Report report = filter_report(*publication->report, *gpus);
  return in_a_line ? make_readiness_reply(report)
                   : make_owned_reply(200, kJsonType, serialize_report(report));
}

}  // namespace

HttpReply Routes::make_refusal(unsigned status, std::string_view why) {
  return make_owned_reply(status, kJsonType, to_text({{"error", why}}) + '\n');
}

HttpReply Routes::handle_request(const HttpRequest& request) const {
  const auto target = parse_target(request.target);
  if (!target) return make_refusal(400, target.error().message);
  if (target->path == "/v1/meet") return handle_peer_upgrade(request);
  auto reply = read(*target, request);
  if (!reply) return handle_control_request(*target, request);
  if (request.method == "GET" || request.method == "HEAD") return std::move(*reply);
  return add_header(make_refusal(405, "this path takes GET"), "Allow", "GET, HEAD");
}

std::optional<HttpReply> Routes::try_finish(const HttpReply& waiting) const {
  const auto publication = daemon_.get_publication();
  if (!waiting.wait_for(*publication)) return std::nullopt;
  return HttpReply{200, kJsonType, publication->health, publication};
}

std::shared_ptr<const Publication> Routes::select_publication(const HttpRequest& request) const {
  auto whole = daemon_.get_publication();
  const bool may_know = request.origin != Origin::network || has_valid_token(request.authorization, token_);
  if (may_know || !whole->anonymous) return whole;
  return whole->anonymous;
}

std::optional<HttpReply> Routes::read(const HttpTarget& target, const HttpRequest& request) const {
  const std::string& path = target.path;
  // Metrics name no job, so there is one text for all.
  const auto publication = path == "/metrics" ? daemon_.get_publication() : select_publication(request);
  if (path == "/metrics") {
    if (publish_failing_())
      return make_owned_reply(200, kMetricsType, publication->metrics + kPublishFailing);
    return HttpReply{200, kMetricsType, publication->metrics, publication};
  }
  if (path == "/v1/health" || path == "/readyz") return make_verdict_reply(target, publication);
  if (path == "/v1/history") return HttpReply{200, kJsonType, publication->history, publication};
  if (path == "/healthz") return HttpReply{200, kTextType, "ok\n"};
  if (path == "/selfz") {
    const auto& fault = publication->report->own_fault;
    if (!fault) return HttpReply{200, kTextType, "ok\n"};
    return make_owned_reply(
        503, kTextType,
        std::format("{}: {}\n", get_name(*fault->get_reason()), sanitize_text(fault->get_message())));
  }
  if (path != "/") return std::nullopt;
  return add_header({200, "text/html; charset=utf-8", kStatusPage}, "Content-Security-Policy",
                    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
                    "connect-src 'self'; img-src data:; frame-ancestors 'none'");
}

HttpReply Routes::handle_peer_upgrade(const HttpRequest& request) const {
  if (!daemon_.has_peer_tests())
    return make_refusal(403, "the fabric test is off; set --peers and --fabric-secret-file");
  const bool agreed = request.method == "GET" && request.upgrade == kFabricProtocol;
  return add_header(
      agreed ? HttpReply{kSwitchingProtocols, kTextType}
             : make_refusal(426, std::format("this path is for daemons that speak {}", kFabricProtocol)),
      "Upgrade", kFabricProtocol);
}

HttpReply Routes::handle_control_request(const HttpTarget& target, const HttpRequest& request) const {
  struct ControlRoute {
    std::string_view path;
    Values parameters;
    HttpReply (Routes::*give)(Values) const;
    bool takes_body = false;
  };
  static constexpr auto kControlRoutes =
      std::to_array<ControlRoute>({{"/v1/retest", {"wait", "peer"}, &Routes::retest},
                                   {"/v1/pause", {"for"}, &Routes::pause},
                                   {"/v1/resume", {}, &Routes::resume},
                                   {"/v1/forget", {}, &Routes::forget},
                                   {"/v1/corruption", {}, &Routes::add_corruption, true}});
  const auto* const order = std::ranges::find(kControlRoutes, target.path, &ControlRoute::path);
  if (order == kControlRoutes.end()) return make_refusal(404, "no such path");
  if (request.method != "POST") return add_header(make_refusal(405, "this path takes POST"), "Allow", "POST");
  if (request.origin == Origin::status_socket)
    return make_refusal(403, "only the daemon's own user may give it orders; try sudo");
  const bool from_owner = request.origin == Origin::control_socket;
  if (!from_owner && token_.empty()) {
    return make_refusal(403, "control over TCP is off; use the control socket, or set --token-file");
  }
  if (!from_owner && !has_valid_token(request.authorization, token_)) {
    return add_header(make_refusal(401, "the bearer token is missing or wrong"), "WWW-Authenticate",
                      "Bearer");
  }
  if (order->takes_body) return (this->*order->give)({request.body});
  const auto value = parse_parameters(target, request.body, order->parameters);
  return value ? (this->*order->give)(*value) : make_refusal(400, value.error().message);
}

HttpReply Routes::retest(Values wait_and_peer) const {
  const auto [wait, peer] = wait_and_peer;
  if (const auto parsed = parse_peer(peer); !peer.empty() && !parsed)
    return make_refusal(400, "peer: " + parsed.error().message);
  const auto waits = parse_switch(wait.empty() ? "false" : wait);
  if (!waits) return make_refusal(400, "wait: " + waits.error().message);
  const auto number = daemon_.retest(std::string(peer));
  if (!number) return make_refusal(409, number.error().message);
  if (!*waits) return make_owned_reply(202, kJsonType, to_text({{"retest", *number}}) + '\n');
  return {.wait_for = [number = *number](const Publication& publication) {
    return publication.retests_finished >= number;
  }};
}

HttpReply Routes::pause(Values length) const {
  const auto seconds = length[0].empty() ? kDefaultPauseLength : parse_duration(length[0]);
  return seconds ? make_deferred_reply(daemon_.pause(*seconds))
                 : make_refusal(400, "for: " + seconds.error().message);
}

HttpReply Routes::resume(Values /*none*/) const {
  return make_deferred_reply(daemon_.pause(Seconds::zero()));
}

HttpReply Routes::forget(Values /*none*/) const { return make_deferred_reply(daemon_.forget()); }

HttpReply Routes::add_corruption(Values body) const {
  const auto finding = from_json_value<Finding>(Json::parse(body[0], nullptr, false));
  if (!finding || !is_corrupt(*finding) || !has_failed(*finding) || !finding->subject.gpu ||
      finding->measurement) {
    return make_refusal(400, "the body must be a data_mismatch finding that names a GPU");
  }
  if (!is_transfer_test(finding->subject.check))
    return make_refusal(
        400, std::format("name: the check {} transfers no data", get_name(finding->subject.check)));
  if (is_own_fault(*finding)) return make_refusal(400, "fault: a data_mismatch cannot be the container's");
  return make_deferred_reply(daemon_.add_corruption(*finding));
}

}  // namespace dmaready
