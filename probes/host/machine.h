#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace dmaready {

class HostRoot;

// Checksums of the files that tell one machine from another, by path. The values themselves are private.
using MachineId = std::map<std::string, std::uint32_t>;
MachineId read_machine_id(const HostRoot& root);

// By the most telling file that both have. With none, they are taken to be the same.
bool are_different_machines(const MachineId& one, const MachineId& other);

// Whether a resolved path is one of those files.
bool identifies_machine(const HostRoot& root, const std::string& path);

}  // namespace dmaready
