#include "probes/topology/pairing.h"

namespace dmaready {

void set_bandwidths(Pair& pair, double proper_rate, double present_rate, const PciPath& gpu,
                    const PciPath& card) {
  pair.expected_bytes_per_second =
      select_lower_rate(to_optional_rate(proper_rate),
                        select_lower_rate(gpu.get_own_bytes_per_second(), card.get_own_bytes_per_second()));
  // The loopback has host memory at its other end, so the links up to the root count too.
  pair.capacity_bytes_per_second = select_lower_rate(
      to_optional_rate(present_rate), select_lower_rate(gpu.get_capacity(), card.get_capacity()));
}

Pair make_gpu_nic_pair(const HostRoot& root, const Gpu& gpu, const Nic& nic, const Port& port) {
  Pair pair{.gpu = gpu.pci.address, .port = nic.get_port(port.number)};
  if (!nic.pci) return pair;
  pair.distance = compute_distance_between(gpu.pci, *nic.pci);
  set_bandwidths(pair, port.bytes_per_second, port.bytes_per_second, PciPath::from_gpu(root, gpu.pci),
                 PciPath::from_card(root, *nic.pci));
  return pair;
}

}  // namespace dmaready
