#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/acceptance/tool_run.h"
#include "daemon/plan/task.h"

namespace dmaready {

// An established program that measures what one of our tests does. Its tasks have one mode.
class ReferenceTool {
 public:
  virtual ~ReferenceTool() = default;

  // Asks the program what it is. `listing_flag` makes it name what it was built with.
  ReferenceTool(std::string tool_name, std::string tool_program, const std::string& listing_flag);

  // Why this build cannot measure the task, if it cannot.
  virtual Result<> check_supported(const Task& task) const = 0;

  // Bytes a second in each of the job's directions. `ours` is what our own test of the job just found. It may
  // move the calling thread to another network namespace.
  virtual Result<std::vector<double>> measure(ToolRun& run, const Job& job,
                                              const Observation& ours) const = 0;

  // Once the processes of a measurement have gone.
  virtual void clean_up(const Task& /*task*/) const {}

  const std::string name;
  const std::string program;
  const Result<std::string> version;  // an error if it does not run

 protected:
  Result<> require_feature(std::string_view feature) const;

 private:
  std::string listing_;
};

std::unique_ptr<ReferenceTool> make_fio(std::string program);

}  // namespace dmaready
