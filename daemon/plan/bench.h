#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/config/option.h"
#include "daemon/plan/task.h"

namespace dmaready {

class HostRoot;
class TestKind;
struct Settings;

struct BenchContext {
  const Settings& settings;
  const std::vector<std::shared_ptr<TestKind>>& kinds;
  const HostScan& scan;
  bool force;
  std::function<std::string(const NicPort&)> rail_id;
};

// One `dmaready bench` command: its knobs, the tasks they ask for, and its table.
class Bench {
 public:
  virtual ~Bench() = default;

  virtual std::string get_help() const = 0;
  // They write into this object.
  virtual Options get_options() = 0;
  // False if the kernel's features can have no bearing on the result.
  virtual bool needs_kernel_facts() const { return true; }
  // An error is bad usage. Hardware that is absent is a task with a failed precondition.
  virtual Result<std::vector<Task>> plan(const HostRoot& root, const HostScan& scan) const = 0;
  // If its flags name another end, it runs its tasks itself, and returns the findings of each.
  virtual std::optional<Result<std::vector<Findings>>> run_with_other_end(
      const BenchContext& /*context*/) const {
    return std::nullopt;
  }
  // The measurements. The caller goes on to list the findings that are not a pass.
  virtual std::string format_table(const Findings& findings) const = 0;
};

}  // namespace dmaready
