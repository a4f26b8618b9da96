#pragma once

// What it takes for a retest to sign a node off.

#include "daemon/fleet/node.h"
#include "daemon/http/client.h"

namespace dmaready::fleet {

// The node as a retest that lasted `elapsed` found it. It is ready only if every measurement is that retest's
// own, and its fabric, if it tests one, passed.
Node summarize_retest(const RemoteReport& report, Seconds elapsed);

// Why a daemon that had answered gave no report for its retest.
NodeProblem make_retest_problem(const Result<HttpResponse>& reply, bool proxied);

}  // namespace dmaready::fleet
