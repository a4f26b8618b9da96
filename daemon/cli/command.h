#pragma once

#include <memory>
#include <string>
#include <vector>

#include "daemon/config/command.h"
#include "daemon/plan/kind.h"

namespace dmaready {

// --config, which every command takes.
Option make_config_option();
// --snapshot, for a command that can show what one recorded.
Option make_snapshot_option(std::string& directory);

Command make_serve_command(const Kinds& kinds);
Command make_check_command(const Kinds& kinds);
Command make_bench_command(const Kinds& kinds, const TestKind& kind);
Command make_status_command(const Kinds& kinds);
Command make_retest_command(const Kinds& kinds);
Command make_history_command();
Command make_pause_command();
Command make_resume_command();
Command make_forget_command();
Command make_snapshot_command(const Kinds& kinds);
Command make_fleet_command();
Command make_env_command();
Command make_cleanup_command();
Command make_validate_command(const Kinds& kinds);

// The one table from which the command line, the man page and the shell completions are made.
std::vector<Command> make_all_commands(const Kinds& kinds);

// Reads flags, variables and the config file, in that order of precedence, and runs the chosen command.
int run_command_line(int argc, const char* const* argv, const Kinds& kinds,
                     const std::vector<Command>& commands);

}  // namespace dmaready
