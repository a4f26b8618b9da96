#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/kinds.h"
#include "core/model/subject.h"

namespace dmaready {

struct NamedPair {
  PciAddress gpu;
  std::string nic;
  int port = 0;  // 0 for the best one
};

struct ScanOptions {
  std::set<Check> checks = get_all_checks();
  std::vector<NamedPair> pairs;
  std::vector<std::string> excluded;  // PCI addresses, and names of NICs and interfaces
  std::vector<std::string> rails;     // patterns for the same
  std::optional<double> rail_bytes_per_second;
  int expected_gpus = 0;
  int expected_nics = 0;
  bool read_kallsyms = true;  // the slowest read; without it, a kernel that has no config is unknown

  bool excludes(PciAddress address) const;
  bool excludes(const NicPort& port, const std::string& interface) const;
  bool declares(const NicPort& port, const std::string& interface) const;
  // Null if --pair does not name this GPU.
  const NamedPair* find_pair(PciAddress gpu) const;
};

// Whether a shell pattern matches a port's PCI address, its device's name, NAME:PORT or its interface.
bool matches_port(const std::string& pattern, const NicPort& port, const std::string& interface);

}  // namespace dmaready
