#include "probes/kernel/kernel_symbols.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <format>

#include "probes/host/host_root.h"

namespace dmaready {
namespace {

// dma_buf_move_notify and dma_pci_p2pdma_supported are left out: they exist with the options off.
constexpr auto kIndicatorSymbols =
    std::to_array<std::string_view>({"pci_p2pdma_distance_many", "pci_p2pdma_enable_store",
                                     "dma_buf_invalidate_mappings", "_etext", "kfd_ais_rw_file"});
constexpr std::size_t kMaxSymbolLineLength = 1024;
constexpr std::size_t kMaxKallsymsBytes = 128 << 20;

Result<SymbolScan> scan_symbols(const Descriptor& file) {
  SymbolScan scan;
  std::array<char, 65536> chunk;
  for (std::size_t total = 0; total <= kMaxKallsymsBytes;) {
    const ssize_t count = ::read(file.get(), chunk.data(), chunk.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return make_system_error(kKallsyms);
    if (count == 0) {
      scan.finish();
      return scan;
    }
    scan.feed({chunk.data(), static_cast<std::size_t>(count)});
    total += static_cast<std::size_t>(count);
  }
  return make_error("{}: larger than {}", kKallsyms, format_bytes(kMaxKallsymsBytes));
}

}  // namespace

void SymbolScan::feed(std::string_view piece) {
  while (!piece.empty()) {
    const auto end = piece.find('\n');
    pending_ += piece.substr(0, std::min(end, kMaxSymbolLineLength - pending_.size()));
    if (end == std::string_view::npos) return;
    if (pending_.size() < kMaxSymbolLineLength) handle_line(pending_);
    pending_.clear();
    piece.remove_prefix(end + 1);
  }
}

// "ADDRESS TYPE NAME", then perhaps a tab and "[module]".
void SymbolScan::handle_line(std::string_view line) {
  const auto space = line.find(' ');
  if (space == std::string_view::npos || space + 3 >= line.size() || line[space + 2] != ' ') return;
  line.remove_prefix(space + 3);
  for (std::size_t index = 0; index < kIndicatorSymbols.size(); ++index) {
    const std::string_view symbol = kIndicatorSymbols[index];
    if (line.starts_with(symbol) && trim(line.substr(symbol.size(), 1)).empty()) seen_ |= 1U << index;
  }
}

bool SymbolScan::has_symbol(std::string_view symbol) const {
  return (seen_ >> (std::ranges::find(kIndicatorSymbols, symbol) - kIndicatorSymbols.begin()) & 1U) != 0;
}

bool SymbolScan::has_p2pdma() const {
  return has_symbol(kIndicatorSymbols[0]) || has_symbol(kIndicatorSymbols[1]);
}
bool SymbolScan::has_move_notify() const { return has_symbol(kIndicatorSymbols[2]); }
bool SymbolScan::has_ais() const { return has_symbol(kIndicatorSymbols[4]); }

// Symbols are in order of address, so every built-in function comes before the end of the text section.
bool SymbolScan::is_complete() const { return has_symbol(kIndicatorSymbols[3]); }

std::string SymbolScan::get_excerpt() const {
  std::string text;
  for (const std::string_view symbol : kIndicatorSymbols) {
    if (has_symbol(symbol)) text += std::format("{:016} T {}\n", 0, symbol);
  }
  return text;
}

Result<SymbolScan> KernelSymbols::read(const HostRoot& root) {
  if (!wanted_) return make_error("{}: not read", kKallsyms);
  const auto file = root.open(kKallsyms, S_IFREG);
  DMAREADY_TRY(file);
  struct stat status{};
  if (::fstat(file->get(), &status) != 0) return make_system_error(kKallsyms);
  // The size is 0 in procfs; elsewhere it tells one capture from another.
  auto key =
      std::format("{} {}", root.read_value("/proc/sys/kernel/random/boot_id").value_or(""), status.st_size);
  const bool read_failed = scan_ && !*scan_ && scan_->error().code != 0;
  if (key != key_ || read_failed) {
    scan_ = scan_symbols(*file);
    key_ = std::move(key);
  }
  return *scan_;
}

}  // namespace dmaready
