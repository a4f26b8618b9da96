// What the amdgpu driver would keep for one process.
#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "core/base/descriptor.h"

namespace kfd {

using Lock = std::unique_lock<std::mutex>;

struct Unmap {
  std::size_t bytes;
  void operator()(std::byte* start) const;
};
using Mapping = std::unique_ptr<std::byte, Unmap>;

// One node of the topology: a GPU, or a partition of one.
struct Gpu {
  std::uint32_t id = 0;
  std::string address;  // of the whole GPU
  int render_minor = 0;
  std::uint32_t device_id = 0;
  std::uint64_t vram_bytes = 0;
  ino_t client = 0;  // the open render node that ACQUIRE_VM named
  Mapping doorbells;
};

struct Buffer {
  std::uint32_t gpu_id = 0;
  bool in_vram = false;
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::byte* bytes = nullptr;  // our own view, since the runtime may have none
  dmaready::Descriptor file;   // none for a user pointer
  Mapping view;
  std::set<std::uint32_t> mapped_to;

  bool holds(std::uint64_t start, std::uint64_t length) const {
    return start >= address && start + length <= address + size;
  }
};

struct Event {
  bool auto_reset = false;
  bool signalled = false;
  std::uint64_t age = 1;
};

struct Queue {
  std::uint32_t gpu_id = 0;
  bool is_aql = false;
  std::byte* ring = nullptr;
  std::uint64_t ring_bytes = 0;
  std::uint64_t* read_pointer = nullptr;
  std::uint64_t* write_pointer = nullptr;
  std::uint64_t* doorbell = nullptr;
  std::uint64_t position = 0;  // packets for AQL, bytes for SDMA
};

struct Process {
  std::mutex mutex;  // guards all the rest, and the functions need it held
  std::condition_variable events_changed;
  std::map<std::uint32_t, Gpu> gpus;
  std::map<std::uint32_t, Buffer> buffers;
  std::uint32_t last_buffer = 0;
  std::map<std::uint64_t, std::uint64_t> shared_ranges;  // start to end; a GPU reaches these as they are
  std::map<std::uint32_t, Event> events;
  std::map<std::uint32_t, Queue> queues;
  bool engines_run = false;

  Gpu* find_gpu(std::uint32_t id);
  Gpu& gpu_at(int render_minor);
  Buffer* find_buffer(std::uint64_t handle);
  std::uint64_t vram_held(const Gpu& gpu) const;
  // Ends the process, as a page fault would, unless the range is mapped to that GPU.
  std::byte* reach(std::uint32_t gpu_id, std::uint64_t address, std::uint64_t bytes);
  void raise_event(std::uint32_t id);
};

// Reads the topology on first use.
Process& process();

// The host root, from TEST_KFD_ROOT.
std::string root();

ino_t inode_of(int descriptor);
std::uint64_t now_ns();
// The GPU's clock runs at 100 MHz.
inline std::uint64_t gpu_ticks() { return now_ns() / 10; }

// For what the emulator cannot do, so that it never passes by ignoring something.
[[noreturn]] void die(const std::string& why);

}  // namespace kfd
