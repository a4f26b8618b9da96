#pragma once

// The results that a round can end with.

#include <string>
#include <vector>

#include "daemon/transfers/fabric/inquiry/round_evidence.h"

namespace dmaready {

// "node1 and node2".
std::string names_of_peers(const Trials& trials);

// A trial's observations, with the blame and its grounds added to each problem of the fabric or the NIC. A
// failure that is not shown to be this node's or the fabric's becomes a warning; wrong data becomes
// data_mismatch.
Round blamed(const Trial& trial, Blame blame, const std::string& grounds);

// The round has not shown where the fault is, so blame from an earlier one stands.
Decision unplaced(const Trial& trial, const RailPast& past,
                  const std::string& grounds =
                      "no witness showed whether this port, that one or the switches are at fault");

// For a round that has not looked into that fault.
Decision with_standing_fault(Decision decision, const RailPast& past);

// A failure of this end that says nothing about its port.
Decision unblamed(const Trial& trial, const RailPast& past);

// Wrong data as it stands if the round should never end.
Observation unplaced_wrong_data(const Observation& seen, const Trial& trial);

// A pass, with a warning about the way to one other peer.
Round passed_except(const Trial& pass, const Trial& failure, Problem warning);

}  // namespace dmaready
