// What a NIC's driver would learn from amdgpu. These take the place of libstandin's own, so that the stand-in
// NIC and Soft-RoCE both reach the emulated VRAM.

#include <cerrno>

#include "tests/rigs/kfd/process.h"
#include "tests/standins/standin.h"
#include "tests/standins/vram.h"

namespace standin {

std::byte* vram(const void* device_pointer, std::size_t bytes) {
  const auto address = reinterpret_cast<std::uint64_t>(device_pointer);
  const kfd::Lock lock(kfd::process().mutex);
  for (const auto& [number, buffer] : kfd::process().buffers) {
    if (buffer.in_vram && buffer.holds(address, bytes)) return buffer.bytes + (address - buffer.address);
  }
  return nullptr;
}

Target attach_dmabuf(int descriptor, std::uint64_t offset, std::size_t bytes, std::uint64_t iova,
                     unsigned /*access*/) {
  if (const int error = enter("ibv_reg_dmabuf_mr")) return {error};
  const kfd::Lock lock(kfd::process().mutex);
  for (const auto& [number, buffer] : kfd::process().buffers) {
    if (!buffer.in_vram || kfd::inode_of(buffer.file.get()) != kfd::inode_of(descriptor)) continue;
    if (offset + bytes > buffer.size || offset % 4096 != iova % 4096) return {EINVAL};
    note("dmabuf", std::to_string(bytes));
    return {0, buffer.bytes + offset, "dmabuf"};
  }
  return {EBADF};
}

Target attach_pointer(void* pointer, std::size_t bytes, unsigned /*access*/) {
  std::byte* const contents = vram(pointer, bytes);
  if (contents == nullptr) return {0, static_cast<std::byte*>(pointer)};
  return planted("no_peermem") != nullptr ? Target{EFAULT} : Target{0, contents, "peermem"};
}

}  // namespace standin
