#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "daemon/plan/bench.h"

namespace dmaready {

std::unique_ptr<Bench> make_storage_bench();

// The size of one thread's file.
Result<std::uint64_t> parse_storage_file_size(std::string_view text);

// A task for a job of any size, rounded down to whole blocks, with a deadline to suit.
Task make_storage_bench_task(const HostScan& scan, const std::vector<Gpu>& gpus, StorageJob job);

// Why a scan has no GPU to test.
Problem make_no_gpu_problem(const HostScan& scan);

}  // namespace dmaready
