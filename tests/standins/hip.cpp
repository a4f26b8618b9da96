// Stands in for libamdhip64.

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <sstream>

#include "core/base/descriptor.h"
#include "tests/standins/standin.h"
#include "tests/standins/vram.h"

namespace {

enum Status { kSuccess = 0, kInvalidValue = 1, kOutOfMemory = 2, kNoDevice = 100, kInvalidDevice = 101 };
enum CopyKind { kHostToDevice = 1, kDeviceToHost = 2 };
constexpr int kAttributeIntegrated = 16;

using Gpus = std::vector<const standin::Rule*>;

// The variable lists indices or UUIDs, and a token that names nothing ends it.
Gpus filter_gpus(const Gpus& gpus, const char* variable) {
  const char* const list = std::getenv(variable);
  if (list == nullptr) return gpus;
  Gpus chosen;
  std::istringstream tokens(list);
  for (std::string token; std::getline(tokens, token, ',');) {
    std::size_t index = 0;
    while (index < gpus.size() && token != std::to_string(index) && token != gpus[index]->text("uuid"))
      ++index;
    if (index == gpus.size()) break;
    chosen.push_back(gpus[index]);
  }
  return chosen;
}

Gpus open_visible_gpus() {
  // The real runtime tries every render node, and passes over those that it is forbidden.
  Gpus permitted = standin::rules_with("gpu");
  std::erase_if(permitted, [](const standin::Rule* gpu) {
    return !dmaready::Descriptor(::open(gpu->text("node").c_str(), O_RDWR | O_CLOEXEC)) && errno == EPERM;
  });
  const Gpus opened = filter_gpus(permitted, "ROCR_VISIBLE_DEVICES");
  for (const auto* gpu : opened) standin::note("visible", gpu->text("gpu"));
  if (opened.size() == 1) standin::note_opened("gpu", opened.front()->text("gpu"));
  return filter_gpus(filter_gpus(opened, "HIP_VISIBLE_DEVICES"), "CUDA_VISIBLE_DEVICES");
}

struct Runtime {
  Gpus gpus = open_visible_gpus();
  std::mutex mutex;
  std::vector<std::pair<std::byte*, std::vector<std::byte>>> late_copies;
  std::map<void*, std::size_t> pinned;

  bool has(int device) const { return device >= 0 && device < std::ssize(gpus); }

  void finish_copies() {
    const std::scoped_lock lock(mutex);
    for (const auto& [to, bytes] : late_copies) std::ranges::copy(bytes, to);
    late_copies.clear();
  }
};

Runtime& runtime() {
  static Runtime state;
  return state;
}

int& current_device() {
  thread_local int device = 0;
  return device;
}

}  // namespace

extern "C" {

int hipInit(unsigned /*flags*/) {
  const bool empty = runtime().gpus.empty();
  if (const int error = standin::enter("hipInit")) return error;
  return empty ? kNoDevice : kSuccess;
}

int hipGetDeviceCount(int* count) {
  *count = static_cast<int>(runtime().gpus.size());
  if (const int error = standin::enter("hipGetDeviceCount")) return error;
  return *count == 0 ? kNoDevice : kSuccess;
}

int hipDeviceGetPCIBusId(char* text, int length, int device) {
  if (!runtime().has(device)) return kInvalidDevice;
  std::string address = runtime().gpus[device]->text("gpu");
  if (const auto* rule = standin::planted("bus_id")) address = rule->text("text");
  std::snprintf(text, length, "%s", address.c_str());
  return kSuccess;
}

int hipDeviceGetAttribute(int* value, int attribute, int device) {
  if (!runtime().has(device)) return kInvalidDevice;
  *value = standin::planted("apu") != nullptr ? 1 : 0;
  return attribute == kAttributeIntegrated ? kSuccess : kInvalidValue;
}

int hipSetDevice(int device) {
  if (!runtime().has(device)) return kInvalidDevice;
  current_device() = device;
  standin::note_opened("gpu", runtime().gpus[device]->text("gpu"));
  standin::open_render_node(runtime().gpus[device]->text("gpu"));
  return standin::enter("hipSetDevice");
}

int hipStreamQuery(void* /*stream*/) { return standin::enter("hipStreamQuery"); }

int hipMalloc(void** memory, std::size_t bytes) {
  if (!runtime().has(current_device())) return kNoDevice;
  if (const int error = standin::enter("hipMalloc")) return error;
  *memory = standin::allocate_vram(runtime().gpus[current_device()]->text("gpu"), bytes);
  return *memory != nullptr ? kSuccess : kOutOfMemory;
}

int hipFree(void* memory) {
  if (const int error = standin::enter("hipFree")) return error;
  runtime().finish_copies();
  return standin::free_vram(memory) ? kSuccess : kInvalidValue;
}

int hipHostMalloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  if (const int error = standin::enter("hipHostMalloc")) return error;
  *memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (*memory == MAP_FAILED) return kOutOfMemory;
  ::madvise(*memory, bytes, MADV_HUGEPAGE);
  standin::count("pinned memory", 1);
  const std::scoped_lock lock(runtime().mutex);
  runtime().pinned[*memory] = bytes;
  return kSuccess;
}

int hipHostFree(void* memory) {
  const std::scoped_lock lock(runtime().mutex);
  const auto entry = runtime().pinned.extract(memory);
  if (!entry) return kInvalidValue;
  ::munmap(memory, entry.mapped());
  standin::count("pinned memory", -1);
  return kSuccess;
}

int hipMemcpy(void* to, const void* from, std::size_t bytes, int kind) {
  if (const int error = standin::enter("hipMemcpy")) return error;
  std::byte* const device = standin::vram(kind == kHostToDevice ? to : from, bytes);
  if (device == nullptr || (kind != kHostToDevice && kind != kDeviceToHost)) return kInvalidValue;
  runtime().finish_copies();
  if (standin::planted("in_gtt_during_traffic") != nullptr) standin::set_evicted(device, false);
  const char* const direction = kind == kHostToDevice ? "upload" : "download";
  if (standin::planted("copy_nothing", {{"direction", direction}}) != nullptr) return kSuccess;
  if (kind == kDeviceToHost) {
    std::memcpy(to, device, bytes);
    return kSuccess;
  }
  // The start of an upload lands only when something waits for the device.
  const auto* const source = static_cast<const std::byte*>(from);
  const std::size_t late = std::min<std::size_t>(bytes, 64);
  std::memcpy(device + late, source + late, bytes - late);
  const std::scoped_lock lock(runtime().mutex);
  runtime().late_copies.emplace_back(device, std::vector(source, source + late));
  return kSuccess;
}

int hipDeviceSynchronize() {
  runtime().finish_copies();
  return standin::enter("hipDeviceSynchronize");
}

const char* hipGetErrorString(int status) {
  if (status == kOutOfMemory) return "out of memory";
  return status == kNoDevice ? "no ROCm-capable device is detected" : "unknown error";
}

}  // extern "C"
