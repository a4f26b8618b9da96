#include "daemon/transfers/rdma/bench.h"

#include <algorithm>
#include <bit>
#include <set>

#include "daemon/transfers/rdma/bench_ends.h"
#include "daemon/transfers/rdma/bench_pairs.h"
#include "daemon/transfers/rdma/bench_table.h"

namespace dmaready {
namespace {

constexpr std::uint64_t kPerftestSize = 65536;
constexpr std::uint64_t kMinSweepSize = 2;
constexpr std::uint64_t kMaxSweepSize = 8 << 20;
constexpr std::uint64_t kMaxMessageBytes = 1 << 30;
constexpr std::uint64_t kLatencyIterations = 1000;
constexpr std::uint64_t kMaxLatencyIterations = 10'000'000;

Result<std::uint64_t> parse_message_size(std::string_view text) {
  auto size = parse_size(text);
  if (!size || (*size >= 1 && *size <= kMaxMessageBytes)) return size;
  return make_error("'{}' is not a size from 1 to 1GiB", text);
}

Result<int> parse_mtu(std::string_view text) {
  const auto mtu = parse_number<unsigned>(text);
  if (mtu && *mtu >= 256 && *mtu <= 4096 && std::has_single_bit(*mtu)) return static_cast<int>(*mtu);
  return make_error("'{}' is not one of 256, 512, 1024, 2048, 4096", text);
}

class RdmaBench final : public Bench {
 public:
  explicit RdmaBench(const RdmaAddressing& addressing) : addressing_(addressing) {}

  std::string get_help() const override {
    return "Measure RDMA, in loopback or with another node, with perftest's knobs";
  }

  Options get_options() override {
    return {
        {.name = "host",
         .value_name = "HOST",
         .help = "A node that runs --server, ib_write_bw or ib_read_bw; with none, a loopback",
         .apply = store(hosts_, make_list_parser(parse_text)),
         .positional = true},
        {"server", "", "", "Wait for one client, dmaready or perftest, with no authentication",
         store(server_, parse_switch)},
        {"tcp-port", "N", "", "The server's; by default 18515",
         store(tcp_port_, make_range_parser<std::uint16_t>(0, 65535)), 'p'},
        {"bind", "ADDRESS", "", "Where the server listens; by default on every address",
         store(bind_, parse_text)},
        {"server-nic", "NAME", "", "The server's RDMA device; by default the one on the same rail",
         store(server_nic_, parse_text)},
        {"nic", "NAME", "", "The RDMA device; by default each GPU's own", store(choice_.nic, parse_text),
         'd'},
        {"port", "N", "", "Its port; by default the paired or first active one",
         store(choice_.port, make_range_parser(1, 255)), 'i'},
        {"gpu", "ID", "", "A PCI address or index; by default every GPU", store(choice_.gpu, parse_text)},
        {"matrix", "", "", "Test every GPU with every NIC", store(choice_.matrix, parse_switch)},
        {"memory", "MODE,...", "",
         "dmabuf, peermem or host; by default all three, or host if there is no GPU",
         store(modes_, make_list_parser(make_enum_parser<RdmaMode>(
                           {RdmaMode::dmabuf, RdmaMode::peermem, RdmaMode::host})))},
        {"direction", "WAY,...", "to_gpu,from_gpu",
         "Which way the data crosses the GPU's link; with HOST, also to_peer or from_peer",
         store(job_.directions, make_list_parser(make_enum_parser<RdmaDirection>(
                                    {RdmaDirection::to_gpu, RdmaDirection::from_gpu, RdmaDirection::to_peer,
                                     RdmaDirection::from_peer})))},
        {"operation", "VERB", "write", "write or read", store(job_.operation, parse_name<RdmaOperation>)},
        {"size", "BYTES,...", "", "Message size; by default 65536, or 2 with --latency",
         store(sizes_, make_list_parser(parse_message_size)), 's'},
        {"all", "", "", "Sweep the sizes from 2 B to 8 MiB", store(sweep_, parse_switch), 'a'},
        {"qp", "N", "1", "Queue pairs", store(job_.queue_pairs, make_range_parser(1, 1024)), 'q'},
        {"tx-depth", "N", "128", "Messages in flight on each queue pair",
         store(job_.depth, make_range_parser(1, 16384)), 't'},
        {"iters", "N", "", "Messages for each queue pair; by default, until the figure is stable",
         store(job_.iterations, make_range_parser<std::uint64_t>(1, 1'000'000'000)), 'n'},
        {"duration", "TIME", "", "Run each measurement for this long instead",
         store(job_.duration, parse_duration), 'D'},
        {"gid-index", "N", "", "By default the best: RoCE v2 and IPv4 first",
         store(gid_index_, make_range_parser(0, 255)), 'x'},
        {"mtu", "BYTES", "", "By default the port's", store(job_.mtu, parse_mtu), 'm'},
        {"latency", "", "", "Time one message at a time, from post to completion",
         store(job_.latency, parse_switch)},
    };
  }

  bool needs_kernel_facts() const override { return modes_ != std::vector{RdmaMode::host}; }

  Result<std::vector<Task>> plan(const HostRoot& root, const HostScan& scan) const override {
    auto job = describe_job();
    DMAREADY_TRY(job);
    const auto crosses = [](RdmaDirection way) {
      return way == RdmaDirection::to_peer || way == RdmaDirection::from_peer;
    };
    if (tcp_port_ || !bind_.empty() || !server_nic_.empty() || std::ranges::any_of(job->directions, crosses))
      return make_error("--tcp-port, --bind, --server-nic, to_peer and from_peer need --server or a HOST");
    if (!modes_ && choice_.gpu.empty() && scan.inventory.gpus.empty()) job->modes = {RdmaMode::host};
    const bool host_only = job->modes == std::vector{RdmaMode::host} && choice_.gpu.empty();
    auto tasks = choose_rdma_tasks(root, scan, choice_, host_only);
    DMAREADY_TRY(tasks);
    for (Task& task : *tasks) assign_job(task, *job);
    return tasks;
  }

  std::optional<Result<std::vector<Findings>>> run_with_other_end(
      const BenchContext& context) const override {
    if (!server_ && hosts_.empty()) return std::nullopt;
    return run_as_one_end(context);
  }

  std::string format_table(const Findings& findings) const override {
    return choice_.matrix ? format_rdma_matrix(findings) : format_rdma_table(findings);
  }

 private:
  Result<RdmaJob> describe_job() const {
    RdmaJob job = job_;
    job.addressing = addressing_;
    if (gid_index_) job.addressing.gid_index = gid_index_;
    if (job.iterations != 0 && job.duration != Seconds::zero())
      return make_error("--iters and --duration exclude each other");
    if (sweep_ && !sizes_.empty()) return make_error("--all and --size exclude each other");
    if (job.directions.empty()) return make_error("--direction needs to_gpu or from_gpu");
    if (job.latency) {
      if (job.queue_pairs != 1 || job.duration != Seconds::zero())
        return make_error("--latency takes neither --qp nor --duration");
      if (job.iterations > kMaxLatencyIterations)
        return make_error("--latency takes at most {} --iters", kMaxLatencyIterations);
      if (job.iterations == 0) job.iterations = kLatencyIterations;
      job.depth = 1;
    }

    job.sizes = sizes_;
    for (auto size = kMinSweepSize; sweep_ && size <= kMaxSweepSize; size *= 2) job.sizes.push_back(size);
    if (job.sizes.empty()) job.sizes = {job.latency ? kMinSweepSize : kPerftestSize};
    if (std::ranges::max(job.sizes) * job.queue_pairs > kMaxMessageBytes) {
      return make_error("--size times --qp must be at most {}", format_bytes(kMaxMessageBytes));
    }

    if (modes_ && modes_->empty()) return make_error("--memory needs dmabuf, peermem or host");
    if (modes_) job.modes = *modes_;
    return job;
  }

  Result<std::vector<Findings>> run_as_one_end(const BenchContext& context) const {
    if (hosts_.size() + (server_ ? 1 : 0) > 1) return make_error("bench rdma takes --server or one HOST");
    if (server_ && (!server_nic_.empty() || choice_.matrix))
      return make_error("--server-nic and --matrix are for the client");
    if (!server_ && !bind_.empty()) return make_error("--bind is for --server");
    auto job = describe_job();
    DMAREADY_TRY(job);
    // What leaves this end's GPU goes to the peer.
    std::set<RdmaDirection> ways;
    for (const RdmaDirection way : job->directions) {
      const bool outward = way == RdmaDirection::from_gpu || way == RdmaDirection::to_peer;
      ways.insert(outward ? RdmaDirection::to_peer : RdmaDirection::from_peer);
    }
    job->directions.assign(ways.begin(), ways.end());
    const BenchEnd end{*job, choice_, server_ ? bind_ : hosts_.front(), tcp_port_.value_or(kPerftestPort),
                       server_nic_};
    return (server_ ? start_session_as_server : start_session_as_client)(context, end)
        .transform([&context](const BenchSession& session) { return run_session(context, session); });
  }

  const RdmaAddressing& addressing_;
  RdmaJob job_;
  RdmaChoice choice_;
  bool sweep_ = false;
  std::optional<std::vector<RdmaMode>> modes_;
  std::vector<std::uint64_t> sizes_;
  std::optional<int> gid_index_;
  std::vector<std::string> hosts_;
  bool server_ = false;
  std::optional<std::uint16_t> tcp_port_;
  std::string bind_;
  std::string server_nic_;
};

}  // namespace

std::unique_ptr<Bench> make_rdma_bench(const RdmaAddressing& addressing) {
  return std::make_unique<RdmaBench>(addressing);
}

}  // namespace dmaready
