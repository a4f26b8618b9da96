#pragma once

#include <filesystem>
#include <string>

#include "daemon/bundle/bundle.h"
#include "daemon/plan/kind.h"

namespace dmaready {

struct Snapshot {
  Bundle bundle;
  std::string verdict;  // the line that its summary begins with
};

// The host files that the probes read, and under dmaready/ a summary, the kernel's log, and the daemon's
// report and history. With no daemon, the report is of the probes alone.
Snapshot take_snapshot(const Settings& settings, const Kinds& kinds);

// The daemon's /v1/history, or else the same from its state file.
Result<std::string> find_history(const Settings& settings);

// One of the files under dmaready/ in an unpacked snapshot.
Result<std::string> read_snapshot_file(const std::filesystem::path& directory, const std::string& name);

}  // namespace dmaready
