// Opens the state file of release 0.1.0, which knew a NIC by its name and kept corruption inside each record.

#include "daemon/state/state_json.h"

namespace dmaready {
namespace {

Json migrate_subject(const Json& finding, const Json& pairs) {
  Json subject = Json::object();
  for (const char* key : {"name", "gpu", "nic", "port", "volume"}) {
    if (finding.contains(key)) subject[key] = finding.at(key);
  }
  for (const Json& pair : pairs) {
    const bool same_nic = finding.contains("nic") && pair.at("nic") == finding.at("nic");
    if (same_nic && !pair.value("nic_address", "").empty()) subject["nic_address"] = pair.at("nic_address");
  }
  return subject;
}

// Their names began with the GPU's address or the NIC's name.
Json migrate_facts(const Json& facts, const Json& subject) {
  Json renamed = Json::object();
  for (const auto& [name, value] : facts.items()) {
    std::string key = name;
    for (const char* part : {"gpu", "nic"}) {
      const std::string device = subject.value(part, "");
      if (name.starts_with(device + " ")) key = part + name.substr(device.size());
    }
    if (!from_name<Reason>(name)) renamed[key] = value;
  }
  return renamed;
}

Json migrate_record(const Json& old, const Json& pairs) {
  const Json& findings = old.at("findings");
  const Json subject = migrate_subject(findings.at(0), pairs);
  Json result = {{"observations", findings},
                 {"time", parse_time(findings.at(0).value("measured_at", "")).value_or(Timestamp())},
                 {"uptime", old.at("uptime")},
                 {"versions", migrate_facts(old.at("versions"), subject)},
                 {"conditions", migrate_facts(old.at("conditions"), subject)}};
  for (const auto& condition : old.at("conditions").items()) {
    if (from_name<Reason>(condition.key())) result["faults"].push_back(condition.key());
  }
  for (const Json& finding : findings) {
    if (!finding.contains("expected_gigabytes_per_second")) continue;
    const double expected = finding.at("expected_gigabytes_per_second").get<double>() * kGigabyte;
    result["expected_bytes_per_second"] = result["capacity_bytes_per_second"] = expected;
    // It noted only that there was some.
    if (old.at("nic_shared")) result["other_bytes_per_second"] = expected / 100;
  }
  return {{"subject", subject},
          {"result", result},
          {"retest", old.at("retest")},
          {"bad_rounds", old.at("bad_rounds")},
          {"jitter", old.at("jitter")}};
}

Json migrate_time(const Json& seconds) { return seconds == 0 ? Json() : seconds; }

}  // namespace

Json migrate_from_version_1(const Json& old) {
  const Json& memory = old.at("memory");
  const Json& pairs = memory.at("pairs");
  const Json& history = old.at("history");
  Json state = {{"boot_id", memory.at("boot_id")},
                {"paused_until", migrate_time(old.at("paused_until"))},
                {"memory", migrate_node_memory(memory)},
                {"changes", history.at("changes")},
                {"facts", history.at("current")},
                {"facts_at_last_pass", history.at("at_last_pass")},
                {"last_pass", migrate_time(history.at("last_pass"))}};
  state["kinds"]["storage"]["writes"] = old.at("writes").at("entries");

  for (const Json& record : old.at("records")) {
    for (Json finding : record.value("corruption", Json::array())) {
      finding.update(migrate_subject(finding, pairs));
      state["corruption"].push_back({{"finding", finding}});
    }
    try {
      state["records"].push_back(migrate_record(record, pairs));
    } catch (const Json::exception&) {
      continue;  // its test simply runs again
    }
  }
  for (Json series : history.at("series")) {
    const Json finding = series.at("subject");
    series.update({{"subject", migrate_subject(finding, pairs)},
                   {"mode", finding.value("mode", "")},
                   {"direction", finding.value("direction", "")}});
    state["series"].push_back(std::move(series));
  }
  return state;
}

}  // namespace dmaready
