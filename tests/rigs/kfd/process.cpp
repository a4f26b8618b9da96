#include "tests/rigs/kfd/process.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <format>
#include <fstream>
#include <functional>
#include <print>

#include "tests/rigs/kfd/abi.h"

namespace kfd {
namespace {

std::map<std::string, std::uint64_t> read_properties(const std::filesystem::path& file) {
  std::map<std::string, std::uint64_t> properties;
  std::ifstream text(file);
  for (std::string key; text >> key;) text >> properties[key];
  return properties;
}

std::unique_ptr<Process> read_topology() {
  auto state = std::make_unique<Process>();
  for (const auto& node : std::filesystem::directory_iterator(root() + "/sys/class/kfd/kfd/topology/nodes")) {
    std::uint32_t id = 0;
    std::ifstream(node.path() / "gpu_id") >> id;
    if (id == 0) continue;
    auto properties = read_properties(node.path() / "properties");
    const auto location = properties["location_id"];
    state->gpus[id] = {
        .id = id,
        .address =
            std::format("{:04x}:{:02x}:{:02x}.0", properties["domain"], location >> 8, location >> 3 & 31),
        .render_minor = static_cast<int>(properties["drm_render_minor"]),
        .device_id = static_cast<std::uint32_t>(properties["device_id"]),
        .vram_bytes = read_properties(node.path() / "mem_banks/0/properties")["size_in_bytes"]};
  }
  return state;
}

}  // namespace

void Unmap::operator()(std::byte* start) const { ::munmap(start, bytes); }

Gpu* Process::find_gpu(std::uint32_t id) {
  const auto entry = gpus.find(id);
  return entry != gpus.end() ? &entry->second : nullptr;
}

Gpu& Process::gpu_at(int render_minor) {
  for (auto& [id, gpu] : gpus) {
    if (gpu.render_minor == render_minor) return gpu;
  }
  die(std::format("renderD{} is in no topology node", render_minor));
}

// The upper half of a handle is the GPU's id.
Buffer* Process::find_buffer(std::uint64_t handle) {
  const auto entry = buffers.find(static_cast<std::uint32_t>(handle));
  return entry != buffers.end() ? &entry->second : nullptr;
}

std::uint64_t Process::vram_held(const Gpu& gpu) const {
  std::uint64_t total = 0;
  for (const auto& [number, buffer] : buffers) {
    if (buffer.in_vram && buffer.gpu_id == gpu.id) total += buffer.size;
  }
  return total;
}

std::byte* Process::reach(std::uint32_t gpu_id, std::uint64_t address, std::uint64_t bytes) {
  for (const auto& [number, buffer] : buffers) {
    if (buffer.holds(address, bytes) && buffer.mapped_to.contains(gpu_id)) {
      return buffer.bytes + (address - buffer.address);
    }
  }
  std::uint64_t covered = address;
  for (const auto& [start, end] : shared_ranges) {
    if (start <= covered) covered = std::max(covered, end);
  }
  if (covered >= address + bytes) return pointer(address);
  die(std::format("page fault: GPU {} has no mapping of {} bytes at {:#x}", gpu_id, bytes, address));
}

void Process::raise_event(std::uint32_t id) {
  const auto event = events.find(id);
  if (event == events.end()) return;
  event->second.signalled = true;
  ++event->second.age;
  events_changed.notify_all();
}

Process& process() {
  // Never destroyed: the runtime's threads outlive exit().
  static const auto state = std::ref(*read_topology().release());
  return state;
}

std::string root() {
  const char* const path = std::getenv("TEST_KFD_ROOT");
  return path != nullptr ? path : "/nonexistent";
}

ino_t inode_of(int descriptor) {
  struct stat status{};
  return ::syscall(SYS_fstat, descriptor, &status) == 0 ? status.st_ino : 0;
}

std::uint64_t now_ns() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

void die(const std::string& why) {
  std::println(stderr, "KFD emulator: {}", why);
  std::abort();
}

}  // namespace kfd
