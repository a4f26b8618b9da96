#pragma once

#include <string>
#include <vector>

#include "daemon/env/variables.h"

namespace dmaready {

struct JobEnvironment {
  std::string node;
  RdmaMode mode;
  Tristate answer;                    // yes if the node is ready and every rail is listed
  std::vector<std::string> warnings;  // about the node, whichever library a job uses
  std::vector<LibraryAdvice> libraries;
};

Result<JobEnvironment> make_job_environment(const RemoteReport& report,
                                            const std::vector<JobLibrary>& libraries, bool own_network);

// Comments and `export` lines for a POSIX shell, in which no outside text can run.
std::string format_as_shell(const JobEnvironment& environment);
std::string format_as_json(const JobEnvironment& environment);

}  // namespace dmaready
