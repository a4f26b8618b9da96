#include "daemon/transfers/fabric/inquiry/search.h"

#include <algorithm>

namespace dmaready {

std::optional<Ask> PeerSearch::next(const Source& source, Uptime now) {
  if (lap_.empty() && hopeless_laps_ < laps_) {
    if (hopeless_laps_++ > 0) wish_.least = std::min(wish_.least, at_worst_);
    lap_.append_range(source());
  }
  if (lap_.empty() || now >= deadline_) return std::nullopt;
  Ask ask{std::move(lap_.front()), wish_};
  lap_.pop_front();
  return ask;
}

bool PeerSearch::refused(Refusal why) {
  // A peer that is in another test will be free in a moment.
  if (why == Refusal::occupied) hopeless_laps_ = 0;
  return lap_.empty();
}

}  // namespace dmaready
