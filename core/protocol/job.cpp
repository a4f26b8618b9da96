#include "core/protocol/job.h"

#include <algorithm>

#include "core/base/json.h"

template <>
struct nlohmann::adl_serializer<dmaready::Deferral> {
  static void to_json(nlohmann::json& out, const dmaready::Deferral& deferral) {
    out = dmaready::Observation{.problem = deferral.why};
  }
  static dmaready::Deferral from_json(const nlohmann::json& in) {
    return {in.get<dmaready::Observation>().problem.value()};
  }
};

namespace dmaready {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(GpuTarget, address, vendor, selector, render_nodes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Step, text, gpu_only)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Question, about)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Relay, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WriteGrant, threads, file_bytes)

template <class Empty>
  requires std::same_as<Empty, Done> || std::same_as<Empty, ExportJob>
void to_json(Json& out, const Empty& /*nothing*/) {
  out = Json::object();
}
template <class Empty>
  requires std::same_as<Empty, Done> || std::same_as<Empty, ExportJob>
void from_json(const Json& /*in*/, Empty& /*nothing*/) {}

namespace {

void visit_job_fields(auto& job, auto visit) {
  visit("host_root", job.host_root);
  visit("parent_pid", job.parent_pid);
  visit("gpus", job.gpus);
  visit("yield_to_jobs", job.yield_to_jobs);
  visit("ignored_processes", job.ignored_processes);
  visit("neighbours", job.neighbors);
  visit("private_folder", job.private_directory);
  visit("cache_folder", job.cache_directory);
}

template <class T>
Result<T> decode_message(std::string_view text) try {
  return parse_json(text).get<T>();
} catch (const std::exception& error) {
  return make_error("{}", error.what());
}

}  // namespace

bool measures_gpu_copies(const Test& test) {
  const auto* const storage = std::get_if<StorageJob>(&test);
  return storage != nullptr &&
         std::ranges::any_of(storage->modes, [](StorageMode mode) { return mode != StorageMode::direct; });
}

void from_json(const Json& in, Job& job) {
  in.get_to(job.test);
  visit_job_fields(job, JsonReader{in});
}

std::string encode(const Job& job) {
  Json out = job.test;
  visit_job_fields(job, JsonWriter{out});
  return to_text(out);
}

std::string encode(const Reply& reply) { return to_text(reply); }
std::string encode(const Answer& answer) { return to_text(answer); }

Result<Job> decode_job(std::string_view text) { return decode_message<Job>(text); }
Result<Answer> decode_answer(std::string_view line) { return decode_message<Answer>(line); }

Result<Reply> decode_reply(std::string_view line) {
  auto reply = decode_message<Reply>(line);
  const auto* observed = reply ? std::get_if<Observation>(&*reply) : nullptr;
  if (observed != nullptr && observed->measurement && !observed->is_working())
    return make_error("a failed transfer has a figure");
  return reply;
}

}  // namespace dmaready
