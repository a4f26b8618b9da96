// Prints, for each host root, the milliseconds of processor time of one pass of all probes and of one look
// for changes: medians of interleaved runs.
#include <algorithm>
#include <ctime>
#include <map>
#include <print>

#include "probes/host/host_root.h"
#include "probes/host_scan.h"

namespace {

double milliseconds_of(const auto& work) {
  const std::clock_t start = std::clock();
  work();
  return 1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

double median_of(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

int main(int argc, char** argv) {
  using namespace dmaready;
  constexpr int kPasses = 31;
  const std::vector<std::string> roots(argv + 1, argv + argc);
  std::map<std::string, HostScan> surveys;
  std::map<std::string, std::vector<double>> passes;
  std::map<std::string, std::vector<double>> looks;
  HostScanner scanner({});
  for (int pass = 0; pass < kPasses; ++pass) {
    for (const std::string& root : roots) {
      HostScan& scan = surveys[root];
      bool changed = false;
      passes[root].push_back(milliseconds_of([&] { scan = scanner.scan_host(HostRoot(root), scan.memory); }));
      looks[root].push_back(milliseconds_of([&] { changed = has_changed(HostRoot(root), scan); }));
      if (scan.pairs.empty() || changed) return 1;
    }
  }
  for (const std::string& root : roots)
    std::println("{:.2f} {:.3f}", median_of(passes[root]), median_of(looks[root]));
}
