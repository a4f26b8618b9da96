#pragma once

#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "core/base/clock.h"
#include "core/model/kinds.h"
#include "core/model/problem.h"
#include "core/model/subject.h"

namespace dmaready {

inline constexpr double kGigabyte = 1e9;

enum class Tristate { unknown, no, yes };
DMAREADY_NAMES(Tristate, "unknown", "no", "yes")

// The speed of a transfer whose data was verified.
struct Measurement {
  double bytes_per_second = 0;
  MeasurementDetails figures;

  bool operator==(const Measurement&) const = default;
};

// A peer with which data has arrived wrong, and where its daemon listens.
struct Accuser {
  std::string peer;
  std::string host;
  std::uint16_t port = 0;

  bool operator==(const Accuser&) const = default;
};

// What a worker saw, before any floor is applied. With no direction it speaks for its whole mode, and with no
// mode for the whole test.
struct Observation {
  static constexpr const char* kName = "observation";

  std::optional<Mode> mode;
  std::optional<Direction> direction;
  std::optional<Measurement> measurement;
  std::optional<Problem> problem;  // beside a measurement, it is a warning
  std::string note;                // what was seen, if there is no problem
  std::optional<Tristate> direct;  // the evidence that the data kept out of host memory
  Seconds duration{};
  std::size_t gpu_index = 0;  // in a job with several GPUs

  // Of a test between nodes.
  std::vector<Flow> flows;
  std::string peer;
  std::string leaf;  // the switch of this node's own port, if it was told
  std::optional<Blame> blame;
  std::vector<Accuser> accusers;  // of wrong data

  Status get_status() const { return problem ? problem->status : Status::pass; }
  std::optional<Reason> get_reason() const { return problem ? std::optional(problem->reason) : std::nullopt; }
  const std::string& get_message() const { return problem ? problem->message : note; }
  bool is_working() const { return get_status() == Status::pass || get_status() == Status::warn; }
  std::optional<double> get_rate() const {
    return measurement ? std::optional(measurement->bytes_per_second) : std::nullopt;
  }
  // Null without a measurement of that kind.
  template <class T>
  const T* get_figures() const {
    return measurement ? std::get_if<T>(&measurement->figures) : nullptr;
  }

  bool operator==(const Observation&) const = default;
};
using Observations = std::vector<Observation>;

// One line of a report: an observation that has been given its subject and judged.
struct Finding : Observation {
  Finding() = default;
  Finding(Subject about, Observation observation)
      : Observation(std::move(observation)), subject(std::move(about)) {}
  Finding(Subject about, Problem wrong)
      : Finding(std::move(about), Observation{.problem = std::move(wrong)}) {}

  Subject subject;
  std::optional<double> expected_bytes_per_second;
  std::optional<Timestamp> measured_at;
  bool spares_gpus = false;  // see Failed precondition; not in JSON

  bool operator==(const Finding&) const = default;
};
using Findings = std::vector<Finding>;

// The shape that users see in a report.
void to_json(nlohmann::json& out, const Observation& observation);
void from_json(const nlohmann::json& in, Observation& observation);
void to_json(nlohmann::json& out, const Finding& finding);
void from_json(const nlohmann::json& in, Finding& finding);

}  // namespace dmaready
