// dmaready-worker: runs one Job and exits. It is the only process that opens a GPU or a NIC.

#include <variant>

#include "benchmarks/rdma/dmabuf_export.h"
#include "benchmarks/rdma/run/run.h"
#include "benchmarks/start.h"
#include "benchmarks/storage/run.h"

int main() {
  using namespace dmaready;
  // Each kind of test has an overload of run_test().
  return receive_job([](const Job& job, Channel& channel) {
    std::visit([&](const auto& test) { run_test(job, test, channel); }, job.test);
  });
}
