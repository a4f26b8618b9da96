#include "benchmarks/gpu/cuda.h"

#include <expected>
#include <format>

#include "benchmarks/gpu/cuda_api.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

// The driver packs smaller allocations together, without page alignment, and exports only whole pages.
constexpr std::size_t kCudaBlock = 2 << 20;

std::size_t round_up_to_cuda_blocks(std::size_t bytes) {
  return (bytes + kCudaBlock - 1) / kCudaBlock * kCudaBlock;
}

CudaApi::Address get_cuda_address(const std::byte* memory) {
  return reinterpret_cast<CudaApi::Address>(memory);
}

Attempt<> check_cuda(const CudaApi& api, std::string_view call, int status) {
  if (status == 0) return {};
  const char* text = nullptr;
  api.cuGetErrorString(status, &text);
  const auto problem = [message = std::format("{}: {} ({})", call, text != nullptr ? text : "CUDA error",
                                              status)](Status how_bad, Reason reason, const char* fix = "") {
    return std::unexpected(Problem{how_bad, reason, message, fix});
  };
  if (status == CudaApi::kNoDevice || status == CudaApi::kInvalidDevice) {
    return problem(Status::fail, Reason::device_not_accessible,
                   "Give this process /dev/nvidiactl, /dev/nvidia-uvm and the GPU's /dev/nvidia* node.");
  }
  if (status == CudaApi::kStubLibrary || status == CudaApi::kDriverMismatch) {
    return problem(Status::unsupported, Reason::runtime_missing,
                   "Use the libcuda.so.1 that came with the host's driver.");
  }
  if (status == CudaApi::kDeviceUnavailable) return problem(Status::skipped, Reason::gpu_busy);
  return problem(Status::fail,
                 status == CudaApi::kOutOfMemory ? Reason::gpu_memory_unavailable : Reason::gpu_error);
}

class CudaDevice final : public Device {
 public:
  CudaDevice(const CudaApi& api, int device, void* context) : api_(api), device_(device), context_(context) {}

  Attempt<> attach_thread() override {
    return check_cuda(api_, "cuCtxSetCurrent", api_.cuCtxSetCurrent(context_));
  }

  Attempt<Memory> allocate(std::size_t bytes) override {
    CudaApi::Address memory = 0;
    const int status = api_.cuMemAlloc_v2(&memory, round_up_to_cuda_blocks(bytes));
    DMAREADY_TRY(check_cuda(api_, "cuMemAlloc of " + format_bytes(bytes), status));
    return Memory(reinterpret_cast<std::byte*>(memory),
                  [release = api_.cuMemFree_v2](std::byte* start) { release(get_cuda_address(start)); });
  }

  Attempt<Memory> allocate_pinned(std::size_t bytes) override {
    // CUDA's own host memory has small pages, which a drive takes as hundreds of segments a request.
    auto pages = open_host()->allocate(round_up_to_cuda_blocks(bytes));
    DMAREADY_TRY(pages);
    const int status = api_.cuMemHostRegister_v2(pages->get(), round_up_to_cuda_blocks(bytes), 0);
    DMAREADY_TRY(check_cuda(api_, "cuMemHostRegister", status));
    const auto release = [unpin = api_.cuMemHostUnregister, unmap = pages->get_deleter()](std::byte* start) {
      unpin(start);
      unmap(start);
    };
    return Memory(pages->release(), release);
  }

  Attempt<> upload(std::byte* to, std::span<const std::byte> from) override {
    return finish("cuMemcpyHtoD",
                  api_.cuMemcpyHtoDAsync_v2(get_cuda_address(to), from.data(), from.size(), get_stream()));
  }

  Attempt<> download(std::span<std::byte> to, const std::byte* from) override {
    return finish("cuMemcpyDtoH",
                  api_.cuMemcpyDtoHAsync_v2(to.data(), get_cuda_address(from), to.size(), get_stream()));
  }

  Attempt<DmaBuf> export_dmabuf(std::byte* memory, std::size_t bytes) override {
    int supported = 0;
    api_.cuDeviceGetAttribute(&supported, CudaApi::kAttributeDmabuf, device_);
    if (supported == 0 || api_.cuMemGetHandleForAddressRange == nullptr) {
      return std::unexpected(Problem{Status::unsupported, Reason::dmabuf_export_failed,
                                     "CUDA reports no dma-buf support for this GPU and driver"});
    }
    int descriptor = -1;
    const int status = api_.cuMemGetHandleForAddressRange(
        &descriptor, get_cuda_address(memory), round_up_to_cuda_blocks(bytes), CudaApi::kHandleTypeDmabuf, 0);
    const auto exported = check_cuda(api_, "cuMemGetHandleForAddressRange", status);
    if (exported) return DmaBuf{Descriptor(descriptor), 0};
    if (status == CudaApi::kOutOfMemory) return std::unexpected(exported.error());
    return std::unexpected(Problem{Status::fail, Reason::dmabuf_export_failed, exported.error().message});
  }

 private:
  // On the default stream each thread would wait for the others' copies.
  static void* get_stream() { return reinterpret_cast<void*>(CudaApi::kStreamPerThread); }

  Attempt<> finish(std::string_view copy, int status) const {
    return check_cuda(api_, copy, status != 0 ? status : api_.cuStreamSynchronize(get_stream()));
  }

  CudaApi api_;
  int device_;
  void* context_;  // the primary one, which cuFile shares; exit releases it
};

}  // namespace

Attempt<std::unique_ptr<Device>> open_cuda(const GpuTarget& gpu) {
  const auto api = CudaApi::load();
  DMAREADY_TRY(api);
  DMAREADY_TRY(check_cuda(*api, "cuInit", api->cuInit(0)));
  int index = 0;
  void* context = nullptr;
  DMAREADY_TRY(check_cuda(*api, "finding " + gpu.address.to_string(),
                          api->cuDeviceGetByPCIBusId(&index, gpu.address.to_string().c_str())));
  DMAREADY_TRY(check_cuda(*api, "cuDevicePrimaryCtxRetain", api->cuDevicePrimaryCtxRetain(&context, index)));
  std::unique_ptr<Device> device = std::make_unique<CudaDevice>(*api, index, context);
  DMAREADY_TRY(device->attach_thread());
  return device;
}

}  // namespace dmaready
