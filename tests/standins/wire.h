// What joins the soft NICs of several processes. Each leaves a note for its queue pairs and regions in the
// directory that STANDIN_WIRE names, and the one that posts copies to or from the other's memory.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>

namespace standin {

// What is planted at one port, and strikes the traffic of both ends.
struct PortFaults {
  double dropped_flows = 0;  // a share of them
  double longer_than = 0;    // only packets of more bytes are dropped
  double after = 0;          // messages
  double rate = 0;           // 0 for no limit
  bool silent = false;       // the NIC never gives up
};
PortFaults own_port_faults();

struct WireQueuePair {
  pid_t process;
  unsigned access;
  PortFaults faults;
};

struct WireRegion {
  std::byte* bytes;  // in its own process
  std::uint64_t iova;
  std::size_t length;
  unsigned access;
};

bool has_wire();
void publish(std::uint32_t number, const WireQueuePair& queue);
void publish(std::uint32_t key, const WireRegion& region);
void withdraw(std::uint32_t number_or_key);
std::optional<WireQueuePair> find_queue_pair(std::uint32_t number);
std::optional<WireRegion> find_region(std::uint32_t key);

// False if the process has gone.
bool copy_across(pid_t process, std::byte* near, std::byte* far, std::size_t bytes, bool reads);

// Raises the counter that the fault `lose_packets` names, if it is planted.
void count_lost_packets();

}  // namespace standin
