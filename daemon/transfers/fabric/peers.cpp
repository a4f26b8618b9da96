#include "daemon/transfers/fabric/peers.h"

#include <algorithm>
#include <format>

namespace dmaready {
namespace {

constexpr std::size_t kMaxLeaves = 256;

std::uint64_t get_key(const PeerAddress& address) { return compute_stable_hash(address.to_string()); }

}  // namespace

std::string PeerAddress::to_string() const {
  return !host.contains(':') ? std::format("{}:{}", host, port) : std::format("[{}]:{}", host, port);
}

std::uint64_t compute_stable_hash(std::string_view text) {
  std::uint64_t hash = 0;
  for (const unsigned char byte : text) {
    hash = (hash + byte + 1) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 29;
  }
  return hash;
}

std::uint64_t compute_rail_seed(std::string_view node, const NicPort& rail) {
  return compute_stable_hash(
      std::format("{} {} {}", node, rail.card ? rail.card->to_string() : rail.name, rail.number));
}

PeerList::PeerList(std::vector<PeerAddress> addresses) {
  std::map<std::uint64_t, PeerAddress> ordered;
  for (PeerAddress& address : addresses) ordered.emplace(get_key(address), std::move(address));
  for (auto& [key, address] : ordered) addresses_.push_back(std::move(address));
}

bool PeerList::contains(const PeerAddress& address) const {
  return size() > 0 && at(find_index(address.to_string())) == address;
}

std::size_t PeerList::find_index(std::string_view leaf) const {
  return std::ranges::lower_bound(addresses_, compute_stable_hash(leaf), {}, get_key) - addresses_.begin();
}

std::vector<PeerAddress> LeafDirectory::introduce(const std::string& leaf, const PeerAddress& newcomer) {
  if (mates_.size() >= kMaxLeaves && !mates_.contains(leaf)) mates_.clear();
  std::vector<PeerAddress>& mates = mates_[leaf];
  record_most_recent(mates, newcomer, kMaxLeafPeers + 1);
  return {mates.begin() + 1, mates.end()};
}

void record_most_recent(std::vector<PeerAddress>& latest, const PeerAddress& address, std::size_t maximum) {
  std::erase(latest, address);
  latest.insert(latest.begin(), address);
  if (latest.size() > maximum) latest.pop_back();
}

}  // namespace dmaready
