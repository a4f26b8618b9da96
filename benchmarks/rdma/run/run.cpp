#include "benchmarks/rdma/run/run.h"

#include <numa.h>

#include "benchmarks/rdma/loopback_run.h"
#include "benchmarks/rdma/peer/perftest.h"
#include "benchmarks/rdma/peer/test_sequence.h"

namespace dmaready {
namespace {

// A cpuset may forbid the node; the test then runs where it is.
void bind_to_numa_node(int numa_node) {
  if (numa_node < 0 || ::numa_available() < 0 || numa_node > ::numa_max_node()) return;
  ::numa_run_on_node(numa_node);
  ::numa_set_preferred(numa_node);
}

}  // namespace

void run_test(const Job& job, const RdmaJob& test, Channel& channel) {
  bind_to_numa_node(test.numa_node);
  if (!test.end) return run_loopback(job, test, channel);
  (test.with_perftest ? run_with_perftest : run_test_sequence)(job, test, channel);
}

}  // namespace dmaready
