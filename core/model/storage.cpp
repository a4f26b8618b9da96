#include "core/model/storage.h"

#include "core/base/json.h"

namespace dmaready {
namespace {

void visit_storage_details(auto& figures, auto visit) {
  visit("bytes", figures.bytes);
  visit("block_bytes", figures.block_bytes);
  visit("iops", figures.iops);
  visit("latency_p50_seconds", figures.latency_p50);
  visit("latency_p90_seconds", figures.latency_p90);
  visit("latency_p99_seconds", figures.latency_p99);
  visit("latency_p999_seconds", figures.latency_p999);
}

}  // namespace

void to_json(Json& out, const StorageDetails& figures) { visit_storage_details(figures, JsonWriter{out}); }
void from_json(const Json& in, StorageDetails& figures) { visit_storage_details(figures, JsonReader{in}); }

}  // namespace dmaready
