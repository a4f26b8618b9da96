#pragma once

#include <memory>

#include "daemon/plan/kind.h"

namespace dmaready {

// The loopback between each GPU and each of its rails.
std::shared_ptr<TestKind> make_rdma_kind();

// What its settings chose.
const RdmaAddressing& get_rdma_addressing(const Kinds& kinds);
const RdmaAddressing& get_rdma_addressing(const TestKind& rdma);
double get_rdma_fail_percent(const TestKind& rdma);

// The most host memory that the buffers of an RDMA task take.
std::uint64_t compute_rdma_buffer_bytes(const Task& task);

}  // namespace dmaready
