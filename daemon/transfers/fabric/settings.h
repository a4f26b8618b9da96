#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/protocol/rdma_job.h"
#include "daemon/config/settings.h"

namespace dmaready {

// A value for each rail, or one for all: "leaf1", or "bnxt_re0=leaf1,bnxt_re1=leaf2".
class PerRail {
 public:
  static Result<PerRail> parse(std::string_view text);

  // Empty if nothing names the port. The closest name counts: NAME:PORT, NAME, the PCI address, then all.
  std::string get_for_port(const NicPort& port) const;

 private:
  std::map<std::string, std::string> values_;  // the key for all rails is empty
};

struct FabricSettings {
  std::vector<ListenAddress> peers;  // a port of 0 is the one that this daemon listens on
  std::string secret_file;
  Seconds interval{};
  double warn_percent = 0;
  PerRail leaves;
  PerRail rail_ids;
};

// HOST, HOST:PORT, an IPv6 address, or [ADDRESS]:PORT.
Result<ListenAddress> parse_peer(std::string_view text);

Options make_fabric_options(FabricSettings& settings);

}  // namespace dmaready
