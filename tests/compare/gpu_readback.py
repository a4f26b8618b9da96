"""Times the GPU's share of the RDMA verification pass on a real NVIDIA GPU. It needs only the driver:

    python3 tests/compare/gpu_readback.py

tests/compare/rdma.py adds these figures to the NIC's share.
"""

import ctypes
import os
import time
from statistics import median

REGION, BATCH, DMABUF = 256 << 20, 1 << 20, 1
Address, Size = ctypes.c_uint64, ctypes.c_size_t


def main():
    cuda, libc = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)

    def call(name, *arguments):
        start = time.perf_counter()
        status = getattr(cuda, name)(*arguments)
        assert status == 0, (name, status)
        return time.perf_counter() - start

    context, staging = ctypes.c_void_p(), ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuMemAllocHost_v2", ctypes.byref(staging), Size(BATCH))
    original = ctypes.create_string_buffer(b"\x5a" * BATCH)

    def one_pass():
        region, descriptor = Address(), ctypes.c_int()
        setup = call("cuMemAlloc_v2", ctypes.byref(region), Size(REGION))
        export = (ctypes.byref(descriptor), region, Size(REGION), DMABUF, Address(0))
        setup += call("cuMemGetHandleForAddressRange", *export)
        call("cuMemsetD8_v2", region, 0x5A, Size(REGION))
        call("cuCtxSynchronize")
        copies = comparisons = 0
        for offset in range(0, REGION, BATCH):
            copies += call("cuMemcpyDtoH_v2", staging, Address(region.value + offset), Size(BATCH))
            start = time.perf_counter()
            assert libc.memcmp(staging, original, Size(BATCH)) == 0
            comparisons += time.perf_counter() - start
        os.close(descriptor.value)
        return setup + call("cuMemFree_v2", region), copies, comparisons

    columns = zip(*(one_pass() for _ in range(11)), strict=True)
    for part, times in zip(("allocate, export and free", "copy out", "compare"), columns, strict=True):
        print(f"{part}: {median(times) * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
