#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/subject.h"

namespace dmaready {

struct PeerAddress {
  std::string host;  // numeric
  std::uint16_t port = 0;

  std::string to_string() const;
  std::strong_ordering operator<=>(const PeerAddress&) const = default;
  bool operator==(const PeerAddress&) const = default;
};

// The same on every node and in every release.
std::uint64_t compute_stable_hash(std::string_view text);

// Differs between nodes and between their rails, so that each rail tries the peers in its own order.
std::uint64_t compute_rail_seed(std::string_view node, const NicPort& rail);

// The addresses that --peers stands for, in a hashed order that all nodes share. This node's may be one.
class PeerList {
 public:
  explicit PeerList(std::vector<PeerAddress> addresses = {});

  std::size_t size() const { return addresses_.size(); }
  // The order is a ring, so any place will do.
  const PeerAddress& at(std::size_t position) const { return addresses_[position % size()]; }
  bool contains(const PeerAddress& address) const;
  // The place of the peer that keeps track of a leaf. It rarely moves when peers come and go.
  std::size_t find_index(std::string_view leaf) const;

 private:
  std::vector<PeerAddress> addresses_;
};

// Who is on which leaf switch. Nodes of one leaf all introduce themselves to the same few peers, so they find
// each other without asking the whole fleet. So do the ports of one rail that reach no witness.
class LeafDirectory {
 public:
  static constexpr std::size_t kMaxLeafPeers = 32;

  // Notes the newcomer, and returns those who came before, the latest first.
  std::vector<PeerAddress> introduce(const std::string& leaf, const PeerAddress& newcomer);

 private:
  std::map<std::string, std::vector<PeerAddress>> mates_;
};

// Puts an address at the front of a list that holds at most `most`.
void record_most_recent(std::vector<PeerAddress>& latest, const PeerAddress& address, std::size_t most);

}  // namespace dmaready
