#include "daemon/cli/acceptance.h"
#include "daemon/cli/command.h"

namespace dmaready {

std::vector<Command> make_all_commands(const Kinds& kinds) {
  std::vector<Command> commands = {make_serve_command(kinds), make_check_command(kinds)};
  for (const auto& kind : kinds) {
    if (kind->make_bench()) commands.push_back(make_bench_command(kinds, *kind));
  }
  commands.insert(
      commands.end(),
      {make_status_command(kinds), make_retest_command(kinds), make_history_command(), make_pause_command(),
       make_resume_command(), make_forget_command(), make_fleet_command(), make_env_command(),
       make_snapshot_command(kinds), make_acceptance_command(), make_cleanup_command()});
  commands.push_back(make_validate_command(kinds));
  return commands;
}

}  // namespace dmaready
