// A NIC made of memcpy and a clock, behind the verbs stand-in. One thread uses it.
#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <tuple>
#include <vector>

#include <infiniband/verbs.h>

#include "tests/standins/vram.h"
#include "tests/standins/wire.h"

namespace standin {

struct SoftRegion : ibv_mr {
  Target target;
  std::uint64_t iova;
  unsigned access;
  std::optional<std::size_t> page_read_last;
};

struct SoftQueuePair : ibv_qp {
  std::uint32_t depth;
  std::uint32_t unreaped;  // a slot frees only when it, or a later one, has been polled
  std::uint32_t silent;    // finished since the last completion
  std::uint32_t peer;
  unsigned access;
  std::size_t pipeline;
  enum class Reach { peer, nobody, nobody_and_never_gives_up } reach;
  // If its peer is in another process.
  std::optional<WireQueuePair> far;
  PortFaults faults;
  std::size_t mtu;
  double place;  // from 0 to 1, among the flows
};

class SoftNic : public ibv_context {
 public:
  explicit SoftNic(double bytes_per_second);

  static SoftNic& of(ibv_context* context) { return *static_cast<SoftNic*>(context); }

  int post(SoftQueuePair& queue, const ibv_send_wr& request);
  int poll(int most, ibv_wc* completions);
  void cancel(const SoftQueuePair& queue);

  // They share the rate, and each new queue pair goes to the next.
  std::size_t pipelines;
  std::size_t queue_pairs_made = 0;
  std::size_t flows_joined = 0;
  std::map<std::uint32_t, SoftRegion*> regions;
  std::map<std::uint32_t, SoftQueuePair*> queue_pairs;
  std::uint32_t next_number = 0x100;
  struct {
    std::uint64_t posted = 0;
    std::uint64_t signalled = 0;
    std::uint32_t deepest = 0;
    std::array<std::uint64_t, 2> by_pipeline{};
  } totals;

 private:
  using Time = std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<double>>;

  // The messages that a fault strikes.
  struct Victims {
    double chance = 0;
    double after = 0;  // messages
    double past = 0;   // an offset in the GPU's region
  };
  // What the planted faults do to traffic between two regions.
  struct Path {
    double rate;
    Victims lost;
    Victims corrupted;
    double messages_until_error;
    ibv_wc_status error;
    bool stalls;
  };
  struct Copy {
    std::byte* to;
    std::byte* from;
    std::size_t bytes;
    auto operator<=>(const Copy&) const = default;
  };
  struct WorkerFunction {
    SoftQueuePair* queue;
    std::uint64_t id;
    bool signalled;
    bool reads;
    std::size_t message_bytes;
    bool into_gpu;
    ibv_wc_status status;
    Copy copy;
    bool corrupts;
    Time due;
    pid_t far_process;
  };

  Path& path_between(const SoftRegion& from, const SoftRegion& to);
  Path& path_for(std::pair<std::uint32_t, std::uint32_t> keys, const char* mode, const char* direction,
                 const std::byte* gpu_bytes);
  void send_across(WorkerFunction& work, const ibv_send_wr& request, const SoftRegion& local,
                   std::byte* near);
  void schedule(WorkerFunction& work, const Path& path, double rate);
  bool strikes(Victims& victims, std::size_t offset);
  bool carry_out(const WorkerFunction& work);

  double rate_;
  std::array<Time, 2> busy_until_;
  std::mt19937_64 dice_{std::random_device()()};
  std::deque<WorkerFunction> pending_;
  std::map<std::uint32_t, std::optional<WireRegion>> far_regions_;
  double sent_across_ = 0;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Path> paths_;
  std::set<Copy> repeats_;  // made since the NIC was last idle, so making them again would change nothing
  std::vector<WorkerFunction> posted_;  // writes to a GPU, which stay on the bus until a read follows them
};

}  // namespace standin
