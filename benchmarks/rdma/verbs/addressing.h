#pragma once

#include <cstdint>
#include <vector>

#include "benchmarks/rdma/verbs/verbs.h"
#include "core/protocol/rdma_job.h"
#include "probes/nic/gids.h"
#include "probes/nic/pkeys.h"

namespace dmaready {

struct QueriedPort {
  ibv_context* context;
  std::uint8_t number;
  ibv_port_attr link;
};

struct PortGid {
  GidBytes bytes{};
  int index = 0;
  int rank = 0;  // see compute_gid_rank(); two GIDs can talk only if their ranks are equal
};

// The best few of each rank, best first; or the one that is asked for.
std::vector<PortGid> find_usable_gids(const QueriedPort& port, const RdmaAddressing& wanted);

// The addresses by which a port can reach itself, best first. There is only one if a GID index is asked for.
Attempt<std::vector<ibv_ah_attr>> find_loopback_addresses(const QueriedPort& port,
                                                          const std::vector<PortGid>& gids,
                                                          const RdmaAddressing& wanted);

// The first key of which the port is a full member, since two limited members cannot talk; else a limited
// one. A key that is asked for names a partition, whatever its membership bit.
Attempt<PartitionKey> choose_partition_key(const QueriedPort& port, const RdmaAddressing& wanted);

}  // namespace dmaready
