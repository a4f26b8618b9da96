// The driver's entry points. An ioctl returns 0 or an errno.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "tests/rigs/kfd/abi.h"
#include "tests/rigs/kfd/process.h"

namespace kfd {

// These take the process's lock.
int kfd_ioctl(unsigned long request, void* arguments);
int drm_ioctl(int render_minor, unsigned long request, void* arguments);
std::string fdinfo(int render_minor, ino_t client);
void* map_device(void* address, std::size_t bytes, int protection, int flags, std::uint64_t offset);

// An mmap offset holds a buffer's number or, with this bit, the id of a GPU whose doorbells are wanted.
inline constexpr std::uint64_t kDoorbellOffset = 1ULL << 62;
inline constexpr int kOffsetShift = 20;

// The rest are called with the lock held. In memory.cpp:
int available_memory(kfd_ioctl_get_available_memory_args& call, Lock& lock);
int allocate(kfd_ioctl_alloc_memory_of_gpu_args& call, Lock& lock);
int release(kfd_ioctl_free_memory_of_gpu_args& call, Lock& lock);
int map_to_gpus(kfd_ioctl_map_memory_to_gpu_args& call, Lock& lock);
int unmap_from_gpus(kfd_ioctl_unmap_memory_from_gpu_args& call, Lock& lock);
int share_range(kfd_ioctl_svm_args& call, Lock& lock);
int export_dmabuf(ExportArguments& call, Lock& lock);
int file_io(FileIoArguments& call, Lock& lock);

// In events.cpp:
int create_event(kfd_ioctl_create_event_args& call, Lock& lock);
int destroy_event(kfd_ioctl_destroy_event_args& call, Lock& lock);
int set_event(kfd_ioctl_set_event_args& call, Lock& lock);
int wait_events(kfd_ioctl_wait_events_args& call, Lock& lock);

// In queues.cpp:
int create_queue(kfd_ioctl_create_queue_args& call, Lock& lock);
int destroy_queue(kfd_ioctl_destroy_queue_args& call, Lock& lock);

}  // namespace kfd
