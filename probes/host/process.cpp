#include "probes/host/process.h"

#include <unistd.h>

#include <format>

#include "core/base/text.h"
#include "probes/host/host_root.h"
#include "probes/host/own_process.h"

namespace dmaready {

HostProcess read_process(const HostRoot& root, int host_pid) {
  HostProcess process{root.read_value(std::format("/proc/{}/comm", host_pid)).value_or("")};
  // The fields of proc_pid_stat(5) after the name, which may hold any character.
  constexpr std::size_t kFlags = 6;
  constexpr std::size_t kThreads = 17;
  constexpr std::size_t kStartTime = 19;
  constexpr unsigned kExitingFlag = 0x4;
  const std::string stat = root.read_value(std::format("/proc/{}/stat", host_pid)).value_or("");
  const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
  if (fields.size() <= kStartTime) return process;

  if (const auto ticks = parse_number<double>(fields[kStartTime])) {
    process.began = Uptime(Seconds(*ticks / static_cast<double>(::sysconf(_SC_CLK_TCK))));
  }
  const bool ended =
      fields[0] == "Z" || (parse_number<unsigned>(fields[kFlags]).value_or(0) & kExitingFlag) != 0;
  process.exiting = ended && fields[kThreads] == "1";
  return process;
}

bool shows_all_processes(const HostRoot& root) {
  const auto self = root.read_link_text("/proc/self");
  if (!self) return true;
  const bool own_namespace = is_in_nested_pid_namespace() && parse_number<int>(*self) == ::getpid();
  return !own_namespace && root.exists("/proc/1");  // hidepid hides init too
}

}  // namespace dmaready
