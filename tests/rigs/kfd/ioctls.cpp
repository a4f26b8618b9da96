// The table of /dev/kfd's ioctls, and those that a process makes as it starts.

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <string_view>

#include "tests/rigs/kfd/driver.h"
#include "tests/standins/standin.h"

namespace kfd {
namespace {

int get_version(kfd_ioctl_get_version_args& call, Lock& /*lock*/) {
  call = {1, standin::planted("old_kfd") != nullptr ? 11U : 18U};
  return 0;
}

int get_apertures(kfd_ioctl_get_process_apertures_new_args& call, Lock& /*lock*/) {
  constexpr std::uint64_t kLds = 1ULL << 48;
  constexpr std::uint64_t kScratch = 2ULL << 48;
  constexpr std::uint64_t kSpan = 0xffffffff;
  auto* const list = pointer<kfd_process_device_apertures>(call.kfd_process_device_apertures_ptr);
  std::uint32_t count = 0;
  for (const auto& [id, gpu] : process().gpus) {
    if (count < call.num_of_nodes) {
      list[count] = {kLds, kLds | kSpan, kScratch, kScratch | kSpan, 0x10000, (1ULL << 47) - 1, id};
    }
    ++count;
  }
  call.num_of_nodes = count;
  return 0;
}

int acquire_vm(kfd_ioctl_acquire_vm_args& call, Lock& /*lock*/) {
  Gpu* const gpu = process().find_gpu(call.gpu_id);
  if (gpu == nullptr) return EINVAL;
  standin::note_opened("gpu", gpu->address);
  std::error_code ignored;
  standin::note("tmpdir",
                std::filesystem::canonical(std::filesystem::temp_directory_path(ignored), ignored).native());
  gpu->client = inode_of(static_cast<int>(call.drm_fd));
  return 0;
}

int get_clocks(kfd_ioctl_get_clock_counters_args& call, Lock& /*lock*/) {
  call.cpu_clock_counter = call.system_clock_counter = now_ns();
  call.gpu_clock_counter = gpu_ticks();
  call.system_clock_freq = 1'000'000'000;
  return 0;
}

int set_xnack(kfd_ioctl_set_xnack_mode_args& call, Lock& /*lock*/) {
  call.xnack_enabled = std::max(call.xnack_enabled, 0);
  return 0;
}

int accept(std::byte& /*call*/, Lock& /*lock*/) { return 0; }

struct Ioctl {
  unsigned number;
  std::string_view name;  // where a test plants a fault
  int (*run)(void* arguments, Lock& lock);
};

template <class Arguments>
int invoke(int (*handler)(Arguments&, Lock&), void* arguments, Lock& lock) {
  return handler(*static_cast<Arguments*>(arguments), lock);
}

// By number alone: the size of some arguments varies with the release, or from call to call.
template <auto handler>
constexpr Ioctl row(unsigned long request, std::string_view name) {
  return {static_cast<unsigned>(_IOC_NR(request)), name,
          [](void* arguments, Lock& lock) { return invoke(handler, arguments, lock); }};
}

constexpr auto kIoctls = std::to_array<Ioctl>({
    row<get_version>(AMDKFD_IOC_GET_VERSION, "GET_VERSION"),
    row<get_apertures>(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW, "GET_PROCESS_APERTURES_NEW"),
    row<acquire_vm>(AMDKFD_IOC_ACQUIRE_VM, "ACQUIRE_VM"),
    row<get_clocks>(AMDKFD_IOC_GET_CLOCK_COUNTERS, "GET_CLOCK_COUNTERS"),
    row<set_xnack>(AMDKFD_IOC_SET_XNACK_MODE, "SET_XNACK_MODE"),
    row<available_memory>(AMDKFD_IOC_AVAILABLE_MEMORY, "AVAILABLE_MEMORY"),
    row<allocate>(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, "ALLOC_MEMORY_OF_GPU"),
    row<release>(AMDKFD_IOC_FREE_MEMORY_OF_GPU, "FREE_MEMORY_OF_GPU"),
    row<map_to_gpus>(AMDKFD_IOC_MAP_MEMORY_TO_GPU, "MAP_MEMORY_TO_GPU"),
    row<unmap_from_gpus>(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU, "UNMAP_MEMORY_FROM_GPU"),
    row<share_range>(AMDKFD_IOC_SVM, "SVM"),
    row<export_dmabuf>(kExportDmabuf, "EXPORT_DMABUF"),
    row<file_io>(kFileIo, "AIS_OP"),
    row<create_event>(AMDKFD_IOC_CREATE_EVENT, "CREATE_EVENT"),
    row<destroy_event>(AMDKFD_IOC_DESTROY_EVENT, "DESTROY_EVENT"),
    row<set_event>(AMDKFD_IOC_SET_EVENT, "SET_EVENT"),
    row<wait_events>(AMDKFD_IOC_WAIT_EVENTS, "WAIT_EVENTS"),
    row<create_queue>(AMDKFD_IOC_CREATE_QUEUE, "CREATE_QUEUE"),
    row<destroy_queue>(AMDKFD_IOC_DESTROY_QUEUE, "DESTROY_QUEUE"),
    row<accept>(AMDKFD_IOC_SET_MEMORY_POLICY, "SET_MEMORY_POLICY"),
    row<accept>(AMDKFD_IOC_SET_SCRATCH_BACKING_VA, "SET_SCRATCH_BACKING_VA"),
    row<accept>(AMDKFD_IOC_SET_TRAP_HANDLER, "SET_TRAP_HANDLER"),
    row<accept>(AMDKFD_IOC_GET_TILE_CONFIG, "GET_TILE_CONFIG"),
    row<accept>(kRuntimeEnable, "RUNTIME_ENABLE"),
});

}  // namespace

int kfd_ioctl(unsigned long request, void* arguments) {
  const auto* const found = std::ranges::find(kIoctls, _IOC_NR(request), &Ioctl::number);
  if (found == kIoctls.end()) return EINVAL;
  if (const int error = standin::enter(found->name)) return error;
  Lock lock(process().mutex);
  return found->run(arguments, lock);
}

}  // namespace kfd
