// Preloaded over the real libibverbs, this supplies the reg_dmabuf_mr that rdma-core's rxe provider lacks. As
// in the other providers, libibverbs builds the ioctl from the caller's arguments.

#include <dlfcn.h>

#include <cerrno>
#include <cstdlib>

#include <infiniband/verbs.h>

#include "tests/standins/standin.h"

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, std::uint64_t offset, std::size_t length, std::uint64_t iova, int fd,
                          int access) {
  // Newer releases take driver attributes as the last argument; older ones ignore it.
  using Command = int(ibv_pd*, std::uint64_t, std::size_t, std::uint64_t, int, int, ibv_mr*, void*);
  auto* const send_command = reinterpret_cast<Command*>(::dlsym(RTLD_NEXT, "ibv_cmd_reg_dmabuf_mr"));
  // libibverbs' private fields follow the public struct. The rxe provider frees it on deregistration.
  constexpr std::size_t kPrivateBytes = 64;
  auto* const region = static_cast<ibv_mr*>(std::calloc(1, sizeof(ibv_mr) + kPrivateBytes));
  const int error = send_command(pd, offset, length, iova, fd, access, region, nullptr);
  if (error == 0) return region;
  std::free(region);
  errno = error;
  return nullptr;
}

// The kernel can pin emulated VRAM by its address, but not real VRAM. Refusing it leaves dma-buf as the only
// mode.
ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, unsigned access) {
  if (standin::vram(addr, length) != nullptr) {
    errno = EFAULT;
    return nullptr;
  }
  const auto register_region =
      reinterpret_cast<decltype(&ibv_reg_mr_iova2)>(::dlsym(RTLD_NEXT, "ibv_reg_mr_iova2"));
  return register_region(pd, addr, length, iova, access);
}
