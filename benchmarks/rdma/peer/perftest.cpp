#include "benchmarks/rdma/peer/perftest.h"

#include <algorithm>
#include <array>
#include <bit>
#include <expected>
#include <format>
#include <utility>

#include "benchmarks/rdma/peer/link.h"
#include "benchmarks/rdma/peer/local_gpu.h"
#include "benchmarks/rdma/peer/perftest_records.h"
#include "core/protocol/record_request.h"

namespace dmaready {
namespace {

constexpr std::size_t kPerftestPage = 4096;
constexpr std::size_t kMaxSweepBytes = 8 << 20;
constexpr std::size_t kMaxPerftestKeys = 1024;
constexpr double kMebibyte = 1 << 20;
constexpr double kMillion = 1e6;

// Size, count, peak and average MiB/s, and millions of messages a second.
using PerftestResult = std::array<std::uint64_t, 5>;

template <class T>
Attempt<T> from_perftest(Result<T> decoded) {
  return std::move(decoded).transform_error([](const Error& error) {
    return make_protocol_violation(
        "does not speak as ib_write_bw or ib_read_bw would without -R, -z or -b: " + error.message);
  });
}

// In each step the client sends a record, and the server answers with one of the same size.
class PerftestRun {
 public:
  PerftestRun(const HostRoot& root, const RdmaJob& job, Channel& channel, const OpenPort& port,
              const TestBuffer& buffer)
      : root_(root),
        job_(job),
        channel_(channel),
        port_(port),
        buffer_(buffer),
        client_(job.end == RdmaEnd::leader) {}

  Attempt<> run() {
    channel_.report_step("connecting to perftest");
    exchange_record(to_big_endian(kPerftestPage, 4));
    exchange_record(to_big_endian(SlotLayout::kCacheLine, 4));
    const auto mtu = from_perftest(decode_perftest_mtu(exchange_record(encode_perftest_mtu(port_.mtu))));
    DMAREADY_TRY(mtu);
    other_mtu_ = *mtu;
    auto connection = open_connection(port_, client_ ? job_.queue_pairs * job_.depth : 1);
    DMAREADY_TRY(connection);
    connection_ = std::move(*connection);
    DMAREADY_TRY(client_ ? connect_as_client() : connect_as_server());

    DMAREADY_TRY(exchange_key(0));  // ready
    channel_.report_step(client_ ? "sending to perftest" : "waiting for perftest's traffic to end");
    if (client_) DMAREADY_TRY(measure());
    DMAREADY_TRY(exchange_key(0));  // finished
    PerftestResult result = own_result_;
    for (std::uint64_t& field : result) field = from_big_endian(exchange_record(to_big_endian(field, 8)));
    if (!client_) DMAREADY_TRY(apply_peer_result(result));
    DMAREADY_TRY(exchange_key(0));  // closing
    receive(0);
    for (Observation& observation : figures_) channel_.report(std::move(observation));
    return {};
  }

 private:
  // Whatever has been put in `unsent_` goes first.
  std::string receive(std::size_t bytes) {
    const std::string hex = channel_.relay(encode(RecordRequest{std::exchange(unsent_, {}), bytes}));
    return from_hex(hex).value();
  }

  std::string exchange_record(std::string own) {
    const std::size_t bytes = own.size();
    if (client_) unsent_ = own;
    std::string other = receive(bytes);
    if (!client_) unsent_ = std::move(own);
    return other;
  }

  Attempt<PerftestKey> receive_key() {
    std::string record = receive(PerftestKey::kShortBytes);
    if (record.back() != '\0') record += receive(PerftestKey::kLongBytes - PerftestKey::kShortBytes);
    return from_perftest(decode_perftest_key(record));
  }

  Attempt<> exchange_key(std::size_t index) {
    if (client_) unsent_ = encode(own_[index]);
    const auto other = receive_key();
    DMAREADY_TRY(other);
    if (other->queue_pair != other_[index].queue_pair) return std::unexpected(make_count_mismatch_problem());
    if (!client_) unsent_ = encode(own_[index]);
    return {};
  }

  static Problem make_count_mismatch_problem() {
    return make_protocol_violation("has another number of queue pairs; give both ends the same -q");
  }

  Attempt<> add_queue_pair(std::optional<GidBytes> gid) {
    const RegionAccess access =
        client_ ? RegionAccess() : RegionAccess::get_required_access(job_.operation, true, true);
    auto pair = create_queue_pair(port_, connection_, client_ ? job_.depth : 1, access);
    DMAREADY_TRY(pair);
    own_.push_back({port_.addresses.front().dlid,
                    std::min(port_.device.max_qp_rd_atom, port_.device.max_qp_init_rd_atom), (*pair)->qp_num,
                    static_cast<std::uint32_t>(Pattern::generate_random().get_seed() & kMaxPacketNumber),
                    client_ ? RemoteRegion() : buffer_.get_region().get_remote_region(), gid});
    connection_.senders.push_back(std::move(*pair));
    return {};
  }

  // A key does not tell its GID's version of RoCE, so this end's best is assumed.
  Attempt<> find_route(const PerftestKey& key) {
    Endpoint own = make_endpoint(port_);
    if (client_ && own.gids.size() > 1) own.gids.resize(1);
    Endpoint other{.roce = own.roce, .global = key.gid.has_value(), .lid = key.lid, .mtu = other_mtu_};
    for (const bool v2 : {true, false}) {
      if (key.gid) other.gids.push_back({*key.gid, 0, compute_gid_rank(*key.gid, v2, own.roce)});
    }
    auto route = find_route_between(own, other, job_);
    if (!route) route.error().fix = "Choose a GID of the same kind at each end, with -x.";
    DMAREADY_TRY(route);
    route_ = std::move(*route);
    return {};
  }

  Attempt<> connect_queue_pair(std::size_t index) {
    const PerftestKey& other = other_[index];
    const auto joined = join_queue_pair(port_, connection_.senders[index].get(),
                                        {route_.address, route_.mtu, other.queue_pair, other.reads_served,
                                         own_[index].first_packet, other.first_packet});
    if (joined) return {};
    return std::unexpected(
        find_path_problem(joined.error(), route_, root_, job_).value_or(joined.error().problem));
  }

  Attempt<> connect_as_client() {
    const bool global = port_.addresses.front().is_global != 0;
    for (int index = 0; index < job_.queue_pairs; ++index) {
      DMAREADY_TRY(add_queue_pair(global ? std::optional(port_.gids.front().bytes) : std::nullopt));
      unsent_ = encode(own_.back());
      const auto other = receive_key();
      DMAREADY_TRY(other);
      if (index > 0 && other->queue_pair == other_.front().queue_pair)
        return std::unexpected(make_count_mismatch_problem());
      other_.push_back(*other);
    }
    DMAREADY_TRY(find_route(other_.front()));
    for (std::size_t index = 0; index < own_.size(); ++index) DMAREADY_TRY(connect_queue_pair(index));
    for (std::size_t index = 0; index < own_.size(); ++index) DMAREADY_TRY(exchange_key(index));
    return {};
  }

  // The client sends each key and then each again, so the first repeat tells how many there are.
  Attempt<> connect_as_server() {
    while (true) {
      const auto other = receive_key();
      DMAREADY_TRY(other);
      if (!other_.empty() && other->queue_pair == other_.front().queue_pair) break;
      if (other_.size() == kMaxPerftestKeys)
        return std::unexpected(make_protocol_violation("asks for too many queue pairs"));
      if (other_.empty()) DMAREADY_TRY(find_route(*other));
      other_.push_back(*other);
      const auto gid = std::ranges::find(port_.gids, route_.address.grh.sgid_index, &PortGid::index);
      DMAREADY_TRY(
          add_queue_pair(other->gid && gid != port_.gids.end() ? std::optional(gid->bytes) : std::nullopt));
      DMAREADY_TRY(connect_queue_pair(own_.size() - 1));
      unsent_ = encode(own_.back());
    }
    unsent_ = encode(own_.front());
    for (std::size_t index = 1; index < own_.size(); ++index) DMAREADY_TRY(exchange_key(index));
    return {};
  }

  Attempt<> measure() {
    for (const auto size : job_.sizes) {
      Sender sender(connection_, SlotLayout(size, job_.queue_pairs), job_.operation, buffer_.get_region(),
                    {});
      for (std::size_t lane = 0; lane < other_.size(); ++lane)
        sender.set_lane_target(lane, other_[lane].region);
      auto timed = measure_traffic(sender, job_);
      if (!timed) {
        timed.error().fix =
            "Start perftest with the same verb and a size at least as large, and -x on a GID of the same "
            "kind. Then run dmaready at both ends, which names a fault of the path.";
        return std::unexpected(timed.error());
      }
      const double rate = timed->bytes_per_second;
      own_result_ = {
          size, timed->figures.iterations,
          std::bit_cast<std::uint64_t>(timed->figures.peak_bytes_per_second.value_or(rate) / kMebibyte),
          std::bit_cast<std::uint64_t>(rate / kMebibyte),
          std::bit_cast<std::uint64_t>(rate / static_cast<double>(size) / kMillion)};
      store_result(*timed, size);
    }
    return {};
  }

  // The client's rates are in the unit that its flags chose, which it does not tell; its message rate has
  // just one.
  Attempt<> apply_peer_result(const PerftestResult& result) {
    const double messages = std::bit_cast<double>(result[4]) * kMillion;
    const bool credible = result[0] >= 1 && result[0] <= 1U << 31 && messages > 0 && messages < 1e12;
    if (!credible) return std::unexpected(make_protocol_violation("sent no figure"));
    store_result({messages * static_cast<double>(result[0]),
                  {.iterations = result[1], .messages_per_second = messages}},
                 result[0]);
    return {};
  }

  void store_result(TrafficResult timed, std::size_t message_bytes) {
    describe_transfer(timed.figures, job_, SlotLayout(message_bytes, 1), port_, route_.address, route_.mtu);
    timed.figures.queue_pairs = static_cast<int>(own_.size());
    timed.figures.verified_bytes = 0;
    const bool sends = client_ == (job_.operation == RdmaOperation::write);
    Observation observation{.mode = buffer_.get_mode(),
                            .direction = sends ? RdmaDirection::to_peer : RdmaDirection::from_peer,
                            .measurement = Measurement{timed.bytes_per_second, timed.figures}};
    buffer_.record_residence(observation, root_, port_);
    add_remark(observation, "unverified: the other end is perftest");
    figures_.push_back(std::move(observation));
  }

  const HostRoot& root_;
  const RdmaJob& job_;
  Channel& channel_;
  const OpenPort& port_;
  const TestBuffer& buffer_;
  bool client_;
  std::string unsent_;
  ibv_mtu other_mtu_ = IBV_MTU_1024;
  Connection connection_;
  std::vector<PerftestKey> own_;
  std::vector<PerftestKey> other_;
  PeerRoute route_{};
  PerftestResult own_result_{};
  Observations figures_;
};

}  // namespace

void run_with_perftest(const Job& job, const RdmaJob& test, Channel& channel) {
  channel.report_step(std::format("opening {}", test.nic));
  LocalGpu gpu(job, test, channel);
  const HostRoot root(job.host_root);
  const auto port = open_port(root, test);
  if (!port) return channel.report({.problem = port.error()});
  channel.send(find_verbs_provider(*port->context));

  // The server is not told the client's size, so it has room for any that a sweep takes.
  const bool client = test.end == RdmaEnd::leader;
  const std::size_t bytes = std::max(compute_buffer_bytes(test), client ? 0 : kMaxSweepBytes);
  const bool sends = client == (test.operation == RdmaOperation::write);
  const auto access = RegionAccess::get_required_access(test.operation, sends, !sends);
  const auto run = [&](const TestBuffer& buffer) {
    return PerftestRun(root, test, channel, *port, buffer).run();
  };
  Attempt<> ran;
  if (!gpu.is_requested()) {
    ran = TestBuffer::allocate_on_host(*port, bytes, access).and_then(run);
  } else if (const auto buffer = gpu.make_buffer(*port, bytes, access)) {
    ran = run(*buffer);
  }
  if (!ran) channel.report({.problem = ran.error()});
}

}  // namespace dmaready
