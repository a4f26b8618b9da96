// Buffers. Each has a memfd. That is exported as its dma-buf, or in a guest is wrapped in a real one.

#include <fcntl.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <format>
#include <span>

#include "tests/rigs/kfd/driver.h"
#include "tests/standins/standin.h"

namespace kfd {
namespace {

constexpr std::size_t kHugePage = 2 << 20;

bool uses_udmabuf() { return std::getenv("TEST_KFD_UDMABUF") != nullptr; }

int create_udmabuf(const Buffer& buffer, ExportArguments& call) {
  const dmaready::Descriptor device(::open("/dev/udmabuf", O_RDWR | O_CLOEXEC));
  if (!device || ::fcntl(buffer.file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) return errno;
  udmabuf_create request{.memfd = static_cast<std::uint32_t>(buffer.file.get()),
                         .flags = (call.flags & O_CLOEXEC) != 0 ? UDMABUF_FLAGS_CLOEXEC : 0U,
                         .size = buffer.size};
  const int descriptor = ::ioctl(device.get(), UDMABUF_CREATE, &request);
  call.descriptor = descriptor;
  return descriptor < 0 ? errno : 0;
}

std::uint64_t vram_free(const Gpu& gpu) {
  const auto* const rule = standin::planted("free_vram");
  const auto room = rule != nullptr ? static_cast<std::uint64_t>(rule->number("bytes")) : gpu.vram_bytes;
  return room - process().vram_held(gpu);
}

bool give_pages(Buffer& buffer) {
  buffer.file =
      dmaready::Descriptor(::memfd_create(buffer.in_vram ? "vram" : "gtt", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (::ftruncate(buffer.file.get(), static_cast<off_t>(buffer.size)) != 0) return false;
  void* const view = ::mmap(nullptr, buffer.size, PROT_READ | PROT_WRITE, MAP_SHARED, buffer.file.get(), 0);
  if (view == MAP_FAILED) return false;
  buffer.bytes = static_cast<std::byte*>(view);
  buffer.view = Mapping(buffer.bytes, {buffer.size});
  return true;
}

// Faulting a memfd's small pages in would cost more than all that the runtime does. Huge ones cannot be
// shared, so the runtime's mapping, which it makes before any use, becomes the only one.
void* move_to_huge_pages(Buffer& buffer, void* address) {
  void* const pages =
      ::mmap(address, buffer.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  ::madvise(pages, buffer.size, MADV_HUGEPAGE);
  buffer.bytes = static_cast<std::byte*>(pages);
  buffer.view.reset();
  return pages;
}

template <class Arguments>
int change_mapping(Arguments& call, bool mapped) {
  Buffer* const buffer = process().find_buffer(call.handle);
  if (buffer == nullptr) return EINVAL;
  for (const auto id : std::span(pointer<std::uint32_t>(call.device_ids_array_ptr), call.n_devices)) {
    buffer->mapped_to.erase(id);
    if (mapped) buffer->mapped_to.insert(id);
  }
  call.n_success = call.n_devices;
  return 0;
}

}  // namespace

int available_memory(kfd_ioctl_get_available_memory_args& call, Lock& /*lock*/) {
  const Gpu* const gpu = process().find_gpu(call.gpu_id);
  if (gpu == nullptr) return EINVAL;
  call.available = vram_free(*gpu);
  return 0;
}

int allocate(kfd_ioctl_alloc_memory_of_gpu_args& call, Lock& /*lock*/) {
  const Gpu* const gpu = process().find_gpu(call.gpu_id);
  if (gpu == nullptr || gpu->client == 0 || call.size == 0) return EINVAL;
  Buffer buffer{.gpu_id = gpu->id,
                .in_vram = (call.flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM) != 0,
                .address = call.va_addr,
                .size = call.size,
                .bytes = pointer(call.mmap_offset)};
  if (buffer.in_vram && call.size > vram_free(*gpu)) return ENOMEM;
  if ((call.flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) == 0 && !give_pages(buffer)) return ENOMEM;
  if (buffer.in_vram) standin::note("vram_held", std::to_string(process().vram_held(*gpu) + call.size));
  const std::uint32_t number = ++process().last_buffer;
  process().buffers[number] = std::move(buffer);
  call.handle = std::uint64_t{gpu->id} << 32 | number;
  call.mmap_offset = std::uint64_t{number} << kOffsetShift;
  return 0;
}

int release(kfd_ioctl_free_memory_of_gpu_args& call, Lock& /*lock*/) {
  return process().buffers.erase(static_cast<std::uint32_t>(call.handle)) != 0 ? 0 : EINVAL;
}

int map_to_gpus(kfd_ioctl_map_memory_to_gpu_args& call, Lock& /*lock*/) { return change_mapping(call, true); }

int unmap_from_gpus(kfd_ioctl_unmap_memory_from_gpu_args& call, Lock& /*lock*/) {
  return change_mapping(call, false);
}

int share_range(kfd_ioctl_svm_args& call, Lock& /*lock*/) {
  if (call.op != KFD_IOCTL_SVM_OP_SET_ATTR) return 0;
  std::uint64_t& end = process().shared_ranges[call.start_addr];
  end = std::max<std::uint64_t>(end, call.start_addr + call.size);
  return 0;
}

int export_dmabuf(ExportArguments& call, Lock& /*lock*/) {
  const Buffer* const buffer = process().find_buffer(call.handle);
  if (buffer == nullptr || standin::planted("old_kfd") != nullptr) return EINVAL;
  if (!buffer->file) return EPERM;
  if (uses_udmabuf()) return create_udmabuf(*buffer, call);
  call.descriptor = ::fcntl(buffer->file.get(), (call.flags & O_CLOEXEC) != 0 ? F_DUPFD_CLOEXEC : F_DUPFD, 0);
  return 0;
}

// The filesystem checks alignment, since the descriptor has O_DIRECT.
int file_io(FileIoArguments& call, Lock& lock) {
  const auto in = call.in;
  const Buffer* const buffer = process().find_buffer(in.handle);
  if (buffer == nullptr || !buffer->in_vram || in.handle_offset + in.size > buffer->size) return EINVAL;
  std::byte* const bytes = buffer->bytes + in.handle_offset;
  lock.unlock();
  int error = standin::enter("AIS transfer");
  std::uint64_t done = 0;
  while (error == 0 && done < in.size) {
    const auto at = in.file_offset + static_cast<off_t>(done);
    const ssize_t count = in.operation == FileIoArguments::kRead
                              ? ::pread(in.file, bytes + done, in.size - done, at)
                              : ::pwrite(in.file, bytes + done, in.size - done, at);
    if (count < 0) error = errno;
    if (count <= 0) break;
    done += count;
  }
  call.out = {done, -error};
  return error;
}

void* map_device(void* address, std::size_t bytes, int protection, int flags, std::uint64_t offset) {
  const Lock lock(process().mutex);
  const auto number = static_cast<std::uint32_t>((offset & ~kDoorbellOffset) >> kOffsetShift);
  if ((offset & kDoorbellOffset) != 0) {
    // An old size of 0 makes a second view of shared pages.
    const int place = MREMAP_MAYMOVE | (address != nullptr ? MREMAP_FIXED : 0);
    return ::mremap(process().gpus.at(number).doorbells.get(), 0, bytes, place, address);
  }
  Buffer* const buffer = process().find_buffer(number);
  if (buffer == nullptr || !buffer->view) die(std::format("cannot map offset {:#x}", offset));
  // A udmabuf shares the pages of the memfd, so its buffer must stay there.
  if (bytes >= kHugePage && (protection & PROT_WRITE) != 0 && !uses_udmabuf())
    return move_to_huge_pages(*buffer, address);
  return ::mmap(address, bytes, protection, flags, buffer->file.get(), 0);
}

}  // namespace kfd
