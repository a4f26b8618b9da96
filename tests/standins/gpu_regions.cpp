// Preloaded over the real libibverbs, this lets Soft-RoCE register the stand-in's VRAM in both modes.

#include <dlfcn.h>
#include <sys/mman.h>

#include <cerrno>

#include <infiniband/verbs.h>

#include "tests/standins/standin.h"
#include "tests/standins/vram.h"

namespace {

constexpr std::size_t kStrayBytes = 4096;
// Soft-RoCE pins every page, which takes an emulated processor seconds for more than this.
constexpr double kUsualLargestRegion = 16 << 20;

// A second view of the VRAM, in which the bytes from `first` to `end` lead somewhere else.
void* misdirect(std::byte* vram, std::size_t bytes, std::size_t first, std::size_t end) {
  if (first >= end) return vram;
  // Only shared memory can have one. Nothing that matters is in a buffer before it is registered.
  void* second = ::mremap(vram, 0, bytes, MREMAP_MAYMOVE);
  if (second == MAP_FAILED) {
    second =
        ::mremap(::mmap(vram, bytes, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_SHARED | MAP_ANONYMOUS, -1, 0),
                 0, bytes, MREMAP_MAYMOVE);
  }
  auto* const view = static_cast<std::byte*>(second);
  void* const stray = ::mmap(view + first, end - first, PROT_READ | PROT_WRITE,
                             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return stray == MAP_FAILED ? stray : view;
}

ibv_mr* register_for_real(ibv_pd* domain, const standin::Target& target, std::size_t bytes,
                          std::uint64_t iova, unsigned access) {
  if (target.error != 0) {
    errno = target.error;
    return nullptr;
  }
  void* memory = target.bytes;
  if (std::string_view(target.mode) != "host") {
    const auto here = [&](const char* fault) { return standin::planted(fault, {{"mode", target.mode}}); };
    const auto* const limit = here("largest_region");
    if (static_cast<double>(bytes) > (limit != nullptr ? limit->number("bytes") : kUsualLargestRegion)) {
      errno = ENOMEM;
      return nullptr;
    }
    if (here("corrupt") != nullptr) memory = misdirect(target.bytes, bytes, 0, kStrayBytes);
    if (const auto* const rule = here("move_nothing"))
      memory = misdirect(target.bytes, bytes, static_cast<std::size_t>(rule->number("past")), bytes);
  }
  const auto real = reinterpret_cast<decltype(&ibv_reg_mr_iova2)>(::dlsym(RTLD_NEXT, "ibv_reg_mr_iova2"));
  return real(domain, memory, bytes, iova, access);
}

}  // namespace

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, std::uint64_t offset, std::size_t length, std::uint64_t iova, int fd,
                          int access) {
  return register_for_real(pd, standin::attach_dmabuf(fd, offset, length, iova, access), length, iova,
                           access);
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, unsigned access) {
  return register_for_real(pd, standin::attach_pointer(addr, length, access), length, iova, access);
}
