#pragma once

// What crosses the worker's pipes. It reads one Job from its standard input. Descriptor 3 is a socket that
// carries one message a line, both ways. Standard output and error belong to the vendors' libraries.

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/base/result.h"
#include "core/model/finding.h"
#include "core/model/inventory.h"
#include "core/model/library.h"
#include "core/protocol/rdma_job.h"
#include "core/protocol/storage_job.h"

namespace dmaready {

inline constexpr int kChannelDescriptor = 3;
inline constexpr std::string_view kWorkerName = "dmaready-worker";

using Test = std::variant<RdmaJob, ExportJob, StorageJob>;

// Whether copies between host and GPU memory count in its measurements.
bool measures_gpu_copies(const Test& test);

struct GpuTarget {
  PciAddress address;
  GpuVendor vendor = GpuVendor::amd;
  std::string selector;                   // see Gpu::selector
  std::vector<std::string> render_nodes;  // of an AMD GPU, one for each partition
};

struct Job {
  std::string host_root = "/";
  int parent_pid = 0;
  std::vector<GpuTarget> gpus;  // empty for host memory
  bool yield_to_jobs = true;    // the worker watches NVIDIA GPUs; its parent watches AMD ones
  std::vector<std::string> ignored_processes;
  std::vector<GpuTarget> neighbors;  // GPUs that share the NIC: watched, never opened
  std::string private_directory;     // for the runtimes' temporary files; the parent removes it
  std::string cache_directory;       // for what they compile; it lasts
  Test test;
};

// What the worker does next; named if it then hangs or dies.
struct Step {
  static constexpr const char* kName = "step";

  std::string text;
  bool gpu_only = false;  // nothing but the GPU can hold it up
};

// The worker waits for an Answer. Its parent refuses by killing it.
struct Question {
  static constexpr const char* kName = "question";

  std::variant<ObservedVolume> about;
};

// A line for the worker at the other end of a run between nodes, or from it; the parents pass it on unread.
// A worker sends one, and then waits for one.
struct Relay {
  static constexpr const char* kName = "relay";
  static constexpr std::size_t kMaxValue = 32 << 10;

  std::string text;  // printable ASCII
};

using Answer = std::variant<WriteGrant, Relay>;

struct Done {
  static constexpr const char* kName = "done";
};

// After a Deferral the worker is leaving, and its measurements are void.
using Reply = std::variant<Step, Observation, Deferral, LoadedLibrary, Question, Relay, Done>;

// Encoded text has no line break.
std::string encode(const Job& job);
std::string encode(const Reply& reply);
std::string encode(const Answer& answer);

Result<Job> decode_job(std::string_view text);
Result<Reply> decode_reply(std::string_view line);
Result<Answer> decode_answer(std::string_view line);

}  // namespace dmaready
