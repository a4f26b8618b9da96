#pragma once

// One HTTP request to each of many daemons, on one thread, within a fixed number of descriptors and bytes.

#include <functional>
#include <string>
#include <vector>

#include "core/base/clock.h"
#include "daemon/http/client.h"

namespace dmaready {

// How a daemon is reached.
struct DaemonRoute {
  HttpClient::Server server;
  std::string prefix;  // of every path, behind a proxy

  bool is_proxied() const { return !prefix.empty(); }
};

struct FetchPlan {
  bool retest = false;  // otherwise, the report is only read
  std::string token;
  Seconds timeout{};         // for a connection, and for a report
  Seconds retest_timeout{};  // for a retest
  std::size_t at_once = 0;
};

// Each reply or error, with the route's place in the list and the time since its request began.
using FetchListener = std::function<void(std::size_t, const Result<HttpResponse>&, Seconds)>;

// Blocks until every route has had its one call of `done`. `tick` is called ten times a second meanwhile.
// An error's code is ETIMEDOUT for a timeout, and EBADMSG if what came was not a usable reply.
void fetch_reports(const std::vector<DaemonRoute>& routes, const FetchPlan& plan, const FetchListener& done,
                   const std::function<void()>& tick);

}  // namespace dmaready
