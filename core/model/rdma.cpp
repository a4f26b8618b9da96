#include "core/model/rdma.h"

#include "core/base/json.h"

namespace dmaready {
namespace {

void visit_rdma_details(auto& figures, auto visit) {
  visit("message_bytes", figures.message_bytes);
  visit("iterations", figures.iterations);
  visit("queue_pairs", figures.queue_pairs);
  visit("depth", figures.depth);
  visit("mtu_bytes", figures.mtu_bytes);
  visit("gid_index", figures.gid_index);
  visit("preferred_gid_index", figures.preferred_gid_index);
  visit("pkey", figures.pkey);
  visit("traffic_class", figures.traffic_class);
  visit("verified_bytes", figures.verified_bytes);
  visit("gpu_link_bytes_per_second", figures.gpu_link_bytes_per_second);
  visit("depth_used", figures.depth_used);
  visit("messages_per_second", figures.messages_per_second);
  visit("peak_bytes_per_second", figures.peak_bytes_per_second);
  visit("spread", figures.spread);
  visit("windows", figures.windows);
  visit("latency_min_seconds", figures.latency_min);
  visit("latency_median_seconds", figures.latency_median);
  visit("latency_mean_seconds", figures.latency_mean);
  visit("latency_p99_seconds", figures.latency_p99);
  visit("latency_max_seconds", figures.latency_max);
}

}  // namespace

void to_json(Json& out, const Flow& flow) { out = {{"label", flow.label}, {"passed", flow.passed}}; }
void from_json(const Json& in, Flow& flow) { flow = {in.at("label"), in.at("passed")}; }

void to_json(Json& out, const RdmaDetails& figures) { visit_rdma_details(figures, JsonWriter{out}); }
void from_json(const Json& in, RdmaDetails& figures) { visit_rdma_details(figures, JsonReader{in}); }

}  // namespace dmaready
