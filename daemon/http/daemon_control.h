#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "core/base/clock.h"
#include "core/base/descriptor.h"
#include "core/base/result.h"
#include "daemon/verdict/report.h"

namespace dmaready {

// A report with every reply already rendered, so that a request costs a write.
struct Publication {
  std::shared_ptr<const Report> report;
  std::string health;
  std::string metrics;
  std::string history;
  std::uint64_t retests_finished = 0;
  std::uint64_t orders_done = 0;  // the orders below that are in this report, and saved
  // The report, health and history with no job named; null if these name none.
  std::shared_ptr<const Publication> anonymous;
};

// What the HTTP side may ask of the daemon. Every call is thread-safe and returns at once.
class DaemonControl {
 public:
  virtual ~DaemonControl() = default;

  virtual std::shared_ptr<const Publication> get_publication() const = 0;
  // The value of Publication::retests_finished that will show its result. An error while paused. With a
  // peer, it is one session with that peer on each rail.
  virtual Result<std::uint64_t> retest(const std::string& peer) = 0;
  // These return the value of Publication::orders_done that will show them. A pause of length zero resumes.
  virtual std::uint64_t pause(Seconds length) = 0;
  virtual std::uint64_t forget() = 0;
  virtual std::uint64_t add_corruption(const Finding& corrupt) = 0;

  virtual bool has_peer_tests() const = 0;
  // Takes over a connection on which a peer wants to meet.
  virtual void accept_peer(Descriptor socket) = 0;
};

}  // namespace dmaready
