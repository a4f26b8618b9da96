#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"

namespace dmaready {

class HostRoot;

inline constexpr std::string_view kKallsyms = "/proc/kallsyms";

// Finds whole symbol names in kallsyms text that arrives in pieces, in constant memory.
class SymbolScan {
 public:
  void feed(std::string_view piece);
  void finish() { feed("\n"); }

  bool has_p2pdma() const;
  bool has_move_notify() const;
  bool has_ais() const;      // amdgpu's direct storage
  bool is_complete() const;  // only then does a missing symbol mean anything

  // A kallsyms that gives the same answers, with no address in it.
  std::string get_excerpt() const;

 private:
  void handle_line(std::string_view line);
  bool has_symbol(std::string_view symbol) const;

  std::string pending_;
  unsigned seen_ = 0;
};

// The running kernel's symbols, read once for each boot.
class KernelSymbols {
 public:
  explicit KernelSymbols(bool requested = true) : wanted_(requested) {}

  Result<SymbolScan> read(const HostRoot& root);

 private:
  bool wanted_;
  std::string key_;
  std::optional<Result<SymbolScan>> scan_;
};

}  // namespace dmaready
