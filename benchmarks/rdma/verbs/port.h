#pragma once

#include <cstdint>
#include <vector>

#include "benchmarks/rdma/verbs/addressing.h"
#include "benchmarks/rdma/verbs/verbs.h"
#include "core/protocol/rdma_job.h"
#include "probes/host/host_root.h"

namespace dmaready {

inline int convert_mtu_to_bytes(ibv_mtu mtu) { return 128 << mtu; }

// An active port of an open NIC, with the addresses that loop back to it.
struct OpenPort {
  Verbs<ibv_context> context;
  Verbs<ibv_pd> domain;
  ibv_device_attr device{};
  std::uint8_t number = 0;
  ibv_mtu mtu = IBV_MTU_1024;
  std::vector<ibv_ah_attr> addresses;  // best first; never empty
  std::vector<PortGid> gids;           // if the addresses have GIDs, these in the same order
  PartitionKey key;
  bool roce = false;

  int get_mtu_bytes() const { return convert_mtu_to_bytes(mtu); }
};

// Also refuses a job that asks for more than the NIC can do.
Attempt<OpenPort> open_port(const HostRoot& root, const RdmaJob& job);

}  // namespace dmaready
