#include "benchmarks/storage/storage_library.h"

#include <expected>
#include <format>
#include <vector>

#include "benchmarks/gpu/rocm_libraries.h"
#include "benchmarks/storage/transfer.h"
#include "benchmarks/worker/library.h"
#include "core/base/result.h"

namespace dmaready {
namespace {

Attempt<Library> load_storage_library(GpuVendor vendor) {
  using Texts = std::vector<std::string_view>;
  if (vendor == GpuVendor::amd) return load_rocm_library(Texts{"libhipfile.so.0", "libhipfile.so"});
  return Library::load(Texts{"libcufile.so.0"}, Texts{"/usr/local/cuda/lib64", "/usr/local/cuda-*/lib64"});
}

template <class Call>
Attempt<> transfer_with(const std::string& name, Call call, const StorageLibrary::Request& request) {
  return transfer_all(name, true, request.bytes, request.file_offset, [&](std::size_t done) {
    return call(request.file, request.base, request.bytes - done,
                static_cast<off_t>(request.file_offset + done),
                static_cast<off_t>(request.base_offset + done));
  });
}

}  // namespace

StorageLibrary::StorageLibrary(std::string name, const FileApi& api)
    : name_(std::move(name)), read_name_(name_ + "Read"), write_name_(name_ + "Write"), api_(api) {}

Attempt<StorageLibrary> StorageLibrary::open(GpuVendor vendor) {
  auto loaded = load_storage_library(vendor);
  DMAREADY_TRY(loaded);
  const std::string prefix = vendor == GpuVendor::amd ? "hipFile" : "cuFile";
  FileApi api{};
  const auto require = [&](const char* call, auto& slot) { loaded->require((prefix + call).c_str(), slot); };
  require("DriverOpen", api.DriverOpen);
  require("HandleRegister", api.HandleRegister);
  require("HandleDeregister", api.HandleDeregister);
  require("BufRegister", api.BufRegister);
  require("BufDeregister", api.BufDeregister);
  require("Read", api.Read);
  require("Write", api.Write);
  loaded->find((prefix + "GetStatsL3").c_str(), api.GetStatsL3);
  DMAREADY_TRY(loaded->check_complete());
  StorageLibrary library(prefix, api);
  DMAREADY_TRY(library.check("DriverOpen", api.DriverOpen()));
  return library;
}

Attempt<> StorageLibrary::check(const char* call, FileApi::Outcome outcome) const {
  if (outcome.status == 0) return {};
  Problem problem = make_library_problem(name_ + call, outcome.status);
  if (outcome.status == FileApi::kGpuRuntimeError)
    problem.message += std::format(", code {}", outcome.gpu_status);
  return std::unexpected(problem);
}

Attempt<StorageLibrary::Registration> StorageLibrary::register_file(int descriptor) const {
  FileApi::File file{.type = FileApi::kPosixDescriptor, .handle = {.descriptor = descriptor}};
  void* handle = nullptr;
  const FileApi::Outcome outcome = api_.HandleRegister(&handle, &file);
  if (const auto done = check("HandleRegister", outcome); !done) {
    if (outcome.status != FileApi::kNotRegistered) return std::unexpected(done.error());
    return std::unexpected(Problem{Status::unsupported, Reason::udev_data_missing, done.error().message});
  }
  return Registration(handle, api_.HandleDeregister);
}

Attempt<StorageLibrary::Registration> StorageLibrary::register_memory(std::byte* base,
                                                                      std::size_t bytes) const {
  DMAREADY_TRY(check("BufRegister", api_.BufRegister(base, bytes, 0)));
  return Registration(base, api_.BufDeregister);
}

Attempt<> StorageLibrary::read(const Request& request) const {
  return transfer_with(read_name_, api_.Read, request);
}

Attempt<> StorageLibrary::write(const Request& request) const {
  return transfer_with(write_name_, api_.Write, request);
}

CallResult StorageLibrary::read_once(const Request& request) const {
  return capture_call_result([&] {
    return api_.Read(request.file, request.base, request.bytes, static_cast<off_t>(request.file_offset),
                     static_cast<off_t>(request.base_offset));
  });
}

std::optional<StorageLibrary::Paths> StorageLibrary::get_paths() const {
  // The call takes no size, so leave room for a later release to write more.
  std::vector<FileApi::Counters> counters(8);
  if (api_.GetStatsL3 == nullptr || api_.GetStatsL3(counters.data()).status != 0) return std::nullopt;
  Paths sum;
  for (const auto& gpu : counters.front().gpus) {
    for (const auto& way : {gpu.reads, gpu.writes}) {
      sum.direct += way.nvfs + way.p2p;
      sum.bounced += way.posix;
    }
  }
  return sum;
}

bool hip_lacks_file_calls() {
  const auto hip = load_hip();
  if (!hip) return false;
  HipLookupApi api{};
  hip->find("hipRuntimeGetVersion", api.hipRuntimeGetVersion);
  hip->find("hipGetProcAddress", api.hipGetProcAddress);
  int version = 0;
  if (api.hipRuntimeGetVersion == nullptr || api.hipRuntimeGetVersion(&version) != 0) return false;
  const auto has = [&](const char* symbol) {
    void* function = nullptr;
    int status = 0;
    return api.hipGetProcAddress(symbol, &function, version, 0, &status) == 0 && function != nullptr;
  };
  return api.hipGetProcAddress == nullptr || !has("hipAmdFileRead") || !has("hipAmdFileWrite");
}

}  // namespace dmaready
