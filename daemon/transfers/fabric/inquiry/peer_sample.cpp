#include "daemon/transfers/fabric/inquiry/peer_sample.h"

#include <algorithm>

namespace dmaready {
namespace {

constexpr std::size_t kSampleSize = 32;
constexpr Seconds kMaxSampling{45};  // dead peers are slow to refuse

}  // namespace

std::vector<PingTarget> Ping::targets_from(const PingTarget& own) const {
  std::vector<PingTarget> all = targets;
  if (own.lid != 0) all.push_back(own);
  return all;
}

PeerSample::PeerSample(const PeerList& peers, std::size_t place, Uptime now) : deadline_(now + kMaxSampling) {
  for (std::size_t count = 0; count < std::min(peers.size(), kSampleSize); ++count)
    unasked_.push_back(peers.at(place + count));
}

void PeerSample::add(const PeerAddress& address, const RailEndpoint& end) {
  std::erase(unasked_, address);
  if (end.place.rails > 0) sampled_[end.instance] = {address, end};
}

std::optional<Ask> PeerSample::next_ask(Uptime now) const {
  if (unasked_.empty() || now >= deadline_) return std::nullopt;
  return Ask{unasked_.back(), {Purpose::news}};
}

std::vector<PingTarget> PeerSample::targets() const {
  std::vector<PingTarget> targets;
  for (const auto& [instance, peer] : sampled_) {
    if (!peer.end.address.empty()) targets.push_back({peer.end.address, peer.end.lid});
  }
  return targets;
}

SampleResult PeerSample::result(const std::set<std::string>& answered) const {
  SampleResult result{sampled_.size()};
  for (const auto& [instance, peer] : sampled_) {
    result.flaky += peer.end.news.flaky ? 1 : 0;
    if (!peer.end.address.empty() && (peer.end.lid == 0 || !answered.empty())) ++result.pinged;
    if (answered.contains(peer.end.address)) {
      result.answered.emplace(instance, peer.daemon);
    } else if (peer.end.news.health <= RailHealth::troubled) {
      ++result.silent_and_troubled;
    }
  }
  return result;
}

}  // namespace dmaready
