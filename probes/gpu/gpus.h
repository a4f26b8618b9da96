#pragma once

#include <string>
#include <vector>

#include "core/model/inventory.h"
#include "probes/pci/pci.h"

namespace dmaready {

// The AMD and NVIDIA GPUs that can compute, or should.
std::vector<Gpu> find_gpus(const HostRoot& root, const PciBus& bus);

// One for each partition of an AMD GPU.
std::vector<std::string> list_render_nodes(const Gpu& gpu);

// The device nodes that a worker opens for this GPU, apart from its vendor's shared one. Any partition will
// do.
std::vector<std::string> get_gpu_nodes(const HostRoot& root, const Gpu& gpu);

}  // namespace dmaready
