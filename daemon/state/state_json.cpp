// The stored format. What a release has written must open in every later one, and as far as it can in earlier
// ones: add keys, and never change what one means.

#include "daemon/state/state_json.h"

#include <algorithm>
#include <format>

template <>
struct nlohmann::adl_serializer<dmaready::Problem> {
  static void to_json(nlohmann::json& out, const dmaready::Problem& problem) {
    out = dmaready::Observation{.problem = problem};
  }
  static dmaready::Problem from_json(const nlohmann::json& in) {
    return in.get<dmaready::Observation>().problem.value();
  }
};

namespace dmaready {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(DeviceId, serials, place)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ClockAnchor, boot_id, boot_time, total_step)

namespace {

void visit_result_fields(std::same_as<TestResult> auto& result, auto visit) {
  visit("observations", result.measured.observations);
  visit("libraries", result.measured.libraries);
  visit("time", result.measured.at);
  visit("expected_bytes_per_second", result.measured.expected_bytes_per_second);
  visit("capacity_bytes_per_second", result.measured.capacity_bytes_per_second);
  visit("other_bytes_per_second", result.measured.other_bytes_per_second);
  visit("uptime", result.at);
  visit("versions", result.versions);
  visit("conditions", result.conditions);
  visit("gpu_id", result.ids.gpu);
  visit("port_id", result.ids.port);
}

}  // namespace

void to_json(Json& out, TestResult result) {
  visit_result_fields(result, JsonWriter{out});
  out["faults"] = result.faults;
}

void from_json(const Json& in, TestResult& result) {
  visit_result_fields(result, JsonReader{in});
  for (const std::string name : in.value("faults", Json::array())) {
    if (const auto reason = from_name<Reason>(name)) result.faults.insert(*reason);
  }
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Change, at, what, from, to)

namespace {

void visit_record_fields(auto& record, auto visit) {
  visit("result", record.result);
  visit("suspension", record.suspension);
  visit("earlier_pass", record.earlier_pass);
  visit("explained", record.explained);
  visit("excused_until", record.excused_until);
  visit("lapsed", record.lapsed);
  visit("unconfirmed", record.unconfirmed);
  visit("in_doubt", record.in_doubt);
  visit("has_worker", record.has_worker);
  visit("deaths", record.deaths);
  visit("died_under", record.died_under);
  visit("retest", record.retest);
  visit("bad_rounds", record.bad_rounds);
  visit("jitter", record.jitter);
}

void visit_series_fields(auto& series, auto visit) {
  visit("subject", series.subject);
  visit("mode", series.mode);
  visit("direction", series.direction);
  visit("times", series.times);
  visit("gigabytes_per_second", series.gigabytes_per_second);
  visit("gaps", series.gaps);
  visit("software", series.software);
  visit("before_change", series.before_change);
}

void visit_episode_fields(auto& episode, auto visit) {
  visit("subject", episode.subject);
  visit("reason", episode.reason);
  visit("status", episode.status);
  visit("message", episode.message);
  visit("found_by_test", episode.found_by_test);
  visit("began", episode.began);
  visit("ended", episode.ended);
}

void visit_corruption_fields(auto& corruption, auto visit) {
  visit("finding", corruption.finding);
  visit("gpu_id", corruption.ids.gpu);
  visit("port_id", corruption.ids.port);
  visit("clean_seconds", corruption.clean_time);
  visit("clean_rounds", corruption.clean_rounds);
}

void visit_state_fields(auto& state, auto visit) {
  visit("boot_id", state.boot_id);
  visit("clock", state.clock);
  visit("paused_until", state.paused_until);
  visit("pause_length", state.pause_length);
  visit("memory", state.memory);
  visit("kinds", state.kind_memories);
  visit("changes", state.history.changes);
  visit("facts", state.history.current);
  visit("facts_at_last_pass", state.history.at_last_pass);
  visit("last_pass", state.history.last_pass);
}

void require_in_range(bool sound) {
  if (!sound) throw std::invalid_argument("out of range");
}

// A result is taken whole or not at all: without one failure that it held, it could read as a pass.
void read_record(const Json& in, State& state) {
  const Subject subject = in.at("subject");
  Record record{.unconfirmed_rounds = in.value("unconfirmed_rounds", 0U)};
  visit_record_fields(record, JsonReader{in});
  require_in_range(record.jitter > 0 && record.jitter < 2 && record.bad_rounds >= 0 &&
                   record.bad_rounds <= 1000);
  state.records[subject] = std::move(record);
}

// With a kind, mode or direction that is not known, it still stands against its GPU.
void read_corruption(Json in, State& state) {
  Json& finding = in.at("finding");
  if (!from_name<Check>(finding.value("name", "")).transform(is_transfer_test).value_or(false)) {
    // No test of ours has this subject, so none can clear it.
    finding = {{"name", get_enum_values<Check>().back()},
               {"gpu", finding.at("gpu")},
               {"message", std::format("in a test named {}: {}", finding.value("name", ""),
                                       finding.value("message", ""))}};
  }
  if (!Mode::parse_name(finding.value("mode", ""))) finding.erase("mode");
  if (!Direction::parse_name(finding.value("direction", ""))) finding.erase("direction");
  finding.erase("fault");
  finding["status"] = Status::fail;
  finding["reason"] = Reason::data_mismatch;
  Corruption corruption;
  visit_corruption_fields(corruption, JsonReader{in});
  corruption.clean_rounds = std::clamp(corruption.clean_rounds, 0, Corruption::kCleanRoundsNeeded);
  state.corruption.entries.push_back(std::move(corruption));
}

void read_series(const Json& in, State& state) {
  Series series;
  visit_series_fields(series, JsonReader{in});
  require_in_range(series.times.size() == series.gigabytes_per_second.size());
  std::erase_if(series.gaps, [&series](std::size_t index) { return index > series.times.size(); });
  state.history.series.push_back(std::move(series));
}

void read_episode(const Json& in, State& state) {
  Episode episode;
  visit_episode_fields(episode, JsonReader{in});
  state.history.episodes.push_back(std::move(episode));
}

// Moves each entry of a list into the state, and leaves in `unread` those that cannot be read.
void read_list(State& state, const char* key, const auto& read) {
  Json& list = state.unread[key];
  Json left = Json::array();
  for (const Json& entry : list) {
    try {
      read(entry, state);
    } catch (const std::exception&) {
      left.push_back(entry);
    }
  }
  list = std::move(left);
  if (list.empty()) state.unread.erase(key);
}

}  // namespace

std::string encode_state(const State& state) {
  Json out = state.unread;
  out["version"] = kStateVersion;
  visit_state_fields(state, JsonWriter{out});
  for (const auto& [subject, record] : state.records) {
    Json entry = {{"subject", subject}, {"unconfirmed_rounds", record.unconfirmed_rounds.to_ulong()}};
    visit_record_fields(record, JsonWriter{entry});
    out["records"].push_back(std::move(entry));
  }
  CorruptionLog upheld = state.corruption;
  for (const Corruption& suspicion : state.corruption.suspicions)
    upheld.resolve_suspicions(suspicion.finding.subject);
  for (const Corruption& corruption : upheld.entries)
    visit_corruption_fields(corruption, JsonWriter{out["corruption"].emplace_back()});
  for (const Series& series : state.history.series)
    visit_series_fields(series, JsonWriter{out["series"].emplace_back()});
  for (const Episode& episode : state.history.episodes)
    visit_episode_fields(episode, JsonWriter{out["episodes"].emplace_back()});
  return to_text(out);
}

Result<State> decode_state(std::string_view text) try {
  State state{.unread = parse_json(text)};
  const int version = state.unread.at("version");
  if (version < 1) return make_error("its version is {}", version);
  if (version == 1) state.unread = migrate_from_version_1(state.unread);
  state.unread.erase("version");

  visit_state_fields(state, [&state]<class T>(const char* key, T& value) {
    if (!state.unread.contains(key)) return;
    if (auto read = from_json_value<T>(state.unread.at(key))) value = std::move(*read);
    state.unread.erase(key);
  });
  read_list(state, "records", read_record);
  read_list(state, "corruption", read_corruption);
  read_list(state, "series", read_series);
  read_list(state, "episodes", read_episode);
  return state;
} catch (const std::exception& error) {
  return make_error("{}", error.what());
}

}  // namespace dmaready
