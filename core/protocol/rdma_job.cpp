#include "core/protocol/rdma_job.h"

#include "core/base/json.h"

namespace dmaready {
namespace {

void visit_rdma_job_fields(auto& job, auto visit) {
  visit("nic", job.nic);
  visit("port", job.port);
  visit("numa_node", job.numa_node);
  visit("end", job.end);
  visit("with_perftest", job.with_perftest);
  visit("modes", job.modes);
  visit("directions", job.directions);
  visit("operation", job.operation);
  visit("sizes", job.sizes);
  visit("queue_pairs", job.queue_pairs);
  visit("depth", job.depth);
  visit("iterations", job.iterations);
  visit("duration_seconds", job.duration);
  visit("latency", job.latency);
  visit("gid_index", job.addressing.gid_index);
  visit("pkey", job.addressing.pkey);
  visit("traffic_class", job.addressing.traffic_class);
  visit("mtu", job.mtu);
}

}  // namespace

void to_json(Json& out, const RdmaJob& job) { visit_rdma_job_fields(job, JsonWriter{out}); }
void from_json(const Json& in, RdmaJob& job) { visit_rdma_job_fields(job, JsonReader{in}); }

}  // namespace dmaready
