#pragma once

#include <string>
#include <vector>

#include "daemon/acceptance/reference_tool.h"

namespace dmaready {

class HostRoot;

class Perftest final : public ReferenceTool {
 public:
  explicit Perftest(std::string path) : ReferenceTool("perftest", std::move(path), "--help") {}

  // With both ends on this node.
  Result<> check_supported(const Task& task) const override;
  Result<std::vector<double>> measure(ToolRun& run, const Job& job, const Observation& ours) const override;

  // With one end here. The client writes to the server, and has the measurement.
  struct End {
    bool serves = false;
    std::string address;  // the server's; for the server itself, empty to listen on all
    int port = 0;
  };
  Result<> check_supported(const Task& task, const End& end) const;
  // A server is listening when it returns.
  Result<ToolRun::Process*> start(ToolRun& run, const Job& job, const Observation& ours,
                                  const End& end) const;

 private:
  using Arguments = std::vector<std::string>;

  // Builds from before mid-2023 take --source_ip, but their server ignores it.
  bool can_bind() const { return require_feature("--bind_source_ip").has_value(); }
  Result<> has_memory_for(const Task& task) const;
  Arguments make_common_arguments(const HostRoot& root, const RdmaJob& job, const Observation& ours,
                                  int port) const;
};

// Bytes a second, from what its client printed.
Result<double> parse_perftest_figure(std::string_view output);

}  // namespace dmaready
