// The commands that talk to a running daemon.

#include <algorithm>
#include <format>
#include <print>

#include "daemon/bundle/snapshot.h"
#include "daemon/cli/command.h"
#include "daemon/http/control_socket.h"
#include "daemon/http/target.h"
#include "daemon/output/documents.h"
#include "daemon/output/retest_text.h"
#include "daemon/output/table.h"
#include "daemon/run/once.h"
#include "daemon/transfers/fabric/settings.h"
#include "daemon/verdict/chosen_gpus.h"

namespace dmaready {
namespace {

struct ControlRequest {
  std::vector<std::string> gpus;
  bool json = false;
  bool wait = false;
  std::string peer;
  Seconds duration{};
  std::string snapshot;
};

int print_report(const Result<std::string>& reply, bool json, const Kinds& kinds) {
  const auto report = reply.and_then(parse_report);
  if (!report) return report_error(kExitUnknown, report.error().message);
  std::print("{}", json ? *reply : format_report(*report, kinds, detect_output_style()));
  return get_exit_status(report->ready);
}

int show_status(const ControlRequest& request, const Settings& settings, const Kinds& kinds) {
  if (!request.snapshot.empty()) {
    if (!request.gpus.empty()) return report_error(kExitUsage, "--gpu does not go with --snapshot");
    return print_report(read_snapshot_file(request.snapshot, "report.json"), request.json, kinds);
  }
  std::string target = "/v1/health";
  for (const std::string& gpu : request.gpus)
    target += std::format("{}gpu={}", &gpu == request.gpus.data() ? '?' : '&', escape_url(gpu));
  const auto reply = ask_daemon(settings.state_dir, "GET", target);
  if (!reply && reply.error().code == EINVAL) return report_error(kExitUsage, "--" + reply.error().message);
  return print_report(reply, request.json, kinds);
}

// A retest reads the host afresh, so what that shows, such as a port that is down, is news without a test.
bool has_untested_failure(const Report& report) {
  return report.ready == Tristate::no && std::ranges::any_of(report.findings, [&report](const Finding& one) {
           return one.get_reason() == report.reason && !one.measured_at;
         });
}

// With a peer, the question is about that node too, whether or not witnesses have cleared this one.
std::pair<Tristate, std::string> evaluate_peer_retest(const Report& report, const RetestOutcome& retest,
                                                      const std::string& peer, Style style) {
  const Tristate own = report.get_capability(Capability::gpu_rdma_fabric);
  if (own != Tristate::no && std::ranges::any_of(retest.peer_problems, has_failed))
    return {Tristate::no, check_line(Check::fabric, Tristate::no, "a rail failed with " + peer, style)};
  if (own == Tristate::yes && !retest.left_out.empty())
    return {Tristate::unknown,
            check_line(Check::fabric, Tristate::unknown, "a rail was not tested with " + peer, style)};
  return {own, format_checks_line(report, {Check::fabric}, own, style)};
}

int print_retest(const Result<std::string>& reply, const ControlRequest& request, const Kinds& kinds) {
  const bool json = request.json;
  const auto report = reply.and_then(parse_report);
  if (!report || !report->last_retest) return print_report(reply, json, kinds);
  const RetestOutcome& retest = *report->last_retest;
  const bool no_news = retest.tested == 0 && retest.peer_problems.empty() && !has_untested_failure(*report);
  const Style style = json ? Style() : detect_output_style();
  Tristate answer = report->ready;
  std::string line = format_verdict_line(*report, style);
  if (!request.peer.empty()) {
    auto [fabric, fabric_line] = evaluate_peer_retest(*report, retest, request.peer, style);
    // The fabric's answer is the news, unless the node itself is amiss.
    if (answer == Tristate::yes) line = std::move(fabric_line);
    answer = combine_all({answer}, {fabric}).answer;
  }
  std::string notes = format_peer_problems(retest, style) + format_skipped_tests(*report, retest, style);
  if (json) {
    std::print("{}", *reply);
    std::print(stderr, "{}{}", no_news ? "Nothing was tested.\n" : "", notes);
  } else {
    if (no_news) {
      notes += "What follows is from before this retest.\n";
      const std::string before = report->ready == Tristate::yes ? "" : " " + report->summary;
      line = format_verdict_line(report->node, Tristate::unknown, "Nothing was tested." + before, style);
    }
    std::print("{}", surround_with_verdict(line, notes + (notes.empty() ? "" : "\n") +
                                                     format_report_table(*report, kinds, style)));
  }
  return no_news ? kExitUnknown : get_exit_status(answer);
}

int send_command(const Settings& settings, std::string_view target, std::string_view done) {
  const auto reply = ask_daemon(settings.state_dir, "POST", target);
  if (!reply) return report_error(kExitUnknown, reply.error().message);
  std::println("{}", done);
  return kExitYes;
}

}  // namespace

Command make_status_command(const Kinds& kinds) {
  const auto request = std::make_shared<ControlRequest>();
  return {"status",
          "Show the daemon's verdict, and test nothing. Exits as check does",
          {SettingGroup::state},
          {make_gpu_list_option(request->gpus, "Answer for these GPUs alone"),
           make_json_option(request->json), make_snapshot_option(request->snapshot)},
          [request, kinds](const Settings& settings) { return show_status(*request, settings, kinds); }};
}

Command make_retest_command(const Kinds& kinds) {
  const auto request = std::make_shared<ControlRequest>();
  return {
      "retest",
      "Have the daemon run every test now, as after a repair",
      {SettingGroup::state},
      {{"wait", "", "", "Wait for the result, show it, and exit as check does; 2 if nothing could be tested",
        store(request->wait, parse_switch)},
       {"peer", "HOST[:PORT]", "",
        "Only test the fabric, with this node; exit status 0 then needs a pass with it",
        store(request->peer,
              [](std::string_view text) {
                return parse_peer(text).transform([text](const auto&) { return std::string(text); });
              })},
       make_json_option(request->json)},
      [request, kinds](const Settings& settings) {
        const bool waits = request->wait || request->json;
        const auto target = std::format("/v1/retest?wait={}{}{}", waits,
                                        request->peer.empty() ? "" : "&peer=", escape_url(request->peer));
        if (!waits)
          return send_command(settings, target, "A retest is queued. dmaready status will show its result.");
        return print_retest(ask_daemon(settings.state_dir, "POST", target), *request, kinds);
      }};
}

Command make_pause_command() {
  const auto request = std::make_shared<ControlRequest>();
  return {"pause",
          "Stop the daemon's transfers for a while; probes go on, and results stand",
          {SettingGroup::state},
          {{"for", "DURATION", "1h", "When the pause expires", store(request->duration, parse_duration)}},
          [request](const Settings& settings) {
            const auto length = std::chrono::ceil<std::chrono::seconds>(request->duration);
            return send_command(
                settings, std::format("/v1/pause?for={}s", length.count()),
                std::format("Paused until {}.", format_time(ClockReading::now().time + length)));
          }};
}

Command make_resume_command() {
  return {"resume", "End a pause", {SettingGroup::state}, {}, [](const Settings& settings) {
            return send_command(settings, "/v1/resume", "Resumed.");
          }};
}

Command make_forget_command() {
  return {"forget",
          "Accept the node's hardware as it now is, after a change that was meant",
          {SettingGroup::state},
          {},
          [](const Settings& settings) {
            return send_command(settings, "/v1/forget",
                                "The node's hardware as it now is will be expected from here on.");
          }};
}

}  // namespace dmaready
