// dmaready-acceptance: what `dmaready acceptance` becomes. It takes the same arguments, that word included.

#include <exception>

#include "daemon/acceptance/launcher.h"
#include "daemon/acceptance/run.h"
#include "daemon/transfers/kinds.h"

int main(int argc, char** argv) try {
  using namespace dmaready;
  if (argc > 2 && argv[1] == kBecomeFlag) return exec_tool(argv + 2);
  const Kinds kinds = make_all_kinds();
  const auto run = [&kinds](const AcceptanceRequest& request, const Settings& settings) {
    return run_acceptance(request, settings, kinds);
  };
  return run_command_line(argc, argv, kinds, {make_acceptance_command(run)});
} catch (const std::exception& error) {
  return dmaready::report_error(dmaready::kExitUnknown, error.what());
}
