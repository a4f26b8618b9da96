#include "benchmarks/gpu/hip.h"

#include <array>
#include <expected>
#include <format>

#include "benchmarks/gpu/hip_api.h"
#include "benchmarks/gpu/hip_diagnosis.h"
#include "core/base/join.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

// The runtime packs smaller allocations into shared blocks, which would be exported and moved together.
constexpr std::size_t kHipBlock = 2 << 20;

// Twice the VRAM that the runtime takes for itself.
constexpr std::size_t kHipHeadroom = 16 << 20;

Attempt<> check_hip(const HipApi& api, std::string_view call, int status) {
  if (status == 0) return {};
  const char* const text = api.hipGetErrorString != nullptr ? api.hipGetErrorString(status) : nullptr;
  const Reason reason = status == HipApi::kOutOfMemory ? Reason::gpu_memory_unavailable : Reason::gpu_error;
  return std::unexpected(Problem{
      Status::fail, reason, std::format("{}: {} ({})", call, text != nullptr ? text : "HIP error", status)});
}

class HipDevice final : public Device {
 public:
  HipDevice(const HipApi& api, int index, PciAddress address) : api_(api), index_(index), address_(address) {}

  Attempt<> attach_thread() override { return check_hip(api_, "hipSetDevice", api_.hipSetDevice(index_)); }

  Attempt<Memory> allocate(std::size_t bytes) override {
    void* memory = nullptr;
    const int status = api_.hipMalloc(&memory, (bytes + kHipBlock - 1) / kHipBlock * kHipBlock);
    DMAREADY_TRY(check_hip(api_, std::format("hipMalloc of {}", format_bytes(bytes)), status));
    return Memory(static_cast<std::byte*>(memory), api_.hipFree);
  }

  Attempt<Memory> allocate_pinned(std::size_t bytes) override {
    if (api_.hipHostMalloc == nullptr || api_.hipHostFree == nullptr) return open_host()->allocate(bytes);
    void* memory = nullptr;
    DMAREADY_TRY(check_hip(api_, "hipHostMalloc", api_.hipHostMalloc(&memory, bytes, 0)));
    return Memory(static_cast<std::byte*>(memory), api_.hipHostFree);
  }

  Attempt<> upload(std::byte* to, std::span<const std::byte> from) override {
    const int status = api_.hipMemcpy(to, from.data(), from.size(), HipApi::kHostToDevice);
    DMAREADY_TRY(check_hip(api_, "hipMemcpy to the GPU", status));
    // A copy that landed late would overwrite what a NIC or drive has since put there.
    return check_hip(api_, "hipDeviceSynchronize", api_.hipDeviceSynchronize());
  }

  Attempt<> download(std::span<std::byte> to, const std::byte* from) override {
    const int status = api_.hipMemcpy(to.data(), from, to.size(), HipApi::kDeviceToHost);
    return check_hip(api_, "hipMemcpy from the GPU", status);
  }

  Attempt<DmaBuf> export_dmabuf(std::byte* memory, std::size_t bytes) override {
    const auto refusal = [](Status status, std::string message) {
      return std::unexpected(Problem{status, Reason::dmabuf_export_failed, std::move(message)});
    };
    const auto hsa = HsaApi::load();
    DMAREADY_TRY(hsa);
    if (hsa->hsa_amd_portable_export_dmabuf == nullptr) {
      auto old = refusal(Status::unsupported, "this ROCm lacks hsa_amd_portable_export_dmabuf");
      old.error().fault = Fault::container;
      return old;
    }
    if (hsa->hsa_init != nullptr) hsa->hsa_init();
    int descriptor = -1;
    std::uint64_t offset = 0;
    const int status = hsa->hsa_amd_portable_export_dmabuf(memory, bytes, &descriptor, &offset);
    if (status == 0) return DmaBuf{Descriptor(descriptor), offset};

    // One status covers every driver failure, so ask whether this driver can export at all.
    bool supported = true;
    if (hsa->hsa_system_get_info != nullptr) hsa->hsa_system_get_info(HsaApi::kDmabufSupported, &supported);
    const auto message = std::format("hsa_amd_portable_export_dmabuf: status {:#x}", status);
    if (supported) return refusal(Status::fail, message);
    return refusal(Status::unsupported, message + "; the KFD interface is older than 1.12");
  }

  std::optional<Placement> get_placement() const override {
    return read_placement("/proc/self/fdinfo", address_.to_string());
  }

  bool is_integrated() const override {
    int integrated = 0;
    return api_.hipDeviceGetAttribute != nullptr &&
           api_.hipDeviceGetAttribute(&integrated, HipApi::kAttributeIntegrated, index_) == 0 &&
           integrated == 1;
  }

 private:
  HipApi api_;
  int index_;
  PciAddress address_;
};

Attempt<int> find_hip_device(const HipApi& api, const GpuTarget& gpu) {
  const auto check_start = [&](std::string_view call, int status) {
    auto checked = check_hip(api, call, status);
    if (status == HipApi::kNoDevice) checked.error() = explain_no_device(gpu, checked.error().message);
    return checked;
  };
  int count = 0;
  // Some releases' hipInit calls an empty list an invalid device, so the count speaks first.
  const int started = api.hipInit != nullptr ? api.hipInit(0) : 0;
  DMAREADY_TRY(check_start("hipGetDeviceCount", api.hipGetDeviceCount(&count)));
  DMAREADY_TRY(check_start("hipInit", started));
  std::vector<PciAddress> observed;
  for (int index = 0; index < count; ++index) {
    std::array<char, 64> text{};
    const int status = api.hipDeviceGetPCIBusId(text.data(), static_cast<int>(text.size()) - 1, index);
    const auto address = status == 0 ? PciAddress::parse(text.data()) : std::nullopt;
    if (!address) continue;  // another GPU's problem must not fail this one
    if (address == gpu.address) return index;
    observed.push_back(*address);
  }
  // A partition shows its number as the PCI function. With other GPUs in sight, that could be one of them.
  if ((!gpu.selector.empty() || !gpu.render_nodes.empty()) && std::ssize(observed) == count) {
    for (int index = 0; index < count; ++index) {
      if (observed[index].get_card() == gpu.address) return index;
    }
  }
  const auto finding = std::format("finding {} among [{}]", gpu.address, join_strings(observed, ", "));
  return std::unexpected(check_start(finding, HipApi::kNoDevice).error());
}

// HIP makes its queues and compiles its copy kernels when the default stream is first used. That takes far
// longer than hipInit, and crashes if VRAM runs out.
Attempt<> start_default_stream(const HipApi& api) {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  if (api.hipMemGetInfo != nullptr && api.hipMemGetInfo(&free_bytes, &total_bytes) == 0 &&
      free_bytes < kHipHeadroom) {
    return std::unexpected(Problem{Status::fail, Reason::gpu_memory_unavailable,
                                   std::format("{} of {} of VRAM is free, too little for HIP to start",
                                               format_bytes(free_bytes), format_bytes(total_bytes))});
  }
  const int status = api.hipStreamQuery != nullptr ? api.hipStreamQuery(nullptr) : 0;
  return check_hip(api, "starting the default stream", status == HipApi::kNotReady ? 0 : status);
}

}  // namespace

Attempt<std::unique_ptr<Device>> open_hip(const GpuTarget& gpu) {
  const auto api = HipApi::load();
  DMAREADY_TRY(api);
  const auto index = find_hip_device(*api, gpu);
  DMAREADY_TRY(index);
  std::unique_ptr<Device> device = std::make_unique<HipDevice>(*api, *index, gpu.address);
  DMAREADY_TRY(device->attach_thread());
  DMAREADY_TRY(start_default_stream(*api));
  return device;
}

}  // namespace dmaready
