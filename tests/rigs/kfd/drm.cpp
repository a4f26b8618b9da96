// A render node: what libdrm asks of it, and its fdinfo.

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <format>
#include <string_view>

#include <drm/amdgpu_drm.h>

#include "tests/rigs/kfd/driver.h"

namespace kfd {
namespace {

int give_version(drm_version& call) {
  const auto give = [](char* to, auto& length, std::string_view text) {
    if (to != nullptr) text.copy(to, length);
    length = text.size();
  };
  call.version_major = 3;
  call.version_minor = 61;
  give(call.name, call.name_len, "amdgpu");
  give(call.date, call.date_len, "0");
  give(call.desc, call.desc_len, "AMD GPU");
  return 0;
}

int give_info(const Gpu& gpu, const drm_amdgpu_info& call) {
  const auto give = [&](const auto& answer) {
    std::memset(pointer(call.return_pointer), 0, call.return_size);
    std::memcpy(pointer(call.return_pointer), &answer,
                std::min<std::size_t>(call.return_size, sizeof answer));
    return 0;
  };
  if (call.query == AMDGPU_INFO_ACCEL_WORKING) return give(1U);
  if (call.query == AMDGPU_INFO_READ_MMR_REG || call.query == AMDGPU_INFO_HW_IP_COUNT) return give(0U);
  if (call.query != AMDGPU_INFO_DEV_INFO) return EINVAL;
  drm_amdgpu_info_device device{};
  device.device_id = gpu.device_id;
  device.family = AMDGPU_FAMILY_AI;
  device.gpu_counter_freq = 100'000;  // kHz
  device.virtual_address_offset = 0x10000;
  device.virtual_address_max = 1ULL << 47;
  device.virtual_address_alignment = device.gart_page_size = 4096;
  return give(device);
}

}  // namespace

int drm_ioctl(int render_minor, unsigned long request, void* arguments) {
  if (_IOC_NR(request) == _IOC_NR(DRM_IOCTL_VERSION))
    return give_version(*static_cast<drm_version*>(arguments));
  if (_IOC_NR(request) != _IOC_NR(DRM_IOCTL_AMDGPU_INFO)) return EINVAL;
  const Lock lock(process().mutex);
  return give_info(process().gpu_at(render_minor), *static_cast<drm_amdgpu_info*>(arguments));
}

// What is mapped in this client's address space, by where it lives.
std::string fdinfo(int render_minor, ino_t client) {
  const Lock lock(process().mutex);
  const Gpu& gpu = process().gpu_at(render_minor);
  std::uint64_t vram = 0;
  std::uint64_t gtt = 0;
  for (const auto& [number, buffer] : process().buffers) {
    if (gpu.client == client && buffer.mapped_to.contains(gpu.id))
      (buffer.in_vram ? vram : gtt) += buffer.size;
  }
  return std::format(
      "pos:\t0\ndrm-driver:\tamdgpu\ndrm-client-id:\t{}\ndrm-pdev:\t{}\n"
      "drm-memory-vram:\t{} KiB\ndrm-memory-gtt: \t{} KiB\n",
      client, gpu.address, vram >> 10, gtt >> 10);
}

}  // namespace kfd
