#include "tests/standins/vram.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <mutex>
#include <set>

#include <infiniband/verbs.h>

#include "core/base/descriptor.h"
#include "tests/standins/standin.h"

namespace standin {
namespace {

using dmaready::Descriptor;

constexpr std::size_t kPage = 4096;
constexpr std::size_t kBlock = 2 << 20;
// What a real runtime holds for itself.
constexpr std::size_t kRuntimeVram = 4 << 20;
constexpr std::size_t kRuntimeGtt = 6 << 20;

struct Allocation {
  std::string gpu;
  Descriptor file;
  std::byte* bytes;
  std::size_t size;
  bool in_gtt;
  std::size_t file_offset;
};

struct Memories {
  std::mutex mutex;
  std::map<const std::byte*, Allocation> allocations;  // by device pointer
  std::map<std::string, std::string> render_nodes;     // fdinfo path to GPU
  std::set<std::string> gpus;
};

Memories& memories() {
  static Memories state;
  return state;
}

// Call with the lock held.
std::pair<Allocation*, std::size_t> locate(const void* device_pointer, std::size_t bytes) {
  const auto* const start = static_cast<const std::byte*>(device_pointer);
  auto entry = memories().allocations.upper_bound(start);
  if (entry == memories().allocations.begin()) return {};
  --entry;
  const auto offset = static_cast<std::size_t>(start - entry->first);
  if (offset + bytes > entry->second.size) return {};
  return {&entry->second, offset};
}

ino_t inode_of(int descriptor) {
  struct stat status{};
  return ::fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

Target attach(Allocation& allocation, std::size_t offset, unsigned access, const char* mode) {
  if ((access & IBV_ACCESS_REMOTE_ATOMIC) != 0) return {EINVAL};
  const Rule* const move = planted("moved_to_gtt", {{"mode", mode}});
  if (move != nullptr && static_cast<double>(allocation.size) > move->number("above"))
    allocation.in_gtt = true;
  return {0, allocation.bytes + offset, mode};
}

int open_fdinfo(const std::string& gpu) {
  std::size_t vram_bytes = kRuntimeVram;
  std::size_t gtt_bytes = kRuntimeGtt;
  for (const auto& [pointer, allocation] : memories().allocations) {
    if (allocation.gpu == gpu) (allocation.in_gtt ? gtt_bytes : vram_bytes) += allocation.size;
  }
  const int text = ::memfd_create("fdinfo", MFD_CLOEXEC);
  ::dprintf(text,
            "pos:\t0\ndrm-driver:\tamdgpu\ndrm-client-id:\t7\ndrm-pdev:\t%s\n"
            "drm-memory-vram:\t%zu KiB\ndrm-memory-gtt: \t%zu KiB\n",
            gpu.c_str(), vram_bytes >> 10, gtt_bytes >> 10);
  ::lseek(text, 0, SEEK_SET);
  return text;
}

}  // namespace

void open_render_node(const std::string& gpu) {
  const bool has_fdinfo = planted("no_fdinfo") == nullptr;
  const std::scoped_lock lock(memories().mutex);
  // The runtime holds its render node more than once.
  const int copies = has_fdinfo && memories().gpus.insert(gpu).second ? 2 : 0;
  for (int copy = 0; copy < copies; ++copy) {
    memories().render_nodes["/proc/self/fdinfo/" + std::to_string(::memfd_create("render", MFD_CLOEXEC))] =
        gpu;
  }
}

void* allocate_vram(const std::string& gpu, std::size_t bytes) {
  const Rule* const room = planted("free_vram");
  if (room != nullptr && static_cast<double>(bytes) > room->number("bytes")) return nullptr;
  // Anything but whole blocks shares a buffer with other allocations.
  const std::size_t file_offset = bytes % kBlock != 0 || planted("export_offset") != nullptr ? 16 * kPage : 0;
  Descriptor file(::memfd_create("vram", MFD_CLOEXEC));
  if (::ftruncate(file.get(), static_cast<off_t>(file_offset + bytes)) != 0) return nullptr;
  // The memfd's own small pages would cost many times what the rest of a round does.
  void* const contents = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ::madvise(contents, bytes, MADV_HUGEPAGE);
  void* const pointer = ::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (contents == MAP_FAILED || pointer == MAP_FAILED) return nullptr;
  const bool in_gtt = planted("apu") != nullptr || planted("allocated_in_gtt") != nullptr;
  count("vram", 1);
  note("vram", std::to_string(bytes));

  const std::scoped_lock lock(memories().mutex);
  memories().allocations.emplace(
      static_cast<std::byte*>(pointer),
      Allocation{gpu, std::move(file), static_cast<std::byte*>(contents), bytes, in_gtt, file_offset});
  return pointer;
}

bool free_vram(void* device_pointer) {
  const std::scoped_lock lock(memories().mutex);
  const auto entry = memories().allocations.extract(static_cast<std::byte*>(device_pointer));
  if (!entry) return false;
  ::munmap(entry.mapped().bytes, entry.mapped().size);
  ::munmap(device_pointer, entry.mapped().size);
  count("vram", -1);
  return true;
}

std::byte* vram(const void* device_pointer, std::size_t bytes) {
  const std::scoped_lock lock(memories().mutex);
  const auto [allocation, offset] = locate(device_pointer, bytes);
  return allocation != nullptr ? allocation->bytes + offset : nullptr;
}

void set_evicted(const std::byte* bytes, bool evicted) {
  const std::scoped_lock lock(memories().mutex);
  for (auto& [pointer, allocation] : memories().allocations) {
    if (bytes >= allocation.bytes && bytes < allocation.bytes + allocation.size) allocation.in_gtt = evicted;
  }
}

int export_vram(const void* device_pointer, std::size_t bytes, std::uint64_t& offset) {
  const std::scoped_lock lock(memories().mutex);
  const auto [allocation, within] = locate(device_pointer, bytes);
  if (allocation == nullptr) return -1;
  offset = allocation->file_offset + within;
  return ::fcntl(allocation->file.get(), F_DUPFD_CLOEXEC, 0);
}

Target attach_dmabuf(int descriptor, std::uint64_t offset, std::size_t bytes, std::uint64_t iova,
                     unsigned access) {
  if (const int error = enter("ibv_reg_dmabuf_mr")) return {error};
  if (planted("no_dmabuf") != nullptr) return {EOPNOTSUPP};
  const std::scoped_lock lock(memories().mutex);
  for (auto& [pointer, allocation] : memories().allocations) {
    if (inode_of(allocation.file.get()) != inode_of(descriptor)) continue;
    const std::size_t start = allocation.file_offset;
    const bool inside = offset >= start && offset - start + bytes <= allocation.size;
    if (!inside || offset % kPage != iova % kPage) return {EINVAL};
    return attach(allocation, offset - start, access, "dmabuf");
  }
  return {EBADF};
}

Target attach_pointer(void* pointer, std::size_t bytes, unsigned access) {
  const bool on_gpu = vram(pointer, bytes) != nullptr;
  if (const int error = enter(on_gpu ? "ibv_reg_mr(gpu)" : "ibv_reg_mr")) return {error};
  if (!on_gpu) return {0, static_cast<std::byte*>(pointer)};
  if (planted("no_peermem") != nullptr) return {EFAULT};
  const std::scoped_lock lock(memories().mutex);
  const auto [allocation, offset] = locate(pointer, bytes);
  return attach(*allocation, offset, access, "peermem");
}

}  // namespace standin

// Plays amdgpu's fdinfo for the descriptors that stand for render nodes.
extern "C" int open(const char* path, int flags, ...) {
  if (std::string_view(path).starts_with("/proc/self/fdinfo/")) {
    const std::scoped_lock lock(standin::memories().mutex);
    const auto node = standin::memories().render_nodes.find(path);
    if (node != standin::memories().render_nodes.end()) return standin::open_fdinfo(node->second);
  }
  std::va_list rest;
  va_start(rest, flags);
  const auto mode = va_arg(rest, mode_t);
  va_end(rest);
  return static_cast<int>(::syscall(SYS_openat, AT_FDCWD, path, flags, mode));
}
