#include "daemon/transfers/rdma/task.h"

namespace dmaready {
namespace {

Task make_loopback_task(const HostScan& scan, const Subject& subject, const RdmaAddressing& addressing) {
  std::vector<Gpu> gpus;
  if (const Gpu* gpu = subject.gpu ? scan.inventory.find_gpu(*subject.gpu) : nullptr) gpus.push_back(*gpu);
  Task task = make_task(scan, subject, std::move(gpus), {});
  task.test = RdmaJob{.nic = subject.port->name,
                      .port = subject.port->number,
                      .numa_node = task.nic && task.nic->pci ? task.nic->pci->numa_node : -1,
                      .addressing = addressing};
  task.claim.urgent = true;
  return task;
}

}  // namespace

Task make_rdma_task(const HostScan& scan, const Pair& pair, const RdmaAddressing& addressing) {
  Task task = make_loopback_task(scan, {Check::rdma, pair.gpu, pair.port}, addressing);
  task.pair = pair;
  return task;
}

Task make_host_rdma_task(const HostScan& scan, const NicPort& port, const RdmaAddressing& addressing) {
  return make_loopback_task(scan, {.check = Check::rdma, .port = port}, addressing);
}

Task make_export_task(const HostScan& scan, const Gpu& gpu) {
  Task task = make_task(scan, {Check::rdma, gpu.pci.address}, {gpu}, ExportJob{});
  task.claim.urgent = true;
  return task;
}

}  // namespace dmaready
