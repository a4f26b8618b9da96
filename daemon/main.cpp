#include <csignal>

#include "daemon/cli/acceptance.h"
#include "daemon/cli/command.h"
#include "daemon/transfers/kinds.h"

int main(int argc, char** argv) try {
  using namespace dmaready;
  // A parent that ignores SIGCHLD would pass that on, and our workers' exit statuses would be lost.
  std::signal(SIGCHLD, SIG_DFL);
  if (argc > 1 && argv[1] == kAcceptanceWord) return exec_acceptance(argv);
  const Kinds kinds = make_all_kinds();
  return run_command_line(argc, argv, kinds, make_all_commands(kinds));
} catch (const std::exception& error) {
  return dmaready::report_error(dmaready::kExitUnknown, error.what());
}
