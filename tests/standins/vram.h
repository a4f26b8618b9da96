// VRAM as the GPU and NIC stand-ins see it: each allocation has a memfd to play its dma-buf.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace standin {

// From then on the GPU shows in this process's fdinfo.
void open_render_node(const std::string& gpu);

void* allocate_vram(const std::string& gpu, std::size_t bytes);
bool free_vram(void* device_pointer);

// A new descriptor for the whole allocation, and the range's offset in it; -1 on failure.
int export_vram(const void* device_pointer, std::size_t bytes, std::uint64_t& offset);

// Changes where the allocation that holds these bytes is said to be.
void set_evicted(const std::byte* bytes, bool evicted);

// What a NIC reaches through a memory region.
struct Target {
  int error = 0;  // the errno of a refused registration
  std::byte* bytes = nullptr;
  const char* mode = "host";
};

// The kernel's side of ibv_reg_dmabuf_mr and ibv_reg_mr.
Target attach_dmabuf(int descriptor, std::uint64_t offset, std::size_t bytes, std::uint64_t iova,
                     unsigned access);
Target attach_pointer(void* pointer, std::size_t bytes, unsigned access);

}  // namespace standin
