#pragma once

// `dmaready acceptance` is a program of its own. Its flags are here, for the help and the manual page.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "daemon/cli/command.h"

namespace dmaready {

inline constexpr std::string_view kAcceptanceWord = "acceptance";
inline constexpr std::string_view kAcceptanceName = "dmaready-acceptance";

struct AcceptanceRequest {
  std::string file;
  std::string perftest;
  std::string fio;
  std::uint64_t file_bytes = 0;
  int rounds = 0;
  double tolerance = 0;
  std::string peer;
  bool server = false;
  std::string nic;
  std::string bind;
  std::uint16_t tcp_port = 0;
  bool json = false;
  bool force = false;
};

Command make_acceptance_command(std::function<int(const AcceptanceRequest&, const Settings&)> run);

// The same for dmaready's own table, which only describes it.
Command make_acceptance_command();

// Becomes that program, with the same arguments. Returns an exit status if it cannot.
int exec_acceptance(char** argv);

}  // namespace dmaready
