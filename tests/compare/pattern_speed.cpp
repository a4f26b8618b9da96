// Times the pattern on one core, in a buffer far larger than the caches and in one of the scheduled test's
// size.

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <print>
#include <vector>

#include "benchmarks/gpu/device.h"
#include "benchmarks/worker/pattern.h"

namespace {

constexpr double kTargetGigabytesPerSecond = 10;

template <class Pass>
double median_gigabytes_per_second(std::size_t bytes, Pass pass) {
  std::vector<double> rates(11);
  for (double& rate : rates) {
    const auto start = std::chrono::steady_clock::now();
    pass();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    rate = static_cast<double>(bytes) / time.count() / dmaready::kGigabyte;
  }
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

}  // namespace

int main() {
  bool met = true;
  for (const std::size_t mebibytes : {4, 256}) {
    const auto memory = dmaready::open_host()->allocate(mebibytes << 20).value();
    const std::span bytes(memory.get(), mebibytes << 20);
    const auto pattern = dmaready::Pattern::generate_random();
    const double fill = median_gigabytes_per_second(bytes.size(), [&] { pattern.fill(bytes); });
    const double verify =
        median_gigabytes_per_second(bytes.size(), [&] { met &= !pattern.find_mismatch(bytes); });
    std::println("{:3} MiB: fill {:.1f} GB/s, verify {:.1f} GB/s", mebibytes, fill, verify);
    met &= std::min(fill, verify) >= kTargetGigabytesPerSecond;
  }
  return met ? EXIT_SUCCESS : EXIT_FAILURE;
}
