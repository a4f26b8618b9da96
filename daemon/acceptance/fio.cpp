#include <format>

#include "benchmarks/storage/scratch_name.h"
#include "benchmarks/worker/background.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "daemon/acceptance/launcher.h"
#include "daemon/acceptance/reference_tool.h"

namespace dmaready {
namespace {

struct FioEngine {
  std::string name;
  std::string io_flag;
};

// Whether the library may fall back is set in the environment, as for our own test.
FioEngine make_fio_engine(std::optional<GpuVendor> vendor, StorageMode mode) {
  if (!vendor) return {"psync", ""};
  const bool posix = mode == StorageMode::posix;
  if (vendor == GpuVendor::amd) return {"libhipfile", posix ? "--rocm_io=posix" : "--rocm_io=hipfile"};
  return {"libcufile", posix ? "--cuda_io=posix" : "--cuda_io=cufile"};
}

// One group for each direction, in order. Warnings may stand on either side of the JSON.
Result<std::vector<double>> parse_fio_figures(std::string_view output, const StorageJob& job) try {
  const auto first = output.find("{\n");
  const Json groups = parse_json(output.substr(first, output.rfind("\n}") + 2 - first)).at("jobs");
  std::vector<double> rates;
  for (const StorageDirection direction : job.directions) {
    const Json& moved = groups.at(rates.size()).at(get_name(direction));
    const std::uint64_t bytes = moved.at("io_bytes");
    rates.push_back(moved.at("bw_bytes"));
    if (bytes != job.file_bytes * static_cast<std::uint64_t>(job.threads) || rates.back() <= 0)
      return make_error("its {} moved only {}", get_name(direction), format_bytes(bytes));
  }
  return rates;
} catch (const std::exception&) {
  return make_error("printed no report");
}

class Fio final : public ReferenceTool {
 public:
  explicit Fio(std::string path) : ReferenceTool("fio", std::move(path), "--enghelp") {}

  Result<> check_supported(const Task& task) const override {
    const auto& job = std::get<StorageJob>(task.test);
    const StorageMode mode = job.modes.front();
    if (mode == StorageMode::direct && job.p2pdma_unsafe)
      return make_error("peer-to-peer I/O can corrupt memory on {}", job.kernel_release);
    return require_feature(make_fio_engine(get_vendor(task.gpus), mode).name);
  }

  Result<std::vector<double>> measure(ToolRun& run, const Job& job,
                                      const Observation& /*ours*/) const override {
    const StorageJob& shape = std::get<StorageJob>(job.test);
    const FioEngine engine = make_fio_engine(get_vendor(job.gpus), shape.modes.front());
    std::vector<std::string> words = {program,
                                      "--output-format=json",
                                      "--group_reporting",
                                      "--thread",
                                      "--direct=1",
                                      "--allow_file_create=0",
                                      std::format("--bs={}", shape.block_bytes),
                                      std::format("--size={}", shape.file_bytes),
                                      "--ioengine=" + engine.name};
    if (!engine.io_flag.empty()) words.push_back(engine.io_flag);
    for (const StorageDirection direction : shape.directions) {
      for (int thread = 0; thread < shape.threads; ++thread) {
        words.push_back(std::format("--name={}", get_name(direction)));
        words.push_back(std::format("--rw={}", get_name(direction)));
        words.push_back(std::format("--filename=/proc/self/fd/{}", kFirstToolFile + thread));
        if (thread == 0) words.emplace_back("--stonewall");
      }
    }
    const auto fio = run.start(job, words);
    DMAREADY_TRY(fio);
    DMAREADY_TRY(run.await(**fio));
    return parse_fio_figures((*fio)->output, shape);
  }

  // cuFile's files keep their names for as long as fio runs. The volume may have hung.
  void clean_up(const Task& task) const override {
    if (get_vendor(task.gpus) != GpuVendor::nvidia) return;
    const auto sweep = [directory = task.subject.volume] { remove_abandoned_scratch_files(directory); };
    start_in_background(sweep).wait_for(kKillTimeout);
  }

 private:
  template <class Gpus>
  static std::optional<GpuVendor> get_vendor(const Gpus& gpus) {
    return gpus.empty() ? std::nullopt : std::optional(gpus.front().vendor);
  }
};

}  // namespace

std::unique_ptr<ReferenceTool> make_fio(std::string program) {
  return std::make_unique<Fio>(std::move(program));
}

}  // namespace dmaready
