#pragma once

// Which port of one node is on the same rail as which port of another. Device names can differ between nodes.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "probes/host_scan.h"

namespace dmaready {

struct RailDescription {
  std::string name;    // the port's, such as "bnxt_re0:1"; only for people
  std::string id;      // a setting; may be empty
  std::string subnet;  // of its best address; may be empty
  int rank = 0;        // of the first GPU that it serves, in PCI order; with no GPU, of the port itself
  bool roce = false;

  bool operator==(const RailDescription&) const = default;
};
void to_json(nlohmann::json& out, const RailDescription& rail);
// Throws std::exception on bad input. Its text is made short and printable.
void from_json(const nlohmann::json& in, RailDescription& rail);

// A port's best GID, or the one that a setting chose.
struct RailAddress {
  std::string address;
  std::string interface;  // on RoCE
  int mtu = 0;            // of that interface
  int gid_index = 0;
  std::uint16_t lid = 0;  // on InfiniBand
};

struct DescribedRail {
  NicPort port;
  std::optional<Pair> pair;  // with the first GPU that it serves
  RailDescription description;
  RailAddress address;
};

// Each distinct port of the scan's pairs, dead ones too, in order of rank; with no pairs, each active port.
// The ids are left to the caller.
std::vector<DescribedRail> describe_rails(const HostRoot& root, const HostScan& scan,
                                          std::optional<int> gid_index = {});
DescribedRail describe_port(const HostRoot& root, const Inventory& inventory, const NicPort& port, int rank,
                            std::optional<int> gid_index = {});

enum class RailRule { id, subnet, rank };
DMAREADY_NAMES(RailRule, "id", "subnet", "rank")

struct RailMatch {
  std::size_t own = 0;  // places in the two lists
  std::size_t other = 0;
  RailRule rule = RailRule::rank;

  bool operator==(const RailMatch&) const = default;
};

// By id; else by a subnet that one port alone has on each node; else by rank. Two ports that both have ids
// match only by them, and RoCE never matches InfiniBand. Each port is in at most one match, and the other
// node finds the same ones. They are in the order of `own`.
std::vector<RailMatch> match_rails(const std::vector<RailDescription>& own,
                                   const std::vector<RailDescription>& other);

}  // namespace dmaready
