#include "benchmarks/storage/environment.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <expected>
#include <format>

#include "benchmarks/storage/data_volume.h"
#include "core/base/json.h"
#include "probes/host/host_root.h"
#include "probes/storage/volume.h"

namespace dmaready {
namespace {

const char* format_flag(bool value) { return value ? "true" : "false"; }

// hipFile takes only these two words, and FORCE outranks ALLOW.
void configure_hipfile(bool bounce, const std::string& directory) {
  ::setenv("HIPFILE_ALLOW_COMPAT_MODE", format_flag(bounce), 1);
  ::setenv("HIPFILE_FORCE_COMPAT_MODE", format_flag(bounce), 1);
  // It lifts the check for every filesystem, and AMD warns of corruption on any other.
  ::setenv("HIPFILE_UNSUPPORTED_FILE_SYSTEMS", format_flag(!bounce && is_on_nfs_over_rdma(directory)), 1);
  ::setenv("HIPFILE_STATS_LEVEL", "1", 1);
}

// The operator's settings, which may be what turns the direct path on.
Json make_cufile_settings() {
  const char* const named = std::getenv("CUFILE_ENV_PATH_JSON");
  const char* const path = named != nullptr ? named : "/etc/cufile.json";
  const auto text =
      read_all(Descriptor(::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)), path, HostRoot::kSmallFile);
  return Json::parse(text.value_or(""), nullptr, /*allow_exceptions=*/false, /*ignore_comments=*/true);
}

// Only a settings file forbids the fallback in every release of cuFile.
Attempt<> configure_cufile(bool bounce) {
  Json settings = make_cufile_settings();
  settings.merge_patch({{"properties", {{"allow_compat_mode", bounce}, {"force_compat_mode", bounce}}},
                        {"profile", {{"cufile_stats", bounce ? 0 : 3}}}});
  // It stays open until exit, and across an exec.
  const int file = ::memfd_create("cufile.json", 0);
  if (file < 0 || ::dprintf(file, "%s\n", to_text(settings, 2).c_str()) < 0) {
    return std::unexpected(Problem{Status::unknown, Reason::worker_not_started,
                                   make_system_error("writing cuFile's settings").error().message});
  }
  ::setenv("CUFILE_ENV_PATH_JSON", std::format("/proc/self/fd/{}", file).c_str(), 1);
  ::setenv("CUFILE_LOGFILE_PATH", "/dev/null", 1);
  for (const char* name : {"CUFILE_ALLOW_COMPAT_MODE", "CUFILE_FORCE_COMPAT_MODE", "CUFILE_EXPERIMENTAL_FS",
                           "CUFILE_STATS_LEVEL", "CUFILE_VISIBLE_DEVICES"}) {
    ::unsetenv(name);
  }
  if (bounce) ::setenv("CUFILE_FORCE_COMPAT_MODE", "true", 1);
  return {};
}

}  // namespace

Attempt<> prepare_test(const Job& job, const StorageJob& test) {
  // A limit on file size then gives EFBIG instead of ending the process.
  std::signal(SIGXFSZ, SIG_IGN);
  if (job.gpus.empty()) return {};
  const bool bounce = std::ranges::contains(test.modes, StorageMode::bounced);
  if (job.gpus.front().vendor == GpuVendor::amd) {
    const auto directory = resolve_test_directory(HostRoot(job.host_root), test);
    configure_hipfile(bounce, directory.value_or(test.directory));
    return {};
  }
  // Copies need a queue each way. CUDA's usual eight keep a job waiting while they are made and released.
  ::setenv("CUDA_DEVICE_MAX_CONNECTIONS", "2", 1);
  ::setenv("CUDA_DEVICE_MAX_COPY_CONNECTIONS", "2", 1);
  return configure_cufile(bounce);
}

bool cufile_uses_p2pdma() {
  if (const char* const word = std::getenv("CUFILE_USE_PCIP2PDMA")) return std::string_view(word) == "true";
  const Json settings = make_cufile_settings();
  const Json::json_pointer key("/properties/use_pci_p2pdma");
  return settings.contains(key) && settings.at(key) == true;
}

}  // namespace dmaready
