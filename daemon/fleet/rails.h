#pragma once

#include <vector>

#include "daemon/fleet/node.h"

namespace dmaready::fleet {

std::vector<Rail> get_rails(const RemoteReport& report);

// The models of the GPUs and of their NICs, and the versions, MTUs and counts of those devices.
std::string get_hardware(const RemoteReport& report);
Properties get_facts(const RemoteReport& report);

// Whether a job is why the test did not run.
bool is_busy_reason(std::string_view reason);

// Whether it comes from a fabric test that is configured.
bool is_fabric_finding(const RemoteFinding& finding);

}  // namespace dmaready::fleet
