// Queues, and what serves them.

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <thread>
#include <utility>

#include "tests/rigs/kfd/driver.h"
#include "tests/rigs/kfd/engines.h"
#include "tests/standins/standin.h"

namespace kfd {
namespace {

constexpr std::size_t kDoorbellBytes = 8192;

bool run_ready_packets() {
  const Lock lock(process().mutex);
  bool ran = false;
  for (auto& [id, queue] : process().queues) {
    while (queue.is_aql ? step_aql(queue) : step_sdma(queue)) ran = true;
  }
  return ran;
}

// A doorbell is a plain store, which wakes nobody. So look often while there is work, and seldom when idle.
void serve_queues() {
  constexpr std::chrono::microseconds kShortest{5};
  constexpr std::chrono::microseconds kMaxValue{2000};
  for (auto pause = kShortest;; std::this_thread::sleep_for(pause)) {
    pause = run_ready_packets() ? kShortest : std::min(pause + kShortest, kMaxValue);
  }
}

// Where a queue's waves go when it is preempted. The runtime makes one for most SDMA queues too.
void note_save_area(std::uint64_t address) {
  const auto range = process().shared_ranges.find(address);
  if (range == process().shared_ranges.end()) die("a queue's save area is not mapped");
  standin::note("save_area", std::to_string(range->second - range->first));
}

}  // namespace

int create_queue(kfd_ioctl_create_queue_args& call, Lock& /*lock*/) {
  Gpu* const gpu = process().find_gpu(call.gpu_id);
  if (gpu == nullptr || call.queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE) return EINVAL;
  if (!gpu->doorbells) {
    void* const pages =
        ::mmap(nullptr, kDoorbellBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return ENOMEM;
    gpu->doorbells = Mapping(static_cast<std::byte*>(pages), {kDoorbellBytes});
  }
  for (call.queue_id = 0; process().queues.contains(call.queue_id);) ++call.queue_id;
  const auto word = [gpu](std::uint64_t address) {
    return reinterpret_cast<std::uint64_t*>(process().reach(gpu->id, address, sizeof(std::uint64_t)));
  };
  const Queue queue{.gpu_id = gpu->id,
                    .is_aql = call.queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL,
                    .ring = process().reach(gpu->id, call.ring_base_address, call.ring_size),
                    .ring_bytes = call.ring_size,
                    .read_pointer = word(call.read_pointer_address),
                    .write_pointer = word(call.write_pointer_address),
                    .doorbell = reinterpret_cast<std::uint64_t*>(gpu->doorbells.get()) + call.queue_id};
  *queue.doorbell = 0;
  process().queues[call.queue_id] = queue;
  call.doorbell_offset =
      kDoorbellOffset | std::uint64_t{gpu->id} << kOffsetShift | call.queue_id * sizeof(std::uint64_t);
  if (call.ctx_save_restore_address != 0) note_save_area(call.ctx_save_restore_address);
  if (!std::exchange(process().engines_run, true)) std::thread(serve_queues).detach();
  return 0;
}

int destroy_queue(kfd_ioctl_destroy_queue_args& call, Lock& /*lock*/) {
  return process().queues.erase(call.queue_id) != 0 ? 0 : EINVAL;
}

}  // namespace kfd

// HIP spins in this call until a copy is done. Doing the copy first, on HIP's own thread, saves a trip to
// another core, which on a small machine takes many times as long as the copy.
extern "C" std::int64_t hsa_signal_wait_scacquire(std::uint64_t signal, int condition, std::int64_t value,
                                                  std::uint64_t timeout, int state) {
  static const auto real = reinterpret_cast<decltype(&hsa_signal_wait_scacquire)>(
      ::dlsym(::dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD), "hsa_signal_wait_scacquire"));
  kfd::run_ready_packets();
  return real(signal, condition, value, timeout, state);
}
