// Stands in for libhipfile 0.2 or, with STANDIN_CUFILE, for libcufile. STANDIN_COUNTERS adds the call that
// cuFile and hipFile 0.5 have. The layouts here are written apart from the worker's, as byte offsets.

#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <mutex>

#include "core/base/descriptor.h"
#include "tests/standins/standin.h"

#ifdef STANDIN_CUFILE
#define FILE_CALL(name) cuFile##name
#else
#define FILE_CALL(name) hipFile##name
#endif

namespace {

#ifdef STANDIN_CUFILE
constexpr bool kIsCufile = true;
#else
constexpr bool kIsCufile = false;
#endif

enum Status {
  kHipUnknown = 999,
  kNoDriver = 5001,
  kBadFlag = 5019,
  kInvalid = 5022,
  kUnregistered = 5024,
  kInternal = 5030,
  kNoNewDescriptor = 5031
};
constexpr std::size_t kMaxTransfer = 768 << 10;

struct Outcome {
  int status;
  int gpu_status;
};

struct OpenFile {
  int direct;
  dmaready::Descriptor buffered;
};

int enter(const char* call) { return standin::enter(std::string(kIsCufile ? "cuFile" : "hipFile") + call); }

bool variable_is(const char* name, const char* word) {
  const char* const value = std::getenv(name);
  return value != nullptr && ::strcasecmp(value, word) == 0;
}

struct FileLibrary {
  FileLibrary() {
    if (kIsCufile) {
      const char* const path = std::getenv("CUFILE_ENV_PATH_JSON");
      std::ifstream file(path != nullptr ? path : "/nonexistent");
      std::string json(std::istreambuf_iterator<char>(file), {});
      std::erase_if(json, [](char letter) { return letter == ' ' || letter == '\n'; });
      standin::note("cufile.json", json);
      const auto has = [&json](const char* text) { return json.contains(text); };
      allows = !has(R"("allow_compat_mode":false)");
      forces = has(R"("force_compat_mode":true)") || variable_is("CUFILE_FORCE_COMPAT_MODE", "true");
      counts = has(R"("cufile_stats":3)");
      const char* const log = std::getenv("CUFILE_LOGFILE_PATH");
      std::ofstream(log != nullptr ? log : "cufile.log", std::ios::app) << "started\n";
    } else {
      allows = !variable_is("HIPFILE_ALLOW_COMPAT_MODE", "false");
      forces = variable_is("HIPFILE_FORCE_COMPAT_MODE", "true");
      counts = !variable_is("HIPFILE_STATS_LEVEL", "0");
      standin::note("any filesystem", variable_is("HIPFILE_UNSUPPORTED_FILE_SYSTEMS", "true") ? "yes" : "no");
    }
    allows = allows || standin::planted("storage_keeps_fallback") != nullptr;
    forces = forces || standin::planted("storage_bounces") != nullptr;
    counts = counts && standin::planted("storage_counts_nothing") == nullptr;
  }

  bool allows;
  bool forces;
  bool counts;
  std::mutex mutex;
  std::map<const void*, std::size_t> buffers;
  std::array<std::array<std::atomic<std::uint64_t>, 2>, 2> requests{};  // [writing][bounced]
  std::atomic<int> calls = 0;
  std::atomic<int> damaged = 0;
};

FileLibrary& library() {
  static FileLibrary state;
  return state;
}

ssize_t planted_result(const standin::Rule& rule) {
  errno = static_cast<int>(rule.number("errno"));
  return static_cast<ssize_t>(rule.number("result", -1));
}

std::byte* registered_vram(const void* base, off_t offset, std::size_t bytes) {
  const std::scoped_lock lock(library().mutex);
  const auto buffer = library().buffers.find(base);
  if (buffer != library().buffers.end() && offset + bytes > buffer->second) return nullptr;
  return standin::vram(static_cast<const std::byte*>(base) + offset, bytes);
}

ssize_t transfer(bool writing, void* handle, const void* base, std::size_t bytes, off_t at,
                 off_t base_offset) {
  if (const int error = enter(writing ? "Write" : "Read")) return -error;
  const auto planted = [&](const char* fault) {
    return standin::planted(fault, {{"direction", writing ? "write" : "read"}});
  };
  std::byte* const memory = registered_vram(base, base_offset, bytes);
  if (memory == nullptr) return -kInvalid;
  const auto* const failure = planted("storage_result");
  if (failure != nullptr && ++library().calls > failure->number("after")) return planted_result(*failure);

  const auto* const refusal = planted("storage_refuses");
  const bool aligned = (bytes | at | base_offset) % 512 == 0;
  const bool bounced = library().forces || !aligned || refusal != nullptr;
  if (bounced && !library().forces && !library().allows)
    return aligned ? planted_result(*refusal) : -kInternal;
  // ROCr hides the ioctl's errno, and hipFile has no fallback for what it gives instead.
  if (!bounced && planted("no_ais") != nullptr) return -kHipUnknown;
  if (bounced) standin::note("bounced", std::to_string(bytes));
  if (library().counts) ++library().requests[writing][bounced];

  bytes = std::min(bytes, kMaxTransfer);
  if (planted("storage_nothing") != nullptr) return static_cast<ssize_t>(bytes);
  const auto& file = *static_cast<OpenFile*>(handle);
  const int descriptor = bounced ? file.buffered.get() : file.direct;
  // The same flip both ways, so that it would cancel out in a round trip.
  const auto* const damage = planted("storage_corrupt");
  const bool damaged = damage != nullptr && ++library().damaged <= damage->number("calls", 1e9);
  const std::byte flip{damaged ? std::uint8_t{4} : std::uint8_t{0}};
  if (writing) memory[bytes / 2] ^= flip;
  const ssize_t moved =
      writing ? ::pwrite(descriptor, memory, bytes, at) : ::pread(descriptor, memory, bytes, at);
  memory[bytes / 2] ^= flip;
  return moved;
}

}  // namespace

extern "C" {

Outcome FILE_CALL(DriverOpen)() {
  if (const int error = enter("DriverOpen")) return {error};
  const bool allows = library().allows;
  return {kIsCufile && !allows && standin::planted("no_nvidia_fs") != nullptr ? kNoDriver : 0};
}

Outcome FILE_CALL(HandleRegister)(void** handle, const int* description) {
  if (const int error = enter("HandleRegister")) return {error};
  const int descriptor = description[2];
  if (description[0] != 1) return {kInvalid};
  const int flags = ::fcntl(descriptor, F_GETFL);
  if ((flags & (O_TMPFILE | O_NOFOLLOW)) != 0) return {kIsCufile ? kBadFlag : kInternal};
  std::string path = "/proc/self/fd/" + std::to_string(descriptor);
  // cuFile opens the file again by its name.
  if (std::array<char, 4096> name{};
      kIsCufile && ::readlink(path.c_str(), name.data(), name.size() - 1) > 0) {
    path = name.data();
  }
  dmaready::Descriptor buffered(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!buffered) return {kNoNewDescriptor};
  *handle = new OpenFile{descriptor, std::move(buffered)};
  standin::count("file handle", 1);
  return {};
}

void FILE_CALL(HandleDeregister)(void* handle) {
  delete static_cast<OpenFile*>(handle);
  standin::count("file handle", -1);
}

Outcome FILE_CALL(BufRegister)(const void* base, std::size_t bytes, int /*flags*/) {
  if (const int error = enter("BufRegister")) return {error};
  if (standin::vram(base, bytes) == nullptr) return {kInvalid};
  standin::count("registered buffer", 1);
  const std::scoped_lock lock(library().mutex);
  library().buffers[base] = bytes;
  return {};
}

Outcome FILE_CALL(BufDeregister)(const void* base) {
  standin::count("registered buffer", -1);
  const std::scoped_lock lock(library().mutex);
  return {library().buffers.erase(base) == 1 ? 0 : kUnregistered};
}

ssize_t FILE_CALL(Read)(void* handle, void* base, std::size_t bytes, off_t at, off_t base_offset) {
  return transfer(false, handle, base, bytes, at, base_offset);
}

ssize_t FILE_CALL(Write)(void* handle, const void* base, std::size_t bytes, off_t at, off_t base_offset) {
  return transfer(true, handle, base, bytes, at, base_offset);
}

#ifdef STANDIN_COUNTERS
Outcome FILE_CALL(GetStatsL3)(std::byte* counters) {
  if (const int error = enter("GetStatsL3")) return {error};
  std::memset(counters, 0, 5000);
  // Not the first entry: the libraries number GPUs in their own way.
  std::byte* const entry = counters + 1032 + 5 * 248;
  for (const int writing : {0, 1}) {
    for (const int bounced : {0, 1}) {
      const std::uint64_t count = library().requests[writing][bounced];
      std::memcpy(entry + (writing != 0 ? 168 : 64) + 8 * bounced, &count, sizeof count);
    }
  }
  return {};
}
#endif

}  // extern "C"
