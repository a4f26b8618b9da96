#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "daemon/acceptance/comparison.h"
#include "daemon/acceptance/perftest.h"
#include "daemon/acceptance/trials.h"
#include "daemon/workers/runner.h"

namespace dmaready {

// Runs our test of a trial and the reference tool's by turns. A failure or a busy device ends the rounds.
class ComparisonRunner {
 public:
  ComparisonRunner(const HostScan& scan, const Settings& settings, Runner& runner, int rounds, bool force)
      : scan_(scan),
        settings_(settings),
        runner_(runner),
        rounds_(rounds),
        options_{.force = force, .repeat = false} {}

  // One for each direction.
  std::vector<Comparison> compare(const ToolTrial& trial, const ReferenceTool& tool);

  // One end's part of a trial between two nodes, whose other end makes the same call.
  Comparison compare(const ToolTrial& trial, const Perftest& perftest, const Perftest::End& end,
                     Partner& partner);

  // Each command that a tool was given, and all that it printed.
  const std::string& get_log() const { return log_; }

 private:
  using Measure = std::function<Result<std::vector<double>>(ToolRun&, const Job&)>;

  // False if it gave no measurements.
  bool run_tool(const Task& task, const ReferenceTool& tool, const Measure& measure,
                std::span<Comparison> comparisons);
  bool run_perftest_end(const Task& task, const Perftest& perftest, const Perftest::End& end,
                        Partner& partner, const Observation& ours, Comparison& comparison);
  Result<> check_tool_preconditions(const ToolTrial& trial, const ReferenceTool& tool,
                                    const std::function<Result<>()>& suits) const;

  const HostScan& scan_;
  const Settings& settings_;
  Runner& runner_;
  int rounds_;
  RunOptions options_;
  std::string log_;
};

}  // namespace dmaready
