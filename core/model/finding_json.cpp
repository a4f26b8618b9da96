#include <cmath>

#include "core/base/json.h"
#include "core/model/finding.h"

namespace dmaready {
namespace {

template <std::size_t kIndex = 0>
MeasurementDetails parse_mode_details(const Mode& mode, const Json& details) {
  if constexpr (kIndex + 1 < std::variant_size_v<MeasurementDetails>) {
    if (mode.index() != kIndex) return parse_mode_details<kIndex + 1>(mode, details);
  }
  return details.get<std::variant_alternative_t<kIndex, MeasurementDetails>>();
}

Problem parse_problem(const Json& in) {
  Problem problem(in.at("status").get<Status>(), in.at("reason").get<Reason>(), in.value("message", ""),
                  in.value("fix", ""));
  JsonReader{in}("fault", problem.fault);
  // It is only a hint, so a name from a later release costs nothing.
  problem.likely_cause = from_name<Reason>(in.value("likely_cause", ""));
  return problem;
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Accuser, peer, host, port)

void to_json(Json& out, const Observation& observation) {
  const JsonWriter put{out};
  put("status", observation.get_status());
  put("mode", observation.mode);
  put("direction", observation.direction);
  put("direct", observation.direct);
  if (!observation.get_message().empty()) put("message", observation.get_message());
  if (observation.duration != Seconds::zero()) put("duration_seconds", observation.duration);
  if (observation.gpu_index != 0) put("gpu_index", observation.gpu_index);
  if (!observation.flows.empty()) put("flows", observation.flows);
  if (!observation.peer.empty()) put("peer", observation.peer);
  if (!observation.accusers.empty()) put("accusers", observation.accusers);
  if (!observation.leaf.empty()) put("leaf", observation.leaf);
  put("blame", observation.blame);
  if (const auto& problem = observation.problem) {
    put("reason", problem->reason);
    put("fix", problem->fix);
    put("fault", problem->fault);
    put("likely_cause", problem->likely_cause);
  }
  if (const auto& measurement = observation.measurement) {
    put("gigabytes_per_second", measurement->bytes_per_second / kGigabyte);
    std::visit([&put](const auto& figures) { put("details", figures); }, measurement->figures);
  }
}

void from_json(const Json& in, Observation& observation) {
  observation = {};
  const JsonReader take{in};
  take("mode", observation.mode);
  take("direction", observation.direction);
  take("direct", observation.direct);
  take("duration_seconds", observation.duration);
  take("gpu_index", observation.gpu_index);
  take("flows", observation.flows);
  take("peer", observation.peer);
  take("accusers", observation.accusers);
  take("leaf", observation.leaf);
  take("blame", observation.blame);
  if (in.at("status").get<Status>() == Status::pass) {
    take("message", observation.note);
  } else {
    observation.problem = parse_problem(in);
  }
  if (!in.contains("gigabytes_per_second")) return;
  const double rate = in.at("gigabytes_per_second").get<double>() * kGigabyte;
  if (!observation.mode || !std::isfinite(rate) || rate <= 0)
    throw std::invalid_argument("a figure is unsound");
  observation.measurement = {rate,
                             parse_mode_details(*observation.mode, in.value("details", Json::object()))};
}

void to_json(Json& out, const Finding& finding) {
  to_json(out, finding.subject);
  to_json(out, static_cast<const Observation&>(finding));
  out.erase("gpu_index");
  if (finding.expected_bytes_per_second)
    out["expected_gigabytes_per_second"] = *finding.expected_bytes_per_second / kGigabyte;
  if (finding.measured_at) out["measured_at"] = format_time(*finding.measured_at);
}

void from_json(const Json& in, Finding& finding) {
  finding = Finding(in.get<Subject>(), in.get<Observation>());
  JsonReader{in}("expected_gigabytes_per_second", finding.expected_bytes_per_second);
  if (finding.expected_bytes_per_second) *finding.expected_bytes_per_second *= kGigabyte;
  if (in.contains("measured_at")) finding.measured_at = parse_time(in.at("measured_at").get<std::string>());
}

}  // namespace dmaready
