// The driver's interface: the kernel's header, and what Linux 6.1's lacks.
#pragma once

#include <linux/kfd_ioctl.h>

#include <cstddef>
#include <cstdint>

namespace kfd {

inline constexpr unsigned kExportDmabuf = 0x24;
inline constexpr unsigned kRuntimeEnable = 0x25;
inline constexpr unsigned kFileIo = 0x87;  // AIS, which only AMD's out-of-tree driver has

struct ExportArguments {
  std::uint64_t handle;
  std::uint32_t flags;
  std::int32_t descriptor;
};

union FileIoArguments {
  static constexpr std::uint32_t kRead = 1;

  struct {
    std::uint64_t handle, handle_offset;
    std::int64_t file_offset;
    std::uint64_t size;
    std::uint32_t operation;
    std::int32_t file;
  } in;
  struct {
    std::uint64_t copied;
    std::int32_t status;
  } out;
};

// kfd_event_data, as it is for a signal.
struct AwaitedEvent {
  std::uint64_t last_age;  // 0 if the caller does not count
  std::uint64_t unused[4];
  std::uint32_t id;
};
static_assert(sizeof(AwaitedEvent) == sizeof(kfd_event_data));

// The interface passes pointers as integers.
template <class T = std::byte>
T* pointer(std::uint64_t address) {
  return reinterpret_cast<T*>(address);
}

}  // namespace kfd
