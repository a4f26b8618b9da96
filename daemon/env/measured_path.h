#pragma once

// What a report proves about the way that jobs should take.

#include <optional>
#include <string>
#include <vector>

#include "daemon/fleet/read/remote_report.h"

namespace dmaready {

struct MeasuredPath {
  RdmaMode mode = RdmaMode::dmabuf;
  std::vector<std::string> ports;     // "bnxt_re0:1", in the order of their GPUs
  std::vector<std::string> left_out;  // a sentence for each rail or GPU that did not pass
  bool has_failure = false;           // one of those failed, and is not merely untested
  bool has_peermem = false;           // it works on some rail, so libraries will pick it
  bool staged = false;                // the driver moved the buffer to host memory
  bool amd = false;
  bool roce_beyond_mellanox = false;
  Distance farthest = Distance::same_switch;
  std::optional<int> gid_index;  // if one serves every port
  bool gids_differ = false;
  std::optional<int> traffic_class;
  std::optional<int> pkey;         // unless it is the default partition
  bool kernel_misread = false;     // the libraries' own look at the kernel finds no dma-buf
  std::string kernel_misread_fix;  // empty if mounting a config would not help
};

// An error if no rail has a standing pass with GPU memory.
Result<MeasuredPath> find_measured_path(const RemoteReport& report);

}  // namespace dmaready
