#include "core/protocol/storage_job.h"

#include "core/base/json.h"

namespace dmaready {
namespace {

void visit_storage_job_fields(auto& job, auto visit) {
  visit("directory", job.directory);
  visit("on_data_volume", job.on_data_volume);
  visit("modes", job.modes);
  visit("directions", job.directions);
  visit("threads", job.threads);
  visit("file_bytes", job.file_bytes);
  visit("block_bytes", job.block_bytes);
  visit("duration_seconds", job.duration);
  visit("buffered", job.buffered);
  visit("needs_grant", job.needs_grant);
  visit("kernel_release", job.kernel_release);
  visit("p2pdma", job.p2pdma);
  visit("p2pdma_unsafe", job.p2pdma_unsafe);
  visit("gpus_with_ais", job.gpus_with_ais);
}

void visit_volume_fields(auto& volume, auto visit) {
  visit("device", volume.device);
  visit("filesystem", volume.filesystem);
  visit("path_in_filesystem", volume.path_in_filesystem);
  visit("has_room", volume.has_room);
}

}  // namespace

void to_json(Json& out, const StorageJob& job) { visit_storage_job_fields(job, JsonWriter{out}); }
void from_json(const Json& in, StorageJob& job) { visit_storage_job_fields(job, JsonReader{in}); }
void to_json(Json& out, const ObservedVolume& volume) { visit_volume_fields(volume, JsonWriter{out}); }
void from_json(const Json& in, ObservedVolume& volume) { visit_volume_fields(volume, JsonReader{in}); }

}  // namespace dmaready
