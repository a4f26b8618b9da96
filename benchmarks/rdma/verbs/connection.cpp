#include "benchmarks/rdma/verbs/connection.h"

#include <algorithm>
#include <expected>
#include <format>

#include "core/base/result.h"

namespace dmaready {
namespace {

// perftest's values.
constexpr std::uint8_t kRetries = 7;
constexpr std::uint8_t kRnrTimer = 12;

std::uint8_t clamp_read_limit(int maximum) { return static_cast<std::uint8_t>(std::clamp(maximum, 0, 255)); }

std::expected<void, JoinFailure> move_queue_pair(ibv_qp* pair, std::string_view state, ibv_qp_attr attributes,
                                                 int mask) {
  const int error = ibv_modify_qp(pair, &attributes, mask | IBV_QP_STATE);
  if (error == 0) return {};
  return std::unexpected(JoinFailure{
      make_verbs_problem(Reason::queue_pair_failed, std::format("ibv_modify_qp to {}", state), error),
      error});
}

}  // namespace

Attempt<Connection> open_connection(const OpenPort& port, int most_in_flight) {
  Connection connection;
  // After an error every outstanding request completes, signalled or not.
  connection.completions.reset(ibv_create_cq(port.context.get(), most_in_flight, nullptr, nullptr, 0));
  if (connection.completions) return connection;
  return std::unexpected(make_locking_problem(Reason::queue_pair_failed, "ibv_create_cq", errno));
}

Attempt<Verbs<ibv_qp>> create_queue_pair(const OpenPort& port, const Connection& connection, int depth,
                                         RegionAccess access) {
  ibv_qp_init_attr requested{.send_cq = connection.completions.get(),
                             .recv_cq = connection.completions.get(),
                             .cap = {.max_send_wr = static_cast<std::uint32_t>(depth),
                                     .max_recv_wr = 1,
                                     .max_send_sge = 1,
                                     .max_recv_sge = 1},
                             .qp_type = IBV_QPT_RC};
  Verbs<ibv_qp> pair(ibv_create_qp(port.domain.get(), &requested));
  if (!pair) {
    const int error = errno;
    Problem problem = make_locking_problem(Reason::queue_pair_failed, "ibv_create_qp for RC", error);
    if (error == EOPNOTSUPP) problem = {Status::unsupported, Reason::rc_unsupported, problem.message};
    return std::unexpected(problem);
  }
  const auto ready = move_queue_pair(pair.get(), "INIT",
                                     {.qp_state = IBV_QPS_INIT,
                                      .qp_access_flags = access.get_remote_flags(),
                                      .pkey_index = port.key.index,
                                      .port_num = port.number},
                                     IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  if (!ready) return std::unexpected(ready.error().problem);
  return pair;
}

std::expected<void, JoinFailure> join_queue_pair(const OpenPort& port, ibv_qp* pair,
                                                 const QueuePairPath& path) {
  const auto ready_to_receive =
      path.address.is_global != 0 ? std::format("RTR with GID index {}", path.address.grh.sgid_index) : "RTR";
  DMAREADY_TRY(move_queue_pair(pair, ready_to_receive,
                               {.qp_state = IBV_QPS_RTR,
                                .path_mtu = path.mtu,
                                .rq_psn = path.other_first_packet,
                                .dest_qp_num = path.other_number,
                                .ah_attr = path.address,
                                .max_dest_rd_atomic = clamp_read_limit(port.device.max_qp_rd_atom),
                                .min_rnr_timer = kRnrTimer},
                               IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                   IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
  return move_queue_pair(
      pair, "RTS",
      {.qp_state = IBV_QPS_RTS,
       .sq_psn = path.first_packet,
       .max_rd_atomic = clamp_read_limit(std::min(path.reads_served, port.device.max_qp_init_rd_atom)),
       .timeout = path.ack_timeout,
       .retry_cnt = kRetries,
       .rnr_retry = kRetries},
      IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

Attempt<Connection> connect_loopback(const OpenPort& port, const ibv_ah_attr& address, int queue_pairs,
                                     int depth) {
  auto connection = open_connection(port, queue_pairs * depth);
  DMAREADY_TRY(connection);
  // ionic deals new queue pairs to its two pipelines in turn, so a sender made beside its partner would leave
  // every sender on the same one.
  for (int index = 0; index < 2 * queue_pairs; ++index) {
    const bool sends = index < queue_pairs;
    auto pair = create_queue_pair(port, *connection, sends ? depth : 1, RegionAccess::get_full_access());
    DMAREADY_TRY(pair);
    (sends ? connection->senders : connection->partners).push_back(std::move(*pair));
  }
  const auto join = [&](const Verbs<ibv_qp>& pair, const Verbs<ibv_qp>& other) {
    return join_queue_pair(port, pair.get(), {address, port.mtu, other->qp_num, port.device.max_qp_rd_atom})
        .transform_error([](JoinFailure failed) { return std::move(failed.problem); });
  };
  for (int index = 0; index < queue_pairs; ++index) {
    DMAREADY_TRY(join(connection->partners[index], connection->senders[index]));
    DMAREADY_TRY(join(connection->senders[index], connection->partners[index]));
  }
  return connection;
}

}  // namespace dmaready
